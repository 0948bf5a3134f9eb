"""Opens the database, or a temporary copy of it, and runs statements for one project."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dreamcheck import fs, paths
from dreamcheck.db import shared_queries
from dreamcheck.db.migrations import STEPS
from dreamcheck.errors import NewerFormat, StorageError

_TIMEOUT_S = 60  # How long to wait for another process.
_SMALLEST_BYTES = 512  # Of a database with one page.


def location() -> Path:
    return paths.data_dir() / "state.db"


def backup_location() -> Path:
    return location().with_name("state.backup.db")


def is_lost() -> bool:
    """Tells whether the database is gone or was cut to nothing, though it had a backup. SQLite would begin anew."""
    return backup_location().exists() and (not location().exists() or location().stat().st_size < _SMALLEST_BYTES)


class Database:
    """One project's view of the database: `:project` in a statement is bound to its id, and `:fleet` to its fleet's."""

    def __init__(self, connection: sqlite3.Connection, is_persistent: bool) -> None:
        self._connection = connection
        self.is_persistent = is_persistent
        self.project = self.fleet = 0

    def run(self, sql: str, **values: Any) -> sqlite3.Cursor:
        return self._connection.execute(sql, {"project": self.project, "fleet": self.fleet, **values})

    def insert(self, table: str, rows: Sequence[tuple[Any, ...]], columns: str, otherwise: str = "NOTHING") -> None:
        """Inserts rows of values for the comma-separated columns. `otherwise` is what to do with a row that exists."""
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            sql = f"INSERT INTO {table} ({columns}) VALUES ({marks}) ON CONFLICT DO {otherwise}"
            self._connection.executemany(sql, rows)

    def compact(self) -> bool:
        """Rewrites the file without the bytes of deleted rows. Returns False if a reader kept them in the log."""
        self._connection.execute("VACUUM")
        return not self.one("PRAGMA wal_checkpoint(TRUNCATE)")

    def one(self, sql: str, **values: Any) -> Any:
        """Returns the first value of the first row, or None if there is no row."""
        rows = self.run(sql, **values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    @contextmanager
    def relaxed_sync(self) -> Iterator[None]:
        """Speeds up writing rows that can be read again. A power cut may lose the last of them, and nothing else."""
        self._connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 20000")
        try:
            yield
        finally:
            self._connection.execute("PRAGMA synchronous = FULL")

    def select_project(self, root: Path, memory_dir: Path, register: bool) -> None:
        """Binds `:project` to the project with these folders. It is 0 for a new project, unless `register` is set."""
        folders = path_to_column(root), path_to_column(memory_dir)
        if register and not shared_queries.project_id(self._connection, *folders):
            self.insert("projects", [folders], "root, memory_dir")
        self.project = shared_queries.project_id(self._connection, *folders)

    def of_project(self, root: Path, memory_dir: Path) -> "Database":
        """Returns another project's view of the same database."""
        other = Database(self._connection, self.is_persistent)
        other.fleet = self.fleet
        other.select_project(root, memory_dir, register=False)
        return other


def among(ids: Sequence[int]) -> str:
    """Returns the SQL that tests for one of these ids."""
    return f"IN ({', '.join(map(str, ids))})"


def path_to_column(path: Path) -> str | bytes:
    """Returns a path as a column value: text, or bytes if it is not valid UTF-8."""
    return str(path) if str(path).isprintable() else os.fsencode(path)


def path_from_column(value: str | bytes) -> Path:
    return Path(os.fsdecode(value))


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_TIMEOUT_S, isolation_level=None)


def _version(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(STEPS):
        raise NewerFormat(location(), version, len(STEPS))
    return version


def _migrate(connection: sqlite3.Connection) -> None:
    for number in range(_version(connection), len(STEPS)):
        connection.executescript(f"BEGIN; {STEPS[number]}; PRAGMA user_version = {number + 1}; COMMIT")


@contextmanager
def _as_storage_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) is sqlite3.DatabaseError:
            hint = "; `dreamcheck doctor --repair` fixes it (your notes are not in it)"
        elif type(error) is sqlite3.OperationalError:
            hint = "; is the disk full?" if error.sqlite_errorname.startswith("SQLITE_IOERR") else ""
        else:
            raise
        raise StorageError(f"{location()}: {error}{hint}") from error


@contextmanager
def connect(path: Path | None = None) -> Iterator[Database]:
    """Opens the real database, or one that will replace it, and creates or migrates it first if needed."""
    if path is None and is_lost():
        raise StorageError(f"{location()}: is empty or missing; `dreamcheck doctor --repair` restores its backup")
    path = path or location()
    fs.create_private(path)
    with _as_storage_errors(), closing(_connect(path)) as connection:
        if _version(connection) < len(STEPS):
            with fs.lock("schema"):
                connection.execute("PRAGMA journal_mode = WAL")
                _migrate(connection)
        # The journal must reach the disk before the notes that it protects are touched.
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        yield Database(connection, is_persistent=True)


@contextmanager
def temporary(copied: bool) -> Iterator[Database]:
    """Opens a private database that is deleted when it closes: empty, or a copy of the real one."""
    with _as_storage_errors(), closing(_connect("")) as connection:
        if copied and location().exists():
            with closing(_connect(location())) as original:
                original.backup(connection)
        _migrate(connection)
        yield Database(connection, is_persistent=False)
