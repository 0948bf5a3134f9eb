"""The record of every change, with the bytes that it takes to undo it."""

import secrets
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from dreamcheck.changes.draft import FileStep
from dreamcheck.db.database import Database, path_from_column, path_to_column

# `started` is a change that is being written, or whose writer died. `undo` is the reversal of others.
# `external` is another program's change, and `reverted` one of those that has been undone.
Status = Literal["started", "done", "undone", "undo", "external", "reverted"]


class Change(Struct):
    """Edits that were applied together. It is the unit of `undo`."""

    id: str
    batch: str  # Changes that were accepted together share one, and are undone together.
    proposal: str
    summary: str
    at: str
    status: Status


_COLUMNS = ", ".join(Change.__struct_fields__)


def new_id() -> str:
    return secrets.token_hex(4)


def current_batch(db: Database) -> str:
    """Returns the batch for a new change: the id of the open dream if there is one, or else a new id."""
    sql = "SELECT json_extract(data, '$.record.cycle_id') FROM open_cycles WHERE project = :project"
    return db.one(sql) or new_id()


def start(db: Database, change: Change, steps: list[FileStep]) -> None:
    """Stores a change and its steps, before any file is written."""
    with db.transaction():
        sql = f"INSERT INTO changes (project, {_COLUMNS}) VALUES (:project, :{', :'.join(Change.__struct_fields__)})"
        db.run(sql, **structs.asdict(change))
        sql = f"INSERT INTO steps (change, {', '.join(FileStep._fields)}) VALUES (:id, :{', :'.join(FileStep._fields)})"
        for step in steps:
            db.run(sql, **step._asdict() | {"id": change.id, "path": path_to_column(step.path)})


def set_status(db: Database, change: Change, status: Status) -> None:
    db.run("UPDATE changes SET status = :status WHERE id = :id", status=status, id=change.id)
    change.status = status


def discard(db: Database, change: Change) -> None:
    db.run("DELETE FROM changes WHERE id = :id", id=change.id)


def steps(db: Database, change: Change) -> list[FileStep]:
    rows = db.run(f"SELECT {', '.join(FileStep._fields)} FROM steps WHERE change = :id ORDER BY rowid", id=change.id)
    return [FileStep(path_from_column(path), *rest) for path, *rest in rows]


def removed_bytes(db: Database, id: str) -> bytes:
    """Returns the file that a change removed, or nothing if the journal no longer has it."""
    return db.one("SELECT before FROM steps WHERE change = :id AND after IS NULL", id=id) or b""


def _select(db: Database, where: str, **values: object) -> list[Change]:
    return [Change(*row) for row in db.run(f"SELECT {_COLUMNS} FROM changes WHERE {where} ORDER BY seq", **values)]


def unfinished(db: Database) -> list[Change]:
    """Returns the changes of any project that were started and never completed."""
    return _select(db, "status = 'started'")


def changes(db: Database) -> list[Change]:
    """Returns the changes that dreamcheck made to this project, oldest first."""
    return _select(db, "project = :project AND status IN ('done', 'undone', 'undo')")


def external(db: Database) -> list[Change]:
    return _select(db, "project = :project AND status IN ('external', 'reverted')")


def forget_external(db: Database, before: str) -> None:
    db.run("DELETE FROM changes WHERE status IN ('external', 'reverted') AND at < :before", before=before)


def touching(db: Database, path: Path) -> list[Change]:
    """Returns the changes that wrote a file, oldest first."""
    where = "status != 'started' AND id IN (SELECT change FROM steps WHERE path = :path)"
    return _select(db, where, path=path_to_column(path.resolve()))
