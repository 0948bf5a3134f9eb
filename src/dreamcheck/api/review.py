"""`review`: shows proposals, and carries out the user's decisions."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, cast

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.audit import reconcile
from dreamcheck.changes import edits, guards, journal, marker, queue
from dreamcheck.changes.draft import cost_of
from dreamcheck.changes.journal import Change
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import KINDS, OPEN, PRUNE, Proposal, Status
from dreamcheck.changes.review import accept, accept_each, acknowledge, defer, prune, reclassify, reject
from dreamcheck.changes.rewording import current_text
from dreamcheck.changes.transaction import transaction
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.notes.fact import Evidence, Fact, FactType
from dreamcheck.text import count
from dreamcheck.verify.findings import KIND_TITLES, Finding
from dreamcheck.workspace import Workspace

Verb = Literal["accept", "reject", "defer", "prune", "reclassify", "acknowledge"]


class MergeSource(Struct):
    name: str
    title: str
    type: str
    date: str


class ProposalView(Struct, kw_only=True):
    """A proposal as the user sees it, with its diff and its token cost."""

    id: str
    kind: str
    status: Status
    name: str
    reason: str
    files: list[str]
    safe: bool
    project: str
    tokens: int = 0  # What it adds to every session.
    details: list[str]
    evidence: list[Evidence]
    findings: list[Finding]
    sources: list[MergeSource] = []
    target: str = ""
    needs_wording: bool = False
    is_about_a_fact: bool = False  # Whether it can be pruned or reclassified.
    text: str | None = None  # What `content` would replace.
    diff: str = ""
    obstacle: str | None = None  # Why its edits cannot be made as the files stand.


class ProposalList(Struct):
    proposals: list[ProposalView]
    waiting: int  # Beyond those listed.
    notices: list[str]


class Decision(Struct, omit_defaults=True):
    """What became of one proposal. `refused` says why, if it could not be decided."""

    id: str
    name: str
    status: Status
    change: str = ""
    refused: str = ""


class Decisions(Struct):
    proposals: list[Decision]
    notices: list[str]


def _merge_source(path: Path, fact: Fact | None) -> MergeSource:
    if fact is None:
        return MergeSource(path.stem, path.stem, "", "")
    return MergeSource(path.stem, fact.get("name") or fact.name, fact.type, clock.iso(fact.written_at)[:10])


def proposal_view(workspace: Workspace, proposal: Proposal) -> ProposalView:
    view = ProposalView(
        id=proposal.id,
        kind=proposal.kind,
        status=proposal.status,
        name=proposal.name,
        reason=proposal.reason,
        files=proposal.files,
        safe=proposal.is_safe,
        project=str(workspace.project.root),
        details=proposal.details,
        evidence=proposal.candidate.evidence if proposal.candidate else [],
        findings=proposal.findings,
    )
    facts = workspace.project.store.by_path
    view.is_about_a_fact = bool(proposal.findings) and Path(proposal.findings[0].file) in facts
    if proposal.sources:
        view.target, view.needs_wording, view.text = proposal.target, proposal.needs_wording, proposal.wording
        view.sources = [_merge_source(path, facts.get(path)) for path in map(Path, proposal.sources)]
    if proposal.status in OPEN:
        view.text = current_text(workspace, proposal)
        archived = (facts.get(edit.path) for edit in proposal.edits if isinstance(edit, edits.Archive))
        ended = [fact.name for fact in archived if fact and guards.is_guarded(workspace.db, fact)]
        view.details = [*view.details, *(f"ends the guard that you set on {name}" for name in ended)]
        try:
            draft = edits.draft_edits(workspace.project, proposal.edits)
            if not proposal.needs_wording:  # Its edits hold a stand-in for the text.
                view.tokens, view.diff = cost_of(draft, proposal.files).tokens, draft.diff()
        except DreamcheckError as error:
            view.obstacle = str(error)
    return view


def list_proposals(directories: list[Path], status: Status, limit: int | None) -> ProposalList:
    """Returns the most valuable proposals of each project. Global ones are listed only with the first."""
    result = ProposalList([], 0, [])
    for directory in directories:
        with open_workspace(directory, Mode.READ) as workspace:
            is_first = directory == directories[0]
            proposals = [p for p in queue.with_status(workspace.db, status) if is_first or not p.is_global]
            offered = proposals[: limit or workspace.settings.review.limit]
            result.proposals += [proposal_view(workspace, proposal) for proposal in offered]
            result.waiting += len(proposals) - len(offered)
            result.notices += workspace.notices
    return result


def show(directory: Path, id: str) -> ProposalView:
    with open_workspace(directory, Mode.READ) as workspace:
        return proposal_view(workspace, queue.find(workspace.db, id))


def _decide(workspace: Workspace, proposal: Proposal, verb: Verb, batch: str, content: str | None) -> Change | None:
    if verb == "accept":
        return accept(workspace, proposal, batch, content)
    if verb == "prune":
        return prune(workspace, proposal, batch)
    if verb == "reclassify":
        return reclassify(workspace, proposal, batch, cast("FactType", content))
    if verb == "acknowledge":
        acknowledge(workspace, proposal)
    elif verb == "defer":
        defer(workspace, proposal)
    elif proposal.kind == PRUNE:
        with transaction(workspace) as tx, workspace.db.transaction():
            reject(workspace, proposal)
            marker.keep_all(tx)
    else:
        reject(workspace, proposal)
    return None


def _decision(workspace: Workspace, proposal: Proposal, outcome: Change | Refused | None) -> Decision:
    status = (queue.get(workspace.db, proposal.id) or proposal).status
    if isinstance(outcome, Refused):
        is_updated = isinstance(outcome, Conflict) and proposal.findings
        refused = f"{outcome}; the queue has been brought up to date" if is_updated else str(outcome)
        return Decision(proposal.id, proposal.name, status, refused=refused)
    return Decision(proposal.id, proposal.name, status, outcome.id if outcome else "")


def _replan_after_conflict(
    workspace: Workspace, proposals: list[Proposal], outcomes: Iterable[object], batch: str
) -> None:
    if any(p.findings and isinstance(outcome, Conflict) for p, outcome in zip(proposals, outcomes, strict=True)):
        reconcile.update_queue(workspace, batch)


def accept_all(workspace: Workspace, proposals: list[Proposal], batch: str, automatic: bool = False) -> list[Decision]:
    """Applies proposals. A repair that overlapped an earlier one is planned again, and made in its new form."""
    decisions: list[Decision] = []
    while proposals:
        outcomes = accept_each(workspace, proposals, batch, automatic)
        _replan_after_conflict(workspace, proposals, outcomes.values(), batch)
        edited = {edit.path.resolve() for p in proposals if isinstance(outcomes[p.id], Change) for edit in p.edits}
        pending, again = queue.with_status(workspace.db, "pending"), []
        for proposal in proposals:
            if edited and isinstance(outcomes[proposal.id], Conflict):
                replanned = [other for other in pending if _is_replanned(proposal, other)]
                again += [other for other in replanned if other not in again]
                places = (place for finding in proposal.findings for place in (finding, finding.other) if place)
                if replanned or any(Path(place.file).resolve() in edited for place in places):
                    continue  # An earlier repair has overtaken it.
            decisions.append(_decision(workspace, proposal, outcomes[proposal.id]))
        proposals = again
    return decisions


def _is_replanned(old: Proposal, new: Proposal) -> bool:
    """Tells whether a proposal mends what an earlier one did, and in the same way."""
    repairs = {(f.id, f.rewrite, f.correction) for f in old.findings}
    is_alike = {type(edit) for edit in new.edits} == {type(edit) for edit in old.edits}
    return is_alike and bool(new.findings) and {(f.id, f.rewrite, f.correction) for f in new.findings} <= repairs


def decide_all(
    workspace: Workspace, proposals: list[Proposal], verb: Verb, batch: str, content: str | None = None
) -> list[Decision]:
    """Carries out one choice for some proposals. A refusal is returned in its decision, not raised."""
    if verb == "accept" and content is None:
        return accept_all(workspace, proposals, batch)
    outcomes: list[Change | Refused | None] = []
    for proposal in proposals:
        try:
            outcomes.append(_decide(workspace, proposal, verb, batch, content))
        except Refused as error:
            outcomes.append(error)
    _replan_after_conflict(workspace, proposals, outcomes, batch)
    return [_decision(workspace, proposal, outcome) for proposal, outcome in zip(proposals, outcomes, strict=True)]


def decide(
    directory: Path, verb: Verb, ids: list[str], content: str | None = None, kind: str | None = None
) -> Decisions:
    """Applies one verb to the proposals with these ids, and to the pending ones of a kind."""
    if verb == "accept" and content is not None and (len(ids) > 1 or kind):
        raise DreamcheckError("--content is the text of one proposal, so give one id")
    with open_workspace(directory, Mode.WRITE) as workspace:
        batch = journal.current_batch(workspace.db)
        chosen = [queue.find(workspace.db, id) for id in ids] + (_of_kind(workspace, kind, batch) if kind else [])
        decided = decide_all(workspace, list({p.id: p for p in chosen}.values()), verb, batch, content)
        if len(decided) == 1 and decided[0].refused:
            raise Refused(decided[0].refused)
        return Decisions(decided, workspace.notices)


def _of_kind(workspace: Workspace, kind: str, batch: str) -> list[Proposal]:
    """Returns the pending proposals of a kind that have an edit. A kind of finding is first looked for afresh."""
    if kind in KIND_TITLES:
        reconcile.update_queue(workspace, batch)
    pending = queue.with_status(workspace.db, "pending")
    known = {*KIND_TITLES, *KINDS, *(proposal.kind for proposal in pending)}
    if kind not in known:
        waiting = ", ".join(sorted({proposal.kind for proposal in pending})) or "none"
        raise DreamcheckError(f"there is no kind of proposal called {kind}; the kinds that wait are: {waiting}")
    same = [proposal for proposal in pending if proposal.kind == kind]
    planned = [proposal for proposal in same if proposal.edits and not proposal.needs_wording]
    if not same:
        workspace.notices.add(f"no proposal of the kind {kind} waits")
    elif len(planned) < len(same):
        workspace.notices.add(f"left {count(len(same) - len(planned), 'proposal')} for which no edit is known")
    return planned
