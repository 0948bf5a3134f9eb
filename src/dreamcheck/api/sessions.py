"""The commands that sum up past sessions: `sessions` for each one, and `brief` for the last days."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from dreamcheck import clock
from dreamcheck.audit import reconcile
from dreamcheck.audit.findings import CheckScope, current_findings
from dreamcheck.changes import journal, queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import CORRECTION, IDENTITY, MERGE, NEW_FACT, OBSERVATION, PULL
from dreamcheck.changes.transaction import take_snapshot
from dreamcheck.clients.base import Turn
from dreamcheck.db import deliveries
from dreamcheck.dream import record
from dreamcheck.errors import DreamcheckError, ambiguous
from dreamcheck.history import ingest, queries
from dreamcheck.history import takeaways as history_takeaways
from dreamcheck.history.takeaways import Takeaway, for_session, with_id_prefix
from dreamcheck.learn import collect, episodes, requests, takeaways, titles
from dreamcheck.learn.episodes import Episode
from dreamcheck.llm import client
from dreamcheck.text import count
from dreamcheck.workspace import Workspace

_MAX_EXCERPT_CHARS, _MAX_EPISODES = 600, 6

# The kinds of proposal that count as something learned.
_LEARNING = (NEW_FACT, CORRECTION, PULL, MERGE, IDENTITY, OBSERVATION)


class Session(Struct):
    id: str
    started: str
    ended: str
    turns: int
    problem: str  # The first thing that the user asked.
    title: str


class SessionList(Struct):
    sessions: list[Session]
    total: int
    notices: list[str]


class SessionDetails(Session):
    takeaways: list[Takeaway]
    files: list[str]  # Those that it edited, and that are still there.
    last_reply: str
    episodes: list[Episode]  # The best of what went wrong, was corrected or was found out in it.
    notices: list[str]


class Pinned(Struct):
    takeaways: list[Takeaway]
    notices: list[str]


def _catch_up(workspace: Workspace) -> None:
    collect.collect(workspace, [])
    takeaways.capture(workspace)


def _session(id: str, turns: list[Turn]) -> Session:
    asked = (t.text for t in turns if t.form != "assistant" and not requests.is_acknowledgement(t.text))
    times = [turn.at for turn in turns]
    problem = next(asked, "")[:_MAX_EXCERPT_CHARS]
    return Session(
        id, min(times, default=""), max(times, default=""), len(turns), problem, titles.title(turns) or problem
    )


def list_sessions(directory: Path, limit: int) -> SessionList:
    with open_workspace(directory, Mode.WRITE) as workspace:
        ingest.catch_up(workspace.project, workspace.db)
        ids = queries.sessions(workspace.db)
        latest = [_session(id, queries.session_turns(workspace.db, id)) for id in ids[:limit]]
        return SessionList(latest, len(ids), workspace.notices)


def show(directory: Path, prefix: str | None) -> SessionDetails:
    """Returns what was asked, decided and edited in a session, by default the latest."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        _catch_up(workspace)
        db = workspace.db
        id = queries.resolve_session(db, prefix) if prefix else queries.latest_session(db)
        if not id:
            raise DreamcheckError("this project has no session on record")
        turns = queries.session_turns(db, id)
        files = takeaways.repo_files(workspace, queries.edited_paths(db, id))
        reply = next((turn.text for turn in reversed(turns) if turn.form == "assistant"), "")[:_MAX_EXCERPT_CHARS]
        best = list(filter(episodes.is_worth_reading, episodes.of_session(db, id)))[:_MAX_EPISODES]
        about, noted = structs.asdict(_session(id, turns)), for_session(db, id)
        return SessionDetails(
            **about, takeaways=noted, files=files, last_reply=reply, episodes=best, notices=workspace.notices
        )


