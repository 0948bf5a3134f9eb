"""Notices what other programs do to the store, by comparing it with a snapshot, and journals each difference."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from dreamcheck import clock, fs, redact, textfile
from dreamcheck.changes import journal
from dreamcheck.changes.draft import FileStep
from dreamcheck.changes.journal import Change
from dreamcheck.db.database import Database, path_from_column, path_to_column
from dreamcheck.errors import StorageError
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import TOPIC_PREFIX, markdown_files
from dreamcheck.workspace import Workspace

_HAS_SNAPSHOT = Path()  # A row for this path records that a snapshot was taken, even of an empty store.

Action = Literal["added", "edited", "removed", "moved"]


def _store_row(db: Database, path: Path, mtime: int, size: int, content: bytes | None) -> None:
    values = {"path": path_to_column(path), "mtime": mtime, "size": size, "content": content}
    if content is None:
        db.run("DELETE FROM snapshots WHERE project = :project AND path = :path", **values)
    else:
        db.run("REPLACE INTO snapshots VALUES (:project, :path, :mtime, :size, :content)", **values)


def _differences(workspace: Workspace) -> list[FileStep]:
    """Updates the snapshot, and returns how the store differed from it. Only files with a new size or time are read."""
    db, limits = workspace.db, workspace.settings.limits
    # Release 0.1 kept a note that holds a secret in redacted form. Its length differs, so it is read again.
    sql = "SELECT path, mtime, iif(length(content) IN (0, size), size, -1) FROM snapshots WHERE project = :project"
    rows = db.run(sql)
    known = {path_from_column(path): (mtime, size) for path, mtime, size in rows}
    listed = markdown_files(workspace.project.memory_dir.resolve(), limits.facts, workspace.notices)
    steps = []
    for path in sorted({*listed, *known} - {_HAS_SNAPSHOT}):
        try:
            status = path.stat() if path.exists() else None
            stamp = (status.st_mtime_ns, status.st_size) if status else (0, 0)
            if stamp == known.get(path) or (status is None and fs.broken_link(path)):
                continue
            file = textfile.read(path, limits.note_bytes)
        except (OSError, StorageError):
            continue  # Loading the store reports an unreadable note.
        sql = "SELECT content FROM snapshots WHERE project = :project AND path = :path"
        before = db.one(sql, path=path_to_column(path))
        after = file.encode() if file else None
        _store_row(db, path, *stamp, after)
        if before not in (after, b""):  # A purge leaves the content empty.
            mtime = known[path][0] if path in known and known[path][0] > 0 else None
            steps.append(FileStep(path, before, after, mtime, stamp[0], None, 0))
    if _HAS_SNAPSHOT in known:
        return steps
    _store_row(db, _HAS_SNAPSHOT, 0, 0, b"")
    return []


class ExternalChange(NamedTuple):
    """One thing that another program did to one note."""

    change: Change
    step: FileStep
    action: Action
    moved_to: Path | None


def _body_hash(path: Path, content: bytes) -> str:
    return shared_fields.wording_key(Fact.from_bytes(path, content))[0]


def _actions(steps: list[FileStep]) -> Iterator[tuple[Action, Path | None]]:
    """Yields what each step did, and where to. A note has moved if a file with its text arrived at the same time."""
    arrivals = {_body_hash(step.path, step.after): step.path for step in steps if step.after and not step.before}
    for step in steps:
        if step.after is not None:
            yield "added" if step.before is None else "edited", None
        else:
            moved_to = arrivals.get(_body_hash(step.path, step.before)) if step.before else None
            yield "moved" if moved_to else "removed", moved_to


def _is_restamp(step: FileStep) -> bool:
    """Tells whether an edit left a fact's meaning alone. The client updates the metadata of each that it touches."""
    if step.before is None or step.after is None:
        return False
    before, after = Fact.from_bytes(step.path, step.before), Fact.from_bytes(step.path, step.after)
    return shared_fields.revision(before) == shared_fields.revision(after)


def record(workspace: Workspace) -> None:
    """Journals what other programs have done to the store. Every transaction starts with this."""
    db, batch = workspace.db, journal.new_id()
    if fs.broken_link(workspace.project.memory_dir):
        return  # Its notes are out of reach, and not removed.
    with db.transaction():
        steps = [step for step in _differences(workspace) if not _is_restamp(step)]
        for step, (action, moved_to) in zip(steps, _actions(steps), strict=True):
            summary = f"{action} {step.path.name}" + (f" to {moved_to.name}" if moved_to else "")
            journal.start(db, Change(journal.new_id(), batch, "", summary, clock.now(), "external"), [step])
        journal.forget_external(db, clock.now(-workspace.settings.history.keep_days))


def changes(db: Database) -> list[ExternalChange]:
    """Returns what other programs have done to the store, oldest first."""
    result = []
    for _, batch in groupby(journal.external(db), key=lambda change: change.batch):
        pairs = [(change, step) for change in batch for step in journal.steps(db, change)]
        actions = _actions([step for _, step in pairs])
        result += [ExternalChange(*pair, *action) for pair, action in zip(pairs, actions, strict=True)]
    return result


def renamed_to(db: Database, path: Path) -> Path | None:
    """Returns where a note that is missing from its path lives now, if another program has only renamed it."""
    now = path
    for item in changes(db):
        if item.moved_to and item.step.path == now:
            now = item.moved_to
    return now if now != path and now.exists() else None


def removed_facts(db: Database) -> list[ExternalChange]:
    """Returns the removals of facts that have not been undone, oldest first. Indexes are left out."""
    removals = [item for item in changes(db) if item.action == "removed" and item.change.status == "external"]
    return [r for r in removals if r.step.path.name != index.NAME and not r.step.path.name.startswith(TOPIC_PREFIX)]


def note_if_redacted(workspace: Workspace, path: Path, content: bytes | None) -> None:
    """Adds a notice if a restored note may lack a secret, since release 0.1 kept none in its snapshots."""
    if redact.MARK.encode() in (content or b""):
        cause = f"its copy has {redact.MARK}…] marks, and what they stand for was not kept"
        workspace.notices.add(f"{path.name} may not be as it was: {cause}")


def update_snapshot(workspace: Workspace, steps: list[FileStep]) -> None:
    """Adds our own change to the snapshot, so that it is not taken for another program's."""
    folder = workspace.project.memory_dir.resolve()
    for step in steps:
        is_note = step.path.is_relative_to(folder) and step.path.suffix.lower() == ".md"
        if is_note and not any(part.startswith(".") for part in step.path.relative_to(folder).parts):
            # The size and time are left unknown so that it is read again: another program may be writing it now.
            _store_row(workspace.db, step.path, -1, -1, step.after)
