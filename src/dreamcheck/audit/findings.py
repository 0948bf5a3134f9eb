"""The one answer to "what is wrong with these notes now?". Commands, dreams, hooks and the report all ask here."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from dreamcheck import paths
from dreamcheck.changes import queue
from dreamcheck.changes.proposal import OPEN, basis_of
from dreamcheck.clients import registry
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes import index, store
from dreamcheck.notes.generated import generated_lines
from dreamcheck.project import Project
from dreamcheck.verify import procedures, suppress
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace


class CheckScope(NamedTuple):
    """Which notes to check, and how thoroughly."""

    files: Sequence[Path] | None = None  # Notes and folders of notes. None means all of the project's notes.
    also: Collection[Path] = ()  # Notes to check besides all of the project's.
    # Each depth adds to the one before. `notes` tests each file alone, `stores` adds the checks of an index and its
    # links, `audit` compares notes with each other, and `deep` looks for weak descriptions.
    depth: Literal["notes", "stores", "audit", "deep"] = "audit"
    repo_only: bool = False  # Whether to leave out the user's own memory.
    urls: bool = False  # Whether to test links to the web.
    since: str | None = None  # A revision. Only what has broken since then is reported.
    baseline: Collection[suppress.BaselineEntry] | None = None  # None means the repo's own baseline file.


class CurrentFindings(NamedTuple):
    """What a check found, before and after the user's decisions are applied."""

    run: CheckRun  # All that code found. A fact's verdict rests on this, since hiding a finding does not fix it.
    reported: list[Finding]  # What to tell the user: with a model's findings, and without those that they have hidden.
    baselined: list[Finding]  # What the baseline keeps out of `reported`.


def current_findings(workspace: Workspace, scope: CheckScope) -> CurrentFindings:
    """Checks the notes in a scope, and applies ignore comments, acknowledgements and the baseline."""
    if scope.files is None:
        run = workspace.verifier.check_project(repo_only=scope.repo_only, also=scope.also)
    elif scope.depth == "notes":
        run = workspace.verifier.check_files(scope.files)
    else:
        run = _verify_with_stores(workspace, scope.files)
    if scope.depth in ("audit", "deep"):
        run = _with_findings(run, _audit(workspace, run, scope))
    if scope.urls:
        run = _with_findings(run, workspace.verifier.check_online(run.notes))
    run = _without_barred_repairs(workspace.project, run)
    findings = _apply_review_state(workspace, run)
    if scope.since is not None:
        findings = [*findings, *suppress.unknown_paths(run.claims, run.notes, workspace.project.root)]
        findings = suppress.findings_since(findings, run.notes, scope.since, workspace.verifier.view)
    baseline = _repo_baseline(workspace.project) if scope.baseline is None else scope.baseline
    return split_by_baseline(run, findings, baseline, workspace.project.root)


def repair_obstacles(project: Project, run: CheckRun) -> dict[tuple[str, int], str]:
    """Returns why a finding's place is never edited, by its file and line."""
    edited_in_place = [f for f in run.findings if f.kind != "orphaned_memory" and f.file in run.by_file]
    generated = {file: generated_lines(run.by_file[file]) for file in {finding.file for finding in edited_in_place}}
    obstacles = {}
    for finding in edited_in_place:
        if client := project.other_memory.get(Path(finding.file)):
            obstacles[finding.file, finding.line] = f"{client.title} writes this memory itself"
        elif finding.line in generated[finding.file]:
            obstacles[finding.file, finding.line] = "this block is marked as generated"
    return obstacles


def _without_barred_repairs(project: Project, run: CheckRun) -> CheckRun:
    obstacles, findings = repair_obstacles(project, run), []
    for finding in run.findings:
        why = obstacles.get((finding.file, finding.line))
        message = f"{finding.message}; no repair is offered, since {why}"
        findings.append(replace(finding, message=message, rewrite=None) if why else finding)
    return run.with_findings(findings)


def split_by_baseline(
    run: CheckRun, findings: list[Finding], baseline: Collection[suppress.BaselineEntry], root: Path
) -> CurrentFindings:
    """Sorts findings into those that a baseline holds and those that it does not."""
    current = CurrentFindings(run, [], [])
    for finding in findings:
        is_baselined = bool(baseline) and suppress.baseline_entry(finding, root) in baseline
        (current.baselined if is_baselined else current.reported).append(finding)
    return current


