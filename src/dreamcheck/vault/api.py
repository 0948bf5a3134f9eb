"""Runs the `vault` commands: scans the vault, plans the edits, and commits them as one change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.changes import journal
from dreamcheck.changes.draft import Rewrite
from dreamcheck.changes.edits import draft_edits
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.transaction import Transaction, transaction
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest, queries
from dreamcheck.redact import redact
from dreamcheck.text import count
from dreamcheck.vault import records, summary
from dreamcheck.vault.insights import plan_distillation
from dreamcheck.vault.projects import ProjectPlan, ProjectUpdate, find_project, read_projects
from dreamcheck.vault.records import InsightsRecord, ProjectsRecord, VaultRecord
from dreamcheck.vault.scan import Vault, VaultScan, clean, find_root, scan_vault, why_due
from dreamcheck.vault.summary import Insight, ProjectMemory, VaultLayers
from dreamcheck.workspace import Workspace

_NOTABLE_CONFIDENCE = 0.8  # A reinforced insight gets a callout from here on.
_FillPlan = Callable[[Workspace, ProjectPlan], None]


class InsightsResult(Struct, kw_only=True):
    file: str
    notes: int
    distilled: bool = False
    added: int = 0
    reinforced: int = 0
    decayed: int = 0
    pruned: int = 0
    total: int
    insights: list[Insight]
    callouts: list[str] = []
    due: str | None = None
    change: str | None = None
    notices: list[str]


class ProjectsResult(Struct, kw_only=True):
    projects: list[ProjectMemory]
    created: list[str] = []
    updated: list[str] = []
    archived: list[str] = []
    lessons: int = 0
    change: str | None = None
    notices: list[str]


@contextmanager
def _open_vault(directory: Path) -> Iterator[tuple[Workspace, Vault]]:
    with open_workspace(directory, Mode.READ) as workspace:
        project = workspace.project
        root = find_root(project, records.known_vaults(workspace.db))
    if Vault(project, root).memory.resolve().is_relative_to(project.config_dir.resolve()):
        cause = "its .claude holds Claude Code's settings"
        raise DreamcheckError(f"{root}: is not a vault, since {cause}; name one with -C")
    with open_workspace(root, Mode.WRITE) as workspace:
        yield workspace, Vault(workspace.project, root)
        workspace.notices[:] = map(redact, workspace.notices)  # Notices name notes, and a name can hold a secret.


def _scan(workspace: Workspace, vault: Vault, writes: bool) -> tuple[VaultScan, InsightsRecord]:
    """Scans the vault and makes it known, unless the user only looks at a folder with no sign of being a vault."""
    record = records.load(workspace.db, vault.root, InsightsRecord)
    scanned = scan_vault(vault, record.notes)
    is_classified = any(note.state.tags or note.state.types for note in scanned.notes)
    is_vault = writes or (vault.root / ".obsidian").is_dir() or is_classified
    with workspace.db.transaction():
        if is_vault and records.load(workspace.db, vault.root, ProjectsRecord).notes is None:
            # Later work on a project's note is measured from this first state.
            projects = read_projects(vault, scanned.notes, ProjectsRecord())
            states = {project.note.id: project.current_state(project.note) for project in projects if project.note}
            records.save(workspace.db, vault.root, ProjectsRecord(states))
    return scanned, record


def _commit(tx: Transaction, vault: Vault, edits: list[Rewrite], message: str, *new_records: VaultRecord) -> str | None:
    """Writes the edits and saves the records as one change. Returns its id, or None if there are no edits."""

    def save(change_id: str) -> None:
        for record in new_records:
            records.save(tx.workspace.db, vault.root, record, change_id)

    if not edits:
        save("")
        return None
    draft = partial(draft_edits, tx.workspace.project, edits, vault.root)
    return tx.commit(draft, message, journal.new_id(), then=lambda change: save(change.id)).id


def _callouts(listed: list[Insight]) -> list[str]:
    return [insight.callout for insight in summary.strongest(listed) if insight.callout]


def _describe_insights(vault: Vault, scanned: VaultScan, record: InsightsRecord) -> InsightsResult:
    listed = summary.list_insights(vault, record)
    file, notes = str(vault.insights), len(scanned.notes)
    return InsightsResult(file=file, notes=notes, total=len(listed), insights=listed, notices=vault.notices)


def list_insights(directory: Path) -> InsightsResult:
    """Lists the vault's insights, and says whether a distillation is due."""
    with _open_vault(directory) as (workspace, vault):
        scanned, record = _scan(workspace, vault, writes=False)
        result = _describe_insights(vault, scanned, record)
        return replace(result, callouts=_callouts(result.insights), due=why_due(vault, scanned))


