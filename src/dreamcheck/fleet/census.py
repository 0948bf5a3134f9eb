"""Every project store on this computer, read only as far as counting needs."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dreamcheck.agents.project import Project
from dreamcheck.changes.context import Context
from dreamcheck.errors import StorageError
from dreamcheck.notes import index, sharing, store, textfile
from dreamcheck.notes.textfile import TextFile
from dreamcheck.state import projects


class Holding(NamedTuple):
    file: str  # From the store's folder.
    text: str
    mirror_of: str


@dataclass
class Member:
    viewer: Project
    folder: Path
    root: Path | None = None  # Unknown for a store that no dream has seen.
    identity: str = ""
    remote: str = ""
    landmark: str = ""

    @property
    def name(self) -> str:
        return self.root.name if self.root else self.folder.parent.name

    def read(self, path: Path) -> TextFile | None:
        try:
            return textfile.read(path, self.viewer.settings.limits.note_bytes)
        except StorageError as error:
            self.viewer.notices.add(f"skipped {error}")
            return None

    @property
    def facts(self) -> list[Holding]:
        """Not kept, or a large fleet would fill the memory."""
        found, start = [], len(os.fspath(self.folder)) + 1
        for path in store.markdown_files(self.folder, self.viewer.settings.limits.facts, self.viewer.notices):
            if path.name != index.NAME and (file := self.read(path)):
                found.append(Holding(index.normal(os.fspath(path)[start:]), file.text, sharing.mirror_of(file.text)))
        return found

    @cached_property
    def index_file(self) -> TextFile | None:
        return self.read(self.folder / index.NAME)

    def with_marker(self) -> "Member":
        """For a store that the database does not know, what its last dream noted."""
        file = self.read(self.folder / store.MARKER)
        try:
            values = json.loads(file.text) if file else {}
            root, self.landmark = values.get("project_path"), str(values.get("commit") or "")
            self.root = Path(root) if root else None
        except (ValueError, AttributeError, TypeError, RecursionError):
            pass  # Its own project's dream reports that.
        return self


def members(context: Context) -> list[Member]:
    project = context.project
    known = {
        k.memory_dir: Member(project, k.memory_dir, k.root, k.identity, k.remote, k.landmark)
        for k in projects.known(context.db)
    }
    known.setdefault(project.memory_dir, Member(project, project.memory_dir)).root = project.main_root
    folders = sorted({*project.config_dir.glob("projects/*/memory"), *filter(Path.is_dir, known)})
    return [known.get(folder) or Member(project, folder).with_marker() for folder in folders]
