"""Commands that only read."""

from typing import TYPE_CHECKING

import click

from dreamcheck.cli import options

if TYPE_CHECKING:
    from dreamcheck.render.screen import Screen


@click.command()
@options.every_project
@options.in_project
def status(everywhere: bool) -> None:
    """Show what is loaded, what it costs and whether a dream is due."""
    from dreamcheck.actions.status import status
    from dreamcheck.render import status as view

    found = [status(directory=directory) for directory in options.directories(everywhere)]
    notices = [notice for result in found for notice in result.notices]
    options.show({"projects": found} if everywhere else found[0], lambda screen: view.statuses(screen, found), notices)


@click.command()
@click.argument("files", nargs=-1)
@click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", help="How to print the findings."
)
@options.every_project
@options.shared
def check(files: tuple[str, ...], form: str, everywhere: bool) -> int:
    """Test what notes say against the repo.

    With no FILES, checks the project's memory and instruction files. Exits with 1 if there are findings.
    """
    from dreamcheck.actions.check import check, combined

    if everywhere and files:
        raise click.UsageError("--all takes no files.")
    if form == "json":
        options.want_json()
    result = combined([check(files, directory=directory) for directory in options.directories(everywhere)])

    def draw(screen: "Screen") -> None:
        from dreamcheck.render import findings

        findings.report(screen, result, options.directory().resolve())

    options.show(result, draw, result.notices)
    return int(bool(result.findings))


@click.command()
@click.argument("name")
@options.shared
def why(name: str) -> None:
    """Show a fact's origin, evidence, checks and history."""
    from dreamcheck.actions.why import why
    from dreamcheck.render import facts

    result = why(options.directory(), name)
    options.show(result, lambda screen: facts.account(screen, result), result.notices)


@click.command()
@click.argument("cycle_id", metavar="[DREAM]", required=False)
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    help="How many dreams, and how many changes.",
)
@options.shared
def log(cycle_id: str | None, limit: int) -> None:
    """List past dreams and changes, or show one dream's dashboard."""
    from dreamcheck.actions import log
    from dreamcheck.render import dashboard, history

    if cycle_id:
        record = log.cycle(options.directory(), cycle_id)
        options.show(record, lambda screen: dashboard.dashboard(screen, record))
    else:
        result = log.log(options.directory(), limit)
        options.show(result, lambda screen: history.log(screen, result), result.notices)


@click.command()
@click.argument("file")
@options.shared
def render(file: str) -> None:
    """Draw the dashboard of a cycle record.

    FILE holds one record, or is a cycle log, of which the last is drawn. "-" reads standard input.
    """
    from dreamcheck.actions import log
    from dreamcheck.render.dashboard import dashboard

    record = log.record_in(options.read_input(file), file)
    options.show(record, lambda screen: dashboard(screen, record))
