"""The sections of an index, and how lines leave them without leaving a bare heading behind."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.text import digest

_ITEM = re.compile(r"\s*(?:[-*+] |\d+[.)] |\|)")
_FILLER = re.compile(r"[\s*_-]*")  # A blank line, or a rule such as `---`.
_LEAD_IN = re.compile(r".*[:：]\W*|\*\*[^*]+\*\*\s*")  # "Never do these:", or a bold line that serves as a heading.


class Heading(NamedTuple):
    text: str
    level: int
    span: range  # Its own lines, counted from 0.


class Chunk(NamedTuple):
    """Lines that only make sense together: a list item with its children, a paragraph, a table or a code block."""

    span: range
    key: str  # A digest of its headings and lines, by which an edit finds it again.


class Outline:
    """A note's headings and chunks. A heading that is the title of the whole note starts no section."""

    def __init__(self, note: Note) -> None:
        self.lines = note.file.lines
        self._parts = markdown.top_blocks(self.lines, note.frontmatter.end)
        texts = {block.line - 1: block.text for block in note.blocks if block.kind == "heading"}
        found = [(int(tag[1]), span) for tag, span in self._parts if re.fullmatch(r"h\d", tag)]
        has_title = bool(found) and [span for level, span in found if level == 1] == [found[0][1]]
        self.headings = [Heading(texts.get(span.start, ""), level, span) for level, span in found[has_title:]]

    def above(self, line: int) -> tuple[Heading, ...]:
        """Returns the headings that a line, counted from 0, stands under, the outermost first."""
        return self._chains[line]

    @cached_property
    def _chains(self) -> list[tuple[Heading, ...]]:
        starts = {heading.span.start: heading for heading in self.headings}
        chain: tuple[Heading, ...] = ()
        chains = []
        for line in range(len(self.lines)):
            if heading := starts.get(line):
                chain = (*(outer for outer in chain if outer.level < heading.level), heading)
            chains.append(chain)
        return chains

    def section(self, heading: Heading) -> range:
        """Returns the lines below a heading, with its subsections."""
        later = (h.span.start for h in self.headings if h.span.start > heading.span.start and h.level <= heading.level)
        return range(heading.span.stop, next(later, len(self.lines)))

    @cached_property
    def chunks(self) -> list[Chunk]:
        spans: list[range] = []
        is_led_in, previous = False, ""
        for tag, span in self._parts:
            if re.fullmatch(r"h[r\d]", tag):
                is_led_in, previous = False, ""
                continue
            # A lead-in or comment takes the whole list that follows it, and numbered steps stay together.
            is_joined = (is_led_in and (previous != "li" or tag == "li")) or tag == previous == "step"
            is_joined = is_joined or (tag == "code" and bool(previous))
            spans.append(range(spans.pop().start, span.stop) if is_joined else span)
            leads_in = tag == "html" or (tag == "p" and bool(_LEAD_IN.fullmatch(self.lines[span.stop - 1])))
            is_led_in, previous = leads_in or (is_led_in and is_joined and tag == "li"), tag
        return [
            Chunk(span, digest(*(h.text for h in self.above(span.start)), *self.lines[span.start : span.stop]))
            for span in spans
        ]

    def excerpt(self, spans: Iterable[range], title: str = "") -> list[str]:
        """Returns some of the lines as a text of their own, under their headings. A heading `title` is left out."""
        lines: list[str] = []
        written: set[Heading] = set()
        for span in sorted(spans, key=lambda span: span.start):
            for heading in self.above(span.start):
                if heading.text != title and heading not in written:
                    written.add(heading)
                    lines += ["", *(self.lines[n] for n in heading.span)]
            first, *rest = (self.lines[n] for n in span)
            is_item = bool(_ITEM.match(first))
            gap = [] if is_item and lines and _ITEM.match(lines[-1]) and "|" not in (first[0], lines[-1][0]) else [""]
            lines += [*gap, first.lstrip() if is_item else first, *rest]
        return lines[1:]

    def without(self, gone: Collection[int], below: dict[Heading, list[str]] | None = None) -> list[str]:
        """Returns the lines without those that are gone and the headings that they empty, and with some new ones."""
        gone, below = set(gone), below or {}
        for heading in reversed(self.headings):
            filled = {n for n in self.section(heading) if not _FILLER.fullmatch(self.lines[n])}
            if filled and filled <= gone and heading not in below:
                gone.update(heading.span, self.section(heading))
        added = {heading.span.stop - 1: lines for heading, lines in below.items()}
        kept: list[str] = []
        is_gap = needs_gap = False
        for number, line in enumerate(self.lines):
            # Two blank lines that would meet become one, since the client counts them.
            if number not in gone and (line.strip() or not (is_gap and (not kept or not kept[-1].strip()))):
                kept += ["", line] if needs_gap and line.strip() and not line.startswith("- ") else [line]
                kept += added.get(number, [])
                needs_gap = number in added
            is_gap = number in gone or (is_gap and not line.strip())
        return kept[:-1] if is_gap and kept and not kept[-1].strip() else kept
