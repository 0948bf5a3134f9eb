"""Finds the parts of a note that a program writes, where an edit would be overwritten."""

import re

from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note

_COMMENT = re.compile(r"<!--(?! *dreamcheck:)(.*?)-->", re.S)
_OPENS = re.compile(r"(?<![a-z])(?:begin|start)(?![a-z])", re.I)  # "BEGIN API TABLE", "api:start"
_CLOSES = re.compile(r"(?<![a-z])(?:end|stop)(?![a-z])|^\s*/", re.I)
_WARNS = re.compile(r"generated|do not (?:edit|modify)|自[动動]生成|자동 생성", re.I)
# Outside a comment the words must be about the note itself, unlike "`api.ts` is generated, so do not edit it".
_ABOUT_ITSELF = re.compile(
    r"^[^`]*\bgenerated\W+do not edit|(?:^[^\w`]*|^#.*\(|\bthis (?:file|section|block|table|list) (?:is|was) )"
    r"(?:auto(?:matically)?[- ]?generated(?: by| from|\W*$)|(?:auto-?)?generated\b.{0,80}\bdo not (?:edit|modify))",
    re.I,
)


def generated_lines(note: Note) -> set[int]:
    """Returns the lines between a pair of markers, or under a warning such as "generated, do not edit"."""
    text = "\n".join(map(markdown.without_code, note.lines))
    comments = [(text.count("\n", 0, match.start()) + 1, match[1]) for match in _COMMENT.finditer(text)]
    lines: set[int] = set()
    for first, comment in comments:
        closing = next((line for line, later in comments if line > first and _CLOSES.search(later)), None)
        if first in lines:
            continue
        if closing and (_OPENS.search(comment) or _WARNS.search(comment)):
            lines.update(range(first, closing + 1))
        elif _WARNS.search(comment):
            lines.update(_headed_by(note, first))
    for number, line in enumerate(note.lines, 1):
        if number not in lines and _ABOUT_ITSELF.search(line):
            lines.update(_headed_by(note, number))
    return lines


def _headed_by(note: Note, warning: int) -> range:
    """Returns what a warning covers: its code block, or its section with all subsections, or at the top the file."""
    end = len(note.lines) + 1
    for block in note.blocks:
        if block.kind == "code" and block.line <= warning < block.line + block.text.count("\n"):
            return range(warning, block.line + block.text.count("\n"))
    levels = {b.line: note.lines[b.line - 1].partition(" ")[0].count("#") for b in note.blocks if b.kind == "heading"}
    following = next((block.line for block in note.blocks if block.line >= warning and block.kind != "html"), 0)
    own = following if following in levels else max((line for line in levels if line < warning), default=None)
    if own is None or note.blocks[0].line >= warning:
        return range(1, end)
    return range(warning, next((line for line, level in levels.items() if line > own and level <= levels[own]), end))
