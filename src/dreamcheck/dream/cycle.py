"""The state that dreams keep in the database: the open dream, when sweeps ran, and what they have judged.

A sweep is the part of a dream, once a week by default, in which a model reads over the whole store.
"""

from typing import Any

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.changes import gate, queue
from dreamcheck.changes.proposal import OPEN, Candidate, GateRejection, Proposal, Rigor
from dreamcheck.db import json_column
from dreamcheck.db.database import Database
from dreamcheck.dream.record import Record, RecordEntry
from dreamcheck.notes import fact
from dreamcheck.redact import redact
from dreamcheck.workspace import Workspace

CHECK_PREFIX = "check"  # The ids of a check's tasks differ from a dream's, since both may be open at once.


class Task(Struct):
    """A question for a model. Its `kind` is a key of `tasks.KINDS`."""

    id: str
    kind: str
    input: dict[str, Any]
    answered: bool = False


class Cycle(Struct):
    """A dream that has begun and not finished. It is stored, so that a later process can continue it."""

    record: Record
    head: str = ""  # Commits are gathered up to here.
    override: Rigor | None = None
    proposals: list[str] = []
    tasks: list[Task] = []
    planned: list[str] = []  # The kinds of task that are planned only once in a dream, and have been.
    sessions: list[str] = []  # The sessions that still need a `session` task.
    is_sweep: bool = False
    is_forced: bool = False  # The user asked for the sweep, so it includes new facts.
    # If set, this is no dream but a check of every statement: in these notes, or in all if the list is empty.
    checked_notes: list[str] | None = None
    is_terse: bool = False  # The agent remembers what it was shown, so no packet repeats any of it.
    shown: list[str] = []  # The tasks and kinds that were printed, and digests of the plan's entries and the notices.
    due: list[str] = []  # The tasks of the latest page. A terse dream prints the next page when all are answered.
    printed: int = 0  # Characters so far. Unless the dream is terse, only those of its tasks count, and each once.

    @property
    def id(self) -> str:
        return self.record.cycle_id

    @property
    def is_check(self) -> bool:
        return self.checked_notes is not None

    @property
    def was_curated(self) -> bool:
        """Tells whether a model has read episodes. What then waits is only those that are worth reading."""
        return any(task.kind == "curate" and task.answered for task in self.tasks)

    def add_task(self, kind: str, task_input: dict[str, Any], after: Task | None = None) -> None:
        prefix = CHECK_PREFIX if self.is_check and kind == "statements" else kind
        number = 1 + sum(task.kind == kind for task in self.tasks)
        place = self.tasks.index(after) + 1 if after else len(self.tasks)
        self.tasks.insert(place, Task(f"{prefix}-{number}", kind, task_input))

    def rigor(self, more_candidates: int = 0) -> Rigor:
        return self.override or self.record.suggested_rigor(more_candidates)

    def adopt(self, proposal: Proposal) -> None:
        if proposal.id not in self.proposals:
            self.proposals.append(proposal.id)

    def offer(self, db: Database, proposal: Proposal) -> None:
        """Queues a proposal, and counts it as this dream's if it is new to the user."""
        proposal.cycle = self.id
        if queue.offer(db, proposal):
            self.adopt(proposal)

    def replace_kinds(self, db: Database, kinds: tuple[str, ...], current: list[Proposal]) -> None:
        """Queues the `current` proposals, and closes the other open proposals of these kinds."""
        for proposal in current:
            proposal.cycle = self.id
        for proposal in queue.replace_kinds(db, kinds, current):
            self.adopt(proposal)

    def skip(self, name: str, reason: str, citation: str = "") -> None:
        name, reason = redact(name), redact(reason)
        entry = RecordEntry("skipped", scope="project-local", name=name, reason=reason, citation=citation)
        if entry not in self.record.entries:
            self.record.entries.append(entry)

    def consider(self, workspace: Workspace, candidate: Candidate, more_candidates: int = 1) -> Proposal:
        """Sends a candidate through the gate. A GateRejection is noted in the record, and raised again."""
        try:
            proposal, is_new = gate.propose(workspace, candidate, self.id, self.rigor(more_candidates))
        except GateRejection as error:
            turn = next((item.turn for item in candidate.evidence if item.turn), "")
            name = candidate.name if error.check in ("evidence", "claims") else ""  # Others may be about the name.
            self.skip(name or fact.name_for(redact(candidate.text)), str(error), redact(turn))
            raise
        if is_new:
            self.adopt(proposal)
            self.record.scope.session_candidates += 1
        return proposal

    def save(self, db: Database) -> None:
        """Stores the dream, and gives its proposals the rigor so far, which applies whenever they are accepted."""
        if self.is_check:
            db.run("REPLACE INTO open_checks VALUES (:project, :data)", data=json_column.encode(self))
            return
        for proposal in queue.with_status(db, *OPEN):
            if (self.override or proposal.id in self.proposals) and proposal.rigor != self.rigor():
                proposal.rigor = self.rigor()
                queue.save(db, proposal)
        db.run("REPLACE INTO open_cycles VALUES (:project, :data)", data=json_column.encode(self))


