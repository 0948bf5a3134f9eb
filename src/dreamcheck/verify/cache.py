"""Checks the claims of each note on its own, and again only when the note or something that it rests on has changed."""

import json
import os
import re
from dataclasses import fields
from functools import partial
from typing import Any

import msgspec

from dreamcheck.repo import literals, words
from dreamcheck.repo.view import RepoView
from dreamcheck.text import digest
from dreamcheck.verify.claims import check_claims
from dreamcheck.verify.extract import Extracted, NoteSource, extract
from dreamcheck.verify.rules.base import ClaimResult

_MARK = "claims"
_NAME = re.compile(r"[\w.:#]+(?=\()|[\w.:-]+$|/[\w/:{}-]+$")  # `cart.flush()`, `flush`, `cart.size` or `/cart/items`


class ClaimCache:
    """The results of one project's notes, as this run and earlier ones found them."""

    def __init__(self, view: RepoView) -> None:
        self._view, self._memo = view, view.memo
        self._latest: dict[str, str] = {}  # The key of each note that this run checked, by its path.

    def results(self, sources: list[NoteSource]) -> list[ClaimResult]:
        touched = self._extract([source for source in sources if not self._memo.holds(_key(source))])
        results = []
        for source in sources:
            key = self._latest[str(source.note.path)] = _key(source)
            check = partial(check_claims, touched.get(source, Extracted()), self._view)
            results += self._memo.keep(key, check, partial(_restored, source), _stored)
        return results

    def results_of_drafts(self, sources: list[NoteSource]) -> list[ClaimResult]:
        """Checks texts that are not notes yet. They are not stored."""
        return [result for said in self._extract(sources).values() for result in check_claims(said, self._view)]

    def _extract(self, sources: list[NoteSource]) -> dict[NoteSource, Extracted]:
        extracted = {source: extract(source) for source in sources}
        if sources:
            self._expect(sources, [mention.text for said in extracted.values() for mention in said.mentions])
        return extracted

    def _expect(self, sources: list[NoteSource], texts: list[str]) -> None:
        """Names the words that rules are likely to search for, so that one pass over the code serves all the notes."""
        lines = "\n".join(line for source in sources for line in source.note.lines)
        terms = {term for text in texts for term in re.findall(r"[\w-]+", text)}
        spelled = " ".join(name for term in terms for name in literals.spellings(re.split("[-_]", term.strip("-"))))
        self._view.tree.words.expected = set(words.split(f"{lines} {spelled}"))
        # History is much larger. Plain words, as in prose, commands and paths, would match on every line of it.
        names = {word for word in words.split(" ".join(texts)) if not (word.isalpha() and word.islower())}
        for parts in filter(None, (words.split(match[0]) for match in map(_NAME.match, texts) if match)):
            names |= {parts[-1], max(parts, key=len)}
        self._view.history.words.expected = {name for name in names if len(name) > 2}

    def save(self) -> None:
        """Stores what this run has learnt, and forgets notes that were deleted and earlier texts of the others."""
        if not self._latest:
            return
        paths = {key: json.loads(key)[1] for key in self._memo.answers if key.startswith(f'["{_MARK}"')}
        current = [key for key, path in paths.items() if self._latest.get(path, key) == key and os.path.lexists(path)]
        self._view.save(current, self._memo.is_changed or len(current) < len(paths))


def _key(source: NoteSource) -> str:
    note = source.note
    others = (getattr(source, field.name) for field in fields(source) if field.name != "note")
    return json.dumps([_MARK, str(note.path), digest(note.file.text, note.mtime, *others)])


def _stored(results: list[ClaimResult]) -> object:
    """Returns results as plain data. Many mentions may share a long statement, which is given once."""
    statements = {result.mention.statement: 0 for result in results}
    numbers = {statement: number for number, statement in enumerate(statements)}
    rows = []
    for mention, *rest in results:
        values = {field.name: getattr(mention, field.name) for field in fields(mention)}
        rows.append([values | {"source": None, "statement": numbers[mention.statement]}, *rest])
    return [list(statements), rows]


def _restored(source: NoteSource, stored: Any) -> list[ClaimResult]:
    statements, rows = stored
    for mention, *_ in rows:
        mention |= {"source": source, "statement": statements[mention["statement"]]}
    return msgspec.convert(rows, list[ClaimResult])
