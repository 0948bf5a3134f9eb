"""The fleet's part in a dream.

The part of a dream that may package a recurring workflow as a skill. One such proposal waits at a time.
"""

from dreamcheck.changes import proposal, queue
from dreamcheck.changes.edits import Put
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.record import Distilled, Record, SharedEntry, TopChain, TopTemplate
from dreamcheck.fleet import projects, scopes, stats
from dreamcheck.fleet.mirrors import MirrorPlanner
from dreamcheck.workflows import api as workflows_api
from dreamcheck.workflows import counts, skills
from dreamcheck.workflows.api import Weighed
from dreamcheck.workflows.counts import WorkflowScan
from dreamcheck.workflows.skills import Coverage
from dreamcheck.workspace import Workspace

SHARING_KINDS = (
    proposal.PULL,
    proposal.REFRESH,
    proposal.CONFLICT,
    proposal.GC,
    proposal.PROMOTE,
    proposal.DEMOTE,
    proposal.ADOPT,
)
_RECORDED_NODES = 20


def sharing_proposals(workspace: Workspace, cycle: Cycle) -> None:
    standing = MirrorPlanner(workspace)
    orphans = standing.orphans()
    if cycle.rigor() == "LIGHT":  # What a heavier dream has offered stays.
        orphans = [found for found in orphans if queue.get(workspace.db, found.id)]
    current = [*projects.moved_stores(workspace), *standing.pulls, *orphans]
    current += [*scopes.promotions(standing), *scopes.demotions(standing)]
    cycle.replace_kinds(workspace.db, SHARING_KINDS, current)
    held = [item for item in standing.held if item.cause not in ("known", "declined")]
    cycle.record.cross_project.held = len(held)
    for item in held:
        workspace.notices.add(f"held back the shared fact {item.name}: {item.reason}")


def offer_orphans(workspace: Workspace, cycle: Cycle) -> None:
    """The one part of `propose` that depends on the rigor, for a dream that has grown past LIGHT."""
    for found in MirrorPlanner(workspace).orphans():
        cycle.offer(workspace.db, found)


def scope_of(decided: Proposal) -> str:
    return next((str(e.metadata.get("scope")) for e in decided.edits if isinstance(e, Put)), "project-local")


def sharing_metrics(workspace: Workspace, record: Record, written: list[Proposal]) -> None:
    shared, facts = record.cross_project, workspace.project.global_store.facts
    shared.global_store_facts = len(facts)
    shared.pulled, shared.promoted = (
        [SharedEntry(found.name, scope_of(found)) for found in written if found.kind == kind]
        for kind in (proposal.PULL, proposal.PROMOTE)
    )
    shared.refreshed, shared.gc_removed = (
        sum(found.kind == kind for found in written) for kind in (proposal.REFRESH, proposal.GC)
    )
    if facts:
        graph = stats.graph(facts, 0)
        shared.universal, shared.differential = len(graph.universal), len(graph.differential)
        shared.edges = graph.total_edges
        record.network = stats.costs(workspace)
        nodes = record.network.nodes
        record.network.nodes = [node for n, node in enumerate(nodes) if node.trigger or n < _RECORDED_NODES]


NOTHING = "create nothing"

_RECORDED_TEMPLATES, _RECORDED_CHAINS = 12, 8


def scan_workflows(workspace: Workspace) -> WorkflowScan:
    return counts.scan(workspace.db, workspace.settings.distill.window_days)


def skill_proposal(workspace: Workspace, cycle: Cycle, found: WorkflowScan) -> None:
    record = cycle.record.distill = Distilled(
        sessions=found.sessions,
        commands=found.commands,
        n_recurring=len(found.recurring),
        n_chains=len(found.chains),
        window=found.window,
        secrets_omitted=found.secrets_omitted,
        top=[TopTemplate(w.steps[0], w.count, w.days) for w in found.recurring[:_RECORDED_TEMPLATES]],
        top_chains=[TopChain(list(w.steps), w.count, w.days) for w in found.chains[:_RECORDED_CHAINS]],
    )
    for waiting in workflows_api.waiting(workspace):
        if cover := Coverage(workspace).of(tuple(waiting.steps)):
            queue.set_status(workspace.db, waiting, "closed")
            cycle.skip(waiting.name, f"is now covered by {cover}")
        else:
            record.verdict = f"{waiting.name} still waits for review"
            return
    weighed = workflows_api.weigh(workspace, found)
    if best := next((item for item in weighed if not item.obstacle and not item.doubt), None):
        offer_skill(workspace, cycle, skills.propose(workspace, best.workflow, best.usages[0]))
    else:
        record.verdict = f"{NOTHING}: {_why_not(weighed)}"


def _why_not(weighed: list[Weighed]) -> str:
    if not weighed:
        return "no command recurs across days"
    top = weighed[0]
    return f"{top.workflow.title} {top.obstacle or f'needs a model to judge it, as {top.doubt}'}"


def offer_skill(workspace: Workspace, cycle: Cycle, made: Proposal) -> None:
    made.cycle = cycle.id
    for other in workflows_api.waiting(workspace):
        if other.id != made.id:
            queue.set_status(workspace.db, other, "closed")
    queue.offer(workspace.db, made)
    cycle.adopt(made)
    cycle.record.distill.verdict = f"proposed {made.name}: {made.reason}"


def workflow_metrics(record: Record, concerned: list[Proposal], written: list[str]) -> None:
    """Brings the disposition up to date with what the user decided during the dream."""
    distilled = record.distill
    ours = [found for found in concerned if found.kind == proposal.SKILL]
    distilled.created = [found.name for found in ours if found.id in written]
    distilled.proposed = [found.name for found in ours if found.status in OPEN or found.id in written]
    if distilled.created:
        distilled.verdict = f"created {', '.join(distilled.created)}"
    elif rejected := [found.name for found in ours if found.status == "rejected"]:
        distilled.verdict = f"{NOTHING}: you declined {', '.join(rejected)}"
