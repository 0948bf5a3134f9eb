"""Comparing the global store with a remote, fact by fact, against what both last agreed on.

Carrying the global store to and from a git remote.
"""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dreamcheck import config, fs, redact
from dreamcheck.changes import edits, gate, journal, proposal, queue, review
from dreamcheck.changes.edits import Edit, Hold, Put
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import GateRejection, Proposal
from dreamcheck.changes.transaction import transaction
from dreamcheck.errors import DreamcheckError
from dreamcheck.fleet.mirrors import shared_metadata
from dreamcheck.fleet.remote import Clone
from dreamcheck.git import GitError
from dreamcheck.notes import fact, index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.shared_fields import Holder
from dreamcheck.redact import scan
from dreamcheck.text import count, digest
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace


class _Base(NamedTuple):
    """A fact's texts as they travel. An empty one stands for no fact."""

    agreed: str = ""
    offered: str = ""  # The remote's, when it was put to the user
    proposal: str = ""  # in this proposal.


@dataclass
class SyncPlan:
    outgoing: dict[str, str] = field(default_factory=dict)
    sent: list[str] = field(default_factory=list)  # Those of them that changed in more than provenance.
    deleted: set[str] = field(default_factory=set)  # Names that go, in either direction.
    incoming: list[Proposal] = field(default_factory=list)
    provenance: list[Edit] = field(default_factory=list)
    bases: dict[str, _Base] = field(default_factory=dict)


def _holders(found: Fact | None) -> set[Holder]:
    return (
        {h for h in shared_fields.holders(found) if re.fullmatch(r"[^/\\\x00-\x1f]{1,100}", h.name + h.id)}
        if found
        else set()
    )


def _exported(found: Fact | None, holders: set[Holder]) -> str:
    """Only these fields leave the machine: no evidence, session or path."""
    if found is None:
        return ""
    fields = shared_metadata(found) | shared_fields.holder_fields(holders) | {"modified": None}
    return fact.compose(found.name, found.description, fields, found.note.body)


def _revision(found: Fact | None) -> str:
    return shared_fields.revision(found) if found else ""


