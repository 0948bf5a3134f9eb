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
    """Makes a guard of the commands and globs that a fact has now."""
    patterns = json.dumps(triggers.patterns(guarded.triggers))
    sql = "INSERT INTO guards VALUES (:project, :id, :name, :reason, :patterns)"
    name = workspace.project.store.target(guarded.path)
    workspace.db.run(sql, id=guarded.get("guard"), name=name, reason=reason, patterns=patterns)


def covered(db: Database, fact: Fact) -> triggers.Triggers:
    """Returns the commands and globs of a fact's guard, which are none if the user has set no guard on it here."""
    found: triggers.Triggers = {}
    patterns = db.one("SELECT patterns FROM guards WHERE project = :project AND id = :id", id=fact.get("guard"))
    for field, written, _ in json.loads(patterns or "[]"):
        found.setdefault(field, []).append(written)
    return found


def is_guarded(db: Database, fact: Fact) -> bool:
    return bool(covered(db, fact))
