"""A problem in a note, with the proof.

What the test of one claim can say.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from dreamcheck.repo.history import CommitRef
from dreamcheck.text import digest
from dreamcheck.verify.extract import Mention

KINDS = {
    "stale_path": "A file or folder is gone",
    "stale_symbol": "A name has left the code",
    "stale_command": "A task or console script is not in its manifest",
    "stale_dependency": "A dependency is no longer declared, or not at that version",
    "stale_value": "A constant, key or runtime has another value",
    "stale_commit": "A commit is on no branch or tag",
    "evidence_changed": "Lines that a fact quotes were edited",
    "broken_index": "An index line points to no file",
    "orphaned_memory": "No index line points to a fact",
    "dangling_link": "A link points to no fact",
    "index_overflow": "The client cuts the index",
    "bad_frontmatter": "A header cannot be read",
    "secret": "A note holds a credential",
    "dead_url": "A web page is gone",
    "date_decayed": "A deadline has passed",
    "duplicate": "Another note says the same",
    "contradiction": "Another note says otherwise",
    "dead_rule": "A rule is for files that do not exist",
    "undocumented": "No instruction file mentions something that one should",
    "unused": "No session reads a fact",
    "weak_cue": "An index line would not make a session open its fact",
    "lapsed_reason": "The reason for a fact no longer holds",
}


class Location(msgspec.Struct, frozen=True):
    file: str
    line: int
    text: str


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """`text` is the reference as written, and `replacement` its successor, for a path from the repo root.

    `branch_only` marks a break that is not on the default branch, which is therefore never repaired.
    """

    id: str
    kind: str
    file: str
    line: int
    text: str
    message: str
    replacement: str | None = None
    commit: str | None = None
    branch_only: bool = False
    rewrite: str | None = None  # The replacement in the form that the note uses.
    uncommitted: bool = False
    column: int = 0  # From 1, where `text` stands on the line.
    excerpt: str = ""
    other: Location | None = None  # The second note, for a finding about two.

    @classmethod
    def at(cls, kind: str, file: Path, line: int, text: str, message: str) -> "Finding":
        # The line is left out of the id, so that a finding stays itself when text is added above it.
        return cls(digest(kind, file, text, length=8), kind, str(file), line, text, message)

    def caused(self, cause: CommitRef | None, branch_only: bool) -> "Finding":
        commit = cause.commit if cause else None
        return msgspec.structs.replace(self, commit=commit or None, uncommitted=commit == "", branch_only=branch_only)

    @property
    def is_stale(self) -> bool:
        return self.kind.startswith("stale_")


@dataclass(frozen=True)
class ClaimResult:
    """`absent` is a thing that is not there, with no proof that it ever was. It is never a finding."""

    mention: Mention
    kind: str
    state: Literal["holds", "false", "absent"]
    message: str = ""
    found_in: tuple[str, ...] = ()  # The files that make it hold.
    cause: CommitRef | None = None
    branch_only: bool = False
    replacement: str | None = None
    rewrite: str | None = None

    @property
    def text(self) -> str:
        return self.mention.text
