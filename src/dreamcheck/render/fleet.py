"""Shared facts: what moved, what they cost, and whom they tie together."""

from dreamcheck.actions.sharing import Collected, Moved, Pulled, Waiting
from dreamcheck.actions.sync import Synced
from dreamcheck.errors import count
from dreamcheck.fleet.network import Costs, Graph
from dreamcheck.render.screen import Screen, first_few, one_line, short_path


def _item(screen: Screen, verb: str, style: str, name: str, why: str = "") -> None:
    screen.line((verb.ljust(12), style), name, (f"  {one_line(why)}" if why else "", "dim"), hang=12)


def _conflicts(screen: Screen, found: list[Waiting]) -> None:
    for one in found:
        _item(screen, "⚠ conflict", "yellow", one.name, f"{one.reason} (dreamcheck review)")


def _undo(screen: Screen, change: str | None) -> None:
    if change:
        screen.line((f"undo: dreamcheck undo {change}", "dim"))


def pulled(screen: Screen, results: list[Pulled], several: bool) -> None:
    for result in results:
        if several:
            screen.line((short_path(result.project), "bold"))
        for verb, names in (("↓ pulled", result.pulled), ("~ refreshed", result.refreshed)):
            for name in names:
                _item(screen, verb, "green", name)
        for held in result.held:
            _item(screen, "· held", "yellow", held.name, held.reason)
        _conflicts(screen, result.conflicts)
        if result.orphans:
            screen.line(f"{count(result.orphans, 'orphaned mirror')}; `dreamcheck gc` says why.")
        if not (result.change or result.held or result.conflicts or result.orphans):
            screen.line("Nothing to pull.")
        _undo(screen, result.change)
    if not results:
        screen.line("No project is known yet; a dream makes one known.")


def moved(screen: Screen, verb: str, result: Moved) -> None:
    if result.change:
        screen.line((f"{verb} ", "green"), (result.name, "bold"), f": {result.reason}.")
    else:
        screen.line(f"{result.name} is {result.scope} already.")
    _undo(screen, result.change)


def collected(screen: Screen, result: Collected) -> None:
    for orphan in result.orphans:
        _item(screen, "- archived" if result.removed else "? orphan", "red", orphan.name, orphan.reason)
    _conflicts(screen, result.conflicts)
    for edge in result.dead_edges:
        _item(screen, "· dead edge", "dim", edge.fact, f"lists {edge.project}, which holds no mirror of it")
    if not result.orphans:
        screen.line("No mirror to collect.")
    elif not result.removed:
        screen.line(("--apply archives them.", "dim"))
    _undo(screen, result.change)


def costs(screen: Screen, result: Costs, indent: int = 0, most: int | None = None) -> None:
    def row(name: str, *cells: object, style: str = "") -> None:
        text = one_line(name, 28).ljust(28) + "".join(
            f"{cell!s:>{n}}" for cell, n in zip(cells, (14, 11, 13, 7), strict=True)
        )
        screen.line((text, style), indent=indent, wrap=False)

    totals = result.totals
    if not (totals.nodes or totals.always_loaded_tokens):
        screen.line("No project has any memory yet.", indent=indent)
        return
    row("≈ TOKENS", "ALWAYS-LOADED", "BY MIRRORS", "RECALL POOL", "FACTS", style="bold")
    for node in (node for n, node in enumerate(result.nodes) if most is None or n < most or node.trigger):
        name = one_line(node.node, 21) + " (here)" if node.trigger else node.node
        row(name, node.always_loaded_tokens, node.mirror_index_tokens, node.recall_tokens, node.facts)
    share = totals.mirror_index_tokens / max(1, totals.always_loaded_tokens)
    row(
        count(totals.nodes, "project"),
        totals.always_loaded_tokens,
        totals.mirror_index_tokens,
        totals.recall_tokens,
        "",
        style="bold",
    )
    summary = f"Mirrors are ≈{totals.mirror_index_tokens} ({share:.0%}) of what always loads"
    screen.line(("; ".join(filter(None, (summary, result.lever))) + ".", "dim"), indent=indent)


def graph(screen: Screen, result: Graph) -> None:
    universal, differential = len(result.universal), len(result.differential)
    if not universal + differential:
        screen.line("Nothing is shared yet; `dreamcheck promote` shares a fact.")
        return
    screen.row("PROJECTS", f"{len(result.projects)} · {first_few(result.projects, 12)}")
    screen.row(
        "SHARED", f"{count(universal + differential, 'fact')} · {universal} universal · {differential} differential"
    )
    for title, aside, facts in (
        ("BASELINE", "for every project", result.universal),
        ("BY STACK", "", result.differential),
    ):
        if facts:
            screen.heading(title, aside)
        for fact in facts:
            stacks = f"{', '.join(fact.stacks)} · " if fact.stacks else ""
            screen.line(f"• {fact.name}", (f"  {stacks}held by {fact.holders}", "dim"), indent=4, hang=2)
    screen.heading("EDGES", "stack-general facts that both hold" if result.edges else "none yet")
    left, right = (max((len(getattr(edge, end)) for edge in result.edges), default=0) for end in "ab")
    for edge in result.edges:
        screen.line(
            edge.a.rjust(left), (" ━━ ", "cyan"), f"{edge.b:<{right}}  {edge.shared} shared", indent=4, wrap=False
        )
    if rest := result.total_edges - len(result.edges):
        screen.line((f"{count(rest, 'weaker edge')} not shown; --limit shows more.", "dim"), indent=4)


def synced(screen: Screen, result: Synced) -> None:
    for verb, names in (("↑ sent", result.sent), ("↓ received", result.received), ("? queued", result.queued)):
        for name in names:
            _item(screen, verb, "green", name, "its deletion" if name in result.deleted else "")
    if result.queued:
        screen.line(f"{count(len(result.queued), 'change')} from the remote to decide: dreamcheck review")
    elif result.received:
        screen.line(("Each project takes them in with its next pull or dream.", "dim"))
    else:
        screen.line(f"{'Otherwise in' if result.notices else 'In'} sync with {result.remote}.")
