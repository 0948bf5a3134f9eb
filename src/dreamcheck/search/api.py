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
from dreamcheck.changes.opening import Mode, known_projects, open_workspace
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest, queries
from dreamcheck.notes import shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.project import Project
from dreamcheck.search import index, ranking
from dreamcheck.search.ranking import Scores
from dreamcheck.similarity import embeddings, tokens
from dreamcheck.text import count, passage
from dreamcheck.verify.engine import Verifier, verdict
from dreamcheck.workspace import Workspace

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
    model: embeddings.ModelState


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
def _caught_up(directory: str | Path) -> Iterator[Workspace]:
    """A folder with no history does not become a known project by being searched."""
    with open_workspace(directory, Mode.READ) as workspace:
        if not workspace.db.project and not (ingest.is_enabled(workspace.project) and workspace.project.transcripts()):
            yield workspace
            return
    with open_workspace(directory, Mode.WRITE) as workspace:
        ingest.catch_up(workspace.project, workspace.db)
        yield workspace


@contextmanager
def _projects(directory: str | Path, everywhere: bool) -> Iterator[tuple[Workspace, list[Project]]]:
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
            shared = fact.name if held.is_global else shared_fields.mirror_of(fact.note.file.text)
            if fact.get("state") != "integrated" and (not held.is_global or shared_fields.is_shared(fact)):
                found.setdefault((shared, fact.note.body) if shared else fact.path, held)
    return list(found.values())


def _with_meaning(
    table: sqlite3.Connection, workspace: Workspace, project: int | None, query: str, facts: list[_Held], scores: Scores
) -> Scores:
    model = embeddings.Embedder(workspace.settings)
    asked, deadline = model.embed(query), time.monotonic() + _PATIENCE
    known = embeddings.vectors_until([held.text for held in facts], model, deadline, workspace.notices)
    waiting = len(facts) - len(known) + index.embed_turns(table, workspace.db, project, model, deadline)
    if waiting:
        command = "dreamcheck sessions index --all" if project is None else "dreamcheck sessions index"
        workspace.notices.add(f"{count(waiting, 'text')} searched by words only, until `{command}` embeds the rest")
    of_facts = {number: float(vector @ asked) for number, vector in known.items()}
    return index.mixed(scores, Scores(index.turn_cosines(table, project, asked), of_facts))


def _fact_hits(chosen: list[tuple[_Held, float]]) -> Iterator[Hit]:
    for project in dict.fromkeys(held.project for held, _ in chosen):
        own = [(held, score) for held, score in chosen if held.project is project]
        # What the global store says need not be about this repo.
        findings = Verifier(project).check_files(held.fact.path for held, _ in own if not held.is_global).findings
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


def _turn_hits(workspace: Workspace, chosen: list[tuple[int, float]]) -> Iterator[Hit]:
    for seq, score in chosen:
        if found := queries.turn_numbered(workspace.db, seq):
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


def _best(workspace: Workspace, scores: Scores, facts: list[_Held], limit: int) -> list[Hit]:
    """Of equals, a fact comes first, and then the later turn."""
    ranked = [(score, is_fact, id) for is_fact, found in enumerate(scores) for id, score in found.items()]
    best = heapq.nlargest(limit, ranked)
    best = [(round(score / best[0][0], 4), is_fact, id) for score, is_fact, id in best]
    hits = [
        *_fact_hits([(facts[id], score) for score, is_fact, id in best if is_fact]),
        *_turn_hits(workspace, [(id, score) for score, is_fact, id in best if not is_fact]),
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
    terms = tokens.content_words(query) or list(dict.fromkeys(tokens.split(query, is_query=True)))
    with _projects(directory, everywhere) as (workspace, projects):
        if len(terms) > _MOST_TERMS:
            workspace.notices.add(f"only the query's first {_MOST_TERMS} words were looked for")
            del terms[_MOST_TERMS:]
        facts, project = _facts(projects, everywhere), None if everywhere else workspace.db.project

        def search(table: sqlite3.Connection) -> Recalled:
            scores = ranking.by_words(table, workspace.db, project, terms, [held.text for held in facts], limit)
            result = Recalled([], "words", workspace.notices)
            if terms and embeddings.model_state(workspace.settings) == "ready":
                try:
                    scores, result.method = _with_meaning(table, workspace, project, query, facts, scores), "meaning"
                except embeddings.ModelUnavailable as error:
                    workspace.notices.add(f"searched by words: {error}")
            result.results = _best(workspace, scores, facts, limit)
            for hit in result.results:
                hit.text = passage(hit.text, terms, length)
            return result

        return index.using(workspace.db, workspace.notices, search)


def state(workspace: Workspace, everywhere: bool = False) -> IndexState:
    project = None if everywhere else workspace.db.project
    turns = queries.count_turns(workspace.db, project)
    indexed, embedded = index.counts(project)
    return IndexState(turns, min(turns, indexed), min(turns, embedded), embeddings.model_state(workspace.settings))


def index_sessions(directory: Path, everywhere: bool, download: bool) -> Indexed:
    with _projects(directory, everywhere) as (workspace, projects):
        if download:
            embeddings.download_model(workspace.settings)

        def embed(table: sqlite3.Connection) -> None:
            if embeddings.model_state(workspace.settings) == "ready":
                model = embeddings.Embedder(workspace.settings)
                embeddings.vectors_until(
                    [held.text for held in _facts(projects, everywhere)], model, math.inf, workspace.notices
                )
                index.embed_turns(table, workspace.db, None if everywhere else workspace.db.project, model, math.inf)

        try:
            index.using(workspace.db, workspace.notices, embed)
        except embeddings.ModelUnavailable as error:
            workspace.notices.add(f"indexed by words only: {error}")
        return Indexed(len(projects), state(workspace, everywhere), workspace.notices)


def index_words(directory: Path) -> None:
    """Of what history holds already. It runs no model, so a hook may ask for it."""
    with open_workspace(directory, Mode.READ) as workspace:
        if workspace.db.is_persistent:
            index.refresh(workspace.db, workspace.notices)
