"""What changes too often to be cached, read straight from the database. Busy or damaged, it yields nothing."""

import os
import sqlite3

from dreamcheck.hooks.cache import Cache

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
