"""Where names stand in the code now.

Searching earlier versions of the code for names that are not in it now.

Most such names are a library's and were never here, so the search cannot stop at success. It looks in the
likeliest versions first, and stops at a budget of bytes.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, tee, zip_longest
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from dreamcheck import clock, paths
from dreamcheck.repo import syntax
from dreamcheck.repo.history import GitHistory
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.worktree import WorkTree, is_vendored
from dreamcheck.text import count

_NOT_CODE = frozenset(
    "md mdx mdc markdown rst txt adoc lock sum svg png jpg jpeg gif webp pdf ico woff woff2 ttf map snap jsonl csv log"
    " patch diff zip gz wasm mp3 mp4 bin po changelog changes news history license readme cursorrules".split()
)
_GENERATED = ("-lock.json", "-lock.yaml", ".min.js", ".min.css", paths.BASELINE_FILE)
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?(?:[-_]\w+)?|specs?|__tests__|e2e|testdata|fixtures|migrations)(?:/|$)")
_TEST_FILE = re.compile(r"test_|tests\.rs$|.*(?:[._-](?:tests?|spec)|Tests?)\.\w+$")
_WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
_PLAINLY_DEFINED = re.compile(
    rb"\s*(?:(?:pub(?:\(\w+\))?|export|default|async|public|private|static|abstract|final) )*"
    rb"(?:def|fn|func|function|class|struct|enum|trait|interface|type|const|module) (?:\([\w *]+\) )?$"
)
_PLAINLY_USED = re.compile(rb"""[^"'`#/*]*[(.=:<,&] ?$""")
_USES_THAT_SETTLE = 12  # So many places that look like code are not all inside strings and comments.


def is_code(path: str) -> bool:
    return path.rpartition("/")[2].rpartition(".")[2].lower() not in _NOT_CODE and not path.endswith(_GENERATED)


@cache
def _holds_tests(folder: str) -> bool:
    return bool(_TEST_FOLDER.search(folder))


