"""Keeps the words and vectors of stored turns, in a file that may be deleted or damaged at any time.

Results always come from history, so an index that is behind can miss a turn but never bring back an erased one.
"""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dreamcheck import fs, paths, progress
from dreamcheck.db.database import Database, among
from dreamcheck.errors import Notices, StorageError
from dreamcheck.similarity import tokens
from dreamcheck.similarity.embeddings import Embedder

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Result = TypeVar("Result")

_BATCH = 2000  # Turns for each commit, so that an interrupted run keeps its work.
_EMBED_BATCH = 64
_BLOCK_ROWS = 8192  # Vectors in memory at once.
_SCHEMA = f"""
PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
{tokens.TABLE};
CREATE TABLE IF NOT EXISTS turns (seq INTEGER PRIMARY KEY, project INTEGER, uuid TEXT, size INTEGER);
CREATE TABLE IF NOT EXISTS projects (id INTEGER PRIMARY KEY, turns INTEGER, size INTEGER);
CREATE TABLE IF NOT EXISTS vectors (seq INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS model (identity BLOB)
"""
# History and the index hold the same turns, up to a given one, if both give the same answer to this.
_SUMMARY = """SELECT count(*), total(seq * project), (SELECT uuid FROM turns WHERE seq = :last)
              FROM turns WHERE +seq <= :last"""
_NOT_EMBEDDED = "SELECT seq FROM turns WHERE project {} AND seq NOT IN (SELECT seq FROM vectors) ORDER BY seq DESC"
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


def location() -> Path:
    return paths.data_dir() / "search-1.db"  # Another format takes another name.


def erase() -> None:
    """Removes every word and vector of every turn. The next search indexes what history then holds."""
    fs.erase_cache(location())


def with_index(db: Database, notices: Notices, work: Callable[[sqlite3.Connection], Result]) -> Result:
    """Brings the index up to date and runs `work` on it. If it proves damaged, rebuilds it and tries once more."""

    def attempt() -> Result:
        if db.is_persistent:
            fs.create_private(location())
        with closing(sqlite3.connect(location() if db.is_persistent else ":memory:", timeout=60)) as index:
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
    notices.add(f"{location()}: this cache was damaged, and has been rebuilt")
    return result


def refresh(db: Database, notices: Notices) -> None:
    with_index(db, notices, lambda _: None)


def _catch_up(index: sqlite3.Connection, db: Database) -> None:
    last = index.execute("SELECT max(seq) FROM turns").fetchall()[0][0] or 0
    if index.execute(_SUMMARY, {"last": last}).fetchall() == db.run(_SUMMARY, last=last).fetchall():
        new = [seq for (seq,) in db.run("SELECT seq FROM turns WHERE seq > :last ORDER BY seq", last=last)]
    else:  # History has dropped turns, moved them to another project, or been started afresh.
        sql = "SELECT seq, project, uuid FROM turns"
        ours, theirs = set(index.execute(sql)), set(db.run(sql))
        if gone := sorted(ours - theirs):
            _drop(index, gone)
        new = sorted(seq for seq, _, _ in theirs - ours)
    for start in range(0, len(new), _BATCH):
        progress.report("Indexing", start, len(new))
        _add(index, db, new[start : start + _BATCH])


def _add(index: sqlite3.Connection, db: Database, batch: list[int]) -> None:
    sql = f"SELECT seq, project, uuid, text FROM turns WHERE seq IN ({','.join(map(str, batch))}) ORDER BY project, seq"
    rows = db.run(sql).fetchall()
    with index:
        for seq, project, uuid, text in rows:
            words = tokens.split(text)
            row = (seq, project, uuid, len(words))
            # Another process may be catching up too.
            if index.execute("INSERT OR IGNORE INTO turns VALUES (?, ?, ?, ?)", row).rowcount:
                row_id = project * tokens.SPAN + seq
                index.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row_id, " ".join(words)))
        _recount(index)


def _drop(index: sqlite3.Connection, gone: list[tuple[int, int, str]]) -> None:
    with index:
        for seq, project, _ in gone:
            index.execute("DELETE FROM turns WHERE seq = ?", (seq,))
            index.execute("DELETE FROM vectors WHERE seq = ?", (seq,))
            index.execute("DELETE FROM words WHERE rowid = ?", (project * tokens.SPAN + seq,))
        # Until it is merged, FTS5 keeps the words of a deleted row.
        index.execute("INSERT INTO words (words) VALUES ('optimize')")
        _recount(index)


def _recount(index: sqlite3.Connection) -> None:
    """Stores each project's totals, since a hook has no time to count."""
    index.execute("DELETE FROM projects")
    index.execute("INSERT INTO projects SELECT project, count(*), sum(size) FROM turns GROUP BY project")


def counts(ids: list[int]) -> tuple[int, int]:
    """Returns how many turns of some projects are indexed, and how many embedded. Changes nothing."""
    sql = f"SELECT count(*), count(vectors.seq) FROM turns LEFT JOIN vectors USING (seq) WHERE project {among(ids)}"
    try:
        with closing(sqlite3.connect(f"{location().as_uri()}?mode=ro", uri=True)) as index:
            indexed, embedded = index.execute(sql).fetchall()[0]
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return 0, 0
    return indexed, embedded


def embed_turns(index: sqlite3.Connection, db: Database, ids: list[int], model: Embedder, deadline: float) -> int:
    """Embeds turns, newest first, until the deadline. Returns how many are left."""
    identity = model.identity()
    if index.execute("SELECT identity FROM model").fetchall() != [(identity,)]:
        with index:
            index.execute("DELETE FROM vectors")
            index.execute("DELETE FROM model")
            index.execute("INSERT INTO model VALUES (?)", (identity,))
    waiting = [seq for (seq,) in index.execute(_NOT_EMBEDDED.format(among(ids)))]
    done = 0
    while done < len(waiting) and time.monotonic() < deadline:
        rows = []
        for seq in waiting[done : done + _EMBED_BATCH]:
            vector = model.embed(db.one("SELECT text FROM turns WHERE seq = :seq", seq=seq) or "")
            rows.append((vector.astype("float16").tobytes(), seq))
            done += 1
            progress.report("Embedding", done, len(waiting))
            if time.monotonic() >= deadline:
                break
        with index:
            index.executemany("REPLACE INTO vectors SELECT seq, ? FROM turns WHERE seq = ?", rows)
    return len(waiting) - done


def turn_cosines(index: sqlite3.Connection, ids: list[int], query: "NDArray[np.float32]") -> dict[int, float]:
    import numpy as np

    sql = f"""SELECT seq, vector FROM vectors JOIN turns USING (seq)
             WHERE project {among(ids)} AND typeof(vector) = 'blob' AND length(vector) = ?"""
    rows = index.execute(sql, (2 * len(query),))
    by_turn: dict[int, float] = {}
    while block := rows.fetchmany(_BLOCK_ROWS):
        matrix = np.frombuffer(b"".join(vector for _, vector in block), np.float16).reshape(len(block), -1)
        with np.errstate(all="ignore"):
            cosines = (matrix.astype(np.float32) @ query).tolist()
        # Only a damaged vector gives more than 1.
        by_turn |= {seq: cosine for (seq, _), cosine in zip(block, cosines, strict=True) if abs(cosine) < 1.01}
    return by_turn
