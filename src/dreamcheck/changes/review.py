"""What the user can do with a proposal: accept it, perhaps in their own words, reject it or put it off.

A proposal in the user's own words.
"""

from pathlib import Path

from msgspec.structs import replace

from dreamcheck.changes import edits, gate, queue, tombstones
from dreamcheck.changes.draft import Draft, TokenCost, cost_of
from dreamcheck.changes.edits import Create, Point, SetLine
from dreamcheck.changes.journal import Change
from dreamcheck.changes.proposal import OPEN, Admitted, Candidate, GateRejection, Proposal, basis_of
from dreamcheck.changes.transaction import Transaction, transaction
from dreamcheck.db import projects
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Fact, FactType
from dreamcheck.text import digest
from dreamcheck.verify.rules import evidence
from dreamcheck.workspace import Workspace


def _require_open(workspace: Workspace, proposal: Proposal) -> None:
    """Looks again, since another process may have decided it meanwhile."""
    status = (queue.get(workspace.db, proposal.id) or proposal).status
    if status not in OPEN:
        raise Refused(f"proposal {proposal.id} is already {status}")


def accept(
    workspace: Workspace, proposal: Proposal, batch: str, content: str | None = None, automatic: bool = False
) -> Change:
    """Applies a proposal. `unasked` is for one that the user has not seen, which must harm nothing."""
    with transaction(workspace) as tx:
        if proposal.status not in ("rejected", "acknowledged", "expired"):
            _require_open(workspace, proposal)
        final = _brought_up_to_date(workspace, proposal) if content is None else reworded(workspace, proposal, content)
        if not final.edits or final.needs_wording:
            raise Refused(f"proposal {proposal.id} has no edit yet; give the new text with --content, or reject it")
        return apply(tx, final, batch, automatic)


def accept_safe(workspace: Workspace, proposals: list[Proposal], batch: str) -> list[Proposal]:
    """Applies those that are safe, and returns them."""
    return accept_automatically(workspace, [proposal for proposal in proposals if proposal.is_safe], batch)


def accept_automatically(workspace: Workspace, proposals: list[Proposal], batch: str) -> list[Proposal]:
    taken = []
    for proposal in proposals:
        try:
            accept(workspace, proposal, batch, automatic=True)
            taken.append(proposal)
        except Refused as error:
            workspace.notices.add(f"left for review: {error}")
    return taken


def apply(tx: Transaction, proposal: Proposal, batch: str, automatic: bool = False) -> Change:
    """Writes a proposal's edits and records it as accepted."""
    workspace = tx.workspace

    def plan() -> Draft:
        draft = edits.draft_edits(workspace.project, proposal.edits)
        _require_room(workspace, proposal, cost_of(draft, proposal.files), automatic)
        return draft

    def settle(_: Change) -> None:
        queue.set_status(workspace.db, proposal, "accepted")
        for detail in proposal.details if proposal.candidate else ():
            workspace.notices.add(detail)
        if proposal.forgets:
            tombstones.add(workspace.db, proposal.forgets, "forgot")
        if proposal.candidate:
            tombstones.lift(workspace.db, proposal.candidate.text)
        for edit in proposal.edits:
            if isinstance(edit, edits.Adopt):
                projects.inherit(workspace.db, edit.path.parent)

    return tx.commit(plan, f"{proposal.name}: {proposal.reason}", batch, proposal.id, settle)


def _require_room(workspace: Workspace, proposal: Proposal, price: TokenCost, automatic: bool) -> None:
    budget = workspace.settings.budget.index
    over = f"the index to ≈{price.index_after.tokens:,} tokens, over its budget of {budget:,}"
    if proposal.added_lines and price.exceeds(budget):
        if proposal.rigor == "HEAVY":
            raise Refused(
                f"{proposal.name} would take {over}; after a HEAVY pass, accept a prune or forget a fact first"
            )
        workspace.notices.add(f"the index is over its budget of {budget:,} tokens; the next dream offers a prune")
    if price.newly_cut:
        lost = f"the index line of {', '.join(price.newly_cut[:3])} past the client's cut-off"
        if automatic:
            raise Refused(f"{proposal.name} would push {lost}")
        workspace.notices.add(f"this pushed {lost}; the next dream offers to make room")


