"""The commands for one fact: `remember`, `forget` and `why`, and the MCP tool that suggests one."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, triggers
from dreamcheck.audit.findings import CheckScope, current_findings
from dreamcheck.audit.summary import Counts, summarize
from dreamcheck.changes import edits, gate, guards, journal, queue, review
from dreamcheck.changes.edits import Archive, Create, Revise
from dreamcheck.changes.journal import Change
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import FORGET, NORMAL, Candidate, Proposal
from dreamcheck.changes.transaction import transaction
from dreamcheck.db import deliveries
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
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.tally import tally


class Remembered(Struct):
    """A fact that was stored, and the id of the change that undoes it."""

    name: str
    file: str
    type: str
    scope: str
    verdict: str
    checked_by: str | None
    supersedes: list[str]
    change: str
    notices: list[str]
    guard: bool = False


def _parse_citation(written: str) -> Evidence:
    match = re.fullmatch(r"(.+):L?(\d+(?:-\d+)?)", written)
    if match is None:
        raise DreamcheckError(f"cite lines as PATH:12 or PATH:12-20, not {written}")
    return Evidence(kind="file", path=match[1], lines=match[2])


def _listed(items: Iterable[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)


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
    before_command: Iterable[str] = (),
    before_edit: Iterable[str] = (),
    guard: bool = False,
    directory: str | Path = ".",
) -> Remembered:
    """Checks one fact and stores it. Raises DreamcheckError if the gate rejects it.

    The caller vouches for the fact, unless `unverified` is set. `cite` takes `PATH:LINES` from the repo's root.
    With `guard`, the user is asked before each of the commands and edits, in this project on this machine.
    """
    fact_type = next((known for known in fact.TYPES if known == (type or preferences.likely_type(text))), None)
    if fact_type is None:
        raise DreamcheckError(f"unknown type: {type}; use one of {', '.join(fact.TYPES)}")
    shared_scope = next((known for known in shared_fields.SHARED if known == scope), None)
    tags = _listed(stacks)
    if shared_scope is None and (scope != "project-local" or tags):
        shared = " or ".join(shared_fields.SHARED)
        raise DreamcheckError(f"the scope is project-local, {shared}, and only stack-general takes stacks")
    if layer not in (None, "self", "ego", "shadow"):
        raise DreamcheckError(f"unknown layer: {layer}; use self, ego or shadow")
    if not text.strip():
        raise DreamcheckError("there is no text to remember")
    candidate = Candidate(
        text=text,
        type=fact_type,
        by="user",
        name=(name or "").removesuffix(".md"),
        description=description or "",
        evidence=[_parse_citation(written) for written in _listed(cite)],
        unverified=unverified,
        journey=journey or "",
        layer=layer or "",
        before_command=_listed(before_command),
        before_edit=_listed(before_edit),
        carried={"guard": guards.new_id()} if guard else {},
    )
    if guard and not candidate.triggers:
        raise DreamcheckError("a guard needs --before-command or --before-edit")
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        admitted = gate.admit(workspace, candidate)
        proposal = gate.place(workspace, admitted)
        proposal.id = queue.id_for(workspace, journal.new_id())
        path = next(edit.path for edit in reversed(proposal.edits) if isinstance(edit, Create | Revise))
        new = Fact.from_file(path, edits.draft_edits(workspace.project, proposal.edits).expect(path))
        if guard:
            old = workspace.project.store.by_path.get(path)
            if old and guards.covered(workspace.db, old) == new.triggers:
                raise Refused(f"{old.name} is that guard already")
            guards.add(workspace, new, admitted.text)  # It does nothing until the note is written.
        if shared_scope:
            proposal.edits += scopes.promotion(MirrorPlanner(workspace), new, shared_scope, tags).edits
        change = review.apply(tx, proposal, journal.new_id())
        return Remembered(
            name=proposal.name,
            file=str(path),
            type=fact_type,
            scope=scope,
            verdict="confirmed" if admitted.checked_by else "unverified",
            checked_by=admitted.checked_by,
            supersedes=[edit.path.stem for edit in proposal.edits if isinstance(edit, Archive)],
            change=change.id,
            guard=guard,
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
    """Queues a fact that an agent proposes. The user decides it in review."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        cited = [_parse_citation(written) for written in cite]
        ingest.catch_up(workspace.project, workspace.db)
        quote = user_said or text.rstrip(".")
        if turn := queries.latest_turn_containing(workspace.db, redact(quote)):
            cited.append(Evidence(kind="user", turn=turn, quote=quote))
        elif user_said:
            raise Refused("the user did not say those words in this project; quote them exactly, or omit user_said")
        candidate = Candidate(text=text, type=type, by="model", description=description, evidence=cited)
        with workspace.db.transaction():
            proposal, _ = gate.propose(workspace, candidate, journal.new_id(), None)
        verdict = "confirmed" if proposal.candidate and proposal.candidate.checked_by else "unverified"
        return Suggested(proposal.id, proposal.name, proposal.status, verdict, proposal.reason, workspace.notices)


