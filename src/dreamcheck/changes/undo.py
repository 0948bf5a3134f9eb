"""Stepping back through the journal."""

from dreamcheck import fs
from dreamcheck.changes import journal, queue, tombstones
from dreamcheck.changes.draft import Draft
from dreamcheck.changes.journal import Change
from dreamcheck.changes.revert import revert_step
from dreamcheck.changes.transaction import transaction
from dreamcheck.errors import DreamcheckError, Refused, ambiguous
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace


def _chosen(workspace: Workspace, prefix: str | None) -> list[Change]:
    """The changes that an id means, newest first: one change, or all of a dream or a batch."""
    every = journal.changes(workspace.db)[::-1]
    done = [change for change in every if change.status == "done"]
    if prefix is None:
        if not done:
            raise Refused("there is nothing to undo")
        return [change for change in done if change.batch == done[0].batch]
    every += journal.external(workspace.db)[::-1]
    done += [change for change in every if change.status == "external"]
    ids = {
        id
        for c in every
        if c.status != "undo"
        for id in (c.id, c.batch, c.proposal)
        if prefix and id.startswith(prefix)
    }
    if len(ids) > 1:
        raise ambiguous(prefix, sorted(ids))
    if not ids:
        raise DreamcheckError(f"{prefix} is no change; `dreamcheck log` shows the ids")
    if found := [change for change in done if ids & {change.id, change.batch, change.proposal}]:
        return found
    raise Refused(f"{prefix} has already been undone")


def undo(workspace: Workspace, prefix: str | None) -> list[Change]:
    """Reverses the changes together, or refuses and reverses none."""
    db = workspace.db
    with transaction(workspace) as tx:
        chosen = _chosen(workspace, prefix)
        steps = [step for change in chosen for step in reversed(journal.steps(db, change))]

        def plan() -> Draft:
            draft = Draft(workspace.project)
            for step in steps:
                file = draft.read(step.path)
                current = None if file is None else file.encode()
                earlier = revert_step(step, current)
                mtime = step.before_mtime if earlier == step.before else step.path.stat().st_mtime_ns
                draft.restore(step.path, None if earlier is None else TextFile.decode(earlier), mtime, step.mode)
            return draft

        def settle(reversal: Change) -> None:
            journal.set_status(db, reversal, "undo")
            for change in chosen:
                journal.set_status(db, change, "reverted" if change.status == "external" else "undone")
                if proposal := queue.get(db, change.proposal):
                    proposal.was_undone = True
                    queue.set_status(db, proposal, "pending" if proposal.cycle else "closed")
                    if proposal.forgets:
                        tombstones.lift(db, proposal.forgets)

        tx.commit(plan, f"undid {', '.join(change.id for change in chosen)}", journal.new_id(), then=settle)
        for step in steps:
            fs.remove_empty_folders(step.path, step.new_folders)
    return chosen
