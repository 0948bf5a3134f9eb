"""Stores signals, the raw material for facts, until a dream has handled them, even after their transcript is gone."""

import json
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from dreamcheck import clock
from dreamcheck.db.database import Database
from dreamcheck.history import queries
from dreamcheck.history.sentences import shortened
from dreamcheck.history.timeline import Entry, Speaker
from dreamcheck.text import digest

Source = Literal["human", "error", "agent", "commit"]
Kind = Literal["request", "rejection", "failure", "finding", "commit"]
_SOURCES: dict[Kind, Source] = {"request": "human", "rejection": "error", "failure": "error", "finding": "agent"}
_PLAIN: dict[Source, tuple[Kind, Speaker]] = {
    "human": ("request", "user"),
    "error": ("failure", "tool"),
    "commit": ("commit", "commit"),
}
_MIN_RESENT_CHARS = 80
_MAX_PLAIN_CHARS = 400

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


class Excerpt(msgspec.Struct, frozen=True):
    turn: str  # For a commit, its id.
    speaker: Speaker
    text: str
    date: str


class Sighting(Signal, frozen=True, kw_only=True):
    """A signal as it is stored: one instance of an episode."""

    kind: Kind = "commit"
    key: str = ""  # What it is about. `recurrence` compares these.
    excerpts: list[Excerpt] = []

    @property
    def main_excerpts(self) -> list[Excerpt]:
        return [excerpt for excerpt in self.excerpts if excerpt.turn == (self.turn or self.commit)]


class EpisodeTotals(NamedTuple):
    episode: str
    source: Source
    best_score: float
    signals: int
    sessions: int
    session: str | None  # One of them.


def excerpt(entry: Entry, text: str) -> Excerpt:
    return Excerpt(entry.turn, entry.speaker, text, entry.at[:10])


def sighting(
    kind: Kind, entry: Entry, identity: tuple[str, ...], text: str, score: float, key: str, excerpts: list[Excerpt]
) -> Sighting:
    origin = {"session_id": entry.session, "turn": entry.turn, "at": entry.at}
    id, source = digest(*identity, length=10), _SOURCES[kind]
    return Sighting(id=id, source=source, text=text, score=score, kind=kind, key=key, excerpts=excerpts, **origin)


def _decode(data: str) -> Sighting:
    """Returns a stored signal. A commit, or a signal from release 0.1, has its own text as its only excerpt."""
    stored = msgspec.json.decode(data, type=Sighting)
    if stored.excerpts:
        return stored
    kind, speaker = _PLAIN[stored.source]
    only = Excerpt(
        stored.turn or stored.commit or "", speaker, shortened(stored.text, _MAX_PLAIN_CHARS), stored.at[:10]
    )
    return msgspec.structs.replace(stored, kind=kind, excerpts=[only])


def add(db: Database, signal: Signal, episode: str) -> None:
    """Stores a signal unless it was purged. One that exists keeps its state, and gives way only to one as good."""
    if queries.is_purged(db, signal.id):
        return
    sql = """INSERT INTO signals (project, id, source, score, at, state, data, read_at, session, episode)
             VALUES (:project, :id, :source, :score, :at, 'new', :data, :now, :session_id, :episode)
             ON CONFLICT DO UPDATE SET score = :score, data = :data, episode = :episode
             WHERE :score >= score OR json_extract(data, '$.key') IS NULL"""
    data = msgspec.json.encode(signal).decode()
    db.run(sql, **msgspec.structs.asdict(signal), data=data, now=clock.now(), episode=episode)


def is_resent(db: Database, new: Sighting, episode: str) -> bool:
    """Tells whether a long request went to another session within minutes, as when the user starts afresh with it."""
    sql = """SELECT 1 FROM signals WHERE project = :project AND episode = :episode AND session != :session
             AND json_extract(data, '$.text') = :text AND abs(julianday(at) - julianday(:at)) * 24 * 60 < 10"""
    is_long = new.kind == "request" and len(new.text) >= _MIN_RESENT_CHARS
    return is_long and bool(db.one(sql, episode=episode, session=new.session_id, text=new.text, at=new.at))


def drop_turns(db: Database, session: str, turns: list[str]) -> None:
    """Deletes the signals of turns that were withdrawn."""
    sql = """DELETE FROM signals WHERE project = :project AND session = :session AND source != 'error'
             AND json_extract(data, '$.turn') IN (SELECT value FROM json_each(:turns))"""
    db.run(sql, session=session, turns=json.dumps(turns))


def join_released(db: Database, sightings: list[Sighting]) -> None:
    """Puts each failure that release 0.1 stored into the episode of the signal that the same call makes now."""
    sql = """SELECT id, json_extract(data, '$.turn') FROM signals WHERE project = :project AND source = 'error'
             AND id = episode AND json_extract(data, '$.key') IS NULL"""
    new = {sighting.turn: sighting.id for sighting in sightings if sighting.source == "error"}
    for old, turn in db.run(sql).fetchall() if new else ():
        join = """UPDATE signals SET episode = coalesce((SELECT episode FROM signals WHERE project = :project
                  AND id = :new), episode) WHERE project = :project AND id = :old"""
        db.run(join, old=old, new=new.get(turn))


def episode_keys(db: Database, kind: Kind) -> list[tuple[str, str]]:
    """Returns the id of each episode of a kind, with the key of the signal that started it."""
    sql = """SELECT episode, json_extract(data, '$.key') FROM signals WHERE project = :project AND id = episode
             AND json_extract(data, '$.kind') = :kind ORDER BY rowid"""
    return db.run(sql, kind=kind).fetchall()


def grouped(db: Database, ids: Iterable[str]) -> dict[str, str]:
    """Returns the episodes of those of these signals that have been given one."""
    sql = """SELECT id, episode FROM signals WHERE project = :project AND id IN (SELECT value FROM json_each(:ids))
             AND json_extract(data, '$.key') IS NOT NULL"""
    return dict(db.run(sql, ids=json.dumps(list(ids))))


def episode_totals(db: Database, states: Iterable[State], session: str | None) -> list[EpisodeTotals]:
    """Returns the totals of each episode that has a signal in these states, best and then latest first."""
    sql = f"""SELECT episode, source, max(iif({_IN_STATES} AND session IS coalesce(:session, session), score, NULL))
              AS best, count(*), count(DISTINCT session), min(session) FROM signals WHERE project = :project
              GROUP BY episode HAVING best IS NOT NULL ORDER BY best DESC, max(at) DESC, episode"""
    return list(map(EpisodeTotals._make, db.run(sql, states=json.dumps(list(states)), session=session)))


def of_episode(db: Database, episode: str) -> list[tuple[Sighting, State]]:
    """Returns an episode's signals with their states, best first."""
    sql = "SELECT data, state FROM signals WHERE project = :project AND episode = :id ORDER BY score DESC, at DESC, id"
    return [(_decode(data), state) for data, state in db.run(sql, id=episode)]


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
