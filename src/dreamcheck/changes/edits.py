"""The kinds of edit that a proposal can hold.

An edit says what to do, not what the file becomes. So it can be redone on an index that the client has
added to meanwhile, and the queue never holds a copy of a note's other lines, secrets included.
"""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct

from dreamcheck import redact
from dreamcheck.agents.claude.injection import index_load
from dreamcheck.agents.project import Project
from dreamcheck.changes.draft import Draft
from dreamcheck.errors import Conflict
from dreamcheck.notes import frontmatter, index, markdown, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.textfile import TextFile, digest

_BULLET = re.compile(r"[-*+] +")


class _Edit(Struct, frozen=True, tag=True, tag_field="edit", omit_defaults=True):
    file: str

    @property
    def path(self) -> Path:
        return Path(self.file)


class Create(_Edit, frozen=True):
    text: str

    def apply(self, draft: Draft) -> None:
        if draft.read(self.path) is not None:
            raise Conflict(f"{self.path}: has been created since this was proposed")
        draft.write(self.path, TextFile(self.text), fresh=True)


class Archive(_Edit, frozen=True):
    seen: str
    superseded_by: str = ""

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path, self.seen)
        if self.superseded_by and not frontmatter.parse(file.lines).problem:
            draft.write(self.path, frontmatter.set_field(file, "superseded_by", self.superseded_by, "metadata"))
        folder = draft.project.memory_dir / store.ARCHIVE
        names = (folder / f"{self.path.stem}{f'.{n}' if n > 1 else ''}.md" for n in count(1))
        draft.move(self.path, next(path for path in names if draft.read(path) is None))


class Revise(_Edit, frozen=True):
    """A fact that has been looked at again: new `metadata` fields, and perhaps new words."""

    seen: str
    metadata: dict[str, Any]
    description: str = ""
    body: str = ""

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path, self.seen)
        note = Note.of(self.path, file, 0)
        for key, value in self.metadata.items():
            kept = Fact(note).foreign_evidence if key == "evidence" else []
            file = frontmatter.set_field(file, key, [*kept, *(value or [])] if kept else value, "metadata")
        if self.description:
            file = frontmatter.set_field(file, "description", self.description)
        if self.body:
            # The new text was written from the redacted one, and a line that it leaves alone stays as stored.
            stored = dict(zip(note.lines, note.file.lines, strict=False)) | {"": ""}
            lines = ["", *(stored.get(line, line) for line in self.body.split("\n"))]
            file = file.splice(frontmatter.parse(file.lines).end, len(file.lines), lines)
        draft.write(self.path, file, fresh=bool(self.metadata))


def _pointers(path: Path, file: TextFile) -> list[index.Pointer]:
    return index.pointers(Note.of(path, file, 0))


def _own_item(file: TextFile, pointers: list[index.Pointer], number: int) -> tuple[int, int] | None:
    """The list item on a line, provided that it is about one fact only."""
    is_item = re.match(r"\s*(?:[-*+|]|\d+\.)?[\s*]*\[", file.lines[number - 1])
    start, end = index.item_span(file.lines, number)
    return (start, end) if is_item and sum(start < pointer.line <= end for pointer in pointers) == 1 else None


class Point(_Edit, frozen=True):
    """Gives a fact its index line, in place of any that it has."""

    target: str
    line: str
    must_load: bool = False

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path) or self._first_index(draft)
        pointers = _pointers(self.path, file)
        if own := [pointer.line for pointer in pointers if pointer.target == self.target]:
            if span := _own_item(file, pointers, own[0]):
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
            if not is_cut and any(pointer.target == self.target for pointer in _pointers(self.path, new)):
                draft.write(self.path, new)
                return
        raise Conflict(f"{self.path}: a line for {self.target} would not be read as a link")

    def _first_index(self, draft: Draft) -> TextFile:
        """The client lists every fact only while there is no index, so the first one must list them too."""
        found = draft.project.store
        return found.listing(
            [f for f in found.facts if found.target(f.path) != self.target and not draft.removes(f.path)]
        )


class Unpoint(_Edit, frozen=True):
    """Takes a pointer out of an index: its list item, or only the link where the line says more."""

    target: str

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path)
        if file is None:
            return
        pointers = _pointers(self.path, file)
        for number in sorted({pointer.line for pointer in pointers if pointer.target == self.target}, reverse=True):
            if span := _own_item(file, pointers, number):
                file = file.splice(*span, [])
            else:
                file = file.splice(number - 1, number, [markdown.LINK.sub(self._unlinked, file.lines[number - 1])])
        draft.write(self.path, file)

    def _unlinked(self, link: re.Match[str]) -> str:
        return link[1] if index.normal(markdown.local_target(link) or "") == self.target else link[0]


