"""A backup of the database, and the way back from a damaged one."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from dreamcheck import clock, fs
from dreamcheck.db import database
from dreamcheck.db.database import Database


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
        return False  # Busy or out of reach, which is another matter.
    except sqlite3.DatabaseError:
        return True


def _copy(source: Path, table: str, db: Database) -> bool:
    """As many rows as can be read. True if that is all of them."""
    try:
        with closing(sqlite3.connect(source)) as connection:
            rows = connection.execute(f"SELECT * FROM {table}")
            columns = [column[0] for column in rows.description]
            sql = f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
            for row in rows:
                with suppress(sqlite3.IntegrityError):  # Its parent row is lost.
                    db.run(sql, **dict(zip(columns, row, strict=True)))
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False
    return True


def _number_on(db: Database) -> None:
    """A new row with a number that has been gathered already would be passed over."""
    for table, gathered in (("turns", "max(gathered_turn, noted_turn)"), ("calls", "gathered_call")):
        last = db.one(
            f"SELECT max(seq) FROM (SELECT {gathered} AS seq FROM projects UNION ALL SELECT seq FROM {table})"
        )
        db.run("DELETE FROM sqlite_sequence WHERE name = :table", table=table)
        db.run("INSERT INTO sqlite_sequence VALUES (:table, :last)", table=table, last=last or 0)


def repair() -> list[str]:
    """Makes a new database from what the damaged one still yields, and fills its gaps from the backup.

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
            for (table,) in db.run(listed).fetchall():
                if not _copy(damaged_location(), table, db):
                    partial.append(table)
                    if backup_location().exists():
                        _copy(backup_location(), table, db)
            if {"turns", "calls"} & {*partial}:
                db.run("DELETE FROM transcripts")  # So that those still on disk are read again.
            _number_on(db)
            if "snapshots" in partial:
                db.run("DELETE FROM snapshots")  # An old one would lay our own changes at others' door.
            db.run("DELETE FROM changes WHERE status != 'started' AND id NOT IN (SELECT change FROM steps)")
        return partial


def forget_copies() -> None:
    for path in (backup_location(), *damaged_location().parent.glob(f"{damaged_location().name}*")):
        path.unlink(missing_ok=True)
