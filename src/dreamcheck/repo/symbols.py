"""Searches the code for names: in the work tree, and then in earlier versions for those that it no longer holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, tee, zip_longest
from operator import attrgetter, itemgetter
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from dreamcheck import clock, paths, textfile
from dreamcheck.errors import StorageError
from dreamcheck.repo import syntax
from dreamcheck.repo.definitions import Definition
from dreamcheck.repo.history import GitHistory
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.worktree import WorkTree, is_vendored
from dreamcheck.text import count

VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")  # `SHOP_MODE`

# A name that survives only in prose, a lock file or a binary has left the code: `addItem` in CHANGELOG.md.
_NOT_CODE = frozenset(
    "md mdx mdc markdown rst txt adoc lock sum svg png jpg jpeg gif webp pdf ico woff woff2 ttf map snap jsonl csv log"
    " patch diff zip gz wasm mp3 mp4 bin po changelog changes news history license readme cursorrules"
    " exe dll pdb so dylib a o lib node class jar pyc rlib db sqlite sqlite3 dat pkl parquet onnx"
    " rbi gitignore dockerignore".split()
)
_GENERATED = ("-lock.json", "-lock.yaml", ".min.js", ".min.css", paths.BASELINE_FILE)
# Tests and migrations go on naming what is gone: `assert not old_name`.
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?(?:[-_]\w+)?|specs?|__tests__|e2e|testdata|fixtures|[\w.]+Tests?)(?:/|$)")
_MIGRATIONS = re.compile(r"(?:^|/)(?:[Mm]igrations|db/migrat(?:e|ion)|alembic/versions)(?:/|$)")
_TEST_FILE = re.compile(r"test_|tests\.rs$|.*(?:[._-](?:tests?|spec)|Tests?)\.\w+$")
_WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
# These two match the start of a line up to a name, to spare parsing: `export async function ` and `total = cart.`.
_PLAINLY_DEFINED = re.compile(
    rb"\s*(?:(?:pub(?:\(\w+\))?|export|default|async|public|private|static|abstract|final) )*"
    rb"(?:defp?|fn|fun|func|function|class|struct|enum|trait|interface|type|const|module) (?:\([\w *]+\) )?$"
)
_PLAINLY_USED = re.compile(rb"""[^"'`#/*]*[(.=:<,&] ?$""")
_ENOUGH_USES = 12  # So many places that look like code are not all inside strings and comments.
_FEW_FILES = 3
_MAX_CACHED_BYTES = 100_000_000
_MAX_DATES = 6
_FALLBACK_DIVISOR = 30  # Versions in which a name is unlikely to be get this fraction of the budget.
_DAYS_BACK = (120, 360, 30, 240, 720)  # For a note without a date, the code of these ages is tried first.

Matches = dict[str, list[int]]  # The offsets at which each name stands in one file.
NameTest = Callable[[str, SourceFile, list[int]], bool]  # It gets a name, a file, and the name's offsets there.


def is_code(path: str) -> bool:
    return path.rpartition("/")[2].rpartition(".")[2].lower() not in _NOT_CODE and not path.endswith(_GENERATED)


@cache
def _is_test_folder(folder: str) -> bool:
    return bool(_TEST_FOLDER.search(folder) or _MIGRATIONS.search(folder))


