"""Edits of an index."""

import re
from collections import Counter
from itertools import count
from pathlib import Path

from msgspec import Struct

from dreamcheck.changes.draft import Draft, FileEdit
from dreamcheck.clients.claude.loading import index_load
from dreamcheck.config import Cutoff
from dreamcheck.errors import Conflict
from dreamcheck.notes import frontmatter, index, markdown, store
from dreamcheck.notes.note import Note
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile


def _pointers_in(path: Path, file: TextFile) -> list[index.Pointer]:
    return index.pointers(Note.parse(path, file, 0))


def _own_item(file: TextFile, pointers: list[index.Pointer], number: int) -> tuple[int, int] | None:
    """Returns the lines of the list item that starts on a line, provided that it links to one fact only."""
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
        pointers = _pointers_in(self.path, file)
        if own := [pointer.line for pointer in pointers if pointer.target == self.target]:
            if span := _own_item(file, pointers, own[0]):
                draft.write(self.path, file.splice(*span, [self.line]))
            return
        end = len(file.lines)
        while pointers and not file.lines[end - 1].strip():
            end -= 1
        top = pointers[0].line - 1 if pointers else frontmatter.parse(file.lines).end
        cutoff = draft.project.settings.cutoff
        # At the end it could be taken for part of an HTML or code block, or lie past the client's cut-off.
        for at, lines in ((end, [self.line]), (end, ["", self.line]), (top, [self.line])):
            new = file.splice(at, at, lines)
            is_cut = self.must_load and at != top and at + len(lines) in index_load(new, cutoff).cut
            if not is_cut and any(pointer.target == self.target for pointer in _pointers_in(self.path, new)):
                draft.write(self.path, new)
                return
        raise Conflict(f"{self.path}: a line for {self.target} would not be read as a link")

    def _first_index(self, draft: Draft) -> TextFile:
        """Returns a new index of the other facts, since the client lists them only while there is no index."""
        home = draft.project.store_at(self.path)
        return home.new_index(
            [f for f in home.facts if home.target(f.path) != self.target and not draft.removes(f.path)]
        )


class Unpoint(FileEdit, frozen=True):
    """Takes a pointer out of an index: its list item, or only the link where the line says more."""

    target: str

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path)
        if file is None:
            return
        pointers = _pointers_in(self.path, file)
        for number in sorted({pointer.line for pointer in pointers if pointer.target == self.target}, reverse=True):
            if span := _own_item(file, pointers, number):
                file = file.splice(*span, [])
            else:
                file = file.splice(number - 1, number, [markdown.LINK.sub(self._unlinked, file.lines[number - 1])])
        draft.write(self.path, file)

    def _unlinked(self, link: re.Match[str]) -> str:
        return link[1] if index.normalize_target(markdown.local_target(link) or "") == self.target else link[0]


class Topic(Struct, frozen=True):
    """A sub-index that some of the index's lines move to."""

    file: str
    title: str
    cue: str  # The description in the index line that links to it.
    targets: tuple[str, ...]


def movable_items(file: TextFile, pointers: list[index.Pointer]) -> dict[int, tuple[str, int]]:
    """Returns the list items that can move alone: for each first line, counted from 0, its target and its end."""
    result, per_line = {}, Counter(pointer.line for pointer in pointers)
    for pointer in pointers:
        start, end = index.item_span(file.lines, pointer.line)
        below = next((line for line in file.lines[end : end + 3] if line.strip()), "")
        has_children = len(below) - len(below.lstrip()) > len(file.lines[start]) - len(file.lines[start].lstrip())
        is_alone = sum(per_line[n] for n in range(start + 1, end + 1)) == 1
        if is_alone and not has_children and _own_item(file, [pointer], pointer.line):
            result[start] = (pointer.target, end)
    return result


def _without(file: TextFile, gone: set[int]) -> TextFile:
    """Removes lines. Two blank lines that would meet become one, since the client counts them."""
    kept: list[str] = []
    is_gap = False
    for number, line in enumerate(file.lines):
        if number not in gone and (line.strip() or not (is_gap and (not kept or not kept[-1].strip()))):
            kept.append(line)
        is_gap = number in gone or (is_gap and not line.strip())
    return file.splice(0, len(file.lines), kept)


