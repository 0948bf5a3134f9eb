"""Raw material for facts, kept until a dream has handled it, even after its transcript is gone."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from dreamcheck import clock
from dreamcheck.db.database import Database

Source = Literal["human", "error", "commit"]

# new: no dream has met it. taken: in the open dream. passed: a model saw it there and said nothing of it.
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


_DECODER = msgspec.json.Decoder(Signal)


def add(db: Database, signal: Signal) -> None:
    """A signal that is already there is replaced only by a better one, such as a failure with its fix."""
    db.run(
        """INSERT INTO signals SELECT :project, :id, :source, :score, :at, 'new', :data, :now
           WHERE NOT EXISTS (SELECT 1 FROM purged WHERE project = :project AND kind = 'id' AND value = :id)
           ON CONFLICT DO UPDATE SET score = :score, data = :data WHERE :score > score AND state != 'done'""",
        id=signal.id,
        source=signal.source,
        score=signal.score,
        at=signal.at,
        data=msgspec.json.encode(signal).decode(),
        now=clock.now(),
    )


def _listed(values: Iterable[str]) -> str:
    return msgspec.json.encode(list(values)).decode()


def best(db: Database, states: Iterable[State], source: Source | None = None, limit: int = -1) -> list[Signal]:
    sql = (
        f"SELECT data FROM signals WHERE {_IN_STATES} AND source = coalesce(:source, source) ORDER BY score DESC,"
        " at DESC, id LIMIT :limit"
    )
    return [_DECODER.decode(data) for (data,) in db.run(sql, states=_listed(states), source=source, limit=limit)]


def count(db: Database, states: Iterable[State]) -> int:
    return int(db.one(f"SELECT count(*) FROM signals WHERE {_IN_STATES}", states=_listed(states)))


def state_of(db: Database, id: str) -> State | None:
    state: State | None = db.one("SELECT state FROM signals WHERE project = :project AND id = :id", id=id)
    return state


def mark(db: Database, ids: Iterable[str], state: State) -> None:
    sql = (
        "UPDATE signals SET state = :state WHERE project = :project AND state != 'done' AND id IN (SELECT value"
        " FROM json_each(:ids))"
    )
    db.run(sql, ids=_listed(ids), state=state)


def advance(db: Database, old: State, new: State) -> None:
    db.run("UPDATE signals SET state = :new WHERE project = :project AND state = :old", old=old, new=new)
