"""Statements that the user rejected or forgot, so that they are not proposed again in other words."""

from typing import Literal, NamedTuple

from dreamcheck import clock
from dreamcheck.search.gist import gist
from dreamcheck.state.database import Database


class Tombstone(NamedTuple):
    text: str
    cause: str
    at: str


def add(db: Database, text: str, cause: Literal["rejected", "forgot"]) -> None:
    db.run(
        "REPLACE INTO tombstones VALUES (:project, :text, :cause, :at)",
        text=text,
        cause=cause,
        at=clock.now(),
    )


def matching(db: Database, text: str) -> list[Tombstone]:
    rows = db.run("SELECT text, cause, at FROM tombstones WHERE project = :project")
    return [
        stone for stone in map(Tombstone._make, rows) if stone.text == text or gist(text).resembles(gist(stone.text))
    ]


def lift(db: Database, text: str) -> None:
    for stone in matching(db, text):
        db.run("DELETE FROM tombstones WHERE project = :project AND text = :text", text=stone.text)
