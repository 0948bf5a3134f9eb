"""The last stage of a check: a problem in a note, with its proof, in the form that is shown and stored."""

import re
from pathlib import Path
from typing import Literal

import msgspec

from dreamcheck.notes.note import Note
from dreamcheck.repo.history import CommitRef
from dreamcheck.text import digest
from dreamcheck.verify import rules
from dreamcheck.verify.rules.base import Problem

KIND_TITLES = {name: kind.title for name, kind in rules.KINDS.items()}


class Location(msgspec.Struct, frozen=True):
    file: str
    line: int
    text: str


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """A problem in a note. `text` is the reference as written, and `replacement` what took its place.

    `branch_only` marks a break that is not on the default branch, which is therefore not repaired in a store.
    """

    id: str
    kind: str
    file: str
    line: int
    text: str
    message: str
    replacement: str | None = None  # A path is given from the repo's root.
    commit: str | None = None
    branch_only: bool = False
    rewrite: str | None = None  # The replacement in the form that the note uses.
    uncommitted: bool = False
    column: int = 0  # From 1, where `text` stands on the line.
    excerpt: str = ""
    other: Location | None = None  # The second note, for a finding about two.
    statement: str = ""  # The whole statement that `text` stands in, on one line.
    checked_by: Literal["code", "model"] = "code"
    correction: str | None = None  # A model's wording for the statement. An empty one means that it should go.

    @classmethod
    def at(cls, kind: str, file: Path, line: int, text: str, message: str) -> "Finding":
        # The line is left out of the id, so that a finding stays itself when text is added above it.
        return cls(digest(kind, file, text, length=8), kind, str(file), line, text, message)

    def caused(self, cause: CommitRef | None, branch_only: bool) -> "Finding":
        """Returns the finding with the commit that caused it."""
        commit = cause.commit if cause else None
        return msgspec.structs.replace(self, commit=commit or None, uncommitted=commit == "", branch_only=branch_only)

    @property
    def verdict(self) -> str | None:
        """What it makes of its fact: "stale", "changed" or nothing."""
        return rules.KINDS[self.kind].verdict if self.kind in KIND_TITLES else None

    @property
    def is_stale(self) -> bool:
        return self.verdict == "stale"


def report(problem: Problem, note: Note) -> Finding:
    """Makes a finding of a problem, with its commit and its place on the line."""
    text = problem.text
    line = "".join(note.lines[problem.line - 1 : problem.line])
    whole_word = re.search(rf"(?<![\w./-]){re.escape(text)}(?![\w/-])", line) if text else None
    column = line.find(text) if text else -1
    message = f"differs on this branch: {problem.message}" if problem.breakage.branch_only else problem.message
    finding = Finding.at(problem.kind, problem.file, problem.line, "" if problem.is_one_per_file else text, message)
    statement = note.statement_at(problem.line, text) if finding.is_stale else None
    # A reference that wraps onto the next line is not rewritten, nor is one whose new name holds a line break.
    can_rewrite = whole_word and len((problem.rewrite or "").splitlines()) <= 1
    return msgspec.structs.replace(
        finding.caused(*problem.breakage),
        text=text,
        replacement=problem.replacement,
        rewrite=problem.rewrite if can_rewrite else None,
        column=(whole_word.start() if whole_word else column) + 1,
        excerpt=line[:1000] if column >= 0 else "",
        statement=statement.joined if statement else "",
    )
