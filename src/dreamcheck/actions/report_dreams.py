"""For the report: each dream with what it changed. The journal holds secrets, so nothing leaves here unredacted."""

import difflib
from collections import defaultdict
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct

from dreamcheck import progress
from dreamcheck.changes import journal
from dreamcheck.changes.context import Context
from dreamcheck.changes.draft import Step
from dreamcheck.changes.journal import Change
from dreamcheck.dream import cycle_log
from dreamcheck.dream.record import Record
from dreamcheck.errors import count
from dreamcheck.notes.store import ARCHIVE
from dreamcheck.notes.textfile import TextFile
from dreamcheck.redact import redact

MOST_DREAMS = 1_000
MOST_CHANGES = 5_000
MOST_DIFF_LINES = 40_000
LINES_PER_FILE = 120


class FileDiff(Struct):
    file: str
    what: str
    lines: list[str]  # Each starts with "+", "-", a space, or "@" for the place of those that follow.
    left_out: int = 0


class Applied(Struct):
    change: Change
    diffs: list[FileDiff] | None  # None once the page has no more room for diffs.


class Dream(Struct):
    record: Record
    changes: list[Applied]


class Past(Struct):
    dreams: list[Dream]  # The newest first.
    total_dreams: int
    apart: list[Applied]  # Changes that belong to none of those dreams.


def _lines(content: bytes | None) -> list[str]:
    # The whole file is redacted, since a key can span more lines than a hunk shows.
    text = redact(TextFile.decode(content).text) if content else ""
    return text.removesuffix("\n").split("\n") if text else []


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))


def _hunks(old: list[str], new: list[str]) -> list[str]:
    # Most changes touch one line of a long index, and difflib would hash all of it each time.
    start = max(0, _shared_start(old, new) - 1)
    end = max(0, _shared_start(old[start + 1 :][::-1], new[start + 1 :][::-1]) - 1)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    lines = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1):
        lines += [f"@line {start + group[0][3] + 1}"] if old and new else []
        for tag, old_from, old_to, new_from, new_to in group:
            lines += [f"{' ' if tag == 'equal' else '-'}{line}" for line in old[old_from:old_to]]
            lines += [f"+{line}" for line in new[new_from:new_to] if tag != "equal"]
    return lines


class _Differ:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lines = lru_cache(maxsize=16)(_lines)  # What one change leaves is what the next one finds.
        self._room = MOST_DIFF_LINES

    def _diff(self, step: Step) -> FileDiff:
        file = self._context.project.shown(step.path)
        if step.before is None and step.path.parent.name == ARCHIVE:
            return FileDiff(file, "archived copy", [])
        lines = _hunks(self._lines(step.before), self._lines(step.after))
        what = "new" if step.before is None else "removed" if step.after is None else "edited"
        if what == "edited" and not lines:
            what = "edited only in what is never shown, such as a secret"
        self._room -= min(len(lines), LINES_PER_FILE)
        return FileDiff(file, what, lines[:LINES_PER_FILE], len(lines[LINES_PER_FILE:]))

    def applied(self, change: Change) -> Applied:
        if self._room > 0:
            return Applied(change, [self._diff(step) for step in journal.steps(self._context.db, change)])
        self._context.notices.add(f"the report holds about {MOST_DIFF_LINES:,} lines of diffs; older changes have none")
        return Applied(change, None)


def _latest(context: Context, total: int, most: int, noun: str) -> slice:
    if total > most:
        context.notices.add(f"the report holds the latest {most:,} of {count(total, noun)}; `dreamcheck log` has all")
    return slice(-most, None)


def past(context: Context) -> Past:
    every = cycle_log.read(context.project)
    records = every[_latest(context, len(every), MOST_DREAMS, "dream")]
    changes = [change for change in journal.changes(context.db) if change.status != "undo"]
    changes = changes[_latest(context, len(changes), MOST_CHANGES, "change")]
    # A change belongs to the dream that applied it, or else to the one that proposed it.
    applier = {record.cycle_id: n for n, record in enumerate(records)}
    proposer = {found.id: n for n, record in enumerate(records) for found in record.proposed if found.id}
    differ, by_dream = _Differ(context), defaultdict(list)
    for done, change in enumerate(reversed(changes)):
        progress.report("Reading changes", done, len(changes))
        by_dream[applier.get(change.batch, proposer.get(change.proposal))].append(differ.applied(change))
    dreams = [Dream(record, by_dream[n][::-1]) for n, record in enumerate(records)]
    return Past(dreams[::-1], len(every), by_dream[None])
