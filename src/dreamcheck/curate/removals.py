"""Facts that another program removed from the store."""

from collections.abc import Iterator

from dreamcheck.changes import journal, outside, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Create, Point
from dreamcheck.changes.journal import Change
from dreamcheck.changes.proposal import Proposal
from dreamcheck.notes import fact


def restoring(context: Context, change: Change) -> Proposal | None:
    """None unless the change removed a fact that is still gone."""
    store, step = context.project.store, outside.removed_fact(context.db, change)
    if (
        step is None
        or step.before is None
        or step.path.exists()
        or not step.path.is_relative_to(store.folder.resolve())
    ):
        return None
    found = outside.fact_in(store.folder / step.path.relative_to(store.folder.resolve()), step.before)
    return Proposal(
        id=queue.id_for(context, proposal.REMOVED, change.id),
        kind=proposal.REMOVED,
        name=found.name,
        reason=f'a program removed "{fact.cue_for(found.statement)}"; accept to restore it, reject if it was meant',
        value=proposal.URGENT if found.is_preference else proposal.HIGH,
        edits=[
            Create(str(found.path), found.note.file.text),
            Point(str(store.index_path), store.target(found.path), store.pointer_line(found), must_load=True),
        ],
        target=found.statement,
    )


def propose(context: Context) -> Iterator[Proposal]:
    """Each removal is asked about once."""
    latest = {change.summary: change for change in journal.external(context.db) if change.status == "external"}
    for found in filter(None, (restoring(context, change) for change in latest.values())):
        known = queue.get(context.db, found.id)
        if known is None or known.status != "accepted":
            yield found
