"""What is wrong with a project's memory, what it costs, and what to do next."""

import time
from pathlib import Path
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from dreamcheck import clock
from dreamcheck.audit import shrink, statements
from dreamcheck.audit.findings import CheckScope, CurrentFindings, current_findings, repair_obstacles
from dreamcheck.audit.summary import Counts, Summary, summarize
from dreamcheck.changes import marker, queue
from dreamcheck.changes.opening import Mode, note_checked, open_workspace
from dreamcheck.clients import registry
from dreamcheck.clients.claude.loading import LoadedCost
from dreamcheck.dream import rigor
from dreamcheck.fleet import projects
from dreamcheck.learn import collect
from dreamcheck.notes import shared_fields
from dreamcheck.project import Project
from dreamcheck.search import api as search_api
from dreamcheck.text import count, estimate_tokens
from dreamcheck.vault import api as vault_api
from dreamcheck.vault.summary import VaultLayers
from dreamcheck.workspace import Workspace

NextStep = Literal["fix", "review", "judge", "dream", "check", "none"]


class NoteCounts(Struct):
    path: str
    name: str  # The path as it is shown.
    always_loaded: bool
    counts: Counts


class Checked(Struct):
    """What a check of all the notes has found."""

    total: Counts
    notes: list[NoteCounts]  # Those that always load come first, and then the worst.
    next_step: NextStep


class IndexStatus(Struct):
    lines: int
    tokens: int
    cut_lines: int
    first_cut_line: int | None


class OtherClient(Struct):
    name: str
    sessions: int
    always_loaded: list[LoadedCost]


class LastDream(Struct):
    commit: str
    timestamp: str


class Status(Struct, kw_only=True):
    project: str
    root: str
    memory_dir: str
    facts: int
    pending: int
    mirrors: int
    kin: list[str]  # The other clones of its remote.
    always_loaded: list[LoadedCost]
    budgets: dict[str, int]  # In tokens, by the `kind` of what is loaded.
    index: IndexStatus
    on_demand: list[str]
    transcript_dirs: list[str]
    sessions: int
    search: search_api.IndexState
    other_clients: list[OtherClient]
    marker: LastDream | None
    commits_since: int
    reverify: list[str]
    rigor: str
    prune_pressure: str | None
    kept_all: bool
    dream_due: str | None
    vault: VaultLayers | None
    notices: list[str]
    checked: Checked | UnsetType = UNSET


def _other_clients(project: Project) -> list[OtherClient]:
    def read(path: Path) -> str | None:
        note = project.read_note(path)
        return note.file.text if note else None

    others = []
    for client in registry.CLIENTS:
        files = client.loaded(project.place, read) if client.home().is_dir() else None
        if files is None:
            continue
        costs = []
        for file in files:
            kind = "user" if file.path.is_relative_to(client.home()) else "project"
            costs.append(LoadedCost(str(file.path), estimate_tokens(file.text), kind))
            if file.is_cut:
                project.notices.add(f"{client.title} cuts {file.path}: the instruction files are over its size limit")
        others.append(OtherClient(client.name, len(client.transcripts(project.place)), costs))
    return others


def _why_due(project: Project, last: marker.Marker, new_commits: int, sessions: list[Path]) -> str | None:
    """Returns the reason that a dream is due, or None if it is not."""
    settings = project.settings.dream
    new_sessions = sum(path.stat().st_mtime > (last.time or 0) for path in sessions if path.exists())
    news = " and ".join(count(n, noun) for n, noun in ((new_commits, "commit"), (new_sessions, "session")) if n)
    if last.time is None:
        return f"{news} to read, and no dream yet" if news else None
    is_old = time.time() - last.time >= settings.due_days * clock.DAY
    return f"{news} since the last dream" if new_commits >= settings.due_commits or (news and is_old) else None


