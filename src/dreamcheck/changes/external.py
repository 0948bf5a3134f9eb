"""What others do to the store. A snapshot is compared with it, and each difference goes into the journal."""

from pathlib import Path

from dreamcheck import clock, redact, textfile
from dreamcheck.changes import journal
from dreamcheck.changes.draft import FileStep
from dreamcheck.changes.journal import Change
from dreamcheck.db.database import Database, path_from_column, path_to_column
from dreamcheck.errors import StorageError
from dreamcheck.notes import index, shared_fields, store
from dreamcheck.notes.fact import Fact
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace

_TAKEN = Path()  # A row for this path says that there is a snapshot, even of no files.


def _kept(file: TextFile) -> bytes:
    text, found = redact.scan(file.text, credentials_only=True)
    return TextFile(text).encode() if any(secret.is_credential for secret in found) else file.encode()


def _store_row(db: Database, path: Path, mtime: int, size: int, content: bytes | None) -> None:
    values = {"path": path_to_column(path), "mtime": mtime, "size": size, "content": content}
    if content is None:
        db.run("DELETE FROM snapshots WHERE project = :project AND path = :path", **values)
    else:
        db.run("REPLACE INTO snapshots VALUES (:project, :path, :mtime, :size, :content)", **values)


def _differences(workspace: Workspace) -> list[FileStep]:
    """Brings the snapshot up to date. Only a file with another size or time is read; a purged one has no content."""
    db, limits = workspace.db, workspace.settings.limits
    rows = db.run("SELECT path, mtime, size FROM snapshots WHERE project = :project")
    known = {path_from_column(path): (mtime, size) for path, mtime, size in rows}
    listed = store.markdown_files(workspace.project.memory_dir.resolve(), limits.facts, workspace.notices)
    steps = []
    for path in sorted({*listed, *known} - {_TAKEN}):
        try:
            stamp = (status.st_mtime_ns, status.st_size) if (status := path.exists() and path.stat()) else (0, 0)
            file = None if stamp == known.get(path) else textfile.read(path, limits.note_bytes)
        except (OSError, StorageError):
            continue  # Whatever reads the store says so.
        if stamp != known.get(path):
            before = db.one(
                "SELECT content FROM snapshots WHERE project = :project AND path = :path", path=path_to_column(path)
            )
            after = _kept(file) if file else None
            _store_row(db, path, *stamp, after)
            if before not in (after, b""):
                mtime = known[path][0] if path in known and known[path][0] > 0 else None
                steps.append(FileStep(path, before, after, mtime, stamp[0], None, 0))
    if _TAKEN not in known:
        _store_row(db, _TAKEN, 0, 0, b"")
    return steps if _TAKEN in known else []


def _summary(step: FileStep, arrivals: dict[str, str]) -> str:
    """Empty for a change that is none: the client restamps every fact that it touches."""
    name = step.path.name
    if step.before is None:
        return f"added {name}"
    old = Fact.stored(step.path, step.before)
    if step.after is None:
        moved_to = arrivals.get(shared_fields.wording(old)[0])
        return f"moved {name} to {moved_to}" if moved_to else f"removed {name}"
    return (
        ""
        if shared_fields.revision(old) == shared_fields.revision(Fact.stored(step.path, step.after))
        else f"edited {name}"
    )


def record(workspace: Workspace) -> None:
    """Needs the writer's lock."""
    db, batch = workspace.db, journal.new_id()
    with db.transaction():
        steps = _differences(workspace)
        arrivals = {
            shared_fields.wording(Fact.stored(s.path, s.after))[0]: s.path.name
            for s in steps
            if s.after and not s.before
        }
        for step in steps:
            if summary := _summary(step, arrivals):
                journal.start(db, Change(journal.new_id(), batch, "", summary, clock.now(), "external"), [step])
        journal.forget_external(db, clock.now(-workspace.settings.history.keep_days))


def update_snapshot(workspace: Workspace, steps: list[FileStep]) -> None:
    """Our own change is no one else's."""
    folder = workspace.project.memory_dir.resolve()
    for step in steps:
        is_note = step.path.is_relative_to(folder) and step.path.suffix.lower() == ".md"
        if is_note and not any(part.startswith(".") for part in step.path.relative_to(folder).parts):
            # With no size or time, it is read again next time: someone may be writing it this moment.
            _store_row(
                workspace.db, step.path, -1, -1, None if step.after is None else _kept(TextFile.decode(step.after))
            )


def removed_fact(db: Database, change: Change) -> FileStep | None:
    step = journal.steps(db, change)[0] if change.summary.startswith("removed ") else None
    is_index = step and (step.path.name == index.NAME or step.path.name.startswith(store.TOPIC_PREFIX))
    return None if is_index else step
