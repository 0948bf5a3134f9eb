"""The one writer. A change is journaled, staged in full, and only then put in place.

Whatever stops it on the way, the journal holds what is needed to roll it back, and the next run does.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dreamcheck import clock
from dreamcheck.changes import files, journal, outside
from dreamcheck.changes.context import Context
from dreamcheck.changes.draft import Draft, Step
from dreamcheck.changes.journal import Change
from dreamcheck.changes.reverse import reverse
from dreamcheck.errors import Conflict
from dreamcheck.notes.store import ARCHIVE
from dreamcheck.state import database

_ATTEMPTS = 10


class _Overtaken(Conflict):
    """The client, which takes no lock of ours, wrote a file between our reading and replacing it."""


@contextmanager
def locked(context: Context) -> Iterator[None]:
    """Excludes other writers, and starts from whole changes and freshly read notes."""
    with database.lock("writer"):
        for change in journal.unfinished(context.db):
            _roll_back(context, change)
            context.notices.add(f"rolled back a change that was interrupted: {change.summary}")
        context.project.reread()
        outside.record(context)
        try:
            yield
        finally:
            context.project.reread()


def take_snapshot(context: Context) -> None:
    """Records what others have done to the store."""
    if context.db.is_kept:
        with locked(context):
            pass
    else:
        outside.record(context)


def recover(context: Context) -> None:
    if journal.unfinished(context.db):
        with locked(context):
            pass


def commit(
    context: Context,
    plan: Callable[[], Draft],
    summary: str,
    batch: str,
    proposal: str = "",
    then: Callable[[Change], None] = lambda _: None,
) -> Change:
    """Writes what `plan` drafts. `then` runs in the transaction that completes it. Needs the lock."""
    attempts = 0
    while True:
        steps = plan().steps()
        change = Change(journal.new_id(), batch, proposal, summary, clock.now(), "started")
        journal.start(context.db, change, steps)
        try:
            _put_in_place(steps)
            with context.db.transaction():
                journal.set_status(context.db, change, "done")
                outside.absorb(context, steps)
                then(change)
            return change
        except BaseException as error:
            _roll_back(context, change, quietly=True)
            attempts += 1
            if not isinstance(error, _Overtaken) or attempts == _ATTEMPTS:
                raise


def _put_in_place(steps: list[Step]) -> None:
    # A full disk or a read-only folder shows here, while every note is still untouched.
    for step in steps:
        files.require_writable(step.path)
        if step.after is not None:
            files.stage(step.path, step.after, step.after_mtime, step.mode)
    for step in steps:
        with files.watched(step.path) as current:
            if current != step.before:
                raise _Overtaken(f"{step.path}: another program keeps changing it")
            files.publish(step.path, remove=step.after is None)


def _roll_back(context: Context, change: Change, quietly: bool = False) -> None:
    in_doubt = False
    for step in reversed(journal.steps(context.db, change)):
        if in_doubt and step.path.parent.name == ARCHIVE:
            continue  # The archived copy may be the only one left.
        # Anything else that is staged was left by a roll-back that was itself cut short.
        never_published = step.after is not None and files.read(files.staging_path(step.path)) == step.after
        try:
            with files.watched(step.path) as current:
                if not never_published and (earlier := reverse(step, current)) != current:
                    files.write(step.path, earlier, step.before_mtime, step.mode)
        except Conflict:
            in_doubt = True
            if not quietly:
                context.notices.add(f"{step.path}: was edited after an interrupted change, and is left as it is")
        files.unstage(step.path)
        files.remove_empty_folders(step.path, step.new_folders)
    journal.discard(context.db, change)