class Forgotten(Struct):
    name: str
    archived_as: str
    change: str
    notices: list[str]


def forget(directory: Path, name: str) -> Forgotten:
    """Archives a fact, and keeps it from being learned again."""
    with open_workspace(directory, Mode.WRITE) as workspace, transaction(workspace) as tx:
        stored = workspace.project.store.find(name)
        proposal = Proposal(
            id=queue.id_for(workspace, journal.new_id()),
            kind=FORGET,
            name=stored.name,
            reason="you asked to forget it",
            value=NORMAL,
            edits=edits.archive_edits(workspace.project, stored.note),
            forgets=stored.statement,
        )
        shared = workspace.project.global_store.by_path.get(workspace.project.global_dir / stored.path.name)
        if shared and shared_fields.is_mirror(stored):
            proposal.edits.append(MirrorPlanner(workspace).holder_edit(shared.path, holds=False))
        change = review.apply(tx, proposal, journal.new_id())
        copy = next(step.path for step in journal.steps(workspace.db, change) if step.before is None)
        return Forgotten(stored.name, str(copy), change.id, workspace.notices)


class ListedFact(Struct):
    name: str
    file: str
    type: str
    description: str
    state: str  # false, suspect, unchecked or checked, after its worst statement; or shared, preference or no claim.
    counts: Counts


class FactList(Struct):
    facts: list[ListedFact]  # The worst come first.
    notices: list[str]


def _state(stored: Fact, counts: Counts) -> str:
    for state in ("false", "suspect", "unchecked", "checked"):
        if getattr(counts, state):
            return state
    if shared_fields.is_mirror(stored):
        return "shared"
    return "preference" if stored.is_preference else "no claim"


def list_facts(directory: Path) -> FactList:
    """Returns the project's facts, each with what a check finds of its statements."""
    with open_workspace(directory, Mode.READ) as workspace:
        by_path, rows = workspace.project.store.by_path, []
        for note in summarize(workspace, current_findings(workspace, CheckScope())).notes:
            if stored := by_path.get(note.path):
                about, state = stored.description or stored.statement, _state(stored, note.counts)
                rows.append(ListedFact(stored.name, str(stored.path), stored.type, about, state, note.counts))
        rows.sort(key=lambda row: (-row.counts.false, -row.counts.suspect, not row.counts.unchecked, row.name))
        return FactList(rows, workspace.notices)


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
    before_command: list[str]
    before_edit: list[str]
    guard: triggers.Triggers  # Those commands and globs before which the user is asked.
    delivered: int  # How often a hook has given it to an agent.
    guard_fired: int
    evidence: list[Evidence]
    statements: int
    false_statements: list[str]
    claims: list[TestedClaim]
    findings: list[Finding]
    history: list[Change]
    notices: list[str]


def _find(project: Project, name: str) -> Fact:
    """Returns the fact with this name, from the store or else from its archive."""
    try:
        return project.store.find(name, by_prefix=True)
    except NoSuchFact:
        archived = [Fact(note) for path in project.store.archived() if (note := project.read_note(path))]
        return Store(project.memory_dir, None, archived, [], []).find(name, by_prefix=True)


def why(directory: Path, name: str) -> FactDetails:
    """Returns where a fact came from, and what code finds of it now."""
    with open_workspace(directory, Mode.READ) as workspace:
        project = workspace.project
        stored = _find(project, name)
        run = current_findings(workspace, CheckScope([stored.path], depth="notes")).run
        state = workspace.verifier.verdict(stored, run.findings)
        statements = tally(stored.note, [finding for finding in run.findings if not finding.branch_only])
        return FactDetails(
            name=stored.name,
            file=str(stored.path),
            type=stored.type,
            description=stored.description,
            text=stored.note.body,
            archived=stored.path not in project.store.by_path,
            superseded_by=stored.get("superseded_by") or None,
            verdict=state,
            checked_by=stored.get("checked_by") if state == "confirmed" else None,
            session_id=stored.get("originSessionId") or None,
            written=clock.iso(stored.written_at),
            last_read=queries.last_uses(workspace.db, project.memory_dir).get(stored.name),
            before_command=stored.triggers.get(triggers.COMMAND, []),
            before_edit=stored.triggers.get(triggers.EDIT, []),
            guard=guards.covered(workspace.db, stored),
            delivered=deliveries.counts(deliveries.GIVEN).get(str(stored.path), 0),
            guard_fired=deliveries.counts(deliveries.FIRED).get(str(stored.path), 0),
            evidence=evidence.relocate_evidence(stored, workspace.verifier.view),
            statements=statements.total,
            false_statements=[statement.joined for statement in statements.false],
            claims=[TestedClaim(o.text, o.mention.line, o.state == "holds") for o in run.claims if o.is_decided],
            findings=run.findings,
            history=journal.touching(workspace.db, stored.path),
            notices=project.notices,
        )
