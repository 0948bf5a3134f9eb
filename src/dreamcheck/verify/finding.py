"""A problem in a note, with the proof."""

from pathlib import Path

import msgspec

from dreamcheck.notes.textfile import digest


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

    @classmethod
    def at(cls, kind: str, file: Path, line: int, text: str, message: str) -> "Finding":
        # The line is left out of the id, so that a finding stays itself when text is added above it.
        return cls(digest(kind, file, text, length=8), kind, str(file), line, text, message)

    @property
    def is_stale(self) -> bool:
        return self.kind.startswith("stale_")
