"""A memory file by its headings. The user writes in these files too, so they are only ever edited by line."""

import datetime
import re
from typing import NamedTuple

from dreamcheck.notes import frontmatter, markdown
from dreamcheck.notes.textfile import TextFile, readable

_HEADING = re.compile(r" {0,3}(#{1,3})[ \t]++(.{0,500}?)(?:[ \t]#++)?[ \t]*+$")


class Section(NamedTuple):
    level: int
    title: str
    start: int  # The line of its heading, from 0.
    end: int  # Where the next heading is, of whatever level.


def today() -> datetime.date:
    return datetime.datetime.now().astimezone().date()


def of(file: TextFile) -> list[Section]:
    blocks = markdown.blocks(file.lines, frontmatter.parse(file.lines).end)
    starts = [block.line - 1 for block in blocks if block.kind == "heading" and not block.depth]
    found = [(n, match) for n in starts if (match := _HEADING.match(readable(file.lines[n])))]
    ends = [*(n for n, _ in found[1:]), len(file.lines)] if found else []
    return [Section(len(match[1]), match[2], n, end) for (n, match), end in zip(found, ends, strict=True)]


def span(file: TextFile, title: str) -> tuple[int, int] | None:
    """The lines below a second-level heading, its subsections included."""
    major = [section for section in of(file) if section.level < 3]
    for n, section in enumerate(major):
        if section.level == 2 and section.title.lower() == title.lower():
            return section.start + 1, major[n + 1].start if n + 1 < len(major) else len(file.lines)
    return None


def is_placeholder(line: str) -> bool:
    return bool(re.fullmatch(r"(?:[-*+] +)?[_*]?\(.*\)[_*]?", line.strip()))


def appended(file: TextFile, title: str, new: list[str]) -> TextFile:
    """With lines at the end of a section, which is made if there is none."""
    lines = file.lines
    start, end = span(file, title) or (0, len(lines))
    if not start:
        new = [f"## {title}", "", *new]
    at = next((n + 1 for n in range(end - 1, start - 1, -1) if lines[n].strip()), start)
    goes_on = at > 0 and new[0].startswith("- ") and lines[at - 1].lstrip().startswith("- ")
    above = [""] if at > 0 and not goes_on else []
    below = [""] if at < len(lines) and lines[at].strip() else []
    return file.splice(at, at, [*above, *new, *below])


def stamped(file: TextFile, **fields: object) -> TextFile:
    """With today's date and these fields. One that the user took out stays out."""
    header = frontmatter.parse(file.lines)
    for key, value in {"updated": today(), **fields}.items():
        if not header.problem and header.fields.get(key, str(value)) != str(value):
            file = frontmatter.set_field(file, key, value)
    return file
