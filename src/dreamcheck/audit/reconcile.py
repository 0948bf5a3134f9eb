"""Facts that another program removed from the store.

Which findings get a repair, and keeping the queue in step with them.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.audit import fixes, merge, shrink
from dreamcheck.audit.findings import add_audit_findings
from dreamcheck.changes import external, proposal, queue
from dreamcheck.changes.edits import Revive
from dreamcheck.changes.proposal import Proposal
from dreamcheck.notes import fact, index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import Store
from dreamcheck.textfile import readable
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace


def restore_proposal(workspace: Workspace, removal: external.ExternalChange) -> Proposal | None:
    """Returns the proposal to restore a removed fact, or None if it is back or was in another store."""
    store, (change, step, _) = workspace.project.store, removal
    if step.before is None or step.path.exists() or not step.path.is_relative_to(store.folder.resolve()):
        return None
    found = Fact.stored(store.folder / step.path.relative_to(store.folder.resolve()), step.before)
    file = found.note.file
    return Proposal(
        id=queue.id_for(workspace, proposal.REMOVED, change.id),
        kind=proposal.REMOVED,
        name=found.name,
        reason=f'a program removed "{fact.description_for(found.statement)}"; accept to restore it, or reject',
        value=proposal.URGENT if found.is_preference else proposal.HIGH,
        edits=[
            Revive(
                str(found.path),
                readable(file.raw),
                file.encoding,
                file.mark,
                step.before_mtime,
                store.pointer_line(found),
            )
        ],
        declines=found.statement,
    )


def removal_proposals(workspace: Workspace) -> Iterator[Proposal]:
    """Each removal is asked about once."""
    latest = {removal.step.path: removal for removal in external.removed_facts(workspace.db)}
    for found in filter(None, (restore_proposal(workspace, removal) for removal in latest.values())):
        known = queue.get(workspace.db, found.id)
        if known is None or known.status != "accepted":
            yield found


def disputed_removals(workspace: Workspace) -> set[str]:
    """The names of the removed files that the user has yet to decide on."""
    undecided = (found for found in removal_proposals(workspace) if not queue.is_rejected(workspace.db, found.id))
    return {edit.path.name for found in undecided for edit in found.edits}


_ONE_EACH = ("broken_index", "contradiction", "duplicate", "undocumented")


def repair_proposals(workspace: Workspace, checked: CheckRun) -> Iterator[Proposal]:
    """One proposal for each fact and way to mend it, and one for each line of any other note."""
    groups: dict[tuple[str, str, int | str], list[Finding]] = defaultdict(list)
    owners = _pointer_owners(workspace)
    # The line of a removed fact waits for the answer to whether the removal was meant.
    in_question = disputed_removals(workspace) if any(f.kind == "broken_index" for f in checked.findings) else set()
    for finding in checked.findings:
        if finding.branch_only or (finding.kind == "broken_index" and Path(finding.text).name in in_question):
            continue
        way = "rename" if finding.rewrite else "stale" if finding.is_stale else finding.kind
        is_fact = Path(finding.file) in workspace.project.store.by_path
        if finding.is_stale and _is_mirror(workspace, owners.get((finding.file, finding.line), finding.file)):
            way = "mirror"
        if way in ("orphaned_memory", "index_overflow") and not _can_mend(
            workspace, checked.store_of(Path(finding.file)), way
        ):
            continue
        if finding.is_stale and (owner := owners.get((finding.file, finding.line))):
            groups[way, owner, 0].append(finding)
        else:
            part = finding.text if way in _ONE_EACH else 0 if is_fact or way == "secret" else finding.line
            groups[way, finding.file, part].append(finding)
    for (way, file, _), findings in groups.items():
        # A fact's own findings go before those on its index line.
        findings.sort(key=lambda finding: finding.file != file)
        if way in fixes.FIXERS and (way in fixes.STORE_FIXERS or not _is_shared(workspace, Path(file))):
            yield fixes.FIXERS[way](workspace, findings, checked)


def _can_mend(workspace: Workspace, store: Store, way: str) -> bool:
    """A subagent's store lies in the repo, where no file is ever created."""
    return store.folder == workspace.project.memory_dir or (way == "orphaned_memory" and store.index is not None)


def _is_shared(workspace: Workspace, path: Path) -> bool:
    """Whether a fact may be about another repo, so that this one proves nothing against it."""
    return path.is_relative_to(workspace.project.memory_dir) and workspace.project.shares_store


def _is_mirror(workspace: Workspace, file: str) -> bool:
    found = workspace.project.store.by_path.get(Path(file))
    return found is not None and shared_fields.is_mirror(found)


def _pointer_owners(workspace: Workspace) -> dict[tuple[str, int], str]:
    """A cue repeats its fact's words, so the two are mended together."""
    store = workspace.project.store
    pointers = index.pointers(store.index) if store.index else []
    return {
        (str(store.index_path), p.line): str(path)
        for p in pointers
        if (path := store.folder / p.target) in store.by_path
    }


class Offered(NamedTuple):
    current: list[Proposal]
    new: list[Proposal]


def offer(workspace: Workspace, checked: CheckRun, cycle: str, is_deep: bool = False) -> Offered:
    project, db = workspace.project, workspace.db
    current = [
        replace(p, cycle=cycle, basis=proposal.basis_of(project, p.findings), is_deep=is_deep)
        for p in repair_proposals(workspace, checked)
    ]
    with db.transaction():
        # Facts that wait in a cluster are left to it.
        busy = {path: found.id for found in queue.with_status(db, *proposal.OPEN) for path in found.sources}
        offered = []
        for found in current:
            if all(busy.get(path, found.id) == found.id for path in found.sources):
                busy |= dict.fromkeys(found.sources, found.id)
                offered.append(found)
        return Offered(offered, [found for found in offered if queue.offer(db, found)])


def check_project(workspace: Workspace) -> CheckRun:
    """Of the whole project, and of any other note that a waiting repair is for."""
    waiting = queue.with_status(workspace.db, *proposal.OPEN)
    also = {Path(finding.file) for found in waiting for finding in found.findings}
    return add_audit_findings(workspace, workspace.verifier.check_project(also=also))


def reconcile(workspace: Workspace, checked: CheckRun, cycle: str) -> list[Proposal]:
    """Makes the queue agree with `survey_all`. Returns the proposals that are new."""
    project, db = workspace.project, workspace.db
    with db.transaction():
        merge.close_outdated(workspace)
        current, new = offer(workspace, checked, cycle)
        if not project.index_load.cut and (plan := shrink.fit_proposal(workspace)):
            plan.cycle = cycle
            current.append(plan)
            if queue.offer(db, plan):
                new.append(plan)
        ids, unread = {found.id for found in current}, set(map(str, project.store.unread))
        for waiting in queue.with_status(db, *proposal.OPEN):
            # A note that could not be read is not known to be mended.
            is_ours = (waiting.findings or waiting.kind == "index_overflow") and unread.isdisjoint(waiting.files)
            stands = waiting.is_deep and waiting.basis == proposal.basis_of(project, waiting.findings)
            if is_ours and waiting.id not in ids and not stands:
                queue.set_status(db, waiting, "closed")
    return new
