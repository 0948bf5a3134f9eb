"""Counts how often hooks have given each fact, and each guard has fired.

The counts have a file of their own in the cache, so that a hook never waits for the database.
"""

import os
import sqlite3
import time

from dreamcheck import paths

GIVEN, FIRED = "given", "fired"
_SCHEMA = "CREATE TABLE IF NOT EXISTS deliveries (file, how, day, times, PRIMARY KEY (file, how, day)) WITHOUT ROWID"


def _run(sql: str, *values: object) -> list[tuple[bytes, int]]:
    """Runs one statement. A count is never worth an error, so a file that is missing, busy or damaged has no rows."""
    try:
        connection = sqlite3.connect(os.path.join(paths.cache_dir_for_hooks(), "deliveries.db"), timeout=0.2)
        try:
            connection.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
            with connection:
                return connection.execute(sql, values).fetchall()
        finally:
            connection.close()
    except sqlite3.DatabaseError:
        return []


def record(file: str, how: str) -> None:
    sql = "INSERT INTO deliveries VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1"
    _run(sql, os.fsencode(file), how, time.strftime("%Y-%m-%d", time.gmtime()))


def counts(how: str, since: str = "") -> dict[str, int]:
    """Returns the number of times for each fact's file, from the day of `since` on."""
    sql = "SELECT file, sum(times) FROM deliveries WHERE how = ? AND day >= ? GROUP BY file"
    return {os.fsdecode(file): times for file, times in _run(sql, how, since[:10])}
