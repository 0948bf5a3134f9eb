"""Which findings get a repair, and keeping the queue in step with them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.changes import basis, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Proposal
from dreamcheck.curate import audit, clusters, fitting, remedies, removals
from dreamcheck.notes import index, sharing
from dreamcheck.notes.store import Store
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey

_ONE_EACH = ("broken_index", "contradiction", "duplicate", "undocumented")


def propose(context: Context, survey: Survey) -> Iterator[Proposal]:
    """One proposal for each fact and way to mend it, and one for each line of any other note."""
    groups: dict[tuple[str, str, int | str], list[Finding]] = defaultdict(list)
    owners = _pointer_owners(context)
    # The line of a removed fact waits for the answer to whether the removal was meant.
    in_question = removals.in_question(context) if any(f.kind == "broken_index" for f in survey.findings) else set()
    for finding in survey.findings:
        if finding.branch_only or (finding.kind == "broken_index" and Path(finding.text).name in in_question):
            continue
        way = "rename" if finding.rewrite else "stale" if finding.is_stale else finding.kind
        is_fact = Path(finding.file) in context.project.store.by_path
        if finding.is_stale and _is_mirror(context, owners.get((finding.file, finding.line), finding.file)):
            way = "mirror"
        if way in ("orphaned_memory", "index_overflow") and not _can_mend(
            context, survey.store_of(Path(finding.file)), way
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
        if way in remedies.WAYS and (way in remedies.STORE_WAYS or not _is_shared(context, Path(file))):
            yield remedies.WAYS[way](context, findings, survey)


def _can_mend(context: Context, store: Store, way: str) -> bool:
    """A subagent's store lies in the repo, where no file is ever created."""
    return store.folder == context.project.memory_dir or (way == "orphaned_memory" and store.index is not None)


def _is_shared(context: Context, path: Path) -> bool:
    """Whether a fact may be about another repo, so that this one proves nothing against it."""
    return path.is_relative_to(context.project.memory_dir) and context.project.shares_store


def _is_mirror(context: Context, file: str) -> bool:
    found = context.project.store.by_path.get(Path(file))
    return found is not None and sharing.is_mirror(found)


def _pointer_owners(context: Context) -> dict[tuple[str, int], str]:
    """A cue repeats its fact's words, so the two are mended together."""
    store = context.project.store
    pointers = index.pointers(store.index) if store.index else []
    return {
        (str(store.index_path), p.line): str(path)
        for p in pointers
        if (path := store.folder / p.target) in store.by_path
    }


class Offered(NamedTuple):
    current: list[Proposal]
    new: list[Proposal]


def offer(context: Context, survey: Survey, cycle: str, is_deep: bool = False) -> Offered:
    project, db = context.project, context.db
    current = [
        replace(p, cycle=cycle, basis=basis.of(project, p.findings), is_deep=is_deep) for p in propose(context, survey)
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


def survey_all(context: Context) -> Survey:
    """Of the whole project, and of any other note that a waiting repair is for."""
    waiting = queue.with_status(context.db, *proposal.OPEN)
    also = {Path(finding.file) for found in waiting for finding in found.findings}
    return audit.extended(context, context.verifier.survey_project(also=also))


def reconcile(context: Context, survey: Survey, cycle: str) -> list[Proposal]:
    """Makes the queue agree with `survey_all`. Returns the proposals that are new."""
    project, db = context.project, context.db
    with db.transaction():
        clusters.close_outdated(context)
        current, new = offer(context, survey, cycle)
        if not project.index_load.cut and (plan := fitting.propose(context)):
            plan.cycle = cycle
            current.append(plan)
            if queue.offer(db, plan):
                new.append(plan)
        ids, unread = {found.id for found in current}, set(map(str, project.store.unread))
        for waiting in queue.with_status(db, *proposal.OPEN):
            # A note that could not be read is not known to be mended.
            is_ours = (waiting.findings or waiting.kind == "index_overflow") and unread.isdisjoint(waiting.files)
            stands = waiting.is_deep and waiting.basis == basis.of(project, waiting.findings)
            if is_ours and waiting.id not in ids and not stands:
                queue.set_status(db, waiting, "closed")
    return new
