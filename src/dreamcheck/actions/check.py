"""Testing notes against the repo."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.agents import note_files
from dreamcheck.agents.project import Project
from dreamcheck.changes import files as atomic
from dreamcheck.changes import journal
from dreamcheck.changes.context import Context
from dreamcheck.curate import audit
from dreamcheck.errors import DreamcheckError, count
from dreamcheck.history import reading
from dreamcheck.notes import index, note, store
from dreamcheck.verify import baseline, ignores, since
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey, Verifier


class CheckResult(Struct):
    findings: list[Finding]
    root: str
    notes: int
    claims: int
    notices: list[str]
    baselined: int = 0  # Findings that the baseline holds, and that are left out.
    fixed: int = 0
    queued: int = 0


class Options(NamedTuple):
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


def _survey_of(project: Project, verifier: Verifier, paths: list[Path]) -> Survey:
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
    whole, wanted = verifier.survey([found for found in loose if found], stores), set(files)
    return Survey(
        [finding for finding in whole.findings if Path(finding.file) in wanted],
        [outcome for outcome in whole.outcomes if outcome.mention.source.note.path in wanted],
        [found for found in whole.notes if found.path in wanted],
        stores,
    )


def _deepened(context: Context, survey: Survey, options: Options) -> Survey:
    from dreamcheck.curate import reach, repairs
    from dreamcheck.dream import sweep, unattended

    backend = options.backend or context.settings.backend.name
    if backend == "none":
        sweep.make_due(context.db)
        context.notices.add(
            "with no back end only rules have judged; your agent does the sweep when you next say dream"
        )
    else:
        unattended.answer_apart(context, backend, ("pair", "reason"))
    weak = audit.with_more(survey.with_findings([]), list(reach.weak_cues(context.project.store)))
    if options.fix:
        repairs.offer(context, weak, journal.new_id(), is_deep=True)
    return audit.with_more(survey, weak.findings)


def _survey(context: Context, files: Iterable[str | Path], options: Options) -> Survey:
    project, verifier = context.project, context.verifier
    paths = [Path(os.path.normpath(project.cwd / file)) for file in files]
    paths = [path if path.is_relative_to(project.memory_dir) else path.parent.resolve() / path.name for path in paths]
    survey = _survey_of(project, verifier, paths) if paths else verifier.survey_project(repo_only=options.repo_only)
    survey = audit.extended(context, survey, options.repo_only)
    if options.deep:
        survey = _deepened(context, survey, options)
    survey = audit.as_the_queue_has_it(context, survey)
    findings = survey.findings
    if options.urls:
        from dreamcheck.verify import urls

        dead = urls.findings(survey.notes, context.settings.check.url_hosts, context.notices)
        findings = sorted([*findings, *ignores.without_ignored(dead, survey.notes)], key=lambda f: (f.file, f.line))
    if options.since is not None:
        findings = since.new_findings(findings, survey.notes, options.since, verifier.world)
    return survey.with_findings(findings)


def _beyond_baseline(project: Project, survey: Survey, options: Options) -> list[Finding]:
    path = project.cwd / options.baseline if options.baseline else project.root / baseline.NAME
    if options.baseline and not options.write_baseline and not path.exists():
        raise DreamcheckError(f"{path}: no such file")
    known = set() if options.no_baseline else baseline.read(path, project.settings.limits.note_bytes)
    if options.write_baseline:
        # What it says of notes that were not read this time stays.
        read = {found.path for found in survey.notes}
        known = {entry for entry in known if (file := project.root / entry.file) not in read and file.exists()}
        known |= {entry for finding in survey.findings if (entry := baseline.entry(finding, project.root))}
        atomic.write(path, baseline.encode(known))
        project.notices.add(f"wrote {count(len(known), 'finding')} to {path}")
    return [finding for finding in survey.findings if baseline.entry(finding, project.root) not in known]


def _fix(context: Context, survey: Survey, yes: bool, result: CheckResult) -> None:
    from dreamcheck.changes import decisions, queue
    from dreamcheck.curate import removals, repairs

    batch = journal.new_id()
    deep = {finding.id: p.id for p in queue.with_status(context.db, "pending") if p.is_deep for finding in p.findings}
    cheap = survey.with_findings([finding for finding in survey.findings if finding.id not in deep])
    ids = {found.id for found in repairs.offer(context, cheap, batch).current}
    if any(finding.kind == "broken_index" for finding in survey.findings):
        for removal in removals.propose(context):  # It stands in for the repair of that fact's line.
            removal.cycle = batch
            queue.offer(context.db, removal)
            ids.add(removal.id)
    ids |= {deep[finding.id] for finding in survey.findings if finding.id in deep}
    waiting = [found for found in queue.with_status(context.db, "pending") if found.id in ids]
    taken = decisions.accept_safe(context, waiting, batch) if yes else []
    mended = {(finding.id, finding.line) for found in taken for finding in found.findings}
    result.findings = [finding for finding in survey.findings if (finding.id, finding.line) not in mended]
    result.fixed, result.queued = len(survey.findings) - len(result.findings), len(waiting) - len(taken)


def run(directory: str | Path, files: Iterable[str | Path], options: Options) -> CheckResult:
    with opened(directory, "work" if options.fix or options.deep else "look") as context:
        project = context.project
        if options.deep:
            reading.catch_up(project, context.db)
        survey = _survey(context, files, options)
        findings = _beyond_baseline(project, survey, options)
        claims = sum(outcome.state != "absent" for outcome in survey.outcomes)
        result = CheckResult(
            findings,
            str(project.root),
            len(survey.notes),
            claims,
            project.notices,
            len(survey.findings) - len(findings),
        )
        if options.fix:
            _fix(context, survey.with_findings(findings), options.yes, result)
        return result


def check(files: Iterable[str | Path] = (), *, directory: str | Path = ".") -> CheckResult:
    """Findings in these notes, or in the project's memory and instruction files. Reads only."""
    return run(directory, [files] if isinstance(files, str | Path) else files, Options())


def combined(results: list[CheckResult]) -> CheckResult:
    if len(results) == 1:
        return results[0]
    totals = {
        name: sum(getattr(r, name) for r in results) for name in ("notes", "claims", "baselined", "fixed", "queued")
    }
    findings = [finding for result in results for finding in result.findings]
    return CheckResult(findings, "", notices=[notice for result in results for notice in result.notices], **totals)
