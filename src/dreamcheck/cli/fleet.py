"""Commands for sharing between projects and machines."""

from typing import TYPE_CHECKING

import click

from dreamcheck.cli import options

if TYPE_CHECKING:
    from dreamcheck.notes.sharing import Scope


@click.command()
@options.every_project
@options.in_project
def pull(everywhere: bool) -> None:
    """Mirror the shared facts that apply to this project."""
    from dreamcheck.actions import sharing
    from dreamcheck.render import fleet
    from dreamcheck.render.progress import working

    with working("Pulling"):
        found, notices = sharing.pull_each(options.directories(everywhere), goes_on=everywhere)
    result = {"projects": found, "notices": notices} if everywhere else found[0]
    options.show(result, lambda screen: fleet.pulled(screen, found, everywhere), notices)


@click.command()
@click.argument("name")
@click.option("--scope", type=click.Choice(["stack-general", "user-global"]), required=True, help="Where it applies.")
@options.stacks
@options.shared
def promote(name: str, scope: "Scope", stacks: tuple[str, ...]) -> None:
    """Share one of this project's facts with others."""
    from dreamcheck.actions import sharing
    from dreamcheck.render import fleet

    result = sharing.promote(options.directory(), name, scope, list(stacks))
    options.show(result, lambda screen: fleet.moved(screen, "Promoted", result), result.notices)


@click.command()
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(["project-local", "stack-general"]),
    default="project-local",
    help="Where it still applies.",
)
@options.stacks
@options.shared
def demote(name: str, scope: "Scope", stacks: tuple[str, ...]) -> None:
    """Stop sharing a fact, and keep it in this project."""
    from dreamcheck.actions import sharing
    from dreamcheck.render import fleet

    result = sharing.demote(options.directory(), name, scope, list(stacks))
    options.show(result, lambda screen: fleet.moved(screen, "Demoted", result), result.notices)


@click.command()
@click.option("--apply", is_flag=True, help="Archive them.")
@options.in_project
def gc(apply: bool) -> None:
    """List mirrors whose shared fact is gone."""
    from dreamcheck.actions import sharing
    from dreamcheck.render import fleet

    result = sharing.gc(options.directory(), apply)
    options.show(result, lambda screen: fleet.collected(screen, result), result.notices)


@click.command()
@options.in_project
def tokens() -> None:
    """Show what memory costs in each project, and in all."""
    from dreamcheck.actions.fleet import tokens
    from dreamcheck.render import fleet
    from dreamcheck.render.progress import working

    with working("Counting"):
        result = tokens(options.directory())
    options.show(result, lambda screen: fleet.costs(screen, result), result.notices)


@click.command()
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="How many edges.")
@options.in_project
def network(limit: int) -> None:
    """Show which projects share which facts."""
    from dreamcheck.actions.fleet import network
    from dreamcheck.render import fleet

    result = network(options.directory(), limit)
    options.show(result, lambda screen: fleet.graph(screen, result), result.notices)


@click.command()
@click.argument("days", type=click.IntRange(0, 36_500), required=False)
@options.shared
def snooze(days: int | None) -> None:
    """Stop saying that this project is behind, for some days.

    With no DAYS, for a week. 0 ends a snooze.
    """
    from dreamcheck.actions.fleet import snooze

    result = snooze(options.directory(), days)
    message = "The beacon is on again." if days == 0 else f"The beacon is quiet here until {result.until[:10]}."
    options.show(result, lambda screen: screen.line(message))


@click.command()
@click.option("--remote", metavar="URL", help="A git repository. The first is remembered as fleet.remote.")
@click.option("--own", is_flag=True, help="Only you write to it, so what comes from it needs no review. Remembered.")
@options.shared
def sync(remote: str | None, own: bool) -> None:
    """Exchange shared facts with a git remote."""
    from dreamcheck.actions.sync import sync
    from dreamcheck.render import fleet
    from dreamcheck.render.progress import working

    with working("Syncing"):
        result = sync(options.directory(), remote, own)
    options.show(result, lambda screen: fleet.synced(screen, result), result.notices)
