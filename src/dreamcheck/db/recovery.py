"""Backs up the database, and rebuilds a damaged one."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from dreamcheck import clock, fs
from dreamcheck.db import database
from dreamcheck.db.database import Database
from dreamcheck.db.tables import TABLES


def backup_location() -> Path:
    return database.location().with_name("state.backup.db")


def damaged_location() -> Path:
    return database.location().with_name("state.damaged.db")


def back_up(db: Database, unless_newer_than_days: float = 0) -> None:
    path = backup_location()
    with fs.lock("backup"):
        if path.exists() and time.time() - path.stat().st_mtime < unless_newer_than_days * clock.DAY:
            return
        staged = path.with_suffix(".new")
        staged.unlink(missing_ok=True)
        fs.create_private(staged)
        try:
            db.run("VACUUM INTO :path", path=str(staged))
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)


def is_damaged() -> bool:
    if not database.location().exists():
        return False
    try:
        with closing(sqlite3.connect(database.location(), timeout=60)) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except sqlite3.OperationalError:
        return False  # It is busy or cannot be opened, which is not damage.
    except sqlite3.DatabaseError:
        return True


def _copy_rows(source: Path, table: str, db: Database) -> bool:
    """Copies as many of a table's rows as can be read, and tells whether that was all of them."""
    try:
        with closing(sqlite3.connect(source)) as connection:
            rows = connection.execute(f"SELECT * FROM {table}")
            columns = ", ".join(column[0] for column in rows.description)
            for row in rows:
                with suppress(sqlite3.IntegrityError):  # Its parent row is lost.
                    db.insert(table, [row], columns)
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False
    return True


def _restore_sequence(db: Database, table: str, positions: list[str]) -> None:
    """Numbers a table's new rows from beyond every reading position, since a reader would skip a reused number."""
    used = " UNION ALL ".join([f"SELECT seq FROM {table}", *(f"SELECT {column} FROM projects" for column in positions)])
    db.run("DELETE FROM sqlite_sequence WHERE name = :table", table=table)
    db.insert("sqlite_sequence", [(table, db.one(f"SELECT max(seq) FROM ({used})") or 0)], "name, seq")


def repair() -> list[str]:
    """Builds a new database from the readable rows of the damaged one, and fills the gaps from the backup.

    Returns the tables that could not be read whole.
    """
    with fs.lock("writer"):
        for suffix in ("-shm", "-wal", ""):
            Path(f"{damaged_location()}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                Path(f"{database.location()}{suffix}").replace(f"{damaged_location()}{suffix}")
        with database.connect() as db, db.transaction():
            listed = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid"
            partial = []
            for (name,) in db.run(listed).fetchall():
                if not _copy_rows(damaged_location(), name, db):
                    partial.append(name)
                    if backup_location().exists():
                        _copy_rows(backup_location(), name, db)
            for name, table in TABLES.items():
                if set(table.cleared_with.split()).intersection(partial):
                    db.run(f"DELETE FROM {name}")
                if table.positions:
                    _restore_sequence(db, name, table.positions.split())
            db.run("DELETE FROM changes WHERE status != 'started' AND id NOT IN (SELECT change FROM steps)")
        return partial


def delete_copies() -> None:
    """Deletes the backup, and the damaged database that a repair has set aside."""
    for path in (backup_location(), *damaged_location().parent.glob(f"{damaged_location().name}*")):
        path.unlink(missing_ok=True)
