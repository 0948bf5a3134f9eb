"""Puts the user's own words in place of those that a proposal would write."""

from pathlib import Path

from msgspec.structs import replace

from dreamcheck.changes import gate
from dreamcheck.changes.draft import Draft
from dreamcheck.changes.edits import Restate, SetLine
from dreamcheck.changes.proposal import Admitted, Candidate, Proposal
from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import fact
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.restate import identity
from dreamcheck.notes.statements import Statement
from dreamcheck.text import digest
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.tally import tally
from dreamcheck.workspace import Workspace

# Besides a stale claim, the findings that the user can fix by giving a new text.
_REWORDABLE = ("evidence_changed", "date_decayed", "contradiction", "duplicate", "lapsed_reason", "unused")


def require_notes_in_place(proposal: Proposal) -> None:
    for finding in proposal.findings:
        if not Path(finding.file).exists():
            raise Conflict(f"{finding.file}: has been renamed or removed since this was proposed")


def fact_of(workspace: Workspace, proposal: Proposal) -> Fact:
    require_notes_in_place(proposal)
    stored = workspace.project.store.by_path.get(Path(proposal.findings[0].file)) if proposal.findings else None
    if stored is None:
        raise DreamcheckError(f"proposal {proposal.id} is not about one stored fact")
    return stored


def _repair_policy(workspace: Workspace, proposal: Proposal, old: str, new: str) -> gate.Policy:
    """Returns the policy for a repair's new words: what was false before may stay, if they mend something."""
    left = gate.false_claims(workspace, new)
    if not left or all((finding.kind, finding.text) in left for finding in proposal.findings):
        return gate.REWORDING
    return gate.REWORDING._replace(excused=gate.false_claims(workspace, old))


def admitted(workspace: Workspace, proposal: Proposal, edit: Restate) -> Restate:
    """Returns the edit without any secret in its text, or raises GateRejection if it would make a note false."""
    if not edit.text.strip():
        return edit
    old = "\n\n".join(dict.fromkeys(finding.statement for finding in proposal.findings))
    return replace(
        edit, text=gate.admit_text(workspace, edit.text, _repair_policy(workspace, proposal, old, edit.text))
    )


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
    return replace(proposal, edits=[admitted(workspace, proposal, replace(own, text=content.strip())), *others])


def _statement_now(workspace: Workspace, finding: Finding) -> Statement | None:
    """Returns a finding's statement, wherever it has moved in its note."""
    note = workspace.project.read_note(Path(finding.file))
    same = [s for s in note.statements if s.joined == finding.statement] if note else []
    return min(same, key=lambda statement: abs(statement.line - finding.line), default=None)


def reworded(workspace: Workspace, proposal: Proposal, content: str) -> Proposal:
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
    old = fact_of(workspace, proposal)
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
