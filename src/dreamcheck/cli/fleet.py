"""The commands that share facts between projects and machines."""

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.fleet import api as fleet_api
from dreamcheck.fleet.api import GcResult, PullResult, QueuedProposal, ScopeChange, Suggestions
from dreamcheck.fleet.stats import Costs, Graph, Node, Totals
from dreamcheck.fleet.sync import SyncResult, sync
from dreamcheck.notes.shared_fields import Scope
from dreamcheck.paths import short_path
from dreamcheck.text import count, first_few, one_line

_NARROWER_SCOPES = click.Choice(["project-local", "stack-general"])


def _show_item(screen: Screen, verb: str, style: str, name: str, why: str = "") -> None:
    screen.line((verb.ljust(12), style), name, (f"  {one_line(why)}" if why else "", "dim"), hang=12)


def _show_conflicts(screen: Screen, conflicts: list[QueuedProposal]) -> None:
    for conflict in conflicts:
        _show_item(screen, "⚠ conflict", "yellow", conflict.name, f"{conflict.reason} (dreamcheck review)")


def _show_pulled(screen: Screen, results: list[PullResult], several: bool) -> None:
    for result in results:
        if several:
            screen.line((short_path(result.project), "bold"))
        for verb, names in (("↓ pulled", result.pulled), ("~ refreshed", result.refreshed)):
            for name in names:
                _show_item(screen, verb, "green", name)
        for held in result.held:
            _show_item(screen, "· held", "yellow", held.name, held.reason)
        _show_conflicts(screen, result.conflicts)
        if result.orphans:
            screen.line(f"{count(result.orphans, 'orphaned mirror')}; `dreamcheck gc` says why.")
        if not (result.change or result.held or result.conflicts or result.orphans):
            screen.line("Nothing to pull.")
        screen.undo_hint(result.change)
    if not results:
        screen.line("No project is known yet. Run `dreamcheck` in one first.")


def _show_scope_change(screen: Screen, result: ScopeChange, verb: str) -> None:
    if result.change:
        screen.line((f"{verb} ", "green"), (result.name, "bold"), f": {result.reason}.")
    else:
        screen.line(f"{result.name} is {result.scope} already.")
    screen.undo_hint(result.change)


def _show_suggestions(screen: Screen, result: Suggestions) -> None:
    for item in result.candidates:
        screen.line((item.name, "bold"), f": {one_line(item.description)}", hang=2)
        screen.line((item.reason, "dim"), indent=2)
        stacks = "".join(f" --stack {tag}" for tag in item.stacks)
        screen.line((f"dreamcheck promote {item.name} --scope {item.scope}{stacks}", "cyan"), indent=2, wrap=False)
    if not result.candidates:
        screen.line("No fact stands out as useful beyond this project. `promote NAME --scope SCOPE` shares any.")


def _show_collected(screen: Screen, result: GcResult) -> None:
    for orphan in result.orphans:
        _show_item(screen, "- archived" if result.removed else "? orphan", "red", orphan.name, orphan.reason)
    _show_conflicts(screen, result.conflicts)
    for edge in result.dead_edges:
        _show_item(screen, "· dead edge", "dim", edge.fact, f"lists {edge.project}, which holds no mirror of it")
    if not result.orphans:
        screen.line("No orphaned mirrors.")
    elif not result.removed:
        screen.line(("--apply archives them.", "dim"))
    screen.undo_hint(result.change)


def show_costs(screen: Screen, result: Costs, indent: int = 0, limit: int | None = None) -> None:
    """Prints the token cost of each project. With a limit, prints the first ones and the current project."""

    def row(name: str, *cells: object, style: str = "") -> None:
        numbers = "".join(f"{cell!s:>{width}}" for cell, width in zip(cells, (13, 9, 9, 8, 11, 6), strict=True))
        screen.line((one_line(name, 20).ljust(20) + numbers, style), indent=indent, wrap=False)

    def sizes(of: Node | Totals) -> tuple[int, ...]:
        files, index = of.instruction_tokens, of.always_loaded_tokens
        return files + index, files, index, of.mirror_index_tokens, of.recall_tokens

    totals = result.totals
    if not (totals.nodes or totals.always_loaded_tokens):
        screen.line("No project has any memory yet.", indent=indent)
        return
    row("≈ TOKENS", "EACH SESSION", "= FILES", "+ INDEX", "SHARED", "ON DEMAND", "FACTS", style="bold")
    for number, node in enumerate(result.nodes):
        if limit is None or number < limit or node.trigger:
            name = one_line(node.node, 13) + " (here)" if node.trigger else node.node
            row(name, *sizes(node), node.facts)
    row(count(totals.nodes, "project"), *sizes(totals), "", style="bold")
    share = totals.mirror_index_tokens / max(1, totals.always_loaded_tokens)
    summary = f"Shared facts take ≈{totals.mirror_index_tokens} ({share:.0%}) of the indexes"
    screen.line(("; ".join(filter(None, (summary, result.lever))) + ".", "dim"), indent=indent)


