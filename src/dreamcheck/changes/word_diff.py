"""Shows a change word by word, in short: each changed line with only the words around the change."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

from dreamcheck.changes.draft import Draft, equal_start, shown_texts
from dreamcheck.notes import frontmatter
from dreamcheck.textfile import TextFile

Piece = tuple[Literal["same", "old", "new"], str]

_WORD = re.compile(r"\[REDACTED:[^\]]*\]|\s+|~~|[\w@.][\w./@-]*\w|.", re.A)
_STAMP = re.compile(r"^ +modified: '?\d{4}-[\d:.TZ+-]+'?", re.M)  # Every edit of a fact renews it.
_CONTEXT_CHARS = 24
_MAX_LINE_CHARS = 5000  # Comparing longer lines word by word is slow.
_ALIKE = 0.5  # Two lines that have less in common are shown whole.


class ChangedLine(Struct, frozen=True):
    """A line that a change edits, adds or removes. `line` is 0 for a remark on the whole file, such as its removal."""

    file: str  # As a message shows it.
    line: int
    pieces: list[Piece]


def changed_lines(draft: Draft) -> list[ChangedLine]:
    """Returns what a draft changes, with secrets taken out. A line that only moves to another file is not listed."""
    return lines_between(draft.changes())


def lines_between(changes: Iterable[tuple[str, TextFile | None, TextFile | None]]) -> list[ChangedLine]:
    """Returns the changed lines of some files, each given as its label, and its text before and after."""
    lines: list[ChangedLine] = []
    every = [(label, *_lines(before, after)) for label, before, after in changes]
    # What goes to the archive is shown as removed, since no agent reads it there.
    texts = [(label, old, new) for label, old, new in every if ".archive/" not in label]
    gone = {line.strip() for _, old, new in texts for line in set(old or ()) - set(new or ())}
    arrived = {line.strip() for _, old, new in texts for line in set(new or ()) - set(old or ())}
    moved = (gone & arrived) | {""}
    for label, old, new in texts:
        if new is None or old == new:
            remark = "the whole note, to the archive" if new is None else "only its date or line endings"
            lines.append(ChangedLine(label, 0, [("old", remark)]))
            continue
        taken_in = sum(bool(line.strip()) and line.strip() in moved for line in set(new) - set(old or ()))
        if taken_in:
            lines.append(ChangedLine(label, 0, [("same", f"{taken_in} of the lines move here")]))
        lines += _in_file(label, old or [], new, moved)
    if not any(new is None for _, _, new in texts):
        archives = (label for label, _, new in every if new and ".archive/" in label)
        lines += (ChangedLine(label, 0, [("same", "keeps what is removed")]) for label in archives)
    return lines


def _lines(before: TextFile | None, after: TextFile | None) -> tuple[list[str] | None, list[str] | None]:
    old, new = (_STAMP.sub("", text).splitlines() for text in shown_texts(before, after))
    return None if before is None else old, None if after is None else new


def _in_file(label: str, old: list[str], new: list[str], moved: set[str]) -> Iterator[ChangedLine]:
    # The frontmatter of a new note would push its words out of sight.
    first = 0 if old else frontmatter.parse(new).end
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        new_start = max(new_start, first)
        before = [(n + 1, old[n].strip()) for n in range(old_start, old_end) if old[n].strip() not in moved]
        after = [(n + 1, new[n].strip()) for n in range(new_start, new_end) if new[n].strip() not in moved]
        for number, text in before:
            pieces = _words(text, after[0][1]) if after else None
            after = after[1:] if pieces else after
            yield ChangedLine(label, number, pieces or [("old", text)])
        yield from (ChangedLine(label, number, [("new", text)]) for number, text in after)


def _words(old: str, new: str) -> list[Piece] | None:
    """Returns the edit from one line to another, or None if they are different lines."""
    if max(len(old), len(new)) > _MAX_LINE_CHARS:
        return None
    a, b = _WORD.findall(old), _WORD.findall(new)
    # The equal ends are set aside first, or the full stop of a removed sentence would be matched with another.
    start = equal_start(a, b)
    end = equal_start(a[start:][::-1], b[start:][::-1])
    inner_a, inner_b = a[start : len(a) - end], b[start : len(b) - end]
    pieces: list[Piece] = [("same", "".join(a[:start]))]
    removed = added = ""
    for tag, a_start, a_end, b_start, b_end in SequenceMatcher(None, inner_a, inner_b, autojunk=False).get_opcodes():
        before, after = "".join(inner_a[a_start:a_end]), "".join(inner_b[b_start:b_end])
        if tag == "equal" and (len(before) > 2 or not removed):  # A space or a sign does not part two replacements.
            pieces += [("old", removed), ("new", added), ("same", before)]
            removed = added = ""
        else:
            removed, added = removed + before, added + after
    pieces += [("old", removed), ("new", added), ("same", "".join(a[len(a) - end :]))]
    if sum(len(text) for kind, text in pieces if kind == "same") < _ALIKE * min(len(old), len(new)):
        return None
    last = len(pieces) - 1
    return [
        (kind, _context(text, n == 0, n == last) if kind == "same" else text)
        for n, (kind, text) in enumerate(pieces)
        if text
    ]


def _context(text: str, is_first: bool, is_last: bool) -> str:
    """Returns unchanged text without the part that is far from any edit."""
    head, tail = "" if is_first else text[:_CONTEXT_CHARS], "" if is_last else text[-_CONTEXT_CHARS:]
    return text if len(text) <= len(head) + len(tail) + 3 else f"{head}…{tail}"
