"""From a candidate to its place in the queue, beside the candidates that already wait there."""

from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.changes import gate, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, PULL, Candidate, Proposal, Rigor, Turned
from dreamcheck.notes import fact
from dreamcheck.notes.fact import PREFERENCES
from dreamcheck.search.gist import gist


class Intake(NamedTuple):
    proposal: Proposal
    is_new: bool


def propose(context: Context, candidate: Candidate, cycle: str, rigor: Rigor | None) -> Intake:
    """Raises Turned if the gate does."""
    candidate = gate.screen(context, candidate)
    new = gist(candidate.text)
    for waiting in queue.with_status(context.db, *OPEN) if not candidate.revises else ():
        old = waiting.candidate
        if waiting.kind == PULL and gist(fact.cue_for(waiting.wording)).covers(new):
            raise Turned("duplicate", f"the shared fact {waiting.name} says this, and waits to be pulled")
        if old is None or old.revises:
            continue
        if old.target == candidate.target and (old.text == candidate.text or gist(old.text).covers(new)):
            if old.checked_by or not candidate.checked_by:
                return Intake(_reinforced(context, waiting, old, candidate), is_new=False)
            waiting.reason = "the same has been proposed again, with proof"
            queue.set_status(context.db, waiting, "closed")
        elif candidate.said_at and old.said_at and new.opposes(gist(old.text), old.type in PREFERENCES):
            if old.said_at > candidate.said_at:
                raise Turned("duplicate", f'later you said "{old.text}"')
            waiting.reason = f'later you said "{candidate.text}"'
            queue.set_status(context.db, waiting, "closed")
    proposal = gate.place(context, candidate, rigor)
    proposal.cycle = cycle
    return Intake(proposal, queue.offer(context.db, proposal))


def _reinforced(context: Context, waiting: Proposal, old: Candidate, again: Candidate) -> Proposal:
    """Adds what another source says to a waiting proposal. A source counts once."""
    known = {item.source for item in old.evidence}
    added = [item for item in again.evidence if item.source not in known]
    needs_review = old.needs_review and (again.needs_review or old.by == "model")
    if added or needs_review != old.needs_review:
        evidence = [*old.evidence[:2], *added][:3] if added else old.evidence
        merged = gate.place(context, replace(old, evidence=evidence, needs_review=needs_review), waiting.rigor)
        queue.offer(context.db, replace(merged, id=waiting.id))
    return queue.get(context.db, waiting.id) or waiting
