"""Ranks episodes, and chooses the excerpts that a model is shown. An episode is the signals about one thing."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from dreamcheck.db.database import Database
from dreamcheck.learn import recurrence, signals
from dreamcheck.learn.signals import Excerpt, Kind, Sighting, State

# What each doubling of the number of sessions adds to the score of an episode's best signal.
_RECURRENCE_WEIGHTS = {"human": 1.5, "error": 3.0, "agent": 1.5, "commit": 0.0}
_SESSION_WEIGHT, _MAX_CROWDING = 0.5, 8
_MAX_SINGLE_SCORE = 5.0  # What happened in one session ranks below an error that came in three.
_WORTH_READING = 3.0
_MAX_INSTANCES, _MAX_COMPARED = 3, 12
_MIN_NEW_TERMS = 0.5  # Of an instance's terms, for it to be shown beside two others.


class Episode(Struct):
    id: str
    kind: Kind
    sessions: int
    first: str
    last: str
    score: float
    excerpts: list[Excerpt]


def _ranked(db: Database, states: Iterable[State], session: str | None = None) -> list[tuple[float, str]]:
    scores, seen = [], Counter[tuple[str | None, str]]()
    for totals in signals.episode_totals(db, states, session):
        score = totals.best_score + _RECURRENCE_WEIGHTS[totals.source] * math.log2(max(totals.sessions, 1))
        if totals.sessions == 1:
            # What a session kept coming back to counts for more. A long session does not crowd out the others.
            seen[totals.session, totals.source] += 1
            crowding = min(seen[totals.session, totals.source], _MAX_CROWDING)
            score = min(score + _SESSION_WEIGHT * math.log2(totals.signals / crowding), _MAX_SINGLE_SCORE)
        scores.append((round(score, 2), totals.episode))
    return sorted(scores, key=lambda pair: -pair[0])


def _adds_words(member: Sighting, chosen: list[Sighting]) -> bool:
    own, *others = (set(recurrence.terms(one.main_excerpts[-1].text)) for one in (member, *chosen))
    return len(own.difference(*others)) > len(own) * _MIN_NEW_TERMS


def _instances(members: list[Sighting]) -> list[Sighting]:
    """Returns the best instance, the latest, and the next best if they say something more, oldest first."""
    best, latest = members[0], max(members, key=lambda member: member.at)
    # The user's last word may take back their first. The agent only repeats itself within a session.
    is_users = best.kind == "request"
    chosen = [best, latest] if latest.session_id != best.session_id or (is_users and latest is not best) else [best]
    for member in members[1:_MAX_COMPARED]:
        if is_users and member.score >= _WORTH_READING:
            has_room = len(chosen) < 2 * _MAX_INSTANCES
        else:
            has_room = len(chosen) < _MAX_INSTANCES and all(member.session_id != one.session_id for one in chosen)
        if has_room and (len(chosen) == 1 or _adds_words(member, chosen)):
            chosen.append(member)
    return sorted(chosen, key=lambda member: member.at)


def _episode(id: str, score: float, everything: list[Sighting], shown: list[Sighting]) -> Episode:
    excerpts: dict[str, Excerpt] = {}
    for instance in _instances(shown):
        # The user's words need what they answer. Of other instances, only the best comes with its diagnosis and cure.
        is_whole = instance is shown[0] or instance.kind == "request"
        for excerpt in instance.excerpts if is_whole else instance.main_excerpts:
            excerpts.setdefault(excerpt.text, excerpt)
    days = sorted(member.at[:10] for member in everything)
    sessions = len({member.session_id for member in everything} - {None})
    return Episode(id, shown[0].kind, sessions, days[0], days[-1], score, list(excerpts.values()))


def pending(db: Database) -> Iterator[Episode]:
    """Yields the episodes with a signal that no dream has handled, best first."""
    for score, id in _ranked(db, signals.UNHANDLED):
        members = signals.of_episode(db, id)
        unhandled = [member for member, state in members if state in signals.UNHANDLED]
        yield _episode(id, score, [member for member, _ in members], unhandled)


def of_session(db: Database, session: str) -> list[Episode]:
    """Returns a session's episodes, handled or not, best first and with only its own excerpts."""
    episodes = []
    for score, id in _ranked(db, (*signals.UNHANDLED, "passed", "done"), session):
        members = [member for member, _ in signals.of_episode(db, id)]
        episodes.append(_episode(id, score, members, [m for m in members if m.session_id == session]))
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
