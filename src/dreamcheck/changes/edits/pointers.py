"""Edits of an index."""

import re
from pathlib import Path

from dreamcheck.agents.claude.injection import index_load
from dreamcheck.changes.draft import Draft
from dreamcheck.changes.edits.base import FileEdit
from dreamcheck.errors import Conflict
from dreamcheck.notes import frontmatter, index, markdown
from dreamcheck.notes.note import Note
from dreamcheck.notes.textfile import TextFile


def pointers_in(path: Path, file: TextFile) -> list[index.Pointer]:
    return index.pointers(Note.of(path, file, 0))


def own_item(file: TextFile, pointers: list[index.Pointer], number: int) -> tuple[int, int] | None:
    """The list item on a line, provided that it is about one fact only."""
    is_item = re.match(r"\s*(?:[-*+|]|\d+\.)?[\s*]*\[", file.lines[number - 1])
    start, end = index.item_span(file.lines, number)
    return (start, end) if is_item and sum(start < pointer.line <= end for pointer in pointers) == 1 else None


class Point(FileEdit, frozen=True):
    """Gives a fact its index line, in place of any that it has."""

    target: str
    line: str
    must_load: bool = False

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path) or self._first_index(draft)
        pointers = pointers_in(self.path, file)
        if own := [pointer.line for pointer in pointers if pointer.target == self.target]:
            if span := own_item(file, pointers, own[0]):
                draft.write(self.path, file.splice(*span, [self.line]))
            return
        end = len(file.lines)
        while pointers and not file.lines[end - 1].strip():
            end -= 1
        top = pointers[0].line - 1 if pointers else frontmatter.parse(file.lines).end
        # At the end it could be taken for part of an HTML or code block, or lie past the client's cut-off.
        for at, lines in ((end, [self.line]), (end, ["", self.line]), (top, [self.line])):
            new = file.splice(at, at, lines)
            is_cut = (
                self.must_load and at != top and at + len(lines) in index_load(new, draft.project.settings.cutoff).cut
            )
            if not is_cut and any(pointer.target == self.target for pointer in pointers_in(self.path, new)):
                draft.write(self.path, new)
                return
        raise Conflict(f"{self.path}: a line for {self.target} would not be read as a link")

    def _first_index(self, draft: Draft) -> TextFile:
        """The client lists every fact only while there is no index, so the first one must list them too."""
        found = draft.project.store_at(self.path)
        return found.listing(
            [f for f in found.facts if found.target(f.path) != self.target and not draft.removes(f.path)]
        )


class Unpoint(FileEdit, frozen=True):
    """Takes a pointer out of an index: its list item, or only the link where the line says more."""

    target: str

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path)
        if file is None:
            return
        pointers = pointers_in(self.path, file)
        for number in sorted({pointer.line for pointer in pointers if pointer.target == self.target}, reverse=True):
            if span := own_item(file, pointers, number):
                file = file.splice(*span, [])
            else:
                file = file.splice(number - 1, number, [markdown.LINK.sub(self._unlinked, file.lines[number - 1])])
        draft.write(self.path, file)

    def _unlinked(self, link: re.Match[str]) -> str:
        return link[1] if index.normal(markdown.local_target(link) or "") == self.target else link[0]
