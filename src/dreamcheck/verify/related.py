"""Finds the code that a statement speaks of, both as it is now and as it was when the statement was written.

It is a search by words, so it proves nothing. It serves to rank suspects, and to choose what a model is shown.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from dreamcheck import progress
from dreamcheck.repo.changes import CodeChanges, Moment
from dreamcheck.repo.history import CommitRef, FileVersion
from dreamcheck.repo.symbols import is_test
from dreamcheck.repo.view import RepoView
from dreamcheck.similarity import tokens

_WORD = re.compile(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*|\d+(?:\.\d+)*")
_MAX_FILE_BYTES, _MAX_LINE_BYTES = 600_000, 400  # Anything longer is generated or minified.
_FILES_READ, _LINES_OF_A_FILE = 6, 5
_NEARBY_LINES = 3
_NEARBY_WEIGHT = 0.4  # A word counts this much if it is only near a line, or only in the file's path.
_CONTEXT_WEIGHT = 0.3  # A word counts this much if it is only in the statement's heading or parents.
_TEST_WEIGHT = 0.6

Terms = frozenset[str]
Weights = dict[str, float]
Span = dict[bytes, int]  # Some stripped lines of a file, each with its number.
Fate = Literal["kept", "added", "removed"]  # What has happened to a line since a statement was written.


class Query(NamedTuple):
    text: str
    context: str
    since: Moment
    files: tuple[str, ...]  # Those that a rule has tied to the statement.
    names: frozenset[str]  # Its words that may name a definition.


class CodeLine(NamedTuple):
    """A line of code, with how much it is like a statement. Its `content` has no indentation."""

    score: float
    file: FileVersion
    number: int
    content: bytes
    fate: Fate


class EditedCode(NamedTuple):
    """A definition or a file that a statement names, and that has been edited since."""

    share: float  # How much of it has changed, from 0 to 1.
    size: int  # In lines.
    name: str
    lines: list[CodeLine]  # The lines that came or went, the most alike first.


class Related(NamedTuple):
    lines: list[CodeLine]  # The most alike come first.
    definitions: list[CodeLine]  # The first line of each definition that the statement names, the likeliest first.
    edited: list[EditedCode]  # The most changed come first.
    full_score: float  # What a line with all of the statement's words would score.
    lost: Terms  # Words that the code had when the statement was written, and has no longer.
    gained: Terms
    unknown: Terms  # Words that it had neither then nor now.


@lru_cache(maxsize=2**18)
def _word_terms(word: bytes) -> tuple[str, ...]:
    if word[:1].isdigit():
        return (word.decode(),)
    parts = tokens.split(word.decode(errors="replace"), is_query=True)
    return tuple(tokens.stem(part) for part in parts if len(part) > 1 and part not in tokens.STOPWORDS)


def terms(text: str | bytes) -> Terms:
    """Returns the stems of a text's words. `retryCount` gives both of its parts, and the whole name."""
    words = set(_WORD.findall(text if isinstance(text, bytes) else text.encode(errors="replace")))
    return frozenset(term for word in words for term in _word_terms(word))


