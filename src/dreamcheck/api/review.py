"""`review`: shows proposals, and carries out the user's decisions."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol, cast

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.audit import reconcile
from dreamcheck.changes import edits, journal, marker, queue
from dreamcheck.changes.draft import cost_of
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import OPEN, PRUNE, Proposal, Status
from dreamcheck.changes.review import accept, acknowledge, current_text, defer, prune, reclassify, reject
from dreamcheck.changes.transaction import transaction
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.notes.fact import Evidence, Fact, FactType
from dreamcheck.verify.findings import Finding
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


class ReviewChoice(NamedTuple):
    verb: Verb | Literal["skip", "quit"]
    content: str | None = None  # The user's text, or the type to reclassify as.


class Reviewer(Protocol):
    """Asks the user about each proposal, and tells them the result."""

    def ask(self, proposal: ProposalView, number: int, total: int) -> ReviewChoice: ...
    def tell(self, decided: Decision) -> None: ...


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


def _decide(workspace: Workspace, proposal: Proposal, choice: ReviewChoice, batch: str) -> Decision:
    """Carries out one choice. A refusal is returned in the decision, not raised."""
    decision = Decision(proposal.id, proposal.name, proposal.status)
    try:
        if choice.verb == "accept":
            decision.change = accept(workspace, proposal, batch, choice.content).id
        elif choice.verb == "prune":
            decision.change = prune(workspace, proposal, batch).id
        elif choice.verb == "reclassify":
            decision.change = reclassify(workspace, proposal, batch, cast("FactType", choice.content)).id
        elif choice.verb == "acknowledge":
            acknowledge(workspace, proposal)
        elif choice.verb == "defer":
            defer(workspace, proposal)
        elif proposal.kind == PRUNE:
            with transaction(workspace) as tx, workspace.db.transaction():
                reject(workspace, proposal)
                marker.keep_all(tx)
        else:
            reject(workspace, proposal)
    except Refused as error:
        decision.refused = str(error)
        if isinstance(error, Conflict) and proposal.findings:
            reconcile.reconcile(workspace, reconcile.check_project(workspace).run, proposal.cycle)
            decision.refused += "; the queue has been brought up to date"
    decision.status = (queue.get(workspace.db, proposal.id) or proposal).status
    return decision


def decide(directory: Path, verb: Verb, ids: list[str], content: str | None = None) -> Decisions:
    """Applies one verb to the proposals with these ids."""
    if verb == "accept" and content is not None and len(ids) > 1:
        raise DreamcheckError("--content is the text of one proposal, so give one id")
    with open_workspace(directory, Mode.WRITE) as workspace:
        chosen = {proposal.id: proposal for proposal in (queue.find(workspace.db, id) for id in ids)}
        batch = journal.current_batch(workspace.db)
        decided = [_decide(workspace, proposal, ReviewChoice(verb, content), batch) for proposal in chosen.values()]
        if len(decided) == 1 and decided[0].refused:
            raise Refused(decided[0].refused)
        return Decisions(decided, workspace.notices)


def review_pending(workspace: Workspace, reviewer: Reviewer) -> int:
    """Offers the most valuable proposals one by one. Returns how many still wait."""
    pending = queue.with_status(workspace.db, "pending")
    offered = [proposal.id for proposal in pending[: workspace.settings.review.limit]]
    for number, id in enumerate(offered, 1):
        while (proposal := queue.get(workspace.db, id)) and proposal.status in OPEN:
            choice = reviewer.ask(proposal_view(workspace, proposal), number, len(offered))
            if choice.verb == "quit":
                return len(queue.with_status(workspace.db, "pending"))
            if choice.verb == "skip":
                break
            decision = _decide(workspace, proposal, choice, journal.current_batch(workspace.db))
            reviewer.tell(decision)
            if not decision.refused:
                break
    return len(queue.with_status(workspace.db, "pending"))


def review(directories: list[Path], reviewer: Reviewer) -> ProposalList:
    """Runs an interactive review in each project."""
    result = ProposalList([], 0, [])
    for directory in directories:
        with open_workspace(directory, Mode.WRITE) as workspace:
            result.waiting += review_pending(workspace, reviewer)
            result.notices += workspace.notices
    return result
