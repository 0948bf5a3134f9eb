"""Testing notes against the repo."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dreamcheck import fs, paths
from dreamcheck.audit.findings import add_audit_findings, add_findings, apply_review_state
from dreamcheck.changes import journal
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.clients import note_files
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest
from dreamcheck.notes import index, note, store
from dreamcheck.project import Project
from dreamcheck.text import count
from dreamcheck.verify import suppress
from dreamcheck.verify.engine import CheckRun, Verifier
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace


class CheckResult(Struct):
    findings: list[Finding]
    root: str
    notes: int
    claims: int
    notices: list[str]
    baselined: int = 0  # Findings that the baseline holds, and that are left out.
    fixed: int = 0
    queued: int = 0


class CheckOptions(NamedTuple):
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


def _store_folder(project: Project, path: Path) -> Path | None:
    """The store that a file belongs to. The repo's own `MEMORY.md` indexes nothing."""
    for folder in (project.memory_dir, *note_files.subagent_stores(project.root)):
        if path.is_relative_to(folder):
            return folder
    return path.parent if path.parent != project.root and (path.parent / index.NAME).is_file() else None


def _survey_of(project: Project, verifier: Verifier, paths: list[Path]) -> CheckRun:
    limits, files = project.settings.limits, []
    for path in paths:
        if not path.exists():
            raise DreamcheckError(f"{path}: no such file")
        files += store.markdown_files(path, limits.facts, project.notices) if path.is_dir() else [path]
    by_parent = {file.parent: file for file in files}
    homes = {parent: _store_folder(project, file) for parent, file in by_parent.items()}
    stores = [store.load(folder, limits, project.notices) for folder in dict.fromkeys(filter(None, homes.values()))]
    # A file that was named must be readable. One that was found below a folder may be skipped.
    loose = [
        note.read(f, limits) if f in paths else project.read_note(f)
        for f in dict.fromkeys(files)
        if not homes[f.parent]
    ]
    whole, wanted = verifier.check_notes([found for found in loose if found], stores), set(files)
    return CheckRun(
        [finding for finding in whole.findings if Path(finding.file) in wanted],
        [outcome for outcome in whole.outcomes if outcome.mention.source.note.path in wanted],
        [found for found in whole.notes if found.path in wanted],
        stores,
    )


def _deepened(workspace: Workspace, checked: CheckRun, options: CheckOptions) -> CheckRun:
    from dreamcheck.audit import checks, reconcile
    from dreamcheck.dream import cycle, runner

    backend = options.backend or workspace.settings.backend.name
    if backend == "none":
        cycle.make_sweep_due(workspace.db)
        workspace.notices.add(
            "with no back end only rules have judged; your agent does the sweep when you next say dream"
        )
    else:
        runner.run_tasks_standalone(workspace, backend, ("pair", "reason"))
    weak = add_findings(checked.with_findings([]), list(checks.weak_descriptions(workspace.project.store)))
    if options.fix:
        reconcile.offer(workspace, weak, journal.new_id(), is_deep=True)
    return add_findings(checked, weak.findings)


def _survey(workspace: Workspace, files: Iterable[str | Path], options: CheckOptions) -> CheckRun:
    project, verifier = workspace.project, workspace.verifier
    paths = [Path(os.path.normpath(project.cwd / file)) for file in files]
    paths = [path if path.is_relative_to(project.memory_dir) else path.parent.resolve() / path.name for path in paths]
    checked = _survey_of(project, verifier, paths) if paths else verifier.check_project(repo_only=options.repo_only)
    checked = add_audit_findings(workspace, checked, options.repo_only)
    if options.deep:
        checked = _deepened(workspace, checked, options)
    checked = apply_review_state(workspace, checked)
    findings = checked.findings
    if options.urls:
        from dreamcheck.verify.rules import url

        dead = url.findings(checked.notes, workspace.settings.check.url_hosts, workspace.notices)
        findings = sorted([*findings, *suppress.without_ignored(dead, checked.notes)], key=lambda f: (f.file, f.line))
    if options.since is not None:
        findings = suppress.new_findings(findings, checked.notes, options.since, verifier.view)
    return checked.with_findings(findings)


