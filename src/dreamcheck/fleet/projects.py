"""Lists the projects on this computer, and recognises one again in another clone or a renamed folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dreamcheck import textfile
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.edits import Adopt
from dreamcheck.changes.proposal import Proposal
from dreamcheck.db import projects
from dreamcheck.notes import index, shared_fields, store
from dreamcheck.notes.shared_fields import Holder
from dreamcheck.project import Project
from dreamcheck.text import count, load_json
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace, fingerprint, path_id, remote_id


class StoredFact(NamedTuple):
    file: str  # Relative to the store's folder.
    text: str
    mirror_of: str


@dataclass
class Member:
    """One project's store. Its files are read as plain text, since parsing a whole fleet would be slow."""

    viewer: Project  # The current project, which supplies the limits and collects the notices.
    folder: Path
    root: Path | None = None  # Unknown for a store that no dream has seen.
    identity: str = ""
    remote: str = ""
    fingerprint: str = ""

    @property
    def name(self) -> str:
        return self.root.name if self.root else self.folder.parent.name

    def read(self, path: Path) -> TextFile | None:
        return textfile.read_or_skip(path, self.viewer.settings.limits.note_bytes, self.viewer.notices)

    @property
    def facts(self) -> list[StoredFact]:
        """Reads the facts. They are not cached, since a large fleet would fill the memory."""
        facts = []
        prefix_length = len(os.fspath(self.folder)) + 1
        for path in store.markdown_files(self.folder, self.viewer.settings.limits.facts, self.viewer.notices):
            file = self.read(path) if path.name != index.NAME else None
            if file:
                name = index.normalize_target(os.fspath(path)[prefix_length:])
                facts.append(StoredFact(name, file.text, shared_fields.mirror_of(file.text)))
        return facts


def _member_from_marker(viewer: Project, folder: Path) -> Member:
    """Returns a store that the database does not know, with what its last dream wrote in the marker file."""
    member = Member(viewer, folder)
    file = member.read(folder / store.MARKER)
    with suppress(ValueError, AttributeError, TypeError):  # That project's own dream reports a damaged marker.
        values = load_json(file.text) if file else {}
        member.fingerprint = str(values.get("commit") or "")
        member.root = Path(values["project_path"]) if values.get("project_path") else None
    return member


def members(workspace: Workspace) -> list[Member]:
    """Returns the stores of this project's fleet."""
    return [member for member in _all_stores(workspace) if workspace.project.is_in_fleet(member.root)]


def _all_stores(workspace: Workspace) -> list[Member]:
    """Returns every store on this computer: those that the database knows, and the client's others."""
    project = workspace.project
    rows = projects.list_known(workspace.db)
    known = {folder: Member(project, folder, root, *identifiers) for root, folder, *identifiers in rows}
    known.setdefault(project.memory_dir, Member(project, project.memory_dir)).root = project.main_root
    folders = sorted({*project.config_dir.glob("projects/*/memory"), *filter(Path.is_dir, known)})
    return [known.get(folder) or _member_from_marker(project, folder) for folder in folders]


def holder(workspace: Workspace) -> Holder:
    known = projects.identity_of(workspace.db)
    return Holder(workspace.project.name, known or remote_id(workspace.project) or path_id(workspace.project))


def has_one_name(workspace: Workspace) -> bool:
    """Tells whether no other folder can have this project's id. Clones would overwrite each other's name."""
    id, root = holder(workspace).id, workspace.project.main_root
    others = (known.root for known in projects.list_known(workspace.db) if known.identity == id and known.root != root)
    return not remote_id(workspace.project) and not any(map(Path.is_dir, others))


def other_clones(workspace: Workspace) -> list[Path]:
    """Returns the other clones of this project's remote. Each has its own store, but they count as one project."""
    origin = remote_id(workspace.project)
    clones = (known.root for known in projects.list_known(workspace.db) if origin and known.remote == origin)
    return [root for root in dict.fromkeys(clones) if root != workspace.project.main_root and root.is_dir()]


def projects_sharing_store(workspace: Workspace) -> list[Path]:
    project = workspace.project
    same = (known.root for known in projects.list_known(workspace.db) if known.memory_dir == project.memory_dir)
    return [root for root in same if root != project.main_root and root.is_dir()]


def store_crosses_groups(workspace: Workspace) -> bool:
    """Tells whether a project of another fleet may load this project's store."""
    project = workspace.project
    if not project.settings.fleet.group:
        return False
    return project.shares_store or not all(map(project.is_in_fleet, projects_sharing_store(workspace)))


def _is_this_project(project: Project, member: Member) -> bool:
    if member.remote and remote_id(project):
        return member.remote == remote_id(project)
    return member.fingerprint == fingerprint(project) or bool(project.repo and project.repo.resolve(member.fingerprint))


def moved_stores(workspace: Workspace) -> Iterator[Proposal]:
    """Yields a proposal to adopt each store that was left behind, under the old path, by renaming this project."""
    project = workspace.project
    for member in _all_stores(workspace):  # The move may have taken it into a group.
        if member.root and not member.root.exists() and member.facts and _is_this_project(project, member):
            adoption = Proposal(
                id=queue.id_for(workspace, proposal.ADOPT, member.folder),
                kind=proposal.ADOPT,
                name=count(len(member.facts), "fact"),
                reason=f"{member.folder} holds this project's memory from {member.root}, which is gone; move it here",
                value=proposal.URGENT,
                edits=[Adopt(str(member.folder / index.NAME))],
            )
            if member.folder != project.memory_dir and not queue.is_rejected(workspace.db, adoption.id):
                yield adoption
