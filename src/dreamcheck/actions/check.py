"""Testing notes against the repo."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.agents.project import Project
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes import index, note, store
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey, Verifier


class CheckResult(Struct):
    findings: list[Finding]
    notes: int
    claims: int
    notices: list[str]


def _store_folder(project: Project, path: Path) -> Path | None:
    """The store that a file or folder belongs to. The repo's own `MEMORY.md` indexes nothing."""
    if path.is_relative_to(project.memory_dir):
        return project.memory_dir
    folder = path if path.is_dir() else path.parent
    return folder if folder != project.root and (folder / index.NAME).is_file() else None


def _survey(project: Project, verifier: Verifier, paths: list[Path]) -> Survey:
    limits, files = project.settings.limits, []
    for path in paths:
        if not path.exists():
            raise DreamcheckError(f"{path}: no such file")
        files += store.markdown_files(path, limits.facts, project.notices) if path.is_dir() else [path]
    folders = {file: _store_folder(project, file) for file in files}
    stores = [store.load(folder, limits, project.notices) for folder in dict.fromkeys(filter(None, folders.values()))]
    # A file that was named must be readable. One that was found below a folder may be skipped.
    loose = [
        note.read(f, limits) if f in paths else project.read_note(f) for f, folder in folders.items() if not folder
    ]
    whole = verifier.survey([found for found in loose if found], stores)
    return Survey(
        [finding for finding in whole.findings if Path(finding.file) in folders],
        [outcome for outcome in whole.outcomes if outcome.mention.source.note.path in folders],
        [found for found in whole.notes if found.path in folders],
    )


def check(files: Iterable[str | Path] = (), *, directory: str | Path = ".") -> CheckResult:
    """Findings in these notes, or in the project's memory and instruction files. Reads only."""
    with opened(directory, "look") as context:
        project = context.project
        named = [files] if isinstance(files, str | Path) else files
        paths = [Path(os.path.normpath(project.cwd / file)) for file in named]
        paths = [path.parent.resolve() / path.name for path in paths]
        survey = _survey(project, context.verifier, paths) if paths else context.verifier.survey_project()
        claims = sum(outcome.state != "absent" for outcome in survey.outcomes)
        return CheckResult(survey.findings, len(survey.notes), claims, project.notices)


def combined(results: list[CheckResult]) -> CheckResult:
    return CheckResult(
        [finding for result in results for finding in result.findings],
        sum(result.notes for result in results),
        sum(result.claims for result in results),
        [notice for result in results for notice in result.notices],
    )
