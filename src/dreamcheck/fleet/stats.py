"""What the fleet costs, and how its projects are tied together."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from msgspec import Struct, field

from dreamcheck import progress
from dreamcheck.clients.claude.loading import index_load
from dreamcheck.fleet import projects
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.shared_fields import Holder
from dreamcheck.text import digest, estimate_tokens
from dreamcheck.workspace import Workspace

_TARGET = re.compile(r"\]\(<?([^)>]+)")


class Node(Struct):
    node: str = ""
    trigger: bool = False
    always_loaded_tokens: int = 0
    mirror_index_tokens: int = 0
    recall_tokens: int = 0
    facts: int = 0
    shared: int = 0


class Totals(Struct):
    nodes: int = 0
    always_loaded_tokens: int = 0
    mirror_index_tokens: int = 0
    recall_tokens: int = 0


class Costs(Struct):
    trigger: str = ""
    nodes: list[Node] = []  # The dearest first.
    totals: Totals = field(default_factory=Totals)
    lever: str = ""


def _labels(projects: list[Holder]) -> list[str]:
    """Two projects of one name are told apart by their ids."""
    times = Counter(project.name for project in projects)
    return [f"{name}@{id[:4]}" if times[name] > 1 and id else name for name, id in projects]


def _node(workspace: Workspace, member: projects.Member, label: str) -> Node:
    facts, file = member.facts, member.index_file
    mirrors = {holding.file for holding in facts if holding.mirror_of}
    load = index_load(file, workspace.settings.cutoff)
    loaded = file.lines[: load.cut[0] - 1 if load.cut else None] if file else []
    theirs = [line for line in loaded if (link := _TARGET.search(line)) and index.normal(unquote(link[1])) in mirrors]
    return Node(
        node=label,
        trigger=member.folder == workspace.project.memory_dir,
        always_loaded_tokens=load.loaded_tokens,
        mirror_index_tokens=min(load.loaded_tokens, estimate_tokens("\n".join(theirs))),
        recall_tokens=sum(estimate_tokens(holding.text) for holding in facts),
        facts=len(facts),
        shared=len(mirrors),
    )


def costs(workspace: Workspace) -> Costs:
    members, nodes = projects.members(workspace), []
    labels = _labels([Holder(member.name, digest(member.folder)) for member in members])
    for done, (member, label) in enumerate(zip(members, labels, strict=True)):
        progress.report("Reading stores", done, len(members))
        if (node := _node(workspace, member, label)).facts:
            nodes.append(node)
    totals = Totals(len(nodes), *(sum(getattr(n, name) for n in nodes) for name in Totals.__struct_fields__[1:]))
    if 2 * totals.mirror_index_tokens > totals.always_loaded_tokens:
        lever = "mirrors cause most of it: demote shared facts and run gc, since a pruned mirror would come back"
    else:
        lever = "projects' own facts cause most of it: prune or merge them there" if nodes else ""
    return Costs(workspace.project.name, sorted(nodes, key=lambda node: -node.always_loaded_tokens), totals, lever)


class SharedFact(Struct):
    name: str
    stacks: list[str]
    holders: int


class Edge(Struct):
    a: str
    b: str
    shared: int


class Graph(Struct):
    projects: list[str]
    universal: list[SharedFact]
    differential: list[SharedFact]
    edges: list[Edge]  # The strongest first.
    total_edges: int


def _weights(masks: list[int]) -> Iterator[tuple[int, int, int]]:
    for a, mask in enumerate(masks):
        yield from (
            (-(mask & other).bit_count(), a, b) for b, other in enumerate(masks[a + 1 :], a + 1) if mask & other
        )


def graph(facts: list[Fact], limit: int) -> Graph:
    """From provenance, so that it has the projects on other machines too."""
    held = [(fact, shared_fields.holders(fact)) for fact in facts if shared_fields.is_shared(fact)]
    everyone = sorted(set[Holder]().union(*(holders for _, holders in held)))
    # A bare name is taken for the project of that name, and clones in differently named folders for one project.
    by_name, by_id = {h.name: h for h in everyone if h.id}, {h.id: h for h in everyone if h.id}
    masks: dict[Holder, int] = defaultdict(int)
    result = Graph([], [], [], [], 0)
    for number, (fact, holders) in enumerate(held):
        is_universal = shared_fields.scope(fact) == "user-global"
        projects = {by_id.get(h.id or by_name.get(h.name, h).id, h) for h in holders}
        for project in projects:
            masks[project] |= 0 if is_universal else 1 << number
        (result.universal if is_universal else result.differential).append(
            SharedFact(fact.name, shared_fields.stacks(fact), len(projects))
        )
    result.projects = _labels(sorted(masks))
    weights = list(_weights([masks[project] for project in sorted(masks)]))
    result.edges = [Edge(result.projects[a], result.projects[b], -w) for w, a, b in heapq.nsmallest(limit, weights)]
    result.total_edges = len(weights)
    return result


class DeadEdge(Struct):
    fact: str
    project: str


def dead_edges(workspace: Workspace) -> list[DeadEdge]:
    """Provenance that names a project which holds no mirror. One on another machine cannot be judged."""
    held: dict[str, set[str]] = defaultdict(set)
    for member in projects.members(workspace):
        names = {holding.mirror_of or holding.file.removesuffix(".md") for holding in member.facts}
        for key in (member.identity, member.name, member.folder.parent.name):
            held[key] |= names if member.root is None or member.root.is_dir() else set()
    dead = []
    for fact in workspace.project.global_store.facts:
        for name, id in sorted(shared_fields.holders(fact)):
            slug = "-" + re.sub("[^A-Za-z0-9]", "-", name)
            places = (
                [held[id]]
                if id in held.keys() - {""}
                else [v for k, v in held.items() if k == name or k.endswith(slug)]
            )
            if not any(fact.name in names for names in places) and (places or not workspace.settings.fleet.remote):
                dead.append(DeadEdge(fact.name, name))
    return dead
