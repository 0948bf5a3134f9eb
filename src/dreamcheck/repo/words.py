"""Remembers which versions of files hold the words that were searched for, so that each version is read once."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import msgspec
from ahocorasick_rs import BytesAhoCorasick, Implementation

from dreamcheck.repo.cachefiles import CacheFiles

_SEPARATORS = bytes(byte if bytes([byte]).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))
_IN_EVERY_FILE = b"*"  # It stands for a name that has no ASCII word.
_MANY_WORDS = 1000  # More words than this match so often that splitting a file is quicker than an automaton.
_FEW_PASSES = 3
_MAX_TABLES, _MAX_VERSIONS = 30, 200_000

Reader = Callable[[list[str]], Generator[bytes | None, None, None]]  # It yields the contents of versions, given by id.


def split(text: str) -> list[bytes]:
    """Returns the runs of ASCII letters, digits and underscores."""
    return text.encode(errors="replace").translate(_SEPARATORS).split()


def of_name(name: str) -> list[str]:
    """Returns the words that a file must hold to hold a name."""
    return [word.decode() for word in split(name) or [_IN_EVERY_FILE]]


def _spaced(content: bytes) -> bytes:
    """Returns a file's words with spaces around them. Dropping zero bytes lets UTF-16 and UTF-32 be searched too."""
    return b" %b %b " % (_IN_EVERY_FILE, content.translate(_SEPARATORS, b"\0"))


class Versions:
    """Versions of files in the order in which to search them, and how many bytes of them to search."""

    def __init__(self, paths: dict[str, str], budget: float = math.inf) -> None:
        self.paths, self.budget = paths, budget  # The path of each, by an id of its content.
        self.places = {version: place for place, version in enumerate(paths)}


class Found(NamedTuple):
    hits: list[str]  # The versions that hold the word, in order.
    is_whole: bool  # The budget was enough for all versions.
    has_gaps: bool  # Some could not be read.


class _Table(msgspec.Struct, eq=False, dict=True):
    """Some words, and the versions that were searched for all of them."""

    hits: dict[bytes, list[str]]
    sizes: dict[str, int]

    @cached_property
    def _automaton(self) -> tuple[BytesAhoCorasick, list[bytes]]:
        return BytesAhoCorasick([b" %b " % word for word in self.hits], implementation=Implementation.DFA), [*self.hits]

    def words_in(self, spaced: bytes) -> Iterable[bytes]:
        if len(self.hits) > _MANY_WORDS:
            return self.hits.keys() & spaced.split()
        automaton, words = self._automaton
        matches = automaton.find_matches_as_indexes(spaced, overlapping=True)
        return [words[index] for index in set(map(itemgetter(0), matches))]


class WordIndex:
    """The searches of this run and of earlier ones. Only words that were asked for are stored."""

    def __init__(self, files: CacheFiles, name: str, is_work_tree: bool) -> None:
        self._files, self._name = files, name
        self._is_work_tree = is_work_tree  # Its versions are searched again and again, and are forgotten once gone.
        self._every_word: dict[bytes, list[str]] = defaultdict(list)
        self.expected: set[bytes] = set()  # Words that may be asked for soon, and are searched for along with the next.
        self._unasked: set[bytes] = set()
        self._covered: dict[tuple[_Table, Versions], tuple[int, bool]] = {}
        self._new_tables = 0
        self._is_changed = False

    @cached_property
    def _tables(self) -> list[_Table]:
        return self._files.load(self._name, list[_Table]) or []

    def _table(self, word: bytes) -> _Table:
        table = next((table for table in self._tables if word in table.hits), None)
        if table is None:
            new = {word, *self.expected}.difference(*(table.hits for table in self._tables))
            table = _Table({other: [] for other in new}, {})
            self._tables.append(table)
            self._new_tables += 1
            self._unasked |= new
        self._unasked.discard(word)
        return table

    def search(self, word: str, versions: Versions, read: Reader) -> Found:
        table = self._table(word.encode())
        if self._is_work_tree and self._new_tables > _FEW_PASSES and not table.sizes:
            self._fill(table, versions, read)
        if (table, versions) not in self._covered:
            self._covered[table, versions] = self._cover(table, versions, read)
        end, has_gaps = self._covered[table, versions]
        hits = (version for version in table.hits[word.encode()] if versions.places.get(version, end) < end)
        return Found(sorted(hits, key=versions.places.__getitem__), end == len(versions.places), has_gaps)

    def _fill(self, table: _Table, versions: Versions, read: Reader) -> None:
        """Fills a table from an index of all words, which pays once rules keep asking for unexpected ones."""
        if not self._every_word:
            for version, content in zip(versions.places, read(list(versions.places)), strict=True):
                for word in set(_spaced(content or b"").split()):
                    self._every_word[word].append(version)
        table.hits = {word: list(self._every_word.get(word, ())) for word in table.hits}
        table.sizes, self._is_changed = dict.fromkeys(versions.places, 0), True

    def _cover(self, table: _Table, versions: Versions, read: Reader) -> tuple[int, bool]:
        """Searches versions until the budget is spent. Returns how many that took, and whether any is missing."""
        bytes_left, end, has_gaps = versions.budget, 0, False
        with closing(read([version for version in versions.places if version not in table.sizes])) as contents:
            for version in versions.places:
                if version not in table.sizes and (content := next(contents, None)) is not None:
                    self._add(version, content)
                end, has_gaps = end + 1, has_gaps or version not in table.sizes
                bytes_left -= table.sizes.get(version, 0)
                if bytes_left <= 0:
                    break
        return end, has_gaps

    def _add(self, version: str, content: bytes) -> None:
        self._is_changed = True
        spaced = _spaced(content)
        for table in self._tables:
            if version not in table.sizes:
                table.sizes[version] = len(content)
                for word in table.words_in(spaced):
                    table.hits[word].append(version)

    def save(self) -> None:
        """Stores the tables. Those that cover the same versions become one."""
        if not self._is_changed:
            return
        wanted = {version for _, versions in self._covered for version in versions.places}
        merged: dict[frozenset[str], _Table] = {}
        for table in self._tables:
            sizes = {v: size for v, size in table.sizes.items() if v in wanted or not self._is_work_tree}
            hits = {word: [v for v in table.hits[word] if v in sizes] for word in table.hits.keys() - self._unasked}
            merged.setdefault(frozenset(sizes), _Table({}, sizes)).hits.update(hits)
        is_too_large = len(merged) > _MAX_TABLES or sum(map(len, merged)) > _MAX_VERSIONS
        self._files.save(self._name, [] if is_too_large else [table for table in merged.values() if table.hits])
