"""What the hooks know of one working folder, in a file that can be deleted at any time.

What changes too often to be cached, read straight from the database. Busy or damaged, it yields nothing.
"""

import json
import os
import sqlite3
import sys
import zlib

FORMAT = 2
SCHEMA = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value);
CREATE TABLE problems (file TEXT, text TEXT, is_loaded INTEGER);
CREATE TABLE facts (id INTEGER PRIMARY KEY, file TEXT, text TEXT);
CREATE TABLE quotes (file TEXT, quote TEXT, fact INTEGER);
CREATE TABLE symptoms (text TEXT, fact INTEGER);
CREATE INDEX problems_by_file ON problems (file);
CREATE INDEX problems_loaded ON problems (is_loaded);
CREATE INDEX quotes_by_file ON quotes (file);
PRAGMA user_version = {FORMAT};
"""

# These decide which store a folder has.
PLACE_VARIABLES = ("HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_PROJECT_DIR_NAME", "CLAUDE_CODE_DISABLE_AUTO_MEMORY")


def folder() -> str:
    """platformdirs would take longer to import than a whole hook may."""
    if home := os.environ.get("DREAMCHECK_HOME"):
        return os.path.join(os.path.abspath(os.path.expanduser(home)), "cache")
    default = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME") or os.path.expanduser(
        default
    )
    return os.path.join(base, "dreamcheck")


def make_folder() -> str:
    os.makedirs(os.path.dirname(folder()), mode=0o700, exist_ok=True)
    os.makedirs(folder(), mode=0o700, exist_ok=True)
    return folder()


def key(cwd: str) -> str:
    place = os.fsencode("\0".join([cwd, *(os.environ.get(name, "") for name in PLACE_VARIABLES)]))
    return f"{zlib.crc32(place):08x}{zlib.adler32(place):08x}"


def location(cwd: str) -> str:
    return os.path.join(folder(), f"{key(cwd)}.db")


def stamp(paths: bytes) -> tuple[int, int]:
    """A number that changes when any of these NUL-separated paths does, and the time of the latest change."""
    found, latest = [], 0
    for path in paths.split(b"\0"):
        try:
            status = os.stat(path)
        except OSError:
            found.append((0, 0, 0))
        else:
            found.append((status.st_mtime_ns, status.st_ctime_ns, status.st_size))
            latest = max(latest, status.st_ctime_ns)
    return hash(tuple(found)), latest


class Cache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.rows = connection.execute
        self.close = connection.close
        self.about = json.loads(self.rows("SELECT value FROM meta WHERE key = 'about'").fetchall()[0][0])

    def is_fresh(self, *groups: str) -> bool:
        """Whether the `notes`, or the `code` that they speak of, are as they were."""
        watched = (self.rows("SELECT value FROM meta WHERE key = ?", (group,)).fetchall()[0][0] for group in groups)
        return all(
            stamp(paths)[0] == self.about["stamps"].get(group) for group, paths in zip(groups, watched, strict=True)
        )


def load(cwd: str) -> Cache | None:
    """None if there is none that can be read, in which case the worker writes a new one."""
    if not os.path.exists(location(cwd)):
        return None
    connection = sqlite3.connect(location(cwd))
    try:
        if connection.execute("PRAGMA user_version").fetchall()[0][0] == FORMAT:
            return Cache(connection)
    except (sqlite3.DatabaseError, LookupError, ValueError):
        pass
    connection.close()
    return None


_WAITING = """
SELECT proposals.id FROM proposals JOIN projects ON projects.id = project WHERE root = ? AND memory_dir = ?
AND (status = 'pending' OR (status = 'deferred' AND since <= strftime('%Y-%m-%dT%H:%M:%fZ'))) ORDER BY 1
"""
_TAKEAWAYS = """
SELECT kind, text, files, at FROM takeaways JOIN projects ON projects.id = project WHERE root = ? AND memory_dir = ?
AND (pinned OR (at > strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ?) AND kind IN ('decision', 'dead_end', 'open_question')))
ORDER BY pinned DESC, session = ? DESC, at DESC LIMIT ?
"""


def _rows(known: Cache, sql: str, *values: object) -> list[tuple[str, ...]]:
    about = known.about
    if not os.path.exists(about["database"]):
        return []
    connection = sqlite3.connect(about["database"], timeout=0.2)
    try:
        return connection.execute(sql, (about["root"], about["memory_dir"], *values)).fetchall()
    except sqlite3.DatabaseError:
        return []
    finally:
        connection.close()


def waiting(known: Cache) -> list[str]:
    """The ids of the proposals that await review."""
    return [id for (id,) in _rows(known, _WAITING)]


def takeaways(known: Cache, session_id: str) -> list[tuple[str, ...]]:
    """The kind, text, files and time of each: pinned ones first, then this session's own, then the latest."""
    settings = known.about["hooks"]
    return _rows(known, _TAKEAWAYS, f"-{settings['takeaway_days']} days", session_id, settings["takeaways"])
