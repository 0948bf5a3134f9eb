"""Archiving one fact."""

from pathlib import Path

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.changes import decisions, edits, journal, queue, writer
from dreamcheck.changes.proposal import FORGET, NORMAL, Proposal
from dreamcheck.fleet.mirrors import Standing
from dreamcheck.notes import sharing


class Forgotten(Struct):
    name: str
    archived_as: str
    change: str
    notices: list[str]


def forget(directory: Path, name: str) -> Forgotten:
    with opened(directory, "work") as context, writer.locked(context):
        found = context.project.store.find(name)
        proposal = Proposal(
            id=queue.id_for(context, journal.new_id()),
            kind=FORGET,
            name=found.name,
            reason="you asked to forget it",
            value=NORMAL,
            edits=edits.archiving(context.project, found.note),
            forgets=found.statement,
        )
        shared = context.project.global_store.by_path.get(context.project.global_dir / found.path.name)
        if shared and sharing.is_mirror(found):
            proposal.edits.append(Standing(context).hold(shared.path, holds=False))
        change = decisions.apply(context, proposal, journal.new_id())
        copy = next(step.path for step in journal.steps(context.db, change) if step.before is None)
        return Forgotten(found.name, str(copy), change.id, context.notices)
