"""The decisions on a proposal: accept it (as it is or reworded), reject it, acknowledge it or defer it."""

from pathlib import Path
from typing import TypeGuard

from msgspec.structs import replace

from dreamcheck import progress, system
from dreamcheck.changes import edits, external, gate, journal, queue, rewording
from dreamcheck.changes.draft import Draft, TokenCost, cost_of
from dreamcheck.changes.edits import Create, Point, Restate
from dreamcheck.changes.journal import Change
from dreamcheck.changes.proposal import OPEN, SYNC, GateRejection, Proposal, basis_of
from dreamcheck.changes.transaction import Transaction, transaction
from dreamcheck.db import projects
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.notes import shared_fields
from dreamcheck.notes.fact import FactType
from dreamcheck.workspace import Workspace

_Claim = tuple[str, str | None]  # A finding's id, and the words that would mend it.

# It is always the same, so that `fix` can withdraw it once a later repair has made room.
INDEX_IS_CUT = "a repair pushed an index line past the client's cut-off; `dreamcheck fix` makes room"


def _require_open(workspace: Workspace, proposal: Proposal) -> None:
    """Raises Refused if the proposal has been decided, perhaps by another process since it was read."""
    status = (queue.get(workspace.db, proposal.id) or proposal).status
    if status not in OPEN:
        raise Refused(f"proposal {proposal.id} is already {status}")


def accept(
    workspace: Workspace, proposal: Proposal, batch: str, content: str | None = None, automatic: bool = False
) -> Change:
    """Checks a proposal again and applies it, with `content` in place of its text if that is given.

    `automatic` means that the user has not seen it, so it may not push any index line past the client's cut-off.
    """
    with transaction(workspace) as tx:
        return _accept(tx, proposal, batch, content, automatic, _still_found(workspace, [proposal]))


def _accept(
    tx: Transaction, proposal: Proposal, batch: str, content: str | None, automatic: bool, found: set[_Claim]
) -> Change:
    workspace = tx.workspace
    if proposal.status not in ("rejected", "acknowledged", "expired"):
        _require_open(workspace, proposal)
    rewording.require_notes_in_place(proposal)
    final = (
        _rechecked(workspace, proposal, found) if content is None else rewording.reworded(workspace, proposal, content)
    )
    if not final.edits or final.needs_wording:
        raise Refused(f"proposal {proposal.id} has no edit yet; give the new text with --content, or reject it")
    if automatic and proposal.safe and not final.safe:
        raise Refused(f"{proposal.name}: {'; '.join(final.details) or 'code no longer confirms it'}")
    return apply(tx, final, batch, automatic)


def accept_each(
    workspace: Workspace, proposals: list[Proposal], batch: str, automatic: bool
) -> dict[str, Change | Refused]:
    """Applies proposals in order, after one check of all their findings. Returns each one's change or refusal."""
    outcomes: dict[str, Change | Refused] = {}
    with transaction(workspace) as tx:
        found = _still_found(workspace, proposals)
        for proposal in proposals:
            progress.report("Applying", len(outcomes), len(proposals))
            try:
                outcomes[proposal.id] = _accept(tx, proposal, batch, None, automatic, found)
            except Refused as error:
                outcomes[proposal.id] = error
            if not all(isinstance(edit, Restate | edits.Substitute | edits.Unpoint) for edit in proposal.edits):
                workspace.project.reread()  # The next proposal may depend on which facts the store has.
    return outcomes


def accept_safe(workspace: Workspace, proposals: list[Proposal], batch: str) -> list[Proposal]:
    """Applies the proposals that are safe, and returns them."""
    return accept_automatically(workspace, [proposal for proposal in proposals if proposal.is_safe], batch)


def accept_automatically(workspace: Workspace, proposals: list[Proposal], batch: str) -> list[Proposal]:
    """Applies proposals without asking, and returns those that were applied. The others stay in the queue."""
    outcomes = accept_each(workspace, proposals, batch, automatic=True) if proposals else {}
    for error in (outcome for outcome in outcomes.values() if isinstance(outcome, Refused)):
        workspace.notices.add(f"left for review: {error}")
    return [proposal for proposal in proposals if isinstance(outcomes[proposal.id], Change)]