def _repo_baseline(project: Project) -> set[suppress.BaselineEntry]:
    try:
        return suppress.read_baseline(project.root / paths.BASELINE_FILE, project.settings.limits.note_bytes)
    except DreamcheckError as error:
        project.notices.add(f"skipped {error}")
        return set()


def _verify_with_stores(workspace: Workspace, chosen: Sequence[Path]) -> CheckRun:
    """Checks the whole store of each chosen note, and keeps the results for the chosen notes."""
    project, limits = workspace.project, workspace.settings.limits
    files: dict[Path, None] = {}
    for path in chosen:
        files |= dict.fromkeys(store.markdown_files(path, limits.facts, project.notices) if path.is_dir() else [path])
    store_folders = {folder: _store_around(project, folder) for folder in dict.fromkeys(file.parent for file in files)}
    stores = [
        project.store if folder == project.memory_dir else store.load(folder, limits, project.notices)
        for folder in dict.fromkeys(store_folders.values())
        if folder
    ]
    loose = [project.read_note(file) for file in files if not store_folders[file.parent]]
    run = workspace.verifier.check_notes([note for note in loose if note], stores)
    return CheckRun(
        [finding for finding in run.findings if Path(finding.file) in files],
        [outcome for outcome in run.claims if outcome.mention.source.note.path in files],
        [note for note in run.notes if note.path in files],
        stores,
    )


def _store_around(project: Project, folder: Path) -> Path | None:
    """Returns the store that a folder belongs to, if any. The `MEMORY.md` at the repo's root is not an index."""
    for store_folder in (project.memory_dir, *registry.subagent_stores(project.root)):
        if folder.is_relative_to(store_folder):
            return store_folder
    return folder if folder != project.root and (folder / index.NAME).is_file() else None


def _audit(workspace: Workspace, run: CheckRun, scope: CheckScope) -> list[Finding]:
    """Returns the findings that come from comparing notes with each other, with history and with the repo's files."""
    from dreamcheck.audit import checks, conflicts, links  # A hook that checks one note must not wait for these.

    project = workspace.project
    loose = [note for note in run.notes if not note.path.is_relative_to(project.memory_dir)]
    instructions = [note for note in loose if not procedures.is_procedure(note.path, project.root)]
    findings = [*conflicts.find_conflicts(project, scope.repo_only), *checks.dead_rules(workspace, instructions)]
    if not scope.repo_only:
        findings += [*checks.unused(workspace), *links.superseded(project.store)]
    if all(str(note.path) in run.by_file for note in project.team_notes):
        findings += checks.undocumented(workspace, instructions)
    if scope.depth == "deep":
        findings += checks.weak_descriptions(project.store)
    # A stale line has to be fixed first, and may not be a duplicate afterwards.
    stale = {(finding.file, finding.line) for finding in run.findings if finding.is_stale}
    return [finding for finding in findings if finding.kind != "duplicate" or (finding.file, finding.line) not in stale]


def _with_findings(run: CheckRun, more: list[Finding]) -> CheckRun:
    """Adds the findings that are in the run's notes and that no ignore comment covers."""
    more = suppress.without_ignored([finding for finding in more if finding.file in run.by_file], run.notes)
    unique = {(f.file, f.line, f.kind, f.text): f for f in (*more, *run.findings)}
    return run.with_findings([unique[key] for key in sorted(unique)])


def _apply_review_state(workspace: Workspace, run: CheckRun) -> list[Finding]:
    """Adds what a model found earlier, and removes what the user has acknowledged. An edit of the note ends both."""
    earlier, hidden = [], set[str]()
    for proposal in queue.with_status(workspace.db, "acknowledged", *OPEN):
        is_acknowledged = proposal.status == "acknowledged"
        if (proposal.is_deep or is_acknowledged) and proposal.basis == basis_of(workspace.project, proposal.findings):
            if is_acknowledged:
                hidden.update(finding.id for finding in proposal.findings)
            else:
                earlier += proposal.findings
    return [finding for finding in _with_findings(run, earlier).findings if finding.id not in hidden]