@cache
def is_test(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return _is_test_folder(folder) or bool(_TEST_FILE.match(name))


def is_source(path: str) -> bool:
    """Tells whether a file is the program's own code, and not data or a test."""
    return is_code(path) and not syntax.is_data(path) and not is_test(path)


def is_type(name: str) -> bool:
    """Tells whether a name is spelled like a type: `Cart` or `URL`, but not `MAX_SIZE`."""
    return name[:1].isupper() and not (name.isupper() and "_" in name)


def plainly_defines(name: str, file: SourceFile) -> bool:
    """Tells without parsing that a line defines a name. A false answer proves nothing."""
    return any(_PLAINLY_DEFINED.match(file.before(offset)) for offset in file.offsets(name))


def is_compound(name: str) -> bool:
    """Tells whether a name can only be code: `addItem` or `add_item`, but not `Basket`."""
    return bool(re.search(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_[A-Za-z0-9]", name))


def plain_spelling(name: str) -> str:
    """Returns what `CartItem`, `cart_item` and `cart-item` have in common."""
    return re.sub(r"[\W_]", "", name).lower()


def stem(path: str) -> str:
    """Returns the plain spelling of a file's name without its suffixes."""
    return plain_spelling(path.rpartition("/")[2].partition(".")[0])


class Scanner:
    """Looks for many names in one pass over a file's bytes. Only a file with a name in UTF-16 is decoded."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = sorted(names)
        wide = [syntax.utf16_spelling(name) for name in self._names]
        self._automaton = BytesAhoCorasick([*(name.encode() for name in self._names), *wide])

    def scan(self, file: SourceFile) -> tuple[SourceFile, Matches]:
        """Returns the file as UTF-8, and where each name stands in it as a whole word."""
        hits = self._automaton.find_matches_as_indexes(file.content, overlapping=True)
        if hits and max(hits)[0] >= len(self._names):
            file = file.as_utf8
            hits = self._automaton.find_matches_as_indexes(file.content, overlapping=True)
        content, matches = file.content, defaultdict(list)
        for index, start, end in hits:
            neighbours = content[start - 1 : start] + content[end : end + 1]
            if index < len(self._names) and _WORD_BYTES.isdisjoint(neighbours):
                matches[self._names[index]].append(start)
        return file, matches


@dataclass
class Presence:
    """Where a name occurs in the work tree."""

    name: str
    files: tuple[str, ...] = ()  # The first that was seen to define it, or else the few that hold it.
    in_code: bool = False  # As an identifier, outside tests.
    in_strings: bool = False  # Outside tests.
    in_tests: bool = False  # Or in migrations.
    in_migrations: bool = False
    defined_in_tests: bool = False

    @property
    def is_alive(self) -> bool:
        """Tells whether the name is still in use. A key or column lives in strings, but a type's name does not."""
        return self.in_code or self.defined_in_tests or (self.in_strings and not is_type(self.name))


class Code:
    """The source and data files of the work tree."""

    def __init__(self, tree: WorkTree) -> None:
        self._tree = tree
        self._presence: dict[str, Presence] = {}
        self._files: dict[str, SourceFile] = {}
        self._bytes_read = 0
        self.files_seen: set[str] = set()  # The files that hold a name that was asked about.

    @cached_property
    def _paths(self) -> list[str]:
        """Source comes before data and tests, since it is likeliest to settle a name."""
        return sorted(filter(is_code, self._tree.paths.files), key=lambda p: (is_test(p), syntax.is_data(p), p))

    def _file(self, path: str) -> SourceFile:
        """Reads a file, and keeps it in memory if it fits, since several rules search the tree."""
        file = self._files.get(path)
        if file is None:
            file = SourceFile(path, self._tree.read(path) or b"")
            self._bytes_read += len(file.content)
            if self._bytes_read < _MAX_CACHED_BYTES:
                self._files[path] = file
        return file

    def _scan(self, path: str, scanner: Scanner) -> tuple[SourceFile, Matches]:
        file, matches = scanner.scan(self._file(path))
        if matches and "." not in path.rpartition("/")[2]:  # `bin/tool` may be a script or a compiled program.
            try:
                textfile.read(self._tree.root / path, _MAX_CACHED_BYTES)
            except StorageError:
                return file, {}
        return file, matches

    def files_with(self, names: Collection[str]) -> Iterator[tuple[SourceFile, Matches]]:
        """Yields each file that holds any of the names, with their offsets."""
        if not names:
            return
        scanner = Scanner(names)
        for path in self._paths:
            file, matches = self._scan(path, scanner)
            if matches:
                yield file, matches

    def sources_spelling(self, words: Collection[str]) -> Iterator[tuple[SourceFile, set[str]]]:
        """Yields each source file with those of the words that it holds, even inside others. It suits common words."""
        ordered = sorted(words)
        automaton = BytesAhoCorasick([word.encode() for word in ordered])
        files = (self._file(path) for path in self._paths if words and is_source(path))
        for file in filter(attrgetter("grammar"), files):
            indexes = set(map(itemgetter(0), automaton.find_matches_as_indexes(file.content, overlapping=True)))
            yield file, {ordered[index] for index in indexes}

    def definitions(self, name: str) -> list[tuple[SourceFile, Definition]]:
        """Returns every definition of a name."""
        places = ((file, offset) for file, matches in self.files_with([name]) for offset in matches[name])
        return [(file, item) for file, offset in places if (item := file.definition(offset))]

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem = defaultdict(list)
        for path in self._paths:
            by_stem[stem(path)].append(path)
        return by_stem

    def files_named(self, name: str) -> list[str]:
        """Returns the files that are named after something, in any spelling: `cart_item.py` for `CartItem`."""
        return self._by_stem.get(plain_spelling(name), [])

    def presence(self, names: Collection[str]) -> dict[str, Presence]:
        if new := {name for name in names if name not in self._presence}:
            self._presence |= self._search(new)
        return {name: self._presence[name] for name in names}

    def _search(self, unsettled: set[str]) -> dict[str, Presence]:
        """Finds out where the names occur. Parsing is slow, so it is kept for those that no plain line settles."""
        presence = {}
        doubtful: dict[str, list[tuple[SourceFile, list[int]]]] = {name: [] for name in unsettled}
        uses = Counter[str]()
        scanner, wasted = Scanner(doubtful), 0
        for path in self._paths:
            if not doubtful:
                break
            if wasted > 200 + 2 * len(doubtful):  # Matches of settled names now cost more than a new scanner.
                scanner, wasted = Scanner(doubtful), 0
            file, matches = self._scan(path, scanner)
            for name, offsets in matches.items():
                if name not in doubtful:
                    wasted += len(offsets)
                    continue
                doubtful[name].append((file, offsets))
                self.files_seen.add(path)
                if file.grammar and not is_test(path):
                    lines = [file.before(offset) for offset in offsets[:_ENOUGH_USES]]
                    uses[name] += sum(bool(_PLAINLY_USED.match(line)) for line in lines)
                    is_defined = any(map(_PLAINLY_DEFINED.match, lines))
                    if is_defined or (uses[name] >= _ENOUGH_USES and name.isidentifier()):
                        presence[name] = Presence(name, (path,) if is_defined else (), in_code=True)
                        del doubtful[name]
        return presence | {name: _parsed_presence(name, files) for name, files in doubtful.items()}


def _parsed_presence(name: str, files: list[tuple[SourceFile, list[int]]]) -> Presence:
    """Parses the files that hold a name, the small ones first, until the name is known to be alive."""
    presence = Presence(name)
    for file, offsets in sorted(files, key=lambda item: (is_test(item[0].path), len(item[0].content))):
        presence.in_migrations |= bool(_MIGRATIONS.search(file.path))
        if presence.in_tests and not any(_PLAINLY_DEFINED.match(file.before(offset)) for offset in offsets):
            continue
        roles = set()
        for offset in offsets[:200]:
            roles.add(file.role(offset))
            if roles & {"definition", "use"} and not is_test(file.path):
                break
        if "definition" in roles or (roles != {"comment"} and len(files) <= _FEW_FILES):
            presence.files += (file.path,)
        if is_test(file.path):
            presence.in_tests |= roles != {"comment"}
            presence.defined_in_tests |= "definition" in roles
        else:
            presence.in_code |= bool(roles & {"definition", "use"})
            presence.in_strings |= "string" in roles
        if presence.is_alive:
            break
    return presence


class BlobRef(NamedTuple):
    """One version of a file."""

    path: str
    blob: str


def search_history(
    history: GitHistory, dates: dict[str, list[float]], defines: NameTest, registers: NameTest, budget: int
) -> tuple[dict[str, BlobRef], dict[str, BlobRef]]:
    """Returns a version of a file that defines each name, and one that registers it. `dates` is when notes named it.

    Most such names are a library's and were never here, so each stage of the search stops at a budget of bytes.
    """
    located: dict[str, BlobRef] = {}
    registered: dict[str, BlobRef] = {}
    wanted = {name for name in dates if name.isidentifier()}  # A key or route is sought only in the code of its date.
    scanner, seen = Scanner(dates), set[str]()
    is_cut_short = False
    for versions, is_likely in _stages(history, dates, wanted):
        bytes_left = budget if is_likely else budget // _FALLBACK_DIVISOR
        asked, answered = tee(version for version in versions if version.blob not in seen)
        with closing(history.read_all(version.blob for version in asked)) as contents:
            for version, content in zip(answered, contents, strict=False):
                seen.add(version.blob)
                file, matches = scanner.scan(SourceFile(version.path, content))
                for name, offsets in matches.items():
                    if name in wanted and name not in located and defines(name, file, offsets):
                        located[name] = version
                    elif name not in located and name not in registered and registers(name, file, offsets):
                        registered[name] = version
                if len(located) == len(dates):
                    return located, registered
                bytes_left -= len(content)
                if bytes_left <= 0:
                    is_cut_short |= is_likely
                    break
    if is_cut_short and len(located) < len(wanted):
        names = f"{count(len(wanted) - len(located), 'name')} that the code does not hold"
        history.notices.add(f"only part of history was searched for {names} (check.search_bytes)")
    return located, registered


def _stages(
    history: GitHistory, dates: dict[str, list[float]], wanted: set[str]
) -> Iterator[tuple[Iterator[BlobRef], bool]]:
    """Yields the versions to search, the likeliest first, each group with whether it deserves the whole budget."""
    files = [path for path in history.revisions if is_code(path) and not is_vendored(path)]
    files.sort(key=lambda path: (is_test(path), syntax.is_data(path)))
    sources = [path for path in files if not is_test(path) and not syntax.is_data(path)]
    others = files[len(sources) :]
    latest = max((r.by.time for path in files for r in history.revisions[path][:2] if r.by.commit), default=0)
    dated = [time for time in chain(*dates.values()) if time < latest]
    days = sorted({int(time // clock.DAY): time for time in sorted(dated)}.values(), reverse=True)
    spread = days[:: len(days) // _MAX_DATES + 1]
    yield _versions_at(history, sources, spread), True
    yield _versions_at(history, others, spread), False
    edited = [(path, history.revisions[path][0]) for path in files if path in history.tree.maybe_edited]
    yield (BlobRef(path, newest.before) for path, newest in edited if not newest.by.commit), True
    if not wanted:
        return
    # A note that is newer than the code gives no time to look at, so it gets the long search.
    is_undated = any(time >= latest for name in wanted for time in dates[name])
    older = _versions_at(history, sources, [latest - days * clock.DAY for days in _DAYS_BACK])
    yield chain(older, _all_versions(history, sources), _all_versions(history, others)), is_undated


def _versions_at(history: GitHistory, files: list[str], times: list[float]) -> Iterator[BlobRef]:
    """Yields the versions as of each time that differ from the committed one."""
    for time in times:
        for path in files:
            blob, newest = history.blob_at(path, time), history.revisions[path][0]
            if blob and (newest.by.commit or blob != newest.before or path in history.removals):
                yield BlobRef(path, blob)


def _all_versions(history: GitHistory, files: list[str]) -> Iterator[BlobRef]:
    """Yields each file's latest version, then each one's version before that, and so on."""
    rows = ([BlobRef(path, r.before) for r in history.revisions[path] if r.before] for path in files)
    yield from filter(None, chain.from_iterable(zip_longest(*rows)))
