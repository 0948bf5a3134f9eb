"""Opens a project for one use case."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

from dreamcheck import fs, paths
from dreamcheck.changes import journal
from dreamcheck.changes.transaction import recover
from dreamcheck.db import database, projects, recovery
from dreamcheck.db.database import Database
from dreamcheck.errors import StorageError, storage_error
from dreamcheck.project import Project
from dreamcheck.text import count, digest
from dreamcheck.workspace import Workspace, record_identity


class Mode(Enum):
    """How much an opened workspace may write."""

    READ = auto()  # Creates nothing but the cache of checks, not even the database.
    WRITE = auto()
    DRY_RUN = auto()  # Works on a copy of the database, and writes no note.


@contextmanager
def open_workspace(directory: str | Path, mode: Mode) -> Iterator[Workspace]:
    """Opens the project in a folder with its database, and rolls back any change that was interrupted."""
    try:
        with ExitStack() as stack:
            project = stack.enter_context(closing(Project(Path(directory))))
            db = _database(stack, project, mode)
            db.select_project(project.main_root, project.memory_dir, register=mode is not Mode.READ)
            workspace = Workspace(project, db)
            if mode is not Mode.READ:
                record_identity(workspace)
            if db.is_persistent:
                recover(workspace)
            elif journal.unfinished(db):
                project.notices.add("a change was interrupted; the next command that is not a dry run rolls it back")
            yield workspace
            if mode is not Mode.DRY_RUN:
                workspace.save_cache()
    except OSError as error:
        raise storage_error(error) from error


def _database(stack: ExitStack, project: Project, mode: Mode) -> Database:
    if mode is not Mode.DRY_RUN:
        recovery.restore_if_lost(project.notices)
    if mode is Mode.WRITE:
        return stack.enter_context(database.connect())
    if mode is Mode.DRY_RUN:
        return stack.enter_context(database.temporary(copied=True))
    try:
        if database.location().exists():
            return stack.enter_context(database.connect())
    except (StorageError, OSError) as error:
        project.notices.add(f"going on without the queue and history: {error}")
    return stack.enter_context(database.temporary(copied=False))


def note_checked(project: Project) -> None:
    """Makes a project known without a database. A folder with no repo and no memory is taken for no project."""
    path = paths.cache_dir() / f"project-{digest(project.main_root)}.txt"
    if project.checkout or project.cost.of("project") or project.store.notes:
        with suppress(OSError):
            path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            fs.create_private(path)
            path.write_bytes(os.fsencode(project.main_root))


def known_projects(viewer: Project) -> list[Path]:
    """Returns the root of each project of a fleet that dreamcheck has worked in or checked, and that still exists."""
    roots = {Path(os.fsdecode(file.read_bytes())) for file in paths.cache_dir().glob("project-*.txt")}
    recovery.restore_if_lost(viewer.notices)
    if database.location().exists():
        with database.connect() as db:
            roots.update(known.root for known in projects.list_known(db))
    present = sorted(root for root in roots if root.is_absolute() and root.is_dir())
    ours = list(filter(viewer.is_in_fleet, present))
    if others := len(present) - len(ours):
        where = f"outside the group {viewer.group}" if viewer.group else "in groups"
        viewer.notices.add(f"left out {count(others, 'project')} {where} (fleet.group)")
    return ours
