"""A vault's insights and project memories."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from dreamcheck.changes import journal
from dreamcheck.changes.edits.base import Rewrite, draft_rewrites
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.transaction import Transaction, transaction
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest
from dreamcheck.redact import redact
from dreamcheck.text import count
from dreamcheck.vault import insights as vault_insights
from dreamcheck.vault import projects, scan
from dreamcheck.vault import records as vault_records
from dreamcheck.vault import summary as vault_summary
from dreamcheck.vault.projects import ProjectPlan, Update
from dreamcheck.vault.records import known_vaults, load, save
from dreamcheck.vault.scan import Vault, VaultScan, clean
from dreamcheck.vault.summary import Insight, Layers, ProjectMemory, described, listed_insights, strongest
from dreamcheck.workspace import Workspace

_NOTABLE = 0.8  # A reinforcement is worth raising from here on.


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
    callouts: list[str]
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
def _entered(directory: Path) -> Iterator[tuple[Workspace, Vault]]:
    with open_workspace(directory, Mode.READ) as workspace:
        project = workspace.project
        root = scan.root_of(project, known_vaults(workspace.db))
    if Vault(project, root).memory.resolve().is_relative_to(project.config_dir.resolve()):
        raise DreamcheckError(f"{root}: is no vault, since its .claude folder is the client's own; name one with -C")
    with open_workspace(root, Mode.WRITE) as workspace:
        yield workspace, Vault(workspace.project, root)
        workspace.notices[:] = map(redact, workspace.notices)  # They name notes.


def _surveyed(workspace: Workspace, vault: Vault, writes: bool) -> tuple[VaultScan, vault_records.Insights]:
    """Also makes the vault known, unless the user only looked at a folder that does not seem to be one."""
    db, root = workspace.db, vault.root
    record = load(db, root, vault_records.Insights)
    found = scan.scan_vault(vault, record.notes)
    is_vault = writes or (root / ".obsidian").is_dir() or any(n.seen.tags or n.seen.type for n in found.notes)
    with db.transaction():
        if is_vault and load(db, root, vault_records.Projects).notes is None:
            save(db, root, projects.baseline(projects.gather(vault, found.notes, vault_records.Projects())))
    return found, record


def _apply(
    tx: Transaction,
    vault: Vault,
    edits: list[Rewrite],
    summary: str,
    *records: vault_records.Insights | vault_records.Projects,
) -> str | None:
    """The records are saved in the transaction that completes the change. Returns the change's id."""
    workspace = tx.workspace

    def save(change: str) -> None:
        for record in records:
            vault_records.save(workspace.db, vault.root, record, change)

    if not edits:
        save("")
        return None
    return tx.commit(
        lambda: draft_rewrites(workspace.project, vault.root, edits),
        summary,
        journal.new_id(),
        then=lambda change: save(change.id),
    ).id


def _callouts(found: list[Insight]) -> list[str]:
    return [insight.callout for insight in strongest(found) if insight.callout]


def insights(directory: Path) -> InsightsResult:
    with _entered(directory) as (workspace, vault):
        found, record = _surveyed(workspace, vault, writes=False)
        listed = listed_insights(vault, record)
        return InsightsResult(
            file=str(vault.insights),
            notes=len(found.notes),
            total=len(listed),
            insights=listed,
            callouts=_callouts(listed),
            due=scan.why_due(vault, found),
            notices=workspace.notices,
        )


def distill(directory: Path) -> InsightsResult:
    with _entered(directory) as (workspace, vault), transaction(workspace) as tx:
        found, record = _surveyed(workspace, vault, writes=True)
        done = vault_insights.distill(vault, found, record)
        added, reinforced, decayed, pruned = map(len, (done.added, done.reinforced, done.decayed, done.pruned))
        summary = f"insights: {added} new, {reinforced} reinforced, {decayed} decayed, {pruned} pruned"
        change = _apply(tx, vault, done.edits, summary, done.record)
        listed = listed_insights(vault, done.record)
        news = [i for i in listed if i.key in done.added or (i.key in done.reinforced and i.confidence >= _NOTABLE)]
        return InsightsResult(
            file=str(vault.insights),
            notes=len(found.notes),
            distilled=True,
            added=added,
            reinforced=reinforced,
            decayed=decayed,
            pruned=pruned,
            total=len(listed),
            insights=listed,
            callouts=_callouts(news),
            change=change,
            notices=workspace.notices,
        )


