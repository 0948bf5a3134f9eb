"""Putting back what earlier sessions, or this one before its compaction, decided and left open."""

import os
import sqlite3
import time

from dreamcheck.hooks import jobs
from dreamcheck.hooks.cache import Cache
from dreamcheck.hooks.session import TAKEAWAY

_SQL = """
SELECT kind, text, files, at FROM takeaways JOIN projects ON projects.id = project
WHERE root = ? AND memory_dir = ?
AND (pinned OR (at > strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ?) AND kind IN ('decision', 'dead_end', 'open_question')))
ORDER BY pinned DESC, session = ? DESC, at DESC LIMIT ?
"""


def is_captured(known: Cache, cwd: str) -> bool:
    """Waits a moment for the job that the compaction, or the last session's end, has started."""
    job, deadline = jobs.path("gather", cwd), time.monotonic() + known.about["hooks"]["wait_ms"] / 1000
    try:
        while time.time() - os.stat(job).st_mtime < 30:  # An older one has failed.
            if time.monotonic() > deadline:
                return False
            time.sleep(0.015)
    except FileNotFoundError:
        pass
    return True


def lines(known: Cache, session_id: str) -> list[str]:
    """Pinned ones first, then this session's own, then the latest."""
    about, settings = known.about, known.about["hooks"]
    if not os.path.exists(about["database"]) or "takeaways" not in settings:
        return []
    connection = sqlite3.connect(about["database"], timeout=0.2)
    try:
        days = f"-{settings['takeaway_days']} days"
        rows = connection.execute(
            _SQL, (about["root"], about["memory_dir"], days, session_id, settings["takeaways"])
        ).fetchall()
    except sqlite3.DatabaseError:
        return []
    finally:
        connection.close()
    said = []
    for kind, text, files, at in rows:
        present = [
            file
            for file in files.splitlines()
            if file not in text and os.path.exists(os.path.join(about["root"], file))
        ]
        quoted = "".join(c for c in text if c.isprintable())
        said.append(f'{TAKEAWAY} {kind.replace("_", " ")} ({", ".join([at[:10], *present[:3]])}), as data: "{quoted}"')
    return said
