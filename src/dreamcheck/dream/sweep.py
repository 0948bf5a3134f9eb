"""When a model may look over the whole store, and what it has judged already."""

from dreamcheck import clock
from dreamcheck.changes import queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Proposal
from dreamcheck.dream.cycle import Cycle
from dreamcheck.state.database import Database


def _is_due(context: Context, by_model: bool) -> bool:
    last = context.db.one("SELECT max(at) FROM sweeps WHERE project = :project AND by_model >= :by", by=by_model)
    return (last or "") <= clock.now(-context.settings.audit.sweep_days)


def _record(db: Database, by_model: bool) -> None:
    db.run("INSERT INTO sweeps VALUES (:project, :at, :by_model)", at=clock.now(), by_model=by_model)


def takes_part(context: Context, cycle: Cycle, kind: str) -> bool:
    """Whether a kind of task is to be planned now. That is so at most once in a dream."""
    if kind in cycle.planned:
        return False
    cycle.planned.append(kind)
    return not context.project.shares_store and (cycle.is_sweep or cycle.is_forced or _is_due(context, by_model=True))


def start(context: Context, cycle: Cycle) -> None:
    """Before the first question, so that a sweep that keeps failing is not tried in every dream."""
    if not cycle.is_sweep:
        cycle.is_sweep = True
        _record(context.db, by_model=True)


def make_due(db: Database) -> None:
    db.run("UPDATE sweeps SET by_model = 0 WHERE project = :project")


def by_rules(context: Context) -> None:
    """With no model, a week's first complete scan counts as its sweep."""
    if _is_due(context, by_model=False):
        _record(context.db, by_model=False)


def left_waiting(db: Database) -> list[Proposal]:
    """Findings that two sweeps have come and gone over, not counting the one that found them."""
    times = [at for (at,) in db.run("SELECT at FROM sweeps WHERE project = :project")]
    found = (proposal for proposal in queue.with_status(db, "pending") if proposal.findings)
    return [p for p in found if len({at[:10] for at in times if at[:10] > p.since[:10]}) >= 2]


def judged(db: Database) -> dict[str, str]:
    return dict(db.run("SELECT key, at FROM judged WHERE project = :project").fetchall())


def mark_judged(db: Database, key: str) -> None:
    db.run("REPLACE INTO judged VALUES (:project, :key, :at)", key=key, at=clock.now())
