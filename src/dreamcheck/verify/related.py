"""Finds the lines of code that a statement speaks of, both as they are now and as they were when it was written.

It is a search by words, so it proves nothing. It serves to rank suspects, and to choose what a model is shown.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from typing import Literal, NamedTuple

from dreamcheck import progress
from dreamcheck.repo.history import UNCOMMITTED, CommitRef
from dreamcheck.repo.symbols import is_code, is_test
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_vendored
from dreamcheck.similarity import tokens

_WORD = re.compile(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*|\d+(?:\.\d+)*")
_MAX_FILE_BYTES, _MAX_LINE_BYTES = 600_000, 400  # Anything longer is generated or minified.
_FILES_READ = 6  # This many of the best files are read line by line.
_NEARBY_LINES = 3
_NEARBY_WEIGHT = 0.4  # A word counts this much if it is only near a line, or only in the file's path.
_CONTEXT_WEIGHT = 0.3  # A word counts this much if it is only in the statement's heading or parents.
_TEST_WEIGHT = 0.6

Terms = frozenset[str]


class Query(NamedTuple):
    text: str
    context: str
    since: float | str  # The time or the commit with which the code is compared.
    files: tuple[str, ...]  # Those that a rule has tied to the statement.


class CodeLine(NamedTuple):
    """A line that shares words with a statement. A removed line has the number that it had then."""

    score: float
    path: str
    number: int
    content: bytes
    blob: str  # The version of the file that holds it, or "" for the work tree's.
    since: Literal["kept", "added", "removed"]  # What has happened to it since the statement was written.


class Related(NamedTuple):
    lines: list[CodeLine]  # The best come first.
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


class _Version(NamedTuple):
    path: str
    blob: str  # It is empty for the file in the work tree.


class CodeSearch:
    """An index of the code for some statements. It holds only the words that they use."""

    def __init__(self, view: RepoView, queries: Iterable[Query]) -> None:
        queries = list(queries)
        self._view = view
        self._wanted = frozenset().union(*(terms(f"{query.text} {query.context}") for query in queries))
        self._versions_with: dict[str, list[_Version]] = defaultdict(list)
        self._sizes: dict[_Version, int] = {}
        self._former_names: dict[str, str] = {}
        self._lines = lru_cache(maxsize=512)(self._read_lines)
        self._changed_since, self._blobs_in = cache(self._find_changed), cache(self._list_blobs)
        present = [_Version(path, "") for path in sorted(filter(_is_searched, view.tree.paths.files))]
        for done, version in enumerate(present):
            progress.report("Reading the code", done, len(present))
            self._add(version, view.tree.read(version.path) or b"")
        self._file_count = len(present)
        self._files_with = {term: len(versions) for term, versions in self._versions_with.items()}
        self._add_earlier_versions({query.since for query in queries})

    def _add(self, version: _Version, content: bytes) -> None:
        if len(content) <= _MAX_FILE_BYTES and b"\0" not in content[:1000]:
            self._sizes[version] = len(content)
            for term in (terms(content) | terms(version.path)) & self._wanted:
                self._versions_with[term].append(version)

    def _add_earlier_versions(self, moments: set[float | str]) -> None:
        changed = (self._changed_since(moment).items() for moment in sorted(moments, key=str, reverse=True))
        versions = list(dict.fromkeys(_Version(path, blob) for files in changed for path, blob in files if blob))
        bytes_left = self._view.settings.check.search_bytes
        for version, content in zip(versions, self._view.history.read_all(v.blob for v in versions), strict=False):
            self._add(version, content)
            bytes_left -= len(content)
            if bytes_left < 0:
                self._view.notices.add("only part of history was searched for suspects (check.search_bytes)")
                break

    def _find_changed(self, since: float | str) -> dict[str, str]:
        """Returns each file that may have changed, with the blob that it was then, or "" if it is new."""
        history, tree = self._view.history, self._view.tree
        if history.repo is None:
            return {}
        now = self._blobs_in(history.head)
        if isinstance(since, str):
            then = self._blobs_in(since)
        else:
            then = {path: history.blob_at(path, since) for path in history.revisions}
        for path in sorted(path for path, blob in then.items() if blob and path in history.removals):
            new = history.renamed_to(path) if _is_searched(path) else None
            if new and not then.get(new):  # A file that was renamed is compared with its successor.
                then[new], self._former_names[new] = then.pop(path), path
        paths = sorted(filter(_is_searched, {*tree.paths.files, *then}))
        return {p: then.get(p, "") for p in paths if then.get(p, "") != now.get(p) or p in tree.maybe_edited}

    def _list_blobs(self, commit: str) -> dict[str, str]:
        repo = self._view.history.repo
        entries = (entry.split(None, 3) for entry in repo.fields("ls-tree", "-rz", commit)) if repo else ()
        return {path: blob for _, kind, blob, path in entries if kind == "blob"}

    def commit_like(self, query: Query) -> CommitRef | None:
        """Returns the later commit whose subject is most like a statement, if it shares two words or more."""
        own, best, best_score = terms(query.text), None, 0.0
        for commit, words in self._subjects:
            if commit.time > float(query.since) and len(own & words) > 1:
                score = sum(map(self.rarity, sorted(own & words)))
                best, best_score = (commit, score) if score > best_score else (best, best_score)
        return best

    @cached_property
    def _subjects(self) -> list[tuple[CommitRef, Terms]]:
        commits = {edit.by for edits in self._view.history.revisions.values() for edit in edits if edit.by.commit}
        return [(commit, terms(commit.subject)) for commit in sorted(commits)]

    def changed_in(self, line: CodeLine, query: Query) -> CommitRef | None:
        """Returns the commit that added or removed a line."""
        history, was_there = self._view.history, line.since == "removed"

        def is_as_before(content: bytes) -> bool:
            return any(text.strip() == line.content for text in content.split(b"\n")) == was_there

        blob = self._changed_since(query.since)[line.path]
        created = next((edit for edit in history.revisions.get(line.path, ()) if not edit.before), None)
        if created and is_as_before(history.read(created.after) or b""):
            is_own = any(edit.before == blob for edit in history.revisions[line.path])
            edit = history.breaking_edit(line.path, is_as_before, known=blob if blob and is_own else created.after)
        elif blob:
            edit = history.breaking_edit(self._former_names.get(line.path, line.path), is_as_before, known=blob)
        else:
            return created.by if created else UNCOMMITTED
        return edit.by if edit else None

    def _read_lines(self, version: _Version) -> tuple[list[bytes], dict[str, list[int]]]:
        """Returns a file's stripped lines, and the indexes of the lines that hold each word."""
        content = self._view.history.read(version.blob) if version.blob else self._view.tree.read(version.path)
        lines, places = [line.strip() for line in (content or b"").split(b"\n")], defaultdict(list)
        for index, line in enumerate(lines):
            for term in terms(line) & self._wanted if len(line) <= _MAX_LINE_BYTES else ():
                places[term].append(index)
        return lines, places

    def rarity(self, term: str) -> float:
        return math.log(1 + self._file_count / (1 + self._files_with.get(term, 0)))

    def related(self, query: Query) -> Related:
        own, changed = terms(query.text), self._changed_since(query.since)
        weights = {term: self.rarity(term) * _CONTEXT_WEIGHT for term in sorted(terms(query.context))}
        weights |= {term: self.rarity(term) for term in sorted(own)}
        scores: dict[_Version, float] = defaultdict(float)
        then = set()
        for term, weight in weights.items():
            for version in self._versions_with.get(term, ()):
                was_there = (
                    changed.get(version.path, "") == version.blob if version.blob else version.path not in changed
                )
                if was_there:
                    then.add(term)
                if was_there or not version.blob:
                    scores[version] += weight
        by_path: dict[str, float] = defaultdict(float)
        for version, score in scores.items():
            in_path = sum(weights.get(term, 0) for term in sorted(terms(version.path)))
            # A long file holds many words by chance.
            score = (score + in_path) * _file_weight(version.path) / math.log(2000 + self._sizes[version])
            by_path[version.path] = max(by_path[version.path], score)
        best = heapq.nlargest(_FILES_READ, sorted(by_path), key=by_path.__getitem__)
        paths = dict.fromkeys([*(path for path in query.files[:3] if path in by_path), *best])
        lines = [line for path in paths for line in self._best_lines(path, changed.get(path), weights, own)]
        now = own & self._files_with.keys()
        full_score = sum(weights[term] for term in sorted(own))
        return Related(sorted(lines, reverse=True), full_score, (own & then) - now, now - then, own - then - now)

    def _best_lines(self, path: str, blob: str | None, weights: dict[str, float], own: Terms) -> list[CodeLine]:
        """Returns a file's best lines. `blob` is what the file was, "" if it is new, or None if it has not changed."""
        now = _Version(path, "")
        if blob is None:
            return [CodeLine(*line, "kept") for line in self._scored(now, weights, own)]
        then = _Version(path, blob)
        old, new = set(self._lines(then)[0]) if blob else set(), set(self._lines(now)[0])
        lines = [CodeLine(*line, "kept" if line[3] in old else "added") for line in self._scored(now, weights, own)]
        earlier = self._scored(then, weights, own) if blob else []
        return lines + [CodeLine(*line, "removed") for line in earlier if line[3] not in new]

    def _scored(
        self, version: _Version, weights: dict[str, float], own: Terms
    ) -> list[tuple[float, str, int, bytes, str]]:
        lines, places = self._lines(version)
        in_path = terms(version.path)
        scores = dict.fromkeys((index for term in sorted(own) for index in places.get(term, ())), 0.0)
        for term, weight in weights.items():
            on_line = set(places.get(term, ()))
            nearby = {index + step for index in on_line for step in range(-_NEARBY_LINES, _NEARBY_LINES + 1)}
            for index in scores if term in in_path else scores.keys() & nearby:
                scores[index] += weight if index in on_line else weight * _NEARBY_WEIGHT
        best = heapq.nlargest(5, scores, key=scores.__getitem__)
        weight = _file_weight(version.path)
        return [(scores[index] * weight, version.path, index + 1, lines[index], version.blob) for index in best]


def _is_searched(path: str) -> bool:
    return is_code(path) and not is_vendored(path)


def _file_weight(path: str) -> float:
    return _TEST_WEIGHT if is_test(path) else 1
