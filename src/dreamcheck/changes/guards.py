"""The guards that the user has set. They are kept in the database, so that no note can make or alter one."""

import json
import secrets

from dreamcheck import triggers
from dreamcheck.db.database import Database
from dreamcheck.notes.fact import Fact
from dreamcheck.workspace import Workspace


def new_id() -> str:
    """Returns the id that ties a guard to its fact. The guard is active for as long as the fact's file holds that."""
    return f"g{secrets.token_hex(6)}"


def add(workspace: Workspace, guarded: Fact, reason: str) -> None:
    patterns = guarded.triggers | {triggers.EDIT: list(map(triggers.glob_pattern, guarded.get_list(triggers.EDIT)))}
    sql = "INSERT INTO guards VALUES (:project, :id, :name, :reason, :patterns)"
    name = workspace.project.store.target(guarded.path)
    workspace.db.run(sql, id=guarded.get("guard"), name=name, reason=reason, patterns=json.dumps(patterns))


def is_guarded(db: Database, fact: Fact) -> bool:
    sql = "SELECT 1 FROM guards WHERE project = :project AND id = :id"
    return bool(db.one(sql, id=fact.get("guard")))
