"""A dream that has begun and not finished. It is stored, so that an agent or a killed run can go on with it."""

from typing import Any

import msgspec
from msgspec import Struct

from dreamcheck.changes import intake, journal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Candidate, Proposal, Rigor, Turned
from dreamcheck.dream.record import Entry, Record
from dreamcheck.notes import fact
from dreamcheck.redact import redact
from dreamcheck.state.database import Database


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
        entry = Entry("skipped", scope="project-local", name=redact(name), reason=redact(reason), citation=citation)
        if entry not in self.record.entries:
            self.record.entries.append(entry)

    def consider(self, context: Context, candidate: Candidate, more_candidates: int = 1) -> Proposal:
        """Sends a candidate through the gate. If that raises Turned, the record says why."""
        try:
            proposal, is_new = intake.propose(context, candidate, self.id, self.rigor(more_candidates))
        except Turned as error:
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


def batch(db: Database) -> str:
    """What is applied while a dream is open belongs to that dream."""
    cycle = current(db)
    return cycle.id if cycle else journal.new_id()


def close(db: Database) -> None:
    db.run("DELETE FROM open_cycles WHERE project = :project")
