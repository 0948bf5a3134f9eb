"""Lays out the report's two drawings: the budget over time, and the ring of projects that share facts.

Positions are percentages, so a drawing takes any width while its text keeps its size.
"""

import math
from collections import Counter
from typing import NamedTuple

from dreamcheck.dream.record import Record
from dreamcheck.fleet.stats import Costs, Graph, Node
from dreamcheck.redact import redact
from dreamcheck.report.data import Report

_SERIES = ("index", "project", "user", "budget")
_MAX_PROJECTS = 9  # More labels than this collide on a phone.


class ChartPoint(NamedTuple):
    when: str
    tokens: dict[str, int]  # By series.
    facts: int


class Chart(NamedTuple):
    points: list[tuple[float, ChartPoint]]
    lines: dict[str, list[tuple[float, float]]]  # Only series that were ever above zero.
    levels: list[tuple[float, int]]
    dates: list[tuple[float, str]]


class GraphNode(NamedTuple):
    name: str
    x: float
    y: float
    radius: float
    node: Node | None  # None for a project that is not on this machine.
    shares: bool

    @property
    def label(self) -> str:
        """Returns the name, shortened in the middle, since related projects often differ only at one end."""
        name = redact(self.name)
        return name if len(name) <= 12 else f"{name[:6]}…{name[-5:]}"


class GraphEdge(NamedTuple):
    a: GraphNode
    b: GraphNode
    shared: int
    width: float


class FleetGraph(NamedTuple):
    nodes: list[GraphNode]
    edges: list[GraphEdge]
    projects: int
    shared: int
    edges_left_out: int


def _point_after(record: Record) -> ChartPoint:
    budget, index = record.budget, record.budget.index
    values = (index.after_tokens, budget.claude_md.after_tokens, budget.global_claude_md.tokens, index.budget_tokens)
    # Another tool's record can hold any number.
    tokens = {name: min(max(0, value), 10**9) for name, value in zip(_SERIES, values, strict=True)}
    return ChartPoint((record.marker.timestamp or "undated")[:10], tokens, budget.recall_facts.after)


def _point_now(report: Report) -> ChartPoint:
    status = report.status
    tokens = {kind: report.cost.of(kind) for kind in status.budgets}
    return ChartPoint("now", {**tokens, "budget": status.budgets["index"]}, status.facts)


def _axis_step(highest: int) -> int:
    """Returns a round step for the axis, so that at most five steps pass `highest`."""
    unit: int = 10 ** int(math.log10(max(1, highest / 5)))
    return next(unit * times for times in (1, 2, 5, 10, 20) if 5 * unit * times > highest)


def budget_chart(report: Report) -> Chart | None:
    if not report.history.dreams:
        return None
    points = [*(_point_after(dream.record) for dream in reversed(report.history.dreams)), _point_now(report)]
    highest = max(max(point.tokens.values()) for point in points)
    step, last = _axis_step(highest), len(points) - 1
    top = (highest // step + 1) * step

    def height(tokens: int) -> float:
        return round(100 - 100 * tokens / top, 2)

    placed = [(round(100 * n / last, 2), point) for n, point in enumerate(points)]
    series = [name for name in _SERIES if name == "index" or any(point.tokens[name] for point in points)]
    lines = {name: [(x, height(point.tokens[name])) for x, point in placed] for name in series}
    levels = [(height(level), level) for level in range(0, top + 1, step)]
    dates = [(placed[n][0], points[n].when) for n in sorted({0, last // 2, last})]
    return Chart(placed, lines, levels, dates)


def fleet_graph(costs: Costs, graph: Graph) -> FleetGraph:
    nodes, sharing = {node.node: node for node in costs.nodes}, set(graph.projects)
    # Projects with the same name are labelled by folder in the costs and by identity in the graph. Draw each once.
    same_named = {name.rpartition("@")[0] for name in sharing if "@" in name}
    names = [*graph.projects, *(n for n in nodes if n not in sharing and n.rpartition("@")[0] not in same_named)]
    strength: Counter[str] = Counter()
    for edge in graph.edges:
        strength.update({edge.a: edge.shared, edge.b: edge.shared})
    names.sort(key=lambda name: (name != costs.trigger, -strength[name], name not in sharing))
    drawn = names[:_MAX_PROJECTS]
    max_tokens = max([1, *(node.always_loaded_tokens for node in costs.nodes)])

    placed = {}
    for number, name in enumerate(drawn):
        # An odd number of places keeps every edge clear of the centre.
        angle = 2 * math.pi * number / max(3, len(drawn) | 1)
        node = nodes.get(name)
        radius = 7 + 13 * math.sqrt(node.always_loaded_tokens / max_tokens) if node else 7
        x, y = round(50 + 36 * math.sin(angle), 1), round(52 - 36 * math.cos(angle), 1)
        placed[name] = GraphNode(name, x, y, round(radius, 1), node, name in sharing)
    edges = [edge for edge in graph.edges if edge.a in placed and edge.b in placed]
    strongest = max([3, *(edge.shared for edge in edges)])
    lines = [GraphEdge(placed[e.a], placed[e.b], e.shared, round(1 + 4 * e.shared / strongest, 1)) for e in edges]
    shared = len(graph.universal) + len(graph.differential)
    return FleetGraph(list(placed.values()), lines, len(names), shared, graph.total_edges - len(lines))
