"""The one writer of notes. A change is journaled, staged in full, and only then put in place.

Whatever stops it on the way, the journal holds what is needed to roll it back, and the next run does. One lock covers
all stores: writes take milliseconds, and recovery need not know whose change it finds. The client takes no lock, so
each file is compared again just before its rename. A line appended in that last instant is carried over; a file that
is rewritten in it would be lost.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dreamcheck import clock, fs
from dreamcheck.changes import external, journal
from dreamcheck.changes.draft import Draft, FileStep
from dreamcheck.changes.journal import Change
from dreamcheck.changes.revert import revert_step
from dreamcheck.errors import Conflict
from dreamcheck.notes.store import ARCHIVE
from dreamcheck.workspace import Workspace

_MAX_ATTEMPTS = 10


class Transaction:
    """The right to change notes. Only `transaction()` creates one, and it is valid while that holds the lock."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def commit(
        self,
        plan: Callable[[], Draft],
        summary: str,
        batch: str,
        proposal: str = "",
        then: Callable[[Change], None] = lambda _: None,
    ) -> Change:
        """Writes the files that `plan` drafts, and returns the journaled change.

        `plan` is called again if a client writes one of the files meanwhile. `then` runs inside the database
        transaction that marks the change as done.
        """
        workspace = self.workspace
        attempts = 0
        while True:
            steps = plan().steps()
            change = Change(journal.new_id(), batch, proposal, summary, clock.now(), "started")
            journal.start(workspace.db, change, steps)
            try:
                _put_in_place(steps)
                with workspace.db.transaction():
                    journal.set_status(workspace.db, change, "done")
                    external.update_snapshot(workspace, steps)
                    then(change)
                return change
            except BaseException as error:
                _roll_back(workspace, change, quietly=True)
                attempts += 1
                if not isinstance(error, fs.ConcurrentWrite) or attempts == _MAX_ATTEMPTS:
                    raise


@contextmanager
def transaction(workspace: Workspace) -> Iterator[Transaction]:
    """Takes the lock that all writers share, rolls back interrupted changes, and reads the notes afresh."""
    with fs.lock("writer"):
        for change in journal.unfinished(workspace.db):
            _roll_back(workspace, change)
            workspace.notices.add(f"rolled back a change that was interrupted: {change.summary}")
        workspace.project.reread()
        external.record(workspace)
        try:
            yield Transaction(workspace)
        finally:
            workspace.project.reread()


def take_snapshot(workspace: Workspace) -> None:
    """Records what others have done to the store."""
    if workspace.db.is_persistent:
        with transaction(workspace):
            pass
    else:
        external.record(workspace)


def recover(workspace: Workspace) -> None:
    """Rolls back any change that was interrupted."""
    if journal.unfinished(workspace.db):
        with transaction(workspace):
            pass


def _put_in_place(steps: list[FileStep]) -> None:
    # A full disk or a read-only folder shows here, while every note is still untouched.
    for step in steps:
        fs.require_writable(step.path)
        if step.after is not None:
            fs.stage(step.path, step.after, step.after_mtime, step.mode)
    for step in steps:
        with fs.keeping_appends(step.path) as current:
            if current != step.before:
                raise fs.ConcurrentWrite(step.path)
            fs.publish(step.path, remove=step.after is None)


def _roll_back(workspace: Workspace, change: Change, quietly: bool = False) -> None:
    """Restores the files of an unfinished change, except those that have been edited since."""
    has_conflict = False
    for step in reversed(journal.steps(workspace.db, change)):
        if has_conflict and step.path.parent.name == ARCHIVE:
            continue  # The archived copy may be the only one left.
        # Anything else that is staged was left by a roll-back that was itself cut short.
        never_published = step.after is not None and fs.read(fs.staging_path(step.path)) == step.after
        try:
            with fs.keeping_appends(step.path) as current:
                is_torn = fs.is_half_overwritten(current or b"", step.before or b"", step.after or b"")
                written = step.after if is_torn else current
                if not never_published and (earlier := revert_step(step, written)) != current:
                    fs.write(step.path, earlier, step.before_mtime, step.mode)
        except Conflict:
            has_conflict = True
            if not quietly:
                workspace.notices.add(f"{step.path}: was edited after an interrupted change, and is left as it is")
        fs.unstage(step.path)
        fs.remove_empty_folders(step.path, step.new_folders)
    journal.discard(workspace.db, change)
