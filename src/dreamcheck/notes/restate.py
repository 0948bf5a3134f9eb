"""Replaces or removes one statement of a note, and leaves the Markdown around it whole."""

import re
from itertools import takewhile

from dreamcheck.notes import frontmatter
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.textfile import TextFile

_MARKERS = re.compile(r"[\s>]*(?P<own>(?:(?:[-*+]|\d+[.)]|#+)\s+)*)")  # What comes before the text of a line.
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_LABEL = re.compile(r"[*_]{0,2}\w[\w ]{0,40}[*_]{0,2}:[*_]{0,2}\s*")
_TABLE_RULE = re.compile(r"[\s>|:]*-[\s|:-]*")


def identity(statement: Statement) -> str:
    """Returns the text by which a statement is found again. Two folders of a tree may each have an `index.ts`."""
    context = (statement.heading, *statement.parents) if statement.kind == "line" else ()
    return " ".join((*context, statement.joined))


def entries_below(note: Note, entry: Statement) -> list[Statement]:
    """Returns the lines of a code block that are indented below one, as a folder's files are in a drawn tree."""
    later = (other for other in note.statements if other.block == entry.block and other.line > entry.end_line)
    return list(takewhile(lambda other: len(other.parents) > len(entry.parents), later))


def is_table_header(note: Note, row: Statement) -> bool:
    return bool(_TABLE_RULE.fullmatch("".join(note.lines[row.line : row.line + 1])))


def is_removable(note: Note, statement: Statement) -> bool:
    """Tells whether the rest keeps its form without it. It does not without a heading, or half of a bold passage."""
    if statement.kind == "row":
        return not is_table_header(note, statement)
    return statement.text.count("**") % 2 == 0 if statement.kind == "sentence" else statement.kind != "heading"


def restated(note: Note, statement: Statement, text: str) -> TextFile:
    """Returns the note's file with the text in place of the statement. An empty text removes it."""
    if statement.kind == "description":
        return frontmatter.set_field(note.file, "description", " ".join(text.split()) or None)
    head, tail = _around(note, statement)
    markers = _MARKERS.match(head)
    assert markers
    first, end = statement.line - 1, statement.end_line
    if text:
        # The new text may come with a list marker of its own.
        opening, *more = text.strip().removeprefix(markers["own"]).split("\n")
        indent = re.sub(r"[^\s>]", " ", markers[0])
        new = "\n".join([head + opening, *(indent + line for line in more)]) + tail
    elif tail.strip():
        new = head + tail.lstrip()
    elif head != markers[0] and not _is_only_a_question(head[markers.end() :], markers):
        new = head.rstrip()
    elif head and statement.kind == "sentence" and _goes_on(note, statement):
        new, end = head + note.lines[end].lstrip(" \t>"), end + 1
    else:
        return _without_lines(note, statement, markers)
    return note.file.splice(first, end, new.split("\n"))


def _around(note: Note, statement: Statement) -> tuple[str, str]:
    """Returns what stands before a statement on its first line, and after it on its last."""
    start = end = number = 0
    for other in note.statements:  # The same words may also be part of an earlier sentence on the line.
        if other.end_line < statement.line:
            continue
        parts = [part.strip() for part in other.text.split("\n")]
        start = note.lines[other.line - 1].find(parts[0], end if other.line == number else 0)
        end = note.lines[other.end_line - 1].find(parts[-1], start if len(parts) == 1 else 0) + len(parts[-1])
        number = other.end_line
        if other is statement:
            break
    return note.lines[statement.line - 1][:start], note.lines[statement.end_line - 1][end:]


def _is_only_a_question(text: str, markers: re.Match[str]) -> bool:
    """Tells whether a list item has nothing left but the question that was answered: "- Deploying? Read `x.md`"."""
    return bool(markers["own"] and re.fullmatch(r"[^.?!]+\?\s*", text))


def _goes_on(note: Note, statement: Statement) -> bool:
    return any(other.block == statement.block and other.line > statement.end_line for other in note.statements)


def _without_lines(note: Note, statement: Statement, markers: re.Match[str]) -> TextFile:
    """Removes a statement that has its lines to itself. A list item's children move up to take its place."""
    lines, first = note.lines, statement.line - 1
    end = max(other.end_line for other in (statement, *entries_below(note, statement)))
    column = markers.start("own")
    nested = takewhile(lambda line: not line[: column + 1].strip(" \t>"), lines[end:]) if markers["own"] else ()
    children = list(nested)
    shift = min((len(line) - len(line.lstrip(" \t>")) for line in children if line.strip(" \t>")), default=column)
    kept = [line[:column] + line[shift:] for line in children]
    file = note.file.splice(end, end + len(kept), kept).splice(first, end, [])
    # A list that starts at 2 would become part of the paragraph above it.
    second = re.match(r"([\s>]*)2([.)] .*)", "".join(file.lines[first : first + 1]))
    if second and markers["own"].startswith("1"):
        return file.splice(first, first + 1, [f"{second[1]}1{second[2]}"])
    # A label, "**Key files:**", goes with the last item of its list.
    before, after = file.lines[max(0, first - 2) : first], [line for line in file.lines[first:] if line.strip()][:1]
    is_list_over = markers["own"] and not any(_LIST_ITEM.match(line) for line in after)
    if is_list_over and before and _LABEL.fullmatch(before[-1]) and not "".join(before[:-1]).strip():
        file, first = file.splice(first - 1, first, []), first - 1
    # Of the blank lines on both sides, one is enough.
    if not "".join(file.lines[max(0, first - 1) : first + 1]).strip():
        first = min(first, len(file.lines) - 1)
        return file.splice(first, first + 1, [])
    return file
