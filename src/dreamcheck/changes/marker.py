"""Reads and writes `.consolidation-state.json`, which says where the last dream ended. Other tools use it too."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from dreamcheck import clock, fs, textfile
from dreamcheck.changes.transaction import Transaction
from dreamcheck.errors import NewerFormat
from dreamcheck.notes.store import MARKER
from dreamcheck.project import Project
from dreamcheck.text import load_json
from dreamcheck.textfile import TextFile

FORMAT = 1


class Marker(NamedTuple):
    """The keys of the marker file that dreamcheck uses."""

    commit: str = ""
    timestamp: str = ""
    project_path: str = ""
    beacon_snooze_until: str = ""  # Until when no reminder to pull shared facts is shown.
    kept_facts: int | None = None  # How many facts there were when the user chose to keep them all.

    @property
    def time(self) -> float | None:
        return clock.parse(self.timestamp)


def _load(project: Project, folder: Path | None = None) -> tuple[Path, TextFile | None, dict[str, Any] | None]:
    """Returns the marker's path, its file and its values. The values are None if it is not a JSON object."""
    path = (folder or project.memory_dir) / MARKER
    file = textfile.read(path, project.settings.limits.note_bytes)
    try:
        values = load_json(file.text, project.settings.limits.nesting) if file and file.text.strip() else {}
    except ValueError:
        values = None
    if not isinstance(values, dict):
        project.notices.add(f"{path}: is not a JSON object, or nests too deep, so this counts as a first dream")
        return path, file, None
    if isinstance(version := values.get("dreamcheck_format"), int) and version > FORMAT:
        raise NewerFormat(path, version, FORMAT)
    return path, file, values


def read(project: Project, folder: Path | None = None) -> Marker:
    """Returns the marker of the project's store, or of another folder. A missing or mistyped key is left empty."""
    values = _load(project, folder)[2] or {}
    texts: dict[str, Any] = {key: values[key] for key in Marker._fields[:4] if isinstance(values.get(key), str)}
    kept = values.get("standing_justify")
    facts = kept.get("facts") if isinstance(kept, dict) else None
    return Marker(**texts, kept_facts=facts if isinstance(facts, int) else None)


def update(tx: Transaction, **changed: Any) -> None:
    """Sets some keys of the marker file, and keeps the others."""
    project = tx.workspace.project
    project.require_own_store()
    path, file, values = _load(project)
    if file and values is None:
        fs.write(path.with_name(f"{MARKER}.unreadable"), file.encode())
    text = json.dumps({**(values or {}), **changed, "dreamcheck_format": FORMAT}, indent=2)
    old = file if file and file.lines else TextFile("\n")
    fs.write(path.resolve(), old.splice(0, len(old.lines), text.split("\n")).encode())


def keep_all(tx: Transaction) -> None:
    """Records that the user chose to keep every fact, so that no prune is offered until there are more."""
    project = tx.workspace.project
    kept = {"facts": len(project.store.facts), "index_tokens": project.index_load.tokens, "at": clock.now()}
    update(tx, standing_justify=kept)
