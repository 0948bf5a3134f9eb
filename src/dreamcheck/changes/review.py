"""The decisions on a proposal: accept it (as it is or reworded), reject it, acknowledge it or defer it."""

from pathlib import Path
from typing import TypeGuard

from msgspec.structs import replace

from dreamcheck import progress, system
from dreamcheck.changes import edits, external, gate, journal, queue
from dreamcheck.changes.draft import Draft, TokenCost, cost_of
from dreamcheck.changes.edits import Create, Point, Restate, SetLine
from dreamcheck.changes.journal import Change
from dreamcheck.changes.proposal import OPEN, SYNC, Admitted, Candidate, GateRejection, Proposal, basis_of
from dreamcheck.changes.transaction import Transaction, transaction
from dreamcheck.db import projects
from dreamcheck.errors import Conflict, DreamcheckError, Refused
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Fact, FactType
from dreamcheck.notes.restate import identity
from dreamcheck.notes.statements import Statement
from dreamcheck.text import digest
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.tally import tally
from dreamcheck.workspace import Workspace

_Claim = tuple[str, str | None]  # A finding's id, and the words that would mend it.

# Besides a stale claim, the findings that the user can fix by giving a new text.
_REWORDABLE = ("evidence_changed", "date_decayed", "contradiction", "duplicate", "lapsed_reason", "unused")

# It is always the same, so that `fix` can withdraw it once a later repair has made room.
INDEX_IS_CUT = "a repair pushed an index line past the client's cut-off; `dreamcheck fix` makes room"


def _require_open(workspace: Workspace, proposal: Proposal) -> None:
    """Raises Refused if the proposal has been decided, perhaps by another process since it was read."""
    status = (queue.get(workspace.db, proposal.id) or proposal).status
    if status not in OPEN:
        raise Refused(f"proposal {proposal.id} is already {status}")


def _require_notes_in_place(proposal: Proposal) -> None:
    for finding in proposal.findings:
        if not Path(finding.file).exists():
            raise Conflict(f"{finding.file}: has been renamed or removed since this was proposed")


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
    _require_notes_in_place(proposal)
    final = _rechecked(workspace, proposal, found) if content is None else _reworded(workspace, proposal, content)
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
                workspace.notices.add(detail)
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
        planned = [_admitted(workspace, proposal, e) if _brings_words(e, proposal) else e for e in proposal.edits]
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


def _repair_policy(workspace: Workspace, proposal: Proposal, old: str, new: str) -> gate.Policy:
    """Returns the policy for a repair's new words: what was false before may stay, if they mend something."""

    def false_claims(text: str) -> set[tuple[str, str]]:
        return {(result.kind, result.text) for result in workspace.verifier.check_text(text) if result.state == "false"}

    left = false_claims(new)
    if not left or all((finding.kind, finding.text) in left for finding in proposal.findings):
        return gate.REWORDING
    return gate.REWORDING._replace(excused=false_claims(old))


def _admitted(workspace: Workspace, proposal: Proposal, edit: Restate) -> Restate:
    """Returns the edit without any secret in its text, or raises GateRejection if it would make a note false."""
    if not edit.text.strip():
        return edit
    old = "\n\n".join(dict.fromkeys(finding.statement for finding in proposal.findings))
    return replace(
        edit, text=gate.admit_text(workspace, edit.text, _repair_policy(workspace, proposal, old, edit.text))
    )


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


def _fact_of(workspace: Workspace, proposal: Proposal) -> Fact:
    _require_notes_in_place(proposal)
    stored = workspace.project.store.by_path.get(Path(proposal.findings[0].file)) if proposal.findings else None
    if stored is None:
        raise DreamcheckError(f"proposal {proposal.id} is not about one stored fact")
    return stored


def prune(workspace: Workspace, proposal: Proposal, batch: str) -> Change:
    """Archives the fact that a finding is about, in place of what was proposed."""
    with transaction(workspace) as tx:
        _require_open(workspace, proposal)
        stored = _fact_of(workspace, proposal)
        planned = edits.archive_edits(workspace.project, stored.note)
        return apply(tx, replace(proposal, edits=planned, forgets=stored.statement, reason="you pruned it"), batch)


def reclassify(workspace: Workspace, proposal: Proposal, batch: str, type: FactType) -> Change:
    """Gives another type to a stored fact, or accepts a new one with it."""
    if proposal.candidate and not proposal.candidate.revises:
        return accept(workspace, replace(proposal, candidate=replace(proposal.candidate, type=type, by="user")), batch)
    with transaction(workspace) as tx:
        _require_open(workspace, proposal)
        stored = _fact_of(workspace, proposal)
        planned: list[edits.Edit] = [edits.Mark(str(stored.path), shared_fields.revision(stored), {"type": type})]
        return apply(tx, replace(proposal, edits=planned, reason=f"you reclassified it as {type}"), batch)


def defer(workspace: Workspace, proposal: Proposal) -> None:
    with workspace.db.transaction():
        _require_open(workspace, proposal)
        queue.set_status(workspace.db, proposal, "deferred", workspace.settings.review.defer_days)


def current_text(workspace: Workspace, proposal: Proposal) -> str | None:
    """Returns the text that the user can replace with their own, or None if the proposal has none."""
    if proposal.candidate:
        return proposal.candidate.text
    if proposal.wording:
        return proposal.wording
    problem = next((f for f in proposal.findings if f.is_stale or f.kind in _REWORDABLE), None)
    note = workspace.project.read_note(Path(problem.file)) if problem else None
    if problem is None or note is None:
        return None
    is_fact = note.path in workspace.project.store.by_path
    text = note.body if is_fact else "".join(note.lines[problem.line - 1 : problem.line])
    if _is_about_one_statement(workspace, proposal):
        statement = _statement_now(workspace, problem)
        text = problem.correction or (statement.text if statement else problem.statement)
    for old, new in {finding.text: finding.rewrite for finding in proposal.findings if finding.rewrite}.items():
        text = text.replace(old, new)
    return text


