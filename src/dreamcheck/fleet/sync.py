"""Syncs the global store, and a project's own, with a git remote.

Each fact is compared with its base, the text that both sides last agreed on. The side that has changed wins. If both
have changed, it is a conflict, and the user decides.
"""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from dreamcheck import config, fs, paths, redact
from dreamcheck.changes import edits, gate, journal, proposal, queue, review
from dreamcheck.changes.edits import Edit, Hold, Put
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import GateRejection, Proposal
from dreamcheck.changes.transaction import transaction
from dreamcheck.errors import DreamcheckError
from dreamcheck.fleet.mirrors import revision_of, shared_metadata
from dreamcheck.fleet.remote import Clone
from dreamcheck.fleet.synced import OwnStore, SharedStore
from dreamcheck.git import GitError
from dreamcheck.notes import fact, index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.text import count, digest
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace

_MAX_PUSH_RETRIES = 4


class Exchanged(Struct):
    sent: list[str]
    received: list[str]
    queued: list[str]
    deleted: list[str]  # The names in the three lists above that are deletions.


class SyncResult(Exchanged, kw_only=True):
    """What became of the shared facts and, under `project`, of the project's own."""

    remote: str
    project: Exchanged | None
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


def _is_conflict(incoming: Proposal | None) -> bool:
    """Tells whether a stored proposal is a choice between two sides. No other sync proposal has `details`."""
    return incoming is not None and bool(incoming.details)


