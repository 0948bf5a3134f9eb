"""Keeping one fact on the user's word.

Queuing one fact on an agent's word. The user decides it in review.

Archiving one fact.

Where a fact came from, and what holds of it now.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.audit.findings import CheckScope, current_findings
from dreamcheck.changes import edits, gate, journal, queue, review
from dreamcheck.changes.edits import Archive
from dreamcheck.changes.journal import Change
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import FORGET, NORMAL, Candidate, Proposal
from dreamcheck.changes.transaction import transaction
from dreamcheck.errors import DreamcheckError, Refused
from dreamcheck.fleet import scopes
from dreamcheck.fleet.mirrors import MirrorPlanner
from dreamcheck.history import ingest, queries
from dreamcheck.learn import preferences
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Evidence, Fact, FactType
from dreamcheck.notes.store import NoSuchFact, Store
from dreamcheck.project import Project
from dreamcheck.redact import redact
from dreamcheck.verify.engine import verdict
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules import evidence


class Remembered(Struct):
    name: str
    file: str
    type: str
    scope: str
    verdict: str
    checked_by: str | None
    supersedes: list[str]
    change: str
    notices: list[str]


def parse_citation(written: str) -> Evidence:
    match = re.fullmatch(r"(.+):L?(\d+(?:-\d+)?)", written)
    if match is None:
        raise DreamcheckError(f"cite lines as PATH:12 or PATH:12-20, not {written}")
    return Evidence(kind="file", path=match[1], lines=match[2])


def remember(
    text: str,
    *,
    type: str | None = None,
    name: str | None = None,
    description: str | None = None,
    cite: Iterable[str] = (),
    unverified: bool = False,
    scope: str = "project-local",
    stacks: Iterable[str] = (),
    journey: str | None = None,
    layer: str | None = None,
    directory: str | Path = ".",
) -> Remembered:
    """Sends one fact through the gate and stores it. Raises DreamcheckError if the gate refuses it.

    The caller vouches for the fact, unless `unverified` is set. `cite` takes `PATH:LINES` from the repo's root.
    """
    chosen = next((known for known in fact.TYPES if known == (type or preferences.type_of(text))), None)
    if chosen is None:
        raise DreamcheckError(f"the type {type} is none of {', '.join(fact.TYPES)}")
    shared = next((known for known in shared_fields.SHARED if known == scope), None)
    tags = [stacks] if isinstance(stacks, str) else list(stacks)
    if shared is None and (scope != "project-local" or tags):
        raise DreamcheckError(
            f"the scope is project-local, {' or '.join(shared_fields.SHARED)}, and only stack-general takes stacks"
        )
    if layer not in (None, "self", "ego", "shadow"):
        raise DreamcheckError(f"the layer {layer} is none of self, ego, shadow")
    if not text.strip():
        raise DreamcheckError("there is no text to remember")
    candidate = Candidate(
        text=text,
        type=chosen,
        by="user",
        name=(name or "").removesuffix(".md"),
        description=description or "",
        evidence=[parse_citation(written) for written in ([cite] if isinstance(cite, str) else cite)],
        unverified=unverified,
        journey=journey or "",
        layer=layer or "",
    )
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        admitted = gate.admit(workspace, candidate)
        proposal = gate.place(workspace, admitted)
        proposal.id = queue.id_for(workspace, journal.new_id())
        if shared:
            path = workspace.project.memory_dir / f"{proposal.name}.md"
            new = Fact.of(path, edits.draft_edits(workspace.project, proposal.edits).expect(path))
            proposal.edits += scopes.promotion(MirrorPlanner(workspace), new, shared, tags).edits
        change = review.apply(tx, proposal, journal.new_id())
        return Remembered(
            name=proposal.name,
            file=str(workspace.project.memory_dir / f"{proposal.name}.md"),
            type=chosen,
            scope=scope,
            verdict="confirmed" if admitted.checked_by else "unverified",
            checked_by=admitted.checked_by,
            supersedes=[edit.path.stem for edit in proposal.edits if isinstance(edit, Archive)],
            change=change.id,
            notices=workspace.notices,
        )


class Suggested(Struct):
    proposal: str
    name: str
    status: str
    verdict: str
    reason: str
    notices: list[str]


def suggest(directory: Path, text: str, type: FactType, description: str, cite: list[str], user_said: str) -> Suggested:
    with open_workspace(directory, Mode.WRITE) as workspace:
        evidence = [parse_citation(written) for written in cite]
        ingest.catch_up(workspace.project, workspace.db)
        quote = user_said or text.rstrip(".")
        if turn := queries.turn_holding(workspace.db, redact(quote)):
            evidence.append(Evidence(kind="user", turn=turn, quote=quote))
        elif user_said:
            raise Refused("no turn of the user's holds those words; quote them verbatim, or leave user_said out")
        candidate = Candidate(text=text, type=type, by="model", description=description, evidence=evidence)
        with workspace.db.transaction():
            found = gate.propose(workspace, candidate, journal.new_id(), None).proposal
        verdict = "confirmed" if found.candidate and found.candidate.checked_by else "unverified"
        return Suggested(found.id, found.name, found.status, verdict, found.reason, workspace.notices)


class Forgotten(Struct):
    name: str
    archived_as: str
    change: str
    notices: list[str]


def forget(directory: Path, name: str) -> Forgotten:
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        found = workspace.project.store.find(name)
        proposal = Proposal(
            id=queue.id_for(workspace, journal.new_id()),
            kind=FORGET,
            name=found.name,
            reason="you asked to forget it",
            value=NORMAL,
            edits=edits.archive_edits(workspace.project, found.note),
            forgets=found.statement,
        )
        shared = workspace.project.global_store.by_path.get(workspace.project.global_dir / found.path.name)
        if shared and shared_fields.is_mirror(found):
            proposal.edits.append(MirrorPlanner(workspace).hold(shared.path, holds=False))
        change = review.apply(tx, proposal, journal.new_id())
        copy = next(step.path for step in journal.steps(workspace.db, change) if step.before is None)
        return Forgotten(found.name, str(copy), change.id, workspace.notices)


class TestedClaim(Struct):
    text: str
    line: int
    holds: bool


class FactDetails(Struct, kw_only=True):
    name: str
    file: str
    type: str
    description: str
    text: str
    archived: bool
    superseded_by: str | None
    verdict: str
    checked_by: str | None
    session_id: str | None
    written: str
    last_read: str | None
    evidence: list[Evidence]
    claims: list[TestedClaim]
    findings: list[Finding]
    history: list[Change]
    notices: list[str]


def _find(project: Project, name: str) -> Fact:
    """A fact in use, or else one in the archive."""
    try:
        return project.store.find(name, by_prefix=True)
    except NoSuchFact:
        archived = [Fact(note) for path in project.store.archived() if (note := project.read_note(path))]
        return Store(project.memory_dir, None, archived, [], []).find(name, by_prefix=True)


def why(directory: Path, name: str) -> FactDetails:
    with open_workspace(directory, Mode.READ) as workspace:
        project = workspace.project
        found = _find(project, name)
        checked = current_findings(workspace, CheckScope([found.path], depth="notes")).run
        state = verdict(found, checked.findings)
        return FactDetails(
            name=found.name,
            file=str(found.path),
            type=found.type,
            description=found.description,
            text=found.note.body,
            archived=found.path not in project.store.by_path,
            superseded_by=found.get("superseded_by") or None,
            verdict=state,
            checked_by=found.get("checked_by") if state == "confirmed" else None,
            session_id=found.get("originSessionId") or None,
            written=clock.iso(found.written_at),
            last_read=queries.last_uses(workspace.db, project.memory_dir).get(found.name),
            evidence=evidence.relocate_evidence(found, workspace.verifier.view),
            claims=[
                TestedClaim(o.text, o.mention.line, o.state == "holds") for o in checked.outcomes if o.state != "absent"
            ],
            findings=checked.findings,
            history=journal.touching(workspace.db, found.path),
            notices=project.notices,
        )
