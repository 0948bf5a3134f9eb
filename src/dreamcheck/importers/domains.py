"""The registry of consolidate-memory 0.2 to 0.4: which domain a project is in, and which facts were withdrawn."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from dreamcheck.agents.project import Project
from dreamcheck.importers import sqlite
from dreamcheck.importers.sqlite import Row

_NO_DOMAIN = ("", "unknown")
_MEMBERS = ("", "active", "enrolled")


@dataclass
class Registry:
    project_id: str = ""
    domain: str = ""
    held: set[str] = field(default_factory=set)  # The ids of the facts that this project holds.
    facts: list[Row] = field(default_factory=list)
    tombstones: list[Row] = field(default_factory=list)

    def entries(self, domain: str) -> dict[str, Row]:
        """What is known of a domain's facts, by id and by stem."""
        found: dict[str, Row] = {}
        for row in (*self.facts, *(row | {"status": "tombstoned"} for row in self.tombstones)):
            if row["domain_id"] in ("", domain):
                stem = row["stem"] or found.get(row["fact_id"], {}).get("stem", "")
                found |= dict.fromkeys(filter(None, (row["fact_id"], stem)), row | {"stem": stem})
        return found


def _is_this(project: Project, row: Row) -> bool:
    """By its folder. The store's name would not do, since two paths can give the same."""
    places = {os.path.realpath(row[key]) for key in ("current_root", "git_common_dir") if row[key]}
    return not places.isdisjoint(map(str, (project.root, project.main_root, project.main_root / ".git")))


def load(project: Project, path: Path) -> Registry:
    found = Registry()
    if not path.is_file():
        return found
    with sqlite.opened(path) as tables:
        for row in tables.rows("projects", "project_id current_root domain_id", "git_common_dir status"):
            if not found.domain and _is_this(project, row):
                is_member = row["status"].lower() in _MEMBERS and row["domain_id"] not in _NO_DOMAIN
                found.project_id, found.domain = row["project_id"], row["domain_id"] if is_member else ""
        holders = tables.rows("holders", "fact_id project_id")
        found.held = {row["fact_id"] for row in holders if row["project_id"] == found.project_id}
        found.facts = list(tables.rows("facts", "fact_id stem domain_id status", "sensitivity"))
        known_by, other = ("fact_id", "stem") if "fact_id" in tables.columns("tombstones") else ("stem", "fact_id")
        found.tombstones = list(tables.rows("tombstones", known_by, f"{other} domain_id"))
    return found
