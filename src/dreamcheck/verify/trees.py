"""Drawn directory trees."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ENTRY = re.compile(
    r"(?P<drawing>[\s│|├└┣┗┃╰─━`+\\-]*?(?:[─━-] ?|\s|^))(?:[📁📂📄] ?)?(?P<name>[\w.@\[(][^\s#,]*)(?P<rest>.*)"
)
_BRANCH = re.compile(r"[├└┣┗╰][─━]|[|`+\\]-- ")
_REMARK = re.compile(r"\s*$|\s+(?:#|//|<-|←|→|—|–|-|\()|\s{2,}|,")


class Entry(NamedTuple):
    offset: int  # In lines, from the start of the drawing.
    name: str
    path: str  # With its parents.
    remark: str


def entries(text: str) -> Iterator[Entry]:
    """The entries of a tree that is drawn with lines or only indented. Nothing for any other text."""
    lines = text.split("\n")
    matches = [
        (n, match) for n, line in enumerate(lines) if (match := _ENTRY.match(line)) and _REMARK.match(match["rest"])
    ]
    is_indented = bool(matches) and matches[0][1]["name"].endswith("/") and len(matches) >= 0.7 * sum(map(bool, lines))
    if not (_BRANCH.search(text) or is_indented):
        return
    parents: list[tuple[int, str]] = []
    for number, match in matches:
        column, name = match.start("name"), match["name"]
        while parents and parents[-1][0] >= column:
            parents.pop()
        path = f"{parents[-1][1]}/{name}" if parents else name
        parents.append((column, path.rstrip("/")))
        yield Entry(number, name, path, match["rest"])
