"""Searches earlier versions of the code for names that it no longer holds."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Literal

from dreamcheck import clock
from dreamcheck.repo import endings, syntax, words
from dreamcheck.repo.history import FileVersion, GitHistory, blob_among
from dreamcheck.repo.memo import kept, shared
from dreamcheck.repo.symbols import is_test
from dreamcheck.repo.words import Versions
from dreamcheck.repo.worktree import is_code, is_vendored

_FEW_EDITS = 4000  # A history with no more edits of files than this could be read whole.
_MAX_LANDMARKS = 16
_MAX_DATES = 6
_FALLBACK_DIVISOR = 30  # Versions in which a name is unlikely to be get this fraction of the budget.
_LONG_SHARE = 2 / 3  # The search of all history leaves out the committed versions, and their share of the budget.
_DAYS_BACK = (120, 360, 30, 240, 720)  # For a note without a date, the code of these ages is tried first.

# Source files as of a time, tests and data as of a time, the committed versions of edited files, and all of history.
Stage = Literal["sources", "others", "edited", "all"]


def search(
    history: GitHistory, name: str, dates: list[list[float]], budget: int
) -> tuple[FileVersion | None, FileVersion | None]:
    """Returns a version of a file that defines a name, and one that registers it.

    `dates` has the `snapshot_times` of each line that names it. Most such names are a library's and were never here,
    so each stage of the search stops at a budget of bytes.
    """
    registered, is_cut_short, seen = None, False, set[FileVersion]()
    for stage, time, is_likely in _stages(name, dates):
        limit = budget * (_LONG_SHARE if stage == "all" else 1) if is_likely else budget / _FALLBACK_DIVISOR
        versions, is_whole = _naming(history, name, stage, time, int(limit))
        is_cut_short |= is_likely and not is_whole
        for version in [version for version in versions if version not in seen]:
            seen.add(version)
            file = syntax.source_file(version.path, history.read(version.blob))
            offsets = file.offsets(name)
            if offsets and name.isidentifier() and endings.defines(name, file, offsets):
                return version, registered
            if offsets and not registered and endings.registers(name, file, offsets):
                registered = version
    if is_cut_short and name.isidentifier():
        history.notices.add("only part of history was searched for names that the code lacks (check.search_bytes)")
    return None, registered


def _stages(name: str, dates: list[list[float]]) -> Iterator[tuple[Stage, float, bool]]:
    """Yields where to search, the likeliest place first, each with whether it deserves the whole budget."""
    distinct = list(dict.fromkeys(chain(*dates)))[:_MAX_DATES]
    yield from (("sources", time, True) for time in distinct)
    yield from (("others", time, False) for time in distinct if any(time == times[0] for times in dates if times))
    yield "edited", 0, True
    if name.isidentifier():  # A key or route is sought only in the code of its date.
        yield "all", 0, not all(dates)  # A note that is newer than the code gives no time, so it gets the long search.


@kept
def snapshot_times(history: GitHistory, date: float, is_one_of_many: bool) -> list[float]:
    """Returns the times whose code stands for that of a date, or none if the date is after the code's last change.

    A store may have a hundred dates. In a long history, each of those gets the landmarks before and after it.
    """
    if date >= _last_change(history):
        return []
    times, is_long = _commit_times(history)
    # With a power of two, new commits seldom move the landmarks.
    step = 2 ** (len(times) // _MAX_LANDMARKS).bit_length() if is_long and is_one_of_many else 1
    landmarks = times[::step]
    place = bisect_right(landmarks, date)
    return landmarks[max(place - 1, 0) : place if step == 1 and place else place + 1]


@shared
def _commit_times(history: GitHistory) -> tuple[list[float], bool]:
    """Returns the times of the commits in order, and whether they made too many edits to read them all."""
    edits = [revision.by for revisions in history.revisions.values() for revision in revisions if revision.by.commit]
    return sorted({commit.time for commit in edits}), len(edits) > _FEW_EDITS


@shared
def _last_change(history: GitHistory) -> float:
    revisions = history.revisions
    latest = (revision.by for path in chain(*_files(history)) for revision in revisions[path][:2])
    return max((commit.time for commit in latest if commit.commit), default=0)


@kept
def _naming(history: GitHistory, name: str, stage: Stage, time: float, budget: int) -> tuple[list[FileVersion], bool]:
    """Returns the versions that hold the longest word of a name, and whether the budget was enough for all."""
    versions = _versions(history, stage, time, budget)
    found = history.with_word(max(words.of_name(name), key=len), versions)
    return [FileVersion(versions.paths[blob], blob) for blob in found.hits], found.is_whole


@shared
def _files(history: GitHistory) -> tuple[list[str], list[str]]:
    """Returns the source files that there ever were, and the data and test files."""
    files = [path for path in history.revisions if is_code(path) and not is_vendored(path)]
    files.sort(key=lambda path: (is_test(path), syntax.is_data(path)))
    sources = [path for path in files if not is_test(path) and not syntax.is_data(path)]
    return sources, files[len(sources) :]


@shared
def _versions(history: GitHistory, stage: Stage, time: float, budget: int) -> Versions:
    if stage == "all":
        return Versions(_all_versions(history), budget)
    if stage == "edited":
        edited = sorted(history.tree.maybe_edited & history.committed.keys())
        return Versions({history.committed[p]: p for p in edited if is_code(p) and not is_vendored(p)}, budget)
    return Versions(_versions_at(history, _files(history)[stage == "others"], time), budget)


def _versions_at(history: GitHistory, files: list[str], time: float) -> dict[str, str]:
    """Returns the path of each blob as of a time that differs from the committed one."""
    revisions, committed, paths = history.revisions, history.committed, dict[str, str]()
    for path in files:
        blob = blob_among(revisions[path], time)
        if blob and blob != committed.get(path):
            paths.setdefault(blob, path)
    return paths


@shared
def _all_versions(history: GitHistory) -> dict[str, str]:
    """Returns the code of a few earlier dates, then each file's previous version, the one before that, and so on."""
    revisions, committed, paths = history.revisions, history.committed, dict[str, str]()
    for days in _DAYS_BACK:
        for blob, path in _versions_at(history, _files(history)[0], _last_change(history) - days * clock.DAY).items():
            paths.setdefault(blob, path)
    for files in _files(history):
        rows = ([(edit.before, path) for edit in revisions[path] if edit.before] for path in files)
        for blob, path in filter(None, chain.from_iterable(zip_longest(*rows))):
            if blob != committed.get(path):
                paths.setdefault(blob, path)
    return paths
