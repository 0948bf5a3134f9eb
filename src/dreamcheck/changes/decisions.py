"""What the user can do with a proposal: accept it, perhaps in their own words, reject it or put it off."""

from pathlib import Path

from msgspec.structs import replace

from dreamcheck.changes import basis, cost, edits, gate, queue, rewording, tombstones, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.draft import Draft
from dreamcheck.changes.edits import Create, Point
from dreamcheck.changes.journal import Change
from dreamcheck.changes.proposal import OPEN, Proposal, Turned
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.notes import sharing
from dreamcheck.notes.fact import Fact, FactType
from dreamcheck.state import projects


def _require_open(context: Context, proposal: Proposal) -> None:
    """Looks again, since another process may have decided it meanwhile."""
    status = (queue.get(context.db, proposal.id) or proposal).status
    if status not in OPEN:
        raise Refused(f"proposal {proposal.id} is already {status}")


def accept(
    context: Context, proposal: Proposal, batch: str, content: str | None = None, unasked: bool = False
) -> Change:
    """Applies a proposal. `unasked` is for one that the user has not seen, which must harm nothing."""
    with writer.locked(context):
        if proposal.status not in ("rejected", "acknowledged", "expired"):
            _require_open(context, proposal)
        final = (
            _brought_up_to_date(context, proposal)
            if content is None
            else rewording.reworded(context, proposal, content)
        )
        if not final.edits or final.needs_wording:
            raise Refused(f"proposal {proposal.id} has no edit yet; give the new text with --content, or reject it")
        return apply(context, final, batch, unasked)


def accept_safe(context: Context, proposals: list[Proposal], batch: str) -> list[Proposal]:
    """Applies those that are safe, and returns them."""
    return accept_unasked(context, [proposal for proposal in proposals if proposal.is_safe], batch)


def accept_unasked(context: Context, proposals: list[Proposal], batch: str) -> list[Proposal]:
    taken = []
    for proposal in proposals:
        try:
            accept(context, proposal, batch, unasked=True)
            taken.append(proposal)
        except Refused as error:
            context.notices.add(f"left for review: {error}")
    return taken


def apply(context: Context, proposal: Proposal, batch: str, unasked: bool = False) -> Change:
    """Writes a proposal's edits and records it as accepted. Needs the writer's lock."""

    def plan() -> Draft:
        draft = edits.drafted(context.project, proposal.edits)
        _require_room(context, proposal, cost.of(draft, proposal.files), unasked)
        return draft

    def settle(_: Change) -> None:
        queue.set_status(context.db, proposal, "accepted")
        for detail in proposal.details if proposal.candidate else ():
            context.notices.add(detail)
        if proposal.forgets:
            tombstones.add(context.db, proposal.forgets, "forgot")
        if proposal.candidate:
            tombstones.lift(context.db, proposal.candidate.text)
        for edit in proposal.edits:
            if isinstance(edit, edits.Adopt):
                projects.inherit(context.db, edit.path.parent)

    return writer.commit(context, plan, f"{proposal.name}: {proposal.reason}", batch, proposal.id, settle)


def _require_room(context: Context, proposal: Proposal, price: cost.Cost, unasked: bool) -> None:
    budget = context.settings.budget.index
    over = f"the index to ≈{price.index_after.tokens:,} tokens, over its budget of {budget:,}"
    if proposal.added_lines and price.exceeds(budget):
        if proposal.rigor == "HEAVY":
            raise Refused(
                f"{proposal.name} would take {over}; after a HEAVY pass, accept a prune or forget a fact first"
            )
        context.notices.add(f"the index is over its budget of {budget:,} tokens; the next dream offers a prune")
    if price.newly_cut:
        lost = f"the index line of {', '.join(price.newly_cut[:3])} past the client's cut-off"
        if unasked:
            raise Refused(f"{proposal.name} would push {lost}")
        context.notices.add(f"this pushed {lost}; the next dream offers to make room")


