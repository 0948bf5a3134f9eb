"""Opening a project for one action."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal

from dreamcheck.agents.project import Project
from dreamcheck.changes import journal, writer
from dreamcheck.changes.context import Context
from dreamcheck.errors import StorageError, storage_error
from dreamcheck.fleet import identity
from dreamcheck.state import database
from dreamcheck.state.database import Database

# `look` creates nothing. `rehearse` does all the work on a copy of the database, and writes no note.
Mode = Literal["look", "work", "rehearse"]


@contextmanager
def opened(directory: str | Path, mode: Mode) -> Iterator[Context]:
    try:
        with ExitStack() as stack:
            project = stack.enter_context(closing(Project(Path(directory))))
            db = _database(stack, project, mode)
            db.select_project(project.main_root, project.memory_dir, register=mode != "look")
            context = Context(project, db)
            if mode != "look":
                identity.record(context)
            if db.is_kept:
                writer.recover(context)
            elif journal.unfinished(db):
                project.notices.add("a change was interrupted; the next run that is no dry run rolls it back")
            yield context
    except OSError as error:
        raise storage_error(error) from error


def _database(stack: ExitStack, project: Project, mode: Mode) -> Database:
    if mode != "look":
        return stack.enter_context(database.connect() if mode == "work" else database.throwaway(copied=True))
    try:
        if database.location().exists():
            return stack.enter_context(database.connect())
    except (StorageError, OSError) as error:
        project.notices.add(f"going on without the queue and history: {error}")
    return stack.enter_context(database.throwaway(copied=False))


def known_projects() -> list[Path]:
    """Every project that dreamcheck has worked in, and that is still there."""
    if not database.location().exists():
        return []
    with database.connect() as db:
        return [root for root in db.known_projects() if root.is_dir()]
