"""Facts that another program removed from the store."""

from collections.abc import Iterator

from dreamcheck.changes import journal, outside, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Revive
from dreamcheck.changes.journal import Change
from dreamcheck.changes.proposal import Proposal
from dreamcheck.notes import fact
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.textfile import readable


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
    found = Fact.stored(store.folder / step.path.relative_to(store.folder.resolve()), step.before)
    file = found.note.file
    return Proposal(
        id=queue.id_for(context, proposal.REMOVED, change.id),
        kind=proposal.REMOVED,
        name=found.name,
        reason=f'a program removed "{fact.cue_for(found.statement)}"; accept to restore it, reject if it was meant',
        value=proposal.URGENT if found.is_preference else proposal.HIGH,
        edits=[
            Revive(
                str(found.path),
                readable(file.raw),
                file.encoding,
                file.mark,
                step.before_mtime,
                store.pointer_line(found),
            )
        ],
        declines=found.statement,
    )


def propose(context: Context) -> Iterator[Proposal]:
    """Each removal is asked about once."""
    latest = {change.summary: change for change in journal.external(context.db) if change.status == "external"}
    for found in filter(None, (restoring(context, change) for change in latest.values())):
        known = queue.get(context.db, found.id)
        if known is None or known.status != "accepted":
            yield found


def in_question(context: Context) -> set[str]:
    """The names of the removed files that the user has yet to decide on."""
    undecided = (found for found in propose(context) if not queue.is_rejected(context.db, found.id))
    return {edit.path.name for found in undecided for edit in found.edits}
