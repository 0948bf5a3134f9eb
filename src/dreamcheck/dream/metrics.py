"""Fills in a dream's record. Every figure is counted from the files, the queue and the journal, never by a model."""

from collections import Counter
from pathlib import Path

from dreamcheck.audit import checks
from dreamcheck.changes import journal, proposal, queue
from dreamcheck.changes.edits import Archive, Put
from dreamcheck.changes.external import changes as external_changes
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.clients.claude.loading import text_as_loaded
from dreamcheck.dream.cycle import Cycle, left_waiting
from dreamcheck.dream.record import External, Health, ProposalEntry, Record, RecordEntry, SharedEntry, Uncovered
from dreamcheck.fleet import stats
from dreamcheck.learn import episodes, signals
from dreamcheck.notes import index
from dreamcheck.project import Project
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

NO_SKILL = "create nothing"

_MAX_UNCOVERED = 10  # This many commits are listed, and as many other signals.
_MAX_NODES = 20  # The costs of this many projects are listed, and always those of this one.
# The action that the record gives to an accepted proposal, by its kind. Other kinds correct or delete.
_ADDING_KINDS = {"new_fact", "pull", "adopt", "removed", "identity_update", "shadow_observation", "skill"}
_RECONCILING_KINDS = {"promote", "demote", "refresh", "shadow_candidate", "reverify"}
_RECONCILING_FINDINGS = {"orphaned_memory", "broken_index", "index_overflow", "evidence_changed"}


def _instruction_size(project: Project, owner: str) -> tuple[int, int]:
    """Returns the lines and tokens of the user's or the project's instruction files."""
    texts = [text_as_loaded(item.note.file) for item in project.instructions if item.owner == owner]
    return sum(len(text.splitlines()) for text in texts), project.cost.of(owner)


def measure_before(project: Project, record: Record) -> None:
    load, budget = project.index_load, record.budget
    budget.claude_md.before, budget.claude_md.before_tokens = _instruction_size(project, "project")
    budget.index.before_lines, budget.index.before_bytes = load.lines, load.bytes
    budget.index.before_tokens = project.cost.of("index")
    budget.recall_facts.before = len(project.store.facts)


def _measure_after(project: Project, record: Record) -> None:
    load, budget, limits = project.index_load, record.budget, project.settings.budget
    own, user = budget.claude_md, budget.global_claude_md
    own.after, own.after_tokens = _instruction_size(project, "project")
    own.budget_tokens, own.over = limits.claude_md, own.after_tokens > limits.claude_md
    user.lines, user.tokens = _instruction_size(project, "user")
    user.budget_tokens, user.over = limits.global_claude_md, user.tokens > limits.global_claude_md
    user.present = bool(user.lines)
    budget.index.after_lines, budget.index.after_bytes = load.lines, load.bytes
    budget.index.after_tokens = project.cost.of("index")
    budget.index.budget_tokens, budget.index.over = limits.index, budget.index.after_tokens > limits.index
    budget.index.cut_lines = len(load.cut)
    budget.recall_facts.after = len(project.store.facts)


def _action(accepted: Proposal) -> str:
    if accepted.kind in _ADDING_KINDS:
        return "added"
    if accepted.kind in _RECONCILING_KINDS | _RECONCILING_FINDINGS:
        return "reconciled"
    writes_text = accepted.candidate or accepted.wording
    return "deleted" if not writes_text and any(isinstance(e, Archive) for e in accepted.edits) else "corrected"


def _scope_of(decided: Proposal) -> str:
    return next((str(e.metadata.get("scope")) for e in decided.edits if isinstance(e, Put)), "project-local")


def _entries(project: Project, decided: Proposal, action: str, reason: str) -> list[RecordEntry]:
    """Returns the record's entry for a proposal, or one for each fact of an accepted prune."""
    path = Path(decided.files[0])
    if path.is_relative_to(project.memory_dir) or project.is_client_store(path):
        store = "auto-mem"
        tier = "always-loaded" if path.name == index.NAME else "recall"
    else:
        store = "skills" if decided.kind == proposal.SKILL else "repo"
        tier = "always-loaded" if project.is_always_loaded(path) else "on-demand"
    scope = _scope_of(decided)
    if decided.kind == proposal.PRUNE and action == "deleted":
        names = [edit.path.stem for edit in decided.edits if isinstance(edit, Archive)]
        pruned = [(name, text.removeprefix(f"{name}: ")) for name, text in zip(names, decided.details, strict=True)]
        return [RecordEntry(action, "recall", store, scope, name, f"pruned: {why}") for name, why in pruned]
    cited = [item.commit or item.session for item in decided.candidate.evidence] if decided.candidate else []
    cited += [finding.commit or "" for finding in decided.findings]
    files = [project.display_path(file) for file in decided.files]
    return [RecordEntry(action, tier, store, scope, decided.name, reason, next(filter(None, cited), ""), files)]


def external(workspace: Workspace, since: str, run: CheckRun) -> External:
    """Returns which facts other programs have added, edited or removed since a time."""
    names: dict[str, list[str]] = {"added": [], "edited": [], "removed": []}
    for change, step, action, _ in external_changes(workspace.db):
        name = step.path.name
        if change.at > since and action in names and name != index.NAME and name not in names[action]:
            names[action].append(name)
    faulty = {Path(finding.file).name for finding in run.findings} & {*names["added"], *names["edited"]}
    return External(**names, faulty=sorted(faulty))


