"""Quoted lines of a file, as evidence: taking them, finding them again, and noticing an edit."""

import re
from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from dreamcheck.errors import DreamcheckError, count
from dreamcheck.notes.fact import Evidence, Fact
from dreamcheck.notes.textfile import TextFile
from dreamcheck.redact import redact
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.outcome import World
from dreamcheck.verify.worktree import WorkTree, join

MOST_LINES = 40


def _lines(content: bytes) -> list[str]:
    # Quotes are stored redacted, so they are looked for in redacted text.
    return redact(TextFile.decode(content).text).removesuffix("\n").split("\n")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"


def locate(quote: str, content: bytes) -> str | None:
    """The lines that hold a quote, however it is indented or wrapped now."""
    lines, wanted = [_squeezed(line) for line in _lines(content)], _squeezed(quote)
    whole, ends = "".join(lines), list(accumulate(map(len, lines)))
    edges = {0, *ends}
    for match in re.finditer(re.escape(wanted), whole) if wanted else ():
        start, end = match.span()
        # `LIMIT = 3` is not found in `LIMIT = 30`.
        if all(edge in edges or not whole[edge - 1 : edge + 1].replace("_", "a").isalnum() for edge in (start, end)):
            return _span(1 + sum(e <= start for e in ends), 1 + sum(e < end for e in ends))
    return None


def _read(path: str, tree: WorkTree) -> tuple[str, bytes]:
    relative = join("", path.removeprefix(f"{tree.root.as_posix()}/"))
    if not relative or not (tree.root / relative).resolve().is_relative_to(tree.root):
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
    found, match = _lines(content), re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", lines)
    first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 1 <= first <= last <= len(found):
        raise DreamcheckError(f"{path} has {count(len(found), 'line')}, so {lines or 'nothing'} is no range in it")
    quote = "\n".join(found[first - 1 : last]).strip()
    if last - first >= MOST_LINES or not 0 < len(quote) <= MOST_LINES * 200:
        raise DreamcheckError(f"{path}:{lines}: cite between 1 and {MOST_LINES} lines of text")
    return Evidence(kind="file", path=path, lines=_span(first, last), quote=quote)


def confirm(path: str, quote: str, tree: WorkTree) -> Evidence:
    """Evidence from a quote that someone claims is in a file, widened to whole lines."""
    path, content = _read(path, tree)
    flat = _squeezed(redact(quote))
    lines = [_squeezed(line) for line in _lines(content)]
    start = "".join(lines).find(flat) if flat else -1
    if start < 0:
        raise DreamcheckError(f"{path} does not hold the quote")
    ends = list(accumulate(map(len, lines)))
    return take(path, _span(1 + sum(e <= start for e in ends), 1 + sum(e < start + len(flat) for e in ends)), tree)


def refreshed(item: Evidence, tree: WorkTree) -> Evidence | None:
    """The evidence with the lines that now stand in its quote's place, or None if none resemble it."""
    from rapidfuzz import fuzz, process

    content = tree.read(item.path) if item.kind == "file" else None
    if content is None:
        return None if item.kind == "file" else item
    if span := locate(item.quote, content):
        return replace(item, lines=span)
    lines, size = _lines(content), item.quote.count("\n") + 1
    windows = ["\n".join(lines[n : n + size]).strip() for n in range(len(lines))]
    best = process.extractOne(item.quote, windows, scorer=fuzz.ratio, score_cutoff=60)
    return best and replace(item, lines=_span(best[2] + 1, min(best[2] + size, len(lines))), quote=best[0])


def findings(fact: Fact, world: World) -> Iterator[Finding]:
    for item in fact.evidence:
        if item.kind == "file" and item.quote and (path := join("", item.path)):
            yield from _findings(fact, replace(item, path=path), world)


def _findings(fact: Fact, item: Evidence, world: World) -> Iterator[Finding]:
    def holds(content: bytes | None) -> bool:
        return content is not None and locate(item.quote, content) is not None

    tree, past, path = world.tree, world.past, item.path
    line = fact.note.line_of(f"path: {path}")
    if not tree.exists(path):
        if not past or path not in past.gone:
            return  # It may be on another branch.
        if successor := past.successor(path):
            cause = past.removal(path)
            moved = Finding.at(
                "stale_path",
                fact.path,
                line,
                path,
                f"{path} was renamed to {successor} in {past.describe(cause)}",
            )
            yield replace(
                moved,
                replacement=successor,
                rewrite=successor,
                commit=cause.commit or None,
                branch_only=not past.is_on_default(cause),
            )
            path = successor
    if holds(tree.read(path)):
        return
    edit = past.last_held(path, holds) if past else None
    message = f"the lines quoted from {path} changed" + (f" in {past.describe(edit)}" if past and edit else "")
    if tree.exists(path) and (now := refreshed(replace(item, path=path), tree)):
        differing = [text.strip() for text in now.quote.split("\n") if _squeezed(text) not in _squeezed(item.quote)]
        message += f"; it now reads: {differing[0][:120]}" if differing else ""
    branch_only = bool(past and (past.holds_on_default(path, holds) or (edit and not past.is_on_default(edit))))
    changed = Finding.at("evidence_changed", fact.path, line, item.citation, message)
    yield replace(changed, commit=(edit and edit.commit) or None, branch_only=branch_only)