class SyncPlanner:
    def __init__(self, workspace: Workspace, side: SharedStore, url: str, is_own: bool) -> None:
        self._workspace, self.side, self._is_own = workspace, side, is_own
        # Two clones on one machine have one folder on the remote, and each has its own bases.
        self._remote = digest(url, side.remote_folder, side.store.folder) if side.remote_folder else digest(url)
        self._was_emptied = False
        self._staying: list[Fact] = []  # The local facts that the remote has not deleted.

    def _fact(self, name: str, file: TextFile) -> Fact | None:
        path = self.side.store.folder / f"{name}.md"
        return Fact(Note.parse(path, file, 0, self._workspace.settings.limits.nesting)) if file.raw else None

    def _is_readable(self, theirs: Fact) -> bool:
        is_known_format = theirs.get("dreamcheck_format") in ("", str(fact.FORMAT))
        return is_known_format and self.side.belongs(theirs) and not theirs.note.frontmatter.problem

    def _bases(self) -> dict[str, _Base]:
        """Returns the recorded bases, or {} if the local store was lost, which must not delete every fact."""
        store = self.side.store
        sql = "SELECT name, agreed, offered, proposal FROM synced WHERE remote = :r"
        bases = {name: _Base(*rest) for name, *rest in self._workspace.db.run(sql, r=self._remote)}
        present = [self.side.name_of(path) for path in (*(note.path for note in store.notes), *store.unread)]
        archived = {path.stem for path in store.archived()}
        present += [name for name in bases if name.rpartition("/")[2] in archived]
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
        store, name_of = self.side.store, self.side.name_of
        plan = SyncPlan()
        bases = self._bases() if has_commits else {}
        self._was_emptied = self._are_all_gone(bases, remote)
        local = {name_of(f.path): f for f in self.side.facts()}
        gone = {name for name, base in bases.items() if self._agreed(base) and name not in remote}
        self._staying = [f for f in store.facts if name_of(f.path) not in gone]
        skipped = {*map(name_of, store.unread), *(name_of(f.path) for f in store.facts if f.note.frontmatter.problem)}
        skipped |= {name for name, f in local.items() if markdown.conflict_line(f.note.lines)}
        for name in sorted(skipped):
            self._workspace.notices.add(f"left {name} out: it cannot be read here")
        skipped |= {name for name, f in local.items() if shared_fields.is_private(f)}
        for name in sorted(local.keys() | remote.keys() | bases.keys()):
            plan.bases[name] = bases.get(name, _Base())
            file = remote.get(name, TextFile())
            theirs = self._fact(name, file) if file else None
            if name in skipped or file is None or f"{name}.md".lower() == index.NAME.lower():
                continue
            if not all(map(fact.is_name, name.split("/"))) or (theirs and not self._is_readable(theirs)):
                if name in local or (theirs and theirs.note.frontmatter.end):
                    self._workspace.notices.add(f"left {name} out: the two sides cannot both read or store it")
                continue
            self._compare(plan, name, local.get(name), theirs)
        return plan

    def _compare(self, plan: SyncPlan, name: str, ours: Fact | None, theirs: Fact | None) -> None:
        base = plan.bases[name]
        agreed = self._fact(name, TextFile(self._agreed(base)))
        if revision_of(theirs) not in (revision_of(ours), revision_of(agreed)):
            self._receive(plan, name, ours, theirs, is_conflict=revision_of(ours) != revision_of(agreed))
            return
        holders = shared_fields.merged_holders(*map(self.side.holders, (agreed, ours, theirs)))
        text = self.side.exported(ours, holders) if ours else ""
        is_edited = revision_of(ours) != revision_of(theirs)
        has_secret = redact.MARK in text or redact.redact(text) != text
        if ours and is_edited:
            try:
                if has_secret:
                    raise GateRejection("secrets", "it holds a secret or a personal detail")
                gate.admit_text(self._workspace, ours.note.body, self.side.policy)  # The other side would refuse it.
            except GateRejection as error:
                self._workspace.notices.add(f"did not send {name}: {error}")
                return
        if is_edited or (ours and not has_secret and holders != self.side.holders(theirs)):
            plan.outgoing[name] = text
            if is_edited:
                plan.sent.append(name)
            if not ours:
                plan.deleted.add(name)
        # A received fact stays tied to its proposal, so that undoing it here does not revert it for everyone.
        is_as_received = self._is_settled(base) and revision_of(agreed) == revision_of(ours)
        plan.bases[name] = base._replace(offered=text) if is_as_received else _Base(text)
        if ours:
            path, listed = str(ours.path), self.side.holders(ours)
            plan.provenance += [Hold(path, h.id, h.name, holds=False) for h in sorted(listed - holders)]
            plan.provenance += [Hold(path, h.id, h.name) for h in sorted(holders - listed)]

    def _receive(self, plan: SyncPlan, name: str, ours: Fact | None, theirs: Fact | None, is_conflict: bool) -> None:
        """Adds the proposal that would take over the remote's side of a fact."""
        id = digest(proposal.SYNC, self._remote, name, revision_of(ours), revision_of(theirs), length=8)
        incoming = Proposal(id=id, kind=proposal.SYNC, name=name, reason="", value=proposal.NORMAL)
        incoming.is_global = self.side.is_global
        if theirs:
            try:
                put = self._admit(ours, theirs)
            except GateRejection as error:
                self._workspace.notices.add(f"refused the remote's {name}: {error}")
                return
            incoming.edits, incoming.wording = [put], put.body
            incoming.reason = f'{"edited" if ours else "new"} on the remote: "{fact.description_for(put.body)}"'
        elif ours:
            incoming.edits = edits.archive_edits(self._workspace.project, ours.note)
            incoming.reason = "deleted on the remote"
            plan.deleted.add(name)
        conflict = ""
        if is_conflict:
            conflict = f"it was {'edited' if ours else 'deleted'} here too; reject this to keep your side"
        elif not theirs and (self._was_emptied or _is_conflict(queue.get(self._workspace.db, id))):
            # The repository was more likely created anew. That doubt stays after other facts have been sent to it.
            conflict = "so is every other fact; reject this to keep it and send it again"
        if conflict:
            incoming.details, incoming.value = [conflict], proposal.HIGH
            incoming.reason += f"; {conflict}"
        if doubt := self._doubt(ours, theirs):
            incoming.reason += f"; {doubt}"
            incoming.value += 1  # A review then offers it before the ordinary ones.
        if conflict or doubt or not self._is_own:
            plan.needs_review.add(id)
        plan.incoming.append(incoming)
        offered = self.side.exported(theirs, self.side.holders(theirs)) if theirs else ""
        plan.bases[name] = _Base(self._agreed(plan.bases[name]), offered, id)

    def _admit(self, ours: Fact | None, theirs: Fact) -> Put:
        """Returns the edit that writes the remote's fact without its secrets, or raises GateRejection."""
        name = self.side.name_of(theirs.path).lower()
        if ours is None and any(self.side.name_of(note.path).lower() == name for note in self.side.store.notes):
            raise GateRejection("duplicate", f"another note in {self.side.store.folder} has that name")
        if theirs.note.secrets:
            self._workspace.notices.add(f"withheld a secret in the remote's {theirs.name}")
        body = gate.admit_text(self._workspace, theirs.note.body, self.side.policy)
        description = gate.cleaned(self._workspace, theirs.description)
        fields = shared_metadata(theirs) | ({} if ours else shared_fields.holder_fields(self.side.holders(theirs)))
        if not self._is_own and theirs.get("verdict") != "unverified":  # Someone else's confirmation is dropped.
            fields |= {"verdict": None, "checked_by": None}
        put = Put(str((ours or theirs).path), revision_of(ours), description, body, fields)
        return self.side.arrival(theirs, put)

    def _doubt(self, ours: Fact | None, theirs: Fact | None) -> str:
        """Returns why the user must see a change, such as a new fact that repeats or contradicts one here, or ""."""
        try:
            self.side.require_no_review(ours, theirs)
            if theirs and not ours:
                # Whatever type the remote gave it, it is compared with the preferences here as strictly as one of them.
                text = fact.new_fact_text(theirs.name, theirs.description, {"type": "feedback"}, theirs.note.body)
                gate.require_new_among(self._staying, Fact.from_file(theirs.path, TextFile(text)))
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
    """Returns the remote's address. A group never falls back on `fleet.remote`, which others may be able to read."""
    fleet, group = workspace.settings.fleet, workspace.project.group
    url = given or fleet.remote_of(group)
    if not url:
        lack = f"the group {group} has no remote" if group else "there is no remote"
        raise DreamcheckError(f"{lack} yet; give one with --remote URL, and it is remembered")
    if any(secret.is_credential for secret in redact.scan(url)[1]):
        raise DreamcheckError("the remote's address holds a secret; use SSH or one of git's credential helpers")
    folder = workspace.project.cwd / Path(url).expanduser()
    return str(folder.resolve()) if folder.is_dir() else url


