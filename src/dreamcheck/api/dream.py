"""`dream`: runs a whole dream, or the three steps in which an agent drives it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from dreamcheck.api import check, sitting
from dreamcheck.audit.statements import StatementCounts, count_statements
from dreamcheck.changes import journal, queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.dream import metrics, phases, runner
from dreamcheck.dream.cycle import CHECK_PREFIX, Cycle, open_check, open_cycle
from dreamcheck.dream.phases import Override
from dreamcheck.dream.record import ProposalEntry, Record, Uncovered
from dreamcheck.dream.runner import OpenTask, TaskKindInfo
from dreamcheck.dream.tasks import KINDS, pages
from dreamcheck.dream.tasks.base import AnswerResult
from dreamcheck.errors import DreamcheckError
from dreamcheck.learn import signals
from dreamcheck.text import one_line
from dreamcheck.workspace import Workspace

_ROOM_BESIDE_A_PAGE = 4000
_MAX_LISTED = 30


class DreamResult(NamedTuple):
    record: Record
    notices: list[str]


class Packet(Struct, kw_only=True):
    """What `dream begin` and `dream submit` print for the agent: the open tasks, and the proposals so far."""

    cycle_id: str
    rigor: str
    narrate: bool
    verdicts: list[AnswerResult] = []
    tasks: list[OpenTask]
    kinds: dict[str, TaskKindInfo]
    signals_waiting: int  # Those that did not fit, and wait for the next dream.
    uncovered: list[Uncovered] = []
    proposals: list[ProposalEntry]
    pending: int
    statements: StatementCounts
    next: str
    notices: list[str]


class CheckPacket(Struct, kw_only=True):
    """What `dream begin --check` prints, and `dream submit` for its answers: one page of statements at a time."""

    verdicts: list[AnswerResult] = []
    tasks: list[OpenTask]
    instructions: str  # Only in the first packet.
    statements: StatementCounts
    found_by_rules: list[str]  # Only in the last packet: the false statements that needed no model.
    notices: list[str]


def dream(
    directory: Path,
    yes: bool = False,
    dry_run: bool = False,
    override: Override | None = None,
    reviewer: sitting.Reviewer | None = None,
    backend: str | None = None,
) -> DreamResult:
    """Runs a dream from start to end. A dry run takes the same path on a copy of the database."""
    with open_workspace(directory, Mode.DRY_RUN if dry_run else Mode.WRITE) as workspace:
        cycle = phases.begin(workspace, override)
        backend = backend or workspace.settings.backend.name
        if backend != "none" and dry_run:
            workspace.notices.add("a dry run calls no model, so this shows what rules alone would propose")
        elif backend != "none":
            runner.answer_tasks(workspace, cycle, backend)
        if yes and not dry_run:
            phases.accept_safe(workspace, cycle)
        elif reviewer and not dry_run:
            sitting.review_pending(workspace, reviewer)
        return DreamResult(phases.finish(workspace, cycle), workspace.notices)


def _with_one_page(tasks: list[OpenTask]) -> list[OpenTask]:
    """Keeps a packet short: it gets one page of statements, or none while the other tasks are long."""
    others = [task for task in tasks if task.kind != pages.KIND]
    has_room = len(msgspec.json.encode(others)) < _ROOM_BESIDE_A_PAGE
    return others + [task for task in tasks if task.kind == pages.KIND and has_room][:1]


def _check_packet(workspace: Workspace, cycle: Cycle, verdicts: list[AnswerResult]) -> CheckPacket:
    tasks = runner.open_tasks(workspace, cycle, [pages.KIND])[:1]
    cycle.save(workspace.db)
    run = pages.checked_run(workspace, cycle)
    proved = [f for f in run.findings if f.is_stale and f.checked_by == "code" and f.correction is None and not tasks]
    false = [f"{workspace.project.display_path(f.file)}:{f.line}: {one_line(f.message, 120)}" for f in proved]
    return CheckPacket(
        verdicts=verdicts,
        tasks=tasks,
        instructions="" if verdicts or not tasks else KINDS[pages.KIND].instructions,
        statements=count_statements(workspace, run),
        found_by_rules=[
            *false[:_MAX_LISTED],
            *([f"and {len(false) - _MAX_LISTED} more"] if len(false) > _MAX_LISTED else []),
        ],
        notices=workspace.notices,
    )


def _packet(workspace: Workspace, cycle: Cycle, verdicts: list[AnswerResult]) -> Packet:
    tasks = _with_one_page(runner.open_tasks(workspace, cycle))
    cycle.save(workspace.db)
    pending = queue.with_status(workspace.db, "pending")
    offered = {signal["id"] for task in tasks for signal in task.input.get("signals", ())}
    answer = 'answer with `dreamcheck dream submit`: {"answers": [{"task": ID, "answer": {...}}]}'
    close = "`dreamcheck review accept ID` for what the user accepts, then `dreamcheck dream finish`"
    return Packet(
        cycle_id=cycle.id,
        rigor=cycle.rigor(),
        narrate=workspace.settings.dream.narrate,
        verdicts=verdicts,
        tasks=tasks,
        kinds=runner.describe_kinds(tasks),
        signals_waiting=max(0, signals.count(workspace.db, signals.UNHANDLED) - len(offered)),
        proposals=[ProposalEntry.from_proposal(proposal) for proposal in pending[: workspace.settings.review.limit]],
        pending=len(pending),
        statements=count_statements(workspace, pages.checked_run(workspace, cycle)),
        next=answer if tasks else close,
        notices=workspace.notices,
    )


def _open_cycle(workspace: Workspace) -> Cycle:
    cycle = open_cycle(workspace.db)
    if cycle is None:
        raise DreamcheckError("no dream is open; start one with `dreamcheck dream begin`")
    return cycle


def begin(directory: Path, override: Override | None = None) -> Packet:
    """Opens a dream, or goes on with the open one, and returns its tasks."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        phases.begin(workspace, override)
        with workspace.db.transaction():
            return _packet(workspace, _open_cycle(workspace), [])


def begin_check(directory: Path, files: Iterable[str]) -> CheckPacket:
    """Returns the first page of the statements that have no verdict, in these notes or in all."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        notes = [str(check.named_note(workspace.project, file)) for file in files]
        return _check_packet(workspace, Cycle(Record(cycle_id=journal.new_id()), checked_notes=notes), [])


def submit(directory: Path, text: str, where: str) -> Packet | CheckPacket:
    """Checks and applies an agent's answers, and returns the tasks that remain."""
    submission = runner.parse_submission(text, where)
    # One transaction, since subagents may submit at the same moment.
    with open_workspace(directory, Mode.WRITE) as workspace, workspace.db.transaction():
        is_for_check = any(answer.task.startswith(f"{CHECK_PREFIX}-") for answer in submission.answers)
        if is_for_check and (cycle := open_check(workspace.db)):
            return _check_packet(workspace, cycle, runner.apply_submission(workspace, cycle, submission))
        cycle = _open_cycle(workspace)
        verdicts = runner.apply_submission(workspace, cycle, submission)
        result = _packet(workspace, cycle, verdicts)
        if cycle.rigor() == "HEAVY" and not any(task.kind == "curate" for task in result.tasks):
            result.uncovered = metrics.uncovered_signals(workspace)[0]
        return result


def finish(directory: Path, yes: bool = False) -> DreamResult:
    """Closes the open dream and records it."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        cycle = _open_cycle(workspace)
        if yes:
            phases.accept_safe(workspace, cycle)
        return DreamResult(phases.finish(workspace, cycle), workspace.notices)
