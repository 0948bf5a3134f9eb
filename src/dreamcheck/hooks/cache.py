"""What the hooks know of one working folder: a SQLite file that the worker writes, and that can be deleted."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import sys
import zlib

from dreamcheck import paths, system
from dreamcheck.db import shared_queries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FORMAT = 4  # A cache of another format is rebuilt.
SCHEMA = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value);
CREATE TABLE warnings (file TEXT, text TEXT, is_loaded INTEGER);
CREATE TABLE facts (id INTEGER PRIMARY KEY, file TEXT, text TEXT);
CREATE TABLE notes (file TEXT PRIMARY KEY, stamp INTEGER, basis TEXT) WITHOUT ROWID;
CREATE TABLE triggers (kind TEXT, pattern TEXT, cure TEXT, fact INTEGER);
CREATE TABLE quotes (file TEXT, encoding TEXT, quote TEXT, fact INTEGER);
CREATE TABLE symptoms (text TEXT, fact INTEGER);
CREATE INDEX warnings_by_file ON warnings (file);
CREATE INDEX warnings_loaded ON warnings (is_loaded);
CREATE INDEX facts_by_file ON facts (file);
CREATE INDEX quotes_by_file ON quotes (file);
PRAGMA user_version = {FORMAT};
"""

# These decide which store a folder has, and which files a client loads.
STORE_VARIABLES = (
    *("HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_PROJECT_DIR_NAME", "CLAUDE_CODE_DISABLE_AUTO_MEMORY"),
    *("CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "XDG_CONFIG_HOME"),
)


class HookCache:
    """An open cache file. `meta` holds the project's locations and whatever else is a single value."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.close = connection.close
        self.meta = json.loads(connection.execute("SELECT value FROM meta WHERE key = 'meta'").fetchall()[0][0])
        self.settings = self.meta["hooks"]
        self.is_quick = self.meta["took_ms"] < self.settings["wait_ms"]  # Whether a new check is worth waiting for.

    def texts(self, sql: str, *values: object) -> list[str]:
        """Returns the one column that a query selects."""
        return [text for (text,) in self.connection.execute(sql, values)]

    def is_fresh(self, *groups: str) -> bool:
        """Tells whether nothing has changed in these groups: the "notes", or what their "findings" also depend on."""
        for group in groups:
            watched = self.connection.execute("SELECT value FROM meta WHERE key = ?", (group,)).fetchall()[0][0]
            if stamp(watched)[0] != self.meta["stamps"].get(group):
                return False
        return "notes" not in groups or self.has_judgments()

    def has_judgments(self) -> bool:
        """Tells whether it has all of a model's verdicts and the user's acknowledgements."""
        return bool(self.meta["judgments"] == query_state(self.meta, shared_queries.judgments))


def make_folder() -> str:
    folder = paths.cache_dir_for_hooks()
    os.makedirs(os.path.dirname(folder), mode=0o700, exist_ok=True)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder


def location(cwd: str, client: str = "claude", suffix: str = "db") -> str:
    """Returns the path of a client's cache for a working folder, or with another suffix that of one of its jobs."""
    identity = os.fsencode("\0".join([cwd, client, *(os.environ.get(name, "") for name in STORE_VARIABLES)]))
    return os.path.join(paths.cache_dir_for_hooks(), f"{zlib.crc32(identity):08x}{zlib.adler32(identity):08x}.{suffix}")


def stamp(watched: bytes) -> tuple[int, int]:
    """Returns a number that changes when any of these NUL-separated paths does, and the time of the latest change."""
    states, latest = [], 0
    for path in watched.split(b"\0"):
        try:
            status = os.stat(path)
        except OSError:
            states.append((0, 0, 0))
        else:
            states.append((status.st_mtime_ns, status.st_ctime_ns, status.st_size))
            latest = max(latest, system.changed_at(status))
    return hash(tuple(states)), latest


def has_word(content: bytes, word: str) -> bool:
    """Tells whether a file has a word in ASCII, and not merely as a part of a longer one."""
    return word.encode() in content and bool(re.search(rb"%b(?<!\w%b)(?!\w)" % (word.encode(), word.encode()), content))


def load(cwd: str, client: str) -> HookCache | None:
    """Opens a working folder's cache. Returns None if there is none that can be read."""
    path = location(cwd, client)
    if not os.path.exists(path):
        return None
    connection = sqlite3.connect(path)
    try:
        if sys.platform == "win32":  # The worker could not replace a file that a waiting hook has open.
            on_disk, connection = connection, sqlite3.connect(":memory:")
            try:
                on_disk.backup(connection)
            finally:
                on_disk.close()
        if connection.execute("PRAGMA user_version").fetchall()[0][0] == FORMAT:
            return HookCache(connection)
    except (sqlite3.DatabaseError, LookupError, ValueError):
        pass
    connection.close()
    return None


def project_id(connection: sqlite3.Connection, meta: dict[str, Any]) -> int:
    """Returns the project's id in the database, which holds a path that does not print as bytes."""
    root, memory_dir = (p if p.isprintable() else os.fsencode(p) for p in (meta["root"], meta["memory_dir"]))
    return shared_queries.project_id(connection, root, memory_dir)


def query_state(meta: dict[str, Any], query: Callable[..., list[Any]], *values: object) -> list[Any]:
    """Reads what changes too often to be cached from the database. Returns no rows if that is busy or damaged."""
    if not os.path.exists(meta["database"]):
        return []
    connection = sqlite3.connect(meta["database"], timeout=0.2)
    try:
        return query(connection, project_id(connection, meta), *values)
    except sqlite3.DatabaseError:
        return []
    finally:
        connection.close()
