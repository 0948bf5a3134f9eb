"""What dreamcheck remembers about a vault: which evidence has counted, and what it wrote there.

Each record belongs to the change that it was saved with. When that is undone, a trigger drops the record.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from dreamcheck.db.database import Database, path_from_column, path_to_column

_KEPT = 30  # Further back than this, an undo finds no record, and the file is adopted as it stands.
_OF_PART = "root = :root AND part = :part"


class Seen(Struct, array_like=True):
    """A note as it was last read. A file's name can hold a secret, so only digests of it are kept."""

    stamp: str
    content: str
    name: str
    tags: list[str]
    type: str
    counted: list[str] = []  # Every tag, type and folder that it has been evidence for.
    is_gone: bool = False


class Written(Struct, omit_defaults=True):
    """An insight as we left it. The texts are digests."""

    title: str
    observation: str
    lines: str
    confidence: int | None
    is_our_wording: bool = True
    is_edited: bool = False
    describe_removal: Literal["listed", "pruned", "deleted"] = "listed"


class Insights(Struct):
    notes: dict[str, Seen] | None = None  # None before the first distillation.
    written: dict[str, Written] = {}


class Watched(Struct, array_like=True):
    content: str
    status: str
    slug: str = ""  # Of its memory, once it has had one.


class Projects(Struct):
    notes: dict[str, Watched] | None = None  # None before the first look.


Record = TypeVar("Record", Insights, Projects)


def known_vaults(db: Database) -> set[Path]:
    """Those in which the user has run a `vault` command."""
    return {path_from_column(root) for (root,) in db.run("SELECT DISTINCT root FROM vault_records")}


def load(db: Database, root: Path, kind: type[Record]) -> Record:
    sql = f"SELECT data FROM vault_records WHERE {_OF_PART} ORDER BY seq DESC LIMIT 1"
    data = db.one(sql, root=path_to_column(root), part=kind.__name__)
    return msgspec.json.decode(zlib.decompress(data), type=kind) if data else kind()


def save(db: Database, root: Path, record: Insights | Projects, change: str = "") -> None:
    """With no change, it takes the place of the latest record, and is undone with that."""
    key = {"root": path_to_column(root), "part": type(record).__name__}
    data = zlib.compress(msgspec.json.encode(record))
    newest = f"SELECT seq FROM vault_records WHERE {_OF_PART} ORDER BY seq DESC"
    with db.transaction():
        if not change and (latest := db.one(f"{newest} LIMIT 1", **key)):
            db.run("UPDATE vault_records SET data = :data WHERE seq = :seq", data=data, seq=latest)
            return
        db.run("INSERT INTO vault_records VALUES (NULL, :root, :part, :change, :data)", change=change, data=data, **key)
        db.run(f"DELETE FROM vault_records WHERE seq IN ({newest} LIMIT -1 OFFSET {_KEPT})", **key)


def without(db: Database, root: Path, matches: Callable[[str], bool]) -> dict[int, bytes]:
    """The records that name a matching tag, folder, type or project, each as it is without those entries."""
    changed = {}
    for seq, part, data in db.run(
        "SELECT seq, part, data FROM vault_records WHERE root = :root", root=path_to_column(root)
    ):
        plain, record = zlib.decompress(data), Insights() if part == Insights.__name__ else Projects()
        record = msgspec.json.decode(plain, type=type(record))
        before = msgspec.json.encode(record)
        if isinstance(record, Insights):
            record.written = {key: one for key, one in record.written.items() if not matches(key)}
            for seen in (record.notes or {}).values():
                seen.tags = [tag for tag in seen.tags if not matches(tag)]
                seen.counted = [key for key in seen.counted if not matches(key)]
                seen.type = "" if matches(seen.type) else seen.type
        elif record.notes:
            record.notes = {key: one for key, one in record.notes.items() if not matches(f"{one.slug} {one.status}")}
        if (after := msgspec.json.encode(record)) != before:
            changed[seq] = zlib.compress(after)
    return changed


def replace(db: Database, records: dict[int, bytes]) -> None:
    for seq, data in records.items():
        db.run("UPDATE vault_records SET data = :data WHERE seq = :seq", data=data, seq=seq)
