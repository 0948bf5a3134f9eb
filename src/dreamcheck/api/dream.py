"""`dream`: runs a whole dream, or the steps in which an agent drives it."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.api import check, sitting
from dreamcheck.api.review import proposal_view
from dreamcheck.audit.statements import StatementCounts, count_statements
from dreamcheck.changes import journal, queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import NEW_FACT, Proposal
from dreamcheck.dream import metrics, paging, phases, runner
from dreamcheck.dream.cycle import CHECK_PREFIX, Cycle, open_check, open_cycle
from dreamcheck.dream.phases import Override
from dreamcheck.dream.record import ProposalEntry, Record, Uncovered
from dreamcheck.dream.runner import OpenTask, TaskKindInfo
from dreamcheck.dream.tasks import KINDS, curate, pages
from dreamcheck.dream.tasks.base import AnswerResult
from dreamcheck.errors import DreamcheckError
from dreamcheck.learn import episodes
from dreamcheck.text import count, digest, first_few, one_line
from dreamcheck.workspace import Workspace

_MAX_LISTED, _MAX_BESIDE_TASKS = 30, 7
_VERDICTS_CHARS, _NOTICES_CHARS, _REASON_CHARS, _ECHO_CHARS = 6000, 1500, 1200, 30
_ANSWER = 'Answer with `dreamcheck dream submit`: {"answers": [{"task": ID, "answer": {...}}]}'
_CLOSE = "Run `dreamcheck review accept ID...` for what the user accepts, then `dreamcheck dream finish`."


class DreamResult(NamedTuple):
    record: Record
    notices: list[str]


class PlanEntry(ProposalEntry):
    tokens: int = 0  # What it adds to every session.


class Packet(Struct, kw_only=True):
    """What a step of a dream prints for the agent: the next tasks, or when none is left, the plan."""

    cycle_id: str
    rigor: str
    narrate: bool
    verdicts: list[AnswerResult] = []
    tasks: list[OpenTask] = []
    kinds: dict[str, TaskKindInfo] = {}
    signals_waiting: int = 0  # The episodes that did not fit, and wait for the next dream.
    uncovered: list[Uncovered] = []
    proposals: list[PlanEntry]
    pending: int
    statements: StatementCounts
    next: str
    notices: list[str] = []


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


def _fitted_verdicts(workspace: Workspace, cycle: Cycle, verdicts: list[AnswerResult]) -> list[AnswerResult]:
    if cycle.is_terse or paging.size(verdicts) > _VERDICTS_CHARS:  # The agent knows what it has just written.
        single = {task.id for task in cycle.tasks if task.kind == "verify"}  # Its id says which fact it is about.
        verdicts = [replace(v, text="" if v.task in single else one_line(v.text, _ECHO_CHARS)) for v in verdicts]
    if paging.size(verdicts) > _VERDICTS_CHARS:
        verdicts = sorted(verdicts, key=lambda verdict: verdict.verdict != "refused")
    return paging.shortened(workspace, "the verdicts", verdicts, list[AnswerResult], _VERDICTS_CHARS)


def _fitted_notices(workspace: Workspace, shown: Container[str] = ()) -> list[str]:
    notices = [notice for notice in workspace.notices if digest(notice) not in shown]
    fitted = paging.shortened(workspace, "the notices", notices, list[str], _NOTICES_CHARS)
    return fitted if fitted is notices else [*fitted, workspace.notices[-1]]


def _check_packet(workspace: Workspace, cycle: Cycle, verdicts: list[AnswerResult]) -> CheckPacket:
    tasks = runner.open_tasks(workspace, cycle, [pages.KIND])[:1]
    cycle.save(workspace.db)
    run = pages.checked_run(workspace, cycle)
    proved = [f for f in run.findings if f.is_stale and f.checked_by == "code" and f.correction is None and not tasks]
    false = [f"{workspace.project.display_path(f.file)}:{f.line}: {one_line(f.message, 200)}" for f in proved]
    if len(false) > _MAX_LISTED:
        false[_MAX_LISTED:] = [f"and {len(false) - _MAX_LISTED} more"]
    packet = CheckPacket(
        verdicts=_fitted_verdicts(workspace, cycle, verdicts),
        tasks=[],
        instructions="" if verdicts or not tasks else KINDS[pages.KIND].instructions,
        statements=count_statements(workspace, run),
        found_by_rules=false,
        notices=[],
    )
    packet.tasks = [paging.shortened(workspace, task.id, task, OpenTask, _room(packet)) for task in tasks]
    packet.notices = _fitted_notices(workspace)
    return packet


def _room(packet: Struct) -> int:
    return paging.PACKET_CHARS - paging.size(packet) - _NOTICES_CHARS


def _entry(workspace: Workspace, proposal: Proposal) -> PlanEntry:
    reason, tokens = one_line(proposal.reason, _REASON_CHARS), proposal_view(workspace, proposal).tokens
    return PlanEntry(proposal.id, proposal.kind, one_line(proposal.name, 200), reason, proposal.is_safe, tokens)


def _add_plan(workspace: Workspace, cycle: Cycle, packet: Packet, goes_on: bool) -> None:
    """Lists all of this dream's proposals and the best of the older ones, as far as they fit, and says what is left."""
    best = workspace.settings.review.limit
    pending = queue.with_status(workspace.db, "pending")
    planned = [p for rank, p in enumerate(pending) if rank < best or p.id in cycle.proposals]
    entries = {digest(entry.id, entry.reason): entry for entry in (_entry(workspace, p) for p in planned)}
    if not goes_on:
        cycle.shown = [key for key in cycle.shown if key not in entries]
    remarks = [*_left_for_later(workspace, cycle, packet), *_cost(workspace, planned), _CLOSE]
    if not entries.keys().isdisjoint(cycle.shown):
        remarks.insert(0, "The proposals that were listed before are part of the plan too.")
    packet.proposals, packet.next = [], " ".join(remarks)
    room = _room(packet)
    for key, entry in entries.items():
        if key in cycle.shown:
            continue
        room -= paging.size(entry) + 1
        if room < 0:
            packet.next = "The plan goes on: run `dreamcheck dream next`."
            return
        packet.proposals.append(entry)
        cycle.shown.append(key)


