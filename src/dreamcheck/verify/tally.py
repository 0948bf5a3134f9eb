"""Sorts a note's statements into those that findings show to be false, and the rest."""

from collections.abc import Iterable
from typing import NamedTuple

from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.redact import join_lines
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
        return (
            f"{len(self.false)} of its {count(self.total, 'statement')} {'is' if len(self.false) == 1 else 'are'} false"
        )


def statement_of(note: Note, finding: Finding) -> Statement | None:
    return note.statement_at(finding.line, join_lines(finding.statement)) if finding.statement else None


def tally(note: Note, findings: Iterable[Finding]) -> Tally:
    flagged = {statement_of(note, f) for f in findings if f.is_stale and f.file == str(note.path)}
    false = [statement for statement in note.statements if statement in flagged]
    others = [s for s in note.statements if s not in flagged and s.kind not in ("heading", "description")]
    return Tally([statement for statement in false if statement.kind != "description"] or false, others)
