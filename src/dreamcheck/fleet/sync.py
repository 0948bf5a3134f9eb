"""Syncs the global store with a git remote.

Each fact is compared with its base, the text that both sides last agreed on. The side that has changed wins. If both
have changed, it is a conflict, and the user decides.
"""

import re
import tempfile
from collections.abc import Iterable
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
from dreamcheck.fleet.mirrors import revision_of, shared_metadata
from dreamcheck.fleet.remote import Clone
from dreamcheck.git import GitError
from dreamcheck.notes import fact, index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.shared_fields import Holder
from dreamcheck.text import count, digest
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace

_MAX_PUSH_RETRIES = 4


class SyncResult(Struct):
    remote: str
    sent: list[str]
    received: list[str]
    queued: list[str]
    deleted: list[str]  # The names in the three lists above that are deletions.
    notices: list[str]


class _Base(NamedTuple):
    """What the last sync recorded about one fact, as exported texts. An empty text means that there is no fact."""

    agreed: str = ""
    offered: str = ""  # The remote's text that was last put to the user.
    proposal: str = ""  # The id of the proposal that offered it.


@dataclass
class SyncPlan:
    outgoing: dict[str, str] = field(default_factory=dict)  # The texts to push, by name.
    sent: list[str] = field(default_factory=list)  # The outgoing facts that changed in more than their holders.
    deleted: set[str] = field(default_factory=set)  # The facts that are deleted, in either direction.
    incoming: list[Proposal] = field(default_factory=list)
    needs_review: set[str] = field(default_factory=set)  # The ids of those that only the user may accept.
    provenance: list[Edit] = field(default_factory=list)  # The edits to the holders of local facts.
    bases: dict[str, _Base] = field(default_factory=dict)


def _holders(shared: Fact | None) -> set[Holder]:
    """Returns a fact's holders, without any whose name is a path or has control characters."""
    holders = shared_fields.holders(shared) if shared else set()
    return {holder for holder in holders if re.fullmatch(r"[^/\\\x00-\x1f]{1,100}", holder.name + holder.id)}


def _exported(shared: Fact | None, holders: set[Holder]) -> str:
    """Returns the text that leaves the machine. It has no evidence, session or path."""
    if shared is None:
        return ""
    fields = shared_metadata(shared) | shared_fields.holder_fields(holders) | {"modified": None}
    return fact.new_fact_text(shared.name, shared.description, fields, shared.note.body)


def _is_readable(theirs: Fact) -> bool:
    is_known_format = theirs.get("dreamcheck_format") in ("", str(fact.FORMAT))
    return is_known_format and shared_fields.is_shared(theirs) and not theirs.note.frontmatter.problem


def _is_conflict(incoming: Proposal | None) -> bool:
    """Tells whether a stored proposal is a choice between two sides. Version 0.1.0 marked those by `details`."""
    return incoming is not None and (incoming.is_conflict or bool(incoming.details))


