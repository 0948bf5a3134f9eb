"""Where a project's memory is, what it costs, and whether a dream is due."""

import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.actions import recall, vault
from dreamcheck.actions.opening import opened
from dreamcheck.agents.claude.injection import injected
from dreamcheck.agents.clients import OTHERS
from dreamcheck.agents.project import Project
from dreamcheck.changes import queue
from dreamcheck.changes.context import Context
from dreamcheck.dream import marker, rigor
from dreamcheck.errors import count
from dreamcheck.fleet import identity
from dreamcheck.gather import commits
from dreamcheck.notes import sharing, textfile
from dreamcheck.vault.overview import Layers


class Loaded(Struct):
    path: str
    tokens: int
    kind: str  # user, project or index


class IndexStatus(Struct):
    lines: int
    tokens: int
    cut_lines: int
    first_cut_line: int | None


class OtherClient(Struct):
    name: str
    sessions: int
    always_loaded: list[Loaded]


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
    kin: list[str]  # Other clones of its remote.
    always_loaded: list[Loaded]
    budgets: dict[str, int]  # In tokens, by the `kind` of what is loaded.
    index: IndexStatus
    on_demand: list[str]
    transcript_dirs: list[str]
    sessions: int
    search: recall.IndexState
    other_clients: list[OtherClient]
    marker: LastDream | None
    commits_since: int
    reverify: list[str]
    rigor: str
    prune_pressure: str | None
    kept_all: bool
    dream_due: str | None
    vault: Layers | None
    notices: list[str]


def _always_loaded(project: Project) -> list[Loaded]:
    loaded = [Loaded(str(i.note.path), textfile.tokens(injected(i.note.file)), i.owner) for i in project.instructions]
    if not project.memory_enabled:
        project.notices.add("auto memory is turned off in the client, so it loads no index and reads no fact")
    elif project.store.loaded_index:
        loaded.append(Loaded(str(project.store.index_path), project.index_load.loaded_tokens, "index"))
    return loaded


def _other_clients(project: Project) -> Iterator[OtherClient]:
    def read(path: Path) -> str | None:
        note = project.read_note(path)
        return note.file.text if note else None

    for name, client in OTHERS.items():
        if client.home().is_dir():
            files = list(client.loaded(project.place, read))
            for file in (file for file in files if file.is_cut):
                project.notices.add(f"{name} cuts {file.path}: the project's instruction files are over its limit")
            loaded = [
                Loaded(
                    str(f.path), textfile.tokens(f.text), "user" if f.path.is_relative_to(client.home()) else "project"
                )
                for f in files
            ]
            yield OtherClient(name, len(client.transcripts(project.place)), loaded)


def _why_due(project: Project, last: marker.Marker, new_commits: int, sessions: list[Path]) -> str | None:
    settings = project.settings.dream
    new_sessions = sum(path.stat().st_mtime > (last.time or 0) for path in sessions if path.exists())
    news = " and ".join(count(n, noun) for n, noun in ((new_commits, "commit"), (new_sessions, "session")) if n)
    if last.time is None:
        return f"{news} to read, and no dream yet" if news else None
    is_old = time.time() - last.time >= settings.due_days * clock.DAY
    return f"{news} since the last dream" if new_commits >= settings.due_commits or (news and is_old) else None


def _point_out_identity(context: Context) -> None:
    project = context.project
    if not project.shares_store and (others := identity.housemates(context)):
        project.notices.add(f"{project.memory_dir} is shared with {', '.join(map(str, others))}")
    for found in identity.stranded(context):
        project.notices.add(f"{found.reason}: `dreamcheck pull` or a dream proposes that")


def overview(context: Context) -> Status:
    project, budget = context.project, context.settings.budget
    last, load = marker.read(project), project.index_load
    new_commits = len(commits.since(context, last.commit, last.timestamp).signals)
    sessions = [path for path in project.sessions.files if path.parent in project.sessions.folders]
    _point_out_identity(context)
    return Status(
        project=project.name,
        root=str(project.root),
        memory_dir=str(project.memory_dir),
        facts=len(project.store.facts),
        pending=len(queue.with_status(context.db, "pending")),
        mirrors=sum(map(sharing.is_mirror, project.store.facts)),
        kin=list(map(str, identity.kin(context))),
        always_loaded=_always_loaded(project),
        budgets={"user": budget.global_claude_md, "project": budget.claude_md, "index": budget.index},
        index=IndexStatus(load.lines, load.tokens, len(load.cut), load.cut[0] if load.cut else None),
        on_demand=[str(note.path) for note in project.team_notes if not project.is_always_loaded(note.path)],
        transcript_dirs=list(map(str, project.sessions.folders)),
        sessions=len(sessions),
        search=recall.state(context),
        other_clients=list(_other_clients(project)),
        marker=LastDream(last.commit, last.timestamp) if last.commit or last.timestamp else None,
        commits_since=new_commits,
        reverify=[fact.name for fact in rigor.due_facts(project, last, new_commits)],
        rigor=rigor.suggested(new_commits, context.settings.rigor),
        prune_pressure=rigor.pressure(project) or None,
        kept_all=rigor.is_kept(project, last),
        dream_due=_why_due(project, last, new_commits, sessions),
        vault=vault.layers(context, len(sessions)),
        notices=project.notices,
    )


def status(*, directory: str | Path = ".") -> Status:
    """What the agent loads for the project in `directory`, and what awaits a dream. Reads only."""
    with opened(directory, "look") as context:
        return overview(context)
