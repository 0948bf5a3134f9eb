"""Takes quoted lines of a file as a fact's evidence, finds them again, and reports when they were edited."""

import heapq
import posixpath
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache, partial
from itertools import accumulate

from msgspec.structs import replace

from dreamcheck import quotes
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.fact import Evidence, Fact
from dreamcheck.redact import MARK, redact
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import WorkTree, join
from dreamcheck.text import count
from dreamcheck.textfile import TextFile
from dreamcheck.verify.rules.base import Kind, Problem, Rule
from dreamcheck.verify.rules.path import KIND as PATH_KIND

KIND = "evidence_changed"

_MAX_LINES = 40
_DISTINCTIVE_TOKENS = 3  # Fewer, such as `import os`, could stand in another file by chance.
_MIN_SIMILARITY = 0.55  # Below this, lines are other code and not an edit of the quote.
_MAX_COMPARISONS, _MAX_COMPARED_CHARS = 10, 600  # difflib's time grows with the square of the length.


@lru_cache(maxsize=64)
def file_text(content: bytes | None) -> str:
    """Returns a file's text without its secrets, since quotes are stored that way."""
    return redact(TextFile.decode(content or b"").text).removesuffix("\n")


def _locate(quote: str, content: bytes | None) -> str | None:
    if lines := quotes.locate(quote, file_text(content)):
        return lines
    written = TextFile.decode(content or b"").text
    is_redacted = MARK in quote or MARK in file_text(content)
    return quotes.locate(quotes.as_written(quote, written), written) if is_redacted else None


def read_citable(path: str, tree: WorkTree) -> tuple[str, str]:
    """Returns the path from the root and the text of a file that may be cited, or raises DreamcheckError."""
    relative = join("", path.removeprefix(f"{tree.root.as_posix()}/"))
    if not relative or "\0" in relative or not (tree.root / relative).resolve().is_relative_to(tree.root):
        raise DreamcheckError(f"{path} is outside the project")
    content = tree.read(relative)
    if content is None:
        raise DreamcheckError(f"{path} is not a readable file of the project")
    if relative not in tree.paths.files:
        raise DreamcheckError(f"{path} is not a file that git would track, and may be private")
    return relative, file_text(content)


def cite_lines(path: str, lines: str, tree: WorkTree) -> Evidence:
    """Makes evidence from lines of a file, given as `12` or `12-20`."""
    path, text = read_citable(path, tree)
    file_lines, match = text.split("\n"), re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", lines)
    first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 1 <= first <= last <= len(file_lines):
        length = count(len(file_lines), "line")
        raise DreamcheckError(f"{path} has {length}, so {lines or 'nothing'} is not a range in it")
    quote = "\n".join(file_lines[first - 1 : last]).strip()
    if not quotes.tokens(quote):
        raise DreamcheckError(f"{path}:{lines} has no words to quote; cite lines that do")
    if last - first >= _MAX_LINES or len(quote) > _MAX_LINES * 200:
        raise DreamcheckError(f"{path}:{lines}: cite between 1 and {_MAX_LINES} lines of text")
    return Evidence(kind="file", path=path, lines=quotes.line_range(first, last), quote=quote)


def cite_quote(path: str, quote: str, tree: WorkTree, near: int = 0) -> Evidence:
    """Makes evidence from a quote that someone says is in a file, at the place nearest to a line, as whole lines."""
    path, text = read_citable(path, tree)
    places = quotes.locate_all(redact(quote), text, partly=True)
    if not places:
        raise DreamcheckError(f"{path} does not hold the quote")
    return cite_lines(path, quotes.line_range(*min(places, key=lambda place: abs(place[0] - near))), tree)


