"""Searching facts and past sessions, and keeping the index for that."""

import heapq
import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.actions.opening import known_projects, opened
from dreamcheck.agents.project import Project
from dreamcheck.changes.context import Context
from dreamcheck.errors import DreamcheckError, count
from dreamcheck.history import queries, reading
from dreamcheck.models import embedder
from dreamcheck.notes import sharing
from dreamcheck.notes.fact import Fact
from dreamcheck.search import excerpts, index, meaning, ranking, vectors, words
from dreamcheck.search.ranking import Scores
from dreamcheck.verify.verifier import Verifier, verdict

_MOST_TERMS = 64
_PATIENCE = 2  # Seconds that a search spends on embedding.


class Hit(Struct, kw_only=True):
    kind: Literal["fact", "turn"]
    id: str
    text: str
    score: float  # The best has 1.
    source: str  # A fact's file, or a turn's session.
    date: str
    project: str | None  # Its root. None for a fact of the global store.
    speaker: Literal["user", "assistant"] | None = None
    verdict: str | None = None
    checked_by: str | None = None
    problems: list[str] = []


class Recalled(Struct):
    results: list[Hit]
    method: Literal["words", "meaning"]
    notices: list[str]


class IndexState(Struct):
    turns: int
    indexed: int
    embedded: int
    model: embedder.State


class Indexed(Struct):
    projects: int
    search: IndexState
    notices: list[str]


class _Held(NamedTuple):
    fact: Fact
    project: Project  # The one that it is checked against.

    @property
    def text(self) -> str:
        return f"{self.fact.name}\n{self.fact.description}\n{self.fact.note.body}"

    @property
    def is_global(self) -> bool:
        return self.fact.path.is_relative_to(self.project.global_dir)


@contextmanager
def _caught_up(directory: str | Path) -> Iterator[Context]:
    """A folder with no history does not become a known project by being searched."""
    with opened(directory, "look") as context:
        if not context.db.project and not (reading.is_enabled(context.project) and context.project.transcripts()):
            yield context
            return
    with opened(directory, "work") as context:
        reading.catch_up(context.project, context.db)
        yield context


@contextmanager
def _projects(directory: str | Path, everywhere: bool) -> Iterator[tuple[Context, list[Project]]]:
    with ExitStack() as stack:
        here = stack.enter_context(_caught_up(directory))
        projects, notices = [here.project], here.notices
        for root in known_projects() if everywhere else ():
            if root != here.project.main_root:
                try:
                    with _caught_up(root) as other:
                        projects.append(stack.enter_context(closing(other.project)))
                except DreamcheckError as error:
                    notices.add(f"skipped {root}: {error}")
        yield here, projects
        for project in projects[1:]:
            for notice in project.notices:
                notices.add(notice)


def _facts(projects: list[Project], everywhere: bool) -> list[_Held]:
    """A shared fact once: as its first mirror, which can be checked against that project, or else as itself."""
    stores = [(project.store, project) for project in projects]
    found: dict[object, _Held] = {}
    for store, project in [*stores, *([(projects[0].global_store, projects[0])] if everywhere else [])]:
        for fact in store.facts:
            held = _Held(fact, project)
            shared = fact.name if held.is_global else sharing.mirror_of(fact.note.file.text)
            if fact.get("state") != "integrated" and (not held.is_global or sharing.is_shared(fact)):
                found.setdefault((shared, fact.note.body) if shared else fact.path, held)
    return list(found.values())


def _with_meaning(
    table: sqlite3.Connection, context: Context, project: int | None, query: str, facts: list[_Held], scores: Scores
) -> Scores:
    model = embedder.Embedder(context.settings)
    asked, deadline = model.embed(query), time.monotonic() + _PATIENCE
    known = vectors.ready([held.text for held in facts], model, deadline, context.notices)
    waiting = len(facts) - len(known) + meaning.embed_turns(table, context.db, project, model, deadline)
    if waiting:
        command = "dreamcheck sessions index --all" if project is None else "dreamcheck sessions index"
        context.notices.add(f"{count(waiting, 'text')} searched by words only, until `{command}` embeds the rest")
    of_facts = {number: float(vector @ asked) for number, vector in known.items()}
    return meaning.mixed(scores, Scores(meaning.turn_cosines(table, project, asked), of_facts))


