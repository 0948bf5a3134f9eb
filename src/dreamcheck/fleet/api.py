"""The commands on shared facts: pull, promote, demote, gc, tokens, network and snooze."""

from pathlib import Path

from msgspec import Struct, structs

from dreamcheck import clock, progress
from dreamcheck.changes import edits, journal, marker, proposal, queue, review
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import Proposal
from dreamcheck.changes.transaction import Transaction, transaction
from dreamcheck.errors import DreamcheckError, Refused
from dreamcheck.fleet import projects, scopes, stats
from dreamcheck.fleet.mirrors import Held, MirrorPlanner
from dreamcheck.notes import shared_fields
from dreamcheck.notes.shared_fields import Scope
from dreamcheck.workspace import Workspace


class QueuedProposal(Struct):
    name: str
    proposal: str
    reason: str


class PullResult(Struct):
    project: str
    pulled: list[str]
    refreshed: list[str]
    held: list[Held]
    conflicts: list[QueuedProposal]
    orphans: int
    stacks: list[str]
    change: str | None
    notices: list[str]


class ScopeChange(Struct):
    name: str
    scope: Scope
    reason: str
    change: str | None  # None if the fact already had that scope.
    notices: list[str]


class Suggestions(Struct):
    candidates: list[scopes.Suggestion]
    notices: list[str]


class GcResult(Struct):
    orphans: list[QueuedProposal]
    removed: list[str]
    conflicts: list[QueuedProposal]
    dead_edges: list[stats.DeadEdge]
    change: str | None
    notices: list[str]


class Tokens(stats.Costs):
    notices: list[str] = []  # noqa: RUF012 - msgspec copies it


class Network(stats.Graph):
    notices: list[str]


class Snoozed(Struct):
    until: str


def _queue(workspace: Workspace, proposals: list[Proposal], batch: str) -> list[QueuedProposal]:
    """Queues the proposals, and returns those that the user has not rejected."""
    queue.offer_all(workspace.db, proposals, batch)
    return [QueuedProposal(p.name, p.id, p.reason) for p in proposals if not queue.is_rejected(workspace.db, p.id)]


def _write_mirrors(tx: Transaction, wanted: list[Proposal], batch: str) -> list[Proposal]:
    """Applies the proposals, and returns those that were written. One that fails does not stop the others."""
    written = []
    for done, change in enumerate(wanted):
        progress.report("Pulling", done, len(wanted))
        try:
            review.apply(tx, change, batch)
            written.append(change)
        except Refused as error:
            tx.workspace.notices.add(f"skipped {change.name}: {error}")
    return written


def pull(directory: Path) -> PullResult:
    """Adds and refreshes the project's mirrors, and queues a proposal for each conflict."""
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        project = workspace.project
        planner = MirrorPlanner(workspace)
        batch = journal.current_batch(workspace.db)
        if not planner.takes:
            workspace.notices.add("this project takes no shared facts (fleet.take, fleet.skip)")
        for adoption in _queue(workspace, list(projects.moved_stores(workspace)), batch):
            workspace.notices.add(f"{adoption.reason} with `dreamcheck review accept {adoption.proposal}`")
        wanted = [p for p in planner.pulls if p.kind != proposal.CONFLICT]
        unrecorded, orphans = planner.unrecorded(), planner.orphans()
        written = _write_mirrors(tx, wanted, batch)
        if unrecorded:
            tx.commit(lambda: edits.draft_edits(project, unrecorded), "provenance of this project", batch)
        conflicts = [p for p in (*planner.pulls, *orphans) if p.kind == proposal.CONFLICT]
        still_queued = [conflict for conflict in conflicts if queue.get(workspace.db, conflict.id)]
        queue.replace_kinds(workspace.db, (proposal.PULL, proposal.REFRESH, proposal.CONFLICT), still_queued)
        return PullResult(
            project=str(project.root),
            pulled=[p.name for p in written if p.kind == proposal.PULL],
            refreshed=[p.name for p in written if p.kind == proposal.REFRESH],
            held=planner.held,
            conflicts=_queue(workspace, conflicts, batch),
            orphans=sum(p.kind == proposal.GC for p in orphans),
            stacks=sorted(planner.stacks),
            change=batch if written else None,
            notices=workspace.notices,
        )


