"""Where names stand in the code now."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from ahocorasick_rs import BytesAhoCorasick

from dreamcheck.verify import baseline, syntax
from dreamcheck.verify.syntax import SourceFile
from dreamcheck.verify.worktree import WorkTree

_NOT_CODE = frozenset(
    "md mdx mdc markdown rst txt adoc lock sum svg png jpg jpeg gif webp pdf ico woff woff2 ttf map snap jsonl csv log"
    " patch diff zip gz wasm mp3 mp4 bin po changelog changes news history license readme cursorrules".split()
)
_GENERATED = ("-lock.json", "-lock.yaml", ".min.js", ".min.css", baseline.NAME)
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
        self.witnesses: set[str] = set()  # Files in which a name that was asked about has been seen.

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
                self.witnesses.add(path)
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