def episodes_waiting(workspace: Workspace, cycle: Cycle) -> int:
    worth_reading, rest = episodes.count_pending(workspace.db)
    return worth_reading if cycle.was_curated else worth_reading + rest


def uncovered_signals(workspace: Workspace, cycle: Cycle) -> tuple[list[Uncovered], int]:
    """Returns the best signals that a model read, or else the rules, and made nothing of, and how many there are."""
    unused = signals.top_scoring(workspace.db, ["passed"] if cycle.was_curated else ["taken"])
    commits = [signal for signal in unused if signal.source == "commit"]
    others = [signal for signal in unused if signal.source != "commit"]
    listed = [
        Uncovered(signal.source, signal.commit or signal.turn or "", signal.text.strip().partition("\n")[0][:100])
        for signal in commits[:_MAX_UNCOVERED] + others[:_MAX_UNCOVERED]
    ]
    return listed, len(unused)


def _record_skills(cycle: Cycle, proposals: list[Proposal], applied_ids: list[str]) -> None:
    distilled, skills = cycle.record.distill, [item for item in proposals if item.kind == proposal.SKILL]
    distilled.created = [skill.name for skill in skills if skill.id in applied_ids]
    distilled.proposed = [skill.name for skill in skills if skill.status in OPEN or skill.id in applied_ids]
    rejected = [skill.name for skill in skills if skill.status == "rejected"]
    if distilled.created:
        distilled.verdict = f"created {', '.join(distilled.created)}"
    elif rejected:
        distilled.verdict = f"{NO_SKILL}: you declined {', '.join(rejected)}"
    elif not distilled.proposed and any(task.kind == "workflow" and not task.answered for task in cycle.tasks):
        distilled.verdict = "not decided: the workflows wait for the next dream"


def _record_sharing(workspace: Workspace, record: Record, applied: list[Proposal]) -> None:
    shared, facts = record.cross_project, workspace.project.global_store.facts
    shared.global_store_facts = len(facts)
    shared.pulled = [SharedEntry(p.name, _scope_of(p)) for p in applied if p.kind == proposal.PULL]
    shared.promoted = [SharedEntry(p.name, _scope_of(p)) for p in applied if p.kind == proposal.PROMOTE]
    shared.refreshed = sum(p.kind == proposal.REFRESH for p in applied)
    shared.gc_removed = sum(p.kind == proposal.GC for p in applied)
    if facts:
        graph = stats.graph(facts, 0)
        shared.universal, shared.differential = len(graph.universal), len(graph.differential)
        shared.edges = graph.total_edges
        costs = record.network = stats.costs(workspace)
        costs.nodes = [node for rank, node in enumerate(costs.nodes) if node.trigger or rank < _MAX_NODES]


def complete(workspace: Workspace, cycle: Cycle, findings: list[Finding]) -> None:
    """Adds what is known only at the end of a dream: the decisions, the new sizes and the remaining findings."""
    project, record, db = workspace.project, cycle.record, workspace.db
    applied_ids = [c.proposal for c in journal.changes(db) if c.batch == cycle.id and c.status == "done"]
    ids = dict.fromkeys([*applied_ids, *cycle.proposals])
    proposals = list(filter(None, (queue.get(db, id) for id in ids)))
    # A fact that was turned down, and then proposed in other words under its name, counts once.
    standing = {p.name for p in proposals if p.candidate and p.status != "closed"}
    proposals = [p for p in proposals if p.status != "closed" or p.name not in standing]
    entries = []
    for item in proposals:
        if item.id in applied_ids:
            entries += _entries(project, item, _action(item), item.reason)
        elif item.status == "rejected":
            reason = "you chose to keep them all" if item.kind == proposal.PRUNE else "you rejected it"
            entries += _entries(project, item, "skipped", reason)
        elif item.status == "closed" and item.candidate:
            entries += _entries(project, item, "skipped", item.reason)
    record.entries = [*entries, *(entry for entry in record.entries if entry.name not in standing)]
    record.proposed = [ProposalEntry.from_proposal(p) for p in queue.with_status(db, *OPEN) if p.id in cycle.proposals]
    record.pending = len(queue.with_status(db, "pending"))

    candidates = [p.candidate for p in proposals if p.candidate and not p.findings]
    record.verification.confirmed = sum(candidate.checked_by is not None for candidate in candidates)
    record.verification.unverifiable = len(candidates) - record.verification.confirmed
    record.verification.corrected = sum(entry.action == "corrected" for entry in entries)

    record.rigor.phase, record.rigor.applied = "final", cycle.rigor()
    if cycle.rigor() == "HEAVY":
        record.uncovered, record.uncovered_total = uncovered_signals(workspace, cycle)
    record.scope.signals_waiting = episodes_waiting(workspace, cycle)
    _measure_after(project, record)
    broken = [finding.text for finding in findings if finding.kind == "broken_index"]
    dangling = [finding.text.strip("[]") for finding in findings if finding.kind == "dangling_link"]
    by_kind = Counter(finding.kind for finding in findings)
    record.health = Health(not broken, broken, list(dict.fromkeys(dangling)), dict(by_kind))
    record.health.left_waiting = [item.id for item in left_waiting(db)]
    record.health.weak_cues = len(list(checks.weak_descriptions(project.store)))
    _record_skills(cycle, proposals, applied_ids)
    _record_sharing(workspace, record, [item for item in proposals if item.id in applied_ids])
