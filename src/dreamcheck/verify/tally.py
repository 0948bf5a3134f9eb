"""Sorts a note's statements into those that findings show to be false, and the rest."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.text import count
from dreamcheck.verify.findings import Finding


class Tally(NamedTuple):
    """A heading counts only if it is false, and a description only if nothing else is, since it repeats the body."""

    false: list[Statement]
    others: list[Statement]

    @property
    def total(self) -> int:
        return len(self.false) + len(self.others)

    def __str__(self) -> str:
        return describe(len(self.false), self.total)


def describe(false: int, total: int) -> str:
    return f"{false} of {count(total, 'statement')} {'is' if false == 1 else 'are'} false"


def statement_of(note: Note, finding: Finding) -> Statement | None:
    return note.statement_at(finding.line, finding.statement) if finding.statement else None


def tally(note: Note, findings: Iterable[Finding]) -> Tally:
    flagged = {statement_of(note, f) for f in findings if f.is_stale and f.file == str(note.path)}
    false = [statement for statement in note.statements if statement in flagged]
    others = [s for s in note.statements if s not in flagged and s.kind not in ("heading", "description")]
    return Tally([statement for statement in false if statement.kind != "description"] or false, others)


def tallies(notes: Iterable[Note], findings: Iterable[Finding]) -> dict[Path, Tally]:
    """Returns the tally of each note that has a stale finding."""
    by_file = defaultdict(list)
    for finding in findings:
        if finding.is_stale:
            by_file[finding.file].append(finding)
    return {note.path: tally(note, by_file[str(note.path)]) for note in notes if str(note.path) in by_file}