def distill(directory: Path) -> InsightsResult:
    """Adds, reinforces, decays and prunes insights, going by the notes that have changed."""
    with _open_vault(directory) as (workspace, vault), transaction(workspace) as tx:
        scanned, record = _scan(workspace, vault, writes=True)
        plan = plan_distillation(vault, scanned, record)
        keys = {"added": plan.added, "reinforced": plan.reinforced, "decayed": plan.decayed, "pruned": plan.pruned}
        counts = {verb: len(keys[verb]) for verb in keys}
        message = "insights: {added} new, {reinforced} reinforced, {decayed} decayed, {pruned} pruned".format(**counts)
        change = _commit(tx, vault, plan.edits, message, plan.record)
        result = _describe_insights(vault, scanned, plan.record)
        notable = [i.key for i in result.insights if i.key in plan.reinforced and i.confidence >= _NOTABLE_CONFIDENCE]
        callouts = _callouts([insight for insight in result.insights if insight.key in (*plan.added, *notable)])
        return replace(result, distilled=True, callouts=callouts, change=change, **counts)


def _describe_projects(workspace: Workspace, vault: Vault, scanned: VaultScan, name: str | None) -> ProjectsResult:
    projects = read_projects(vault, scanned.notes, records.load(workspace.db, vault.root, ProjectsRecord))
    chosen = projects if name is None else [find_project(projects, name)]
    return ProjectsResult(projects=list(map(summary.describe_project, chosen)), notices=workspace.notices)


def list_projects(directory: Path, name: str | None) -> ProjectsResult:
    with _open_vault(directory) as (workspace, vault):
        scanned, _ = _scan(workspace, vault, writes=False)
        return _describe_projects(workspace, vault, scanned, name)


def _change_projects(directory: Path, name: str | None, fill_plan: _FillPlan) -> ProjectsResult:
    with _open_vault(directory) as (workspace, vault), transaction(workspace) as tx:
        scanned, insights_record = _scan(workspace, vault, writes=True)
        plan = ProjectPlan(vault, scanned.notes, records.load(workspace.db, vault.root, ProjectsRecord))
        fill_plan(workspace, plan)
        edits = plan.edits(known_keys=insights_record.written)
        names = {
            "created": [project.name for project in plan.created],
            "updated": [p.name for p in plan.changed if p not in plan.created and p not in plan.archived],
            "archived": [project.name for project in plan.archived],
        }
        parts = [f"{verb} {', '.join(projects)}" for verb, projects in names.items() if projects]
        new_records: list[VaultRecord] = [ProjectsRecord(plan.states)]
        if plan.lessons:
            parts.append(count(len(plan.lessons), "lesson"))
            insights_record.written |= {lesson.key: lesson.entry.as_written() for lesson in plan.lessons}
            new_records.append(insights_record)
        change = _commit(tx, vault, edits, f"project memory: {'; '.join(parts)}", *new_records)
        result = _describe_projects(workspace, vault, scanned, name)
        return replace(result, **names, lessons=len(plan.lessons), change=change)


def update_all_projects(directory: Path) -> ProjectsResult:
    """Creates a memory for each project that has been worked on, and archives those that are completed."""

    def fill_plan(workspace: Workspace, plan: ProjectPlan) -> None:
        ingest.catch_up(workspace.project, workspace.db)
        plan.catch_up(queries.opened_markdown(workspace.db))

    return _change_projects(directory, None, fill_plan)


def update_project(directory: Path, name: str, given: ProjectUpdate) -> ProjectsResult:
    """Records a status and items in a project's memory, with secrets redacted."""
    texts = [*given.resolved, *(text for _, text in given.items)]
    if not all(map(clean, texts)):
        raise DreamcheckError("an option has no text to record")
    items = tuple((title, clean(text)) for title, text in given.items)
    cleaned = ProjectUpdate(given.status, items, tuple(map(clean, given.resolved)))

    def fill_plan(workspace: Workspace, plan: ProjectPlan) -> None:
        if any(redact(text) != text for text in texts):
            workspace.notices.add("a secret was left out")
        plan.update(find_project(plan.projects, name), cleaned)

    return _change_projects(directory, name, fill_plan)


def archive_project(directory: Path, name: str) -> ProjectsResult:
    return _change_projects(directory, name, lambda _, plan: plan.archive(find_project(plan.projects, name)))


def vault_status(workspace: Workspace, transcripts: int) -> VaultLayers | None:
    """Returns the vault's part of `status`, or None outside a vault."""
    known = records.known_vaults(workspace.db)
    vault = Vault(workspace.project, find_root(workspace.project, known))
    has_insights = vault.memory != workspace.project.global_dir and vault.insights.is_file()
    return summary.describe_layers(vault, workspace.db, transcripts) if vault.root in known or has_insights else None
