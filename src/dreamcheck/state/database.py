"""Opening the database, for real or as a copy that is thrown away."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dreamcheck import config
from dreamcheck.errors import NewerFormat, StorageError
from dreamcheck.state import own_files
from dreamcheck.state.migrations import STEPS

_PATIENCE = 60  # Seconds to wait for another process.


def location() -> Path:
    return config.data_dir() / "state.db"


class Database:
    """One project's view of the database: `:project` in a statement is bound to its id."""

    def __init__(self, connection: sqlite3.Connection, is_kept: bool) -> None:
        self._connection = connection
        self.is_kept = is_kept
        self.project = 0

    def run(self, sql: str, **values: Any) -> sqlite3.Cursor:
        return self._connection.execute(sql, {"project": self.project, **values})

    def insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        """Passes over rows that are there already."""
        if rows:
            self._connection.executemany(
                f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows
            )

    def compact(self) -> bool:
        """Rewrites the file, so that no page or log holds what was deleted. False if a reader kept the log in use."""
        self._connection.execute("VACUUM")
        return not self.one("PRAGMA wal_checkpoint(TRUNCATE)")

    def one(self, sql: str, **values: Any) -> Any:
        """The first value of the first row, or None."""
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
    def unhurried(self) -> Iterator[None]:
        """For rows that could be read again: a power cut may lose the last of them, and nothing else."""
        self._connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 20000")
        try:
            yield
        finally:
            self._connection.execute("PRAGMA synchronous = FULL")

    def select_project(self, root: Path, memory_dir: Path, register: bool) -> None:
        names = {"root": to_text(root), "memory_dir": to_text(memory_dir)}
        find = "SELECT id FROM projects WHERE root = :root AND memory_dir = :memory_dir"
        if register and not self.one(find, **names):
            self.run("INSERT OR IGNORE INTO projects (root, memory_dir) VALUES (:root, :memory_dir)", **names)
        self.project = self.one(find, **names) or 0

    def known_projects(self) -> list[Path]:
        return [to_path(root) for (root,) in self.run("SELECT DISTINCT root FROM projects ORDER BY root")]


def to_text(path: Path) -> str | bytes:
    """A path as a column value. One that is not valid UTF-8 is kept as its bytes."""
    return str(path) if str(path).isprintable() else os.fsencode(path)


def to_path(value: str | bytes) -> Path:
    return Path(os.fsdecode(value))


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Excludes other dreamcheck processes. The system releases it when its holder dies."""
    import filelock

    path = config.data_dir() / f"{name}.lock"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with filelock.FileLock(path, timeout=_PATIENCE, mode=0o600):
            yield
    except filelock.Timeout as error:
        raise StorageError(f"{path}: another dreamcheck has held this for {_PATIENCE} seconds") from error


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)


def _version(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(STEPS):
        raise NewerFormat(location(), version, len(STEPS))
    return version


def _migrate(connection: sqlite3.Connection) -> None:
    for number in range(_version(connection), len(STEPS)):
        connection.executescript(f"BEGIN; {STEPS[number]}; PRAGMA user_version = {number + 1}; COMMIT")


@contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        damaged = type(error) is sqlite3.DatabaseError
        remedy = "; `dreamcheck doctor --repair` mends it (your notes are not in it)" if damaged else ""
        hint = "; is the disk full?" if error.sqlite_errorname.startswith("SQLITE_IOERR") else remedy
        raise StorageError(f"{location()}: {error}{hint}") from error


@contextmanager
def connect() -> Iterator[Database]:
    path = location()
    own_files.create(path)
    with _failures_explained(), closing(_connect(path)) as connection:
        if _version(connection) < len(STEPS):
            with lock("schema"):
                connection.execute("PRAGMA journal_mode = WAL")
                _migrate(connection)
        # The journal must reach the disk before the notes that it protects are touched.
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        yield Database(connection, is_kept=True)


@contextmanager
def throwaway(copied: bool) -> Iterator[Database]:
    """A private database that is gone when it closes: empty, or a copy of the real one."""
    with _failures_explained(), closing(_connect("")) as connection:
        if copied and location().exists():
            with closing(_connect(location())) as original:
                original.backup(connection)
        _migrate(connection)
        yield Database(connection, is_kept=False)
