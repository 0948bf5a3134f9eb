"""Keeps the queue in step with the notes: proposes fixes for findings, and closes those that no longer apply."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.audit import merge, shrink
from dreamcheck.audit.findings import CheckScope, CurrentFindings, current_findings, repair_obstacles
from dreamcheck.audit.fixes import FIXERS, STORE_FIXERS, fit_index
from dreamcheck.audit.statement_fixes import by_statement, is_safe_rename, survives_its_repair
from dreamcheck.changes import external, queue
from dreamcheck.changes.edits import Revive, SetLine
from dreamcheck.changes.proposal import HIGH, OPEN, PRUNE, REMOVED, REWORD, TRIM, URGENT, Proposal, basis_of
from dreamcheck.notes import shared_fields
from dreamcheck.notes.fact import Fact, description_for
from dreamcheck.project import Project
from dreamcheck.text import digest
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.tally import tallies
from dreamcheck.workspace import Workspace

# A finding of these kinds is decided alone.
_ONE_PROPOSAL_EACH = ("broken_index", "dangling_link", "contradiction", "duplicate", "undocumented")
_BY_STATEMENT = ("statement", "replacement")


def check_project(workspace: Workspace) -> CurrentFindings:
    """Checks the whole project, and any other note that a waiting fix is for."""
    waiting = queue.with_status(workspace.db, *OPEN)
    also = {Path(finding.file) for proposal in waiting for finding in proposal.findings}
    return current_findings(workspace, CheckScope(also=also))


def update_queue(workspace: Workspace, batch: str) -> CurrentFindings:
    """Checks the whole project, and makes the queue hold a repair for each problem and for nothing else."""
    current = check_project(workspace)
    reconcile(workspace, current.run, batch)
    queue.offer_all(workspace.db, removal_proposals(workspace), batch)
    return current


def reconcile(workspace: Workspace, run: CheckRun, cycle: str) -> list[Proposal]:
    """Makes the queue agree with a check of the whole project. Returns the proposals that are new to the user."""
    project, db = workspace.project, workspace.db
    with db.transaction():
        merge.close_outdated(workspace)
        current, new = offer(workspace, run, cycle)
        # An index that the client cuts is a finding, and has its proposal already.
        refit = None if project.index_load.cut else fit_index(workspace, _fixable(workspace, run))
        for_size = list(filter(None, (refit, shrink.prune_proposal(workspace))))
        current += for_size
        new += queue.offer_all(db, for_size, cycle)
        current_ids = {proposal.id for proposal in current}
        for proposal in queue.with_status(db, *OPEN):
            if proposal.id not in current_ids and _needs_a_current_finding(project, proposal):
                queue.set_status(db, proposal, "closed")
    return new


def _needs_a_current_finding(project: Project, proposal: Proposal) -> bool:
    """Tells whether a proposal is to be closed when a check does not find its problem again."""
    if proposal.kind in (REWORD, TRIM):  # No check finds these, so each lasts while its line does.
        note, edit = project.read_note(proposal.edits[0].path), proposal.edits[0]
        return note is None or (isinstance(edit, SetLine) and edit.seen not in map(digest, note.file.lines))
    if not proposal.findings and proposal.kind not in ("index_overflow", PRUNE):
        return False
    if any(Path(file) in project.store.unread for file in proposal.files):
        return False  # A note that could not be read is not known to be fixed.
    return not proposal.is_deep or proposal.basis != basis_of(project, proposal.findings)


def _close_settled(workspace: Workspace, run: CheckRun) -> None:
    """Closes the waiting fixes for notes that are gone, and for findings that a check of their note no longer makes."""
    found = {finding.id for finding in run.findings}
    for proposal in queue.with_status(workspace.db, *OPEN):
        settled = (f.id not in found if f.file in run.by_file else not Path(f.file).exists() for f in proposal.findings)
        if proposal.findings and not proposal.is_deep and all(settled):
            queue.set_status(workspace.db, proposal, "closed")


def queue_fixes(workspace: Workspace, current: CurrentFindings, batch: str) -> list[Proposal]:
    """Queues fixes for the reported findings, and returns the pending proposals that address them."""
    db, run, findings = workspace.db, current.run, current.reported
    _close_settled(workspace, run)
    offer(workspace, run.with_findings([f for f in run.findings if f.kind == "weak_cue"]), batch, is_deep=True)
    deep = {finding.id: p.id for p in queue.with_status(db, "pending") if p.is_deep for finding in p.findings}
    ids = {deep[finding.id] for finding in findings if finding.id in deep}
    others = run.with_findings([finding for finding in findings if finding.id not in deep])
    fixes, _ = offer(workspace, others, batch)
    ids.update(proposal.id for proposal in fixes)
    if any(finding.kind == "broken_index" for finding in findings):
        removals = removal_proposals(workspace)  # Each takes the place of the fix for that fact's index line.
        queue.offer_all(db, removals, batch)
        ids.update(proposal.id for proposal in removals)
    return [proposal for proposal in queue.with_status(db, "pending") if proposal.id in ids]


def offer(
    workspace: Workspace, run: CheckRun, cycle: str, is_deep: bool = False
) -> tuple[list[Proposal], list[Proposal]]:
    """Queues the fixes for a run's findings. Returns them all, and those that are new to the user."""
    project, db = workspace.project, workspace.db
    fixes = [replace(p, basis=basis_of(project, p.findings), is_deep=is_deep) for p in _fix_proposals(workspace, run)]
    # An earlier release had one proposal for all the false statements of a fact. What the user decided on it stands.
    decided = queue.with_status(db, "rejected", "acknowledged")
    decided = [p for p in decided if p.findings and p.findings[0].is_stale and not p.findings[0].statement]
    settled = {f.id for p in decided if p.basis == basis_of(project, p.findings) for f in p.findings}
    fixes = [fix for fix in fixes if not all(finding.id in settled for finding in fix.findings)]
    with db.transaction():
        merged_by = {path: proposal.id for proposal in queue.with_status(db, *OPEN) for path in proposal.sources}
        offered = []
        for proposal in fixes:  # A fact that already waits in a merge is left to that merge.
            if all(merged_by.get(path, proposal.id) == proposal.id for path in proposal.sources):
                merged_by |= dict.fromkeys(proposal.sources, proposal.id)
                offered.append(proposal)
        return offered, queue.offer_all(db, offered, cycle)


