"""Edits of an index."""

import re
from collections import Counter
from pathlib import Path

from dreamcheck import redact
from dreamcheck.changes.draft import Draft, FileEdit
from dreamcheck.clients.claude.loading import index_load
from dreamcheck.errors import Conflict
from dreamcheck.notes import frontmatter, index, markdown, roles
from dreamcheck.notes.note import Note
from dreamcheck.notes.outline import Outline
from dreamcheck.textfile import TextFile

DEAD_LINKS = "dead-links.md"
_MIN_RULE_LETTERS = 12  # A shorter description, such as "On style", only names a subject.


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
    section: str = ""  # The heading to go under. It is added if the index lacks it.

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
        for at, lines in (*self._in_section(file, end), (end, [self.line]), (end, ["", self.line]), (top, [self.line])):
            new = file.splice(at, at, lines)
            is_cut = self.must_load and at != top and at + len(lines) in index_load(new, cutoff).cut
            if not is_cut and any(pointer.target == self.target for pointer in _pointers_in(self.path, new)):
                draft.write(self.path, new)
                return
        raise Conflict(f"{self.path}: a line for {self.target} would not be read as a link")

    def _in_section(self, file: TextFile, end: int) -> list[tuple[int, list[str]]]:
        """Returns where in its section the line goes and what to add there, if it has a section."""
        if not self.section:
            return []
        outline = Outline(Note.parse(self.path, file, 0))
        heading = next((heading for heading in outline.headings if heading.text == self.section), None)
        if heading is None:
            level = min((heading.level for heading in outline.headings), default=2)
            return [(end, ["", f"{'#' * level} {self.section}", self.line])]
        own = [p.span for p in outline.chunks if outline.above(p.span.start)[-1:] == (heading,)]
        return [((own or [heading.span])[-1].stop, [self.line])]

    def _first_index(self, draft: Draft) -> TextFile:
        """Returns a new index of the other facts, since the client lists them only while there is no index."""
        home = draft.project.store_at(self.path)
        return home.new_index(
            [f for f in home.facts if home.target(f.path) != self.target and not draft.removes(f.path)]
        )


def _unlinked(note: Note, targets: set[str], dropped: list[range]) -> TextFile:
    """Returns an index without some lines, and with only the words of its other links to these targets."""

    def words(link: re.Match[str]) -> str:
        return link[1] if index.normalize_target(markdown.local_target(link) or "") in targets else link[0]

    lines = list(note.file.lines)
    for pointer in index.pointers(note):
        if pointer.target in targets:
            lines[pointer.line - 1] = markdown.LINK.sub(words, lines[pointer.line - 1])
    outline = Outline(note)
    outline.lines = lines
    return note.file.splice(0, len(lines), outline.without({line for span in dropped for line in span}))


class Unpoint(FileEdit, frozen=True):
    """Takes a pointer out of an index: its list item, or only the link where the line says more."""

    target: str

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path)
        if file is None:
            return
        pointers = _pointers_in(self.path, file)
        spans = filter(None, (_own_item(file, pointers, p.line) for p in pointers if p.target == self.target))
        draft.write(self.path, _unlinked(Note.parse(self.path, file, 0), {self.target}, [range(*s) for s in spans]))


def movable_items(note: Note) -> dict[int, tuple[str, int]]:
    """Returns the list items that can move alone: for each first line, counted from 0, its target and its end."""
    file, pointers = note.file, index.pointers(note)
    result, per_line = {}, Counter(pointer.line for pointer in pointers)
    for pointer in pointers:
        start, end = index.item_span(file.lines, pointer.line)
        below = next((line for line in file.lines[end : end + 3] if line.strip()), "")
        has_children = len(below) - len(below.lstrip()) > len(file.lines[start]) - len(file.lines[start].lstrip())
        is_alone = sum(per_line[n] for n in range(start + 1, end + 1)) == 1
        if is_alone and not has_children and _own_item(file, [pointer], pointer.line):
            result[start] = (pointer.target, end)
    return result


def _is_standing_rule(text: str, target: str, headings: list[str]) -> bool:
    """Tells whether the line of a lost fact still gives an order by itself: "[Commits](gone.md) — Never amend"."""
    cue = markdown.LINK.sub("", text)
    is_preference = re.match(r"(?:feedback|user)[-_]", target) or any(map(roles.heads_rules, headings))
    return roles.is_rule(cue) or bool(is_preference and len(re.findall(r"\w", cue)) >= _MIN_RULE_LETTERS)


def drop_dead_links(draft: Draft, path: Path, targets: set[str]) -> None:
    """Takes links to lost facts out of an index. A line may be all that is left of its fact, so its words are kept.

    A rule stays without its link, as does a line that says more. Any other line goes to the archive.
    """
    if not targets:
        return
    file = draft.expect(path)
    note = Note.parse(path, file, 0)
    outline, dropped = Outline(note), []
    for start, (target, end) in movable_items(note).items():
        headings = [heading.text for heading in outline.above(start)]
        if target in targets and not _is_standing_rule(" ".join(file.lines[start:end]), target, headings):
            dropped.append(range(start, end))
    home = draft.project.store_at(path)
    if dropped and home.folder == draft.project.memory_dir:  # A store in the repo gets no new file, and has git.
        archive = draft.read(home.archive_folder / DEAD_LINKS) or TextFile("# Index lines whose files were gone\n")
        lines = redact.scan("\n".join(outline.excerpt(dropped)), credentials_only=True)[0].split("\n")
        last_heading = [line for line in archive.lines if line.startswith("#")][-1:]
        lines = lines[2:] if lines[:1] == last_heading else lines
        lines = lines if lines[0].startswith("- ") and archive.lines[-1].startswith("- ") else ["", *lines]
        draft.write(home.archive_folder / DEAD_LINKS, archive.splice(len(archive.lines), len(archive.lines), lines))
    draft.write(path, _unlinked(note, targets, dropped))


class DropLink(Unpoint, frozen=True):
    """Takes a link to a lost fact out of an index, and keeps the words of its line."""

    def apply(self, draft: Draft) -> None:
        if draft.read(self.path) is not None:
            drop_dead_links(draft, self.path, {self.target})
