"""A proposal in the user's own words."""

from pathlib import Path

from msgspec.structs import replace

from dreamcheck.changes import gate
from dreamcheck.changes.context import Context
from dreamcheck.changes.draft import Draft
from dreamcheck.changes.edits import SetLine
from dreamcheck.changes.proposal import Candidate, Proposal
from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import fact
from dreamcheck.notes.textfile import digest
from dreamcheck.verify import quotes

_REWORDABLE = ("evidence_changed", "date_decayed", "contradiction", "duplicate", "lapsed_reason", "unused")


def current_text(context: Context, proposal: Proposal) -> str | None:
    """The text that `content` would replace, or None if the proposal has no one text."""
    if proposal.candidate:
        return proposal.candidate.text
    if proposal.wording:
        return proposal.wording
    found = next((f for f in proposal.findings if f.is_stale or f.kind in _REWORDABLE), None)
    note = context.project.read_note(Path(found.file)) if found else None
    if found is None or note is None:
        return None
    text = note.body if note.path in context.project.store.by_path else "".join(note.lines[found.line - 1 : found.line])
    for old, new in {finding.text: finding.rewrite for finding in proposal.findings if finding.rewrite}.items():
        text = text.replace(old, new)
    return text


def reworded(context: Context, proposal: Proposal, content: str) -> Proposal:
    if current_text(context, proposal) is None:
        raise DreamcheckError(f"proposal {proposal.id} has no text that --content could replace")
    if proposal.wording:
        text = gate.screened_text(context, content)
        if not proposal.is_global:
            gate.require_true(context, text)
        planned = [edit.reworded(proposal.wording, text) for edit in proposal.edits]
        return replace(proposal, edits=planned, wording=text, needs_wording=False)
    if proposal.candidate:
        # Evidence for the old words is kept as the origin. It was checked then, and may be gone now.
        draft = replace(proposal.candidate, text=content, by="user", description="", title="", name="", evidence=[])
        candidate = replace(gate.screen(context, draft), evidence=proposal.candidate.evidence)
        fresh = gate.place(context, candidate, proposal.rigor)
    elif Path(proposal.findings[0].file) in context.project.store.by_path:
        fresh = gate.place(context, _new_wording(context, proposal, content))
    else:
        fresh = _new_line(context, proposal, content)
    return replace(
        fresh,
        id=proposal.id,
        kind=proposal.kind,
        cycle=proposal.cycle,
        rigor=proposal.rigor,
        findings=proposal.findings,
    )


def _new_wording(context: Context, proposal: Proposal, content: str) -> Candidate:
    old = context.project.store.by_path[Path(proposal.findings[0].file)]
    # The cue is kept unless it only repeated the old words, or is itself what went stale.
    outdated = any(f.line <= old.note.header.end and f.is_stale for f in proposal.findings)
    keeps_cue = not outdated and old.description != fact.cue_for(old.statement)
    candidate = Candidate(
        text=content,
        type=next((kind for kind in fact.TYPES if kind == old.type), "project"),
        by="user",
        description=old.description if keeps_cue else fact.cue_for(content),
        revises=str(old.path),
    )
    cited = [
        now for item in old.evidence if item.kind == "file" and (now := quotes.refreshed(item, context.verifier.world))
    ]
    return replace(gate.screen(context, candidate), evidence=cited)


def _new_line(context: Context, proposal: Proposal, content: str) -> Proposal:
    found = proposal.findings[0]
    if "\n" in content.strip("\n"):
        raise DreamcheckError(f"{found.file} takes single-line edits, and --content has several lines")
    text = content[: len(content) - len(content.lstrip(" \t"))] + gate.cleaned(context, content)
    gate.require_true(context, text.strip())
    line = "".join(Draft(context.project).expect(Path(found.file)).lines[found.line - 1 : found.line])
    if found.text[:20] not in line:
        raise Conflict(f"{found.file}: line {found.line} has changed since this was proposed")
    return replace(proposal, edits=[SetLine(found.file, found.line, digest(line), text if text.strip() else "")])
