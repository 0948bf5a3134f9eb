"""Reads another tool's files and databases, and leaves no trace. A file that cannot be read becomes a notice."""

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
from dreamcheck.importers.base import SourceLine
from dreamcheck.text import count, load_json
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace

T = TypeVar("T")
Row = dict[str, str]

_MAX_LOG_BYTES = 200_000_000
_COPY_ATTEMPTS = 3


def list_folder(workspace: Workspace, folder: Path, suffix: str = "") -> list[Path]:
    """Returns a folder's entries by name, without hidden ones. A missing folder is empty."""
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
    return textfile.read_or_skip(path, workspace.settings.limits.note_bytes, workspace.notices)


def _decode(text: str, shape: type[T]) -> T:
    load_json(text)  # This raises ValueError for nesting that would overflow msgspec's stack.
    return msgspec.json.decode(text, type=shape, strict=False)


def read_json(workspace: Workspace, path: Path, shape: type[T]) -> T | None:
    file = read_text(workspace, path)
    try:
        return _decode(file.text, shape) if file else None
    except ValueError as error:
        workspace.notices.add(f"skipped {path}: is damaged, or from a newer version ({error})")
        return None


def read_json_files(workspace: Workspace, folder: Path, shape: type[T]) -> Iterator[tuple[Path, T]]:
    paths = list_folder(workspace, folder, ".json")
    for done, path in enumerate(paths):
        progress.report(f"Reading {folder.name}", done, len(paths))
        if record := read_json(workspace, path, shape):
            yield path, record


def read_lines(workspace: Workspace, path: Path) -> Iterator[SourceLine]:
    if file := textfile.read_or_skip(path, _MAX_LOG_BYTES, workspace.notices, is_fixed=True):
        for number, line in enumerate(io.StringIO(file.text), 1):
            if line.strip():
                yield SourceLine(line, f"{path}:{number}")


def read_json_lines(workspace: Workspace, path: Path, shape: type[T]) -> Iterator[T]:
    problems = []
    for line in read_lines(workspace, path):
        try:
            yield _decode(line.text, shape)
        except ValueError as error:
            problems.append(str(error))
    if problems:
        workspace.notices.add(f"{path}: skipped {count(len(problems), 'line')}, damaged or newer ({problems[0]})")


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _file_stats(path: Path) -> dict[Path, tuple[int, int]]:
    """Returns the size and time of a database's file and of its logs, leaving out empty files."""
    parts = [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-journal")]
    stats = {part: part.stat() for part in parts if part.is_file()}
    return {part: (stat.st_size, stat.st_mtime_ns) for part, stat in stats.items() if stat.st_size}


def _copy_database(path: Path, folder: Path) -> Path:
    """Copies a database with its logs, and tries again if a running tool wrote to them meanwhile."""
    for _ in range(_COPY_ATTEMPTS):
        before = _file_stats(path)
        for part in folder.iterdir():
            part.unlink()
        for part in before:
            shutil.copyfile(part, folder / part.name)
        if _file_stats(path) == before:
            return folder / path.name
    raise StorageError(f"{path}: is being written; close the tool that uses it, and import again")


class ForeignDatabase:
    """Another tool's database, whose tables and columns differ between its versions."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection

    def _run(self, table: str, sql: str) -> Iterator[tuple[object, ...]]:
        try:
            yield from self._connection.execute(sql)
        except sqlite3.Error as error:
            raise StorageError(f"{self._path}: cannot read {table} ({error})") from error

    def columns(self, table: str) -> set[str]:
        """Returns the names of a table's columns. A missing table has none."""
        return {str(row[1]) for row in self._run(table, f"PRAGMA table_info({table})")}

    def rows(self, table: str, required: str, optional: str = "", max_chars: int = 10_000) -> Iterator[Row]:
        """Yields the space-separated columns of each row, as text cut at `max_chars`. A missing table has no rows."""
        present, names = self.columns(table), [*required.split(), *optional.split()]
        if not present:
            return
        if missing := [name for name in required.split() if name not in present]:
            raise StorageError(f"{self._path}: {table} has no column {missing[0]}; is it from a newer version?")
        values = (f'substr(CAST("{name}" AS TEXT), 1, {max_chars})' if name in present else "NULL" for name in names)
        for row in self._run(table, f"SELECT {', '.join(values)} FROM {table}"):
            yield {name: str(value or "").strip() for name, value in zip(names, row, strict=True)}


@contextmanager
def open_database(path: Path) -> Iterator[ForeignDatabase]:
    """Opens a database without creating any file beside it.

    Even a read-only connection creates `-wal` and `-shm` files. An immutable one does not, but it misses commits
    that are still in the log, so a database with a log is read from a private copy.
    """
    real = path.resolve()
    with ExitStack() as stack:
        if len(_file_stats(real)) > 1:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dreamcheck-")))
            address = _copy_database(real, folder).as_uri()
        else:
            address = f"{real.as_uri()}?mode=ro&immutable=1"
        try:
            connection = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
        except sqlite3.Error as error:
            raise StorageError(f"{path}: {error}") from error
        # SQLite hands over text as UTF-8. By default, one stray byte would end the reading of the whole table.
        connection.text_factory = lambda data: TextFile(data.decode("utf-8-sig", errors="replace")).text
        yield ForeignDatabase(path, connection)