def _fact_hits(chosen: list[tuple[_Held, float]]) -> Iterator[Hit]:
    for project in dict.fromkeys(held.project for held, _ in chosen):
        own = [(held, score) for held, score in chosen if held.project is project]
        # What the global store says need not be about this repo.
        findings = Verifier(project).survey_files(held.fact.path for held, _ in own if not held.is_global).findings
        for held, score in own:
            fact = held.fact
            found = [finding for finding in findings if finding.file == str(fact.path)]
            state = verdict(fact, found)
            yield Hit(
                kind="fact",
                id=fact.name,
                text=fact.note.body or fact.description,
                score=score,
                source=str(fact.path),
                date=clock.iso(fact.written_at),
                project=None if held.is_global else str(project.main_root),
                verdict=state,
                checked_by=fact.get("checked_by") if state == "confirmed" else None,
                problems=list(dict.fromkeys(f.message for f in found if f.is_stale or f.kind == "evidence_changed")),
            )


def _turn_hits(context: Context, chosen: list[tuple[int, float]]) -> Iterator[Hit]:
    for seq, score in chosen:
        if found := queries.turn_numbered(context.db, seq):
            turn, root = found
            yield Hit(
                kind="turn",
                id=turn.uuid,
                text=turn.text,
                score=score,
                source=turn.session,
                date=turn.at,
                project=str(root),
                speaker="assistant" if turn.form == "assistant" else "user",
            )


def _best(context: Context, scores: Scores, facts: list[_Held], limit: int) -> list[Hit]:
    """Of equals, a fact comes first, and then the later turn."""
    ranked = [(score, is_fact, id) for is_fact, found in enumerate(scores) for id, score in found.items()]
    best = heapq.nlargest(limit, ranked)
    best = [(round(score / best[0][0], 4), is_fact, id) for score, is_fact, id in best]
    hits = [
        *_fact_hits([(facts[id], score) for score, is_fact, id in best if is_fact]),
        *_turn_hits(context, [(id, score) for score, is_fact, id in best if not is_fact]),
    ]
    return sorted(hits, key=lambda hit: -hit.score)


def recall(
    query: str, *, directory: str | Path = ".", everywhere: bool = False, limit: int = 10, length: int = 600
) -> Recalled:
    """The facts and past turns that best match, in this project or in every known one. Changes no note.

    A text of more than `length` characters is cut to the passage that matches.
    """
    if not query.strip() or limit < 1:
        raise DreamcheckError("the limit must be at least 1" if query.strip() else "the query is empty")
    terms = words.telling(query) or list(dict.fromkeys(words.split(query, is_query=True)))
    with _projects(directory, everywhere) as (context, projects):
        if len(terms) > _MOST_TERMS:
            context.notices.add(f"only the query's first {_MOST_TERMS} words were looked for")
            del terms[_MOST_TERMS:]
        facts, project = _facts(projects, everywhere), None if everywhere else context.db.project

        def search(table: sqlite3.Connection) -> Recalled:
            scores = ranking.by_words(table, context.db, project, terms, [held.text for held in facts], limit)
            result = Recalled([], "words", context.notices)
            if terms and embedder.state(context.settings) == "ready":
                try:
                    scores, result.method = _with_meaning(table, context, project, query, facts, scores), "meaning"
                except embedder.Unusable as error:
                    context.notices.add(f"searched by words: {error}")
            result.results = _best(context, scores, facts, limit)
            for hit in result.results:
                hit.text = excerpts.passage(hit.text, terms, length)
            return result

        return index.using(context.db, context.notices, search)


def state(context: Context, everywhere: bool = False) -> IndexState:
    project = None if everywhere else context.db.project
    turns = queries.count_turns(context.db, project)
    indexed, embedded = index.counts(project)
    return IndexState(turns, min(turns, indexed), min(turns, embedded), embedder.state(context.settings))


def index_sessions(directory: Path, everywhere: bool, download: bool) -> Indexed:
    with _projects(directory, everywhere) as (context, projects):
        if download:
            embedder.download(context.settings)

        def embed(table: sqlite3.Connection) -> None:
            if embedder.state(context.settings) == "ready":
                model = embedder.Embedder(context.settings)
                vectors.ready([held.text for held in _facts(projects, everywhere)], model, math.inf, context.notices)
                meaning.embed_turns(table, context.db, None if everywhere else context.db.project, model, math.inf)

        try:
            index.using(context.db, context.notices, embed)
        except embedder.Unusable as error:
            context.notices.add(f"indexed by words only: {error}")
        return Indexed(len(projects), state(context, everywhere), context.notices)


def index_words(directory: Path) -> None:
    """Of what history holds already. It runs no model, so a hook may ask for it."""
    with opened(directory, "look") as context:
        if context.db.is_kept:
            index.refresh(context.db, context.notices)
