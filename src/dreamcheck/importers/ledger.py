"""What has been imported, by digest. It outlasts a rewording, a rejection and a purge."""

from dreamcheck.changes import queue
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.notes.textfile import digest
from dreamcheck.redact import redact
from dreamcheck.state.database import Database


class Ledger:
    def __init__(self, db: Database, system: str) -> None:
        self._db, self._system = db, system
        self.known = 0  # How many of those asked about were imported before.

    def key(self, kind: str, text: str) -> str:
        return digest(self._system, kind, " ".join(redact(text).split()))

    def has(self, key: str) -> bool:
        found = bool(self._db.one("SELECT 1 FROM imported WHERE project = :project AND key = :key", key=key))
        self.known += found
        return found

    def add(self, key: str, proposal: str = "") -> None:
        self._db.insert("imported", [(self._db.project, key, self._system, proposal)])

    def is_new(self, kind: str, text: str) -> bool:
        """And enters it."""
        if self.has(key := self.key(kind, text)):
            return False
        self.add(key)
        return True


def waiting(db: Database, system: str | None = None) -> list[Proposal]:
    """The imported proposals that are still open, by system and name."""
    systems = dict(db.run("SELECT proposal, system FROM imported WHERE project = :project AND proposal != ''"))
    found = [p for p in queue.with_status(db, *OPEN) if p.id in systems and system in (None, systems[p.id])]
    return sorted(found, key=lambda proposal: (systems[proposal.id], proposal.name))
