"""Checks references to a part of a file that exists: cited lines, and the sections of a document."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from dreamcheck import clock
from dreamcheck.notes import markdown
from dreamcheck.repo.view import RepoView
from dreamcheck.text import count
from dreamcheck.verify.extract import Mention
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.rules.path.references import KIND

LINE_KIND = "stale_line"

_NEARBY = 10  # A reader still finds what has shifted by this many lines.
_NUMBERS = r"(?P<first>[1-9]\d{0,6})(?:[-–]L?(?P<last>\d{1,7}))?"
_LINES = re.compile(rf"(?::|#L){_NUMBERS}$")  # `a.py:12-20`, `a.py#L12`
_LINES_AFTER = re.compile(rf"[ ,(]+(?:at |on )?(?P<text>(?:[Ll]ines? |L){_NUMBERS})\b")  # "`a.py` (line 12)"
# A title in quotes, after a section sign, or in "the Setup section".
_TITLE = re.compile(
    r'["“„「«]([^"“”「」«»`]{3,80})["”“」»]|§ ?([^\W\d][\w -]{2,80})|\b[Tt]he \**([A-Z][\w -]{2,60}?)\** section'
)
_HEADING = re.compile(r"""^#+ (.+)|^(\w.*)\r?\n[=~-]{3,}\r?$|(?:\b(?:id|name)=["']|\{#)([\w-]+)""", re.M)


def check(mention: Mention, path: str, view: RepoView) -> Iterator[ClaimResult]:
    if cited := _LINES.search(mention.text):
        yield from filter(None, [_decide_lines(mention, cited, path, view)])
    elif cited := _LINES_AFTER.match(mention.after):
        yield from filter(None, [_decide_lines(replace(mention, text=cited["text"]), cited, path, view)])
    elif path.endswith((".md", ".mdx", ".mdc", ".rst")):
        yield from _check_sections(mention, path, view)


def _stripped_lines(content: bytes | None) -> list[bytes]:
    return [line.strip() for line in (content or b"").splitlines()]


def _decide_lines(mention: Mention, cited: re.Match[str], path: str, view: RepoView) -> ClaimResult | None:
    """Reports cited lines that have moved far, or that lie beyond the end of the file."""
    first, now = int(cited["first"]), _stripped_lines(view.tree.read(path))
    last = max(first, int(cited["last"] or 0))
    reach = max(_NEARBY, (last - first) // 2)
    spans = (span[2] for span in markdown.CODE_SPAN.finditer(mention.statement.text) if "/" not in span[2])
    names = [name[1].encode() for span in spans if (name := re.search(r"(\w{4,})(?:\(.*\))?$", span))]
    if not now or any(name in line for name in names for line in now[max(0, first - 1 - reach) : last + reach]):
        return None
    then = _cited_version(mention, names, slice(first - 1, last), path, view)
    # The first cited line that is like no other shows how far they have all moved.
    distinct = (line for line in then[first - 1 : last + 3][:50] if len(line) > 3)
    marker = next((line for line in distinct if then.count(line) == now.count(line) == 1), None)
    shift = now.index(marker) - then.index(marker) if marker else 0

    def holds(content: bytes) -> bool:
        lines = _stripped_lines(content)
        if marker is None:
            return len(lines) >= first
        return marker in lines and abs(lines.index(marker) - then.index(marker)) <= reach

    is_wrong = abs(shift) > reach or len(now) < first
    edit = view.history.breaking_edit(path, holds, mention.written_at(view)) if is_wrong else None
    if edit is None:
        is_edited = marker is None and then[first - 1 : last] not in ([], now[first - 1 : last])
        return (
            ClaimResult(mention, LINE_KIND, "doubtful", f"the cited lines of {path} have changed")
            if is_edited
            else None
        )
    breakage = view.history.breakage(edit.by, path, holds)
    if marker is None:
        return ClaimResult(
            mention, KIND, "false", f"{path} has only {count(len(now), 'line')} since {edit.by}", breakage
        )
    start = mention.text.rindex(
        cited["first"] if not cited["last"] else cited.string[cited.start("first") : cited.end()]
    )
    rewrite = mention.text[:start] + re.sub(r"\d+", lambda number: str(int(number[0]) + shift), mention.text[start:])
    message = f"line {first} of {path} moved in {edit.by}, and is now line {first + shift}"
    return ClaimResult(mention, LINE_KIND, "false", message, breakage, f"{path}:{first + shift}", rewrite)


def _cited_version(mention: Mention, names: list[bytes], cited: slice, path: str, view: RepoView) -> list[bytes]:
    """Returns the lines of the file as the note's author saw them, or none if that version cannot be told."""
    history, written_at = view.history, mention.written_at(view)

    def has_name(content: bytes) -> bool:
        return any(name in line for name in names for line in _stripped_lines(content)[cited])

    if edit := history.breaking_edit(path, has_name, written_at) if names else None:
        return _stripped_lines(history.read(edit.before))
    commit = view.line_commit(mention.source.note, mention.line)
    if commit and history.repo:
        return _stripped_lines(history.repo.blobs.read(f"{commit.commit}:{path}"))
    # A note outside git may have cited edits that were only committed later that day.
    blob = history.blob_at(path, written_at)
    is_settled = blob == history.blob_at(path, written_at + clock.DAY) and path not in view.tree.maybe_edited
    return _stripped_lines(history.read(blob)) if is_settled else []


def _check_sections(mention: Mention, path: str, view: RepoView) -> Iterator[ClaimResult]:
    """Reports an anchor, or a title in the same sentence, that was a heading of the document and no longer is."""
    anchor = unquote(mention.text.partition("#")[2])
    titles = ("".join(groups).strip() for groups in _TITLE.findall(f"{mention.before} `{mention.after}"))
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
