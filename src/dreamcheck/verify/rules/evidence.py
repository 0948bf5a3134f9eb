"""Quoted lines of a file, as evidence: taking them, finding them again, and noticing an edit."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.fact import Evidence, Fact
from dreamcheck.redact import redact
from dreamcheck.repo import manifests
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import WorkTree, join
from dreamcheck.text import count
from dreamcheck.verify.findings import Finding

MOST_LINES = 40
_DISTINCTIVE_TOKENS = 3  # Fewer could stand in another file by chance.

# What formatters add and take away is left out: spaces, commas, semicolons and the kind of quote.
_TOKEN = re.compile(r"\w+|[^\w\s,;]")
_CONTINUES = frozenset("+-*/%.|&?")


class _Text(NamedTuple):
    lines: list[str]
    tokens: str  # Each after a space.
    starts: list[int]  # Where each line begins in `tokens`, and then where the last one ends.

    def span(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self.starts, start), bisect_left(self.starts, end)


def _tokens(text: str) -> str:
    return "".join(f" {token}" for token in _TOKEN.findall(text.replace("'", '"')))


@lru_cache(maxsize=64)
def _text(content: bytes) -> _Text:
    # Quotes are stored redacted, so they are looked for in redacted text.
    lines = redact(manifests.decode_text(content)).removesuffix("\n").split("\n")
    tokens = list(map(_tokens, lines))
    return _Text(lines, "".join(tokens) + " ", [0, *accumulate(map(len, tokens))])


def _range(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"


def locate(quote: str, content: bytes | None, partly: bool = False) -> str | None:
    """The lines that hold a quote, however it is formatted now. Unless `partly`, `X = 3` is not in `X = 3 * 60`."""
    text, wanted = _text(content or b""), _tokens(quote)
    for match in re.finditer(re.escape(wanted) + "(?= )", text.tokens) if wanted else ():
        first, last = text.span(*match.span())
        rest = text.tokens[match.end() : text.starts[last]]
        is_commented_out = text.tokens[text.starts[first - 1] : match.start()].startswith((" #", " / /", " - -"))
        if partly or (not is_commented_out and (rest[1:2] not in _CONTINUES or rest.startswith((" / /", " / *")))):
            return _range(first, last)
    return None


def _read(path: str, tree: WorkTree) -> tuple[str, bytes]:
    relative = join("", path.removeprefix(f"{tree.root.as_posix()}/"))
    if not relative or "\0" in relative or not (tree.root / relative).resolve().is_relative_to(tree.root):
        raise DreamcheckError(f"{path} is outside the project")
    content = tree.read(relative)
    if content is None:
        raise DreamcheckError(f"{path} is not a readable file of the project")
    if relative not in tree.paths.files:
        raise DreamcheckError(f"{path} is not a file that git would track, and may be private")
    return relative, content


def take(path: str, lines: str, tree: WorkTree) -> Evidence:
    """Evidence from lines of a file, given as `12` or `12-20`."""
    path, content = _read(path, tree)
    found, match = _text(content).lines, re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", lines)
    first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 1 <= first <= last <= len(found):
        raise DreamcheckError(f"{path} has {count(len(found), 'line')}, so {lines or 'nothing'} is no range in it")
    quote = "\n".join(found[first - 1 : last]).strip()
    if last - first >= MOST_LINES or not _tokens(quote) or len(quote) > MOST_LINES * 200:
        raise DreamcheckError(f"{path}:{lines}: cite between 1 and {MOST_LINES} lines of text")
    return Evidence(kind="file", path=path, lines=_range(first, last), quote=quote)


def confirm(path: str, quote: str, tree: WorkTree) -> Evidence:
    """Evidence from a quote that someone claims is in a file, widened to whole lines."""
    path, content = _read(path, tree)
    lines = locate(redact(quote), content, partly=True)
    if lines is None:
        raise DreamcheckError(f"{path} does not hold the quote")
    return take(path, lines, tree)


def followed(item: Evidence, view: RepoView) -> Evidence | None:
    """The evidence where its lines stand now, in its own file or one that they moved to. None if they were edited."""
    tree = view.tree
    if lines := locate(item.quote, tree.read(item.path)):
        return replace(item, lines=lines)
    if _tokens(item.quote).count(" ") < _DISTINCTIVE_TOKENS or (past := view.past) is None:
        return None
    # Only a file that changed together with the quoted one can have taken its lines.
    edit = past.last_held(item.path, lambda content: bool(locate(item.quote, content)))
    changed = (
        ()
        if edit is None
        else past.edited_by(edit.by)
        if edit.by.commit
        else tree.touched | tree.paths.files - past.revisions.keys()
    )
    suffix = posixpath.splitext(item.path)[1]
    for path in sorted(changed):
        home = (view.successor(path) if path in past.removals else path) if path.endswith(suffix) else None
        earlier = past.read(r.before) if home and edit and (r := past.edited_by(edit.by).get(path)) else None
        if home and (lines := locate(item.quote, tree.read(home))) and not locate(item.quote, earlier):
            return replace(item, path=home, lines=lines)
    return None


def refreshed(item: Evidence, view: RepoView) -> Evidence | None:
    """The evidence with the lines that now stand in its quote's place, or None if none resemble it."""
    from rapidfuzz import fuzz, process

    if item.kind != "file":
        return item
    if same := followed(item, view):
        return same
    path = item.path if view.tree.exists(item.path) else view.successor(item.path) or item.path
    lines, size = _text(view.tree.read(path) or b"").lines, item.quote.count("\n") + 1
    windows = ["\n".join(lines[n : n + size]).strip() for n in range(len(lines))]
    best = process.extractOne(item.quote, windows, scorer=fuzz.ratio, score_cutoff=60)
    return best and replace(item, path=path, lines=_range(best[2] + 1, min(best[2] + size, len(lines))), quote=best[0])