def _with_links(file: TextFile, lines: list[str]) -> TextFile:
    """Adds lines at the top, below any title, where no open block can swallow them and no cut-off can reach them."""
    if not lines:
        return file
    note = Note.parse(Path(index.NAME), file, 0)
    at = note.frontmatter.end
    if note.blocks and note.blocks[0].kind == "heading" and file.lines[note.blocks[0].line - 1].startswith("#"):
        at = note.blocks[0].line
    following = "".join(file.lines[at : at + 1])
    needs_gap = following and not following.startswith("- [")
    return file.splice(at, at, [*lines, ""] if needs_gap else lines)


class Refit(FileEdit, frozen=True):
    """Makes an index smaller, by dropping dead links, shortening lines and moving lines to sub-indexes."""

    cues: dict[str, str]  # Shorter lines, by the digests of those that they replace. One edited since is left.
    topics: tuple[Topic, ...]
    spills: bool = False  # Whether the user's own lines may move too, if they alone are more than the client loads.
    dead: tuple[str, ...] = ()  # Targets whose lines are dropped. One that exists again is left.

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path)
        pointers = _pointers_in(self.path, file)
        movable, gone = movable_items(file, pointers), set[int]()
        topic_of = {target: topic for topic in self.topics for target in topic.targets}
        moved: dict[Topic, list[str]] = {}
        lines = list(file.lines)
        for start, (target, end) in movable.items():
            if target in topic_of:
                first, *rest = lines[start:end]
                moved.setdefault(topic_of[target], []).extend([first.lstrip(), *rest])
                gone.update(range(start, end))
            elif target in self.dead and not (self.path.parent / target).exists():
                gone.update(range(start, end))
            elif shorter := self.cues.get(digest(*lines[start:end])):
                lines[start] = lines[start][: len(lines[start]) - len(lines[start].lstrip())] + shorter
                gone.update(range(start + 1, end))
        linked, links = {pointer.target for pointer in pointers}, []
        for topic, listed in moved.items():
            path = self.path.with_name(topic.file)
            sub_index = draft.read(path) or TextFile(f"# {topic.title}\n\n")
            draft.write(path, sub_index.splice(len(sub_index.lines), len(sub_index.lines), listed))
            if topic.file not in linked:
                links.append(index.pointer_line(topic.file, topic.title, topic.cue))
        new = _with_links(_without(file.splice(0, len(lines), lines), gone), links)
        new = self._move_overflow(draft, new) if self.spills else new
        if new == file:
            raise Conflict(f"{self.path}: has changed since this was proposed")
        draft.write(self.path, new)

    def _move_overflow(self, draft: Draft, file: TextFile) -> TextFile:
        """Moves the end of the index unchanged into a file of its own. Lines for single facts stay while they fit."""
        cutoff = draft.project.settings.cutoff
        with_margin = Cutoff(int(0.9 * cutoff.lines), int(0.9 * cutoff.units))
        if not index_load(file, cutoff).cut:
            return file
        names = (f"{store.TOPIC_PREFIX}continued{f'-{n}' if n > 1 else ''}.md" for n in count(1))
        path = next(path for path in map(self.path.with_name, names) if draft.read(path) is None)
        note = Note.parse(self.path, file, 0)
        items = movable_items(file, index.pointers(note))
        staying = {n for start, (_, end) in items.items() for n in range(start, end)}
        # The file is split only where a block of its own begins, so that both parts read as they did.
        prose = [block.line - 1 for block in note.blocks if block.kind in ("text", "heading")]
        cut = index_load(file, with_margin).cut[0]
        starts = {start for start in prose if start < cut and not file.lines[start].startswith((" ", "\t"))}
        link = index.pointer_line(path.name, "Continued", "the rest of this index")
        splits = [(at, staying) for at in sorted({note.frontmatter.end, *starts}, reverse=True)]
        for at, kept in [*splits, (note.frontmatter.end, set[int]())]:  # If nothing else fits, every line moves.
            gone = set(range(at, len(file.lines))) - kept
            new = _with_links(_without(file, gone), [link])
            if not index_load(new, with_margin).cut:
                draft.write(path, TextFile("# Continued\n\n").splice(2, 2, [file.lines[n] for n in sorted(gone)]))
                return new
        raise Conflict(f"{self.path}: cannot be brought under the client's cut-off")
