"""The words and vectors of stored turns, in a file that may be deleted or damaged at any time.

What is shown always comes from history, so an index that is behind can miss a turn but never bring one back.

Mixing what a query means into a ranking by words. Embedding is slow, so it stops at a deadline.
"""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dreamcheck import fs, paths, progress
from dreamcheck.db.database import Database
from dreamcheck.errors import Notices, StorageError
from dreamcheck.search.ranking import Scores
from dreamcheck.similarity import tokens
from dreamcheck.similarity.embeddings import Embedder

Result = TypeVar("Result")

_BATCH = 2000  # Turns for each commit, so that an interrupted run keeps its work.
_SCHEMA = f"""
PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
{tokens.TABLE};
CREATE TABLE IF NOT EXISTS turns (seq INTEGER PRIMARY KEY, project INTEGER, uuid TEXT, size INTEGER);
CREATE TABLE IF NOT EXISTS projects (id INTEGER PRIMARY KEY, turns INTEGER, size INTEGER);
CREATE TABLE IF NOT EXISTS vectors (seq INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS model (identity BLOB)
"""
_SUMMARY = """SELECT count(*), total(seq * project), (SELECT uuid FROM turns WHERE seq = :last)
              FROM turns WHERE +seq <= :last"""
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


def location() -> Path:
    return paths.data_dir() / "search-1.db"  # Another format takes another name.


def erase() -> None:
    """Removes every word and vector of every turn. The next search indexes what history then holds."""
    fs.erase_cache(location())


def using(db: Database, notices: Notices, work: Callable[[sqlite3.Connection], Result]) -> Result:
    """Does some work on an index that is current. Damage may show at any point, and then all is done once more."""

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
            found = tokens.split(text)
            row = (seq, project, uuid, len(found))
            # Another process may be catching up too.
            if index.execute("INSERT OR IGNORE INTO turns VALUES (?, ?, ?, ?)", row).rowcount:
                row_id = project * tokens.SPAN + seq
                index.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row_id, " ".join(found)))
        _recount(index)


def _drop(index: sqlite3.Connection, gone: list[tuple[int, int, str]]) -> None:
    if not gone:
        return
    with index:
        for seq, project, _ in gone:
            index.execute("DELETE FROM turns WHERE seq = ?", (seq,))
            index.execute("DELETE FROM vectors WHERE seq = ?", (seq,))
            index.execute("DELETE FROM words WHERE rowid = ?", (project * tokens.SPAN + seq,))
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


if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_SHARE = 0.3  # Words rank better than a small model does, and an equal say for it makes the result worse.
_ALIKE = 0.3  # The cosine that a text needs if it has no word of the query.
_EMBED_BATCH, _BLOCK = 64, 8192  # Turns for each commit, and vectors in memory at once.
_WAITING = """SELECT seq FROM turns WHERE project = coalesce(?, project) AND seq NOT IN (SELECT seq FROM vectors)
              ORDER BY seq DESC"""


def embed_turns(
    index: sqlite3.Connection, db: Database, project: int | None, embedder: Embedder, deadline: float
) -> int:
    """The newest first. Returns how many still wait."""
    identity = embedder.identity()
    if index.execute("SELECT identity FROM model").fetchall() != [(identity,)]:
        with index:
            index.execute("DELETE FROM vectors")
            index.execute("DELETE FROM model")
            index.execute("INSERT INTO model VALUES (?)", (identity,))
    waiting, done = [seq for (seq,) in index.execute(_WAITING, (project,))], 0
    while done < len(waiting) and time.monotonic() < deadline:
        rows = []
        for seq in waiting[done : done + _EMBED_BATCH]:
            vector = embedder.embed(db.one("SELECT text FROM turns WHERE seq = :seq", seq=seq) or "")
            rows.append((vector.astype("float16").tobytes(), seq))
            progress.report("Embedding", done := done + 1, len(waiting))
            if time.monotonic() >= deadline:
                break
        with index:
            index.executemany("REPLACE INTO vectors SELECT seq, ? FROM turns WHERE seq = ?", rows)
    return len(waiting) - done


def turn_cosines(index: sqlite3.Connection, project: int | None, query: "NDArray[np.float32]") -> dict[int, float]:
    import numpy as np

    sql = """SELECT seq, vector FROM vectors JOIN turns USING (seq)
             WHERE project = coalesce(?, project) AND typeof(vector) = 'blob' AND length(vector) = ?"""
    rows, found = index.execute(sql, (project, 2 * len(query))), dict[int, float]()
    while block := rows.fetchmany(_BLOCK):
        matrix = np.frombuffer(b"".join(vector for _, vector in block), np.float16).reshape(len(block), -1)
        with np.errstate(all="ignore"):
            cosines = (matrix.astype(np.float32) @ query).tolist()
        # Only a damaged vector gives more than 1.
        found |= {seq: cosine for (seq, _), cosine in zip(block, cosines, strict=True) if abs(cosine) < 1.01}
    return found


def mixed(by_words: Scores, cosines: Scores) -> Scores:
    """A text that is not embedded yet is ranked by its words alone."""
    best = max((score for scores in by_words for score in scores.values()), default=1)
    nearest = max([_ALIKE, *(cosine for found in cosines for cosine in found.values())])

    def mix(scores: dict[int, float], found: dict[int, float]) -> dict[int, float]:
        result = {}
        for id in scores.keys() | {id for id, cosine in found.items() if cosine >= _ALIKE}:
            share = scores.get(id, 0) / best
            result[id] = (1 - _SHARE) * share + _SHARE * (max(0, found[id]) / nearest if id in found else share)
        return result

    return Scores(mix(by_words.turns, cosines.turns), mix(by_words.facts, cosines.facts))
