"""Ranks episodes, and chooses the excerpts that a model is shown. An episode is the signals about one thing."""

import math
from collections.abc import Iterable, Iterator

from msgspec import Struct

from dreamcheck.db.database import Database
from dreamcheck.learn import signals
from dreamcheck.learn.signals import Excerpt, Kind, Sighting, State

# What each doubling of the number of sessions adds to the score of an episode's best signal.
_RECURRENCE_WEIGHTS = {"human": 1.0, "error": 2.0, "agent": 1.0, "commit": 0.0}
_WORTH_READING = 3.0
_MAX_INSTANCES = 3


class Episode(Struct):
    id: str
    kind: Kind
    sessions: int
    first: str
    last: str
    score: float
    returned: bool  # A dream has handled it before, and it has happened again.
    excerpts: list[Excerpt]


def _ranked(db: Database, states: Iterable[State], session: str | None = None) -> list[tuple[float, str]]:
    scores = (
        (round(best + _RECURRENCE_WEIGHTS[source] * math.log2(max(sessions, 1)), 2), id)
        for id, source, best, sessions in signals.episode_totals(db, states, session)
    )
    return sorted(scores, key=lambda pair: -pair[0])


def _instances(members: list[Sighting]) -> list[Sighting]:
    """Returns the best instance and, from other sessions, the latest and the next best, oldest first."""
    best, latest = members[0], max(members, key=lambda member: member.at)
    chosen = {best.session_id: best}
    for member in (latest, *members):
        if len(chosen) < _MAX_INSTANCES:
            chosen.setdefault(member.session_id, member)
    return sorted(chosen.values(), key=lambda member: member.at)


def _episode(id: str, score: float, everything: list[Sighting], shown: list[Sighting], returned: bool) -> Episode:
    excerpts: dict[str, Excerpt] = {}
    for instance in _instances(shown):
        # Only the best instance comes with all that surrounds it.
        for excerpt in instance.excerpts if instance is shown[0] else instance.main_excerpts:
            excerpts.setdefault(excerpt.text, excerpt)
    days = sorted(member.at[:10] for member in everything)
    sessions = len({member.session_id for member in everything} - {None})
    return Episode(id, shown[0].kind, sessions, days[0], days[-1], score, returned, list(excerpts.values()))


def pending(db: Database) -> Iterator[Episode]:
    """Yields the episodes with a signal that no dream has handled, best first."""
    for score, id in _ranked(db, signals.UNHANDLED):
        members = signals.of_episode(db, id)
        unhandled = [member for member, state in members if state in signals.UNHANDLED]
        yield _episode(id, score, [member for member, _ in members], unhandled, len(unhandled) < len(members))


def of_session(db: Database, session: str) -> list[Episode]:
    """Returns a session's episodes, handled or not, best first and with only its own excerpts."""
    episodes = []
    for score, id in _ranked(db, (*signals.UNHANDLED, "passed", "done"), session):
        members = [member for member, _ in signals.of_episode(db, id)]
        episodes.append(_episode(id, score, members, [m for m in members if m.session_id == session], False))
    return episodes


def is_worth_reading(episode: Episode) -> bool:
    """Tells whether an episode recurs or has some sign of a lesson."""
    return episode.score >= _WORTH_READING


def count_pending(db: Database) -> tuple[int, int]:
    """Counts the unhandled episodes that are worth reading, and the rest."""
    ranked = _ranked(db, signals.UNHANDLED)
    worth_reading = sum(score >= _WORTH_READING for score, _ in ranked)
    return worth_reading, len(ranked) - worth_reading


def mark(db: Database, ids: Iterable[str], state: State) -> None:
    """Sets the state of the signals that a dream took. One that came later stays new, and brings its episode back."""
    for id in ids:
        signals.mark(db, [member.id for member, was in signals.of_episode(db, id) if was != "new"], state)