class SyncPlanner:
    def __init__(self, workspace: Workspace, url: str, is_own: bool) -> None:
        self._workspace, self._project = workspace, workspace.project
        self._remote, self._is_own = digest(url), is_own
        self._was_emptied = False

    def _fact(self, name: str, file: TextFile) -> Fact | None:
        path = self._project.global_dir / f"{name}.md"
        return Fact(Note.parse(path, file, 0, self._workspace.settings.limits.nesting)) if file.raw else None

    def _bases(self) -> dict[str, _Base]:
        """Returns the recorded bases, or {} if the local store was lost, which must not delete every fact."""
        store = self._project.global_store
        sql = "SELECT name, agreed, offered, proposal FROM synced WHERE remote = :r"
        bases = {name: _Base(*rest) for name, *rest in self._workspace.db.run(sql, r=self._remote)}
        present = (path.stem for path in (*store.by_path, *store.unread, *store.archived()))
        return bases if store.folder.is_dir() and not self._are_all_gone(bases, present) else {}

    def _are_all_gone(self, bases: dict[str, _Base], present: Iterable[str]) -> bool:
        """Tells whether a side has none of the facts that were agreed on. One fact alone may well have been deleted."""
        agreed = {name for name, base in bases.items() if self._agreed(base)}
        return len(agreed) > 1 and agreed.isdisjoint(present)

    def _is_settled(self, base: _Base) -> bool:
        """Tells whether the user has dealt with the offered text. Rejecting a conflict keeps our side."""
        decided = queue.get(self._workspace.db, base.proposal) if base.proposal else None
        if decided is None:
            return False
        return decided.status == "accepted" or (decided.status == "rejected" and _is_conflict(decided))

    def _agreed(self, base: _Base) -> str:
        return base.offered if self._is_settled(base) else base.agreed

    def plan(self, remote: dict[str, TextFile | None], has_commits: bool) -> SyncPlan:
        store = self._project.global_store
        plan = SyncPlan()
        bases = self._bases() if has_commits else {}
        self._was_emptied = self._are_all_gone(bases, remote)
        local = {f.name: f for f in store.facts if shared_fields.is_shared(f)}
        skipped = {path.stem for path in store.unread} | {f.name for f in store.facts if f.note.frontmatter.problem}
        for name in sorted(skipped):
            self._workspace.notices.add(f"left {name} out: it cannot be read here")
        skipped |= {name for name, f in local.items() if shared_fields.is_private(f)}
        for name in sorted(local.keys() | remote.keys() | bases.keys()):
            plan.bases[name] = bases.get(name, _Base())
            file = remote.get(name, TextFile())
            theirs = self._fact(name, file) if file else None
            if name in skipped or file is None or f"{name}.md" == index.NAME:
                continue
            if not fact.is_name(name) or (theirs and not _is_readable(theirs)):
                if name in local or (theirs and theirs.note.frontmatter.end):
                    self._workspace.notices.add(f"left {name} out: it is not a shared fact that both sides can read")
                continue
            self._compare(plan, name, local.get(name), theirs)
        return plan

    def _compare(self, plan: SyncPlan, name: str, ours: Fact | None, theirs: Fact | None) -> None:
        base = plan.bases[name]
        agreed = self._fact(name, TextFile(self._agreed(base)))
        if revision_of(theirs) not in (revision_of(ours), revision_of(agreed)):
            self._receive(plan, name, ours, theirs, is_conflict=revision_of(ours) != revision_of(agreed))
            return
        holders = shared_fields.merged_holders(_holders(agreed), _holders(ours), _holders(theirs))
        text = _exported(ours, holders)
        is_edited = revision_of(ours) != revision_of(theirs)
        has_secret = redact.MARK in text or redact.redact(text) != text
        if ours and is_edited:
            try:
                if has_secret:
                    raise GateRejection("secrets", "it holds a secret or a personal detail")
                gate.admit_text(self._workspace, ours.note.body, gate.GLOBAL)  # The other side would refuse it.
            except GateRejection as error:
                self._workspace.notices.add(f"did not send {name}: {error}")
                return
        if is_edited or (ours and not has_secret and holders != _holders(theirs)):
            plan.outgoing[name] = text
            if is_edited:
                plan.sent.append(name)
            if not ours:
                plan.deleted.add(name)
        # A received fact stays tied to its proposal, so that undoing it here does not revert it for everyone.
        is_as_received = self._is_settled(base) and revision_of(agreed) == revision_of(ours)
        plan.bases[name] = base._replace(offered=text) if is_as_received else _Base(text)
        if ours:
            path, listed = str(ours.path), _holders(ours)
            plan.provenance += [Hold(path, h.id, h.name, holds=False) for h in sorted(listed - holders)]
            plan.provenance += [Hold(path, h.id, h.name) for h in sorted(holders - listed)]

    def _receive(self, plan: SyncPlan, name: str, ours: Fact | None, theirs: Fact | None, is_conflict: bool) -> None:
        """Adds the proposal that would take over the remote's side of a fact."""
        id = digest(proposal.SYNC, self._remote, name, revision_of(ours), revision_of(theirs), length=8)
        incoming = Proposal(id=id, kind=proposal.SYNC, name=name, reason="", value=proposal.NORMAL, is_global=True)
        if theirs:
            try:
                put = self._admit(ours, theirs)
            except GateRejection as error:
                self._workspace.notices.add(f"refused the remote's {name}: {error}")
                return
            incoming.edits, incoming.wording = [put], put.body
            incoming.reason = f'{"edited" if ours else "new"} on the remote: "{fact.description_for(put.body)}"'
        elif ours:
            incoming.edits = edits.archive_edits(self._project, ours.note)
            incoming.reason = "deleted on the remote"
            plan.deleted.add(name)
        conflict = ""
        if is_conflict:
            conflict = f"it was {'edited' if ours else 'deleted'} here too; reject this to keep your side"
        elif not theirs and (self._was_emptied or _is_conflict(queue.get(self._workspace.db, id))):
            # The repository was more likely created anew. That doubt stays after other facts have been sent to it.
            conflict = "so is every other fact; reject this to keep it and send it again"
        if conflict:
            incoming.is_conflict = True
            incoming.details, incoming.value = [conflict], proposal.HIGH
            incoming.reason += f"; {conflict}"
        overlap = self._overlap(theirs) if theirs and not ours else ""
        if overlap:
            incoming.reason += f"; {overlap}"
            incoming.value += 1  # A review then offers it before the ordinary ones.
        if conflict or overlap or not self._is_own:
            plan.needs_review.add(id)
        plan.incoming.append(incoming)
        plan.bases[name] = _Base(self._agreed(plan.bases[name]), _exported(theirs, _holders(theirs)), id)

    def _admit(self, ours: Fact | None, theirs: Fact) -> Put:
        """Returns the edit that writes the remote's fact without its secrets, or raises GateRejection."""
        if ours is None and any(n.path.stem.lower() == theirs.name.lower() for n in self._project.global_store.notes):
            raise GateRejection("duplicate", "another note in the global store has that name")
        if theirs.note.secrets:
            self._workspace.notices.add(f"withheld a secret in the remote's {theirs.name}")
        body = gate.admit_text(self._workspace, theirs.note.body, gate.GLOBAL)
        description = gate.cleaned(self._workspace, theirs.description)
        fields = shared_metadata(theirs) | ({} if ours else shared_fields.holder_fields(_holders(theirs)))
        if not self._is_own and theirs.get("verdict") != "unverified":  # Someone else's confirmation is dropped.
            fields |= {"verdict": None, "checked_by": None}
        return Put(str(theirs.path), revision_of(ours), description, body, fields)

    def _overlap(self, theirs: Fact) -> str:
        """Returns which fact of the global store says the same as a new one or the opposite, or ""."""
        # Whatever type the remote gave it, it is compared with the preferences here as strictly as one of them.
        text = fact.new_fact_text(theirs.name, theirs.description, {"type": "feedback"}, theirs.note.body)
        try:
            gate.require_new_among(self._project.global_store.facts, self._fact(theirs.name, TextFile(text)) or theirs)
        except GateRejection as error:
            return str(error)
        return ""

    def save(self, plan: SyncPlan) -> None:
        """Records the new bases, queues the incoming proposals, and closes this remote's outdated ones."""
        db = self._workspace.db
        with db.transaction():
            earlier = {id for (id,) in db.run("SELECT proposal FROM synced WHERE remote = :r", r=self._remote)}
            for waiting in queue.with_status(db, *proposal.OPEN):
                if waiting.id in earlier - {base.proposal for base in plan.bases.values()}:
                    queue.set_status(db, waiting, "closed")
            db.run("DELETE FROM synced WHERE remote = :remote", remote=self._remote)
            rows = [(self._remote, name, *base) for name, base in plan.bases.items() if any(base)]
            db.insert("synced", rows, "remote, name, agreed, offered, proposal")
            queue.offer_all(db, plan.incoming, proposal.SYNC)


