"""Making an index smaller without losing anything that it leads to."""

from collections import Counter
from itertools import count
from pathlib import Path

from msgspec import Struct

from dreamcheck.agents.claude.injection import index_load
from dreamcheck.changes.draft import Draft
from dreamcheck.changes.edits.base import FileEdit
from dreamcheck.changes.edits.pointers import own_item, pointers_in
from dreamcheck.config import Cutoff
from dreamcheck.errors import Conflict
from dreamcheck.notes import index, store
from dreamcheck.notes.note import Note
from dreamcheck.notes.textfile import TextFile, digest


class Topic(Struct, frozen=True):
    file: str
    title: str
    cue: str
    targets: tuple[str, ...]


def items(file: TextFile, pointers: list[index.Pointer]) -> dict[int, tuple[str, int]]:
    """The list items that can move by themselves: for each first line, counted from 0, its target and its end."""
    found, per_line = {}, Counter(pointer.line for pointer in pointers)
    for pointer in pointers:
        start, end = index.item_span(file.lines, pointer.line)
        below = next((line for line in file.lines[end : end + 3] if line.strip()), "")
        has_children = len(below) - len(below.lstrip()) > len(file.lines[start]) - len(file.lines[start].lstrip())
        is_alone = sum(per_line[n] for n in range(start + 1, end + 1)) == 1
        if is_alone and not has_children and own_item(file, [pointer], pointer.line):
            found[start] = (pointer.target, end)
    return found


def _without(file: TextFile, gone: set[int]) -> TextFile:
    """Two blank lines that would meet become one, since the client counts them."""
    kept: list[str] = []
    is_gap = False
    for number, line in enumerate(file.lines):
        if number not in gone and (line.strip() or not (is_gap and (not kept or not kept[-1].strip()))):
            kept.append(line)
        is_gap = number in gone or (is_gap and not line.strip())
    return file.splice(0, len(file.lines), kept)


def _with_links(file: TextFile, lines: list[str]) -> TextFile:
    """At the top, below any title, where no open block can swallow them and no cut-off reach them."""
    note = Note.of(Path(index.NAME), file, 0)
    first = note.blocks[0] if note.blocks else None
    at = (
        first.line
        if first and file.lines[first.line - 1].startswith("#") and first.kind == "heading"
        else note.header.end
    )
    after = [] if "".join(file.lines[at : at + 1]).startswith("- [") or not "".join(file.lines[at : at + 1]) else [""]
    return file.splice(at, at, [*lines, *after]) if lines else file


class Refit(FileEdit, frozen=True):
    cues: dict[str, str]  # Shorter lines, by the digests of those that they replace. One edited since is left.
    topics: tuple[Topic, ...]
    spills: bool = False  # Whether the user's own lines may move too, if they alone are more than the client loads.

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path)
        pointers = pointers_in(self.path, file)
        movable, gone = items(file, pointers), set[int]()
        home = {target: topic for topic in self.topics for target in topic.targets}
        moved: dict[Topic, list[str]] = {}
        lines = list(file.lines)
        for start, (target, end) in movable.items():
            if target in home:
                first, *rest = lines[start:end]
                moved.setdefault(home[target], []).extend([first.lstrip(), *rest])
                gone.update(range(start, end))
            elif shorter := self.cues.get(digest(*lines[start:end])):
                lines[start] = lines[start][: len(lines[start]) - len(lines[start].lstrip())] + shorter
                gone.update(range(start + 1, end))
        linked, links = {pointer.target for pointer in pointers}, []
        for topic, listed in moved.items():
            path = self.path.with_name(topic.file)
            shelf = draft.read(path) or TextFile(f"# {topic.title}\n\n")
            draft.write(path, shelf.splice(len(shelf.lines), len(shelf.lines), listed))
            links += [] if topic.file in linked else [index.pointer_line(topic.file, topic.title, topic.cue)]
        new = _with_links(_without(file.splice(0, len(lines), lines), gone), links)
        new = self._spilled(draft, new) if self.spills else new
        if new == file:
            raise Conflict(f"{self.path}: has changed since this was proposed")
        draft.write(self.path, new)

    def _spilled(self, draft: Draft, file: TextFile) -> TextFile:
        """Moves the end of the index, as it is, into a file of its own. Lines for single facts stay while they fit."""
        cutoff = draft.project.settings.cutoff
        roomy = Cutoff(int(0.9 * cutoff.lines), int(0.9 * cutoff.units))
        if not index_load(file, cutoff).cut:
            return file
        names = (f"{store.TOPIC_PREFIX}continued{f'-{n}' * (n > 1)}.md" for n in count(1))
        path = next(path for name in names if draft.read(path := self.path.with_name(name)) is None)
        note = Note.of(self.path, file, 0)
        staying = {n for start, (_, end) in items(file, index.pointers(note)).items() for n in range(start, end)}
        # The file is parted only where a block of its own begins, so that both parts read as they did.
        starts = {
            b.line - 1
            for b in note.blocks
            if b.kind in ("text", "heading") and not file.lines[b.line - 1].startswith((" ", "\t"))
        }
        link, cut = index.pointer_line(path.name, "Continued", "the rest of this index"), index_load(file, roomy).cut[0]
        for at in sorted({note.header.end, *(start for start in starts if start < cut)}, reverse=True):
            for kept in (staying, set()) if at == note.header.end else (staying,):
                gone = set(range(at, len(file.lines))) - kept
                new = _with_links(_without(file, gone), [link])
                if not index_load(new, roomy).cut:
                    draft.write(path, TextFile("# Continued\n\n").splice(2, 2, [file.lines[n] for n in sorted(gone)]))
                    return new
        raise Conflict(f"{self.path}: cannot be brought under the client's cut-off")