def _is_about_one_statement(workspace: Workspace, proposal: Proposal) -> bool:
    """Tells whether the user's text takes the place of one statement. That of a whole fact goes through the gate."""
    first = proposal.findings[0]
    stored = workspace.project.store.by_path.get(Path(first.file))
    if not first.statement or (stored and len(tally(stored.note, []).others) <= 1):
        return False
    if any(isinstance(edit, Restate) for edit in proposal.edits):
        return True
    return all(f.statement == first.statement for f in proposal.findings if f.file == first.file)


def _new_statement(workspace: Workspace, proposal: Proposal, content: str) -> Proposal:
    """Returns the proposal with the user's text for its statement. Its edits of the description and index stay."""
    first = proposal.findings[0]
    is_one_line = "\n" not in (current_text(workspace, proposal) or "")
    if is_one_line and Path(first.file) not in workspace.project.store.by_path:
        _require_one_line(first.file, content)
    planned = proposal.edits
    if planned and isinstance(planned[0], Restate):
        own, others = planned[0], planned[1:]
    elif statement := _statement_now(workspace, first):
        own = Restate(first.file, statement.line, digest(identity(statement)), "")
        others = [edit for edit in planned if edit.file != first.file]
    else:
        raise Conflict(f"{first.file}: line {first.line} has changed since this was proposed")
    return replace(proposal, edits=[_admitted(workspace, proposal, replace(own, text=content.strip())), *others])


def _statement_now(workspace: Workspace, finding: Finding) -> Statement | None:
    """Returns a finding's statement, wherever it has moved in its note."""
    note = workspace.project.read_note(Path(finding.file))
    same = [s for s in note.statements if s.joined == finding.statement] if note else []
    return min(same, key=lambda statement: abs(statement.line - finding.line), default=None)


def _reworded(workspace: Workspace, proposal: Proposal, content: str) -> Proposal:
    """Returns the proposal with the user's text in place of its own. That text passes the gate."""
    if current_text(workspace, proposal) is None:
        raise DreamcheckError(f"proposal {proposal.id} has no text that --content could replace")
    if proposal.wording:
        policy = gate.GLOBAL if proposal.is_global else _repair_policy(workspace, proposal, proposal.wording, content)
        text = gate.admit_text(workspace, content, policy)
        planned = [edit.reworded(proposal.wording, text) for edit in proposal.edits]
        return replace(proposal, edits=planned, wording=text, needs_wording=False)
    if proposal.candidate:
        # Evidence for the old words is kept as the origin. It was checked then, and may be gone now.
        new_words = replace(proposal.candidate, text=content, by="user", description="", title="", name="", evidence=[])
        candidate = replace(gate.admit(workspace, new_words), evidence=proposal.candidate.evidence)
        updated = gate.place(workspace, candidate, proposal.rigor)
    elif _is_about_one_statement(workspace, proposal):
        updated = _new_statement(workspace, proposal, content)
    elif Path(proposal.findings[0].file) in workspace.project.store.by_path:
        updated = gate.place(workspace, _new_wording(workspace, proposal, content))
    else:
        updated = _new_line(workspace, proposal, content)
    kept = {name: getattr(proposal, name) for name in ("id", "kind", "cycle", "rigor", "findings")}
    return replace(updated, **kept)


def _new_wording(workspace: Workspace, proposal: Proposal, content: str) -> Admitted:
    """Admits the user's new text for the stored fact that a finding is about."""
    old = _fact_of(workspace, proposal)
    old_lines = len(old.note.body.strip().splitlines())
    if old_lines > 2 * len(content.splitlines()) + 2:  # The user may have meant to replace only the stale line.
        workspace.notices.add(f"your text takes the place of all {old_lines} lines of {old.name}")
    # The description is kept unless it only repeated the old words, or is itself what went stale.
    outdated = any(f.line <= old.note.frontmatter.end and f.is_stale for f in proposal.findings)
    keeps_description = not outdated and old.description != fact.description_for(old.statement)
    candidate = Candidate(
        text=content,
        type=next((kind for kind in fact.TYPES if kind == old.type), "project"),
        by="user",
        description=old.description if keeps_description else fact.description_for(content),
        revises=str(old.path),
    )
    cited = (evidence.closest_match(item, workspace.verifier.view) for item in old.evidence if item.kind == "file")
    excused = _repair_policy(workspace, proposal, old.note.body, content).excused
    return replace(gate.admit(workspace, candidate, excused), evidence=list(filter(None, cited)))


def _require_one_line(file: str, content: str) -> None:
    if "\n" in content.strip("\n"):
        raise DreamcheckError(f"{file} takes single-line edits, and --content has several lines")


def _new_line(workspace: Workspace, proposal: Proposal, content: str) -> Proposal:
    """Returns the proposal to replace the line of a finding in a note that is not a fact. An empty text removes it."""
    finding = proposal.findings[0]
    _require_one_line(finding.file, content)
    text = content[: len(content) - len(content.lstrip(" \t"))] + gate.cleaned(workspace, content)
    line = "".join(Draft(workspace.project).expect(Path(finding.file)).lines[finding.line - 1 : finding.line])
    if finding.text[:20] not in line:
        raise Conflict(f"{finding.file}: line {finding.line} has changed since this was proposed")
    policy = _repair_policy(workspace, proposal, line.strip(), text.strip())
    gate.require_true(workspace.verifier.check_text(text.strip()), policy)
    return replace(proposal, edits=[SetLine(finding.file, finding.line, digest(line), text if text.strip() else "")])
