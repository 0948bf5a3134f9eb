"""Filling in a cycle record. Every figure is counted here, from the files, the queue and the journal."""

from collections import Counter
from pathlib import Path

from dreamcheck.audit import checks
from dreamcheck.changes import external as external_changes
from dreamcheck.changes import journal, proposal, queue
from dreamcheck.changes.edits import Archive
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.clients.claude.loading import injected
from dreamcheck.dream import steps
from dreamcheck.dream.cycle import Cycle, left_waiting
from dreamcheck.dream.record import Budget, External, GlobalInstructions, Health, Proposed, RecordEntry, Uncovered
from dreamcheck.learn import signals
from dreamcheck.notes import index
from dreamcheck.project import Project
from dreamcheck.text import estimate_tokens
from dreamcheck.verify.engine import CheckRun
from dreamcheck.workspace import Workspace

_UNCOVERED = 10  # Of commits, and of other signals.


def _size(project: Project, owner: str) -> tuple[int, int]:
    """Lines and tokens of the user's or the project's instruction files."""
    texts = [injected(item.note.file) for item in project.instructions if item.owner == owner]
    return sum(len(text.splitlines()) for text in texts), sum(map(estimate_tokens, texts))


def measure_before(project: Project, budget: Budget) -> None:
    load = project.index_load
    budget.claude_md.before, budget.claude_md.before_tokens = _size(project, "project")
    budget.index.before_lines, budget.index.before_bytes = load.lines, load.bytes
    budget.index.before_tokens = load.tokens
    budget.recall_facts.before = len(project.store.facts)


def _measure_after(project: Project, budget: Budget) -> None:
    load, limits = project.index_load, project.settings.budget
    own, listing = budget.claude_md, budget.index
    own.after, own.after_tokens = _size(project, "project")
    own.budget_tokens, own.over = limits.claude_md, own.after_tokens > limits.claude_md
    lines, tokens = _size(project, "user")
    budget.global_claude_md = GlobalInstructions(
        bool(lines), lines, tokens, limits.global_claude_md, tokens > limits.global_claude_md
    )
    listing.after_lines, listing.after_bytes, listing.after_tokens = load.lines, load.bytes, load.tokens
    listing.budget_tokens, listing.over = limits.index, load.tokens > limits.index
    listing.cut_lines = len(load.cut)
    budget.recall_facts.after = len(project.store.facts)


def _action(accepted: Proposal) -> str:
    if accepted.kind in (
        proposal.NEW_FACT,
        proposal.PULL,
        proposal.ADOPT,
        proposal.REMOVED,
        proposal.IDENTITY,
        proposal.OBSERVATION,
        proposal.SKILL,
    ):
        return "added"
    if accepted.kind in (proposal.PROMOTE, proposal.DEMOTE, proposal.REFRESH, proposal.SHADOW):
        return "reconciled"
    if accepted.kind in ("orphaned_memory", "broken_index", "index_overflow", "evidence_changed", proposal.REVERIFY):
        return "reconciled"
    return (
        "deleted"
        if not (accepted.candidate or accepted.wording) and any(isinstance(e, Archive) for e in accepted.edits)
        else "corrected"
    )


def _entries(project: Project, decided: Proposal, action: str, reason: str) -> list[RecordEntry]:
    path = Path(decided.files[0])
    in_store = path.is_relative_to(project.memory_dir) or project.is_client_store(path)
    is_loaded = path.name == index.NAME if in_store else project.is_always_loaded(path)
    cited = [item.commit or item.session for item in decided.candidate.evidence] if decided.candidate else []
    entry = RecordEntry(
        action=action,
        tier="always-loaded" if is_loaded else "recall" if in_store else "on-demand",
        store="auto-mem" if in_store else "skills" if decided.kind == proposal.SKILL else "repo",
        scope=steps.scope_of(decided),
        name=decided.name,
        reason=reason,
        citation=next(filter(None, (*cited, *(finding.commit for finding in decided.findings))), ""),
        files=[project.shown(file) for file in decided.files],
    )
    if decided.kind == proposal.PRUNE and action == "deleted":
        names = [edit.path.stem for edit in decided.edits if isinstance(edit, Archive)]
        return [
            RecordEntry(action, "recall", entry.store, entry.scope, name, f"pruned {detail}")
            for name, detail in zip(names, decided.details, strict=True)
        ]
    return [entry]


def external(workspace: Workspace, since: str, checked: CheckRun) -> External:
    done: dict[str, list[str]] = {"added": [], "edited": [], "removed": []}
    for change, step, action in external_changes.changes(workspace.db):
        name = step.path.name
        if change.at > since and action in done and name != index.NAME and name not in done[action]:
            done[action].append(name)
    faulty = {Path(finding.file).name for finding in checked.findings} & {*done["added"], *done["edited"]}
    return External(**done, faulty=sorted(faulty))


def uncovered(workspace: Workspace) -> tuple[list[Uncovered], int]:
    """What this dream read, and made neither a candidate of nor a decision about."""
    states: tuple[signals.State, ...] = ("taken", "passed")
    best = signals.best(workspace.db, states)
    commits, others = ([s for s in best if (s.source == "commit") == wanted][:_UNCOVERED] for wanted in (True, False))
    listed = [
        Uncovered(s.source, s.commit or s.turn or "", s.text.strip().partition("\n")[0][:100])
        for s in (*commits, *others)
    ]
    return listed, len(best)


def complete(workspace: Workspace, cycle: Cycle, checked: CheckRun) -> None:
    project, record, db = workspace.project, cycle.record, workspace.db
    written = [c.proposal for c in journal.changes(db) if c.batch == cycle.id and c.status == "done"]
    concerned = [found for id in dict.fromkeys([*written, *cycle.proposals]) if (found := queue.get(db, id))]
    entries = []
    for found in concerned:
        if found.id in written:
            entries += _entries(project, found, _action(found), found.reason)
        elif found.status == "rejected":
            kept_all = found.kind == proposal.PRUNE
            entries += _entries(
                project, found, "skipped", "you chose to keep them all" if kept_all else "you rejected it"
            )
        elif found.status == "closed" and found.candidate:
            entries += _entries(project, found, "skipped", found.reason)
    record.entries = [*entries, *record.entries]
    waiting = [found for found in queue.with_status(db, *OPEN) if found.id in cycle.proposals]
    record.proposed = [Proposed.of(found) for found in waiting]
    record.pending = len(queue.with_status(db, "pending"))

    candidates = [p.candidate for p in concerned if p.candidate and not p.findings]
    record.verification.confirmed = sum(candidate.checked_by is not None for candidate in candidates)
    record.verification.unverifiable = len(candidates) - record.verification.confirmed
    record.verification.corrected = sum(entry.action == "corrected" for entry in entries)

    record.rigor.phase, record.rigor.applied = "final", cycle.rigor()
    if cycle.rigor() == "HEAVY":
        record.uncovered, record.uncovered_total = uncovered(workspace)
    _measure_after(project, record.budget)
    broken = [finding.text for finding in checked.findings if finding.kind == "broken_index"]
    dangling = [finding.text.strip("[]") for finding in checked.findings if finding.kind == "dangling_link"]
    record.health = Health(
        not broken, broken, list(dict.fromkeys(dangling)), dict(Counter(f.kind for f in checked.findings))
    )
    record.health.left_waiting = [found.id for found in left_waiting(db)]
    record.health.weak_cues = len(list(checks.weak_descriptions(project.store)))
    steps.workflow_metrics(record, concerned, written)
    steps.sharing_metrics(workspace, record, [found for found in concerned if found.id in written])
