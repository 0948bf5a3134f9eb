"""The pass in one go, or in the three steps that an agent takes."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dreamcheck.actions import review
from dreamcheck.actions.opening import opened
from dreamcheck.changes import queue
from dreamcheck.changes.context import Context
from dreamcheck.dream import cycle as cycles
from dreamcheck.dream import packet, phases, tally, unattended
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.packet import KindOfTask, OpenTask
from dreamcheck.dream.phases import Override
from dreamcheck.dream.record import Proposed, Record, Uncovered
from dreamcheck.dream.tasks.kind import Verdict
from dreamcheck.errors import DreamcheckError
from dreamcheck.gather import signals


class Dreamt(NamedTuple):
    record: Record
    notices: list[str]


class Packet(Struct, kw_only=True):
    cycle_id: str
    rigor: str
    narrate: bool
    verdicts: list[Verdict] = []
    tasks: list[OpenTask]
    kinds: dict[str, KindOfTask]
    signals_waiting: int  # Those that did not fit, and wait for the next dream.
    uncovered: list[Uncovered] = []
    proposals: list[Proposed]
    pending: int
    next: str
    notices: list[str]


def dream(
    directory: Path,
    yes: bool = False,
    dry_run: bool = False,
    override: Override | None = None,
    reviewer: review.Reviewer | None = None,
    backend: str | None = None,
) -> Dreamt:
    with opened(directory, "rehearse" if dry_run else "work") as context:
        cycle = phases.begin(context, override)
        backend = backend or context.settings.backend.name
        if backend != "none" and dry_run:
            context.notices.add("a dry run calls no model, so this shows what rules alone would propose")
        elif backend != "none":
            unattended.answer_tasks(context, cycle, backend)
        if yes and not dry_run:
            phases.accept_safe(context, cycle)
        elif reviewer and not dry_run:
            review.walk(context, reviewer)
        return Dreamt(phases.finish(context, cycle), context.notices)


def _packet(context: Context, cycle: Cycle) -> Packet:
    tasks = packet.open_tasks(context, cycle)
    cycle.save(context.db)
    pending = queue.with_status(context.db, "pending")
    offered = {signal["id"] for task in tasks for signal in task.input.get("signals", ())}
    answer = 'answer with `dreamcheck dream submit`: {"answers": [{"task": ID, "answer": {...}}]}'
    close = "`dreamcheck review accept ID` for what the user accepts, then `dreamcheck dream finish`"
    return Packet(
        cycle_id=cycle.id,
        rigor=cycle.rigor(),
        narrate=context.settings.dream.narrate,
        tasks=tasks,
        kinds=packet.describe(tasks),
        signals_waiting=max(0, signals.count(context.db, signals.UNHANDLED) - len(offered)),
        proposals=[Proposed.of(proposal) for proposal in pending[: context.settings.review.limit]],
        pending=len(pending),
        next=answer if tasks else close,
        notices=context.notices,
    )


def _open_cycle(context: Context) -> Cycle:
    cycle = cycles.current(context.db)
    if cycle is None:
        raise DreamcheckError("no dream is open; start one with `dreamcheck dream begin`")
    return cycle


def begin(directory: Path, override: Override | None = None) -> Packet:
    with opened(directory, "work") as context:
        phases.begin(context, override)
        with context.db.transaction():
            return _packet(context, _open_cycle(context))


def submit(directory: Path, text: str, where: str) -> Packet:
    submission = packet.parse(text, where)
    # One transaction, since subagents may submit at the same moment.
    with opened(directory, "work") as context, context.db.transaction():
        cycle = _open_cycle(context)
        verdicts = packet.take(context, cycle, submission)
        result = _packet(context, cycle)
        result.verdicts = verdicts
        if cycle.rigor() == "HEAVY" and not any(task.kind == "curate" for task in result.tasks):
            result.uncovered = tally.uncovered(context)[0]
        return result


def finish(directory: Path, yes: bool = False) -> Dreamt:
    with opened(directory, "work") as context:
        cycle = _open_cycle(context)
        if yes:
            phases.accept_safe(context, cycle)
        return Dreamt(phases.finish(context, cycle), context.notices)
