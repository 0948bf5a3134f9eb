"""Gathers everything that the report shows about one project."""

from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from dreamcheck import clock, config, progress
from dreamcheck.api import review
from dreamcheck.api.status import Status, overview
from dreamcheck.audit.findings import CheckScope, current_findings
from dreamcheck.changes import journal, queue
from dreamcheck.changes.draft import FileStep, diff_lines
from dreamcheck.changes.journal import Change
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.dream import record
from dreamcheck.dream.record import Record
from dreamcheck.errors import Notices
from dreamcheck.fleet import stats
from dreamcheck.history import queries
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Evidence, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import ARCHIVE
from dreamcheck.redact import redact
from dreamcheck.text import count, estimate_tokens
from dreamcheck.textfile import TextFile
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.tally import tally
from dreamcheck.workspace import Workspace

_Item = TypeVar("_Item")

VERDICTS: tuple[Verdict, ...] = ("stale", "changed", "unverified", "confirmed")  # What needs attention comes first.
MAX_FACTS = 10_000
MAX_PROPOSALS = 50
MAX_DREAMS = 1_000
MAX_CHANGES = 5_000
MAX_DIFF_LINES = 40_000
MAX_LINES_PER_FILE = 120
_MAX_EDGES = 5_000


class FactRow(Struct, kw_only=True):
    name: str
    file: str
    type: str
    description: str
    statement: str
    text: str
    verdict: Verdict
    checked_by: str
    is_mirror: bool
    is_cut: bool  # Each index line that points to it is beyond the client's cut.
    tokens: int
    written: str
    last_read: str
    evidence: list[Evidence]
    holding: list[str]  # Its claims that code found true.
    findings: list[Finding]
    extent: str  # How many of its statements are false, if it is stale.


class CheckedFacts(Struct):
    facts: list[FactRow]
    claims: int
    elsewhere: list[tuple[str, Finding]]  # Findings in notes that are not facts, each with its file name.


class IndexLine(Struct):
    number: int
    text: str
    is_cut: bool


class FileDiff(Struct):
    file: str
    what: str
    lines: list[str]  # The hunks of a unified diff.
    left_out: int = 0


class ChangeView(Struct):
    change: Change
    diffs: list[FileDiff] | None  # None once the page has reached its limit of diff lines.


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
    verdicts: dict[Verdict, int]  # These and `checkers` count every fact, listed or not.
    checkers: dict[str, int]
    checked: CheckedFacts
    index: list[IndexLine]
    cutoff: config.Cutoff
    history: DreamHistory
    proposals: list[review.ProposalView]
    costs: stats.Costs
    graph: stats.Graph
    notices: list[str]


def _loaded_index(workspace: Workspace) -> Note | None:
    """Returns the index, or where there is none the one that the client would write."""
    store = workspace.project.store
    return store.index or (Note.parse(store.index_path, store.loaded_index, 0) if store.loaded_index else None)


def _index_lines(workspace: Workspace) -> list[IndexLine]:
    note, cut = _loaded_index(workspace), set(workspace.project.index_load.cut)
    return [IndexLine(n, line, n in cut) for n, line in enumerate(note.lines if note else (), 1) if line.strip()]


def _cut_targets(workspace: Workspace) -> set[str]:
    """Returns the files that the index links to only below the client's cut."""
    note, cut = _loaded_index(workspace), set(workspace.project.index_load.cut)
    pointers = index.pointers(note) if note else []
    return {p.target for p in pointers if p.line in cut} - {p.target for p in pointers if p.line not in cut}


def _checked_facts(workspace: Workspace) -> CheckedFacts:
    """Returns each fact with its verdict, and with the findings that `check` reports."""
    project = workspace.project
    current = current_findings(workspace, CheckScope())
    # The user can hide a finding, but the verdict still rests on it, so it stays on the page as the proof.
    proofs = [finding for finding in current.run.findings if finding.verdict]
    findings: dict[Path, list[Finding]] = defaultdict(list)
    for finding in dict.fromkeys([*proofs, *current.reported]):
        findings[Path(finding.file)].append(finding)
    holding: dict[Path, dict[str, None]] = defaultdict(dict)
    for claim in current.run.claims:
        if claim.state == "holds":
            holding[claim.mention.source.note.path][claim.text] = None

    store = project.store
    cut = _cut_targets(workspace)
    reads = queries.last_uses(workspace.db, project.memory_dir)
    rows = []
    for done, fact in enumerate(store.facts):
        progress.report("Reading facts", done, len(store.facts))
        state = workspace.verifier.verdict(fact, findings[fact.path])
        on_default_branch = [finding for finding in findings[fact.path] if not finding.branch_only]
        rows.append(
            FactRow(
                name=fact.name,
                file=project.display_path(fact.path),
                type=fact.type,
                description=fact.description,
                statement=fact.statement,
                text=fact.note.body,
                verdict=state,
                checked_by=fact.get("checked_by") if state == "confirmed" else "",
                is_mirror=shared_fields.is_mirror(fact),
                is_cut=store.target(fact.path) in cut,
                tokens=estimate_tokens(fact.note.file.text),
                written=clock.iso(fact.written_at),
                last_read=reads.get(fact.name, ""),
                evidence=evidence.relocate_evidence(fact, workspace.verifier.view),
                holding=list(holding[fact.path]),
                findings=findings[fact.path],
                extent=str(tally(fact.note, on_default_branch)) if state == "stale" else "",
            )
        )
    rows.sort(key=lambda row: row.written, reverse=True)
    rows.sort(key=lambda row: VERDICTS.index(row.verdict))
    elsewhere = [(project.display_path(f.file), f) for f in current.reported if Path(f.file) not in store.by_path]
    return CheckedFacts(rows, sum(claim.is_decided for claim in current.run.claims), elsewhere)