def _remote_url(workspace: Workspace, given: str | None) -> str:
    url = given or workspace.settings.fleet.remote
    if not url:
        raise DreamcheckError("there is no remote yet; give one with --remote URL, and it is remembered")
    if any(secret.is_credential for secret in redact.scan(url)[1]):
        raise DreamcheckError("the remote's address holds a secret; use SSH or one of git's credential helpers")
    folder = workspace.project.cwd / Path(url).expanduser()
    return str(folder.resolve()) if folder.is_dir() else url


def _plan_and_push(workspace: Workspace, planner: SyncPlanner, url: str) -> SyncPlan:
    """Plans against a fresh clone and pushes. If another machine has pushed in between, it starts again."""
    tips: list[str | None] = []
    while True:
        with tempfile.TemporaryDirectory() as folder:
            clone = Clone(url, Path(folder))
            with transaction(workspace):
                plan = planner.plan(clone.notes(workspace.settings.limits, workspace.notices), clone.tip is not None)
            try:
                if plan.outgoing:
                    clone.push(plan.outgoing, f"Update {count(len(plan.outgoing), 'shared fact')}")
                return plan
            except GitError:
                if clone.tip in tips or len(tips) == _MAX_PUSH_RETRIES:
                    raise
                tips.append(clone.tip)


def sync(directory: Path, remote: str | None, own: bool) -> SyncResult:
    """Sends local changes, and applies or queues the remote's. `own` says that only this user writes to it."""
    with open_workspace(directory, Mode.WRITE) as workspace, fs.lock("sync"):
        url = _remote_url(workspace, remote)
        fleet = workspace.settings.fleet
        batch = journal.new_id()
        planner = SyncPlanner(workspace, url, own or url in fleet.own_remotes)
        plan = _plan_and_push(workspace, planner, url)
        planner.save(plan)
        if not fleet.remote:
            config.write_setting("fleet.remote", url)
        if own and url not in fleet.own_remotes:
            config.write_setting("fleet.own_remotes", [*fleet.own_remotes, url])
        if plan.provenance:
            with transaction(workspace) as tx:
                summary = "provenance from the remote"
                tx.commit(lambda: edits.draft_edits(workspace.project, plan.provenance), summary, batch)
        ids = {incoming.id for incoming in plan.incoming}
        waiting = sorted((p for p in queue.with_status(workspace.db, "pending") if p.id in ids), key=lambda p: p.name)
        automatic = [p for p in waiting if p.id not in plan.needs_review and not p.was_undone]
        accepted = review.accept_automatically(workspace, automatic, batch)
        received, queued = [p.name for p in accepted], [p.name for p in waiting if p not in accepted]
        deleted = sorted(plan.deleted & {*plan.sent, *received, *queued})
        return SyncResult(url, plan.sent, received, queued, deleted, workspace.notices)
