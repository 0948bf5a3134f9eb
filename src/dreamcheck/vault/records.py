"""Stores what dreamcheck knows of a vault: which notes it has counted, and which insights it wrote.

Each record belongs to the change that it was saved with. When that change is undone, a trigger deletes the record.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Literal, TypeVar

import msgspec
from msgspec import Struct

from dreamcheck.db.database import Database, path_from_column, path_to_column

_MAX_VERSIONS = 30  # An undo that goes further back finds no record, and insights.md is then adopted as it is.
_NEWEST_FIRST = "FROM vault_records WHERE root = :root AND part = :part ORDER BY seq DESC"


class NoteState(Struct, array_like=True):
    """A note as it was last read. Its name is kept only as a digest, since a file name can hold a secret."""

    stat_digest: str
    content_digest: str
    name_digest: str
    tags: list[str]
    type: str
    counted: list[str] = []  # Every tag, type and folder that the note has been evidence for.
    is_gone: bool = False
    types: list[str] | None = None  # All its types and categories. Release 0.1 stored only the one `type`.


class WrittenInsight(Struct, omit_defaults=True):
    """An insight as dreamcheck left it, with digests in place of its texts. The field names are stored."""

    title: str
    observation: str
    lines: str
    confidence: int | None
    is_our_wording: bool = True
    is_edited: bool = False
    fate: Literal["listed", "pruned", "deleted"] = "listed"  # dreamcheck prunes, and the user deletes.


class InsightsRecord(Struct):
    STORED_AS: ClassVar[str] = "Insights"
    notes: dict[str, NoteState] | None = None  # None before the first distillation.
    written: dict[str, WrittenInsight] = {}


class ProjectState(Struct, array_like=True):
    """A project's note as it was last read."""

    content_digest: str
    status: str
    slug: str = ""  # The slug of the project's memory, once it has had one.


class ProjectsRecord(Struct):
    STORED_AS: ClassVar[str] = "Projects"
    notes: dict[str, ProjectState] | None = None  # None before the first scan.


VaultRecord = InsightsRecord | ProjectsRecord
_Record = TypeVar("_Record", InsightsRecord, ProjectsRecord)


def known_vaults(db: Database) -> set[Path]:
    """Returns the roots of the vaults in which the user has run a `vault` command."""
    return {path_from_column(root) for (root,) in db.run("SELECT DISTINCT root FROM vault_records")}


def load(db: Database, root: Path, kind: type[_Record]) -> _Record:
    """Returns the vault's latest record of this kind, or an empty one."""
    data = db.one(f"SELECT data {_NEWEST_FIRST} LIMIT 1", root=path_to_column(root), part=kind.STORED_AS)
    return msgspec.json.decode(zlib.decompress(data), type=kind) if data else kind()


def save(db: Database, root: Path, record: VaultRecord, change: str = "") -> None:
    """Stores a new version of a record. With no change id, it overwrites the latest one and is undone with that."""
    key = {"root": path_to_column(root), "part": record.STORED_AS}
    data = zlib.compress(msgspec.json.encode(record))
    with db.transaction():
        latest = db.one(f"SELECT seq {_NEWEST_FIRST} LIMIT 1", **key)
        if latest and not change:
            overwrite_rows(db, {latest: data})
            return
        insert = "INSERT INTO vault_records (root, part, change, data) VALUES (:root, :part, :change, :data)"
        db.run(insert, change=change, data=data, **key)
        too_old = f"SELECT seq {_NEWEST_FIRST} LIMIT -1 OFFSET {_MAX_VERSIONS}"
        db.run(f"DELETE FROM vault_records WHERE seq IN ({too_old})", **key)


def scrubbed_rows(db: Database, root: Path, matches: Callable[[str], bool]) -> dict[int, bytes]:
    """Returns, by row, new data for each record that names a matching tag, folder, type or project."""
    changed = {}
    rows = db.run("SELECT seq, part, data FROM vault_records WHERE root = :root", root=path_to_column(root))
    for seq, part, data in rows:
        kind = InsightsRecord if part == InsightsRecord.STORED_AS else ProjectsRecord
        record = msgspec.json.decode(zlib.decompress(data), type=kind)
        before = msgspec.json.encode(record)
        if isinstance(record, InsightsRecord):
            record.written = {key: insight for key, insight in record.written.items() if not matches(key)}
            for note in (record.notes or {}).values():
                note.tags = [tag for tag in note.tags if not matches(tag)]
                note.counted = [key for key in note.counted if not matches(key)]
                note.types = note.types and [name for name in note.types if not matches(name)]
                note.type = "" if matches(note.type) else note.type
        elif isinstance(record, ProjectsRecord) and record.notes:
            record.notes = {id: note for id, note in record.notes.items() if not matches(f"{note.slug} {note.status}")}
        if (after := msgspec.json.encode(record)) != before:
            changed[seq] = zlib.compress(after)
    return changed


def overwrite_rows(db: Database, data_by_row: dict[int, bytes]) -> None:
    for seq, data in data_by_row.items():
        db.run("UPDATE vault_records SET data = :data WHERE seq = :seq", data=data, seq=seq)
