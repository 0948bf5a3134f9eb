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
        for key, value in self.metadata.items():
            file = frontmatter.set_field(file, key, value, "metadata")
        if self.description:
            file = frontmatter.set_field(file, "description", self.description)
        if self.body:
            file = file.splice(frontmatter.parse(file.lines).end, len(file.lines), ["", *self.body.split("\n")])
        draft.write(self.path, file, fresh=True)


class Point(_Edit, frozen=True):
    """Gives a fact its index line, in place of any that it has."""

    target: str
    line: str
    must_load: bool = False

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path) or TextFile(f"{index.HEADING}\n\n")
        pointers = index.pointers(Note.of(self.path, file, 0))
        if own := [pointer.line for pointer in pointers if pointer.target == self.target]:
            if sum(pointer.line == own[0] for pointer in pointers) == 1:
                draft.write(self.path, file.splice(own[0] - 1, own[0], [self.line]))
            return
        end = len(file.lines)
        while pointers and not file.lines[end - 1].strip():
            end -= 1
        if (
            self.must_load
            and end + 1 in index_load(file.splice(end, end, [self.line]), draft.project.settings.cutoff).cut
        ):
            end = pointers[0].line - 1 if pointers else frontmatter.parse(file.lines).end
        draft.write(self.path, file.splice(end, end, [self.line]))


class Unpoint(_Edit, frozen=True):
    """Takes a pointer out of an index: its list item, or only the link where the line says more."""

    target: str

    def apply(self, draft: Draft) -> None:
        note = draft.note(self.path)
        if note is None:
            return
        file, pointers = note.file, index.pointers(note)
        for number in sorted({pointer.line for pointer in pointers if pointer.target == self.target}, reverse=True):
            line = file.lines[number - 1]
            is_item = re.match(r"\s*(?:[-*+|]|\d+\.)?[\s*]*\[", line) and sum(p.line == number for p in pointers) == 1
            file = file.splice(number - 1, number, [] if is_item else [markdown.LINK.sub(self._unlinked, line)])
        draft.write(self.path, file)

    def _unlinked(self, link: re.Match[str]) -> str:
        return link[1] if index.normal(markdown.local_target(link) or "") == self.target else link[0]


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
        line, made = re.subn(
            rf"(?<![\w./-])(?:{options})(?![\w/-]|\.\w)", lambda old: self.pairs[old[0]], file.lines[at]
        )
        if not made:
            raise Conflict(f"{self.path}: line {self.line} does not hold {', '.join(self.pairs)} as written")
        draft.write(self.path, file.splice(at, at + 1, [line]))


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
        clean = redact.scan(file.text, keep="email")[0].split("\n")
        for at, (old, new) in enumerate(zip(file.text.split("\n"), clean, strict=True)):
            if old != new:
                file = file.splice(at, at + 1, [new])
        draft.write(self.path, file)


Edit = Create | Archive | Revise | Point | Unpoint | Substitute | SetLine | AddLine | Redact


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