def findings(fact: Fact, view: RepoView) -> Iterator[Finding]:
    for item in fact.evidence:
        if item.kind == "file" and item.quote and (path := join("", item.path)):
            yield from _findings(fact, replace(item, path=path), view)


def _findings(fact: Fact, item: Evidence, view: RepoView) -> Iterator[Finding]:
    def holds(content: bytes | None) -> bool:
        return locate(item.quote, content) is not None

    path = item.path
    if holds(view.tree.read(path)):
        return
    past, line = view.past, fact.note.line_of(f"path: {path}")
    if not view.tree.exists(path):
        if not past or path not in past.removals:
            return  # It may be on another branch.
        if successor := view.successor(path):
            cause = past.removal(path)
            moved = Finding.at("stale_path", fact.path, line, path, f"{path} was renamed to {successor} in {cause}")
            yield replace(
                moved.caused(cause, past.differs_on_default(cause, path)), replacement=successor, rewrite=successor
            )
            path = successor
    if followed(replace(item, path=path), view):
        return
    edit = past.last_held(path, holds, fact.written_at) if past else None
    message = f"the lines quoted from {path} changed" + (f" in {edit.by}" if edit else "")
    if now := refreshed(replace(item, path=path), view):
        differing = [
            text.strip() for text in now.quote.split("\n") if f"{_tokens(text)} " not in f"{_tokens(item.quote)} "
        ]
        message += f"; it now reads: {differing[0][:120]}" if differing else ""
    changed = Finding.at("evidence_changed", fact.path, line, item.citation, message)
    yield changed.caused(edit and edit.by, bool(past and past.differs_on_default(edit and edit.by, path, holds)))


def relocate_evidence(fact: Fact, view: RepoView) -> list[Evidence]:
    """A fact's evidence, with each quote of a file at its present lines if it can still be found."""
    return [(item.kind == "file" and followed(item, view)) or item for item in fact.evidence]
