"""Remembers the statements that the user rejected or forgot, so that they are not proposed again in other words."""

import hashlib
from typing import Literal, NamedTuple

from dreamcheck import clock
from dreamcheck.db.database import Database
from dreamcheck.similarity.statements import resembles

_HASHED = "sha256:"


class Tombstone(NamedTuple):
    text: str
    cause: str
    at: str


def add(db: Database, text: str, cause: Literal["rejected", "forgot"]) -> None:
    db.run("REPLACE INTO tombstones VALUES (:project, :text, :cause, :at)", text=text, cause=cause, at=clock.now())


def hash_of(text: str) -> str:
    """Returns the hash by which an imported rejection is known. It ignores case and spacing, as Onlooker's does."""
    return hashlib.sha256(" ".join(text.lower().split()).encode(errors="replace")).hexdigest()[:16]


def add_hash(db: Database, hashed: str, at: str) -> None:
    """Stores an imported rejection of which only the hash is known."""
    db.insert("tombstones", [(db.project, _HASHED + hashed, "rejected", at)], "project, text, cause, at")


def matching(db: Database, text: str) -> list[Tombstone]:
    """Returns the tombstones of statements that are this one, or may be a rewording of it."""
    rows, hashed = db.run("SELECT text, cause, at FROM tombstones WHERE project = :project"), _HASHED + hash_of(text)
    tombstones = (Tombstone(text if stored == hashed else stored, cause, at) for stored, cause, at in rows)
    return [tombstone for tombstone in tombstones if resembles(text, tombstone.text)]


def lift(db: Database, text: str) -> None:
    """Removes the tombstones of a statement that the user now wants."""
    for stored in (*(tombstone.text for tombstone in matching(db, text)), _HASHED + hash_of(text)):
        db.run("DELETE FROM tombstones WHERE project = :project AND text = :text", text=stored)
