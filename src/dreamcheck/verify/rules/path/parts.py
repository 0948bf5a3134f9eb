"""Checks references to a part of a file that exists: cited lines, and the sections of a document."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from dreamcheck import clock
from dreamcheck.repo.view import RepoView
from dreamcheck.text import count
from dreamcheck.verify.extract import Mention, Passage
from dreamcheck.verify.references import references
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.rules.path.references import KIND

LINE_KIND = "stale_line"

_NEARBY = 10  # A reader still finds what has shifted by this many lines.
_MAX_NAMESAKES = 20
_NUMBERS = r"(?P<first>[1-9]\d{0,6})(?:[-–]L?(?P<last>\d{1,7}))?"
_LINES = re.compile(rf"(?::|#L){_NUMBERS}$")  # `a.py:12-20`, `a.py#L12`
_MORE = r"(?P<more>(?:(?:,|,? and) \d{1,7}(?:[-–]\d{1,7})?(?=[,.;:)]| and |\s*$))*)"
# "`a.py` (line 12)", "`a.py`, lines 12 and 40"
_LINES_AFTER = re.compile(rf"[ ,(]+(?:at |on )?(?P<text>(?:[Ll]ines? |L){_NUMBERS}{_MORE})\b")
# A title in quotes, after a section sign or an arrow, or in "the Setup section".
_TITLE = re.compile(
    r'["“„「«]([^"“”「」«»\0]{3,80})["”“」»]|(?:§|(?<=\0) [>→]) ?([^\W\d][\w -]{2,80})'
    r"|\b[Tt]he \**([A-Z][\w -]{2,60}?)\** section"
)
_HEADING = re.compile(r"""^#+ (.+)|^(\w.*)\r?\n[=~-]{3,}\r?$|(?:\b(?:id|name)=["']|\{#)([\w-]+)""", re.M)


