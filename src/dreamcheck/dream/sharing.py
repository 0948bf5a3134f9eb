"""The fleet's part in a dream."""

from dreamcheck.changes import proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Put
from dreamcheck.changes.proposal import Proposal
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.record import Record, Shared
from dreamcheck.fleet import identity, network, scopes
from dreamcheck.fleet.mirrors import Standing

KINDS = (
    proposal.PULL,
    proposal.REFRESH,
    proposal.CONFLICT,
    proposal.GC,
    proposal.PROMOTE,
    proposal.DEMOTE,
    proposal.ADOPT,
)
_RECORDED_NODES = 20


def propose(context: Context, cycle: Cycle) -> None:
    standing = Standing(context)
    orphans = standing.orphans()
    if cycle.rigor() == "LIGHT":  # What a heavier dream has offered stays.
        orphans = [found for found in orphans if queue.get(context.db, found.id)]
    current = [*identity.stranded(context), *standing.pulls, *orphans]
    current += [*scopes.promotions(standing), *scopes.demotions(standing)]
    cycle.replace_kinds(context.db, KINDS, current)
    held = [item for item in standing.held if item.cause not in ("known", "declined")]
    cycle.record.cross_project.held = len(held)
    for item in held:
        context.notices.add(f"held back the shared fact {item.name}: {item.reason}")


def offer_orphans(context: Context, cycle: Cycle) -> None:
    """The one part of `propose` that depends on the rigor, for a dream that has grown past LIGHT."""
    for found in Standing(context).orphans():
        cycle.offer(context.db, found)


def scope_of(decided: Proposal) -> str:
    return next((str(e.metadata.get("scope")) for e in decided.edits if isinstance(e, Put)), "project-local")


def tally(context: Context, record: Record, written: list[Proposal]) -> None:
    shared, facts = record.cross_project, context.project.global_store.facts
    shared.global_store_facts = len(facts)
    shared.pulled, shared.promoted = (
        [Shared(found.name, scope_of(found)) for found in written if found.kind == kind]
        for kind in (proposal.PULL, proposal.PROMOTE)
    )
    shared.refreshed, shared.gc_removed = (
        sum(found.kind == kind for found in written) for kind in (proposal.REFRESH, proposal.GC)
    )
    if facts:
        graph = network.graph(facts, 0)
        shared.universal, shared.differential = len(graph.universal), len(graph.differential)
        shared.edges = graph.total_edges
        record.network = network.costs(context)
        nodes = record.network.nodes
        record.network.nodes = [node for n, node in enumerate(nodes) if node.trigger or n < _RECORDED_NODES]
