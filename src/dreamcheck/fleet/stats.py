"""Measures what each project's memory costs in tokens, and which projects share facts."""

import heapq
import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import combinations

from msgspec import Struct, field

from dreamcheck import progress
from dreamcheck.clients.claude.loading import Cost, LoadedCost, index_load
from dreamcheck.errors import DreamcheckError
from dreamcheck.fleet import projects
from dreamcheck.notes import index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.shared_fields import Holder
from dreamcheck.project import Project
from dreamcheck.text import digest, estimate_tokens
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace


class Node(Struct):
    """The token cost of one project. `trigger` marks the project that the command ran in."""

    node: str = ""
    trigger: bool = False
    instruction_tokens: int = 0
    always_loaded_tokens: int = 0  # Those of the index.
    mirror_index_tokens: int = 0
    recall_tokens: int = 0
    facts: int = 0
    shared: int = 0


class Totals(Struct):
    nodes: int = 0
    instruction_tokens: int = 0
    always_loaded_tokens: int = 0
    mirror_index_tokens: int = 0
    recall_tokens: int = 0


class Costs(Struct):
    trigger: str = ""
    nodes: list[Node] = []  # The most expensive first.
    totals: Totals = field(default_factory=Totals)
    lever: str = ""  # Advice on how to lower the cost.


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
    universal: list[SharedFact]  # The user-global facts.
    differential: list[SharedFact]  # The stack-general facts.
    edges: list[Edge]  # Those with the most shared facts first.
    total_edges: int


class DeadEdge(Struct):
    fact: str
    project: str


def _labels(projects: list[Holder]) -> list[str]:
    """Returns a label for each project. Projects with the same name also get the start of their id."""
    uses = Counter(project.name for project in projects)
    return [f"{name}@{id[:4]}" if uses[name] > 1 and id else name for name, id in projects]


def _link_target(line: str) -> str:
    link = markdown.LINK.search(line)
    return index.normalize_target(markdown.local_target(link) or "") if link else ""


def _cost(workspace: Workspace, member: projects.Member, index_file: TextFile | None) -> Cost:
    """Returns what a project's sessions start with. If its folder cannot be opened, only its index counts."""
    if member.folder == workspace.project.memory_dir:
        return workspace.project.cost
    if member.root:
        with suppress(DreamcheckError, OSError):
            return Project(member.root).cost_with(index_file)
    tokens = index_load(index_file, workspace.settings.cutoff).loaded_tokens
    return Cost([LoadedCost(str(member.folder / index.NAME), tokens, "index")])


def _node(workspace: Workspace, member: projects.Member, label: str) -> Node:
    facts, file = member.facts, member.read(member.folder / index.NAME)
    mirrors = {stored.file for stored in facts if stored.mirror_of}
    load = index_load(file, workspace.settings.cutoff)
    loaded = file.lines[: load.cut[0] - 1 if load.cut else None] if file else []
    mirror_lines = [line for line in loaded if _link_target(line) in mirrors]
    cost = _cost(workspace, member, file)
    return Node(
        node=label,
        trigger=member.folder == workspace.project.memory_dir,
        instruction_tokens=cost.total - cost.of("index"),
        always_loaded_tokens=cost.of("index"),
        mirror_index_tokens=min(cost.of("index"), estimate_tokens("\n".join(mirror_lines))),
        recall_tokens=sum(estimate_tokens(stored.text) for stored in facts),
        facts=len(facts),
        shared=len(mirrors),
    )


def costs(workspace: Workspace) -> Costs:
    members = projects.members(workspace)
    nodes = []
    labels = _labels([Holder(member.name, digest(member.folder)) for member in members])
    for done, (member, label) in enumerate(zip(members, labels, strict=True)):
        progress.report("Reading stores", done, len(members))
        nodes.append(_node(workspace, member, label))
    nodes = [node for node in nodes if node.facts or node.always_loaded_tokens]
    totals = Totals(len(nodes), *(sum(getattr(n, name) for n in nodes) for name in Totals.__struct_fields__[1:]))
    if 2 * totals.mirror_index_tokens > totals.always_loaded_tokens:
        lever = "mirrors cause most of it: demote shared facts and run gc, since a pruned mirror would come back"
    else:
        lever = "projects' own facts cause most of it: prune or merge them there" if nodes else ""
    nodes.sort(key=lambda node: -node.instruction_tokens - node.always_loaded_tokens)
    return Costs(workspace.project.name, nodes, totals, lever)


def graph(facts: list[Fact], limit: int, with_universal: bool = False) -> Graph:
    """Returns which projects share facts. It reads each fact's holders, so it includes other machines' projects.

    The edges count user-global facts only if `with_universal` is set.
    """
    held = [(fact, shared_fields.holders(fact)) for fact in facts if shared_fields.is_shared(fact)]
    everyone = sorted(set[Holder]().union(*(holders for _, holders in held)))
    # A holder without an id is the project of that name. Clones have one id, whatever their folders are called.
    by_name, by_id = {h.name: h for h in everyone if h.id}, {h.id: h for h in everyone if h.id}
    masks: dict[Holder, int] = defaultdict(int)  # A mask has a bit for each fact that makes an edge.
    result = Graph([], [], [], [], 0)
    for number, (fact, holders) in enumerate(held):
        is_universal = shared_fields.scope(fact) == "user-global"
        projects = {by_id.get(h.id or by_name.get(h.name, h).id, h) for h in holders}
        for project in projects:
            masks[project] |= 0 if is_universal and not with_universal else 1 << number
        group = result.universal if is_universal else result.differential
        group.append(SharedFact(fact.name, shared_fields.stacks(fact), len(projects)))
    result.projects = _labels(sorted(masks))
    pairs = combinations(enumerate(masks[project] for project in sorted(masks)), 2)
    edges = [((first & second).bit_count(), a, b) for (a, first), (b, second) in pairs if first & second]
    heaviest = heapq.nlargest(limit, edges, key=lambda edge: edge[0])
    result.edges = [Edge(result.projects[a], result.projects[b], shared) for shared, a, b in heaviest]
    result.total_edges = len(edges)
    return result


def dead_edges(workspace: Workspace) -> list[DeadEdge]:
    """Returns the holders that have no mirror of their fact. With a remote, an unknown project is not reported."""
    held: dict[str, set[str]] = defaultdict(set)
    for member in projects.members(workspace):
        names = {stored.mirror_of or stored.file.removesuffix(".md") for stored in member.facts}
        for key in (member.identity, member.name, member.folder.parent.name):
            held[key] |= names if member.root is None or member.root.is_dir() else set()
    dead, remote = [], workspace.settings.fleet.remote_of(workspace.project.group)
    for fact in workspace.project.global_store.facts:
        for name, id in sorted(shared_fields.holders(fact)):
            slug = "-" + re.sub("[^A-Za-z0-9]", "-", name)
            if id and id in held:
                stores = [held[id]]
            else:
                stores = [names for key, names in held.items() if key == name or key.endswith(slug)]
            if not any(fact.name in names for names in stores) and (stores or not remote):
                dead.append(DeadEdge(fact.name, name))
    return dead