def apply(tx: Transaction, proposal: Proposal, batch: str, automatic: bool = False) -> Change:
    """Writes a proposal's edits and records it as accepted."""
    workspace = tx.workspace

    def plan() -> Draft:
        draft = edits.draft_edits(workspace.project, (_with_bytes(workspace, edit) for edit in proposal.edits))
        _require_index_space(workspace, proposal, cost_of(draft, proposal.files), automatic)
        return draft

    def record_acceptance(_: Change) -> None:
        queue.set_status(workspace.db, proposal, "accepted")
        if proposal.forgets:
            queue.add_tombstone(workspace.db, proposal.forgets, "forgot")
        if proposal.candidate:
            queue.lift_tombstones(workspace.db, proposal.candidate.text)
            for detail in proposal.details:
                workspace.notices.add(f"{proposal.name}: {detail}")
        for edit in proposal.edits:
            if isinstance(edit, edits.Adopt):
                projects.adopt(workspace.db, edit.path.parent)

    return tx.commit(plan, f"{proposal.name}: {proposal.reason}", batch, proposal.id, record_acceptance)


def _with_bytes(workspace: Workspace, edit: edits.Edit) -> edits.Edit:
    """Gives the edit that restores a removed fact the bytes that the journal holds of it."""
    if not isinstance(edit, edits.Revive):
        return edit
    content = journal.removed_bytes(workspace.db, edit.change)
    external.note_if_redacted(workspace, edit.path, content or edit.text.encode(errors="replace"))
    return replace(edit, content=content)


def _require_index_space(workspace: Workspace, proposal: Proposal, cost: TokenCost, automatic: bool) -> None:
    """Refuses, or adds a notice, if a change takes the index over its budget or the client's cut-off."""
    budget = workspace.settings.budget.index
    is_new = proposal.added_lines and not proposal.findings  # After a repair, `fix` goes on to the size itself.
    if is_new and cost.index_after.tokens > max(budget, cost.index_before.tokens):
        if proposal.rigor == "HEAVY":
            over = f"would take the index to ≈{cost.index_after.tokens:,} tokens, over its budget of {budget:,}"
            raise Refused(f"{proposal.name} {over}; after a HEAVY dream, make room or forget a fact first")
        workspace.notices.add(f"the index is over its budget of {budget:,} tokens; `dreamcheck fix` offers a plan")
    if cost.newly_cut:
        lost = f"the index line of {', '.join(cost.newly_cut[:3])} past the client's cut-off"
        if automatic:
            raise Refused(f"{proposal.name} would push {lost}")
        workspace.notices.add(INDEX_IS_CUT if proposal.findings else f"this pushed {lost}; `dreamcheck fix` makes room")


def _still_found(workspace: Workspace, proposals: list[Proposal]) -> set[_Claim]:
    """Checks again the notes in which these proposals found a false or changed claim."""
    files = {Path(finding.file) for proposal in proposals for finding in proposal.findings if finding.verdict}
    current = workspace.verifier.check_files(sorted(files)).findings if files else []
    return {(f.id, f.rewrite or f.correction) for f in current if workspace.verifier.is_repairable_here(f)}


def _require_findings_unchanged(workspace: Workspace, proposal: Proposal, found: set[_Claim]) -> None:
    """Raises Conflict if the code or the notes have changed in a way that affects a waiting fix."""
    is_about_two = any(finding.other for finding in proposal.findings)
    if (is_about_two or proposal.is_deep) and basis_of(workspace.project, proposal.findings) != proposal.basis:
        raise Conflict(f"the notes that proposal {proposal.id} is about have changed since it was proposed")
    if not {(f.id, f.rewrite or f.correction) for f in proposal.findings if f.verdict} <= found:
        raise Conflict(f"what proposal {proposal.id} would fix has changed since it was proposed")
    for finding in proposal.findings:
        if finding.kind == "broken_index" and system.exists_as_spelled(Path(finding.file).parent, finding.text):
            raise Conflict(f"{finding.text} exists again")