class SyncPlanner:
    def __init__(self, workspace: Workspace, url: str, is_own: bool) -> None:
        self._workspace, self._project = workspace, workspace.project
        self._remote, self._is_own = digest(url), is_own
        self._was_emptied = False

    def _fact(self, name: str, file: TextFile) -> Fact | None:
        path = self._project.global_dir / f"{name}.md"
        return Fact(Note.of(path, file, 0, self._workspace.settings.limits.nesting)) if file.raw else None

    def _bases(self) -> dict[str, _Base]:
        """None if the store here was lost, which is not the deletion of every fact."""
        store, sql = self._project.global_store, "SELECT name, agreed, offered, proposal FROM synced WHERE remote = :r"
        bases = {name: _Base(*rest) for name, *rest in self._workspace.db.run(sql, r=self._remote)}
        if not store.folder.is_dir():
            return {}
        agreed = {name for name, base in bases.items() if self._agreed(base)}
        traces = {path.stem for path in (*store.by_path, *store.unread, *store.archived())}
        return {} if len(agreed) > 1 and agreed.isdisjoint(traces) else bases

    def _is_settled(self, base: _Base) -> bool:
        """To reject the other side of a conflict is to choose one's own, which then travels."""
        decided = queue.get(self._workspace.db, base.proposal) if base.proposal else None
        return bool(decided and (decided.status == "accepted" or (decided.status == "rejected" and decided.details)))

    def _agreed(self, base: _Base) -> str:
        return base.offered if self._is_settled(base) else base.agreed

    def plan(self, remote: dict[str, TextFile | None], has_commits: bool) -> SyncPlan:
        store, plan = self._project.global_store, SyncPlan()
        bases = self._bases() if has_commits else {}
        agreed = {name for name, base in bases.items() if self._agreed(base)}
        self._was_emptied = len(agreed) > 1 and agreed.isdisjoint(remote)
        local = {f.name: f for f in store.facts if shared_fields.is_shared(f)}
        left_alone = {path.stem for path in store.unread} | {f.name for f in store.facts if f.note.header.problem}
        for name in sorted(left_alone):
            self._workspace.notices.add(f"left {name} out: it cannot be read here")
        left_alone |= {name for name, f in local.items() if shared_fields.is_private(f)}
        for name in sorted(local.keys() | remote.keys() | bases.keys()):
            base, file = bases.get(name, _Base()), remote.get(name, TextFile())
            plan.bases[name] = base
            theirs = self._fact(name, file) if file else None
            if name in left_alone or file is None or f"{name}.md" == index.NAME:
                continue
            if not fact.is_name(name) or (theirs and not self._is_readable(theirs)):
                if name in local or (theirs and theirs.note.header.end):
                    self._workspace.notices.add(f"left {name} out: it is not a shared fact that both sides can read")
                continue
            self._compare(plan, name, local.get(name), theirs)
        return plan

    def _is_readable(self, theirs: Fact) -> bool:
        version = theirs.get("dreamcheck_format")
        return shared_fields.is_shared(theirs) and not theirs.note.header.problem and version in ("", str(fact.FORMAT))

    def _compare(self, plan: SyncPlan, name: str, ours: Fact | None, theirs: Fact | None) -> None:
        base = plan.bases[name]
        agreed = self._fact(name, TextFile(self._agreed(base)))
        if _revision(ours) != _revision(theirs) != _revision(agreed):
            self._receive(plan, name, ours, theirs, is_conflict=_revision(ours) != _revision(agreed))
            return
        held = shared_fields.merged_holders(_holders(agreed), _holders(ours), _holders(theirs))
        text, is_edited = _exported(ours, held), _revision(ours) != _revision(theirs)
        if ours and (redact.MARK in text or redact.redact(text) != text):
            if is_edited:
                self._workspace.notices.add(f"did not send {name}: it holds a secret or a personal detail")
                return
        elif ours and is_edited and (flaw := self._flaw(ours)):
            self._workspace.notices.add(f"did not send {name}: {flaw}")
            return
        elif is_edited or (ours and held != _holders(theirs)):
            plan.outgoing[name] = text
            if is_edited:
                plan.sent.append(name)
            if not ours:
                plan.deleted.add(name)
        # What came in stays tied to its proposal, so that to undo it is not to delete or revert it for everyone.
        is_as_received = self._is_settled(base) and _revision(agreed) == _revision(ours)
        plan.bases[name] = base._replace(offered=text) if is_as_received else _Base(text)
        if ours:
            plan.provenance += [Hold(str(ours.path), h.id, h.name, holds=False) for h in sorted(_holders(ours) - held)]
            plan.provenance += [Hold(str(ours.path), h.id, h.name) for h in sorted(held - _holders(ours))]

    def _flaw(self, ours: Fact) -> str:
        """Why the other side's gate would turn a fact away."""
        try:
            gate.admit_text(self._workspace, ours.note.body, gate.GLOBAL)
        except GateRejection as error:
            return str(error)
        return ""

    def _receive(self, plan: SyncPlan, name: str, ours: Fact | None, theirs: Fact | None, is_conflict: bool) -> None:
        made = Proposal(
            id=digest(proposal.SYNC, self._remote, name, _revision(ours), _revision(theirs), length=8),
            kind=proposal.SYNC,
            name=name,
            reason="deleted on the remote",
            value=proposal.HIGH if is_conflict else proposal.NORMAL,
            is_global=True,
        )
        if theirs:
            try:
                put = self._screened(ours, theirs)
            except GateRejection as error:
                self._workspace.notices.add(f"refused the remote's {name}: {error}")
                return
            made.edits, made.wording = [put], put.body
            made.reason = f'{"edited" if ours else "new"} on the remote: "{fact.description_for(put.body)}"'
        elif ours:
            made.edits = edits.archive_edits(self._project, ours.note)
            plan.deleted.add(name)
        if is_conflict:
            made.details = [f"it was {'edited' if ours else 'deleted'} here too; reject this to keep your side"]
            made.reason += f"; {made.details[0]}"
        elif self._was_emptied and not theirs:  # More likely a repository that was made anew.
            made.details = ["so is every other fact; reject this to keep it and send it again"]
            made.value = proposal.HIGH
            made.reason += f"; {made.details[0]}"
        if theirs and not ours and (doubt := self._doubt(theirs)):
            made.reason += doubt
            made.value += 1
        plan.incoming.append(made)
        plan.bases[name] = _Base(self._agreed(plan.bases[name]), _exported(theirs, _holders(theirs)), made.id)

    def _screened(self, ours: Fact | None, theirs: Fact) -> Put:
        if ours is None and any(n.path.stem.lower() == theirs.name.lower() for n in self._project.global_store.notes):
            raise GateRejection("duplicate", "another note in the global store has that name")
        if theirs.note.secrets:
            self._workspace.notices.add(f"withheld a secret in the remote's {theirs.name}")
        body, cue = (
            gate.admit_text(self._workspace, theirs.note.body, gate.GLOBAL),
            gate.cleaned(self._workspace, theirs.description),
        )
        fields = shared_metadata(theirs) | ({} if ours else shared_fields.holder_fields(_holders(theirs)))
        if not self._is_own and theirs.get("verdict") != "unverified":  # Whoever confirmed it was someone else.
            fields |= {"verdict": None, "checked_by": None}
        return Put(str(theirs.path), _revision(ours), cue, body, fields)

    def _doubt(self, theirs: Fact) -> str:
        """Returns what to add to a proposal's reason if the global store has the same fact, or its opposite."""
        try:
            gate.require_new_among(self._project.global_store.facts, theirs)
        except GateRejection as error:
            return f"; {error}"
        return ""

    def needs_review(self, incoming: Proposal) -> bool:
        return not self._is_own or incoming.value > proposal.NORMAL or incoming.was_undone

    def keep(self, plan: SyncPlan) -> None:
        """Records what was agreed, and makes the queue hold just what is to come in from this remote."""
        db = self._workspace.db
        with db.transaction():
            earlier = {id for (id,) in db.run("SELECT proposal FROM synced WHERE remote = :r", r=self._remote)}
            for waiting in queue.with_status(db, *proposal.OPEN):
                if waiting.id in earlier - {base.proposal for base in plan.bases.values()}:
                    queue.set_status(db, waiting, "closed")
            db.run("DELETE FROM synced WHERE remote = :remote", remote=self._remote)
            for name, base in plan.bases.items():
                if any(base):
                    sql = "INSERT INTO synced VALUES (:remote, :name, :agreed, :offered, :proposal)"
                    db.run(sql, remote=self._remote, name=name, **base._asdict())
            for incoming in plan.incoming:
                incoming.cycle = proposal.SYNC
                queue.offer(db, incoming)