class CodeSearch:
    """An index of the code for some statements. It holds only the words that they use."""

    def __init__(self, view: RepoView, queries: Collection[Query]) -> None:
        self._view, self.changes = view, CodeChanges(view.history)
        self._wanted = frozenset().union(*(terms(f"{query.text} {query.context}") for query in queries))
        self._versions_with: dict[str, list[FileVersion]] = defaultdict(list)
        self._sizes: dict[FileVersion, int] = {}
        self._lines = lru_cache(maxsize=512)(self._read_lines)
        present = sorted(self.changes.code.intersection(view.tree.paths.files))
        for done, path in enumerate(present):
            progress.report("Reading the code", done, len(present))
            self._add(FileVersion(path), view.tree.read(path) or b"")
        self._file_count = len(present)
        self._files_with = {term: len(versions) for term, versions in self._versions_with.items()}
        self._add_earlier_versions({query.since for query in queries})

    def _add(self, version: FileVersion, content: bytes) -> None:
        if len(content) <= _MAX_FILE_BYTES and b"\0" not in content[:1000]:
            self._sizes[version] = len(content)
            for term in (terms(content) | terms(version.path)) & self._wanted:
                self._versions_with[term].append(version)

    def _add_earlier_versions(self, moments: set[Moment]) -> None:
        changed = (self.changes.since(moment).items() for moment in sorted(moments, key=str, reverse=True))
        versions = list(dict.fromkeys(FileVersion(path, blob) for files in changed for path, blob in files if blob))
        contents = self._view.history.read_all(version.blob for version in versions)
        bytes_left = self._view.settings.check.search_bytes
        for done, (version, content) in enumerate(zip(versions, contents, strict=False)):
            progress.report("Reading earlier code", done, len(versions))
            self._add(version, content)
            bytes_left -= len(content)
            if bytes_left < 0:
                self._view.notices.add("only part of history was searched for suspects (check.search_bytes)")
                break

    def _read_lines(self, version: FileVersion) -> tuple[list[bytes], dict[str, list[int]]]:
        """Returns a file's stripped lines, and the indexes of the lines that hold each word."""
        lines = [line.strip() for line in self.changes.file(version).content.split(b"\n")]
        places = defaultdict(list)
        for index, line in enumerate(lines):
            for term in terms(line) & self._wanted if len(line) <= _MAX_LINE_BYTES else ():
                places[term].append(index)
        return lines, places

    def rarity(self, term: str) -> float:
        return math.log(1 + self._file_count / (1 + self._files_with.get(term, 0)))

    def related(self, query: Query) -> Related:
        own, changed = terms(query.text), self.changes.since(query.since)
        weights = {term: self.rarity(term) * _CONTEXT_WEIGHT for term in sorted(terms(query.context))}
        weights |= {term: self.rarity(term) for term in sorted(own)}
        scores, then = self._file_scores(weights, changed)
        named = [path for path in query.files[:3] if FileVersion(path) in self._sizes]
        paths = dict.fromkeys([*named, *heapq.nlargest(_FILES_READ, sorted(scores), key=scores.__getitem__)])
        lines = [line for path in paths for line in self._best_lines(path, changed.get(path), weights, own)]
        defined = self._definitions(paths, query.names)
        earlier = [FileVersion(path, changed[path]) for path in paths if changed.get(path)]
        edited = [item for version in earlier for item in self._edited(version, query, weights)]
        now, full_score = own & self._files_with.keys(), sum(weights[term] for term in sorted(own))
        lost, gained, unknown = (own & then) - now, now - then, own - then - now
        return Related(
            sorted(lines, reverse=True), defined, sorted(edited, reverse=True), full_score, lost, gained, unknown
        )

    def _file_scores(self, weights: Weights, changed: dict[str, str]) -> tuple[dict[str, float], set[str]]:
        """Returns how well each file matches, then or now, and the words that the code had then."""
        scores, then = defaultdict[FileVersion, float](float), set()
        for term, weight in weights.items():
            for version in self._versions_with.get(term, ()):
                was_there = changed.get(version.path) == (version.blob or None)
                if was_there:
                    then.add(term)
                if was_there or not version.blob:
                    scores[version] += weight
        by_path = defaultdict[str, float](float)
        for version, score in scores.items():
            in_path = sum(weights.get(term, 0) for term in _path_terms(version.path))
            # A long file holds many words by chance.
            score = (score + in_path) * _file_weight(version.path) / math.log(2000 + self._sizes[version])
            by_path[version.path] = max(by_path[version.path], score)
        return by_path, then

    def _best_lines(self, path: str, blob: str | None, weights: Weights, own: Terms) -> Iterator[CodeLine]:
        """Yields a file's best lines. `blob` is what the file was, "" if it is new, or None if it has not changed."""
        now, then = FileVersion(path), FileVersion(path, blob or "")
        old, new = set() if blob == "" else set(self._lines(then)[0]), set(self._lines(now)[0])
        for line in self._scored(now, weights, own):
            yield line if line.content in old else line._replace(fate="added")
        for line in self._scored(then, weights, own) if blob else ():
            if line.content not in new:
                yield line._replace(fate="removed")

    def _scored(self, version: FileVersion, weights: Weights, own: Terms) -> list[CodeLine]:
        lines, places = self._lines(version)
        scores = dict.fromkeys((index for term in sorted(own) for index in places.get(term, ())), 0.0)
        for term, weight in weights.items():
            on_line = set(places.get(term, ()))
            nearby = {index + step for index in on_line for step in range(-_NEARBY_LINES, _NEARBY_LINES + 1)}
            for index in scores if term in _path_terms(version.path) else scores.keys() & nearby:
                scores[index] += weight if index in on_line else weight * _NEARBY_WEIGHT
        best = heapq.nlargest(_LINES_OF_A_FILE, scores, key=scores.__getitem__)
        return [CodeLine(scores[at] * _file_weight(version.path), version, at + 1, lines[at], "kept") for at in best]

    def _definitions(self, paths: Iterable[str], names: frozenset[str]) -> list[CodeLine]:
        """Returns a line for each name that the files define, those whose owner is named too first."""
        files = (self.changes.file(FileVersion(path)) for path in paths if not is_test(path))
        files = (file for file in files if any(name.encode() in file.content for name in names))
        found = [(file, item) for file in files for item in file.outline if item.name in names]
        lines: dict[str, CodeLine] = {}
        for file, item in sorted(found, key=lambda pair: pair[1].owner not in names):
            version, number = FileVersion(file.path), file.content.count(b"\n", 0, item.offset) + 1
            lines.setdefault(item.name, CodeLine(0, version, number, self._lines(version)[0][number - 1], "kept"))
        return list(lines.values())

    def _edited(self, then: FileVersion, query: Query, weights: Weights) -> Iterator[EditedCode]:
        """Yields the edited definitions in a file that a statement names, or else the file itself if it names that."""
        now = FileVersion(then.path)
        present = [name for name in sorted(query.names) if name.encode() in self.changes.file(now).content]
        defined = [name for name in present if self._span(now, name) and self._span(then, name)]
        is_named = not defined and then.path.rpartition("/")[2] in query.text
        for name in [""] if is_named else defined:
            old, new = self._span(then, name), self._span(now, name)
            lines = [*_differing(then, old, new, "removed", weights), *_differing(now, new, old, "added", weights)]
            if lines:
                share = len(lines) / (len(old) + len(new))
                yield EditedCode(share, len(new), name or then.path, sorted(lines, reverse=True))

    def _span(self, version: FileVersion, name: str) -> Span:
        """Returns the lines of a name's definitions, or of the whole file if the name is empty."""
        lines = self._lines(version)[0]
        spans = (
            [(d.line, d.end_line) for d in self.changes.file(version).outline if d.name == name]
            if name
            else [(1, len(lines))]
        )
        numbers = (number for first, last in spans for number in range(first, last + 1))
        return {lines[number - 1]: number for number in numbers if _WORD.search(lines[number - 1][:_MAX_LINE_BYTES])}

    def commit_like(self, query: Query) -> CommitRef | None:
        """Returns the later commit whose subject is most like a statement, if they share two words or more."""
        own = terms(query.text)
        shared = {c: own & words for c, words in self._subjects if c.time > float(query.since) and len(own & words) > 1}
        return max(shared, key=lambda commit: sum(map(self.rarity, sorted(shared[commit]))), default=None)

    @cached_property
    def _subjects(self) -> list[tuple[CommitRef, Terms]]:
        commits = {edit.by for edits in self._view.history.revisions.values() for edit in edits if edit.by.commit}
        return [(commit, terms(commit.subject)) for commit in sorted(commits)]


def _differing(file: FileVersion, own: Span, other: Span, fate: Fate, weights: Weights) -> Iterator[CodeLine]:
    for content, number in own.items():
        if content not in other:
            yield CodeLine(sum(weights.get(term, 0) for term in sorted(terms(content))), file, number, content, fate)


@lru_cache(maxsize=2**16)
def _path_terms(path: str) -> tuple[str, ...]:
    return tuple(sorted(terms(path)))


def _file_weight(path: str) -> float:
    return _TEST_WEIGHT if is_test(path) else 1