def _rechecked(workspace: Workspace, proposal: Proposal, found: set[_Claim]) -> Proposal:
    """Returns the proposal as it applies now. A new fact that would now edit other notes goes back to the user."""
    if proposal.candidate is None:
        _require_findings_unchanged(workspace, proposal, found)
        # The reason of a sync names any false claim, and a merge of duplicates only keeps the words that they had.
        if proposal.wording and proposal.kind != SYNC and not (proposal.is_global or proposal.findings):
            gate.require_true(workspace.verifier.check_text(proposal.wording), gate.REWORDING)
        planned = [
            rewording.admitted(workspace, proposal, e) if _brings_words(e, proposal) else e for e in proposal.edits
        ]
        return replace(proposal, edits=planned)
    if proposal.candidate.revises:
        gate.readmit(workspace, proposal.candidate)
        return proposal
    try:
        candidate = gate.readmit(workspace, proposal.candidate)
        if proposal.status == "rejected":
            candidate = replace(candidate, by="user", name="")
        updated = gate.place(workspace, candidate, proposal.rigor)
    except GateRejection as error:
        proposal.reason = str(error)
        queue.set_status(workspace.db, proposal, "closed")
        raise Refused(f"proposal {proposal.id} no longer applies: {error}") from error
    updated = replace(updated, id=proposal.id, cycle=proposal.cycle, rigor=proposal.rigor)
    if not _notes_changed_by(updated) <= _notes_changed_by(proposal):
        queue.offer(workspace.db, updated)
        raise Conflict(f"proposal {proposal.id} would now change other notes than it showed; look at it again")
    return updated


def _brings_words(edit: edits.Edit, proposal: Proposal) -> TypeGuard[Restate]:
    """Tells whether an edit gives a statement new words. One in which code only strikes a name out has none."""
    return isinstance(edit, Restate) and ("~~" not in edit.text or any(f.correction for f in proposal.findings))


def _notes_changed_by(proposal: Proposal) -> set[tuple[str, str]]:
    """Returns each existing note that a proposal edits, other than an index, with the version that it expects."""
    others = (edit for edit in proposal.edits if not isinstance(edit, Create | Point | edits.Unpoint))
    return {(edit.file, getattr(edit, "seen", "")) for edit in others}


def reject(workspace: Workspace, proposal: Proposal) -> None:
    """Rejects a proposal, and remembers its statement so that it is not proposed again."""
    with workspace.db.transaction():
        _require_open(workspace, proposal)
        queue.set_status(workspace.db, proposal, "rejected")
        if proposal.candidate and not (proposal.candidate.revises or proposal.candidate.repeats):
            queue.add_tombstone(workspace.db, proposal.candidate.text, "rejected")
        if proposal.declines:
            queue.add_tombstone(workspace.db, proposal.declines, "forgot")


def acknowledge(workspace: Workspace, proposal: Proposal) -> None:
    """Hides a proposal's findings until their notes are edited."""
    if not proposal.findings:
        raise DreamcheckError(f"proposal {proposal.id} has no finding to acknowledge; reject or defer it")
    with workspace.db.transaction():
        _require_open(workspace, proposal)
        queue.set_status(workspace.db, proposal, "acknowledged")


def prune(workspace: Workspace, proposal: Proposal, batch: str) -> Change:
    """Archives the fact that a finding is about, in place of what was proposed."""
    with transaction(workspace) as tx:
        _require_open(workspace, proposal)
        stored = rewording.fact_of(workspace, proposal)
        planned = edits.archive_edits(workspace.project, stored.note)
        return apply(tx, replace(proposal, edits=planned, forgets=stored.statement, reason="you pruned it"), batch)


def reclassify(workspace: Workspace, proposal: Proposal, batch: str, type: FactType) -> Change:
    """Gives another type to a stored fact, or accepts a new one with it."""
    if proposal.candidate and not proposal.candidate.revises:
        return accept(workspace, replace(proposal, candidate=replace(proposal.candidate, type=type, by="user")), batch)
    with transaction(workspace) as tx:
        _require_open(workspace, proposal)
        stored = rewording.fact_of(workspace, proposal)
        planned: list[edits.Edit] = [edits.Mark(str(stored.path), shared_fields.revision(stored), {"type": type})]
        return apply(tx, replace(proposal, edits=planned, reason=f"you reclassified it as {type}"), batch)


def defer(workspace: Workspace, proposal: Proposal) -> None:
    with workspace.db.transaction():
        _require_open(workspace, proposal)
        queue.set_status(workspace.db, proposal, "deferred", workspace.settings.review.defer_days)
