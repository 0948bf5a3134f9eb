"""`check`: tests notes against the repo, and can queue or apply the fixes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import UNSET, Struct, UnsetType

from dreamcheck import fs, paths
from dreamcheck.audit import statements
from dreamcheck.audit.causes import Cause, causes_of
from dreamcheck.audit.findings import CheckScope, CurrentFindings, current_findings, split_by_baseline
from dreamcheck.changes import journal
from dreamcheck.changes.opening import Mode, note_checked, open_workspace
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest
from dreamcheck.notes import note
from dreamcheck.project import Project
from dreamcheck.text import count
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.suppress import BaselineEntry, baseline_entry, encode_baseline, read_baseline
from dreamcheck.verify.suspects import Suspect
from dreamcheck.workspace import Workspace


class CheckResult(Struct):
    """The findings of a check, and how many notes and claims it tested."""

    findings: list[Finding]
    root: str
    notes: int
    claims: int
    notices: list[str]
    baselined: int = 0  # Findings that the baseline holds, and that are left out.
    fixed: int = 0
    queued: int = 0
    statements: int = 0  # Those that say something which the code could bear out.
    unjudged: int = 0  # Those of them on which a model has given no verdict.
    suspects: list[Suspect] | UnsetType = UNSET


class CheckWithCauses(NamedTuple):
    result: CheckResult
    causes: list[Cause]


class CheckOptions(NamedTuple):
    """The flags of `dreamcheck check`."""

    since: str | None = None
    repo_only: bool = False
    urls: bool = False
    baseline: str | None = None
    no_baseline: bool = False
    write_baseline: bool = False
    fix: bool = False
    yes: bool = False
    deep: bool = False
    backend: str | None = None
    suspects: bool = False


def check(files: Iterable[str | Path] = (), *, directory: str | Path = ".") -> CheckResult:
    """Returns the findings in these notes, or in the project's memory and instruction files. It changes nothing."""
    return run(directory, [files] if isinstance(files, str | Path) else files, CheckOptions()).result


def run(directory: str | Path, files: Iterable[str | Path], options: CheckOptions) -> CheckWithCauses:
    """Checks one project with the command line's options."""
    with open_workspace(directory, Mode.WRITE if options.fix or options.deep else Mode.READ) as workspace:
        project = workspace.project
        note_checked(project)
        chosen = [named_note(project, file) for file in files]
        baseline_file = project.cwd / options.baseline if options.baseline else project.root / paths.BASELINE_FILE
        baseline = _read_baseline(project, baseline_file, options)
        if options.deep:
            _ask_model(workspace, options.backend or workspace.settings.backend.name, chosen)
        scope = CheckScope(
            files=chosen or None,
            depth="deep" if options.deep else "audit",
            repo_only=options.repo_only,
            urls=options.urls,
            since=options.since,
            baseline=() if options.write_baseline else baseline,
        )
        current = current_findings(workspace, scope)
        if options.write_baseline:
            baseline = _write_baseline(project, baseline_file, baseline, current)
            current = split_by_baseline(current.run, current.reported, baseline, project.root)
        notes, baselined = len(current.run.notes), len(current.baselined)
        claims = sum(claim.is_decided for claim in current.run.claims)
        result = CheckResult(current.reported, str(project.root), notes, claims, project.notices, baselined)
        counts = statements.count_statements(workspace, current.run)
        result.statements, result.unjudged = counts.total, counts.unjudged
        if options.suspects:
            result.suspects = statements.suspects(workspace, current.run, options.since)
        if options.fix:
            _fix(workspace, current, options.yes, result)
        return CheckWithCauses(result, causes_of(result.findings, project))


def combine_results(results: list[CheckResult]) -> CheckResult:
    """Adds up the results of several projects."""
    if len(results) == 1:
        return results[0]
    counters = ("notes", "claims", "baselined", "fixed", "queued", "statements", "unjudged")
    totals: dict[str, Any] = {name: sum(getattr(result, name) for result in results) for name in counters}
    findings = [finding for result in results for finding in result.findings]
    combined = CheckResult(findings, "", notices=[notice for result in results for notice in result.notices], **totals)
    if any(result.suspects is not UNSET for result in results):
        combined.suspects = [suspect for result in results for suspect in result.suspects or ()]
    return combined


def named_note(project: Project, file: str | Path) -> Path:
    """Returns the path of a file or folder that the user named. It is an error if that cannot be read."""
    path = Path(os.path.normpath(project.cwd / file))
    if not path.is_relative_to(project.memory_dir):
        path = path.parent.resolve() / path.name
    if not path.is_dir() and note.read(path, project.settings.limits) is None:
        raise DreamcheckError(f"{path}: no such file")
    return path


def _ask_model(workspace: Workspace, backend: str, chosen: list[Path]) -> None:
    """Has the backend judge similar notes, and the statements that have no verdict. Its findings are queued."""
    from dreamcheck.dream import cycle, runner  # A plain check must not wait for these to load.

    ingest.catch_up(workspace.project, workspace.db)
    if backend != "none":
        runner.run_tasks_standalone(workspace, backend, ("pair", "statements"), notes=map(str, chosen))
        return
    cycle.make_sweep_due(workspace.db)
    workspace.notices.add('with no backend only rules have judged; say "check my memory" or "dream" to your agent')


def _read_baseline(project: Project, path: Path, options: CheckOptions) -> set[BaselineEntry]:
    if options.baseline and not options.write_baseline and not path.exists():
        raise DreamcheckError(f"{path}: no such file")
    return set() if options.no_baseline else read_baseline(path, project.settings.limits.note_bytes)


def _write_baseline(
    project: Project, path: Path, old: set[BaselineEntry], current: CurrentFindings
) -> set[BaselineEntry]:
    """Writes the current findings to the baseline, and returns it. Entries for notes that were not checked stay."""
    checked = {checked_note.path for checked_note in current.run.notes}
    entries = {e for e in old if project.root / e.file not in checked and (project.root / e.file).exists()}
    entries.update(filter(None, (baseline_entry(finding, project.root) for finding in current.reported)))
    fs.write(path, encode_baseline(entries))
    project.notices.add(f"wrote {count(len(entries), 'finding')} to {path}")
    return entries


def _fix(workspace: Workspace, current: CurrentFindings, yes: bool, result: CheckResult) -> None:
    """Queues a fix for each finding, applies the safe ones if `yes` is set, and counts both in the result."""
    from dreamcheck.audit import reconcile  # A plain check must not wait for these to load.
    from dreamcheck.changes import review

    batch = journal.new_id()
    waiting = reconcile.queue_fixes(workspace, current, batch)
    applied = review.accept_safe(workspace, waiting, batch) if yes else []
    fixed = {(finding.id, finding.line) for proposal in applied for finding in proposal.findings}
    result.findings = [finding for finding in current.reported if (finding.id, finding.line) not in fixed]
    result.fixed = len(current.reported) - len(result.findings)
    result.queued = len(waiting) - len(applied)
