"""Telling projects apart, and telling one again: in another clone, or after its folder was renamed."""

import re
from collections.abc import Iterator
from pathlib import Path

from dreamcheck.agents.project import Project
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Adopt
from dreamcheck.changes.proposal import Proposal
from dreamcheck.errors import count
from dreamcheck.fleet import census
from dreamcheck.notes import index
from dreamcheck.notes.sharing import Holder
from dreamcheck.notes.textfile import digest
from dreamcheck.state import projects


def remote(project: Project) -> str:
    """The same for a remote's SSH and HTTPS addresses. Only a digest is kept, since a URL may hold a secret."""
    url = project.repo.origin if project.repo else ""
    address = re.sub(r"^(?:[\w+]+://)?(?:[^/]*@)?([^/:]*)(?::\d+(?=/))?:?/*", r"\1/", url)
    return digest(address.lower().rstrip("/").removesuffix(".git"), length=8) if url else ""


def _landmark(project: Project) -> str:
    return (project.checkout and project.head) or f"inode {project.main_root.stat().st_ino}"


def path_id(project: Project) -> str:
    return digest(project.main_root, length=8)


def record(context: Context) -> None:
    project = context.project
    origin = remote(project) if project.checkout else ""
    projects.describe(context.db, origin or path_id(project), origin, _landmark(project))


def holder(context: Context) -> Holder:
    known = projects.identity_of(context.db)
    return Holder(context.project.name, known or remote(context.project) or path_id(context.project))


def has_one_name(context: Context) -> bool:
    """Whether no other folder goes by this project's id. Clones would overwrite each other's name in provenance."""
    id, root = holder(context).id, context.project.main_root
    others = (known.root for known in projects.known(context.db) if known.identity == id and known.root != root)
    return not remote(context.project) and not any(map(Path.is_dir, others))


def kin(context: Context) -> list[Path]:
    """Other clones of this project's remote. Each has a store of its own, and together they count as one project."""
    origin = remote(context.project)
    clones = (known.root for known in projects.known(context.db) if origin and known.remote == origin)
    return [root for root in dict.fromkeys(clones) if root != context.project.main_root and root.is_dir()]


def housemates(context: Context) -> list[Path]:
    """Other projects that use this one's store."""
    project = context.project
    same = (known.root for known in projects.known(context.db) if known.memory_dir == project.memory_dir)
    return [root for root in same if root != project.main_root and root.is_dir()]


def _is_this_project(project: Project, member: census.Member) -> bool:
    if member.remote and remote(project):
        return member.remote == remote(project)
    return member.landmark == _landmark(project) or bool(project.repo and project.repo.resolve(member.landmark))


def stranded(context: Context) -> Iterator[Proposal]:
    """The client names a store after the project's path, so renaming the folder leaves it behind."""
    project = context.project
    for member in census.members(context):
        if member.root and not member.root.exists() and member.facts and _is_this_project(project, member):
            found = Proposal(
                id=queue.id_for(context, proposal.ADOPT, member.folder),
                kind=proposal.ADOPT,
                name=count(len(member.facts), "fact"),
                reason=f"{member.folder} holds this project's memory from {member.root}, which is gone; move it here",
                value=proposal.URGENT,
                edits=[Adopt(str(member.folder / index.NAME))],
            )
            if member.folder != project.memory_dir and not queue.is_rejected(context.db, found.id):
                yield found
