"""A project together with its database and its verifier: what every use case works on."""

import re
from functools import cached_property

from dreamcheck.db import projects
from dreamcheck.db.database import Database
from dreamcheck.project import Project
from dreamcheck.text import digest
from dreamcheck.verify.engine import Verifier


class Workspace:
    """One opened project. `changes.opening.open_workspace` creates it."""

    def __init__(self, project: Project, db: Database) -> None:
        self.project = project
        self.db = db
        db.fleet = project.fleet_id
        self.settings = project.settings
        self.notices = project.notices

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.project, self.db)

    def save_cache(self) -> None:
        if "verifier" in vars(self):  # A command that checked nothing has nothing to store.
            self.verifier.cache.save()


def fleet_ids(workspace: Workspace) -> list[int]:
    """Returns the database's ids of this project and the others of its fleet."""
    others = (id for id, root in projects.list_others(workspace.db) if workspace.project.is_in_fleet(root))
    return [workspace.db.project, *others]


def remote_id(project: Project) -> str:
    """Returns an id that a remote's SSH and HTTPS addresses share. It is a digest, since a URL may hold a secret."""
    url = project.repo.origin if project.repo else ""
    address = re.sub(r"^(?:[\w+]+://)?(?:[^/]*@)?([^/:]*)(?::\d+(?=/))?:?/*", r"\1/", url)
    return digest(address.lower().rstrip("/").removesuffix(".git"), length=8) if url else ""


def fingerprint(project: Project) -> str:
    """Returns what recognises a project after its folder is renamed: a commit, or without git the folder's inode."""
    return (project.checkout and project.head) or f"inode {project.main_root.stat().st_ino}"


def path_id(project: Project) -> str:
    return digest(project.main_root, length=8)


def record_identity(workspace: Workspace) -> None:
    """Stores the ids by which the project is recognised in other clones and after a rename."""
    project = workspace.project
    origin = remote_id(project) if project.checkout else ""
    projects.store_identity(workspace.db, origin or path_id(project), origin, fingerprint(project))
