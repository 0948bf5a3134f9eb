"""Firstbrain: a vault's insights, and the memories of its projects."""

import re
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.importers import base as importers_base
from dreamcheck.importers import readers
from dreamcheck.importers.base import ImportBatch, ImportedFact, ImportRequest, time_of
from dreamcheck.paths import VAULT_MEMORY
from dreamcheck.vault import formats, scan
from dreamcheck.vault.formats import Memory

_INSIGHTS = "insights.md"


def _memory_files(request: ImportRequest, folder: Path) -> list[Path]:
    return [path for path in readers.list_folder(request.workspace, folder, ".md") if path.name.startswith("project-")]


def _own_folder(request: ImportRequest) -> Path:
    return scan.find_root(request.workspace.project, ()) / VAULT_MEMORY


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    if path and path.is_file():
        return [path.parent] if path.name == _INSIGHTS or path in _memory_files(request, path.parent) else []
    # A store of facts may well have files named `project-…`, but it has an index too.
    folders = [path / VAULT_MEMORY, *[path] * (not (path / "MEMORY.md").exists())] if path else [_own_folder(request)]
    return [folder for folder in folders if (folder / _INSIGHTS).is_file() or _memory_files(request, folder)][:1]


def read(request: ImportRequest, path: Path, found_data: ImportBatch) -> None:
    project = request.workspace.project
    # A project that merely lies inside a vault is one of the vault's many.
    is_own = path.resolve() == (project.root / VAULT_MEMORY).resolve()
    if is_own:
        found_data.remarks.append("These files also go on working in place: see `dreamcheck vault`.")
    names, others = [project.name], []
    for file_path in _memory_files(request, path):
        if not (file := readers.read_text(request.workspace, file_path)):
            continue
        memory = Memory(file_path.stem.removeprefix("project-"), file_path, file)
        if not (is_own or request.wants_journey(memory.slug) or request.wants_journey(memory.name)):
            others.append(memory.slug)
        elif memory.status == formats.ARCHIVED:
            found_data.left_out["archived projects, whose lessons are among the insights"] += 1
        else:
            names.append(memory.name)
            _read_memory(memory, found_data)
    if others:
        found_data.left_out["other projects"] += len(others)
        found_data.remarks.append(f"--journey NAME takes a project that belongs here: {', '.join(others[:12])}.")
    named = "|".join(map(re.escape, [*names, *request.journeys]))
    _read_insights(
        request, path / _INSIGHTS, None if is_own else re.compile(rf"(?<![\w-])(?:{named})(?![\w-])", re.I), found_data
    )


def _read_memory(memory: Memory, found_data: ImportBatch) -> None:
    for text in (*memory.items(formats.DECISIONS), *memory.items(formats.CONTEXT)):
        candidate = importers_base.candidate(text, "project", modified=time_of(memory.field("updated")))
        found_data.items.append(ImportedFact(replace(candidate, journey=memory.slug)))
    passing = len(memory.items(formats.BLOCKERS)) + len(memory.items(formats.NEXT))
    found_data.left_out["blockers and next actions, which do not last"] += passing


def _read_insights(request: ImportRequest, path: Path, naming: re.Pattern[str] | None, found_data: ImportBatch) -> None:
    for entry in formats.entries(readers.read_text(request.workspace, path)):
        text = entry.observation or entry.free_text or entry.title
        is_lesson = entry.category.lower() == "project lessons"
        if naming and not (is_lesson and naming.search(f"{entry.title} {text}")):
            found_data.left_out["insights on the vault or on other projects"] += 1
        elif entry.has_invalid_confidence:
            request.workspace.notices.add(f"skipped {path}:{entry.start + 1}: a confidence is a number from 0 to 1")
        elif entry.confidence is not None and entry.confidence < formats.MIN_CALLOUT_CONFIDENCE:
            found_data.left_out["insights below a confidence of 0.5"] += 1
        else:
            type = "project" if is_lesson else "user"
            candidate = importers_base.candidate(text, type, title=entry.title, modified=time_of(entry.last_seen))
            # The counts in a pattern's words change with each distillation.
            found_data.items.append(ImportedFact(candidate, "" if is_lesson else entry.title))
