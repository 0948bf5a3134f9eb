"""Stores signals, the raw material for facts, until a dream has handled them, even after their transcript is gone."""

import json
from collections.abc import Iterable
from typing import Literal

import msgspec

from dreamcheck import clock
from dreamcheck.db.database import Database
from dreamcheck.history import queries

Source = Literal["human", "error", "commit"]

# new: no dream has read it. taken: in the open dream. passed: a model saw it there and made no fact of it.
# waiting: rules could not judge it, so it is kept for a model. done: handled.
State = Literal["new", "taken", "passed", "waiting", "done"]
UNHANDLED: tuple[State, ...] = ("new", "taken", "waiting")

_IN_STATES = "project = :project AND state IN (SELECT value FROM json_each(:states))"


class Signal(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    source: Source
    text: str
    session_id: str | None = None
    turn: str | None = None
    commit: str | None = None
    at: str
    score: float


def add(db: Database, signal: Signal) -> None:
    """Stores a signal unless it was purged. Only a better one, such as a failure with its fix, replaces one."""
    if queries.is_purged(db, signal.id):
        return
    sql = """INSERT INTO signals (project, id, source, score, at, state, data, read_at)
             VALUES (:project, :id, :source, :score, :at, 'new', :data, :now)
             ON CONFLICT DO UPDATE SET score = :score, data = :data WHERE :score > score AND state != 'done'"""
    db.run(sql, **msgspec.structs.asdict(signal), data=msgspec.json.encode(signal).decode(), now=clock.now())


def top_scoring(db: Database, states: Iterable[State], source: Source | None = None, limit: int = -1) -> list[Signal]:
    """Returns the signals in these states, highest score first."""
    sql = f"""SELECT data FROM signals WHERE {_IN_STATES} AND source = coalesce(:source, source)
              ORDER BY score DESC, at DESC, id LIMIT :limit"""
    rows = db.run(sql, states=json.dumps(list(states)), source=source, limit=limit)
    return [msgspec.json.decode(data, type=Signal) for (data,) in rows]


def count(db: Database, states: Iterable[State]) -> int:
    return int(db.one(f"SELECT count(*) FROM signals WHERE {_IN_STATES}", states=json.dumps(list(states))))


def was_read(db: Database, id: str) -> bool:
    return bool(db.one("SELECT 1 FROM signals WHERE project = :project AND id = :id AND state != 'new'", id=id))


def mark(db: Database, ids: Iterable[str], state: State) -> None:
    sql = """UPDATE signals SET state = :state WHERE project = :project AND state != 'done'
             AND id IN (SELECT value FROM json_each(:ids))"""
    db.run(sql, ids=json.dumps(list(ids)), state=state)


def advance(db: Database, old: State, new: State) -> None:
    db.run("UPDATE signals SET state = :new WHERE project = :project AND state = :old", old=old, new=new)
