"""Erasing history for good."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, config
from dreamcheck.actions import failures
from dreamcheck.actions.opening import opened
from dreamcheck.changes import erasure, writer
from dreamcheck.changes.context import Context
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries, reading
from dreamcheck.search import index, vectors
from dreamcheck.state import recovery

_NOUNS = {
    "turns": "turn",
    "calls": "tool call",
    "open_calls": "tool call",
    "takeaways": "takeaway",
    "signals": "signal",
    "proposals": "proposal",
    "tombstones": "rejection",
    "open_cycles": "open dream",
    "changes": "undo step",
    "snapshots": "snapshot",
    "synced": "sync record",
}
_SHORTEST_PATTERN = 3


class Purged(Struct):
    project: str
    found: dict[str, int]
    archived_facts: list[str]
    facts: list[str]  # They match, and stay.
    erased: bool
    notices: list[str]


def _choice(context: Context, session: str | None, before: str | None, pattern: str | None) -> erasure.Choice:
    if session is not None:
        is_purged = context.db.one("SELECT 1 FROM purged WHERE project = :project AND value = :id", id=session)
        return erasure.Choice(session=session if is_purged else queries.session_named(context.db, session))
    if pattern is not None:
        if len(pattern.strip(" -\t\n").encode()) < _SHORTEST_PATTERN:
            raise DreamcheckError(f"a pattern has at least {_SHORTEST_PATTERN} characters; --all erases everything")
        return erasure.Choice(pattern=pattern)
    if before is not None and clock.parse(before) is None:
        raise DreamcheckError(f"{before} is not a date; write it as YYYY-MM-DD")
    # A time that is still to come would keep future sessions from being read.
    return erasure.Choice(before=min(clock.iso(clock.parse(before) or 0), clock.now()) if before else clock.now())


def _preview(context: Context, doomed: erasure.Doomed) -> Purged:
    found: dict[str, int] = {"cycle log": 1} if doomed.log is not None else {}
    for table, rows in doomed.rows.items():
        found |= {_NOUNS[table]: found.get(_NOUNS[table], 0) + len(rows)} if rows else {}
    return Purged(
        str(context.project.root),
        found,
        list(map(str, doomed.files)),
        list(map(str, doomed.facts)),
        False,
        context.notices,
    )


def _drop_caches() -> None:
    """They are made again from what is left."""
    index.erase()
    vectors.clear()
    for path in (*config.cache_dir().glob("*.db*"), failures.location()):
        path.unlink(missing_ok=True)


def purge(
    directory: Path, session: str | None, before: str | None, pattern: str | None, consent: Callable[[Purged], bool]
) -> Purged:
    """With none of the three, everything."""
    with opened(directory, "work") as context:
        reading.catch_up(context.project, context.db)  # Or what is unread now would be read afterwards.
        choice = _choice(context, session, before, pattern)
        writer.take_snapshot(context)
        result = _preview(context, erasure.Search(context, choice).run())
        if not (result.found or result.archived_facts) or not consent(result):
            return result
        with writer.locked(context):
            doomed = erasure.Search(context, choice).run()
            erasure.erase(context, choice, doomed)
        _drop_caches()
        recovery.forget_copies()
        if not context.db.compact():
            context.notices.add(
                "another dreamcheck is reading the database; its log holds the erased bytes until that ends"
            )
        result = _preview(context, doomed)
        result.erased = True
        return result
