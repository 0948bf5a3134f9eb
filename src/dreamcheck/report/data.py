"""For the report: each fact with its verdict, and the index as the client loads it.

For the report: each dream with what it changed. The journal holds secrets, so nothing leaves here unredacted.

Everything about one project's memory, gathered for one page.
"""

import difflib
import webbrowser
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, config, fs, paths, progress
from dreamcheck.api import review
from dreamcheck.api.status import Status, overview
from dreamcheck.audit.findings import add_audit_findings, apply_review_state
from dreamcheck.changes import journal, queue
from dreamcheck.changes.draft import FileStep
from dreamcheck.changes.journal import Change
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.dream import record
from dreamcheck.dream.record import Record
from dreamcheck.errors import DreamcheckError, storage_error
from dreamcheck.fleet import stats
from dreamcheck.history import queries
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Evidence, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import ARCHIVE
from dreamcheck.redact import redact
from dreamcheck.text import count, digest, estimate_tokens
from dreamcheck.textfile import TextFile
from dreamcheck.verify.engine import verdict
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules import evidence
from dreamcheck.workspace import Workspace

VERDICTS: tuple[Verdict, ...] = ("stale", "changed", "unverified", "confirmed")  # What needs attention comes first.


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


class Checked(Struct):
    facts: list[FactRow]
    claims: int
    elsewhere: list[tuple[str, Finding]]  # In notes that are not facts, each with its file as shown.


class IndexLine(Struct):
    number: int
    text: str
    is_cut: bool


def _index(workspace: Workspace) -> Note | None:
    store = workspace.project.store
    return store.index or (Note.of(store.index_path, store.loaded_index, 0) if store.loaded_index else None)


def index_lines(workspace: Workspace) -> list[IndexLine]:
    note, cut = _index(workspace), set(workspace.project.index_load.cut)
    return [IndexLine(n, line, n in cut) for n, line in enumerate(note.lines if note else (), 1) if line.strip()]


def _cut_targets(workspace: Workspace) -> set[str]:
    note, cut = _index(workspace), set(workspace.project.index_load.cut)
    pointers = index.pointers(note) if note else []
    return {p.target for p in pointers if p.line in cut} - {p.target for p in pointers if p.line not in cut}


def checked_facts(workspace: Workspace) -> Checked:
    project = workspace.project
    tested = workspace.verifier.check_project()
    audited = apply_review_state(workspace, add_audit_findings(workspace, tested))
    # Acknowledging a finding quiets it, but a verdict still needs its proof.
    proofs = [f for f in tested.findings if f.is_stale or f.kind == "evidence_changed"]
    findings: dict[Path, list[Finding]] = defaultdict(list)
    for finding in dict.fromkeys([*proofs, *audited.findings]):
        findings[Path(finding.file)].append(finding)
    holding: dict[Path, dict[str, None]] = defaultdict(dict)
    for outcome in tested.outcomes:
        if outcome.state == "holds":
            holding[outcome.mention.source.note.path][outcome.text] = None

    store, cut, reads = project.store, _cut_targets(workspace), queries.last_uses(workspace.db, project.memory_dir)
    rows = []
    for done, fact in enumerate(store.facts):
        progress.report("Reading facts", done, len(store.facts))
        state = verdict(fact, findings[fact.path])
        rows.append(
            FactRow(
                name=fact.name,
                file=project.shown(fact.path),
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
            )
        )
    rows.sort(key=lambda row: row.written, reverse=True)
    rows.sort(key=lambda row: VERDICTS.index(row.verdict))
    return Checked(
        rows,
        sum(outcome.state != "absent" for outcome in tested.outcomes),
        [(project.shown(f.file), f) for f in audited.findings if Path(f.file) not in store.by_path],
    )


MOST_DREAMS = 1_000
MOST_CHANGES = 5_000
MOST_DIFF_LINES = 40_000
LINES_PER_FILE = 120


class FileDiff(Struct):
    file: str
    what: str
    lines: list[str]  # Each starts with "+", "-", a space, or "@" for the place of those that follow.
    left_out: int = 0


class Applied(Struct):
    change: Change
    diffs: list[FileDiff] | None  # None once the page has no more room for diffs.


class DreamView(Struct):
    record: Record
    changes: list[Applied]


class DreamHistory(Struct):
    dreams: list[DreamView]  # The newest first.
    total_dreams: int
    apart: list[Applied]  # Changes that belong to none of those dreams.


def _lines(content: bytes | None) -> list[str]:
    # The whole file is redacted, since a key can span more lines than a hunk shows.
    text = redact(TextFile.decode(content).text) if content else ""
    return text.removesuffix("\n").split("\n") if text else []


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))


def _hunks(old: list[str], new: list[str]) -> list[str]:
    # Most changes touch one line of a long index, and difflib would hash all of it each time.
    start = max(0, _shared_start(old, new) - 1)
    end = max(0, _shared_start(old[start + 1 :][::-1], new[start + 1 :][::-1]) - 1)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    lines = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1):
        lines += [f"@line {start + group[0][3] + 1}"] if old and new else []
        for tag, old_from, old_to, new_from, new_to in group:
            lines += [f"{' ' if tag == 'equal' else '-'}{line}" for line in old[old_from:old_to]]
            lines += [f"+{line}" for line in new[new_from:new_to] if tag != "equal"]
    return lines