def _plan_and_push(workspace: Workspace, planner: SyncPlanner, url: str) -> SyncPlan:
    """Plans against a fresh clone and pushes. If another machine has pushed in between, it starts again."""
    side = planner.side
    tips: list[str | None] = []
    while True:
        with tempfile.TemporaryDirectory() as folder:
            clone = Clone(url, Path(folder))
            remote = clone.notes(side.remote_folder, not side.is_global, workspace.settings.limits, workspace.notices)
            with transaction(workspace):
                plan = planner.plan(remote, clone.tip is not None)
            try:
                if changed := {side.remote_folder + name: text for name, text in plan.outgoing.items()}:
                    clone.push(changed, f"Update {count(len(changed), side.noun)}")
                return plan
            except GitError:
                if clone.tip in tips or len(tips) == _MAX_PUSH_RETRIES:
                    raise
                tips.append(clone.tip)


def _exchange(workspace: Workspace, side: SharedStore, url: str, is_own: bool, batch: str) -> Exchanged:
    """Sends one store's changes, and applies or queues the remote's."""
    fs.require_reachable(side.store.folder)
    planner = SyncPlanner(workspace, side, url, is_own)
    plan = _plan_and_push(workspace, planner, url)
    planner.save(plan)
    if plan.provenance:
        with transaction(workspace) as tx:
            summary = "provenance from the remote"
            tx.commit(lambda: edits.draft_edits(workspace.project, plan.provenance), summary, batch)
    ids = {incoming.id for incoming in plan.incoming}
    for name in sorted(p.name for p in queue.with_status(workspace.db, "rejected") if p.id in ids):
        workspace.notices.add(f"{name} differs from the remote, whose change you rejected; edit it to send your side")
    waiting = sorted((p for p in queue.with_status(workspace.db, "pending") if p.id in ids), key=lambda p: p.name)
    automatic = [p for p in waiting if p.id not in plan.needs_review and not p.was_undone]
    accepted = review.accept_automatically(workspace, automatic, batch)
    received, queued = [p.name for p in accepted], [p.name for p in waiting if p not in accepted]
    return Exchanged(plan.sent, received, queued, sorted(plan.deleted & {*plan.sent, *received, *queued}))


def _remember_remote(workspace: Workspace, url: str, own: bool, with_project: bool | None) -> None:
    fleet, project = workspace.settings.fleet, workspace.project
    if project.group and project.group not in fleet.group_remotes:
        config.write_setting("fleet.group_remotes", fleet.group_remotes | {project.group: url})
    elif not project.group and not fleet.remote:
        config.write_setting("fleet.remote", url)
    if own and url not in fleet.own_remotes:
        config.write_setting("fleet.own_remotes", [*fleet.own_remotes, url])
    if with_project is not None:
        root = str(project.main_root)
        others = {folder: remote for folder, remote in fleet.project_remotes.items() if paths.real(folder) != root}
        config.write_setting("fleet.project_remotes", others | ({root: url} if with_project else {}))


def sync(directory: Path, remote: str | None, own: bool, with_project: bool | None) -> SyncResult:
    """Exchanges the shared facts, and the project's own store if the user has chosen this remote for it.

    `own` says that only this user writes to the remote. `with_project` makes that choice, or takes it back.
    """
    with open_workspace(directory, Mode.WRITE) as workspace, fs.lock("sync"):
        url, fleet = _remote_url(workspace, remote), workspace.settings.fleet
        chosen = {paths.real(folder): address for folder, address in fleet.project_remotes.items()}
        was_chosen = chosen.get(str(workspace.project.main_root)) == url
        own_store = OwnStore(workspace) if with_project or (with_project is None and was_chosen) else None
        batch, is_own = journal.new_id(), own or url in fleet.own_remotes
        shared = _exchange(workspace, SharedStore(workspace), url, is_own, batch)
        _remember_remote(workspace, url, own, with_project)
        project = _exchange(workspace, own_store, url, is_own, batch) if own_store else None
        return SyncResult(*structs.astuple(shared), remote=url, project=project, notices=workspace.notices)
