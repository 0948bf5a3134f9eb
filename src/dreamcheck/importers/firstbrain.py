"""Imports from Firstbrain: a vault's insights and preferences, and the memories of its projects."""

import re
from pathlib import Path

from dreamcheck import clock
from dreamcheck.importers import readers
from dreamcheck.importers.base import ImportBatch, Importer, ImportRequest
from dreamcheck.notes import note
from dreamcheck.notes.fact import Fact
from dreamcheck.paths import VAULT_MEMORY
from dreamcheck.redact import redact
from dreamcheck.vault import formats, scan

_INSIGHTS, _PREFERENCES, _PROJECTS = "insights.md", "preferences.md", "projects.md"
_TOPICS = (_INSIGHTS, _PREFERENCES, _PROJECTS)


def _memory_files(request: ImportRequest, folder: Path) -> list[Path]:
    return [path for path in readers.list_folder(request.workspace, folder, ".md") if path.name.startswith("project-")]


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    if path and path.is_file():
        return [path.parent] if path.name in _TOPICS or path in _memory_files(request, path.parent) else []
    folders = [(path or scan.find_root(request.workspace.project, ())) / VAULT_MEMORY]
    if path and not (path / "MEMORY.md").exists():  # A store of facts may hold `project-…` files too, but has an index.
        folders.append(path)
    return [folder for folder in folders if _holds_memory(request, folder)][:1]


def _holds_memory(request: ImportRequest, folder: Path) -> bool:
    """Tells whether a folder is Firstbrain's. A `preferences.md` alone may be any tool's."""
    has_topics = (folder / _PREFERENCES).is_file() and (folder / _PROJECTS).is_file()
    return has_topics or (folder / _INSIGHTS).is_file() or bool(_memory_files(request, folder))


def read(request: ImportRequest, path: Path, batch: ImportBatch) -> None:
    """Takes everything if the project is the vault, and otherwise only what belongs to the project."""
    project = request.workspace.project
    is_own = path.resolve() == (project.root / VAULT_MEMORY).resolve()
    if is_own:
        batch.remarks.append("These files also go on working in place: see `dreamcheck vault`.")
    names, others = [project.name, *request.journeys], []
    for file_path in _memory_files(request, path):
        if not (file := readers.read_text(request.workspace, file_path)):
            continue
        memory = formats.ProjectMemoryFile(file_path.stem.removeprefix("project-"), file_path, file)
        if not (is_own or request.wants_journey(memory.slug) or request.wants_journey(memory.name)):
            others.append(memory.slug)
        elif memory.status == formats.ARCHIVED:
            batch.left_out["archived projects, whose lessons are among the insights"] += 1
        else:
            names.append(memory.name)
            for text in (*memory.items(formats.DECISIONS), *memory.items(formats.CONTEXT)):
                batch.add_fact(text, "project", journey=memory.slug, modified=clock.past(memory.field("updated")))
            temporary = [*memory.items(formats.BLOCKERS), *memory.items(formats.NEXT)]
            batch.left_out["blockers and next actions, which do not last"] += len(temporary)
    if others:
        batch.left_out["other projects"] += len(others)
        batch.remarks.append(f"--journey NAME takes a project that belongs here: {', '.join(others[:12])}.")
    any_name = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, names))})(?![\w-])", re.I)
    _read_insights(request, path / _INSIGHTS, None if is_own else any_name, batch)
    for other in readers.list_folder(request.workspace, path, ".md"):
        if other.name == _PREFERENCES and is_own:
            _read_preferences(request, other, batch)
        elif other.name != _INSIGHTS and not other.name.startswith("project-"):
            batch.left_out[f"{redact(other.name)}, which stays in the vault"] += 1


def _read_preferences(request: ImportRequest, path: Path, batch: ImportBatch) -> None:
    """Adds each list item. The prose around them describes the file, and an item in parentheses is a placeholder."""
    if found := note.read_or_skip(path, request.workspace.settings.limits, request.workspace.notices):
        modified = clock.past(Fact(found).get("updated"))
        for block in found.blocks:
            if block.kind == "text" and block.depth and not re.fullmatch(r"[*_]*\(.*\)[*_]*", block.text):
                batch.add_fact(block.text, "user", modified=modified)


def _read_insights(request: ImportRequest, path: Path, about: re.Pattern[str] | None, batch: ImportBatch) -> None:
    """Adds the confident insights. With `about`, it adds only the lessons that match it."""
    for entry in formats.read_insights(readers.read_text(request.workspace, path)):
        text = entry.observation or entry.free_text or entry.title
        is_lesson = entry.category.lower() == formats.LESSONS.lower()
        if about and not (is_lesson and about.search(f"{entry.title} {text}")):
            batch.left_out["insights on the vault or on other projects"] += 1
        elif entry.has_invalid_confidence:
            request.workspace.notices.add(f"skipped {path}:{entry.start + 1}: the confidence must be from 0 to 1")
        elif entry.confidence is not None and entry.confidence < formats.MIN_CALLOUT_CONFIDENCE:
            batch.left_out["insights below a confidence of 0.5"] += 1
        elif is_lesson:
            batch.add_fact(text, "project", title=entry.title, modified=clock.past(entry.last_seen))
        else:  # The counts in a pattern's text change with each distillation, so its title identifies it.
            batch.add_fact(text, "user", title=entry.title, identity=entry.title, modified=clock.past(entry.last_seen))


IMPORTER = Importer("Firstbrain", locate, read)
