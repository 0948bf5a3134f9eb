"""Looking at proposals, and deciding them."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol, cast

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.actions.opening import opened
from dreamcheck.changes import cost, decisions, edits, queue, rewording, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, PRUNE, Proposal, Status
from dreamcheck.curate import repairs
from dreamcheck.dream import cycle as cycles
from dreamcheck.dream import marker
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.notes.fact import Evidence, FactType
from dreamcheck.verify.finding import Finding

Verb = Literal["accept", "reject", "defer", "prune", "reclassify", "acknowledge"]


class Source(Struct):
    name: str
    title: str
    type: str
    date: str


class Shown(Struct, kw_only=True):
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
    sources: list[Source] = []
    target: str = ""
    needs_wording: bool = False
    is_about_a_fact: bool = False  # Whether it can be pruned or reclassified.
    text: str | None = None  # What `content` would replace.
    diff: str = ""
    obstacle: str | None = None  # Why its edits cannot be made as the files stand.


class Listing(Struct):
    proposals: list[Shown]
    waiting: int  # Beyond those listed.
    notices: list[str]


class Decided(Struct, omit_defaults=True):
    id: str
    name: str
    status: Status
    change: str = ""
    refused: str = ""


class Decisions(Struct):
    proposals: list[Decided]
    notices: list[str]


class Choice(NamedTuple):
    verb: Verb | Literal["skip", "quit"]
    content: str | None = None  # The user's text, or the type to reclassify as.


class Reviewer(Protocol):
    def ask(self, proposal: Shown, number: int, total: int) -> Choice: ...
    def tell(self, decided: Decided) -> None: ...


def shown(context: Context, proposal: Proposal) -> Shown:
    view = Shown(
        id=proposal.id,
        kind=proposal.kind,
        status=proposal.status,
        name=proposal.name,
        reason=proposal.reason,
        files=proposal.files,
        safe=proposal.is_safe,
        project=str(context.project.root),
        details=proposal.details,
        evidence=proposal.candidate.evidence if proposal.candidate else [],
        findings=proposal.findings,
    )
    facts = context.project.store.by_path
    view.is_about_a_fact = bool(proposal.findings) and Path(proposal.findings[0].file) in facts
    if proposal.sources:
        view.target, view.needs_wording, view.text = proposal.target, proposal.needs_wording, proposal.wording
        view.sources = [
            Source(path.stem, f.get("name") or f.name, f.type, clock.iso(f.written_at)[:10])
            if (f := facts.get(path))
            else Source(path.stem, path.stem, "", "")
            for path in map(Path, proposal.sources)
        ]
    if proposal.status in OPEN:
        view.text = rewording.current_text(context, proposal)
        try:
            draft = edits.drafted(context.project, proposal.edits)
            if not proposal.needs_wording:  # Its edits hold a stand-in for the text.
                view.tokens, view.diff = cost.of(draft, proposal.files).tokens, draft.diff()
        except DreamcheckError as error:
            view.obstacle = str(error)
    return view


def listing(directories: list[Path], status: Status, limit: int | None) -> Listing:
    result = Listing([], 0, [])
    for directory in directories:
        with opened(directory, "look") as context:
            is_first = directory == directories[0]
            found = [p for p in queue.with_status(context.db, status) if is_first or not p.is_global]
            offered = found[: limit or context.settings.review.limit]
            result.proposals += [shown(context, proposal) for proposal in offered]
            result.waiting += len(found) - len(offered)
            result.notices += context.notices
    return result


def show(directory: Path, id: str) -> Shown:
    with opened(directory, "look") as context:
        return shown(context, queue.find(context.db, id))


def _decide(context: Context, proposal: Proposal, choice: Choice, batch: str) -> Decided:
    decided = Decided(proposal.id, proposal.name, proposal.status)
    try:
        if choice.verb == "accept":
            decided.change = decisions.accept(context, proposal, batch, choice.content).id
        elif choice.verb == "prune":
            decided.change = decisions.prune(context, proposal, batch).id
        elif choice.verb == "reclassify":
            decided.change = decisions.reclassify(context, proposal, batch, cast("FactType", choice.content)).id
        elif choice.verb == "acknowledge":
            decisions.acknowledge(context, proposal)
        elif choice.verb == "defer":
            decisions.defer(context, proposal)
        elif proposal.kind == PRUNE:
            with writer.locked(context), context.db.transaction():
                decisions.reject(context, proposal)
                marker.keep_all(context.project)
        else:
            decisions.reject(context, proposal)
    except Refused as error:
        decided.refused = str(error)
        if isinstance(error, Conflict) and proposal.findings:
            repairs.reconcile(context, repairs.survey_all(context), proposal.cycle)
            decided.refused += "; the queue has been brought up to date"
    decided.status = (queue.get(context.db, proposal.id) or proposal).status
    return decided


def decide(directory: Path, verb: Verb, ids: list[str], content: str | None = None) -> Decisions:
    if verb == "accept" and content is not None and len(ids) > 1:
        raise DreamcheckError("--content is the text of one proposal, so give one id")
    with opened(directory, "work") as context:
        chosen = {proposal.id: proposal for proposal in (queue.find(context.db, id) for id in ids)}
        batch = cycles.batch(context.db)
        decided = [_decide(context, proposal, Choice(verb, content), batch) for proposal in chosen.values()]
        if len(decided) == 1 and decided[0].refused:
            raise Refused(decided[0].refused)
        return Decisions(decided, context.notices)


def walk(context: Context, reviewer: Reviewer) -> int:
    """Offers the most valuable proposals one by one. Returns how many still wait."""
    offered = [proposal.id for proposal in queue.with_status(context.db, "pending")][: context.settings.review.limit]
    for number, id in enumerate(offered, 1):
        while (proposal := queue.get(context.db, id)) and proposal.status in OPEN:
            choice = reviewer.ask(shown(context, proposal), number, len(offered))
            if choice.verb == "quit":
                return len(queue.with_status(context.db, "pending"))
            if choice.verb == "skip":
                break
            decided = _decide(context, proposal, choice, cycles.batch(context.db))
            reviewer.tell(decided)
            if not decided.refused:
                break
    return len(queue.with_status(context.db, "pending"))


def review(directories: list[Path], reviewer: Reviewer) -> Listing:
    result = Listing([], 0, [])
    for directory in directories:
        with opened(directory, "work") as context:
            result.waiting += walk(context, reviewer)
            result.notices += context.notices
    return result
