"""Reading another tool's SQLite database, and leaving no trace beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from dreamcheck.errors import StorageError
from dreamcheck.notes.textfile import TextFile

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
def opened(path: Path) -> Iterator[Tables]:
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
