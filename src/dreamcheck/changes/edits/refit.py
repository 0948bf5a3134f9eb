"""The edit that makes an index smaller. It only moves text."""

from itertools import count
from pathlib import Path

from msgspec import Struct

from dreamcheck import system
from dreamcheck.changes.draft import Draft, FileEdit
from dreamcheck.changes.edits.index import drop_dead_links, movable_items
from dreamcheck.clients.claude.loading import index_load
from dreamcheck.config import Cutoff
from dreamcheck.errors import Conflict
from dreamcheck.notes import fact, index, store
from dreamcheck.notes.note import Note
from dreamcheck.notes.outline import Heading, Outline
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile


class Topic(Struct, frozen=True, omit_defaults=True):
    """A note that some of the index moves to: a further index if it is named `index-*.md`, and otherwise a fact."""

    file: str
    title: str
    cue: str  # The description in the index line that links to it.
    targets: tuple[str, ...]  # The facts whose lines move.
    chunks: tuple[str, ...] = ()  # The keys of the other text that moves. What has been edited since is left.
    is_in_place: bool = False  # Whether its link goes under the heading `title`, and not at the top.

    def new_file(self) -> TextFile:
        if self.file.startswith(store.TOPIC_PREFIX):
            return TextFile(f"# {self.title}\n")
        fields = {"type": "project", "split_from": index.NAME}
        return TextFile(fact.new_fact_text(Path(self.file).stem, self.cue, fields, f"# {self.title}"))


def _with_links(file: TextFile, lines: list[str]) -> TextFile:
    """Adds lines at the top, below any title, where no open block can swallow them and no cut-off can reach them."""
    if not lines:
        return file
    note = Note.parse(Path(index.NAME), file, 0)
    at = note.frontmatter.end
    if note.blocks and note.blocks[0].kind == "heading" and file.lines[note.blocks[0].line - 1].startswith("# "):
        at = note.blocks[0].line
    following = "".join(file.lines[at : at + 1])
    needs_gap = following and not following.startswith("- [")
    return file.splice(at, at, [*lines, ""] if needs_gap else lines)


class Refit(FileEdit, frozen=True):
    """Makes an index smaller, by dropping dead links and moving lines to topic notes."""

    cues: dict[str, str]  # Shorter lines, by the digests of those that they replace. Only release 0.1 proposed any.
    topics: tuple[Topic, ...]
    spills: bool = False  # Whether the rest may move too, if that alone is more than the client loads.
    dead: tuple[str, ...] = ()  # Targets whose lines are dropped. One that exists again is left.

    def apply(self, draft: Draft) -> None:
        before = draft.expect(self.path)
        dead = {target for target in self.dead if not system.exists_as_spelled(self.path.parent, target)}
        drop_dead_links(draft, self.path, dead)
        file = self._move_topics(draft, self._shortened(draft.expect(self.path)))
        file = self._move_overflow(draft, file) if self.spills else file
        if file == before:
            raise Conflict(f"{self.path}: has changed since this was proposed")
        draft.write(self.path, file)

    def _shortened(self, file: TextFile) -> TextFile:
        items = movable_items(Note.parse(self.path, file, 0)) if self.cues else {}
        for start, (_, end) in reversed(items.items()):
            if shorter := self.cues.get(digest(*file.lines[start:end])):
                file = file.splice(start, end, [file.lines[start].removesuffix(file.lines[start].lstrip()) + shorter])
        return file

    def _move_topics(self, draft: Draft, file: TextFile) -> TextFile:
        note = Note.parse(self.path, file, 0)
        outline, items = Outline(note), movable_items(note)
        linked = {pointer.target for pointer in index.pointers(note)}
        gone: set[int] = set()
        at_top: list[str] = []
        below: dict[Heading, list[str]] = {}
        for topic in self.topics:
            keys, targets = set(topic.chunks), set(topic.targets)
            spans = [chunk.span for chunk in outline.chunks if chunk.key in keys]
            gone.update(*spans)
            spans += [range(at, end) for at, (target, end) in items.items() if target in targets and at not in gone]
            gone.update(*spans)
            if not spans:
                continue
            self._write_topic(draft, topic, outline.excerpt(spans, topic.title))
            if topic.file not in linked:
                own = [h for h in outline.above(spans[0].start) if topic.is_in_place and h.text == topic.title]
                links = below.setdefault(own[0], []) if own else at_top
                links.append(index.pointer_line(topic.file, topic.title, topic.cue))
        return _with_links(file.splice(0, len(file.lines), outline.without(gone, below)), at_top)

    def _write_topic(self, draft: Draft, topic: Topic, lines: list[str]) -> None:
        path = self.path.with_name(topic.file)
        old = draft.read(path)
        file = old or topic.new_file()
        continues_list = lines[0].startswith("- ") and "".join(file.lines[-1:]).startswith("- ")
        file = file.splice(len(file.lines), len(file.lines), lines if continues_list else ["", *lines])
        draft.write(path, file)
        if old is None:  # The words are no newer for having moved, and both the client and a check go by their age.
            draft.restore(path, file, self.path.stat().st_mtime_ns, None)

    def _move_overflow(self, draft: Draft, file: TextFile) -> TextFile:
        """Moves the end of the index unchanged into a file of its own. Lines for single facts stay while they fit."""
        cutoff = draft.project.settings.cutoff
        with_margin = Cutoff(int(0.9 * cutoff.lines), int(0.9 * cutoff.units))
        if not index_load(file, cutoff).cut:
            return file
        names = (f"{store.TOPIC_PREFIX}continued{f'-{n}' if n > 1 else ''}.md" for n in count(1))
        path = next(path for path in map(self.path.with_name, names) if draft.read(path) is None)
        note = Note.parse(self.path, file, 0)
        outline = Outline(note)
        staying = {n for start, (_, end) in movable_items(note).items() for n in range(start, end)}
        # The file is split only where a block of its own begins, so that both parts read as they did.
        cut = index_load(file, with_margin).cut[0]
        spans = [*(heading.span for heading in outline.headings), *(chunk.span for chunk in outline.chunks)]
        starts = {span.start for span in spans if span.start < cut - 1}
        link = index.pointer_line(path.name, "Continued", "the rest of this index")
        splits = [(at, staying) for at in sorted({note.frontmatter.end, *starts}, reverse=True)]
        for at, kept in [*splits, (note.frontmatter.end, set[int]())]:  # If nothing else fits, every line moves.
            gone = set(range(at, len(file.lines))) - kept
            new = _with_links(file.splice(0, len(file.lines), outline.without(gone)), [link])
            if not index_load(new, with_margin).cut:
                above = [n for heading in outline.above(at) for n in heading.span]
                rest = [file.lines[n] for n in sorted(gone.union(above))]
                draft.write(path, TextFile("# Continued\n\n").splice(2, 2, rest))
                return new
        raise Conflict(f"{self.path}: cannot be brought under the client's cut-off")
