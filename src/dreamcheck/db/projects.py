"""The projects that dreamcheck has worked in, and what tells each again after its folder has moved."""

from pathlib import Path
from typing import Literal, NamedTuple

from dreamcheck.db.database import Database, path_from_column, path_to_column

Reader = Literal["gathered_turn", "gathered_call", "noted_turn"]


class KnownProject(NamedTuple):
    root: Path
    memory_dir: Path
    identity: str  # Its id in provenance. It is set once.
    remote: str  # A digest that all clones of one remote share.
    landmark: str  # A commit of it, or without git the folder's inode.


def known(db: Database) -> list[KnownProject]:
    rows = db.run("SELECT root, memory_dir, identity, remote, landmark FROM projects ORDER BY id")
    return [
        KnownProject(path_from_column(root), path_from_column(memory_dir), *rest) for root, memory_dir, *rest in rows
    ]


def describe(db: Database, identity: str, remote: str, landmark: str) -> None:
    db.run(
        "UPDATE projects SET identity = iif(identity = '', :identity, identity), remote = :remote, landmark = :landmark"
        " WHERE id = :project AND (identity = '' OR remote != :remote OR landmark != :landmark)",
        identity=identity,
        remote=remote,
        landmark=landmark,
    )


def inherit(db: Database, memory_dir: Path) -> None:
    """Takes over the id, the rejections and the history of the project that a store belonged to."""
    rows = db.run("SELECT id, identity FROM projects WHERE memory_dir = :folder", folder=path_to_column(memory_dir))
    for old, identity in rows.fetchall():
        for table in ("tombstones", "turns", "calls", "signals", "takeaways", "purged"):
            db.run(f"UPDATE OR IGNORE {table} SET project = :project WHERE project = :old", old=old)
        if identity:
            db.run("UPDATE projects SET identity = :identity WHERE id = :project", identity=identity)


def identity_of(db: Database) -> str:
    """Empty for a project that is not known yet."""
    return db.one("SELECT identity FROM projects WHERE id = :project") or ""


def others(db: Database) -> list[tuple[int, Path]]:
    """The number and root of every project but this one."""
    rows = db.run("SELECT id, root FROM projects WHERE id != :project ORDER BY root")
    return [(id, path_from_column(root)) for id, root in rows]


def position(db: Database, reader: Reader) -> int:
    """The sequence number up to which this project's history has been read for a purpose."""
    return int(db.one(f"SELECT {reader} FROM projects WHERE id = :project"))


def advance(db: Database, reader: Reader, seq: int) -> None:
    db.run(f"UPDATE projects SET {reader} = :seq WHERE id = :project", seq=seq)
