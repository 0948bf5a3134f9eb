"""Undoes changes from the journal."""

from dreamcheck import fs
from dreamcheck.changes import external, journal, queue
from dreamcheck.changes.draft import Draft
from dreamcheck.changes.journal import Change
from dreamcheck.changes.revert import revert_step
from dreamcheck.changes.transaction import transaction
from dreamcheck.errors import Conflict, DreamcheckError, Refused, ambiguous
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace


def _changes_for(workspace: Workspace, prefix: str | None) -> list[Change]:
    """Returns the change, dream or batch that an id means, newest change first. No id means the latest batch."""
    changes = journal.changes(workspace.db)[::-1]
    done = [change for change in changes if change.status == "done"]
    if prefix is None:
        if not done:
            raise Refused("there is nothing to undo")
        return [change for change in done if change.batch == done[0].batch]
    changes += journal.external(workspace.db)[::-1]
    done += [change for change in changes if change.status == "external"]
    known = {id for change in changes if change.status != "undo" for id in (change.id, change.batch, change.proposal)}
    ids = {id for id in known if prefix and id.startswith(prefix)}
    if len(ids) > 1:
        raise ambiguous(prefix, sorted(ids))
    if not ids:
        raise DreamcheckError(f"unknown change id: {prefix}; `dreamcheck log` shows the ids")
    if matching := [change for change in done if ids & {change.id, change.batch, change.proposal}]:
        return matching
    raise Refused(f"{prefix} has already been undone")


def undo(workspace: Workspace, prefix: str | None) -> list[Change]:
    """Undoes the changes that an id means, all together or not at all, and returns them."""
    db = workspace.db
    with transaction(workspace) as tx:
        chosen = _changes_for(workspace, prefix)
        steps = [step for change in chosen for step in reversed(journal.steps(db, change))]

        def plan() -> Draft:
            draft = Draft(workspace.project)
            for step in steps:
                file = draft.read(step.path)
                if file is None and step.after is not None and (moved := external.renamed_to(db, step.path)):
                    raise Conflict(f"{step.path}: has been renamed to {moved.name} since; rename it back to undo this")
                current = None if file is None else file.encode()
                earlier = revert_step(step, current)
                mtime = step.before_mtime if earlier == step.before else step.path.stat().st_mtime_ns
                draft.restore(step.path, None if earlier is None else TextFile.decode(earlier), mtime, step.mode)
            return draft

        def record_undo(reversal: Change) -> None:
            journal.set_status(db, reversal, "undo")
            for change in chosen:
                journal.set_status(db, change, "reverted" if change.status == "external" else "undone")
                if proposal := queue.get(db, change.proposal):
                    proposal.was_undone = True
                    queue.set_status(db, proposal, "pending" if proposal.cycle else "closed")
                    if proposal.forgets:
                        queue.lift_tombstones(db, proposal.forgets)

        tx.commit(plan, f"undid {', '.join(change.id for change in chosen)}", journal.new_id(), then=record_undo)
        for step in steps:
            fs.remove_empty_folders(step.path, step.new_folders)
        for change in (change for change in chosen if change.status == "reverted"):
            for step in journal.steps(db, change):
                external.note_if_redacted(workspace, step.path, step.before)
    return chosen
