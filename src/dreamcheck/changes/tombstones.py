"""Statements that the user rejected or forgot, so that they are not proposed again in other words."""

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
    """As Onlooker computes it, which keeps nothing else of what was rejected. Only case and spacing may differ."""
    return hashlib.sha256(" ".join(text.lower().split()).encode(errors="replace")).hexdigest()[:16]


def add_hash(db: Database, hashed: str, at: str) -> None:
    db.insert("tombstones", [(db.project, _HASHED + hashed, "rejected", at)])


def matching(db: Database, text: str) -> list[Tombstone]:
    rows, hashed = db.run("SELECT text, cause, at FROM tombstones WHERE project = :project"), _HASHED + hash_of(text)
    stones = (Tombstone(text if said == hashed else said, cause, at) for said, cause, at in rows)
    return [stone for stone in stones if resembles(text, stone.text)]


def lift(db: Database, text: str) -> None:
    for said in (*(stone.text for stone in matching(db, text)), _HASHED + hash_of(text)):
        db.run("DELETE FROM tombstones WHERE project = :project AND text = :text", text=said)