def _show_network(screen: Screen, result: Graph) -> None:
    universal, differential = len(result.universal), len(result.differential)
    total = universal + differential
    if not total:
        screen.line("Nothing is shared yet; `dreamcheck promote` shares a fact.")
        return
    screen.row("PROJECTS", f"{len(result.projects)} · {first_few(result.projects, 12)}")
    screen.row("SHARED", f"{count(total, 'fact')} · {universal} for every project · {differential} by stack")
    groups = (("FOR EVERY PROJECT", result.universal), ("BY STACK", result.differential))
    for title, facts in groups:
        if facts:
            screen.heading(title)
        for fact in facts:
            stacks = f"{', '.join(fact.stacks)} · " if fact.stacks else ""
            screen.line(f"• {fact.name}", (f"  {stacks}held by {fact.holders}", "dim"), indent=4, hang=2)
    screen.heading("PAIRS OF PROJECTS", "facts that both have for their stack" if result.edges else "none yet")
    left, right = (max((len(getattr(edge, end)) for edge in result.edges), default=0) for end in "ab")
    for edge in result.edges:
        a, b = edge.a.rjust(left), edge.b.ljust(right)
        screen.line(a, (" ━━ ", "cyan"), f"{b}  {edge.shared} shared", indent=4, wrap=False)
    if rest := result.total_edges - len(result.edges):
        screen.line((f"{count(rest, 'weaker edge')} not shown; --limit shows more.", "dim"), indent=4)


def _show_synced(screen: Screen, result: SyncResult) -> None:
    stores = {"": result, "memory/": result.project} if result.project else {"": result}
    for prefix, store in stores.items():
        for verb, names in (("↑ sent", store.sent), ("↓ received", store.received), ("? queued", store.queued)):
            for name in names:
                _show_item(screen, verb, "green", prefix + name, "its deletion" if name in store.deleted else "")
    if queued := sum(len(store.queued) for store in stores.values()):
        screen.line(f"{count(queued, 'change')} from the remote to decide: dreamcheck review")
    elif result.received:
        screen.line(("Each project gets the shared facts with its next pull or dream.", "dim"))
    else:
        screen.line(f"{'Otherwise in' if result.notices else 'In'} sync with {result.remote}.")


@click.command(cls=options.CliCommand)
@options.every_project
@options.in_project
def pull(everywhere: bool) -> None:
    """Copy in the shared facts that apply to this project."""
    with working("Pulling"):
        results, notices = fleet_api.pull_each(options.directories(everywhere), keep_going=everywhere)
    as_json = {"projects": results, "notices": notices} if everywhere else results[0]
    options.print_result(results, _show_pulled, everywhere, as_json=as_json, notices=notices)


@click.command(cls=options.CliCommand)
@click.argument("name", required=False)
@click.option("--scope", type=click.Choice(["stack-general", "user-global"]), help="Where it applies.")
@options.stacks
@click.option("--force", is_flag=True, help="Take the names from this project in it for examples, and share it.")
def promote(name: str | None, scope: Scope | None, stacks: tuple[str, ...], force: bool) -> None:
    """Share one of this project's facts with other projects.

    Without NAME, it suggests facts to share, and changes nothing.
    """
    if name is None and not (scope or stacks or force):
        options.print_result(fleet_api.suggest(options.directory()), _show_suggestions)
    elif name is None or scope is None:
        raise click.UsageError(f"Give {'--scope' if name else 'a NAME'} too, or nothing to see suggestions.")
    else:
        result = fleet_api.promote(options.directory(), name, scope, list(stacks), force)
        options.print_result(result, _show_scope_change, "Promoted")


@click.command(cls=options.CliCommand)
@click.argument("name")
@click.option("--scope", type=_NARROWER_SCOPES, default="project-local", help="Where it still applies.")
@options.stacks
def demote(name: str, scope: Scope, stacks: tuple[str, ...]) -> None:
    """Stop sharing a fact, and keep it in this project."""
    result = fleet_api.demote(options.directory(), name, scope, list(stacks))
    options.print_result(result, _show_scope_change, "Demoted")


@click.command(cls=options.CliCommand)
@click.option("--apply", is_flag=True, help="Archive the listed copies.")
@options.in_project
def gc(apply: bool) -> None:
    """List copies of shared facts that are gone or no longer apply."""
    options.print_result(fleet_api.gc(options.directory(), apply), _show_collected)


@click.command(cls=options.CliCommand)
@options.in_project
def tokens() -> None:
    """Show what memory costs in each project, and in total."""
    with working("Counting"):
        result = fleet_api.tokens(options.directory())
    options.print_result(result, show_costs)


@click.command(cls=options.CliCommand)
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="Maximum project pairs to list.")
@options.in_project
def network(limit: int) -> None:
    """Show which projects share which facts."""
    options.print_result(fleet_api.network(options.directory(), limit), _show_network)


@click.command(cls=options.CliCommand)
@click.argument("days", type=click.IntRange(0, 36_500), required=False)
def snooze(days: int | None) -> None:
    """Pause the reminder that this project is behind.

    DAYS defaults to the fleet.snooze_days setting (a week), and 0 turns the reminder on again.
    """
    result = fleet_api.snooze(options.directory(), days)
    message = "The reminder is on again." if days == 0 else f"The reminder is paused here until {result.until[:10]}."
    options.print_result(message, Screen.line, as_json=result)


@click.command("sync", cls=options.CliCommand)
@click.option("--remote", metavar="URL", help="A git repository. The first one given is saved, for each group.")
@click.option("--own", is_flag=True, help="Only you write to this remote: skip review, now and in later syncs.")
@click.option(
    "--project/--no-project", "with_project", default=None, help="Sync this project's own store too, from now on."
)
def sync_command(remote: str | None, own: bool, with_project: bool | None) -> None:
    """Exchange shared facts with a git remote."""
    with working("Syncing"):
        result = sync(options.directory(), remote, own, with_project)
    options.print_result(result, _show_synced)
