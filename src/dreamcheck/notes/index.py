"""The lines of a `MEMORY.md` index that point at facts."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.redact import redact

NAME = "MEMORY.md"
HEADING = "# Memory Index"


class Pointer(NamedTuple):
    """A link from an index to a markdown file."""

    line: int
    target: str  # Relative to the note's folder.
    written: str  # The target as the note spells it.


def normalize_target(target: str) -> str:
    """Returns a link target in the form in which targets are compared."""
    return unicodedata.normalize("NFC", posixpath.normpath(target.replace("\\", "/")))


@lru_cache(maxsize=4)  # The repair of each dead link asks again.
def pointers(note: Note) -> list[Pointer]:
    """Returns the note's links to markdown files."""
    links = []
    for line, link in markdown.find_in_prose(markdown.LINK, note.blocks):
        target = markdown.local_target(link)
        if target and target.lower().endswith(".md"):
            links.append(Pointer(line, normalize_target(target), link[2] or link[3]))
    return links


def item_span(lines: Sequence[str], number: int) -> tuple[int, int]:
    """Returns the span, counted from 0, of the list item that starts on line `number`, with its wrapped lines."""
    end = number
    while end < len(lines) and re.match(r"\s+(?![-*+] |\d+\. )\S", lines[end]):
        end += 1
    return number - 1, end


def title_and_cue(note: Note, pointer: Pointer) -> tuple[str, str]:
    """Returns the words of a link and those after it. Both are empty if its list item has other links too."""
    item = " ".join(" ".join(note.lines[slice(*item_span(note.lines, pointer.line))]).split())
    links = list(markdown.LINK.finditer(item))
    if len(links) != 1:
        return "", ""
    return links[0][1], re.sub(r"^\**\s*(?:[—–:|]|- )?\s*", "", item[links[0].end() :])


def quoted(target: str) -> str:
    """Returns a file's path as a link can hold it."""
    return re.sub(r"[\s()<>%#?:\"]", lambda match: quote(match[0]), target)


def pointer_line(target: str, title: str, description: str) -> str:
    """Returns an index line. Whatever the title and description hold, it has one link and no comment."""
    title = re.sub(r"[\[\]`\\]", "", title)
    spaced = title.replace("-", " ").replace("_", " ")
    if not re.search(r"\s", title) and redact(spaced) == spaced:  # Spaces can make a name read as a label and a value.
        title = spaced
    description = markdown.LINK.sub(r"\1", description).replace("<!--", "<!- -")
    line = f"- [{title[:1].upper()}{title[1:]}]({quoted(target)})"
    return " ".join((f"{line} — {description}" if description else line).split())