def open_cycle(db: Database) -> Cycle | None:
    data = db.one("SELECT data FROM open_cycles WHERE project = :project")
    return json_column.decode(data, Cycle) if data else None


def open_check(db: Database) -> Cycle | None:
    data = db.one("SELECT data FROM open_checks WHERE project = :project")
    return json_column.decode(data, Cycle) if data else None


def close(db: Database) -> None:
    db.run("DELETE FROM open_cycles WHERE project = :project")


def _sweep_is_due(workspace: Workspace, by_model: bool) -> bool:
    last = workspace.db.one("SELECT max(at) FROM sweeps WHERE project = :project AND by_model >= :by", by=by_model)
    return (last or "") <= clock.now(-workspace.settings.audit.sweep_days)


def _record_sweep(db: Database, by_model: bool) -> None:
    db.run("INSERT INTO sweeps VALUES (:project, :at, :by_model)", at=clock.now(), by_model=by_model)


def sweep_is_active(workspace: Workspace, cycle: Cycle, kind: str) -> bool:
    """Tells whether to plan this kind of sweep task now. It is true at most once for each kind in a dream."""
    if kind in cycle.planned:
        return False
    cycle.planned.append(kind)
    if workspace.project.shares_store:
        return False
    return cycle.is_sweep or cycle.is_forced or _sweep_is_due(workspace, by_model=True)


def start_sweep(workspace: Workspace, cycle: Cycle) -> None:
    """Records a sweep before its first task, so that one that keeps failing is not retried in every dream."""
    if not cycle.is_sweep:
        cycle.is_sweep = True
        _record_sweep(workspace.db, by_model=True)


def make_sweep_due(db: Database) -> None:
    db.run("UPDATE sweeps SET by_model = 0 WHERE project = :project")


def record_rule_sweep(workspace: Workspace) -> None:
    """Counts this dream as a sweep without a model, if no sweep of either sort has run lately."""
    if _sweep_is_due(workspace, by_model=False):
        _record_sweep(workspace.db, by_model=False)


def left_waiting(db: Database) -> list[Proposal]:
    """Returns the pending fixes that have waited through two sweeps, not counting the one that found them."""
    days = {at[:10] for (at,) in db.run("SELECT at FROM sweeps WHERE project = :project")}
    fixes = [proposal for proposal in queue.with_status(db, "pending") if proposal.findings]
    return [fix for fix in fixes if sum(day > fix.since[:10] for day in days) >= 2]


def judged(db: Database) -> dict[str, str]:
    """Returns when a model last judged each pair, by its key."""
    return dict(db.run("SELECT key, at FROM judged WHERE project = :project").fetchall())


def mark_judged(db: Database, key: str) -> None:
    db.run("REPLACE INTO judged VALUES (:project, :key, :at)", key=key, at=clock.now())