class Shelve(_Edit, frozen=True):
    """Moves index lines, as they are, into a second index that the first one links to."""

    targets: tuple[str, ...]
    shelf: str

    def apply(self, draft: Draft) -> None:
        file, shelf_path = draft.expect(self.path), self.path.with_name(self.shelf)
        pointers = _pointers(self.path, file)
        spans = [span for p in pointers if p.target in self.targets and (span := _own_item(file, pointers, p.line))]
        if not spans:
            raise Conflict(f"{self.path}: has changed since this was proposed")
        shelf = draft.read(shelf_path) or TextFile("# More memories\n\n")
        moved = [line for start, end in spans for line in file.lines[start:end]]
        draft.write(shelf_path, shelf.splice(len(shelf.lines), len(shelf.lines), moved))
        for span in reversed(spans):
            file = file.splice(*span, [])
        if all(pointer.target != self.shelf for pointer in pointers):
            link = index.pointer_line(self.shelf, "More memories", "older facts; look here when no other line fits")
            file = file.splice(spans[0][0], spans[0][0], [link])
        draft.write(self.path, file)


class _LineEdit(_Edit, frozen=True):
    line: int
    seen: str

    def _find(self, draft: Draft) -> tuple[TextFile, int]:
        """The line that the proposal saw, wherever it has moved."""
        file = draft.expect(self.path)
        same = [n for n, line in enumerate(file.lines) if digest(line) == self.seen]
        if not same:
            raise Conflict(f"{self.path}: line {self.line} has changed since this was proposed")
        return file, min(same, key=lambda n: abs(n + 1 - self.line))


class Substitute(_LineEdit, frozen=True):
    """Replaces whole references on one line: `x.ts`, but not the start of `x.ts.bak`."""

    pairs: dict[str, str]

    def apply(self, draft: Draft) -> None:
        file, at = self._find(draft)
        options = "|".join(map(re.escape, sorted(self.pairs, key=len, reverse=True)))
        # A link to a fact of the store is no reference to a file of the repo that had the same name.
        links = markdown.LINK.finditer(file.lines[at]) if self.path.is_relative_to(draft.project.memory_dir) else ()
        kept = [range(*link.span()) for link in links if markdown.is_within_store(link[2] or link[3], self.path)]

        def new(old: re.Match[str]) -> str:
            return old[0] if any(old.start() in span for span in kept) else self.pairs[old[0]]

        line = re.sub(rf"(?<![\w./-])(?:{options})(?![\w/-]|\.\w)", new, file.lines[at])
        if line == file.lines[at]:
            raise Conflict(f"{self.path}: line {self.line} does not hold {', '.join(self.pairs)} as written")
        draft.write(self.path, file.splice(at, at + 1, [line]))


class Strike(_LineEdit, frozen=True):
    """Takes one sentence out of a line, and the line with it if nothing else is left."""

    sentence: str

    def apply(self, draft: Draft) -> None:
        file, at = self._find(draft)
        rest = re.sub(rf"{re.escape(self.sentence)} *", "", file.lines[at], count=1).rstrip()
        draft.write(self.path, file.splice(at, at + 1, [rest] if re.search(r"[^\W\d]", rest) else []))


class SetLine(_LineEdit, frozen=True):
    text: str

    def apply(self, draft: Draft) -> None:
        file, at = self._find(draft)
        draft.write(self.path, file.splice(at, at + 1, [self.text] if self.text else []))


class AddLine(_Edit, frozen=True):
    """One line at the end of a section, or of the file, as a list item if the line above is one."""

    text: str
    section: str = ""

    def apply(self, draft: Draft) -> None:
        note = Note.of(self.path, draft.expect(self.path), 0)
        lines, end = note.file.lines, len(note.file.lines)
        if self.section:
            headings = [block for block in note.blocks if block.kind == "heading"]
            at = next((n for n, block in enumerate(headings) if block.text.lower() == self.section.lower()), None)
            if at is None:
                raise Conflict(f"{self.path}: has no section {self.section}")
            end = headings[at + 1].line - 1 if at + 1 < len(headings) else end
        while end and not lines[end - 1].strip():
            end -= 1
        bullet = _BULLET.match(next((line for line in reversed(lines[:end]) if not line.startswith(" ")), ""))
        added = [bullet[0] + self.text] if bullet else ["", self.text] if end else [self.text]
        draft.write(self.path, note.file.splice(end, end, added))


class Redact(_Edit, frozen=True):
    seen: str

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path, self.seen)
        clean = redact.scan(file.text, credentials_only=True)[0].split("\n")
        for at, (old, new) in enumerate(zip(file.text.split("\n"), clean, strict=True)):
            if old != new:
                file = file.splice(at, at + 1, [new])
        draft.write(self.path, file)


Edit = Create | Archive | Revise | Point | Unpoint | Shelve | Strike | Substitute | SetLine | AddLine | Redact


def drafted(project: Project, edits: Iterable[Edit]) -> Draft:
    draft = Draft(project)
    for edit in edits:
        edit.apply(draft)
    return draft


def archiving(project: Project, note: Note, superseded_by: str = "") -> list[Edit]:
    """The edits that take a fact out of use."""
    found = project.store
    edits: list[Edit] = [Archive(str(note.path), note.file.digest, superseded_by)]
    for listing in (*([found.index] if found.index else []), *found.sub_indexes):
        if note.path.is_relative_to(listing.path.parent):
            target = index.normal(note.path.relative_to(listing.path.parent).as_posix())
            if any(pointer.target == target for pointer in index.pointers(listing)):
                edits.append(Unpoint(str(listing.path), target))
    return edits