_ATTEMPTS = 4


class Synced(Struct):
    remote: str
    sent: list[str]
    received: list[str]
    queued: list[str]
    deleted: list[str]  # Those of the above that are deletions.
    notices: list[str]


def _address(workspace: Workspace, given: str | None) -> str:
    url = given or workspace.settings.fleet.remote
    if not url:
        raise DreamcheckError("there is no remote yet; give one with --remote URL, and it is remembered")
    if any(secret.is_credential for secret in scan(url)[1]):
        raise DreamcheckError("the remote's address holds a secret; use SSH or one of git's credential helpers")
    folder = workspace.project.cwd / Path(url).expanduser()
    return str(folder.resolve()) if folder.is_dir() else url


def _sent(workspace: Workspace, exchange: SyncPlanner, url: str) -> SyncPlan:
    """A push that another machine got ahead of is planned again."""
    tips: list[str | None] = []
    while True:
        with tempfile.TemporaryDirectory() as folder:
            clone = Clone(url, Path(folder))
            with transaction(workspace):
                plan = exchange.plan(clone.notes(workspace.settings.limits, workspace.notices), clone.tip is not None)
            try:
                if plan.outgoing:
                    clone.push(plan.outgoing, f"Update {count(len(plan.outgoing), 'shared fact')}")
                return plan
            except GitError:
                if clone.tip in tips or len(tips) == _ATTEMPTS:
                    raise
                tips.append(clone.tip)


def sync(directory: Path, remote: str | None, own: bool) -> Synced:
    with open_workspace(directory, Mode.WRITE) as workspace, fs.lock("sync"):
        url, fleet, batch = _address(workspace, remote), workspace.settings.fleet, journal.new_id()
        exchange = SyncPlanner(workspace, url, own or url in fleet.own_remotes)
        plan = _sent(workspace, exchange, url)
        exchange.keep(plan)
        if not fleet.remote:
            config.write_setting("fleet.remote", url)
        if own and url not in fleet.own_remotes:
            config.write_setting("fleet.own_remotes", [*fleet.own_remotes, url])
        if plan.provenance:
            with transaction(workspace) as tx:
                tx.commit(
                    lambda: edits.draft_edits(workspace.project, plan.provenance), "provenance from the remote", batch
                )
        ids = {incoming.id for incoming in plan.incoming}
        waiting = sorted((p for p in queue.with_status(workspace.db, "pending") if p.id in ids), key=lambda p: p.name)
        taken = review.accept_automatically(workspace, [p for p in waiting if not exchange.needs_review(p)], batch)
        received, queued = [p.name for p in taken], [p.name for p in waiting if p not in taken]
        deleted = sorted(plan.deleted & {*plan.sent, *received, *queued})
        return Synced(url, plan.sent, received, queued, deleted, workspace.notices)
