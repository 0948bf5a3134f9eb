"""Gathers everything that the report shows about one project."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from dreamcheck import clock, config, progress
from dreamcheck.api.status import NextStep, Status, next_step, overview
from dreamcheck.audit import reconcile
from dreamcheck.audit.summary import Summary, summarize
from dreamcheck.changes import journal, queue
from dreamcheck.changes.journal import Change
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import Proposal
from dreamcheck.changes.word_diff import ChangedLine, lines_between
from dreamcheck.clients.claude.loading import Cost
from dreamcheck.dream import record
from dreamcheck.dream.record import Record
from dreamcheck.errors import Notices
from dreamcheck.fleet import stats
from dreamcheck.notes.fact import Verdict
from dreamcheck.report.notes import NoteRow, loaded_index, note_rows
from dreamcheck.report.proposals import QuestionCard, question_cards
from dreamcheck.text import count
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace

_Item = TypeVar("_Item")

VERDICTS: tuple[Verdict, ...] = ("stale", "changed", "unverified", "confirmed")  # What needs attention comes first.
MAX_NOTES = 10_000
MAX_DREAMS = 1_000
MAX_CHANGES = 5_000
MAX_DIFFS = 500
_MAX_EDGES = 5_000


class IndexLine(Struct):
    number: int
    text: str
    is_cut: bool


class ChangeView(Struct):
    change: Change
    lines: list[ChangedLine] | None  # None once the page has reached its limit of diffs.


class DreamView(Struct):
    record: Record
    changes: list[ChangeView]


class DreamHistory(Struct):
    dreams: list[DreamView]  # The newest first.
    total_dreams: int
    other_changes: list[ChangeView]  # Changes that belong to none of those dreams.


class Report(Struct, kw_only=True):
    created_at: str
    status: Status
    cost: Cost
    summary: Summary
    next_step: NextStep
    verdicts: dict[Verdict, int]  # These count every fact, listed or not.
    notes: list[NoteRow]
    index: list[IndexLine]
    cutoff: config.Cutoff
    history: DreamHistory
    pending: list[Proposal]
    questions: list[QuestionCard]
    costs: stats.Costs
    graph: stats.Graph
    notices: list[str]


def _index_lines(workspace: Workspace) -> list[IndexLine]:
    note, cut = loaded_index(workspace), set(workspace.project.index_load.cut)
    return [IndexLine(n, line, n in cut) for n, line in enumerate(note.lines if note else (), 1) if line.strip()]


def _changed_lines(workspace: Workspace, change: Change) -> list[ChangedLine]:
    def decoded(content: bytes | None) -> TextFile | None:
        return None if content is None else TextFile.decode(content)

    steps, label = journal.steps(workspace.db, change), workspace.project.display_path
    return lines_between((label(step.path), decoded(step.before), decoded(step.after)) for step in steps)


def _latest(items: list[_Item], limit: int, noun: str, notices: Notices) -> list[_Item]:
    if len(items) > limit:
        notices.add(f"the report holds the latest {limit:,} of {count(len(items), noun)}; `dreamcheck log` has all")
    return items[-limit:]


def _dream_history(workspace: Workspace) -> DreamHistory:
    all_records = record.read_log(workspace.project)
    records = _latest(all_records, MAX_DREAMS, "dream", workspace.notices)
    changes = [change for change in journal.changes(workspace.db) if change.status != "undo"]
    changes = _latest(changes, MAX_CHANGES, "change", workspace.notices)
    # A change belongs to the dream that applied it, or else to the one that proposed it.
    applier = {record.cycle_id: n for n, record in enumerate(records)}
    proposer = {proposal.id: n for n, record in enumerate(records) for proposal in record.proposed if proposal.id}
    if len(changes) > MAX_DIFFS:
        workspace.notices.add(f"the report holds the diffs of the latest {count(MAX_DIFFS, 'change')}")
    by_dream = defaultdict(list)
    for done, change in enumerate(reversed(changes)):
        progress.report("Reading changes", done, len(changes))
        view = ChangeView(change, _changed_lines(workspace, change) if done < MAX_DIFFS else None)
        by_dream[applier.get(change.batch, proposer.get(change.proposal))].append(view)
    dreams = [DreamView(record, by_dream[n][::-1]) for n, record in enumerate(records)]
    return DreamHistory(dreams[::-1], len(all_records), by_dream[None])


def gather(directory: Path) -> Report:
    """Checks the notes and queues their repairs, so that the page's commands work. It changes no note."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        current = reconcile.check_project(workspace)
        reconcile.reconcile(workspace, current.run, journal.new_id())
        summary, baselined = summarize(workspace, current), {finding.id for finding in current.baselined}
        pending = queue.with_status(workspace.db, "pending")
        pending = [item for item in pending if not (item.findings and item.findings[0].id in baselined)]
        rows = note_rows(workspace, current, summary)
        if len(rows) > MAX_NOTES:
            workspace.notices.add(
                f"the report counts all {len(rows):,} notes, and lists the {MAX_NOTES:,} that most need attention"
            )
        status, verdicts = overview(workspace), Counter(row.verdict for row in rows if row.fact)
        return Report(
            created_at=clock.now(),
            status=status,
            cost=Cost(status.always_loaded),
            next_step=next_step(workspace, status, current, summary),
            summary=summary,
            verdicts={name: verdicts[name] for name in VERDICTS},
            notes=rows[:MAX_NOTES],
            index=_index_lines(workspace),
            cutoff=workspace.settings.cutoff,
            history=_dream_history(workspace),
            pending=pending,
            questions=question_cards(workspace, pending),
            costs=stats.costs(workspace),
            graph=stats.graph(workspace.project.global_store.facts, _MAX_EDGES, with_universal=True),
            notices=workspace.notices,
        )
