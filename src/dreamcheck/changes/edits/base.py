"""The two forms of edit: one that can wait in the queue, and one that replaces a whole file at once."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct

from dreamcheck.changes.draft import Draft
from dreamcheck.errors import Conflict
from dreamcheck.project import Project
from dreamcheck.textfile import TextFile


class FileEdit(Struct, frozen=True, tag=True, tag_field="edit", omit_defaults=True):
    """An edit of one file that can be stored in a proposal. Each subclass has `apply(draft)`."""

    file: str

    @property
    def path(self) -> Path:
        return Path(self.file)

    def reworded(self, old: str, new: str) -> Self:
        """Returns the edit with the user's text in place of the proposed one, if it writes that text."""
        return self


class Rewrite(NamedTuple):
    """Replaces a file of a vault's memory. It holds the whole file, so it never waits in the queue."""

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
