"""Plans what to do when a stored fact comes up again: it gains the evidence, and a better cue if it did not work."""

from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from dreamcheck import clock
from dreamcheck.changes import plan, proposal
from dreamcheck.changes.edits import Revise
from dreamcheck.changes.proposal import Admitted, Candidate, GateRejection, Proposal
from dreamcheck.notes import fact
from dreamcheck.notes.fact import Evidence, Fact
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.workspace import Workspace

_MAX_ADDED = 3  # Quotes that one repeat adds to a fact's file.


def _repeated(workspace: Workspace, candidate: Candidate) -> Fact | None:
    if candidate.repeats:
        return plan.named_fact(workspace.project, candidate.repeats, "repeats: ")
    is_learned = candidate.by in ("rules", "model")
    if not (is_learned or candidate.triggers) or candidate.target != "memory" or candidate.supersedes:
        return None
    return next((old for old in workspace.project.store.facts if plan.fact_states(candidate.text, old)), None)


def _new_evidence(candidate: Candidate, old: Fact) -> list[Evidence]:
    """Returns one quote from each session that came after the fact was written, and that it does not cite yet."""
    known = {old.get("originSessionId"), *(item.source for item in old.evidence)}
    later = [item for item in candidate.evidence if (clock.parse(item.at) or 0) > old.written_at]
    usable = [item for item in later if item.source not in known and (item.kind == "user" or not old.is_preference)]
    return list({item.source: item for item in sorted(usable, key=lambda item: item.kind == "user")}.values())


def _better_description(candidate: Candidate, old: Fact, was_said_again: bool) -> str:
    """Returns a model's description, or else the rule itself if the index only hints at it."""
    rule = fact.description_for(candidate.text)
    is_hidden = was_said_again and not parse_statement(rule).words <= parse_statement(old.description).words
    description = candidate.description or (rule if is_hidden else "")
    return "" if description == old.description else description


def proposal_for(workspace: Workspace, candidate: Admitted) -> Proposal | None:
    """Returns the proposal to give new evidence, triggers or a description to the fact that a candidate repeats."""
    old = _repeated(workspace, candidate)
    if old is None:
        return None
    added = _new_evidence(candidate, old)[-_MAX_ADDED:]
    cues: dict[str, Any] = {**plan.joined_triggers(old, candidate), **candidate.carried} if candidate.triggers else {}
    cues = {key: value for key, value in cues.items() if value != old.triggers.get(key)}
    if not added and not cues:
        if candidate.repeats:
            raise GateRejection("duplicate", f"already remembered as {old.name}, and no later session is cited")
        return None
    said_at = max((item.at for item in added if item.kind == "user"), default="")
    description = _better_description(candidate, old, bool(said_at))
    fields = cues | {"evidence": to_builtins([*old.evidence, *added])} if added else cues
    planned = [Revise(str(old.path), old.note.file.digest, fields, description)]
    details, has_cue = plan.trigger_details(candidate), bool(description or cues)
    remarks = [f"adds evidence to {old.name}"] if added else []
    if said_at:
        remarks = [f"{old.name} is not working: you had to say it again on {said_at[:10]}"]
        remarks += [] if has_cue else ["a reminder may help: `dreamcheck remember --before-command`"]
    candidate = replace(candidate, repeats=old.name, description=description)
    edits = [*planned, *plan.index_line_edits(workspace, old, description)]
    result = plan.fact_proposal(workspace, candidate, old.name, edits, remarks + details, replaces=has_cue)
    if has_cue:
        return replace(result, details=details)
    return replace(result, kind=proposal.REVERIFY, value=proposal.NORMAL if said_at else proposal.LOW)
