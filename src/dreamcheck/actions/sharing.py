"""Pulling, promoting, demoting and collecting shared facts."""

from pathlib import Path

from msgspec import Struct

from dreamcheck import progress
from dreamcheck.actions.opening import opened
from dreamcheck.changes import decisions, edits, proposal, queue, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Proposal
from dreamcheck.dream import cycle as cycles
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.fleet import identity, network, scopes
from dreamcheck.fleet.mirrors import Held, Standing
from dreamcheck.notes import sharing
from dreamcheck.notes.sharing import Scope


class Waiting(Struct):
    name: str
    proposal: str
    reason: str


class Pulled(Struct):
    project: str
    pulled: list[str]
    refreshed: list[str]
    held: list[Held]
    conflicts: list[Waiting]
    orphans: int
    stacks: list[str]
    change: str | None
    notices: list[str]


def _queued(context: Context, found: list[Proposal], batch: str) -> list[Waiting]:
    queue.offer_all(context.db, found, batch)
    return [Waiting(one.name, one.id, one.reason) for one in found if not queue.is_rejected(context.db, one.id)]


def _written(context: Context, wanted: list[Proposal], batch: str) -> list[Proposal]:
    """One mirror that cannot be written keeps no other out."""
    written = []
    for done, found in enumerate(wanted):
        progress.report("Pulling", done, len(wanted))
        try:
            decisions.apply(context, found, batch)
            written.append(found)
        except Conflict as error:
            context.notices.add(f"skipped {found.name}: {error}")
    return written


def pull(directory: Path) -> Pulled:
    with opened(directory, "work") as context, writer.locked(context):
        standing, batch, project = Standing(context), cycles.batch(context.db), context.project
        if not standing.takes:
            context.notices.add("this project takes no shared facts (fleet.take, fleet.skip)")
        for stranded in _queued(context, list(identity.stranded(context)), batch):
            context.notices.add(f"{stranded.reason} with `dreamcheck review accept {stranded.proposal}`")
        wanted = [found for found in standing.pulls if found.kind != proposal.CONFLICT]
        unrecorded, orphans = standing.unrecorded(), standing.orphans()
        written = _written(context, wanted, batch)
        if unrecorded:
            writer.commit(context, lambda: edits.drafted(project, unrecorded), "provenance of this project", batch)
        conflicts = [found for found in (*standing.pulls, *orphans) if found.kind == proposal.CONFLICT]
        queue.replace_kinds(
            context.db,
            (proposal.PULL, proposal.REFRESH, proposal.CONFLICT),
            [c for c in conflicts if queue.get(context.db, c.id)],
        )
        return Pulled(
            project=str(project.root),
            pulled=[found.name for found in written if found.kind == proposal.PULL],
            refreshed=[found.name for found in written if found.kind == proposal.REFRESH],
            held=standing.held,
            conflicts=_queued(context, conflicts, batch),
            orphans=sum(found.kind == proposal.GC for found in orphans),
            stacks=sorted(standing.stacks),
            change=batch if written else None,
            notices=context.notices,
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


class Moved(Struct):
    name: str
    scope: Scope
    reason: str
    change: str | None  # None if it was so already.
    notices: list[str]


def _moved(context: Context, made: Proposal, scope: Scope) -> Moved:
    change = decisions.apply(context, made, cycles.batch(context.db)).id if made.edits else None
    return Moved(made.name, scope, made.reason, change, context.notices)


def promote(directory: Path, name: str, scope: Scope, stacks: list[str]) -> Moved:
    with opened(directory, "work") as context, writer.locked(context):
        return _moved(
            context, scopes.promotion(Standing(context), context.project.store.find(name), scope, stacks), scope
        )


def demote(directory: Path, name: str, scope: Scope, stacks: list[str]) -> Moved:
    with opened(directory, "work") as context, writer.locked(context):
        standing, project = Standing(context), context.project
        if name not in standing.shared and any(found.name == name for found in project.store.facts):
            raise Refused(f"{name} is not shared")
        shared = project.global_store.find(name)
        if not sharing.is_shared(shared):
            raise DreamcheckError(f"{shared.path} has no scope, so it is not shared")
        made = scopes.demotion(standing, shared, scope, stacks)
        if made.edits and any(holder.id != standing.holder.id for holder in sharing.holders(shared)):
            context.notices.add("other projects keep their mirrors until their next `gc` or dream")
        return _moved(context, made, scope)


class Collected(Struct):
    orphans: list[Waiting]
    removed: list[str]
    conflicts: list[Waiting]
    dead_edges: list[network.DeadEdge]
    change: str | None
    notices: list[str]


def gc(directory: Path, apply: bool) -> Collected:
    with opened(directory, "work" if apply else "look") as context:
        if not apply:
            return _collected(context, Standing(context).orphans(), None)
        with writer.locked(context):
            found, batch = Standing(context).orphans(), cycles.batch(context.db)
            for orphan in found:
                if orphan.kind == proposal.GC:
                    decisions.apply(context, orphan, batch)
            _queued(context, [orphan for orphan in found if orphan.kind == proposal.CONFLICT], batch)
        return _collected(context, found, batch)


def _collected(context: Context, found: list[Proposal], batch: str | None) -> Collected:
    orphans, conflicts = (
        [Waiting(one.name, one.id, one.reason) for one in found if one.kind == kind]
        for kind in (proposal.GC, proposal.CONFLICT)
    )
    removed = [orphan.name for orphan in orphans if batch]
    return Collected(
        orphans, removed, conflicts, network.dead_edges(context), batch if removed else None, context.notices
    )
