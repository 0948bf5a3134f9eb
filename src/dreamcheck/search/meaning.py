"""Mixing what a query means into a ranking by words. Embedding is slow, so it stops at a deadline."""

import sqlite3
import time
from typing import TYPE_CHECKING

from dreamcheck import progress
from dreamcheck.models.embedder import Embedder
from dreamcheck.search.ranking import Scores
from dreamcheck.state.database import Database

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_SHARE = 0.3  # Words rank better than a small model does, and an equal say for it makes the result worse.
_ALIKE = 0.3  # The cosine that a text needs if it has no word of the query.
_BATCH, _BLOCK = 64, 8192  # Turns for each commit, and vectors in memory at once.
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
        for seq in waiting[done : done + _BATCH]:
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
