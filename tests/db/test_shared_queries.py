"""The SQL that hooks share with the commands."""

import sqlite3
from contextlib import closing

from dreamcheck import clock
from dreamcheck.db import database, shared_queries


def test_a_projects_own_and_global_proposals_wait_unless_deferred_or_settled(home):
    rows = [
        ("global", 0, "pending", clock.now()),
        ("own", 1, "pending", clock.now()),
        ("due", 1, "deferred", clock.now(-1)),
        ("later", 1, "deferred", clock.now(1)),
        ("settled", 1, "rejected", clock.now()),
        ("other", 2, "pending", clock.now()),
    ]
    with database.connect() as db:
        db.insert("proposals", [(*row, "{}") for row in rows], "id, project, status, since, data")
    with closing(sqlite3.connect(database.location())) as connection:
        assert shared_queries.waiting_proposal_ids(connection, 1, 0) == ["due", "global", "own"]
        unknown = shared_queries.project_id(connection, "/nowhere", "/nowhere")
        assert shared_queries.waiting_proposal_ids(connection, unknown, 0) == ["global"]
        assert shared_queries.waiting_proposal_ids(connection, unknown, -7) == []
