"""Reading another tool's files. One that cannot be read is a notice, and the rest goes on.

Reading another tool's SQLite database, and leaving no trace beside it.
"""

import io
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from dreamcheck import progress, textfile
from dreamcheck.errors import StorageError, storage_error
from dreamcheck.importers.base import Line
from dreamcheck.text import count
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace

T = TypeVar("T")

_LARGEST_LOG = 200_000_000


def list_folder(workspace: Workspace, folder: Path, suffix: str = "") -> list[Path]:
    try:
        paths = sorted(p for p in folder.iterdir() if p.name.lower().endswith(suffix) and p.name[0] != ".")
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        workspace.notices.add(f"skipped {storage_error(error, folder)}")
        return []
    if len(paths) > (limit := workspace.settings.limits.facts):
        workspace.notices.add(f"{folder}: holds more than {limit:,} files (limits.facts), and only the last are read")
    return paths[-limit:]


def read_text(workspace: Workspace, path: Path) -> TextFile | None:
    try:
        return textfile.read(path, workspace.settings.limits.note_bytes)
    except StorageError as error:
        workspace.notices.add(f"skipped {error}")
        return None


def read_record(workspace: Workspace, path: Path, shape: type[T]) -> T | None:
    file = read_text(workspace, path)
    try:
        return msgspec.json.decode(file.text, type=shape, strict=False) if file else None
    except (ValueError, RecursionError) as error:
        workspace.notices.add(f"skipped {path}: is damaged, or from a newer version ({error})")
        return None


def read_records(workspace: Workspace, folder: Path, shape: type[T]) -> Iterator[tuple[Path, T]]:
    paths = list_folder(workspace, folder, ".json")
    for done, path in enumerate(paths):
        progress.report(f"Reading {folder.name}", done, len(paths))
        if (found := read_record(workspace, path, shape)) is not None:
            yield path, found


def read_lines(workspace: Workspace, path: Path) -> Iterator[Line]:
    try:
        if path.is_file() and path.stat().st_size > _LARGEST_LOG:
            raise StorageError(f"{path}: is over {_LARGEST_LOG:,} bytes")
        file = textfile.read(path, _LARGEST_LOG)
    except StorageError as error:
        workspace.notices.add(f"skipped {error}")
        return
    for number, line in enumerate(io.StringIO(file.text if file else ""), 1):
        if line.strip():
            yield Line(line, f"{path}:{number}")


def read_rows(workspace: Workspace, path: Path, shape: type[T]) -> Iterator[T]:
    """The records of a JSON Lines file."""
    problems = []
    for line in read_lines(workspace, path):
        try:
            yield msgspec.json.decode(line.text, type=shape, strict=False)
        except (ValueError, RecursionError) as error:
            problems.append(str(error))
    if problems:
        workspace.notices.add(f"{path}: skipped {count(len(problems), 'line')}, damaged or newer ({problems[0]})")


Row = dict[str, str]

_LOGS = ("-wal", "-journal")
_ATTEMPTS = 3


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _state(path: Path) -> dict[Path, tuple[int, int]]:
    parts = (path.with_name(path.name + suffix) for suffix in ("", *_LOGS))
    return {part: (s.st_size, s.st_mtime_ns) for part in parts if part.is_file() and (s := part.stat()).st_size}


def _copied(path: Path, folder: Path) -> Path:
    """A tool that is running may write between the copy of the file and that of its log."""
    for _ in range(_ATTEMPTS):
        before = _state(path)
        for part in folder.iterdir():
            part.unlink()
        for part in before:
            shutil.copyfile(part, folder / part.name)
        if _state(path) == before:
            return folder / path.name
    raise StorageError(f"{path}: is being written; close the tool that uses it, and import again")


class Tables:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection

    def _run(self, table: str, sql: str) -> Iterator[tuple[object, ...]]:
        try:
            yield from self._connection.execute(sql)
        except sqlite3.Error as error:
            raise StorageError(f"{self._path}: cannot read {table} ({error})") from error

    def columns(self, table: str) -> set[str]:
        """None for a table that is not there."""
        return {str(row[1]) for row in self._run(table, f"PRAGMA table_info({table})")}

    def rows(self, table: str, needed: str, optional: str = "", longest: int = 10_000) -> Iterator[Row]:
        """Every value as text, cut after `longest` characters. A missing table has no rows."""
        present, names = self.columns(table), [*needed.split(), *optional.split()]
        if not present:
            return
        if missing := [name for name in needed.split() if name not in present]:
            raise StorageError(f"{self._path}: {table} has no column {missing[0]}; is it from a newer version?")
        values = (f'substr(CAST("{name}" AS TEXT), 1, {longest})' if name in present else "NULL" for name in names)
        for row in self._run(table, f"SELECT {', '.join(values)} FROM {table}"):
            yield {name: str(value or "").strip() for name, value in zip(names, row, strict=True)}


@contextmanager
def open_database(path: Path) -> Iterator[Tables]:
    """Even a read-only connection makes `-wal` and `-shm` files. An immutable one makes none, but is blind to
    commits that are still in the log, so a database with a log is read from a private copy."""
    real = path.resolve()
    with ExitStack() as stack:
        if len(_state(real)) > 1:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dreamcheck-")))
            address = _copied(real, folder).as_uri()
        else:
            address = f"{real.as_uri()}?mode=ro&immutable=1"
        try:
            connection = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
        except sqlite3.Error as error:
            raise StorageError(f"{path}: {error}") from error
        connection.text_factory = lambda data: TextFile.decode(data).text
        yield Tables(path, connection)
