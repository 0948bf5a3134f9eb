"""Searches facts and past sessions, and keeps the search index up to date."""

import heapq
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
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
from dreamcheck.verify.engine import Verifier
from dreamcheck.verify.tally import tally
from dreamcheck.workspace import Workspace, fleet_ids

_MAX_TERMS = 64
_EMBED_TIMEOUT_S = 2  # The longest that one search spends on embedding.


class Hit(Struct, kw_only=True):
    """A fact or a turn that matches a query."""

    kind: Literal["fact", "turn"]
    id: str
    text: str
    score: float  # The best hit scores 1.
    source: str  # A fact's file, or a turn's session.
    date: str
    project: str | None  # The project's root, or None for a fact of the global store.
    speaker: Literal["user", "assistant"] | None = None
    verdict: str | None = None
    checked_by: str | None = None
    problems: list[str] = []
    statements: int | None = None  # How many a fact has.
    false_statements: list[str] = []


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


class _ProjectFact(NamedTuple):
    fact: Fact
    project: Project  # The project that the fact is checked against.

    @property
    def text(self) -> str:
        return f"{self.fact.name}\n{self.fact.description}\n{self.fact.note.body}"

    @property
    def is_global(self) -> bool:
        return self.fact.path.is_relative_to(self.project.global_dir)


@contextmanager
def _caught_up(directory: str | Path) -> Iterator[Workspace]:
    """Opens a workspace with its history up to date. A folder with no history does not become a known project."""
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
        roots = known_projects(here.project) if everywhere else []
        for root in roots:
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


def _ids(workspace: Workspace, everywhere: bool) -> list[int]:
    """Returns the ids of the projects whose turns are searched."""
    return fleet_ids(workspace) if everywhere else [workspace.db.project]


def _facts(projects: list[Project], everywhere: bool) -> list[_ProjectFact]:
    """Returns the facts to search. A shared fact appears once, as its first mirror if it has one."""
    stores = [(project.store, project) for project in projects]
    if everywhere:
        stores.append((projects[0].global_store, projects[0]))
    unique: dict[object, _ProjectFact] = {}
    for store, project in stores:
        for fact in store.facts:
            entry = _ProjectFact(fact, project)
            shared = fact.name if entry.is_global else shared_fields.mirror_of(fact.note.file.text)
            if fact.get("state") != "integrated" and (not entry.is_global or shared_fields.is_shared(fact)):
                unique.setdefault((shared, fact.note.body) if shared else fact.path, entry)
    return list(unique.values())


def _cosines(table: Connection, workspace: Workspace, everywhere: bool, query: str, facts: list[str]) -> Scores:
    """Compares the query with every turn and fact that is embedded, or can be in the time allowed."""
    model, ids = embeddings.Embedder(workspace.settings), _ids(workspace, everywhere)
    query_vector, deadline = model.embed(query), time.monotonic() + _EMBED_TIMEOUT_S
    known = embeddings.vectors_until(facts, model, deadline, workspace.notices)
    waiting = len(facts) - len(known) + index.embed_turns(table, workspace.db, ids, model, deadline)
    if waiting:
        command = "dreamcheck sessions index --all" if everywhere else "dreamcheck sessions index"
        workspace.notices.add(f"{count(waiting, 'text')} searched by words only, until `{command}` embeds the rest")
    of_facts = {number: float(vector @ query_vector) for number, vector in known.items()}
    return Scores(index.turn_cosines(table, ids, query_vector), of_facts)


def _fact_hits(workspace: Workspace, chosen: list[tuple[_ProjectFact, float]]) -> Iterator[Hit]:
    for project in dict.fromkeys(entry.project for entry, _ in chosen):
        own = [(entry, score) for entry, score in chosen if entry.project is project]
        verifier = Verifier(project, workspace.db.of_project(project.main_root, project.memory_dir))
        # What the global store says need not be about this repo.
        findings = verifier.check_files(e.fact.path for e, _ in own if not e.is_global).findings
        for entry, score in own:
            fact = entry.fact
            own_findings = [finding for finding in findings if finding.file == str(fact.path)]
            state = verifier.verdict(fact, own_findings)
            statements = tally(fact.note, [finding for finding in own_findings if not finding.branch_only])
            yield Hit(
                kind="fact",
                id=fact.name,
                text=fact.note.body or fact.description,
                score=score,
                source=str(fact.path),
                date=clock.iso(fact.written_at),
                project=None if entry.is_global else str(project.main_root),
                verdict=state,
                checked_by=fact.get("checked_by") if state == "confirmed" else None,
                problems=list(dict.fromkeys(finding.message for finding in own_findings if finding.verdict)),
                statements=statements.total,
                false_statements=[statement.joined for statement in statements.false],
            )