def relocated(item: Evidence, view: RepoView) -> Evidence | None:
    """Returns the evidence where its lines are now, in any file that they moved to, or None if they were edited."""
    tree = view.tree
    if lines := _locate(item.quote, tree.read(item.path)):
        return replace(item, lines=lines)
    if quotes.tokens(item.quote).count(" ") < _DISTINCTIVE_TOKENS:
        return None
    history = view.history
    edit = history.breaking_edit(item.path, partial(_locate, item.quote))
    if edit is None:
        return None
    # Only a file that changed together with the quoted one can have taken its lines.
    edits, suffix = history.edited_by(edit.by), posixpath.splitext(item.path)[1]
    changed = edits if edit.by.commit else tree.maybe_edited | tree.paths.files - history.revisions.keys()
    for path in sorted(path for path in changed if path.endswith(suffix)):
        current = history.renamed_to(path) if path in history.removals else path
        lines = current and _locate(item.quote, tree.read(current))
        if lines and not (path in edits and _locate(item.quote, history.read(edits[path].before))):
            return replace(item, path=current, lines=lines)
    return None


def closest_match(item: Evidence, view: RepoView) -> Evidence | None:
    """Returns the evidence with the lines that now stand in its quote's place, or None if none resemble it."""
    if item.kind != "file":
        return item
    if unedited := relocated(item, view):
        return unedited
    path = item.path if view.tree.exists(item.path) else view.history.renamed_to(item.path) or item.path
    lines, size = file_text(view.tree.read(path)).split("\n"), item.quote.count("\n") + 1
    matcher = SequenceMatcher(b=item.quote[:_MAX_COMPARED_CHARS], autojunk=False)
    best, best_ratio = None, _MIN_SIMILARITY
    for start in _likeliest_starts(item.quote, lines, size):
        window = "\n".join(lines[start : start + size]).strip()
        matcher.set_seq1(window[:_MAX_COMPARED_CHARS])
        if matcher.ratio() > best_ratio:
            best_ratio = matcher.ratio()
            last = min(start + size, len(lines))
            best = replace(item, path=path, lines=quotes.line_range(start + 1, last), quote=window)
    return best


def _likeliest_starts(quote: str, lines: list[str], size: int) -> list[int]:
    """Returns the starts of the runs of `size` lines whose words are most like the quote's."""
    quoted = re.findall(r"[^\W_]+", quote)
    wanted, words = set(quoted), [re.findall(r"[^\W_]+", line) for line in lines] + [[]] * size
    shared = [0, *accumulate(len(wanted.intersection(line)) for line in words)]
    total = [0, *accumulate(map(len, words))]

    def overlap(start: int) -> float:
        return (shared[start + size] - shared[start]) / (total[start + size] - total[start] + len(quoted) + 1)

    return heapq.nlargest(_MAX_COMPARISONS, range(len(lines)), key=overlap)


def relocate_evidence(fact: Fact, view: RepoView) -> list[Evidence]:
    """Returns a fact's evidence, with each quote of a file at its present lines if it can still be found."""
    return [(item.kind == "file" and relocated(item, view)) or item for item in fact.evidence]


def _check(fact: Fact, view: RepoView) -> Iterator[Problem]:
    for item in fact.evidence:
        path = join("", item.path) if item.kind == "file" and item.quote else None
        if path and not _locate(item.quote, view.tree.read(path)):
            yield from _missing_quote(fact, replace(item, path=path), view)


def _missing_quote(fact: Fact, item: Evidence, view: RepoView) -> Iterator[Problem]:
    holds = partial(_locate, item.quote)
    history, path, line = view.history, item.path, fact.note.line_of(f"path: {item.path}")
    if not view.tree.exists(path):
        if path not in history.removals:
            return  # It may be on another branch.
        if new := history.renamed_to(path):
            breakage = history.breakage(history.removal(path), path)
            yield Problem(PATH_KIND, fact.path, line, path, history.describe_removal(path, new), breakage, new, new)
            path = new
    if relocated(replace(item, path=path), view):
        return
    edit = history.breaking_edit(path, holds, fact.written_at)
    message = f"the lines quoted from {path} changed" + (f" in {edit.by}" if edit else "")
    if now := closest_match(replace(item, path=path), view):
        quoted = f"{quotes.tokens(item.quote)} "
        differing = [text.strip() for text in now.quote.split("\n") if f"{quotes.tokens(text)} " not in quoted]
        message += f"; it now reads: {differing[0][:120]}" if differing else ""
    yield Problem(KIND, fact.path, line, item.citation, message, history.breakage(edit and edit.by, path, holds))


RULE = Rule((Kind(KIND, "Lines that a fact quotes were edited", "changed"),), check_fact=_check)