def _beyond_baseline(project: Project, checked: CheckRun, options: CheckOptions) -> list[Finding]:
    path = project.cwd / options.baseline if options.baseline else project.root / paths.BASELINE_FILE
    if options.baseline and not options.write_baseline and not path.exists():
        raise DreamcheckError(f"{path}: no such file")
    known = set() if options.no_baseline else suppress.read_baseline(path, project.settings.limits.note_bytes)
    if options.write_baseline:
        # What it says of notes that were not read this time stays.
        read = {found.path for found in checked.notes}
        known = {entry for entry in known if (file := project.root / entry.file) not in read and file.exists()}
        known |= {entry for finding in checked.findings if (entry := suppress.baseline_entry(finding, project.root))}
        fs.write(path, suppress.encode_baseline(known))
        project.notices.add(f"wrote {count(len(known), 'finding')} to {path}")
    return [finding for finding in checked.findings if suppress.baseline_entry(finding, project.root) not in known]


def _fix(workspace: Workspace, checked: CheckRun, yes: bool, result: CheckResult) -> None:
    from dreamcheck.audit import reconcile
    from dreamcheck.changes import queue, review

    batch = journal.new_id()
    deep = {finding.id: p.id for p in queue.with_status(workspace.db, "pending") if p.is_deep for finding in p.findings}
    cheap = checked.with_findings([finding for finding in checked.findings if finding.id not in deep])
    ids = {found.id for found in reconcile.offer(workspace, cheap, batch).current}
    if any(finding.kind == "broken_index" for finding in checked.findings):
        for removal in reconcile.removal_proposals(workspace):  # It stands in for the repair of that fact's line.
            removal.cycle = batch
            queue.offer(workspace.db, removal)
            ids.add(removal.id)
    ids |= {deep[finding.id] for finding in checked.findings if finding.id in deep}
    waiting = [found for found in queue.with_status(workspace.db, "pending") if found.id in ids]
    taken = review.accept_safe(workspace, waiting, batch) if yes else []
    mended = {(finding.id, finding.line) for found in taken for finding in found.findings}
    result.findings = [finding for finding in checked.findings if (finding.id, finding.line) not in mended]
    result.fixed, result.queued = len(checked.findings) - len(result.findings), len(waiting) - len(taken)


def run(directory: str | Path, files: Iterable[str | Path], options: CheckOptions) -> CheckResult:
    with open_workspace(directory, Mode.WRITE if options.fix or options.deep else Mode.READ) as workspace:
        project = workspace.project
        if options.deep:
            ingest.catch_up(project, workspace.db)
        checked = _survey(workspace, files, options)
        findings = _beyond_baseline(project, checked, options)
        claims = sum(outcome.state != "absent" for outcome in checked.outcomes)
        result = CheckResult(
            findings,
            str(project.root),
            len(checked.notes),
            claims,
            project.notices,
            len(checked.findings) - len(findings),
        )
        if options.fix:
            _fix(workspace, checked.with_findings(findings), options.yes, result)
        return result


def check(files: Iterable[str | Path] = (), *, directory: str | Path = ".") -> CheckResult:
    """Findings in these notes, or in the project's memory and instruction files. Reads only."""
    return run(directory, [files] if isinstance(files, str | Path) else files, CheckOptions())


def combine_results(results: list[CheckResult]) -> CheckResult:
    if len(results) == 1:
        return results[0]
    totals = {
        name: sum(getattr(r, name) for r in results) for name in ("notes", "claims", "baselined", "fixed", "queued")
    }
    findings = [finding for result in results for finding in result.findings]
    return CheckResult(findings, "", notices=[notice for result in results for notice in result.notices], **totals)
