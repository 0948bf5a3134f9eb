"""The week in review, from the journal, the queue, history and the ledger."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.actions.opening import opened
from dreamcheck.changes import journal, proposal, queue, writer
from dreamcheck.changes.context import Context
from dreamcheck.curate import audit, removals, repairs
from dreamcheck.dream import cycle_log
from dreamcheck.errors import count
from dreamcheck.history import queries, reading, usage
from dreamcheck.models import ledger

_LEARNING = (
    proposal.NEW_FACT,
    proposal.CORRECTION,
    proposal.PULL,
    proposal.MERGE,
    proposal.IDENTITY,
    proposal.OBSERVATION,
)


class Item(Struct):
    name: str
    detail: str


class Cost(Struct):
    tokens_per_session: int
    index_growth: int | None  # In tokens, since the first dream of the period.
    model_calls: int
    model_tokens: int
    model_usd: float


class Brief(Struct, kw_only=True):
    since: str
    sessions: int
    dreams: int
    learned: list[Item]
    decided: dict[str, int]  # Proposals, by what became of them.
    rotting: list[Item]
    never_used: list[Item]
    cost: Cost
    next: list[str] = []
    notices: list[str]


def _learned(context: Context, start: str) -> Iterator[Item]:
    for change in journal.changes(context.db):
        found = queue.get(context.db, change.proposal) if change.at > start and change.status == "done" else None
        if found and found.kind in _LEARNING:
            yield Item(found.name, found.reason)


def _never_used(context: Context, start: str) -> list[Item]:
    """Facts that were there all week, and that no session in history has read. Preferences need no reading."""
    project = context.project
    used = usage.last_uses(context.db, project.memory_dir)
    idle = (fact for fact in project.store.facts if not fact.is_preference and fact.name not in used)
    written = sorted((clock.iso(fact.written_at), fact.name) for fact in idle)
    return [Item(name, f"written {at[:10]}") for at, name in written if at < start]


def _advice(context: Context, brief: Brief) -> Iterator[str]:
    project, pending = context.project, len(queue.with_status(context.db, "pending"))
    if removed := [found for found in removals.propose(context) if not queue.is_rejected(context.db, found.id)]:
        yield f"Another program removed {count(len(removed), 'fact')}: dreamcheck log --external"
    if project.index_load.cut or project.index_load.tokens > context.settings.budget.index:
        yield "The index is too large, and a dream offers a plan: dreamcheck dream"
    if brief.rotting:
        yield f"Mend {count(len(brief.rotting), 'finding')}: dreamcheck check --fix"
    if pending:
        yield f"Decide {count(pending, 'proposal')}: dreamcheck review"
    if brief.sessions and not brief.dreams:
        yield f"Learn from {count(brief.sessions, 'session')}: dreamcheck dream"
    if brief.never_used:
        yield "Give unread facts better cues, or forget them: dreamcheck check --deep"


def brief(directory: Path, days: int) -> Brief:
    with opened(directory, "work") as context:
        project, db, start = context.project, context.db, clock.now(-days)
        reading.catch_up(project, db)
        writer.take_snapshot(context)
        sessions = queries.count_sessions(db, after=start)
        dreams = [record for record in cycle_log.read(project) if (record.marker.timestamp or "") > start]
        calls = [call for call in ledger.calls(db) if call.at > start]
        findings = audit.as_the_queue_has_it(context, repairs.survey_all(context)).findings
        decided = queue.with_status(db, "accepted", "rejected", "acknowledged", "expired")
        result = Brief(
            since=start,
            sessions=sessions,
            dreams=len(dreams),
            learned=list(_learned(context, start)),
            decided=dict(Counter(found.status for found in decided if found.since > start and found.cycle)),
            rotting=[Item(f"{project.shown(f.file)}:{f.line}", f.message) for f in findings if f.kind != "unused"],
            never_used=_never_used(context, start) if sessions else [],
            cost=Cost(
                tokens_per_session=project.loaded_tokens,
                index_growth=project.index_load.tokens - dreams[0].budget.index.before_tokens if dreams else None,
                model_calls=len(calls),
                model_tokens=sum(call.input_tokens + call.output_tokens for call in calls),
                model_usd=sum(call.cost_usd or 0 for call in calls),
            ),
            notices=context.notices,
        )
        result.next = list(_advice(context, result))
        return result