def _require_still_found(context: Context, proposal: Proposal) -> None:
    """The code may have moved again while a repair waited."""
    is_about_two = any(finding.other for finding in proposal.findings)
    if (is_about_two or proposal.is_deep) and basis.of(context.project, proposal.findings) != proposal.basis:
        raise Conflict(f"the notes that proposal {proposal.id} is about have changed since it was proposed")
    claims = {(f.id, f.rewrite) for f in proposal.findings if f.is_stale or f.kind == "evidence_changed"}
    if claims:
        found = context.verifier.survey_files({Path(finding.file) for finding in proposal.findings}).findings
        if not claims <= {(finding.id, finding.rewrite) for finding in found if not finding.branch_only}:
            raise Conflict(f"what proposal {proposal.id} would mend has changed since it was proposed")
    for finding in proposal.findings:
        if finding.kind == "broken_index" and (Path(finding.file).parent / finding.text).exists():
            raise Conflict(f"{finding.text} exists again")
        if finding.kind == "orphaned_memory" and not Path(finding.file).exists():
            raise Conflict(f"{finding.file}: is gone since this was proposed")


def _brought_up_to_date(context: Context, proposal: Proposal) -> Proposal:
    """A new fact passes the gate again, and goes back to the user if it would now touch other notes."""
    if proposal.candidate is None:
        _require_still_found(context, proposal)
        if proposal.wording and not proposal.is_global:
            gate.require_true(context, proposal.wording)
        return proposal
    if proposal.candidate.revises:
        gate.rescreen(context, proposal.candidate)
        return proposal
    candidate = replace(proposal.candidate, by="user", name="") if proposal.status == "rejected" else proposal.candidate
    try:
        gate.rescreen(context, proposal.candidate)
        fresh = gate.place(context, candidate, proposal.rigor)
    except Turned as error:
        proposal.reason = str(error)
        queue.set_status(context.db, proposal, "closed")
        raise Refused(f"proposal {proposal.id} no longer applies: {error}") from error
    fresh = replace(fresh, id=proposal.id, cycle=proposal.cycle, rigor=proposal.rigor)
    seen, now = (
        {(e.file, getattr(e, "seen", "")) for e in p.edits if not isinstance(e, Create | Point | edits.Unpoint)}
        for p in (proposal, fresh)
    )
    if not now <= seen:
        queue.offer(context.db, fresh)
        raise Conflict(f"proposal {proposal.id} would now change other notes than it showed; look at it again")
    return fresh


def reject(context: Context, proposal: Proposal) -> None:
    with context.db.transaction():
        _require_open(context, proposal)
        queue.set_status(context.db, proposal, "rejected")
        if proposal.candidate and not proposal.candidate.revises:
            tombstones.add(context.db, proposal.candidate.text, "rejected")
        if proposal.declines:
            tombstones.add(context.db, proposal.declines, "forgot")


def acknowledge(context: Context, proposal: Proposal) -> None:
    if not proposal.findings:
        raise DreamcheckError(f"proposal {proposal.id} has no finding to acknowledge; reject or defer it")
    with context.db.transaction():
        _require_open(context, proposal)
        queue.set_status(context.db, proposal, "acknowledged")


def _subject(context: Context, proposal: Proposal) -> Fact:
    found = context.project.store.by_path.get(Path(proposal.findings[0].file)) if proposal.findings else None
    if found is None:
        raise DreamcheckError(f"proposal {proposal.id} is not about one stored fact")
    return found


def prune(context: Context, proposal: Proposal, batch: str) -> Change:
    """Archives the fact that a finding is about, in place of what was proposed."""
    with writer.locked(context):
        _require_open(context, proposal)
        found = _subject(context, proposal)
        planned = edits.archiving(context.project, found.note)
        return apply(context, replace(proposal, edits=planned, forgets=found.statement, reason="you pruned it"), batch)


def reclassify(context: Context, proposal: Proposal, batch: str, type: FactType) -> Change:
    """Gives another type to a stored fact, or accepts a new one with it."""
    if proposal.candidate and not proposal.candidate.revises:
        return accept(context, replace(proposal, candidate=replace(proposal.candidate, type=type, by="user")), batch)
    with writer.locked(context):
        _require_open(context, proposal)
        found = _subject(context, proposal)
        planned: list[edits.Edit] = [edits.Mark(str(found.path), sharing.revision(found), {"type": type})]
        return apply(context, replace(proposal, edits=planned, reason=f"you reclassified it as {type}"), batch)


def defer(context: Context, proposal: Proposal) -> None:
    with context.db.transaction():
        _require_open(context, proposal)
        queue.set_status(context.db, proposal, "deferred", context.settings.review.defer_days)
