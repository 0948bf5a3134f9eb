"""Pulling, promoting, demoting and collecting shared facts.

Looking at the whole fleet, and quieting its beacon.
"""

from pathlib import Path

from msgspec import Struct, structs

from dreamcheck import clock, progress
from dreamcheck.changes import edits, journal, marker, proposal, queue, review
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import Proposal
from dreamcheck.changes.transaction import Transaction, transaction
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.fleet import projects, scopes, stats
from dreamcheck.fleet.mirrors import Held, MirrorPlanner
from dreamcheck.notes import shared_fields
from dreamcheck.notes.shared_fields import Scope
from dreamcheck.workspace import Workspace


class QueuedProposal(Struct):
    name: str
    proposal: str
    reason: str


class Pulled(Struct):
    project: str
    pulled: list[str]
    refreshed: list[str]
    held: list[Held]
    conflicts: list[QueuedProposal]
    orphans: int
    stacks: list[str]
    change: str | None
    notices: list[str]


def _queued(workspace: Workspace, found: list[Proposal], batch: str) -> list[QueuedProposal]:
    queue.offer_all(workspace.db, found, batch)
    return [
        QueuedProposal(one.name, one.id, one.reason) for one in found if not queue.is_rejected(workspace.db, one.id)
    ]


def _written(tx: Transaction, wanted: list[Proposal], batch: str) -> list[Proposal]:
    """One mirror that cannot be written keeps no other out."""
    written = []
    for done, found in enumerate(wanted):
        progress.report("Pulling", done, len(wanted))
        try:
            review.apply(tx, found, batch)
            written.append(found)
        except Conflict as error:
            tx.workspace.notices.add(f"skipped {found.name}: {error}")
    return written


def pull(directory: Path) -> Pulled:
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        standing, batch, project = MirrorPlanner(workspace), journal.current_batch(workspace.db), workspace.project
        if not standing.takes:
            workspace.notices.add("this project takes no shared facts (fleet.take, fleet.skip)")
        for stranded in _queued(workspace, list(projects.moved_stores(workspace)), batch):
            workspace.notices.add(f"{stranded.reason} with `dreamcheck review accept {stranded.proposal}`")
        wanted = [found for found in standing.pulls if found.kind != proposal.CONFLICT]
        unrecorded, orphans = standing.unrecorded(), standing.orphans()
        written = _written(tx, wanted, batch)
        if unrecorded:
            tx.commit(lambda: edits.draft_edits(project, unrecorded), "provenance of this project", batch)
        conflicts = [found for found in (*standing.pulls, *orphans) if found.kind == proposal.CONFLICT]
        queue.replace_kinds(
            workspace.db,
            (proposal.PULL, proposal.REFRESH, proposal.CONFLICT),
            [c for c in conflicts if queue.get(workspace.db, c.id)],
        )
        return Pulled(
            project=str(project.root),
            pulled=[found.name for found in written if found.kind == proposal.PULL],
            refreshed=[found.name for found in written if found.kind == proposal.REFRESH],
            held=standing.held,
            conflicts=_queued(workspace, conflicts, batch),
            orphans=sum(found.kind == proposal.GC for found in orphans),
            stacks=sorted(standing.stacks),
            change=batch if written else None,
            notices=workspace.notices,
        )


def pull_each(directories: list[Path], goes_on: bool) -> tuple[list[Pulled], list[str]]:
    """With the notices of all. If it `goes_on`, a project that fails keeps no other from pulling."""
    found, notices = [], []
    for directory in directories:
        try:
            found.append(pull(directory))
            notices += found[-1].notices
        except DreamcheckError as error:
            if not goes_on:
                raise
            notices.append(f"skipped {directory}: {error}")
    return found, notices


class ScopeChange(Struct):
    name: str
    scope: Scope
    reason: str
    change: str | None  # None if it was so already.
    notices: list[str]


def _moved(tx: Transaction, made: Proposal, scope: Scope) -> ScopeChange:
    workspace = tx.workspace
    change = review.apply(tx, made, journal.current_batch(workspace.db)).id if made.edits else None
    return ScopeChange(made.name, scope, made.reason, change, workspace.notices)


def promote(directory: Path, name: str, scope: Scope, stacks: list[str]) -> ScopeChange:
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        return _moved(
            tx, scopes.promotion(MirrorPlanner(workspace), workspace.project.store.find(name), scope, stacks), scope
        )


def demote(directory: Path, name: str, scope: Scope, stacks: list[str]) -> ScopeChange:
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        standing, project = MirrorPlanner(workspace), workspace.project
        if name not in standing.shared and any(found.name == name for found in project.store.facts):
            raise Refused(f"{name} is not shared")
        shared = project.global_store.find(name)
        if not shared_fields.is_shared(shared):
            raise DreamcheckError(f"{shared.path} has no scope, so it is not shared")
        made = scopes.demotion(standing, shared, scope, stacks)
        if made.edits and any(holder.id != standing.holder.id for holder in shared_fields.holders(shared)):
            workspace.notices.add("other projects keep their mirrors until their next `gc` or dream")
        return _moved(tx, made, scope)


class Collected(Struct):
    orphans: list[QueuedProposal]
    removed: list[str]
    conflicts: list[QueuedProposal]
    dead_edges: list[stats.DeadEdge]
    change: str | None
    notices: list[str]


def gc(directory: Path, apply: bool) -> Collected:
    with open_workspace(directory, Mode.WRITE if apply else Mode.READ) as workspace:
        if not apply:
            return _collected(workspace, MirrorPlanner(workspace).orphans(), None)
        with transaction(workspace) as tx:
            found, batch = MirrorPlanner(workspace).orphans(), journal.current_batch(workspace.db)
            for orphan in found:
                if orphan.kind == proposal.GC:
                    review.apply(tx, orphan, batch)
            _queued(workspace, [orphan for orphan in found if orphan.kind == proposal.CONFLICT], batch)
        return _collected(workspace, found, batch)


def _collected(workspace: Workspace, found: list[Proposal], batch: str | None) -> Collected:
    orphans, conflicts = (
        [QueuedProposal(one.name, one.id, one.reason) for one in found if one.kind == kind]
        for kind in (proposal.GC, proposal.CONFLICT)
    )
    removed = [orphan.name for orphan in orphans if batch]
    return Collected(
        orphans, removed, conflicts, stats.dead_edges(workspace), batch if removed else None, workspace.notices
    )


class Tokens(stats.Costs):
    notices: list[str] = []  # noqa: RUF012 - msgspec copies it


def tokens(directory: Path) -> Tokens:
    with open_workspace(directory, Mode.READ) as workspace:
        return Tokens(**structs.asdict(stats.costs(workspace)), notices=workspace.notices)


class Network(stats.Graph):
    notices: list[str]


def network(directory: Path, limit: int) -> Network:
    with open_workspace(directory, Mode.READ) as workspace:
        graph = stats.graph(workspace.project.global_store.facts, limit)
        return Network(**structs.asdict(graph), notices=workspace.notices)


class Snoozed(Struct):
    until: str


def snooze(directory: Path, days: int | None) -> Snoozed:
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        until = clock.now(workspace.settings.fleet.snooze_days if days is None else days)
        marker.update(tx, beacon_snooze_until=until)
        return Snoozed(until)
