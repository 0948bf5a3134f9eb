"""What every edit has.

The edit of a vault's memory. It holds a whole file, so it is applied at once and never waits in the queue.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct

from dreamcheck.changes.draft import Draft
from dreamcheck.errors import Conflict
from dreamcheck.project import Project
from dreamcheck.textfile import TextFile


class FileEdit(Struct, frozen=True, tag=True, tag_field="edit", omit_defaults=True):
    file: str

    @property
    def path(self) -> Path:
        return Path(self.file)

    def reworded(self, old: str, new: str) -> Self:
        """With the user's text in place of the proposed one, if it writes that."""
        return self


class Rewrite(NamedTuple):
    path: Path
    before: TextFile | None
    after: TextFile

    def apply(self, draft: Draft) -> None:
        if draft.read(self.path) != self.before:
            raise Conflict(f"{self.path}: changed while it was being read; run this again")
        if self.after != self.before:
            draft.write(self.path, self.after, fresh=True)


def draft_rewrites(project: Project, vault: Path, edits: Iterable[Rewrite]) -> Draft:
    draft = Draft(project, vault)
    for edit in edits:
        edit.apply(draft)
    return draft
