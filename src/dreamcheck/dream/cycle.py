"""A dream that has begun and not finished. It is stored, so that an agent or a killed run can go on with it.

When a model may look over the whole store, and what it has judged already.
"""

from typing import Any

import msgspec
from msgspec import Struct

from dreamcheck import clock
from dreamcheck.changes import gate, queue
from dreamcheck.changes.proposal import OPEN, Candidate, GateRejection, Proposal, Rigor
from dreamcheck.db.database import Database
from dreamcheck.dream.record import Record, RecordEntry
from dreamcheck.notes import fact
from dreamcheck.redact import redact
from dreamcheck.workspace import Workspace


class Task(Struct):
    id: str
    kind: str
    input: dict[str, Any]
    answered: bool = False


class Cycle(Struct):
    record: Record
    head: str = ""  # Commits are gathered up to here.
    override: Rigor | None = None
    proposals: list[str] = []
    due: list[str] = []  # Facts to be looked at again, oldest first.
    tasks: list[Task] = []
    planned: list[str] = []  # The kinds of sweep task that have had their turn.
    sessions: list[str] = []  # Those that a back end is still to give an account of.
    is_sweep: bool = False
    is_forced: bool = False  # The sweep was asked for, so it spares no fact for being new.

    @property
    def id(self) -> str:
        return self.record.cycle_id

    def rigor(self, more_candidates: int = 0) -> Rigor:
        return self.override or self.record.suggested_rigor(more_candidates)

    def adopt(self, proposal: Proposal) -> None:
        if proposal.id not in self.proposals:
            self.proposals.append(proposal.id)

    def offer(self, db: Database, proposal: Proposal) -> None:
        """Queues a proposal, as this dream's if it is new to the user."""
        proposal.cycle = self.id
        if queue.offer(db, proposal):
            self.adopt(proposal)

    def replace_kinds(self, db: Database, kinds: tuple[str, ...], current: list[Proposal]) -> None:
        """Offers these, and closes the other open proposals of their kinds."""
        for proposal in current:
            proposal.cycle = self.id
        for proposal in queue.replace_kinds(db, kinds, current):
            self.adopt(proposal)

    def skip(self, name: str, reason: str, citation: str = "") -> None:
        entry = RecordEntry(
            "skipped", scope="project-local", name=redact(name), reason=redact(reason), citation=citation
        )
        if entry not in self.record.entries:
            self.record.entries.append(entry)

    def consider(self, workspace: Workspace, candidate: Candidate, more_candidates: int = 1) -> Proposal:
        """Sends a candidate through the gate. If that raises Turned, the record says why."""
        try:
            proposal, is_new = gate.propose(workspace, candidate, self.id, self.rigor(more_candidates))
        except GateRejection as error:
            turn = next((item.turn for item in candidate.evidence if item.turn), "")
            self.skip(fact.name_for(redact(candidate.text)), str(error), redact(turn))
            raise
        if is_new:
            self.adopt(proposal)
            self.record.scope.session_candidates += 1
        return proposal

    def save(self, db: Database) -> None:
        """Also stamps its proposals with the rigor so far, which holds whenever they are accepted."""
        for proposal in queue.with_status(db, *OPEN):
            if (self.override or proposal.id in self.proposals) and proposal.rigor != self.rigor():
                proposal.rigor = self.rigor()
                queue.save(db, proposal)
        db.run("REPLACE INTO open_cycles VALUES (:project, :data)", data=msgspec.json.encode(self).decode())


def current(db: Database) -> Cycle | None:
    data = db.one("SELECT data FROM open_cycles WHERE project = :project")
    return msgspec.json.decode(data, type=Cycle) if data else None


def close(db: Database) -> None:
    db.run("DELETE FROM open_cycles WHERE project = :project")


def _is_due(workspace: Workspace, by_model: bool) -> bool:
    last = workspace.db.one("SELECT max(at) FROM sweeps WHERE project = :project AND by_model >= :by", by=by_model)
    return (last or "") <= clock.now(-workspace.settings.audit.sweep_days)


def _record(db: Database, by_model: bool) -> None:
    db.run("INSERT INTO sweeps VALUES (:project, :at, :by_model)", at=clock.now(), by_model=by_model)


def sweep_is_active(workspace: Workspace, cycle: Cycle, kind: str) -> bool:
    """Whether a kind of task is to be planned now. That is so at most once in a dream."""
    if kind in cycle.planned:
        return False
    cycle.planned.append(kind)
    return not workspace.project.shares_store and (
        cycle.is_sweep or cycle.is_forced or _is_due(workspace, by_model=True)
    )


def start_sweep(workspace: Workspace, cycle: Cycle) -> None:
    """Before the first question, so that a sweep that keeps failing is not tried in every dream."""
    if not cycle.is_sweep:
        cycle.is_sweep = True
        _record(workspace.db, by_model=True)


def make_sweep_due(db: Database) -> None:
    db.run("UPDATE sweeps SET by_model = 0 WHERE project = :project")


def record_rule_sweep(workspace: Workspace) -> None:
    """With no model, a week's first complete scan counts as its sweep."""
    if _is_due(workspace, by_model=False):
        _record(workspace.db, by_model=False)


def left_waiting(db: Database) -> list[Proposal]:
    """Findings that two sweeps have come and gone over, not counting the one that found them."""
    times = [at for (at,) in db.run("SELECT at FROM sweeps WHERE project = :project")]
    found = (proposal for proposal in queue.with_status(db, "pending") if proposal.findings)
    return [p for p in found if len({at[:10] for at in times if at[:10] > p.since[:10]}) >= 2]


def judged(db: Database) -> dict[str, str]:
    return dict(db.run("SELECT key, at FROM judged WHERE project = :project").fetchall())


def mark_judged(db: Database, key: str) -> None:
    db.run("REPLACE INTO judged VALUES (:project, :key, :at)", key=key, at=clock.now())