def pull_each(directories: list[Path], keep_going: bool) -> tuple[list[PullResult], list[str]]:
    """Pulls in each project, and returns the results and all notices. With `keep_going`, a failure is a notice."""
    results, notices = [], []
    for directory in directories:
        try:
            results.append(pull(directory))
            notices += results[-1].notices
        except DreamcheckError as error:
            if not keep_going:
                raise
            notices.append(f"skipped {directory}: {error}")
    return results, notices


def _change_scope(tx: Transaction, change: Proposal, scope: Scope) -> ScopeChange:
    change_id = review.apply(tx, change, journal.current_batch(tx.workspace.db)).id if change.edits else None
    return ScopeChange(change.name, scope, change.reason, change_id, tx.workspace.notices)


def promote(directory: Path, name: str, scope: Scope, stacks: list[str], force: bool = False) -> ScopeChange:
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        change = scopes.promotion(MirrorPlanner(workspace), workspace.project.store.find(name), scope, stacks, force)
        return _change_scope(tx, change, scope)


def suggest(directory: Path) -> Suggestions:
    """Returns the project's facts that may be worth sharing, those with the best reason first."""
    with open_workspace(directory, Mode.READ) as workspace:
        planner = MirrorPlanner(workspace)
        if not planner.gives:
            workspace.notices.add("this project shares nothing (fleet.give, fleet.skip)")
        found = scopes.suggestions(planner, guess=True)
        wanted = [item for item, change in found if not queue.is_rejected(workspace.db, change.id)]
        return Suggestions(wanted, workspace.notices)


def demote(directory: Path, name: str, scope: Scope, stacks: list[str]) -> ScopeChange:
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        planner, project = MirrorPlanner(workspace), workspace.project
        if name not in planner.shared and any(own.name == name for own in project.store.facts):
            raise Refused(f"{name} is not shared")
        shared = project.global_store.find(name)
        if not shared_fields.is_shared(shared):
            raise DreamcheckError(f"{shared.path} has no scope, so it is not shared")
        change = scopes.demotion(planner, shared, scope, stacks)
        if change.edits and any(holder.id != planner.holder.id for holder in shared_fields.holders(shared)):
            workspace.notices.add("other projects keep their mirrors until their next `gc` or dream")
        return _change_scope(tx, change, scope)


def gc(directory: Path, apply: bool) -> GcResult:
    """Lists the orphaned mirrors. With `apply`, it archives them and queues those that were edited here."""
    with open_workspace(directory, Mode.WRITE if apply else Mode.READ) as workspace:
        if not apply:
            return _gc_result(workspace, MirrorPlanner(workspace).orphans(), None)
        with transaction(workspace) as tx:
            proposals = MirrorPlanner(workspace).orphans()
            batch = journal.current_batch(workspace.db)
            for orphan in proposals:
                if orphan.kind == proposal.GC:
                    review.apply(tx, orphan, batch)
            queue.offer_all(workspace.db, [p for p in proposals if p.kind == proposal.CONFLICT], batch)
        return _gc_result(workspace, proposals, batch)


def _gc_result(workspace: Workspace, proposals: list[Proposal], batch: str | None) -> GcResult:
    orphans = [QueuedProposal(p.name, p.id, p.reason) for p in proposals if p.kind == proposal.GC]
    conflicts = [QueuedProposal(p.name, p.id, p.reason) for p in proposals if p.kind == proposal.CONFLICT]
    removed = [orphan.name for orphan in orphans] if batch else []
    change = batch if removed else None
    return GcResult(orphans, removed, conflicts, stats.dead_edges(workspace), change, workspace.notices)


def tokens(directory: Path) -> Tokens:
    with open_workspace(directory, Mode.READ) as workspace:
        return Tokens(**structs.asdict(stats.costs(workspace)), notices=workspace.notices)


def network(directory: Path, limit: int) -> Network:
    with open_workspace(directory, Mode.READ) as workspace:
        graph = stats.graph(workspace.project.global_store.facts, limit)
        return Network(**structs.asdict(graph), notices=workspace.notices)


def snooze(directory: Path, days: int | None) -> Snoozed:
    """Silences the reminder to pull for some days."""
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        until = clock.now(workspace.settings.fleet.snooze_days if days is None else days)
        marker.update(tx, beacon_snooze_until=until)
        return Snoozed(until)
