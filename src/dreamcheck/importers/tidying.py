"""Proposals about facts that another tool left in this project's own store."""

from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Edit, Put
from dreamcheck.changes.proposal import Proposal
from dreamcheck.notes import sharing
from dreamcheck.notes.fact import Fact


def _proposal(context: Context, found: Fact, reason: str, planned: list[Edit]) -> Proposal:
    return Proposal(
        id=queue.id_for(context, proposal.TIDY, found.path, sharing.revision(found), reason),
        kind=proposal.TIDY,
        name=found.name,
        reason=reason,
        value=proposal.WEAK,
        edits=planned,
    )


def new_cue(context: Context, found: Fact, cue: str) -> Proposal:
    planned = edits.new_cue(context.project, found, found.get("name") or found.name, cue)
    return _proposal(context, found, f'its cue says nothing of it; make that "{cue}"', planned)


def retirement(context: Context, found: Fact, status: str) -> Proposal:
    reason = f"consolidate-memory has it as {status}, and its file is still in the store; archive it"
    return _proposal(context, found, reason, edits.archiving(context.project, found.note))


def ownership(context: Context, found: Fact, fields: dict[str, str]) -> Proposal:
    """The global store has no domains, so here such a copy would be an orphan, or be offered to every project."""
    fields = fields | {"scope": "project-local"}
    put = Put(str(found.path), sharing.revision(found), found.description, found.note.body, fields)
    return _proposal(context, found, f"a copy from the domain {fields['domain']}; make it this project's own", [put])
