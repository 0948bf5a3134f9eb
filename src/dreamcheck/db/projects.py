"""The projects that dreamcheck has worked in, and how one is recognised and adopted after its folder has moved."""

from pathlib import Path
from typing import Literal, NamedTuple

from dreamcheck.db.database import Database, path_from_column, path_to_column
from dreamcheck.db.tables import TABLES

PositionColumn = Literal["gathered_turn", "gathered_call", "gathered_report", "noted_turn"]


class KnownProject(NamedTuple):
    root: Path
    memory_dir: Path
    identity: str  # Its id in shared facts, which is set once.
    remote: str  # A digest that all clones of one remote share.
    fingerprint: str  # One of its commits, or without git the folder's inode.


def list_known(db: Database) -> list[KnownProject]:
    rows = db.run("SELECT root, memory_dir, identity, remote, landmark FROM projects ORDER BY id")
    return [KnownProject(path_from_column(root), path_from_column(store), *rest) for root, store, *rest in rows]


def store_identity(db: Database, identity: str, remote: str, fingerprint: str) -> None:
    """Stores what recognises this project. An identity that it already has is kept."""
    sql = """UPDATE projects SET identity = iif(identity = '', :identity, identity), remote = :remote, landmark = :mark
             WHERE id = :project AND (identity = '' OR remote != :remote OR landmark != :mark)"""
    db.run(sql, identity=identity, remote=remote, mark=fingerprint)


def adopt(db: Database, memory_dir: Path) -> None:
    """Takes over the identity and the rows of the projects that a store belonged to, as the table registry says."""
    sql = "SELECT id, identity FROM projects WHERE memory_dir = :folder AND id != :project"
    for old, identity in db.run(sql, folder=path_to_column(memory_dir)).fetchall():
        for name, table in TABLES.items():
            if table.adoption == "rebuild":
                db.run(f"DELETE FROM {name} WHERE project IN (:project, :old)", old=old)
            elif table.adoption == "move":
                owner = f"SELECT {'root' if table.scope == 'root' else 'id'} FROM projects WHERE id ="
                is_old = f"{table.scope} = ({owner} :old) AND {table.scope} != ({owner} :project)"
                move = f"UPDATE OR IGNORE {name} SET {table.scope} = ({owner} :project)"
                db.run(f"{move} WHERE {is_old} AND {table.adopt_if}", old=old)
                db.run(f"DELETE FROM {name} WHERE {is_old}", old=old)  # No purge would find the duplicates there.
            for column in table.positions.split():  # Rows that either project has not read yet must not be skipped.
                earliest = f"SELECT min({column}) FROM projects WHERE id IN (:project, :old)"
                db.run(f"UPDATE projects SET {column} = ({earliest}) WHERE id = :project", old=old)
        if identity:
            db.run("UPDATE projects SET identity = :identity WHERE id = :project", identity=identity)


def former_ids(db: Database) -> list[int]:
    """Returns the ids that this project had in folders that no longer exist."""
    sql = "SELECT id, root FROM projects WHERE identity = :identity AND identity != '' AND id != :project"
    return [id for id, root in db.run(sql, identity=identity_of(db)) if not path_from_column(root).exists()]


def identity_of(db: Database) -> str:
    """Returns this project's identity, or "" if it has no row yet."""
    return db.one("SELECT identity FROM projects WHERE id = :project") or ""


def list_others(db: Database) -> list[tuple[int, Path]]:
    """Returns the id and root of every other project."""
    rows = db.run("SELECT id, root FROM projects WHERE id != :project ORDER BY root")
    return [(id, path_from_column(root)) for id, root in rows]


def position(db: Database, column: PositionColumn) -> int:
    """Returns the sequence number up to which this project's history has been read for one purpose."""
    return int(db.one(f"SELECT {column} FROM projects WHERE id = :project"))


def advance(db: Database, column: PositionColumn, seq: int) -> None:
    db.run(f"UPDATE projects SET {column} = :seq WHERE id = :project", seq=seq)


def go_back(db: Database, column: PositionColumn, seq: int) -> None:
    advance(db, column, min(seq, position(db, column)))