def _redacted_lines(content: bytes | None) -> list[str]:
    # The journal holds secrets. The whole file is redacted, since a key can span more lines than a hunk shows.
    text = redact(TextFile.decode(content).text) if content else ""
    return text.removesuffix("\n").split("\n") if text else []


class _Differ:
    """Makes the diffs of changes until the page's limit of lines is reached."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._notices = workspace, workspace.notices
        self._lines = lru_cache(maxsize=16)(_redacted_lines)  # One change's result is the next one's input.
        self._lines_left = MAX_DIFF_LINES

    def _diff(self, step: FileStep) -> FileDiff:
        file = self._workspace.project.display_path(step.path)
        if step.before is None and step.path.parent.name == ARCHIVE:
            return FileDiff(file, "archived copy", [])
        lines = diff_lines(self._lines(step.before), self._lines(step.after))
        if step.before is None:
            what = "new"
        elif step.after is None:
            what = "removed"
        else:
            what = "edited" if lines else "edited only in hidden text, such as a secret"
        self._lines_left -= min(len(lines), MAX_LINES_PER_FILE)
        return FileDiff(file, what, lines[:MAX_LINES_PER_FILE], len(lines[MAX_LINES_PER_FILE:]))

    def view(self, change: Change) -> ChangeView:
        if self._lines_left > 0:
            return ChangeView(change, [self._diff(step) for step in journal.steps(self._workspace.db, change)])
        self._notices.add(f"the report holds about {MAX_DIFF_LINES:,} lines of diffs; older changes have none")
        return ChangeView(change, None)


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
    differ = _Differ(workspace)
    by_dream = defaultdict(list)
    for done, change in enumerate(reversed(changes)):
        progress.report("Reading changes", done, len(changes))
        by_dream[applier.get(change.batch, proposer.get(change.proposal))].append(differ.view(change))
    dreams = [DreamView(record, by_dream[n][::-1]) for n, record in enumerate(records)]
    return DreamHistory(dreams[::-1], len(all_records), by_dream[None])


def _proposals(workspace: Workspace) -> list[review.ProposalView]:
    waiting = queue.with_status(workspace.db, "pending")
    if len(waiting) > MAX_PROPOSALS:
        workspace.notices.add(f"the report holds the {MAX_PROPOSALS} most valuable of {len(waiting):,} proposals")
    views = []
    for done, proposal in enumerate(waiting[:MAX_PROPOSALS]):
        progress.report("Previewing proposals", done, min(len(waiting), MAX_PROPOSALS))
        views.append(review.proposal_view(workspace, proposal))
    return views


def gather(directory: Path) -> Report:
    with open_workspace(directory, Mode.READ) as workspace:
        status = overview(workspace)
        checked = _checked_facts(workspace)
        rows = checked.facts
        checked.facts = rows[:MAX_FACTS]
        if len(rows) > MAX_FACTS:
            workspace.notices.add(
                f"the report counts all {len(rows):,} facts, and lists the {MAX_FACTS:,} that most need attention"
            )
        verdicts = Counter(row.verdict for row in rows)
        return Report(
            created_at=clock.now(),
            status=status,
            verdicts={name: verdicts[name] for name in VERDICTS},
            checkers=Counter(row.checked_by for row in rows if row.checked_by),
            checked=checked,
            index=_index_lines(workspace),
            cutoff=workspace.settings.cutoff,
            history=_dream_history(workspace),
            proposals=_proposals(workspace),
            costs=stats.costs(workspace),
            graph=stats.graph(workspace.project.global_store.facts, _MAX_EDGES),
            notices=workspace.notices,
        )
