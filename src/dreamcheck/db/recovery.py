"""Backs up the database, and rebuilds a damaged one."""

import functools
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from dreamcheck import clock, fs, system
from dreamcheck.db import database
from dreamcheck.db.database import Database, backup_location
from dreamcheck.db.tables import TABLES
from dreamcheck.errors import Notices

_FILE_SUFFIXES = ("-shm", "-wal", "")
# Counts that only a purge lowers, and that replaces the backup.
_GROWTH = "SELECT (SELECT count(*) FROM projects), (SELECT count(*) FROM changes WHERE status IN ('done', 'undone'))"


def backup_name() -> str:
    return f"the backup of {clock.iso(backup_location().stat().st_mtime)[:16]}Z"


def damaged_location() -> Path:
    return database.location().with_name("state.damaged.db")


def is_behind_backup(db: Database) -> bool:
    """Tells whether the database has fewer projects or changes than its backup, so that it must have lost some."""
    try:
        with closing(sqlite3.connect(f"{backup_location().as_uri()}?mode=ro&immutable=1", uri=True)) as backup:
            then = backup.execute(_GROWTH).fetchone()
    except sqlite3.DatabaseError:
        return False  # There is none, or it is damaged itself.
    return any(new < old for new, old in zip(db.run(_GROWTH).fetchone(), then, strict=True))


def back_up(db: Database, unless_newer_than_days: float = 0) -> None:
    """Replaces the backup, unless it is recent or holds more than the database does."""
    path = backup_location()
    with fs.lock("backup"):
        if path.exists() and time.time() - path.stat().st_mtime < unless_newer_than_days * clock.DAY:
            return
        if is_behind_backup(db):
            return
        staged = path.with_suffix(".new")
        staged.unlink(missing_ok=True)
        fs.create_private(staged)
        try:
            db.run("VACUUM INTO :path", path=str(staged))
            system.when_free(lambda: staged.replace(path))
        finally:
            staged.unlink(missing_ok=True)


def is_damaged() -> bool:
    if database.is_lost() or not database.location().exists():
        return database.is_lost()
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


def _rebuild(db: Database) -> list[str]:
    """Fills a new database from the readable rows of the real one, and the gaps from the backup. Returns the gaps."""
    listed = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid"
    partial = []
    for (name,) in db.run(listed).fetchall():
        if database.is_lost() or not _copy_rows(database.location(), name, db):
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


def _replace_database() -> list[str]:
    """Rebuilds the database beside the real one, which it sets aside only then, so that it can be cut short."""
    real, new = database.location(), database.location().with_suffix(".new")
    for suffix in _FILE_SUFFIXES:
        Path(f"{new}{suffix}").unlink(missing_ok=True)
    with database.connect(new) as db, db.transaction():
        partial = _rebuild(db)
    for suffix in _FILE_SUFFIXES:
        old, kept = Path(f"{real}{suffix}"), Path(f"{damaged_location()}{suffix}")
        if old.exists() and old.stat().st_size:
            system.when_free(functools.partial(old.replace, kept))
    system.when_free(lambda: new.replace(real))
    return partial


def repair() -> list[str]:
    """Replaces a damaged database with what can be saved. Returns the tables that could not be read whole."""
    with fs.lock("writer"):
        return _replace_database()


def restore_if_lost(notices: Notices) -> None:
    if database.is_lost():
        with fs.lock("writer"):
            if database.is_lost():  # Another process may have been first.
                _replace_database()
                notices.add(f"{database.location()} was empty or missing, and is restored from {backup_name()}")


def delete_copies() -> None:
    """Deletes the backup, and the damaged database that a repair has set aside."""
    for path in (backup_location(), *damaged_location().parent.glob(f"{damaged_location().name}*")):
        path.unlink(missing_ok=True)
