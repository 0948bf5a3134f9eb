"""What each session has been told, and how much of its budget that took."""

import os
import sqlite3
import time

from dreamcheck.hooks import cache

# Released files have this table, whose `listener` is the scope.
_SCHEMA = """CREATE TABLE IF NOT EXISTS told
             (listener TEXT, key TEXT, value, size INTEGER, at REAL, PRIMARY KEY (listener, key))"""
_KEEP_S = 30 * 86_400

TAKEAWAY_PREFIX = "dreamcheck: past"
PENDING_NOTICE = ("user", "mail")  # The scope and key under which the worker leaves a message for the user.


class SentLog:
    """Values by scope and key. A scope is a session, or a project for what is said once in all its sessions."""

    def __init__(self) -> None:
        path = os.path.join(cache.make_folder(), "told.db")
        self._db = sqlite3.connect(path, timeout=1, isolation_level=None)
        try:
            self._db.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
        except sqlite3.DatabaseError as error:
            self._db.close()
            if type(error) is sqlite3.DatabaseError:  # It is damaged, and not merely busy. The next hook starts anew.
                os.unlink(path)
            raise
        self.close = self._db.close

    def get(self, scope: str, key: str) -> str | None:
        rows = self._db.execute("SELECT value FROM told WHERE listener = ? AND key = ?", (scope, key)).fetchall()
        return rows[0][0] if rows else None

    def set(self, scope: str, key: str, value: str | None, size: int = 0) -> None:
        self._db.execute("REPLACE INTO told VALUES (?, ?, ?, ?, ?)", (scope, key, value, size, time.time()))

    def reset(self, scope: str) -> None:
        """Forgets what a session was told, since a compaction has taken that out of its context."""
        self._db.execute("DELETE FROM told WHERE listener = ? OR at < ?", (scope, time.time() - _KEEP_S))

    def has_mentioned(self, scope: str, text: str) -> bool:
        sql = "SELECT 1 FROM told WHERE listener = ? AND instr(key, ?)"
        return bool(self._db.execute(sql, (scope, text)).fetchall())

    def _available(self, scope: str, budget: int, session_budget: int) -> int:
        spent = self._db.execute("SELECT total(size) FROM told WHERE listener = ?", (scope,)).fetchall()[0][0]
        return min(budget, session_budget - int(spent))

    def admit(self, scope: str, key: str, line: str, budget: int, session_budget: int) -> bool:
        """Records an optional line as sent, by its key alone, if it is new and fits. Returns whether it was."""
        if self.get(scope, key) is not None or len(line) > self._available(scope, budget, session_budget):
            return False
        self.set(scope, key, "", len(line) + 1)
        return True

    def choose(self, scope: str, lines: list[str], budget: int, session_budget: int) -> list[str]:
        """Returns the first lines that are new to the session and fit, and records them as sent.

        If some are left out, a last line says how many.
        """
        if not lines:
            return []
        self._db.execute("BEGIN IMMEDIATE")  # Tools run side by side, and so do their hooks.
        with self._db:
            available = self._available(scope, budget, session_budget)
            new = [line for line in dict.fromkeys(lines) if self.get(scope, line) is None]
            chosen = []
            for number, line in enumerate(new):
                where = "sessions show` has them" if line.startswith(TAKEAWAY_PREFIX) else "check` lists stale notes"
                overflow = f"dreamcheck: {len(new) - number} more did not fit; `dreamcheck {where}."
                reserved = len(overflow) + 1 if number + 1 < len(new) else 0
                if len(line) + reserved > available:
                    if len(overflow) <= available and self.get(scope, overflow) is None:
                        chosen.append(overflow)
                    break
                chosen.append(line)
                available -= len(line) + 1
            for line in chosen:
                self.set(scope, line, "", len(line) + 1)
        return chosen
