"""The one queue of proposals, and its memory of what the user rejected.

A global proposal is stored under its fleet's id. A tombstone keeps a rejected or forgotten statement from being
proposed again in other words.
"""

import hashlib
import time
from collections.abc import Container
from typing import Literal, NamedTuple

import msgspec

from dreamcheck import clock
from dreamcheck.changes.proposal import OPEN, WEAK, Proposal, Status
from dreamcheck.db import json_column
from dreamcheck.db.database import Database
from dreamcheck.db.shared_queries import PROPOSAL_IN_PROJECT, PROPOSAL_STATUS
from dreamcheck.errors import DreamcheckError, ambiguous
from dreamcheck.similarity.statements import resembles
from dreamcheck.text import digest
from dreamcheck.workspace import Workspace

_HASHED = "sha256:"  # Starts the text of a tombstone of which only the hash is known.


def id_for(workspace: Workspace, *identity: object) -> str:
    """Returns a proposal's id. The same proposal gets the same id each time, which is how a rejection is remembered."""
    return digest(workspace.project.main_root, workspace.project.memory_dir, *identity, length=8)


def save(db: Database, proposal: Proposal) -> None:
    sql = "REPLACE INTO proposals (id, project, status, since, data) VALUES (:id, :owner, :status, :since, :data)"
    owner = db.fleet if proposal.is_global else db.project
    data = json_column.encode(proposal)
    db.run(sql, id=proposal.id, owner=owner, status=proposal.status, since=proposal.since, data=data)


def set_status(db: Database, proposal: Proposal, status: Status, days: int = 0) -> None:
    proposal.status, proposal.since = status, clock.now(days)
    save(db, proposal)


def get(db: Database, id: str) -> Proposal | None:
    data = db.one(f"SELECT data FROM proposals WHERE {PROPOSAL_IN_PROJECT} AND id = :id", id=id)
    return json_column.decode(data, Proposal) if data else None


def find(db: Database, prefix: str) -> Proposal:
    """Returns the proposal whose id starts with a prefix. An open one is preferred to one that is decided."""
    sql = f"SELECT data FROM proposals WHERE {PROPOSAL_IN_PROJECT} AND instr(id, :prefix) = 1"
    proposals = [json_column.decode(data, Proposal) for (data,) in db.run(sql, prefix=prefix.lower())] if prefix else []
    proposals = [proposal for proposal in proposals if proposal.status in OPEN] or proposals
    if len(proposals) > 1:
        raise ambiguous(prefix, (proposal.id for proposal in proposals))
    if not proposals:
        raise DreamcheckError(f"unknown proposal id: {prefix}; `dreamcheck review list` shows the ids")
    return proposals[0]


def with_status(db: Database, *statuses: Status) -> list[Proposal]:
    """Returns the proposals in these states, the most valuable first. A deferral that has ended counts as pending."""
    sql = f"""SELECT data, {PROPOSAL_STATUS} AS current FROM proposals
              WHERE {PROPOSAL_IN_PROJECT} AND current IN (SELECT value FROM json_each(:wanted)) ORDER BY id"""
    rows = db.run(sql, now=time.time(), wanted=msgspec.json.encode(statuses).decode())
    proposals = [msgspec.structs.replace(json_column.decode(data, Proposal), status=status) for data, status in rows]
    return sorted(proposals, key=lambda p: (p.value, p.candidate.said_at if p.candidate else ""), reverse=True)


def offer(db: Database, proposal: Proposal) -> bool:
    """Queues a proposal, or updates it if it is queued already. Returns whether it is new to the user."""
    queued = get(db, proposal.id)
    is_decided = is_rejected(db, proposal.id) or (queued and queued.status in ("acknowledged", "expired"))
    if is_decided and (queued is None or queued.basis in ("", proposal.basis)):
        return False
    if queued and queued.status in OPEN:
        kept = {
            name: getattr(queued, name) for name in ("status", "since", "cycle", "rigor", "was_undone", "skipped_at")
        }
        if (updated := msgspec.structs.replace(proposal, **kept)) != queued:
            save(db, updated)
        return False
    set_status(db, proposal, "pending")
    return True


def offer_all(db: Database, proposals: list[Proposal], batch: str) -> list[Proposal]:
    """Queues proposals as part of a batch, and returns those that are new to the user."""
    for proposal in proposals:
        proposal.cycle = batch
    return [proposal for proposal in proposals if offer(db, proposal)]


def replace_kinds(db: Database, kinds: Container[str], current: list[Proposal]) -> list[Proposal]:
    """Makes `current` the open proposals of these kinds. Returns those that are new to the user."""
    ids = {proposal.id for proposal in current}
    with db.transaction():
        for waiting in with_status(db, *OPEN):
            if waiting.kind in kinds and waiting.id not in ids:
                set_status(db, waiting, "closed")
        return [proposal for proposal in current if offer(db, proposal)]


def is_rejected(db: Database, id: str) -> bool:
    return bool(db.one("SELECT 1 FROM proposals WHERE id = :id AND status = 'rejected'", id=id))


def expire_weak(workspace: Workspace) -> list[Proposal]:
    """Marks the low-value proposals that have waited too long as expired, and returns them."""
    limit = clock.now(-workspace.settings.review.expire_days)
    weak = [p for p in with_status(workspace.db, "pending") if p.value < WEAK and p.since < limit]
    for proposal in weak:
        set_status(workspace.db, proposal, "expired")
    return weak


class Tombstone(NamedTuple):
    text: str
    cause: str
    at: str


def add_tombstone(db: Database, text: str, cause: Literal["rejected", "forgot"]) -> None:
    db.run("REPLACE INTO tombstones VALUES (:project, :text, :cause, :at)", text=text, cause=cause, at=clock.now())


def tombstone_hash(text: str) -> str:
    """Returns the hash by which an imported rejection is known. It ignores case and spacing, as Onlooker's does."""
    return hashlib.sha256(" ".join(text.lower().split()).encode(errors="replace")).hexdigest()[:16]


def add_hashed_tombstone(db: Database, hashed: str, at: str) -> None:
    """Stores an imported rejection of which only the hash is known."""
    db.insert("tombstones", [(db.project, _HASHED + hashed, "rejected", at)], "project, text, cause, at")


def matching_tombstones(db: Database, text: str) -> list[Tombstone]:
    """Returns the tombstones of statements that are this one, or may be a rewording of it."""
    rows = db.run("SELECT text, cause, at FROM tombstones WHERE project = :project")
    hashed = _HASHED + tombstone_hash(text)
    tombstones = (Tombstone(text if stored == hashed else stored, cause, at) for stored, cause, at in rows)
    return [tombstone for tombstone in tombstones if resembles(text, tombstone.text)]


def lift_tombstones(db: Database, text: str) -> None:
    """Removes the tombstones of a statement that the user now wants."""
    for stored in (*(tombstone.text for tombstone in matching_tombstones(db, text)), _HASHED + tombstone_hash(text)):
        db.run("DELETE FROM tombstones WHERE project = :project AND text = :text", text=stored)
