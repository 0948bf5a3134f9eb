"""Checks counts that code can repeat: a file's lines or tests, and the files in a folder.

A count is a claim only if it was about right when it was written, which "add 20 lines to `a.py`" was not.
"""

import posixpath
import re
from collections.abc import Iterator

from dreamcheck.repo.history import UNCOMMITTED
from dreamcheck.repo.view import RepoView
from dreamcheck.verify.extract import Extracted, Mention, Passage
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_count"

_COUNT = re.compile(  # "~1,200 lines", "40+ files", "12 个文件". Any other plural may count the files of a folder.
    r"(?<![A-Za-z\d.,:/#–-])(?P<number>\d{1,3}(?:,\d{3})+|\d+)(?P<open>\+)?[ -]?"
    r"(?:(?P<lines>(?:lines?|S?LOC|Zeilen|líneas|linhas|lignes|righe|строк\w*)\b|行(?![目号])|줄)"
    r"|(?P<tests>(?:unit )?tests\b|test cases|个测试|テスト)"
    r"|(?P<files>(?:\w+ )?(?:files|Dateien|archivos|arquivos|fichiers|файл\w*)\b|个文件|ファイル|개 파일)"
    r"|(?:[a-z-]+ )?[a-z]{3,}s\b)",
    re.I,
)
_NAME = re.compile(r"[\w@.-]*(?:/[\w@.\[\]()-]*)+(?<![()])|[\w-]+(?:\.\w+)+|\w*[a-z][A-Z_]\w+", re.A)
_IS_A_LIMIT = re.compile(r"(?:[<≤]=?|\b(?:under|below|max\w*|limit\w*|than|to|from|was|by))\W*$|(?:→|->)\W*$", re.I)
_TEST = re.compile(rb"(?m)^\s*(?:(?:it|test)[ (]['\"`]|(?:async )?def test_|func [Tt]est|#\[(?:\w+::)?test|@Test\b)")
_SUFFIXES = ("", ".tsx", ".ts", ".jsx", ".js", ".vue", ".py", ".swift", ".kt", ".java", ".cs")
_ROUNDING, _DRIFT = 0.1, 0.3  # The shares by which a count may have been off when written, and may be off now.
_SLACK = {"lines": 20, "tests": 2, "files": 2}  # A difference no greater than this is never worth a finding.


def _subject(passage: Passage, start: int, entry: str, view: RepoView) -> str | None:
    """Returns the one file or folder that is named last before a count. `CartView` may be `CartView.tsx`."""
    names = _NAME.findall(passage.text, max(0, start - 120), start)
    for name in reversed([entry, *names] if entry else names):
        name = (entry if name and entry.endswith(name) else name).strip("/").removeprefix("./")
        spellings = [name] if "." in name or "/" in name else [name + suffix for suffix in _SUFFIXES]
        found = [path for tail in spellings for path in view.tree.paths.ending_in(tail)]
        if found := [name] if name in found else found:
            return found[0] if len(found) == 1 else None
    return None


def _in_file(noun: str, content: bytes | None) -> int:
    return len((content or b"").splitlines() if noun == "lines" else _TEST.findall(content or b""))


def _is_near(stated: int, actual: int, share: float, slack: int = 0) -> bool:
    return abs(actual - stated) <= max(share * stated, slack)


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    entries = [(Passage(m.source, m.statement), m.path) for m in extracted.mentions if m.form == "tree" and m.after]
    for passage, entry in (*((passage, "") for passage in extracted.passages), *entries):
        for match in _COUNT.finditer(passage.words):
            mention = passage.mention(*match.span(), "prose")
            if mention.stance != "asserted" or _IS_A_LIMIT.search(mention.before) or len(match["number"]) > 9:
                continue
            path = _subject(passage, match.start(), entry, view)
            decide = _decide_file if match["lines"] or match["tests"] else _decide_folder
            if path and (result := decide(mention, match, path, view)):
                yield result


def _decide_file(mention: Mention, match: re.Match[str], path: str, view: RepoView) -> ClaimResult | None:
    noun, stated, history = str(match.lastgroup), int(match["number"].replace(",", "")), view.history
    now = _in_file(noun, view.tree.read(path))

    def holds(content: bytes) -> bool:
        return _is_about_right(match, _in_file(noun, content), noun)

    if not now or _is_about_right(match, now, noun):
        return ClaimResult(mention, KIND, "holds", found_in=(path,)) if now else None
    blob = history.blob_at(path, mention.written_at(view))
    then = _in_file(noun, history.read(blob))
    edit = _is_near(stated, then, _ROUNDING) and history.breaking_edit(path, holds, known=blob)
    if not edit:
        return ClaimResult(mention, KIND, "doubtful", f"{path} has {now:,} {noun}", found_in=(path,))
    message = f"{path} has {now:,} {noun}, and had {then:,} when this was written"
    return ClaimResult(mention, KIND, "false", message, history.breakage(edit.by, path, holds), str(now))


def _is_about_right(match: re.Match[str], actual: int, noun: str) -> bool:
    stated = int(match["number"].replace(",", ""))
    return _is_near(stated, actual, _DRIFT, _SLACK[noun]) or bool(match["open"] and actual > stated)


def _decide_folder(mention: Mention, match: re.Match[str], folder: str, view: RepoView) -> ClaimResult | None:
    history, stated = view.history, int(match["number"].replace(",", ""))
    present = view.tree.paths.below(folder)
    if stated < (3 if match["files"] else 6) or not present:
        return None
    time, ever = mention.written_at(view), [*present, *history.gone.below(folder)]
    # The note may have counted every file below the folder, or only those directly in it.
    ways = [ever, [path for path in ever if posixpath.dirname(path) == folder]]
    counts = [(sum(bool(history.blob_at(p, time)) for p in way), len(set(way).intersection(present))) for way in ways]
    counts = [(then, now) for then, now in counts if _is_near(stated, then, _ROUNDING if match["files"] else 0)]
    if not counts or any(_is_about_right(match, now, "files") for _, now in counts):
        return None
    then, now = counts[0]
    edits = (edit for path in ever for edit in history.revisions.get(path, ()) if edit.by.commit)
    by = max((e.by for e in edits if not (e.before and e.after)), key=lambda commit: commit.time, default=None)
    message = f"{folder}/ has {now:,} files, and had {then:,} when this was written"
    breakage = history.breakage(by if by and by.time > time else UNCOMMITTED, folder, lambda _: False)
    # "12 hooks" matched the files once, but may count something else.
    return ClaimResult(mention, KIND, "false" if match["files"] else "doubtful", message, breakage, str(now))


_KINDS = (Kind(KIND, "A file or folder is far from the size that is stated", "stale"),)
RULE = Rule(_KINDS, check_claims=_check, priority=60)
