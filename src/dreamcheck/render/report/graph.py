"""The fleet as a ring of projects around the global store. Places are percentages."""

import math
from collections import Counter
from typing import NamedTuple

from dreamcheck.fleet.network import Costs, Graph, Node
from dreamcheck.redact import redact

MOST_PROJECTS = 9  # More labels than this collide on a phone.


class Spot(NamedTuple):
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


class Tie(NamedTuple):
    a: Spot
    b: Spot
    shared: int
    width: float


class Fleet(NamedTuple):
    spots: list[Spot]
    ties: list[Tie]
    projects: int
    shared: int
    edges_left_out: int


def of(costs: Costs, graph: Graph) -> Fleet:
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
        spots[name] = Spot(name, x, y, round(radius, 1), node, name in sharers)
    edges = [edge for edge in graph.edges if edge.a in spots and edge.b in spots]
    strongest = max([3, *(edge.shared for edge in edges)])
    ties = [Tie(spots[e.a], spots[e.b], e.shared, round(1 + 4 * e.shared / strongest, 1)) for e in edges]
    shared = len(graph.universal) + len(graph.differential)
    return Fleet(list(spots.values()), ties, len(names), shared, graph.total_edges - len(ties))
