"""What each session has been told, and how much of its budget that took."""

import os
import sqlite3
import time

from dreamcheck.hooks import cache

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS told (listener TEXT, key TEXT, value, size INTEGER, at REAL, PRIMARY KEY"
    " (listener, key))"
)
_KEPT = 30 * 86_400

TAKEAWAY = "dreamcheck: past"  # How the line for one starts.


class SentLog:
    """A listener is a session, or a project for what is said once in all its sessions."""

    def __init__(self) -> None:
        path = os.path.join(cache.make_folder(), "told.db")
        self._db = sqlite3.connect(path, timeout=1, isolation_level=None)
        try:
            self._db.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
        except sqlite3.DatabaseError as error:
            self._db.close()
            if type(error) is sqlite3.DatabaseError:  # Damaged, and not merely busy. The next hook starts afresh.
                os.unlink(path)
            raise
        self.close = self._db.close

    def get(self, listener: str, key: str) -> str | None:
        rows = self._db.execute("SELECT value FROM told WHERE listener = ? AND key = ?", (listener, key)).fetchall()
        return rows[0][0] if rows else None

    def set(self, listener: str, key: str, value: str | None, size: int = 0) -> None:
        self._db.execute("REPLACE INTO told VALUES (?, ?, ?, ?, ?)", (listener, key, value, size, time.time()))

    def start_over(self, session: str) -> None:
        """A compaction takes what was said out of the context, and so gives its room back."""
        self._db.execute("DELETE FROM told WHERE listener = ? OR at < ?", (session, time.time() - _KEPT))

    def has_heard(self, session: str, text: str) -> bool:
        sql = "SELECT 1 FROM told WHERE listener = ? AND instr(key, ?)"
        return bool(self._db.execute(sql, (session, text)).fetchall())

    def _left(self, session: str, session_room: int) -> int:
        spent = self._db.execute("SELECT total(size) FROM told WHERE listener = ?", (session,)).fetchall()[0][0]
        return session_room - int(spent)

    def take(self, session: str, key: str, line: str, room: int, session_room: int) -> bool:
        """Whether a line that can be done without is new and fits. If so it counts as told; only its key is kept."""
        if self.get(session, key) is not None or len(line) > min(room, self._left(session, session_room)):
            return False
        self.set(session, key, "", len(line) + 1)
        return True

    def choose(self, session: str, lines: list[str], room: int, session_room: int) -> list[str]:
        """Of lines in order of worth, those that are new to the session and fit. They count as told."""
        if not lines:
            return []
        self._db.execute("BEGIN IMMEDIATE")  # Tools run side by side, and so do their hooks.
        with self._db:
            room, chosen = min(room, self._left(session, session_room)), []
            new = [line for line in dict.fromkeys(lines) if self.get(session, line) is None]
            for number, line in enumerate(new):
                where = "sessions show` has them" if line.startswith(TAKEAWAY) else "check` lists stale notes"
                rest = f"dreamcheck: {len(new) - number} more did not fit; `dreamcheck {where}."
                is_last = number + 1 == len(new)
                fits = len(line) + (0 if is_last else len(rest) + 1) <= room
                if fits or (len(rest) <= room and self.get(session, rest) is None):
                    chosen.append(line if fits else rest)
                    self.set(session, chosen[-1], "", len(chosen[-1]) + 1)
                    room -= len(chosen[-1]) + 1
                if not fits:
                    break
        return chosen
