"""Queuing what rules can learn from a session that is ending, so that it need not wait for a dream."""

from contextlib import suppress
from pathlib import Path

from dreamcheck.actions.opening import opened
from dreamcheck.changes import decisions, intake, journal, queue, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Turned
from dreamcheck.gather import capture, rules, signals
from dreamcheck.gather.collect import collect
from dreamcheck.history import queries, reading
from dreamcheck.state import recovery


def snapshot(directory: Path) -> None:
    with opened(directory, "look") as context:
        if not context.project.memory_enabled or not context.project.memory_dir.is_dir():
            return
    with opened(directory, "work") as context:
        writer.take_snapshot(context)


def _take_away(context: Context, batch: str) -> None:
    sessions, backend = capture.capture(context), context.settings.backend.name
    if context.settings.hooks.use_backend and backend != "none":
        from dreamcheck.dream import unattended

        # Only the session that has just ended, and not every earlier one that a first run has read.
        latest = queries.latest_session(context.db)
        unattended.answer_apart(context, backend, ("session",), sessions & {latest})
    with context.db.transaction():
        for candidate in capture.durable(context):
            with suppress(Turned):
                intake.propose(context, candidate, batch, None)


def gather(directory: Path) -> str | None:
    """Returns the notice on what is kept, if this was the first time that any session was read."""
    with opened(directory, "look") as context:
        project = context.project
        if not context.settings.hooks.gather or not project.memory_enabled or not project.transcripts():
            return None
    with opened(directory, "work") as context:
        db, batch, offered = context.db, journal.new_id(), []
        collect(context, [])
        with db.transaction():
            for signal in sorted(signals.best(db, ["new"], "human"), key=lambda signal: signal.at):
                candidates = rules.candidates(signal)
                for candidate in candidates:
                    with suppress(Turned):
                        offered.append(intake.propose(context, candidate, batch, None).proposal.id)
                if rules.is_exhausted(signal, candidates):
                    signals.mark(db, [signal.id], "done")
        _take_away(context, batch)
        if context.settings.hooks.auto_accept:
            decisions.accept_safe(context, [p for p in queue.with_status(db, "pending") if p.id in offered], batch)
        recovery.back_up(db, unless_newer_than_days=1)
        return next((notice for notice in context.notices if notice.startswith(reading.FIRST_NOTICE)), None)