def _cost(workspace: Workspace, planned: list[Proposal]) -> Iterator[str]:
    _, cost = sitting.draft_together(workspace, [proposal for proposal in planned if proposal.kind == NEW_FACT])
    added, total, budget = cost.tokens, cost.index_after.loaded_tokens, workspace.settings.budget.index
    if added:
        yield f"All the new facts add about {added:,} tokens to every session, and take the index to {total:,}."
    if added and total > budget:
        yield f"That is over its budget of {budget:,}: choose among them, or run `dreamcheck config budget.index N`."


def _left_for_later(workspace: Workspace, cycle: Cycle, packet: Packet) -> Iterator[str]:
    worth_reading, rest = episodes.count_pending(workspace.db)
    if worth_reading:
        yield f"The next dream goes on with {count(worth_reading, 'episode')} that may hold a lesson."
    elif rest:
        yield f"The rest, {count(rest, 'episode')} with little sign of a lesson, is not worth another dream."
    if packet.statements.unjudged:
        yield f'"Check my memory" goes on with {count(packet.statements.unjudged, "unjudged statement")}.'
    if kinds := {t.kind for t in cycle.tasks if t.id not in cycle.shown} - {*paging.LEARNING, pages.KIND}:
        yield f"This dream had no room for its {', '.join(sorted(kinds))} tasks; the next one takes them up."


