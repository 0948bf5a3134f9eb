"""The lines of a `MEMORY.md` index that point at facts."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note

NAME = "MEMORY.md"
HEADING = "# Memory Index"


class Pointer(NamedTuple):
    line: int
    target: str  # Relative to the note's folder.
    written: str


def normal(target: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(target.replace("\\", "/")))


def pointers(note: Note) -> list[Pointer]:
    """The note's links to markdown files."""
    return [
        Pointer(line, normal(target), link[2] or link[3])
        for line, link in markdown.find_in_prose(markdown.LINK, note.blocks)
        if (target := markdown.local_target(link)) and target.lower().endswith(".md")
    ]


def item_span(lines: Sequence[str], number: int) -> tuple[int, int]:
    """The lines, counted from 0, of the list item that starts on line `number`, with those that it wraps onto."""
    end = number
    while end < len(lines) and re.match(r"\s+(?![-*+] |\d+\. )\S", lines[end]):
        end += 1
    return number - 1, end


def pointer_line(target: str, title: str, cue: str) -> str:
    """One line, whatever the title and cue hold, with one link and no comment in it."""
    title = re.sub(r"[\[\]`\\]", "", title)
    if not re.search(r"\s", title):
        title = title.replace("-", " ").replace("_", " ")
    cue = markdown.LINK.sub(r"\1", cue).replace("<!--", "<!- -")
    link = re.sub(r"[\s()<>%#?:\"]", lambda match: quote(match[0]), target)
    return " ".join(f"- [{title[:1].upper()}{title[1:]}]({link}){f' — {cue}' if cue else ''}".split())