def _fix_proposals(workspace: Workspace, run: CheckRun) -> Iterator[Proposal]:
    """Yields one proposal for each false statement, and otherwise for each kind of fix in a fact or on a line."""
    project = workspace.project
    groups: dict[tuple[str, str, int | str], list[Finding]] = defaultdict(list)
    linked_facts = {(str(project.store.index_path), line): str(fact.path) for line, fact in project.store.listed}
    fixable = _fixable(workspace, run)
    wholly_false = _wholly_false(project, fixable)
    for finding in fixable.findings:
        # An index line repeats its fact's words, so the two are fixed together.
        file = linked_facts.get((finding.file, finding.line), finding.file) if finding.is_stale else finding.file
        fix_kind = _fix_kind(finding, wholly_false.get(file))
        if fix_kind in _ONE_PROPOSAL_EACH:
            part: int | str = finding.text
        elif fix_kind in ("secret", *_BY_STATEMENT) or Path(file) in project.store.by_path:
            part = 0
        else:
            part = finding.line
        groups[fix_kind, file, part].append(finding)
    for (fix_kind, file, _), findings in groups.items():
        # A fact in a store that several projects share may be about another repo, so this one proves nothing.
        is_in_doubt = Path(file).is_relative_to(project.memory_dir) and project.shares_store
        if fix_kind in FIXERS and (fix_kind in STORE_FIXERS or not is_in_doubt):
            findings.sort(key=lambda finding: finding.file != file)  # A fact's own go before its index line's.
            for group in by_statement(findings, run) if fix_kind in _BY_STATEMENT else [findings]:
                yield FIXERS[fix_kind](workspace, group, fixable)


