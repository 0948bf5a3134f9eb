"""Where a vault starts, which of its files are notes, and where its memory is."""

import json
import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from dreamcheck.agents.project import Project
from dreamcheck.changes.draft import VAULT_MEMORY
from dreamcheck.errors import StorageError, storage_error
from dreamcheck.notes import textfile
from dreamcheck.notes.textfile import TextFile

_TEMPLATES = re.compile(r"[\W\d_]*templates?", re.I)  # Also `_templates` and `05 - Templates`.
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", "MEMORY.md")
_LEFT_OUT = (
    ("templates.json", "folder"),
    ("plugins/templater-obsidian/data.json", "templates_folder"),
    ("app.json", "userIgnoreFilters"),
)


def root_of(project: Project, known: Container[Path]) -> Path:
    """The nearest folder that is marked as a vault, or else the project's root."""
    above = project.place.folders[::-1] if project.checkout else [project.cwd, *project.cwd.parents]
    marked = (f for f in above if f in known or os.path.isdir(f / ".obsidian"))  # noqa: PTH112 - this never raises
    return next(marked, project.root)


class Vault:
    def __init__(self, project: Project, root: Path) -> None:
        self.root = root
        self.settings = project.settings
        self.notices = project.notices
        self.memory = root / VAULT_MEMORY
        self.archive = self.memory / "archive"
        self.insights = self.memory / "insights.md"

    def read(self, path: Path) -> TextFile | None:
        return textfile.read(path, self.settings.limits.note_bytes)

    def read_or_skip(self, path: Path) -> TextFile | None:
        try:
            return self.read(path)
        except StorageError as error:
            self.notices.add(f"skipped {error}")
            return None

    def _left_out(self) -> Iterator[Path]:
        """The template folders and excluded files that Obsidian's own settings name."""
        for name, key in _LEFT_OUT:
            path = self.root / ".obsidian" / name
            file = self.read_or_skip(path)
            try:
                value = json.loads(file.text).get(key) if file else None
            except (ValueError, AttributeError, RecursionError):
                self.notices.add(f"skipped {path}: is not a JSON object")
                continue
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, str):
                    yield self.root / item.strip("/")

    def note_files(self) -> Iterator[Path]:
        left_out = set(self._left_out())
        for top, folders, names in os.walk(
            self.root, onerror=lambda error: self.notices.add(f"skipped {storage_error(error)}")
        ):
            here = Path(top)
            folders[:] = sorted(
                name
                for name in folders
                if not (name[0] == "." or name == "node_modules" or _TEMPLATES.fullmatch(name))
                and here / name not in left_out
            )
            for link in (here / name for name in folders if (here / name).is_symlink()):
                self.notices.add(f"skipped {link}: is a link to a folder")
            for name in sorted(names):
                is_note = name.lower().endswith(".md") and name[0] != "." and name not in _INSTRUCTIONS
                if is_note and (path := here / name) not in left_out:
                    yield path