def _add_store_notices(workspace: Workspace) -> None:
    """Adds a notice if the store is turned off or shared, or if a renamed project left its store behind."""
    project = workspace.project
    if not project.memory_enabled:
        project.notices.add("auto memory is turned off in the client, so it loads no index and reads no fact")
    others = [] if project.shares_store else projects.projects_sharing_store(workspace)
    if others:
        project.notices.add(f"{project.memory_dir} is shared with {', '.join(map(str, others))}")
    if project.unloaded_notice:
        project.notices.add(project.unloaded_notice)
    for moved in projects.moved_stores(workspace):
        project.notices.add(f"{moved.reason}: `dreamcheck pull` or a dream proposes that")


def overview(workspace: Workspace) -> Status:
    """Returns the status of a project that is already open."""
    project, budget = workspace.project, workspace.settings.budget
    last, load = marker.read(project), project.index_load
    new_commits = len(collect.commits_since(workspace, last.commit, last.timestamp).signals)
    sessions = [path for path in project.sessions.files if path.parent in project.sessions.folders]
    _add_store_notices(workspace)
    return Status(
        project=project.name,
        root=str(project.root),
        memory_dir=str(project.memory_dir),
        facts=len(project.store.facts),
        pending=len(queue.with_status(workspace.db, "pending")),
        mirrors=sum(map(shared_fields.is_mirror, project.store.facts)),
        kin=list(map(str, projects.other_clones(workspace))),
        always_loaded=project.cost.files,
        budgets={"user": budget.global_claude_md, "project": budget.claude_md, "index": budget.index},
        index=IndexStatus(load.lines, load.tokens, len(load.cut), load.cut[0] if load.cut else None),
        on_demand=[str(note.path) for note in project.team_notes if not project.is_always_loaded(note.path)],
        transcript_dirs=list(map(str, project.sessions.folders)),
        sessions=len(sessions),
        search=search_api.index_state(workspace),
        other_clients=_other_clients(project),
        marker=LastDream(last.commit, last.timestamp) if last.commit or last.timestamp else None,
        commits_since=new_commits,
        reverify=[fact.name for fact in statements.facts_to_judge(workspace)],
        rigor=rigor.suggested_rigor(new_commits, workspace.settings.rigor),
        prune_pressure=shrink.prune_pressure(project) or None,
        kept_all=shrink.keep_all_holds(project, last),
        dream_due=_why_due(project, last, new_commits, sessions),
        vault=vault_api.vault_status(workspace, len(sessions)),
        notices=project.notices,
    )


def status(*, directory: str | Path = ".") -> Status:
    """Returns what the agent loads for the project in `directory`, and what awaits a dream. Reads only."""
    with open_workspace(directory, Mode.READ) as workspace:
        return overview(workspace)


def checked_status(directory: Path) -> Status:
    """Returns the status together with a check of all the notes, which can take seconds."""
    with open_workspace(directory, Mode.READ) as workspace:
        note_checked(workspace.project)
        result, current = overview(workspace), current_findings(workspace, CheckScope())
        summary, shown = summarize(workspace, current), workspace.project.display_path
        notes = [NoteCounts(str(n.path), shown(n.path), n.is_always_loaded, n.counts) for n in summary.notes]
        result.checked = Checked(summary.total, notes, next_step(workspace, result, current, summary))
        return result


def next_step(workspace: Workspace, result: Status, current: CurrentFindings, summary: Summary) -> NextStep:
    """Returns what is most worth doing. It never asks again for what the user declined, or a model could not tell."""
    if _has_repairs(workspace, current):
        return "fix"
    if result.pending:
        return "review"
    if summary.has_new_suspects:
        return "judge"
    if result.dream_due:
        return "dream"
    if statements.count_statements(workspace, current.run).unjudged and summary.total.unchecked:
        return "judge"
    return "check" if current.reported else "none"


def _has_repairs(workspace: Workspace, current: CurrentFindings) -> bool:
    from dreamcheck.audit.fixes import FIXERS  # A status with no check must not wait for this to load.

    rejected = {finding.id for item in queue.with_status(workspace.db, "rejected") for finding in item.findings}
    barred = repair_obstacles(workspace.project, current.run)
    return any(
        (finding.is_stale or finding.kind in FIXERS)
        and not (finding.branch_only or finding.id in rejected or (finding.file, finding.line) in barred)
        for finding in current.reported
    )
