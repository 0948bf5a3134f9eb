"""Vectors of texts, cached by content and model in a file that may be deleted or damaged at any time."""

import hashlib
import math
import sqlite3
import time
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dreamcheck import config, progress
from dreamcheck.errors import Notices, StorageError
from dreamcheck.models.embedder import Embedder
from dreamcheck.state import own_files

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_BATCH = 256  # Texts for each commit, so that an interrupted run keeps its work.
_SCHEMA = """
PRAGMA page_size = 16384; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS vectors (text BLOB, model BLOB, vector BLOB, checksum INTEGER, PRIMARY KEY (text, model))
"""


def location() -> Path:
    return config.data_dir() / "vectors-1.db"  # Another format takes another name.


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def _connect() -> sqlite3.Connection:
    own_files.create(location())
    connection = sqlite3.connect(location(), timeout=10)
    try:
        connection.executescript(_SCHEMA)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class _Cache:
    """Never fails: what it cannot read is missing, and what it cannot write is said."""

    def __init__(self, model: bytes, notices: Notices) -> None:
        self._model = model
        self._notices = notices
        self._is_usable = True

    def read(self, digests: list[bytes]) -> dict[bytes, bytes]:
        marks = ", ".join("?" * len(digests))
        query = f"SELECT text, vector, checksum FROM vectors WHERE model = ? AND text IN ({marks})"
        return {
            digest: vector
            for digest, vector, checksum in self._run(query, [(self._model, *digests)])
            if isinstance(vector, bytes) and checksum == zlib.crc32(digest + vector)
        }

    def write(self, fresh: dict[bytes, bytes]) -> None:
        rows = [(digest, self._model, vector, zlib.crc32(digest + vector)) for digest, vector in fresh.items()]
        self._run("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)

    def _run(self, sql: str, rows: Sequence[tuple[object, ...]]) -> list[tuple[bytes, object, object]]:
        if not (rows and self._is_usable):
            return []
        try:
            with closing(_connect()) as connection, connection:
                return [found for row in rows for found in connection.execute(sql, row)]
        except (sqlite3.Error, OSError, UnicodeError) as error:
            is_damaged = not isinstance(error, OSError | sqlite3.OperationalError)
            if is_damaged or getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR":
                with suppress(StorageError):
                    erase()
                    self._notices.add(f"{location()}: this cache was damaged, and is being made again")
                    return []
            self._is_usable = False
            self._notices.add(f"{location()}: vectors are not being cached ({error})")
            return []


def vectors(texts: Sequence[str], settings: config.Settings, notices: Notices) -> "NDArray[np.float32]":
    """One unit row for each text, in order. Raises `embedder.Unusable` without a working model."""
    embedder = Embedder(settings)
    import numpy as np

    rows = list(ready(texts, embedder, math.inf, notices).values())
    return np.array(rows) if rows else np.empty((0, 0), np.float32)


def ready(
    texts: Sequence[str], embedder: Embedder, deadline: float, notices: Notices
) -> "dict[int, NDArray[np.float32]]":
    """By a text's place in the list: the vectors that are cached, or can be made by this monotonic time."""
    import numpy as np

    cache, found = _Cache(embedder.identity() if texts else b"", notices), {}
    for start in range(0, len(texts), _BATCH):
        digests = [_digest(text) for text in texts[start : start + _BATCH]]
        known, fresh = cache.read(digests), {}
        for row, digest in enumerate(digests, start):
            if digest not in known and time.monotonic() < deadline:
                known[digest] = fresh[digest] = embedder.embed(texts[row]).tobytes()
                progress.report("Embedding", row + 1, len(texts))
            if digest in known:
                found[row] = np.frombuffer(known[digest], np.float32)
        cache.write(fresh)
    return found


def erase() -> None:
    own_files.erase_cache(location())