def _turn_hits(workspace: Workspace, chosen: list[tuple[int, float]]) -> Iterator[Hit]:
    for seq, score in chosen:
        if row := queries.turn_by_seq(workspace.db, seq):
            turn, root = row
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


def _best(workspace: Workspace, scores: Scores, facts: list[_ProjectFact], limit: int) -> list[Hit]:
    """Returns the best hits. Among equals a fact comes first, and then the later turn."""
    ranked = [(score, is_fact, id) for is_fact, by_id in enumerate(scores) for id, score in by_id.items()]
    best = heapq.nlargest(limit, ranked)
    best = [(round(score / best[0][0], 4), is_fact, id) for score, is_fact, id in best]
    fact_hits = _fact_hits(workspace, [(facts[id], score) for score, is_fact, id in best if is_fact])
    turn_hits = _turn_hits(workspace, [(id, score) for score, is_fact, id in best if not is_fact])
    return sorted([*fact_hits, *turn_hits], key=lambda hit: -hit.score)


def recall(
    query: str, *, directory: str | Path = ".", everywhere: bool = False, limit: int = 10, length: int = 600
) -> Recalled:
    """Returns the facts and past turns that best match, in this project or in its whole fleet. Changes no note.

    A text of more than `length` characters is cut to the passage that matches.
    """
    if not query.strip():
        raise DreamcheckError("the query is empty")
    if limit < 1:
        raise DreamcheckError("the limit must be at least 1")
    terms = tokens.content_words(query) or list(dict.fromkeys(tokens.split(query, is_query=True)))
    with _projects(directory, everywhere) as (workspace, projects):
        if len(terms) > _MAX_TERMS:
            workspace.notices.add(f"only the query's first {_MAX_TERMS} words were looked for")
            del terms[_MAX_TERMS:]
        facts = _facts(projects, everywhere)
        texts = [entry.text for entry in facts]

        def search(table: Connection) -> Recalled:
            scores = ranking.by_words(table, workspace.db, _ids(workspace, everywhere), terms, texts, limit)
            result = Recalled([], "words", workspace.notices)
            if terms and embeddings.model_state(workspace.settings) == "ready":
                try:
                    scores = ranking.with_meaning(scores, _cosines(table, workspace, everywhere, query, texts))
                    result.method = "meaning"
                except embeddings.ModelUnavailable as error:
                    workspace.notices.add(f"searched by words: {error}")
            result.results = _best(workspace, scores, facts, limit)
            for hit in result.results:
                hit.text = passage(hit.text, terms, length)
            return result

        return index.with_index(workspace.db, workspace.notices, search)


def index_state(workspace: Workspace, everywhere: bool = False) -> IndexState:
    ids = _ids(workspace, everywhere)
    turns = queries.count_turns(workspace.db, ids)
    indexed, embedded = index.counts(ids)
    return IndexState(turns, min(turns, indexed), min(turns, embedded), embeddings.model_state(workspace.settings))


def index_sessions(directory: Path, everywhere: bool, download: bool) -> Indexed:
    """Indexes every stored turn, and embeds turns and facts if the model is installed."""
    with _projects(directory, everywhere) as (workspace, projects):
        if download:
            embeddings.download_model(workspace.settings)

        def embed(table: Connection) -> None:
            if embeddings.model_state(workspace.settings) == "ready":
                model = embeddings.Embedder(workspace.settings)
                texts = [entry.text for entry in _facts(projects, everywhere)]
                embeddings.vectors_until(texts, model, math.inf, workspace.notices)
                index.embed_turns(table, workspace.db, _ids(workspace, everywhere), model, math.inf)

        try:
            index.with_index(workspace.db, workspace.notices, embed)
        except embeddings.ModelUnavailable as error:
            workspace.notices.add(f"indexed by words only: {error}")
        return Indexed(len(projects), index_state(workspace, everywhere), workspace.notices)


def index_words(directory: Path) -> None:
    """Indexes the words of the turns that history already holds. It runs no model, so a hook may ask for it."""
    with open_workspace(directory, Mode.READ) as workspace:
        if workspace.db.is_persistent:
            index.refresh(workspace.db, workspace.notices)