def _wholly_false(project: Project, run: CheckRun) -> dict[str, Fact]:
    """Returns, by file, the facts that would say nothing without their false statements."""
    facts = project.store.by_path
    mirrors = {str(path) for path, fact in facts.items() if shared_fields.is_mirror(fact)}
    # A statement that can be corrected stays, unless it is in a mirror, whose words are the shared fact's.
    lost = [finding for finding in run.findings if finding.file in mirrors or not survives_its_repair(finding, run)]
    counted = tallies((fact.note for fact in facts.values()), lost)
    return {str(path): facts[path] for path, statements in counted.items() if not statements.others}


def _fixable(workspace: Workspace, run: CheckRun) -> CheckRun:
    """Returns the run with only the findings that may be fixed now."""
    has_broken_links = any(finding.kind == "broken_index" for finding in run.findings)
    removals = undecided_removals(workspace) if has_broken_links else []
    undecided = {edit.path.name for proposal in removals for edit in proposal.edits}
    fixable = []
    obstacles = repair_obstacles(workspace.project, run)
    for finding in run.findings:
        if not workspace.verifier.is_repairable_here(finding) or (finding.file, finding.line) in obstacles:
            continue
        if finding.kind == "broken_index" and Path(finding.text).name in undecided:
            continue  # The line of a removed fact waits for the answer to whether the removal was meant.
        if finding.kind in ("orphaned_memory", "index_overflow"):
            store = run.store_of(Path(finding.file))
            creates_a_file = finding.kind == "index_overflow" or store.index is None
            if creates_a_file and store.folder != workspace.project.memory_dir:
                continue  # A subagent's store lies in the repo, where no file is ever created.
        fixable.append(finding)
    return run.with_findings(fixable)


def _fix_kind(finding: Finding, false_fact: Fact | None) -> str:
    """Returns the key in `FIXERS` for a finding. `false_fact` is its fact, if every statement in that is false."""
    if finding.is_stale and false_fact and shared_fields.is_mirror(false_fact):
        return "mirror"
    if finding.rewrite:
        return "rename" if is_safe_rename(finding) else "replacement"  # The one must not wait for the other.
    if finding.is_stale:
        return "fact" if false_fact else "statement"
    return finding.kind


def restore_proposal(workspace: Workspace, removal: external.ExternalChange) -> Proposal | None:
    """Returns the proposal to restore a fact that another program removed, or None if it is back or was elsewhere."""
    store, step = workspace.project.store, removal.step
    if step.before is None or step.path.exists() or not step.path.is_relative_to(store.folder.resolve()):
        return None
    fact = Fact.from_bytes(store.folder / step.path.relative_to(store.folder.resolve()), step.before)
    file, line = fact.note.file, store.pointer_line(fact)
    text = "\n".join([*fact.note.lines, ""]) if fact.note.secrets else file.raw
    return Proposal(
        id=queue.id_for(workspace, REMOVED, removal.change.id),
        kind=REMOVED,
        name=fact.name,
        reason=f'a program removed "{description_for(fact.statement)}"; accept to restore it, reject if it was meant',
        value=URGENT if fact.is_preference else HIGH,
        edits=[Revive(str(fact.path), text, file.encoding, file.mark, step.before_mtime, line, removal.change.id)],
        declines=fact.statement,
    )


def removal_proposals(workspace: Workspace) -> list[Proposal]:
    """Returns a proposal to restore each removed fact. One that was restored once is not asked about again."""
    proposals = []
    for removal in {removal.step.path: removal for removal in external.removed_facts(workspace.db)}.values():
        proposal = restore_proposal(workspace, removal)
        if proposal and (queue.get(workspace.db, proposal.id) or proposal).status != "accepted":
            proposals.append(proposal)
    return proposals


def undecided_removals(workspace: Workspace) -> list[Proposal]:
    """Returns the proposals to restore a removed fact that the user has yet to decide on."""
    return [proposal for proposal in removal_proposals(workspace) if not queue.is_rejected(workspace.db, proposal.id)]
