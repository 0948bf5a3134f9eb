"""Past sessions: a list, an account of one, and pinning what it decided."""

from pathlib import Path

from msgspec import Struct, structs

from dreamcheck.actions.opening import opened
from dreamcheck.agents import events
from dreamcheck.changes.context import Context
from dreamcheck.errors import DreamcheckError, ambiguous
from dreamcheck.gather import capture, ranking
from dreamcheck.history import queries, reading, takeaways
from dreamcheck.history.takeaways import Takeaway

_PROBLEM = 600  # Characters.


class Session(Struct):
    id: str
    started: str
    ended: str
    turns: int
    problem: str  # The first thing that the user asked.


class Sessions(Struct):
    sessions: list[Session]
    total: int
    notices: list[str]


class Account(Session):
    takeaways: list[Takeaway]
    files: list[str]  # Those that it edited, and that are still there.
    last_reply: str
    notices: list[str]


class Pinned(Struct):
    takeaways: list[Takeaway]
    notices: list[str]


def _catch_up(context: Context) -> None:
    reading.catch_up(context.project, context.db)
    capture.capture(context)


def _session(id: str, turns: list[events.Turn]) -> Session:
    asked = (t.text for t in turns if t.form != "assistant" and not ranking.is_acknowledgement(t.text))
    times = [turn.at for turn in turns]
    return Session(id, min(times, default=""), max(times, default=""), len(turns), next(asked, "")[:_PROBLEM])


def listing(directory: Path, limit: int) -> Sessions:
    with opened(directory, "work") as context:
        reading.catch_up(context.project, context.db)
        ids = queries.sessions(context.db)
        return Sessions(
            [_session(id, queries.turns_of(context.db, id)) for id in ids[:limit]], len(ids), context.notices
        )


def show(directory: Path, prefix: str | None) -> Account:
    """With no id, of the latest session."""
    with opened(directory, "work") as context:
        _catch_up(context)
        db = context.db
        id = queries.session_named(db, prefix) if prefix else queries.latest_session(db)
        if not id:
            raise DreamcheckError("this project has no session on record")
        turns = queries.turns_of(db, id)
        about = _session(id, turns)
        return Account(
            **structs.asdict(about),
            takeaways=takeaways.of_session(db, id),
            files=capture.checked_files(context, queries.edited_paths(db, id)),
            last_reply=next((turn.text for turn in reversed(turns) if turn.form == "assistant"), "")[:_PROBLEM],
            notices=context.notices,
        )


def pin(directory: Path, prefix: str, pinned: bool) -> Pinned:
    """One takeaway, or all of a session's."""
    with opened(directory, "work") as context:
        _catch_up(context)
        found = takeaways.starting_with(context.db, prefix) if len(prefix) > 3 else []
        if len(found) > 1:
            raise ambiguous(prefix, (one.id for one in found))
        found = found or takeaways.of_session(context.db, queries.session_named(context.db, prefix))
        if not found:
            raise DreamcheckError(f"nothing was noted in session {prefix}, so there is nothing to pin")
        for one in found:
            one.pinned = pinned
            takeaways.pin(context.db, one.id, pinned)
        return Pinned(found, context.notices)
