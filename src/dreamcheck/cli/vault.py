"""`vault`: insights and project memories of a markdown vault."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from dreamcheck.cli import options

if TYPE_CHECKING:
    from dreamcheck.actions.vault import Projects


@click.group(invoke_without_command=True)
@options.shared
@click.pass_context
def vault(context: click.Context) -> None:
    """Keep insights and project memories for a markdown vault."""
    if context.invoked_subcommand is None:
        context.invoke(insights)


@vault.command()
@click.option("--distill", is_flag=True, help="First bring them up to date with the notes.")
@options.in_project
def insights(distill: bool) -> None:
    """Show the patterns in the vault's tags, folders and types."""
    from dreamcheck.actions import vault
    from dreamcheck.render import vault as view
    from dreamcheck.render.progress import working

    with working("Reading notes"):
        result = (vault.distill if distill else vault.insights)(options.directory())
    options.show(result, lambda screen: view.insights(screen, result), result.notices)


@vault.group(invoke_without_command=True)
@options.shared
@click.pass_context
def projects(context: click.Context) -> None:
    """Keep one memory for each project note. Alone, lists them."""
    if context.invoked_subcommand is None:
        context.invoke(list_projects, name=None)


def _show(action: Callable[[], "Projects"], name: str | None, writes: bool = True) -> None:
    from dreamcheck.render import vault as view
    from dreamcheck.render.progress import working

    with working("Reading notes"):
        result = action()
    options.show(result, lambda screen: view.projects(screen, result, name is not None, writes), result.notices)


@projects.command("list")
@click.argument("name", required=False)
@options.shared
def list_projects(name: str | None) -> None:
    """List the projects, or show all that is remembered of one."""
    from dreamcheck.actions import vault

    _show(lambda: vault.list_projects(options.directory(), name), name, writes=False)


@projects.command()
@click.argument("name", required=False)
@click.option(
    "--status", type=click.Choice(["active", "on-hold", "blocked", "completed"]), help="Completed archives it."
)
@click.option("--decision", multiple=True, metavar="TEXT", help="Record a decision.")
@click.option("--blocker", multiple=True, metavar="TEXT", help="Record a blocker.")
@click.option("--next", multiple=True, metavar="TEXT", help="Record a next action.")
@click.option("--context", multiple=True, metavar="TEXT", help="Record background.")
@click.option("--resolve", multiple=True, metavar="TEXT", help="Remove the blocker or next action with these words.")
@options.shared
def update(name: str | None, status: str | None, resolve: tuple[str, ...], **texts: tuple[str, ...]) -> None:
    """Record something about a project. Each TEXT option may be repeated.

    With no NAME, makes a memory for each project that has been worked on, and archives the completed ones.
    """
    from dreamcheck.actions import vault
    from dreamcheck.vault.memories import BLOCKERS, CONTEXT, DECISIONS, NEXT
    from dreamcheck.vault.projects import Update

    titles = {"decision": DECISIONS, "blocker": BLOCKERS, "next": NEXT, "context": CONTEXT}
    given = Update(status, tuple((title, text) for key, title in titles.items() for text in texts[key]), resolve)
    if name is None and any(given):
        raise click.UsageError("Name the project that this is about.")
    folder = options.directory()
    _show(lambda: vault.catch_up(folder) if name is None else vault.update(folder, name, given), name)


@projects.command()
@click.argument("name")
@options.shared
def archive(name: str) -> None:
    """Archive a project's memory, and make lessons of it."""
    from dreamcheck.actions import vault

    _show(lambda: vault.archive(options.directory(), name), name)