def _listed(workspace: Workspace, vault: Vault, found: VaultScan, name: str | None) -> list[ProjectMemory]:
    every = projects.gather(vault, found.notes, load(workspace.db, vault.root, vault_records.Projects))
    return list(map(described, every if name is None else [projects.find(every, name)]))


def list_projects(directory: Path, name: str | None) -> ProjectsResult:
    with _entered(directory) as (workspace, vault):
        found, _ = _surveyed(workspace, vault, writes=False)
        return ProjectsResult(projects=_listed(workspace, vault, found, name), notices=workspace.notices)


def _change_projects(
    directory: Path, name: str | None, step: Callable[[Workspace, Vault, ProjectPlan], None]
) -> ProjectsResult:
    with _entered(directory) as (workspace, vault), transaction(workspace) as tx:
        found, record = _surveyed(workspace, vault, writes=True)
        plan = ProjectPlan(vault, found.notes, load(workspace.db, vault.root, vault_records.Projects))
        step(workspace, vault, plan)
        edits = plan.edits(record.written)
        names = {
            "created": [project.name for project in plan.made],
            "updated": [p.name for p in plan.changed if p not in plan.made and p not in plan.archived],
            "archived": [project.name for project in plan.archived],
        }
        parts = [f"{verb} {', '.join(some)}" for verb, some in names.items() if some]
        records: list[vault_records.Insights | vault_records.Projects] = [plan.record]
        if plan.lessons:
            parts.append(count(len(plan.lessons), "lesson"))
            record.written |= {lesson.key: lesson.entry.as_written() for lesson in plan.lessons}
            records.append(record)
        change = _apply(tx, vault, edits, f"project memory: {'; '.join(parts)}", *records)
        return ProjectsResult(
            projects=_listed(workspace, vault, found, name),
            created=names["created"],
            updated=names["updated"],
            archived=names["archived"],
            lessons=len(plan.lessons),
            change=change,
            notices=workspace.notices,
        )


def catch_up(directory: Path) -> ProjectsResult:
    """Makes a memory for each project that has been worked on, and archives those that are completed."""

    def step(workspace: Workspace, vault: Vault, plan: ProjectPlan) -> None:
        ingest.catch_up(workspace.project, workspace.db)
        plan.catch_up(projects.opened_in_sessions(workspace.db, vault))

    return _change_projects(directory, None, step)


def update(directory: Path, name: str, given: Update) -> ProjectsResult:
    texts = [*given.resolved, *(text for _, text in given.items)]
    if not all(map(clean, texts)):
        raise DreamcheckError("an option has no text to record")
    items = tuple((title, clean(text)) for title, text in given.items)
    cleaned = Update(given.status, items, tuple(map(clean, given.resolved)))

    def step(workspace: Workspace, _: Vault, plan: ProjectPlan) -> None:
        if any(redact(text) != text for text in texts):
            workspace.notices.add("a secret was left out")
        plan.update(projects.find(plan.projects, name), cleaned)

    return _change_projects(directory, name, step)


def archive(directory: Path, name: str) -> ProjectsResult:
    return _change_projects(directory, name, lambda _, __, plan: plan.archive(projects.find(plan.projects, name)))


def layers(workspace: Workspace, transcripts: int) -> Layers | None:
    """For `status`. None outside a vault."""
    known = known_vaults(workspace.db)
    vault = Vault(workspace.project, scan.root_of(workspace.project, known))
    is_taken_over = vault.memory != workspace.project.global_dir and vault.insights.is_file()
    return vault_summary.layers(vault, workspace.db, transcripts) if vault.root in known or is_taken_over else None
