"""Erasing history for good."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, config
from dreamcheck.actions import failures, report
from dreamcheck.actions.opening import opened
from dreamcheck.changes import erasure, files, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.draft import VAULT_MEMORY
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries, reading
from dreamcheck.notes.textfile import TextFile
from dreamcheck.search import index, vectors
from dreamcheck.state import projects, recovery
from dreamcheck.vault import ledger

_NOUNS = {
    "turns": "turn",
    "calls": "tool call",
    "open_calls": "tool call",
    "takeaways": "takeaway",
    "signals": "signal",
    "proposals": "proposal",
    "tombstones": "rejection",
    "open_cycles": "open dream",
    "rechecks": "check record",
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
        is_purged = queries.is_purged(context.db, session)
        return erasure.Choice(session=session if is_purged else queries.session_named(context.db, session))
    if pattern is not None:
        if len(pattern.strip(" -\t\n").encode()) < _SHORTEST_PATTERN:
            raise DreamcheckError(f"a pattern has at least {_SHORTEST_PATTERN} characters; --all erases everything")
        return erasure.Choice(pattern=pattern)
    if before is None:
        return erasure.Choice(before=clock.now(), everything=True)
    if (seconds := clock.parse(before)) is None:
        raise DreamcheckError(f"{before} is not a date; write it as YYYY-MM-DD")
    # A time that is still to come would keep future sessions from being read.
    return erasure.Choice(before=min(clock.iso(seconds), clock.now()))


class _Plan:
    def __init__(self, context: Context, choice: erasure.Choice) -> None:
        search, project = erasure.Search(context, choice), context.project
        self.doomed = search.run()
        self.vault_records = ledger.without(
            context.db, project.root, lambda text: choice.everything or search.has_pattern(text)
        )
        others = [
            *(item.note.path for item in project.instructions),
            *sorted((project.root / VAULT_MEMORY).rglob("*.md")),
        ]
        notes = [path for path in others if search.has_pattern(TextFile.decode(files.read(path) or b"").text)]
        found = {
            "cycle log": int(self.doomed.log is not None),
            "vault record": len(self.vault_records),
            "damaged database": int(recovery.damaged_location().exists()),  # It cannot be searched.
        }
        for table, rows in self.doomed.rows.items():
            found[_NOUNS[table]] = found.get(_NOUNS[table], 0) + len(rows)
        self.preview = Purged(
            str(project.root),
            {noun: number for noun, number in found.items() if number},
            list(map(str, self.doomed.files)),
            list(map(str, dict.fromkeys([*self.doomed.facts, *notes]))),
            False,
            context.notices,
        )


def _erase(context: Context, choice: erasure.Choice) -> Purged:
    with writer.locked(context):
        plan = _Plan(context, choice)
        erasure.erase(context, choice, plan.doomed)
        ledger.replace(context.db, plan.vault_records)
    index.erase()
    vectors.erase()
    failures.location().unlink(missing_ok=True)
    plan.preview.erased = True
    return plan.preview


def _renew_copies(context: Context) -> None:
    """Also when nothing was found: they may hold what has aged out since, or was edited out of a note."""
    had_backup = recovery.backup_location().exists()
    recovery.forget_copies()
    for path in (*config.cache_dir().glob("*.db*"), *report.cached()):
        path.unlink(missing_ok=True)
    if index.location().exists():
        index.refresh(context.db, context.notices)
    if not context.db.compact():
        context.notices.add(
            "another dreamcheck is reading the database; its log holds the erased bytes until that ends"
        )
    if had_backup:  # It is every project's.
        recovery.back_up(context.db)


def _name_other_projects(context: Context, choice: erasure.Choice) -> None:
    for id, root in projects.others(context.db):
        if erasure.Search(context, choice).finds_any_in(id):
            context.notices.add(f"what is kept of {root} matches too, and stays; purge there as well")


def purge(
    directory: Path, session: str | None, before: str | None, pattern: str | None, consent: Callable[[Purged], bool]
) -> Purged:
    """With none of the three, everything."""
    with opened(directory, "work") as context:
        reading.catch_up(context.project, context.db)  # Or what is unread now would be read afterwards.
        choice = _choice(context, session, before, pattern)
        writer.take_snapshot(context)
        result = _Plan(context, choice).preview
        if result.found or result.archived_facts:
            if not consent(result):
                return result
            result = _erase(context, choice)
        _renew_copies(context)
        if choice.pattern:
            _name_other_projects(context, choice)
        return result