def pin(directory: Path, prefix: str, pinned: bool) -> Pinned:
    """Pins or unpins one takeaway, or all of a session's."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        _catch_up(workspace)
        chosen = with_id_prefix(workspace.db, prefix) if len(prefix) > 3 else []
        if len(chosen) > 1:
            raise ambiguous(prefix, (takeaway.id for takeaway in chosen))
        chosen = chosen or for_session(workspace.db, queries.resolve_session(workspace.db, prefix))
        if not chosen:
            raise DreamcheckError(f"nothing was noted in session {prefix}, so there is nothing to pin")
        for takeaway in chosen:
            takeaway.pinned = pinned
            history_takeaways.pin(workspace.db, takeaway.id, pinned)
        return Pinned(chosen, workspace.notices)


class BriefItem(Struct):
    name: str
    detail: str


class BriefCount(Struct):
    name: str
    times: int


class BriefCost(Struct):
    tokens_per_session: int
    index_growth: int | None  # In tokens, since the first dream of the period.
    model_calls: int
    model_tokens: int
    model_usd: float


class Brief(Struct, kw_only=True):
    since: str
    sessions: int
    dreams: int
    learned: list[BriefItem]
    decided: dict[str, int]  # Proposals, by what became of them.
    rotting: list[BriefItem]
    never_used: list[BriefItem]
    delivered: list[BriefCount]  # The facts that hooks gave to an agent, the most frequent first.
    guards_fired: list[BriefCount]
    cost: BriefCost
    next: list[str] = []
    notices: list[str]


def _learned(workspace: Workspace, start: str) -> Iterator[BriefItem]:
    """Yields the facts that were added, corrected or merged since `start`, and not undone."""
    for change in journal.changes(workspace.db):
        accepted = queue.get(workspace.db, change.proposal) if change.at > start and change.status == "done" else None
        if accepted and accepted.kind in _LEARNING:
            yield BriefItem(accepted.name, accepted.reason)


def _never_used(workspace: Workspace, start: str) -> list[BriefItem]:
    """Returns the older facts that no session has read or been given, besides those that work unread."""
    project = workspace.project
    used, given = queries.last_uses(workspace.db, project.memory_dir), deliveries.counts(deliveries.GIVEN)
    unread = (f for f in project.store.facts if not (f.works_unread or f.name in used or str(f.path) in given))
    written = sorted((clock.iso(fact.written_at), fact.name) for fact in unread)
    return [BriefItem(name, f"written {at[:10]}") for at, name in written if at < start]


def _counts(workspace: Workspace, how: str, start: str) -> list[BriefCount]:
    times, facts = deliveries.counts(how, start), workspace.project.store.facts
    counted = [BriefCount(fact.name, times[str(fact.path)]) for fact in facts if str(fact.path) in times]
    return sorted(counted, key=lambda item: -item.times)


def _advice(workspace: Workspace, brief: Brief) -> Iterator[str]:
    project, pending = workspace.project, len(queue.with_status(workspace.db, "pending"))
    if removed := reconcile.undecided_removals(workspace):
        yield f"Another program removed {count(len(removed), 'fact')}: dreamcheck log --external"
    if project.index_load.cut or project.index_load.tokens > workspace.settings.budget.index:
        yield "Shrink the index, which is too large: dreamcheck fix"
    if brief.rotting:
        yield f"Fix {count(len(brief.rotting), 'finding')}: dreamcheck fix"
    if pending:
        yield f"Decide {count(pending, 'proposal')}: dreamcheck review"
    if brief.sessions and not brief.dreams:
        yield f"Learn from {count(brief.sessions, 'session')}: dreamcheck dream"
    if brief.never_used:
        yield "Give unread facts better descriptions, or forget them: dreamcheck check --deep"


def brief(directory: Path, days: int) -> Brief:
    """Returns what was learned, what went stale and what it cost, from the journal, the queue and the logs."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        project, db, start = workspace.project, workspace.db, clock.now(-days)
        ingest.catch_up(project, db)
        take_snapshot(workspace)
        sessions = queries.count_sessions(db, after=start)
        dreams = [dream for dream in record.read_log(project) if (dream.marker.timestamp or "") > start]
        calls = [call for call in client.logged_calls(db) if call.at > start]
        findings = current_findings(workspace, CheckScope()).reported
        decided = queue.with_status(db, "accepted", "rejected", "acknowledged", "expired")
        result = Brief(
            since=start,
            sessions=sessions,
            dreams=len(dreams),
            learned=list(_learned(workspace, start)),
            decided=dict(Counter(p.status for p in decided if p.since > start and p.cycle)),
            rotting=[
                BriefItem(f"{project.display_path(f.file)}:{f.line}", f.message) for f in findings if f.kind != "unused"
            ],
            never_used=_never_used(workspace, start) if sessions else [],
            delivered=_counts(workspace, deliveries.GIVEN, start),
            guards_fired=_counts(workspace, deliveries.FIRED, start),
            cost=BriefCost(
                tokens_per_session=project.cost.total,
                index_growth=project.cost.of("index") - dreams[0].budget.index.before_tokens if dreams else None,
                model_calls=len(calls),
                model_tokens=sum(call.input_tokens + call.output_tokens for call in calls),
                model_usd=sum(call.cost_usd or 0 for call in calls),
            ),
            notices=workspace.notices,
        )
        result.next = list(_advice(workspace, result))
        return result
