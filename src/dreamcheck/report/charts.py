"""The budget over time. Places are percentages, so the chart takes any width while its text keeps its size.

The fleet as a ring of projects around the global store. Places are percentages.
"""

import math
from collections import Counter
from typing import NamedTuple

from dreamcheck.dream.record import Record
from dreamcheck.fleet.stats import Costs, Graph, Node
from dreamcheck.redact import redact
from dreamcheck.report.data import Report

_SERIES = ("index", "project", "user", "budget")


class ChartPoint(NamedTuple):
    when: str
    tokens: dict[str, int]  # By series.
    facts: int


class Chart(NamedTuple):
    points: list[tuple[float, ChartPoint]]
    lines: dict[str, list[tuple[float, float]]]  # Only series that were ever above zero.
    levels: list[tuple[float, int]]
    dates: list[tuple[float, str]]


def _after(record: Record) -> ChartPoint:
    spent = record.budget
    values = (
        spent.index.after_tokens,
        spent.claude_md.after_tokens,
        spent.global_claude_md.tokens,
        spent.index.budget_tokens,
    )
    # Another tool's record can hold any number.
    tokens = {name: min(max(0, value), 10**9) for name, value in zip(_SERIES, values, strict=True)}
    return ChartPoint((record.marker.timestamp or "undated")[:10], tokens, spent.recall_facts.after)


def _now(report: Report) -> ChartPoint:
    status = report.status
    files = {kind: sum(i.tokens for i in status.always_loaded if i.kind == kind) for kind in ("project", "user")}
    return ChartPoint("now", {"index": status.index.tokens, **files, "budget": status.budgets["index"]}, status.facts)


def _step(highest: int) -> int:
    """A round number of which at most five reach above `highest`."""
    unit: int = 10 ** int(math.log10(max(1, highest / 5)))
    return next(unit * times for times in (1, 2, 5, 10, 20) if 5 * unit * times > highest)


def budget_chart(report: Report) -> Chart | None:
    if not report.past.dreams:
        return None
    points = [*(_after(dream.record) for dream in reversed(report.past.dreams)), _now(report)]
    highest = max(max(point.tokens.values()) for point in points)
    step, last = _step(highest), len(points) - 1
    top = (highest // step + 1) * step

    def height(tokens: int) -> float:
        return round(100 - 100 * tokens / top, 2)

    placed = [(round(100 * n / last, 2), point) for n, point in enumerate(points)]
    return Chart(
        placed,
        {
            name: [(x, height(point.tokens[name])) for x, point in placed]
            for name in _SERIES
            if name == "index" or any(point.tokens[name] for point in points)
        },
        [(height(level), level) for level in range(0, top + 1, step)],
        [(placed[n][0], points[n].when) for n in sorted({0, last // 2, last})],
    )


MOST_PROJECTS = 9  # More labels than this collide on a phone.


class GraphNode(NamedTuple):
    name: str
    x: float
    y: float
    radius: float
    node: Node | None  # None for one that is known only from provenance, as on another machine.
    shares: bool

    @property
    def label(self) -> str:
        """Related projects often differ only at one end of their names."""
        name = redact(self.name)
        return name if len(name) <= 12 else f"{name[:6]}…{name[-5:]}"


class GraphEdge(NamedTuple):
    a: GraphNode
    b: GraphNode
    shared: int
    width: float


class FleetGraph(NamedTuple):
    spots: list[GraphNode]
    ties: list[GraphEdge]
    projects: int
    shared: int
    edges_left_out: int


def fleet_graph(costs: Costs, graph: Graph) -> FleetGraph:
    nodes, sharers = {node.node: node for node in costs.nodes}, set(graph.projects)
    # Namesakes are labelled by folder in the costs and by identity in the graph. Each is to be drawn once.
    namesakes = {name.rpartition("@")[0] for name in sharers if "@" in name}
    names = [*graph.projects, *(n for n in nodes if n not in sharers and n.rpartition("@")[0] not in namesakes)]
    strength: Counter[str] = Counter()
    for edge in graph.edges:
        strength.update({edge.a: edge.shared, edge.b: edge.shared})
    names.sort(key=lambda name: (name != costs.trigger, -strength[name], name not in sharers))
    drawn, dearest = names[:MOST_PROJECTS], max([1, *(node.always_loaded_tokens for node in costs.nodes)])

    spots = {}
    for number, name in enumerate(drawn):
        # An odd number of places keeps every tie clear of the centre.
        angle, node = 2 * math.pi * number / max(3, len(drawn) | 1), nodes.get(name)
        radius = 7 + 13 * math.sqrt(node.always_loaded_tokens / dearest) if node else 7
        x, y = round(50 + 36 * math.sin(angle), 1), round(52 - 36 * math.cos(angle), 1)
        spots[name] = GraphNode(name, x, y, round(radius, 1), node, name in sharers)
    edges = [edge for edge in graph.edges if edge.a in spots and edge.b in spots]
    strongest = max([3, *(edge.shared for edge in edges)])
    ties = [GraphEdge(spots[e.a], spots[e.b], e.shared, round(1 + 4 * e.shared / strongest, 1)) for e in edges]
    shared = len(graph.universal) + len(graph.differential)
    return FleetGraph(list(spots.values()), ties, len(names), shared, graph.total_edges - len(ties))