def _require_still_found(workspace: Workspace, proposal: Proposal) -> None:
    """The code may have moved again while a repair waited."""
    is_about_two = any(finding.other for finding in proposal.findings)
    if (is_about_two or proposal.is_deep) and basis_of(workspace.project, proposal.findings) != proposal.basis:
        raise Conflict(f"the notes that proposal {proposal.id} is about have changed since it was proposed")
    claims = {(f.id, f.rewrite) for f in proposal.findings if f.is_stale or f.kind == "evidence_changed"}
    if claims:
        found = workspace.verifier.check_files({Path(finding.file) for finding in proposal.findings}).findings
        if not claims <= {(finding.id, finding.rewrite) for finding in found if not finding.branch_only}:
            raise Conflict(f"what proposal {proposal.id} would mend has changed since it was proposed")
    for finding in proposal.findings:
        if finding.kind == "broken_index" and (Path(finding.file).parent / finding.text).exists():
            raise Conflict(f"{finding.text} exists again")
        if finding.kind == "orphaned_memory" and not Path(finding.file).exists():
            raise Conflict(f"{finding.file}: is gone since this was proposed")


def _brought_up_to_date(workspace: Workspace, proposal: Proposal) -> Proposal:
    """A new fact passes the gate again, and goes back to the user if it would now touch other notes."""
    if proposal.candidate is None:
        _require_still_found(workspace, proposal)
        if proposal.wording and not proposal.is_global:
            gate.require_true(workspace.verifier.test_text(proposal.wording), gate.REWORDING)
        return proposal
    if proposal.candidate.revises:
        gate.readmit(workspace, proposal.candidate)
        return proposal
    candidate = replace(proposal.candidate, by="user", name="") if proposal.status == "rejected" else proposal.candidate
    try:
        gate.readmit(workspace, proposal.candidate)
        fresh = gate.place(workspace, candidate, proposal.rigor)
    except GateRejection as error:
        proposal.reason = str(error)
        queue.set_status(workspace.db, proposal, "closed")
        raise Refused(f"proposal {proposal.id} no longer applies: {error}") from error
    fresh = replace(fresh, id=proposal.id, cycle=proposal.cycle, rigor=proposal.rigor)
    seen, now = (
        {(e.file, getattr(e, "seen", "")) for e in p.edits if not isinstance(e, Create | Point | edits.Unpoint)}
        for p in (proposal, fresh)
    )
    if not now <= seen:
        queue.offer(workspace.db, fresh)
        raise Conflict(f"proposal {proposal.id} would now change other notes than it showed; look at it again")
    return fresh


def reject(workspace: Workspace, proposal: Proposal) -> None:
    with workspace.db.transaction():
        _require_open(workspace, proposal)
        queue.set_status(workspace.db, proposal, "rejected")
        if proposal.candidate and not proposal.candidate.revises:
            tombstones.add(workspace.db, proposal.candidate.text, "rejected")
        if proposal.declines:
            tombstones.add(workspace.db, proposal.declines, "forgot")


def acknowledge(workspace: Workspace, proposal: Proposal) -> None:
    if not proposal.findings:
        raise DreamcheckError(f"proposal {proposal.id} has no finding to acknowledge; reject or defer it")
    with workspace.db.transaction():
        _require_open(workspace, proposal)
        queue.set_status(workspace.db, proposal, "acknowledged")


def _subject(workspace: Workspace, proposal: Proposal) -> Fact:
    found = workspace.project.store.by_path.get(Path(proposal.findings[0].file)) if proposal.findings else None
    if found is None:
        raise DreamcheckError(f"proposal {proposal.id} is not about one stored fact")
    return found


def prune(workspace: Workspace, proposal: Proposal, batch: str) -> Change:
    """Archives the fact that a finding is about, in place of what was proposed."""
    with transaction(workspace) as tx:
        _require_open(workspace, proposal)
        found = _subject(workspace, proposal)
        planned = edits.archive_edits(workspace.project, found.note)
        return apply(tx, replace(proposal, edits=planned, forgets=found.statement, reason="you pruned it"), batch)


def reclassify(workspace: Workspace, proposal: Proposal, batch: str, type: FactType) -> Change:
    """Gives another type to a stored fact, or accepts a new one with it."""
    if proposal.candidate and not proposal.candidate.revises:
        return accept(workspace, replace(proposal, candidate=replace(proposal.candidate, type=type, by="user")), batch)
    with transaction(workspace) as tx:
        _require_open(workspace, proposal)
        found = _subject(workspace, proposal)
        planned: list[edits.Edit] = [edits.Mark(str(found.path), shared_fields.revision(found), {"type": type})]
        return apply(tx, replace(proposal, edits=planned, reason=f"you reclassified it as {type}"), batch)


