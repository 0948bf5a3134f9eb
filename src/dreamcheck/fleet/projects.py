"""Every project store on this computer, read only as far as counting needs.

Telling projects apart, and telling one again: in another clone, or after its folder was renamed.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dreamcheck import textfile
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.edits import Adopt
from dreamcheck.changes.proposal import Proposal
from dreamcheck.db import projects
from dreamcheck.errors import StorageError
from dreamcheck.notes import index, shared_fields, store
from dreamcheck.notes.shared_fields import Holder
from dreamcheck.project import Project
from dreamcheck.text import count
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace, fingerprint, path_id, remote_id


class StoredFact(NamedTuple):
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
    def facts(self) -> list[StoredFact]:
        """Not kept, or a large fleet would fill the memory."""
        found, start = [], len(os.fspath(self.folder)) + 1
        for path in store.markdown_files(self.folder, self.viewer.settings.limits.facts, self.viewer.notices):
            if path.name != index.NAME and (file := self.read(path)):
                found.append(
                    StoredFact(index.normal(os.fspath(path)[start:]), file.text, shared_fields.mirror_of(file.text))
                )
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


def members(workspace: Workspace) -> list[Member]:
    project = workspace.project
    known = {
        k.memory_dir: Member(project, k.memory_dir, k.root, k.identity, k.remote, k.landmark)
        for k in projects.known(workspace.db)
    }
    known.setdefault(project.memory_dir, Member(project, project.memory_dir)).root = project.main_root
    folders = sorted({*project.config_dir.glob("projects/*/memory"), *filter(Path.is_dir, known)})
    return [known.get(folder) or Member(project, folder).with_marker() for folder in folders]


def holder(workspace: Workspace) -> Holder:
    known = projects.identity_of(workspace.db)
    return Holder(workspace.project.name, known or remote_id(workspace.project) or path_id(workspace.project))


def has_one_name(workspace: Workspace) -> bool:
    """Whether no other folder goes by this project's id. Clones would overwrite each other's name in provenance."""
    id, root = holder(workspace).id, workspace.project.main_root
    others = (known.root for known in projects.known(workspace.db) if known.identity == id and known.root != root)
    return not remote_id(workspace.project) and not any(map(Path.is_dir, others))


def other_clones(workspace: Workspace) -> list[Path]:
    """Other clones of this project's remote. Each has a store of its own, and together they count as one project."""
    origin = remote_id(workspace.project)
    clones = (known.root for known in projects.known(workspace.db) if origin and known.remote == origin)
    return [root for root in dict.fromkeys(clones) if root != workspace.project.main_root and root.is_dir()]


def projects_sharing_store(workspace: Workspace) -> list[Path]:
    """Other projects that use this one's store."""
    project = workspace.project
    same = (known.root for known in projects.known(workspace.db) if known.memory_dir == project.memory_dir)
    return [root for root in same if root != project.main_root and root.is_dir()]


def _is_this_project(project: Project, member: Member) -> bool:
    if member.remote and remote_id(project):
        return member.remote == remote_id(project)
    return member.landmark == fingerprint(project) or bool(project.repo and project.repo.resolve(member.landmark))


def moved_stores(workspace: Workspace) -> Iterator[Proposal]:
    """The client names a store after the project's path, so renaming the folder leaves it behind."""
    project = workspace.project
    for member in members(workspace):
        if member.root and not member.root.exists() and member.facts and _is_this_project(project, member):
            found = Proposal(
                id=queue.id_for(workspace, proposal.ADOPT, member.folder),
                kind=proposal.ADOPT,
                name=count(len(member.facts), "fact"),
                reason=f"{member.folder} holds this project's memory from {member.root}, which is gone; move it here",
                value=proposal.URGENT,
                edits=[Adopt(str(member.folder / index.NAME))],
            )
            if member.folder != project.memory_dir and not queue.is_rejected(workspace.db, found.id):
                yield found
