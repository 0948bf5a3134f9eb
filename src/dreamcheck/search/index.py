"""The words and vectors of stored turns, in a file that may be deleted or damaged at any time.

What is shown always comes from history, so an index that is behind can miss a turn but never bring one back.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from dreamcheck import config, progress
from dreamcheck.errors import Notices, StorageError
from dreamcheck.search import words
from dreamcheck.state import own_files
from dreamcheck.state.database import Database

Result = TypeVar("Result")

_BATCH = 2000  # Turns for each commit, so that an interrupted run keeps its work.
_SCHEMA = f"""
PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
{words.TABLE};
CREATE TABLE IF NOT EXISTS turns (seq INTEGER PRIMARY KEY, project INTEGER, uuid TEXT, size INTEGER);
CREATE TABLE IF NOT EXISTS projects (id INTEGER PRIMARY KEY, turns INTEGER, size INTEGER);
CREATE TABLE IF NOT EXISTS vectors (seq INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS model (identity BLOB)
"""
_SUMMARY = """SELECT count(*), total(seq * project), (SELECT uuid FROM turns WHERE seq = :last)
              FROM turns WHERE +seq <= :last"""
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


def location() -> Path:
    return config.data_dir() / "search-1.db"  # Another format takes another name.


def erase() -> None:
    """Removes every word and vector of every turn. The next search indexes what history then holds."""
    own_files.erase_cache(location())


def using(db: Database, notices: Notices, work: Callable[[sqlite3.Connection], Result]) -> Result:
    """Does some work on an index that is current. Damage may show at any point, and then all is done once more."""

    def attempt() -> Result:
        if db.is_kept:
            own_files.create(location())
        with closing(sqlite3.connect(location() if db.is_kept else ":memory:", timeout=60)) as index:
            index.executescript(_SCHEMA)
            _catch_up(index, db)
            return work(index)

    try:
        try:
            return attempt()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
                raise
        erase()
        result = attempt()
    except sqlite3.OperationalError as error:
        raise StorageError(f"{location()}: {error}") from error
    notices.add(f"{location()}: this cache was damaged, and has been made again")
    return result


def refresh(db: Database, notices: Notices) -> None:
    using(db, notices, lambda _: None)


def _catch_up(index: sqlite3.Connection, db: Database) -> None:
    last = index.execute("SELECT max(seq) FROM turns").fetchall()[0][0] or 0
    if index.execute(_SUMMARY, {"last": last}).fetchall() == db.run(_SUMMARY, last=last).fetchall():
        new = [seq for (seq,) in db.run("SELECT seq FROM turns WHERE seq > :last ORDER BY seq", last=last)]
    else:  # History has dropped turns, moved them to another project, or been started afresh.
        sql = "SELECT seq, project, uuid FROM turns"
        ours, theirs = set(index.execute(sql)), set(db.run(sql))
        _drop(index, sorted(ours - theirs))
        new = sorted(seq for seq, _, _ in theirs - ours)
    for start in range(0, len(new), _BATCH):
        progress.report("Indexing", start, len(new))
        _add(index, db, new[start : start + _BATCH])


def _add(index: sqlite3.Connection, db: Database, batch: list[int]) -> None:
    sql = f"SELECT seq, project, uuid, text FROM turns WHERE seq IN ({','.join(map(str, batch))}) ORDER BY project, seq"
    rows = db.run(sql).fetchall()
    with index:
        for seq, project, uuid, text in rows:
            found = words.split(text)
            row = (seq, project, uuid, len(found))
            # Another process may be catching up too.
            if index.execute("INSERT OR IGNORE INTO turns VALUES (?, ?, ?, ?)", row).rowcount:
                row_id = project * words.SPAN + seq
                index.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row_id, " ".join(found)))
        _recount(index)


def _drop(index: sqlite3.Connection, gone: list[tuple[int, int, str]]) -> None:
    if not gone:
        return
    with index:
        for seq, project, _ in gone:
            index.execute("DELETE FROM turns WHERE seq = ?", (seq,))
            index.execute("DELETE FROM vectors WHERE seq = ?", (seq,))
            index.execute("DELETE FROM words WHERE rowid = ?", (project * words.SPAN + seq,))
        # Until it is merged, FTS5 keeps the words of a deleted row.
        index.execute("INSERT INTO words (words) VALUES ('optimize')")
        _recount(index)


def _recount(index: sqlite3.Connection) -> None:
    """A hook has no time to count."""
    index.execute("DELETE FROM projects")
    index.execute("INSERT INTO projects SELECT project, count(*), sum(size) FROM turns GROUP BY project")


def counts(project: int | None) -> tuple[int, int]:
    """How many turns are indexed, and how many embedded, of a project or of all. Changes nothing."""
    sql = """SELECT count(*), count(vectors.seq) FROM turns LEFT JOIN vectors USING (seq)
             WHERE project = coalesce(?, project)"""
    try:
        with closing(sqlite3.connect(f"{location().as_uri()}?mode=ro", uri=True)) as index:
            indexed, embedded = index.execute(sql, (project,)).fetchall()[0]
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return 0, 0
    return indexed, embedded