def _packet(workspace: Workspace, cycle: Cycle, verdicts: list[AnswerResult] | None, goes_on: bool = False) -> Packet:
    """Returns what to print next. With `goes_on`, it leaves out the tasks and proposals that were shown before."""
    db, is_submit = workspace.db, verdicts is not None
    known = set(cycle.shown) if cycle.is_terse and (is_submit or goes_on) else set()
    pending = queue.with_status(db, "pending")
    packet = Packet(
        cycle_id=cycle.id,
        rigor=cycle.rigor(),
        narrate=workspace.settings.dream.narrate,
        verdicts=_fitted_verdicts(workspace, cycle, verdicts or []),
        proposals=[] if cycle.is_terse else [_entry(workspace, p) for p in pending[:_MAX_BESIDE_TASKS]],
        pending=len(pending),
        statements=count_statements(workspace, pages.checked_run(workspace, cycle)),
        next=_ANSWER,
    )
    unanswered = [task for task in cycle.tasks if not task.answered]
    if is_submit and not cycle.is_terse and cycle.rigor() == "HEAVY" and all(t.kind != "curate" for t in unanswered):
        packet.uncovered = metrics.uncovered_signals(workspace, cycle)[0]
    due = [task.id for task in unanswered if task.id in cycle.due] if is_submit and cycle.is_terse else []
    if due:
        packet.next = f"Answer {first_few(due, _MAX_LISTED)}."
    else:
        left_out = set(cycle.shown) - KINDS.keys() if goes_on else set()
        packet.tasks = paging.next_tasks(workspace, cycle, _room(packet), known | left_out)
        packet.kinds = runner.describe_kinds([task for task in packet.tasks if task.kind not in known])
        cycle.printed += 0 if cycle.is_terse else paging.size([t for t in packet.tasks if t.id not in cycle.shown])
        cycle.due = [task.id for task in packet.tasks]
        cycle.shown += [*cycle.due, *packet.kinds]
    on_offer = sum(len(curate.offered(task)) for task in cycle.tasks if task.id in cycle.shown and not task.answered)
    packet.signals_waiting = max(0, metrics.episodes_waiting(workspace, cycle) - on_offer)
    if not due and not packet.tasks:
        _add_plan(workspace, cycle, packet, goes_on or (is_submit and cycle.is_terse))
    packet.notices = _fitted_notices(workspace, known)
    cycle.shown = list(dict.fromkeys([*cycle.shown, *map(digest, workspace.notices)]))
    cycle.printed += paging.size(packet) if cycle.is_terse else 0
    cycle.save(db)
    return packet


def _open_cycle(workspace: Workspace) -> Cycle:
    cycle = open_cycle(workspace.db)
    if cycle is None:
        raise DreamcheckError("no dream is open; start one with `dreamcheck dream begin`")
    return cycle


def begin(directory: Path, override: Override | None = None, is_terse: bool = False) -> Packet:
    """Opens a dream, or goes on with the open one, and returns its first open tasks with their instructions."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        phases.begin(workspace, override)
        with workspace.db.transaction():
            cycle = _open_cycle(workspace)
            cycle.is_terse, cycle.shown = is_terse, [id for id in cycle.shown if id not in KINDS]
            return _packet(workspace, cycle, None)


def next_page(directory: Path) -> Packet:
    """Returns the next tasks and leaves those shown so far unanswered. After the last, it returns the plan in pages."""
    with open_workspace(directory, Mode.WRITE) as workspace, workspace.db.transaction():
        return _packet(workspace, _open_cycle(workspace), None, goes_on=True)


class Surroundings(Struct):
    turns: dict[str, list[str]]  # For each turn that was asked for, lines of the form `TURN SPEAKER: TEXT`.
    notices: list[str]


def around(directory: Path, turns: Iterable[str]) -> Surroundings:
    """Returns what was said and done just before and after each turn. It counts against the open dream's room."""
    with open_workspace(directory, Mode.WRITE) as workspace, workspace.db.transaction():
        lines = {turn: curate.lines_around(workspace, turn) for turn in turns}
        room = paging.PACKET_CHARS - _NOTICES_CHARS
        result = paging.shortened(workspace, "the turns", Surroundings(lines, []), Surroundings, room)
        if cycle := open_cycle(workspace.db):
            cycle.printed += paging.size(result)
            cycle.save(workspace.db)
        return replace(result, notices=_fitted_notices(workspace))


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
        return _packet(workspace, cycle, runner.apply_submission(workspace, cycle, submission))


def finish(directory: Path, yes: bool = False) -> DreamResult:
    """Closes the open dream and records it."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        cycle = _open_cycle(workspace)
        if yes:
            phases.accept_safe(workspace, cycle)
        return DreamResult(phases.finish(workspace, cycle), workspace.notices)
