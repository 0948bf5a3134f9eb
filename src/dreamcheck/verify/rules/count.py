"""Checks counts that code can repeat: a file's lines or tests, and the files in a folder.

A count is a claim only if it was about right when it was written, which "add 20 lines to `a.py`" was not.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from dreamcheck.repo.history import UNCOMMITTED
from dreamcheck.repo.view import RepoView
from dreamcheck.verify.extract import Extracted, Mention, Passage
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_count"

_COUNT = re.compile(  # "~1,200 lines", "40+ files", "12 个文件". Any other plural may count the files of a folder.
    r"(?<![A-Za-z\d.,:/#–-])(?P<number>\d{1,3}(?:,\d{3}){1,2}|\d{1,7})(?P<open>\+)?[ -]?"
    r"(?:(?P<lines>(?:lines?|S?LOC|Zeilen|líneas|linhas|lignes|righe|строк\w*)\b|行(?![目号])|줄)"
    r"|(?P<tests>(?:unit )?tests\b|test cases|个测试|テスト)"
    r"|(?P<files>(?:\w+ )?(?:files|Dateien|archivos|arquivos|fichiers|файл\w*)\b|个文件|ファイル|개 파일)"
    r"|(?:[a-z-]+ )?[a-z]{3,}s\b)",
    re.I,
)
_NAME = re.compile(r"[\w@.-]*(?:/[\w@.\[\]()-]*)+(?<![()])|[\w-]+(?:\.\w+)+|\w*[a-z][A-Z_]\w+", re.A)
_IS_A_LIMIT = re.compile(r"(?:[<≤]=?|\b(?:under|below|max\w*|limit\w*|than|to|from|was|by))\W*$|(?:→|->)\W*$", re.I)
# These two mark a report of the past: "we deleted 6 files", "6 files were missing", "80 lines changed."
_PAST_BEFORE = re.compile(r"\b(?:had|were|took|[a-z]+[a-df-z]ed)[\s*~]*$", re.I)
_PAST_AFTER = re.compile(r"[\s*]*(?:was|were|had|got|went|ha(?:s|ve) been|failed|changed)\b")
_TEST = re.compile(rb"(?m)^[ \t]*(?:(?:it|test)[ (]['\"`]|(?:async )?def test_|func [Tt]est|#\[(?:\w+::)?test|@Test\b)")
_ROUNDING, _DRIFT = 0.1, 0.3  # The shares by which a count may have been off when written, and may be off now.
_SLACK, _SLACK_LINES = 2, 20  # A difference no greater than this is never worth a finding.


def _subject(passage: Passage, start: int, entry: str, view: RepoView) -> str | None:
    """Returns the one file or folder that is named last before a count. `CartView` may be `CartView.tsx`."""
    names = _NAME.findall(passage.text, max(0, start - 120), start)
    for name in reversed([entry, *names] if entry else names):
        name = (entry if name and entry.endswith(name) else name).strip("/").removeprefix("./")
        found = [name] if name in view.tree.paths else view.tree.paths.ending_in(name) or view.code.files_named(name)
        if found:
            return found[0] if len(found) == 1 else None
    return None


class Count(NamedTuple):
    mention: Mention
    number: int
    noun: str  # "lines", "tests", "files", or "" for any other plural.
    is_lower_bound: bool

    def was_right(self, actual: int) -> bool:
        return abs(actual - self.number) <= (_ROUNDING * self.number if self.noun else 0)

    def is_near(self, actual: int) -> bool:
        allowed = max(_DRIFT * self.number, _SLACK_LINES if self.noun == "lines" else _SLACK)
        return abs(actual - self.number) <= allowed or (self.is_lower_bound and actual > self.number)

    def in_file(self, content: bytes | None) -> int:
        return len((content or b"").splitlines() if self.noun == "lines" else _TEST.findall(content or b""))


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    for passage, entry in (dict.fromkeys(extracted.passages, "") | extracted.remarks).items():
        for match in _COUNT.finditer(passage.words):
            mention = passage.mention(*match.span(), "prose")
            if mention.stance != "asserted" or _IS_A_LIMIT.search(mention.before):
                continue
            if _PAST_BEFORE.search(mention.before) or _PAST_AFTER.match(mention.after):
                continue
            noun = next((noun for noun in ("lines", "tests", "files") if match[noun]), "")
            count = Count(mention, int(match["number"].replace(",", "")), noun, bool(match["open"]))
            decide = _decide_file if noun in ("lines", "tests") else _decide_folder
            path = _subject(passage, match.start(), entry, view)
            if path and (result := decide(count, path, view)):
                yield result


def _decide_file(count: Count, path: str, view: RepoView) -> ClaimResult | None:
    def holds(content: bytes) -> bool:
        return count.is_near(count.in_file(content))

    now = count.in_file(view.tree.read(path))
    if not now:
        return None
    if count.is_near(now):
        return ClaimResult(count.mention, KIND, "holds", found_in=(path,))
    blob = view.history.blob_at(path, count.mention.written_at(view))
    then = count.in_file(view.history.read(blob))
    message = f"{path} has {now:,} {count.noun}"
    edit = view.history.breaking_edit(path, holds, known=blob) if count.was_right(then) else None
    if edit is None:
        return ClaimResult(count.mention, KIND, "doubtful", message, found_in=(path,))
    message += f", and had {then:,} when this was written"
    return ClaimResult(count.mention, KIND, "false", message, view.history.breakage(edit.by, path, holds), str(now))


def _decide_folder(count: Count, folder: str, view: RepoView) -> ClaimResult | None:
    history, present = view.history, view.tree.paths.below(folder)
    if count.number < (3 if count.noun else 6) or not present or count.is_near(len(present)):
        return None
    time, ever = count.mention.written_at(view), [*present, *history.gone.below(folder)]
    # The note may have counted every file below the folder, or only those directly in it.
    ways = [ever, [path for path in ever if posixpath.dirname(path) == folder]]
    counts = [(sum(bool(history.blob_at(p, time)) for p in way), len(set(way).intersection(present))) for way in ways]
    counts = [(then, now) for then, now in counts if count.was_right(then)]
    if not counts or any(count.is_near(now) for _, now in counts):
        return None
    then, now = counts[0]
    edits = (edit for path in ever for edit in history.revisions_of(path) if edit.by.commit)
    additions_and_removals = [edit.by for edit in edits if edit.by.time > time and not (edit.before and edit.after)]
    last = max(additions_and_removals, key=lambda commit: commit.time, default=UNCOMMITTED)
    message = f"{folder}/ has {now:,} files, and had {then:,} when this was written"
    breakage = history.breakage(last, folder, lambda _: False)
    # "12 hooks" matched the files once, but may count something else.
    return ClaimResult(count.mention, KIND, "false", message, breakage, str(now)).proved_if(count.noun)


_KINDS = (Kind(KIND, "A file or folder is far from the size that is stated", "stale"),)
RULE = Rule(_KINDS, check_claims=_check)
