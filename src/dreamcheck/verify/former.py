"""Searching earlier versions of the code for names that are not in it now.

Most such names are a library's and were never here, so the search cannot stop at success. It looks in the
likeliest versions first, and stops at a budget of bytes.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, tee, zip_longest
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.errors import count
from dreamcheck.verify import names, syntax
from dreamcheck.verify.names import Scanner
from dreamcheck.verify.past import Past
from dreamcheck.verify.syntax import SourceFile
from dreamcheck.verify.worktree import is_foreign

_MOST_DATES = 6
_GLANCE = 30  # A place where a name is unlikely to be gets this fraction of the budget.
_DAYS_BACK = (120, 360, 30, 240, 720)


class Sighting(NamedTuple):
    path: str
    blob: str


def _spread(times: list[float]) -> list[float]:
    """The latest date, and a few from across the rest."""
    days = sorted({int(time // clock.DAY): time for time in sorted(times)}.values(), reverse=True)
    return days[:: len(days) // _MOST_DATES + 1]


def _versions(past: Past, paths: list[str], times: list[float]) -> Iterator[Sighting]:
    """Versions that differ from the committed one, as of each time."""
    for time in times:
        for path in paths:
            blob, newest = past.blob_at(path, time), past.revisions[path][0]
            if blob and (newest.by.commit or blob != newest.before or path in past.removals):
                yield Sighting(path, blob)


def _all_versions(past: Past, paths: list[str]) -> Iterator[Sighting]:
    """Each file's latest version, then each one's version before that, and so on."""
    rows = ([Sighting(path, r.before) for r in past.revisions[path] if r.before] for path in paths)
    yield from filter(None, chain.from_iterable(zip_longest(*rows)))


def search(
    past: Past, dates: dict[str, list[float]], accepts: Callable[[str, SourceFile, list[int]], bool], budget: int
) -> dict[str, Sighting]:
    """For each name, a version of a file in which `accepts` finds it. `dates` is when notes named it."""
    found: dict[str, Sighting] = {}
    if not dates:
        return found
    paths = sorted(
        (p for p in past.revisions if names.is_code(p) and not is_foreign(p)),
        key=lambda p: (names.is_test(p), syntax.is_data(p)),
    )
    sources = [path for path in paths if not names.is_test(path) and not syntax.is_data(path)]
    latest = max((r.by.time for path in paths for r in past.revisions[path][:2] if r.by.commit), default=0)
    dated = [time for times in dates.values() for time in times if time < latest]
    older = (latest - days * clock.DAY for days in _DAYS_BACK)
    anywhere = chain(
        _versions(past, sources, list(older)), _all_versions(past, sources), _all_versions(past, paths[len(sources) :])
    )
    # A note that is newer than the code gives no time to look at, so it gets the long search.
    is_undated = len(dated) < sum(map(len, dates.values()))
    stages = [
        (_versions(past, sources, _spread(dated)), True),
        (_versions(past, paths[len(sources) :], _spread(dated)), False),
        (_uncommitted(past, paths), True),
        (anywhere, is_undated),
    ]
    scanner, seen = Scanner(dates), set[str]()
    cut_short = False
    for versions, is_needed in stages:
        left = budget if is_needed else budget // _GLANCE
        asked, answered = tee(s for s in versions if s.blob not in seen)
        with closing(past.read_all(sighting.blob for sighting in asked)) as contents:
            for sighting, content in zip(answered, contents, strict=False):
                seen.add(sighting.blob)
                file = SourceFile(sighting.path, content)
                for name, places in scanner.offsets(content).items():
                    if name not in found and accepts(name, file, places):
                        found[name] = sighting
                if len(found) == len(dates):
                    return found
                if (left := left - len(content)) <= 0:
                    cut_short |= is_needed
                    break
    if cut_short:
        past.notices.add(
            f"only part of history was searched for {count(len(dates) - len(found), 'name')} that the code"
            " does not hold (check.search_bytes)"
        )
    return found


def _uncommitted(past: Past, paths: list[str]) -> Iterator[Sighting]:
    """The committed version of each file that may have been edited since."""
    touched = past.tree.touched
    return (
        Sighting(path, r.before) for path in paths if path in touched and not (r := past.revisions[path][0]).by.commit
    )
