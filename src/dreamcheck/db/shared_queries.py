"""The SQL on which the hooks and the commands must agree.

Hooks import this module on every event, so it uses only the standard library.
"""

import sqlite3
import time

# A proposal for the global store belongs to the fleet, and shows in each of its projects. The id of a group's fleet is
# negative, and that of the projects in no group is 0. A project that has no row yet also has the id 0.
PROPOSAL_IN_PROJECT = "project IN (nullif(:project, 0), :fleet)"
# A deferred proposal is pending again once its `since` has passed. Bind `:now` to `time.time()`.
PROPOSAL_STATUS = """iif(status = 'deferred' AND since <= strftime('%Y-%m-%dT%H:%M:%fZ', :now, 'unixepoch'),
                         'pending', status)"""


def project_id(connection: sqlite3.Connection, root: str | bytes, memory_dir: str | bytes) -> int:
    """Returns the id of the project with these folders, or 0 if it has no row yet."""
    sql = "SELECT id FROM projects WHERE root = ? AND memory_dir = ?"
    rows = connection.execute(sql, (root, memory_dir)).fetchall()
    return int(rows[0][0]) if rows else 0


def waiting_proposal_ids(connection: sqlite3.Connection, project: int, fleet: int) -> list[str]:
    """Returns the ids of the proposals that await review in a project, including global ones."""
    sql = f"SELECT id FROM proposals WHERE {PROPOSAL_IN_PROJECT} AND {PROPOSAL_STATUS} = 'pending' ORDER BY id"
    return [id for (id,) in connection.execute(sql, {"project": project, "fleet": fleet, "now": time.time()})]


def starting_takeaways(
    connection: sqlite3.Connection, project: int, session: str, days: int, limit: int
) -> list[tuple[str, ...]]:
    """Returns the kind, text, files and time of the takeaways that a session starts with.

    Pinned ones come first, then the session's own, then the newest of the last `days`.
    """
    sql = """SELECT kind, text, files, at FROM takeaways WHERE project = ? AND (pinned OR
             (at > strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ?) AND kind IN ('decision', 'dead_end', 'open_question')))
             ORDER BY pinned DESC, session = ? DESC, at DESC LIMIT ?"""
    return connection.execute(sql, (project, f"-{days} days", session, limit)).fetchall()


def judgments(connection: sqlite3.Connection, project: int) -> list[str]:
    """Returns a list that changes when the user acknowledges a proposal, or a model judges a statement."""
    sql = """SELECT id || since FROM proposals WHERE project = :project AND status = 'acknowledged'
             UNION SELECT 'verdict ' || max(seq) FROM verdicts WHERE project = :project GROUP BY project"""
    return sorted(entry for (entry,) in connection.execute(sql, {"project": project}))


def guards(connection: sqlite3.Connection, project: int) -> list[tuple[str, ...]]:
    """Returns the id, the fact's file, the user's words and the patterns of each guard that the user has set."""
    return connection.execute("SELECT id, file, reason, patterns FROM guards WHERE project = ?", (project,)).fetchall()