class _Citation(NamedTuple):
    mention: Mention
    path: str
    first: int
    last: int
    names: list[str]  # Those in its statement, which may be what stands at the lines.

    @property
    def reach(self) -> int:
        return max(_NEARBY, (self.last - self.first) // 2)

    def has_name(self, lines: list[str], reach: int = 0) -> bool:
        cited = lines[max(0, self.first - 1 - reach) : self.last + reach]
        return any(name in line for name in self.names for line in cited)


def check(mention: Mention, paths: tuple[str, ...], view: RepoView) -> Iterator[ClaimResult]:
    """Checks the part that a mention cites, if only one of the files that it may mean can have had that."""
    if cited := _LINES.search(mention.text) or _LINES_AFTER.match(mention.after):
        beside = references(list(Passage(mention.source, mention.statement).mentions()))
        names = [other.name for other in beside if other.mention.form == "code"]
        place = mention if cited.re is _LINES else replace(mention, text=cited["text"])
        first, last = int(cited["first"]), int(cited["last"] or 0)
        if 1 < len(paths) <= _MAX_NAMESAKES:  # Of several `index.ts`, few are long enough to have a line 300.
            blobs = {path: view.history.blob_at(path, mention.written_at(view)) for path in paths}
            paths = tuple(path for path in paths if len(_lines(view.history.read(blobs[path]))) >= first)
        citation = _Citation(place, paths[0], first, max(first, last), names) if len(paths) == 1 else None
        if citation and (result := _decide_lines(citation, view)):
            yield result
    elif len(paths) == 1 and paths[0].lower().endswith((".md", ".mdx", ".mdc", ".rst")):
        yield from _check_sections(mention, paths[0], view)


def _lines(content: bytes | None) -> list[str]:
    return [line.strip().decode(errors="replace") for line in (content or b"").splitlines()]


def _decide_lines(citation: _Citation, view: RepoView) -> ClaimResult | None:
    """Reports cited lines that have moved far, or that lie beyond the end of the file."""
    mention, path, first, last, _ = citation
    now = _lines(view.tree.read(path))
    if not now or citation.has_name(now, citation.reach):
        return None
    then = _cited_version(citation, view)
    # The first cited line that is like no other shows how far they have all moved.
    distinct = (line for line in then[first - 1 : last + 3][:50] if len(line) > 3)
    if marker := next((line for line in distinct if then.count(line) == now.count(line) == 1), None):
        return _decide_moved(citation, marker, then, now, view)

    def reaches(content: bytes) -> bool:
        return len(content.splitlines()) >= first

    if len(now) < first and (edit := view.history.breaking_edit(path, reaches, mention.written_at(view))):
        message = f"{path} has only {count(len(now), 'line')} since {edit.by}"
        return ClaimResult(mention, KIND, "false", message, view.history.breakage(edit.by, path, reaches))
    if then[first - 1 : last] in ([], now[first - 1 : last]):
        return None
    return ClaimResult(mention, LINE_KIND, "doubtful", f"the cited lines of {path} have changed")


def _decide_moved(
    citation: _Citation, marker: str, then: list[str], now: list[str], view: RepoView
) -> ClaimResult | None:
    mention, path, first, _, names = citation
    shift = now.index(marker) - then.index(marker)
    if abs(shift) <= citation.reach:
        return None
    outline = view.code.file(path).outline if names else []
    if any(item.name in names and item.line <= first <= item.end_line for item in outline):
        return None  # The line is still inside the function that the statement names.

    def holds(content: bytes) -> bool:
        lines = _lines(content)
        return marker in lines and abs(lines.index(marker) - then.index(marker)) <= citation.reach

    edit = view.history.breaking_edit(path, holds, mention.written_at(view))
    if edit is None:
        return None
    message = f"line {first} of {path} moved in {edit.by}, and is now line {first + shift}"
    result = ClaimResult(mention, LINE_KIND, "false", message, view.history.breakage(edit.by, path, holds))
    # A repair keeps a note's mtime. With nothing else to go by, the new numbers would be taken for old ones.
    if not citation.has_name(then) and not view.line_commit(mention.source.note, mention.line):
        return result
    if re.search(r"(?:,| and) \d", mention.text):
        return result  # The other lines may have moved by another distance.
    # A link often has the numbers in its label too.
    label = re.search(rf"[^\s\[`]*\b{first}(?:[-–]L?\d+)?`?\]\({re.escape(mention.text)}", mention.statement.text)
    result = result._replace(mention=replace(mention, text=label[0])) if label else result
    rewrite = re.sub(r"\d+(?=(?:[-–]L?\d+)?(?:$|`?\]))", lambda number: str(int(number[0]) + shift), result.text)
    return result._replace(replacement=f"{path}:{first + shift}", rewrite=rewrite)


def _cited_version(citation: _Citation, view: RepoView) -> list[str]:
    """Returns the lines of the file as the note's author saw them, or none if that version cannot be told."""
    mention, path, history = citation.mention, citation.path, view.history
    note, written_at = mention.source.note, mention.written_at(view)

    def has_name(content: bytes) -> bool:
        return citation.has_name(_lines(content))

    if citation.names and (edit := history.breaking_edit(path, has_name, written_at)):
        return _lines(history.read(edit.before))
    if history.repo and (commit := view.line_commit(note, mention.line)):
        return _lines(history.repo.blobs.read(f"{commit.commit}:{path}"))
    if history.revisions_of(view.tree.listed_path(note.path) or ""):
        return []  # The line has just been edited.
    # A note outside git may have cited edits that were only committed later that day.
    blob = history.blob_at(path, written_at)
    is_settled = blob == history.blob_at(path, written_at + clock.DAY) and not view.tree.may_be_edited(path)
    return _lines(history.read(blob)) if is_settled else []


def _check_sections(mention: Mention, path: str, view: RepoView) -> Iterator[ClaimResult]:
    """Reports an anchor, or a title in the same sentence, that was a heading of the document and no longer is."""
    anchor = unquote(mention.text.partition("#")[2])
    titles = ("".join(groups).strip() for groups in _TITLE.findall(f"{mention.before}\0{mention.after}"))
    for title in [anchor] if anchor else titles:
        holds = partial(_has_section, title)
        if holds(view.tree.read(path) or b""):
            continue
        place, message = mention if anchor else replace(mention, text=title), f"{path} has no section {title}"
        if edit := view.history.breaking_edit(path, holds, mention.written_at(view)):
            breakage = view.history.breakage(edit.by, path, holds)
            yield ClaimResult(place, KIND, "false", f"{message} since {edit.by}", breakage)
        elif anchor:
            yield ClaimResult(place, KIND, "doubtful", message)


def _has_section(title: str, content: bytes) -> bool:
    """Tells whether a heading holds a title's words. Sites differ in how they make an anchor of it, and number it."""

    def letters(text: str) -> str:
        return re.sub(r"[\W\d_]", "", text).casefold()

    headings = _HEADING.findall(content.decode(errors="replace"))
    return any(letters(title) in letters("".join(heading)) for heading in headings)
