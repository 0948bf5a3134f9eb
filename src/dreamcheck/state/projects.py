"""The projects that dreamcheck has worked in, and what tells each again after its folder has moved."""

from pathlib import Path
from typing import NamedTuple

from dreamcheck.state.database import Database, to_path, to_text


class Known(NamedTuple):
    root: Path
    memory_dir: Path
    identity: str  # Its id in provenance. It is set once.
    remote: str  # A digest that all clones of one remote share.
    landmark: str  # A commit of it, or without git the folder's inode.


def known(db: Database) -> list[Known]:
    rows = db.run("SELECT root, memory_dir, identity, remote, landmark FROM projects ORDER BY id")
    return [Known(to_path(root), to_path(memory_dir), *rest) for root, memory_dir, *rest in rows]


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
    rows = db.run("SELECT id, identity FROM projects WHERE memory_dir = :folder", folder=to_text(memory_dir))
    for old, identity in rows.fetchall():
        for table in ("tombstones", "turns", "calls", "signals", "takeaways", "purged"):
            db.run(f"UPDATE OR IGNORE {table} SET project = :project WHERE project = :old", old=old)
        if identity:
            db.run("UPDATE projects SET identity = :identity WHERE id = :project", identity=identity)