def defer(workspace: Workspace, proposal: Proposal) -> None:
    with workspace.db.transaction():
        _require_open(workspace, proposal)
        queue.set_status(workspace.db, proposal, "deferred", workspace.settings.review.defer_days)


_REWORDABLE = ("evidence_changed", "date_decayed", "contradiction", "duplicate", "lapsed_reason", "unused")


def current_text(workspace: Workspace, proposal: Proposal) -> str | None:
    """The text that `content` would replace, or None if the proposal has no one text."""
    if proposal.candidate:
        return proposal.candidate.text
    if proposal.wording:
        return proposal.wording
    found = next((f for f in proposal.findings if f.is_stale or f.kind in _REWORDABLE), None)
    note = workspace.project.read_note(Path(found.file)) if found else None
    if found is None or note is None:
        return None
    text = (
        note.body if note.path in workspace.project.store.by_path else "".join(note.lines[found.line - 1 : found.line])
    )
    for old, new in {finding.text: finding.rewrite for finding in proposal.findings if finding.rewrite}.items():
        text = text.replace(old, new)
    return text


def reworded(workspace: Workspace, proposal: Proposal, content: str) -> Proposal:
    if current_text(workspace, proposal) is None:
        raise DreamcheckError(f"proposal {proposal.id} has no text that --content could replace")
    if proposal.wording:
        text = gate.admit_text(workspace, content, gate.GLOBAL if proposal.is_global else gate.REWORDING)
        planned = [edit.reworded(proposal.wording, text) for edit in proposal.edits]
        return replace(proposal, edits=planned, wording=text, needs_wording=False)
    if proposal.candidate:
        # Evidence for the old words is kept as the origin. It was checked then, and may be gone now.
        draft = replace(proposal.candidate, text=content, by="user", description="", title="", name="", evidence=[])
        candidate = replace(gate.admit(workspace, draft), evidence=proposal.candidate.evidence)
        fresh = gate.place(workspace, candidate, proposal.rigor)
    elif Path(proposal.findings[0].file) in workspace.project.store.by_path:
        fresh = gate.place(workspace, _new_wording(workspace, proposal, content))
    else:
        fresh = _new_line(workspace, proposal, content)
    return replace(
        fresh,
        id=proposal.id,
        kind=proposal.kind,
        cycle=proposal.cycle,
        rigor=proposal.rigor,
        findings=proposal.findings,
    )


def _new_wording(workspace: Workspace, proposal: Proposal, content: str) -> Admitted:
    old = workspace.project.store.by_path[Path(proposal.findings[0].file)]
    # The cue is kept unless it only repeated the old words, or is itself what went stale.
    outdated = any(f.line <= old.note.header.end and f.is_stale for f in proposal.findings)
    keeps_cue = not outdated and old.description != fact.description_for(old.statement)
    candidate = Candidate(
        text=content,
        type=next((kind for kind in fact.TYPES if kind == old.type), "project"),
        by="user",
        description=old.description if keeps_cue else fact.description_for(content),
        revises=str(old.path),
    )
    cited = [
        now
        for item in old.evidence
        if item.kind == "file" and (now := evidence.refreshed(item, workspace.verifier.view))
    ]
    return replace(gate.admit(workspace, candidate), evidence=cited)


def _new_line(workspace: Workspace, proposal: Proposal, content: str) -> Proposal:
    found = proposal.findings[0]
    if "\n" in content.strip("\n"):
        raise DreamcheckError(f"{found.file} takes single-line edits, and --content has several lines")
    text = content[: len(content) - len(content.lstrip(" \t"))] + gate.cleaned(workspace, content)
    gate.require_true(workspace.verifier.test_text(text.strip()), gate.REWORDING)
    line = "".join(Draft(workspace.project).expect(Path(found.file)).lines[found.line - 1 : found.line])
    if found.text[:20] not in line:
        raise Conflict(f"{found.file}: line {found.line} has changed since this was proposed")
    return replace(proposal, edits=[SetLine(found.file, found.line, digest(line), text if text.strip() else "")])
