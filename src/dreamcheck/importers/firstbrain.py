"""Firstbrain: a vault's insights, and the memories of its projects."""

import re
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.changes.draft import VAULT_MEMORY
from dreamcheck.importers import files, wording
from dreamcheck.importers.haul import Haul, Item, Request, time_of
from dreamcheck.vault import insights, layout, memories
from dreamcheck.vault.memories import Memory

_INSIGHTS = "insights.md"


def _memory_files(request: Request, folder: Path) -> list[Path]:
    return [path for path in files.listed(request.context, folder, ".md") if path.name.startswith("project-")]


def _own_folder(request: Request) -> Path:
    return layout.root_of(request.context.project, ()) / VAULT_MEMORY


def locate(request: Request, path: Path | None) -> list[Path]:
    if path and path.is_file():
        return [path.parent] if path.name == _INSIGHTS or path in _memory_files(request, path.parent) else []
    # A store of facts may well have files named `project-…`, but it has an index too.
    folders = [path / VAULT_MEMORY, *[path] * (not (path / "MEMORY.md").exists())] if path else [_own_folder(request)]
    return [folder for folder in folders if (folder / _INSIGHTS).is_file() or _memory_files(request, folder)][:1]


def read(request: Request, path: Path, haul: Haul) -> None:
    project = request.context.project
    # A project that merely lies inside a vault is one of the vault's many.
    is_own = path.resolve() == (project.root / VAULT_MEMORY).resolve()
    if is_own:
        haul.remarks.append("These files also go on working in place: see `dreamcheck vault`.")
    names, others = [project.name], []
    for file_path in _memory_files(request, path):
        if not (file := files.text(request.context, file_path)):
            continue
        memory = Memory(file_path.stem.removeprefix("project-"), file_path, file)
        if not (is_own or request.wants_journey(memory.slug) or request.wants_journey(memory.name)):
            others.append(memory.slug)
        elif memory.status == memories.ARCHIVED:
            haul.left_out["archived projects, whose lessons are among the insights"] += 1
        else:
            names.append(memory.name)
            _read_memory(memory, haul)
    if others:
        haul.left_out["other projects"] += len(others)
        haul.remarks.append(f"--journey NAME takes a project that belongs here: {', '.join(others[:12])}.")
    named = "|".join(map(re.escape, [*names, *request.journeys]))
    _read_insights(
        request, path / _INSIGHTS, None if is_own else re.compile(rf"(?<![\w-])(?:{named})(?![\w-])", re.I), haul
    )


def _read_memory(memory: Memory, haul: Haul) -> None:
    for text in (*memory.items(memories.DECISIONS), *memory.items(memories.CONTEXT)):
        candidate = wording.candidate(text, "project", modified=time_of(memory.field("updated")))
        haul.items.append(Item(replace(candidate, journey=memory.slug)))
    passing = len(memory.items(memories.BLOCKERS)) + len(memory.items(memories.NEXT))
    haul.left_out["blockers and next actions, which do not last"] += passing


def _read_insights(request: Request, path: Path, naming: re.Pattern[str] | None, haul: Haul) -> None:
    for entry in insights.entries(files.text(request.context, path)):
        text = entry.observation or entry.free_text or entry.title
        is_lesson = entry.category.lower() == "project lessons"
        if naming and not (is_lesson and naming.search(f"{entry.title} {text}")):
            haul.left_out["insights on the vault or on other projects"] += 1
        elif entry.has_odd_confidence:
            request.context.notices.add(f"skipped {path}:{entry.start + 1}: a confidence is a number from 0 to 1")
        elif entry.confidence is not None and entry.confidence < insights.SURFACED:
            haul.left_out["insights below a confidence of 0.5"] += 1
        else:
            type = "project" if is_lesson else "user"
            candidate = wording.candidate(text, type, title=entry.title, modified=time_of(entry.last_seen))
            # The counts in a pattern's words change with each distillation.
            haul.items.append(Item(candidate, "" if is_lesson else entry.title))