class _Differ:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lines = lru_cache(maxsize=16)(_lines)  # What one change leaves is what the next one finds.
        self._room = MOST_DIFF_LINES

    def _diff(self, step: FileStep) -> FileDiff:
        file = self._workspace.project.shown(step.path)
        if step.before is None and step.path.parent.name == ARCHIVE:
            return FileDiff(file, "archived copy", [])
        lines = _hunks(self._lines(step.before), self._lines(step.after))
        what = "new" if step.before is None else "removed" if step.after is None else "edited"
        if what == "edited" and not lines:
            what = "edited only in what is never shown, such as a secret"
        self._room -= min(len(lines), LINES_PER_FILE)
        return FileDiff(file, what, lines[:LINES_PER_FILE], len(lines[LINES_PER_FILE:]))

    def applied(self, change: Change) -> Applied:
        if self._room > 0:
            return Applied(change, [self._diff(step) for step in journal.steps(self._workspace.db, change)])
        self._workspace.notices.add(
            f"the report holds about {MOST_DIFF_LINES:,} lines of diffs; older changes have none"
        )
        return Applied(change, None)


def _latest(workspace: Workspace, total: int, most: int, noun: str) -> slice:
    if total > most:
        workspace.notices.add(f"the report holds the latest {most:,} of {count(total, noun)}; `dreamcheck log` has all")
    return slice(-most, None)


def dream_history(workspace: Workspace) -> DreamHistory:
    every = record.read_log(workspace.project)
    records = every[_latest(workspace, len(every), MOST_DREAMS, "dream")]
    changes = [change for change in journal.changes(workspace.db) if change.status != "undo"]
    changes = changes[_latest(workspace, len(changes), MOST_CHANGES, "change")]
    # A change belongs to the dream that applied it, or else to the one that proposed it.
    applier = {record.cycle_id: n for n, record in enumerate(records)}
    proposer = {found.id: n for n, record in enumerate(records) for found in record.proposed if found.id}
    differ, by_dream = _Differ(workspace), defaultdict(list)
    for done, change in enumerate(reversed(changes)):
        progress.report("Reading changes", done, len(changes))
        by_dream[applier.get(change.batch, proposer.get(change.proposal))].append(differ.applied(change))
    dreams = [DreamView(record, by_dream[n][::-1]) for n, record in enumerate(records)]
    return DreamHistory(dreams[::-1], len(every), by_dream[None])


MOST_FACTS = 10_000
MOST_PROPOSALS = 50
_MOST_EDGES = 5_000


class Report(Struct, kw_only=True):
    made: str
    status: Status
    verdicts: dict[Verdict, int]  # These and `checkers` count every fact, listed or not.
    checkers: dict[str, int]
    checked: Checked
    index: list[IndexLine]
    cutoff: config.Cutoff
    past: DreamHistory
    proposals: list[review.ProposalView]
    costs: stats.Costs
    graph: stats.Graph
    notices: list[str]


class ReportResult(Struct):
    file: str
    opened: bool
    facts: int
    verdicts: dict[Verdict, int]
    dreams: int
    pending: int
    notices: list[str]


def _proposals(workspace: Workspace) -> list[review.ProposalView]:
    waiting, shown = queue.with_status(workspace.db, "pending"), []
    if len(waiting) > MOST_PROPOSALS:
        workspace.notices.add(
            f"the report holds the {MOST_PROPOSALS} most valuable of {count(len(waiting), 'proposal')}"
        )
    for done, proposal in enumerate(waiting[:MOST_PROPOSALS]):
        progress.report("Previewing proposals", done, min(len(waiting), MOST_PROPOSALS))
        shown.append(review.proposal_view(workspace, proposal))
    return shown


def _gather(directory: Path) -> Report:
    with open_workspace(directory, Mode.READ) as workspace:
        status = overview(workspace)
        checked = checked_facts(workspace)
        every, checked.facts = checked.facts, checked.facts[:MOST_FACTS]
        if len(every) > MOST_FACTS:
            workspace.notices.add(
                f"the report counts all {len(every):,} facts, and lists the {MOST_FACTS:,} that most need attention"
            )
        verdicts = Counter(row.verdict for row in every)
        return Report(
            made=clock.now(),
            status=status,
            verdicts={name: verdicts[name] for name in VERDICTS},
            checkers=Counter(row.checked_by for row in every if row.checked_by),
            checked=checked,
            index=index_lines(workspace),
            cutoff=workspace.settings.cutoff,
            past=dream_history(workspace),
            proposals=_proposals(workspace),
            costs=stats.costs(workspace),
            graph=stats.graph(workspace.project.global_store.facts, _MOST_EDGES),
            notices=workspace.notices,
        )


def _chosen(path: Path) -> Path:
    """No journal stands behind this write, so a slip of the hand must not replace a note or a source file."""
    path = path.resolve()
    if path.is_dir():
        raise DreamcheckError(f"{path}: is a folder; --output takes the name of a file")
    if path.suffix.lower() not in (".html", ".htm"):
        raise DreamcheckError(f"{path}: a report's name ends in .html")
    return path


def _in_cache(root: str) -> Path:
    """One for each project, so that old ones do not pile up."""
    folder = paths.cache_dir().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"report-{digest(root, length=8)}.html"


def report(directory: Path, output: str | None, draw: Callable[[Report], str]) -> ReportResult:
    """Writes the page that `draw` makes."""
    try:
        chosen = None if output is None else _chosen(directory / output)
        found = _gather(directory)
        page = draw(found).encode(errors="replace")
        with fs.lock("report"):
            path = chosen or _in_cache(found.status.root)
            fs.write(path, page, mode=0o600)
    except OSError as error:
        raise storage_error(error) from error
    facts, pending = found.status.facts, found.status.pending
    return ReportResult(str(path), False, facts, found.verdicts, found.past.total_dreams, pending, found.notices)


def open_in_browser(written: ReportResult) -> None:
    written.opened = webbrowser.open(Path(written.file).as_uri())
    if not written.opened:
        written.notices.append("found no browser to open the report in")