@cache
def is_test(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return _holds_tests(folder) or bool(_TEST_FILE.match(name))


def is_type(name: str) -> bool:
    return name[:1].isupper() and not (name.isupper() and "_" in name)


class Scanner:
    """Looks for many names in one pass."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = sorted(names)
        self._automaton = BytesAhoCorasick([name.encode() for name in self.names])

    def offsets(self, content: bytes) -> dict[str, list[int]]:
        """Where each name stands as a whole word."""
        found = defaultdict(list)
        for index, start, end in self._automaton.find_matches_as_indexes(content, overlapping=True):
            joined = (start and content[start - 1] in _WORD_BYTES) or (
                end < len(content) and content[end] in _WORD_BYTES
            )
            if not joined:
                found[self.names[index]].append(start)
        return found


def offsets(name: str, content: bytes) -> list[int]:
    word = re.escape(name.encode())
    return [match.start() for match in re.finditer(word + rb"(?!\w)(?<!\w" + word + rb")", content)]


def definitions(name: str, file: SourceFile) -> list[int]:
    return [offset for offset in offsets(name, file.content) if file.role(offset) == "definition"]


@dataclass
class Presence:
    in_code: bool = False  # As an identifier, outside tests.
    in_strings: bool = False  # Outside tests.
    in_tests: bool = False
    defined_in_tests: bool = False

    def shows(self, name: str) -> bool:
        """A key, column or variable lives in strings. A type's name in a string is only talk about it."""
        return self.in_code or self.defined_in_tests or (self.in_strings and not is_type(name))


class Code:
    def __init__(self, tree: WorkTree) -> None:
        self._tree = tree
        self._presence: dict[str, Presence] = {}
        self._files: dict[str, SourceFile] = {}
        self._room = 100_000_000
        self.files_seen: set[str] = set()  # Files in which a name that was asked about has been seen.

    @cached_property
    def _paths(self) -> list[str]:
        """Where a name is likeliest to be settled comes first."""
        return sorted(
            filter(is_code, self._tree.paths.files), key=lambda path: (is_test(path), syntax.is_data(path), path)
        )

    def _file(self, path: str) -> SourceFile:
        """Each kind of claim searches the tree, so what fits is kept in memory."""
        if path in self._files:
            return self._files[path]
        content = self._tree.read(path) or b""
        file = SourceFile(path, b"" if b"\0" in content[:1000] else content)
        self._room -= len(file.content)
        if self._room > 0:
            self._files[path] = file
        return file

    def holding(self, wanted: Collection[str]) -> Iterator[tuple[SourceFile, dict[str, list[int]]]]:
        """Each file that holds any of the names, with where."""
        scanner = Scanner(wanted)
        for file in map(self._file, self._paths if wanted else ()):
            if found := scanner.offsets(file.content):
                yield file, found

    def presence(self, wanted: Collection[str]) -> dict[str, Presence]:
        if new := {name for name in wanted if name not in self._presence}:
            self._presence |= self._search(new)
        return {name: self._presence[name] for name in wanted}

    def _search(self, unsettled: set[str]) -> dict[str, Presence]:
        """Parsing is slow, so it is kept for the few names that no plain sighting settles."""
        found = {name: Presence() for name in unsettled}
        doubtful: dict[str, list[tuple[SourceFile, list[int]]]] = defaultdict(list)
        uses: dict[str, int] = defaultdict(int)
        scanner, wasted = Scanner(unsettled), 0
        for path in self._paths:
            if not unsettled:
                break
            if wasted > 200 + 2 * len(unsettled):
                scanner, wasted = Scanner(unsettled), 0
            file = self._file(path)
            for name, places in scanner.offsets(file.content).items():
                if name not in unsettled:
                    wasted += len(places)
                    continue
                doubtful[name].append((file, places))
                self.files_seen.add(path)
                if file.grammar and not is_test(path):
                    lines = [file.before(place) for place in places[:_USES_THAT_SETTLE]]
                    uses[name] += sum(bool(_PLAINLY_USED.match(line)) for line in lines)
                    if uses[name] >= _USES_THAT_SETTLE or any(map(_PLAINLY_DEFINED.match, lines)):
                        found[name].in_code = True
                        unsettled.discard(name)
                        del doubtful[name]
        for name, sightings in doubtful.items():
            _weigh(name, found[name], sightings)
        return found


def _weigh(name: str, presence: Presence, sightings: list[tuple[SourceFile, list[int]]]) -> None:
    """Small files first, and only until the name is known to be there."""
    for file, places in sorted(sightings, key=lambda item: (is_test(item[0].path), len(item[0].content))):
        if is_test(file.path) and presence.in_tests and not any(_PLAINLY_DEFINED.match(file.before(p)) for p in places):
            continue
        roles = {file.role(place) for place in places[:200]}
        if is_test(file.path):
            presence.in_tests |= roles != {"comment"}
            presence.defined_in_tests |= "definition" in roles
        else:
            presence.in_code |= bool(roles & {"definition", "use"})
            presence.in_strings |= "string" in roles
        if presence.shows(name):
            return


_MOST_DATES = 6
_GLANCE = 30  # A place where a name is unlikely to be gets this fraction of the budget.
_DAYS_BACK = (120, 360, 30, 240, 720)


class BlobRef(NamedTuple):
    path: str
    blob: str


def _spread(times: list[float]) -> list[float]:
    """The latest date, and a few from across the rest."""
    days = sorted({int(time // clock.DAY): time for time in sorted(times)}.values(), reverse=True)
    return days[:: len(days) // _MOST_DATES + 1]


def _versions(past: GitHistory, paths: list[str], times: list[float]) -> Iterator[BlobRef]:
    """Versions that differ from the committed one, as of each time."""
    for time in times:
        for path in paths:
            blob, newest = past.blob_at(path, time), past.revisions[path][0]
            if blob and (newest.by.commit or blob != newest.before or path in past.removals):
                yield BlobRef(path, blob)


def _all_versions(past: GitHistory, paths: list[str]) -> Iterator[BlobRef]:
    """Each file's latest version, then each one's version before that, and so on."""
    rows = ([BlobRef(path, r.before) for r in past.revisions[path] if r.before] for path in paths)
    yield from filter(None, chain.from_iterable(zip_longest(*rows)))


def search(
    past: GitHistory, dates: dict[str, list[float]], accepts: Callable[[str, SourceFile, list[int]], bool], budget: int
) -> dict[str, BlobRef]:
    """For each name, a version of a file in which `accepts` finds it. `dates` is when notes named it."""
    found: dict[str, BlobRef] = {}
    if not dates:
        return found
    paths = sorted(
        (p for p in past.revisions if is_code(p) and not is_vendored(p)), key=lambda p: (is_test(p), syntax.is_data(p))
    )
    sources = [path for path in paths if not is_test(path) and not syntax.is_data(path)]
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


def _uncommitted(past: GitHistory, paths: list[str]) -> Iterator[BlobRef]:
    """The committed version of each file that may have been edited since."""
    touched = past.tree.touched
    return (
        BlobRef(path, r.before) for path in paths if path in touched and not (r := past.revisions[path][0]).by.commit
    )
