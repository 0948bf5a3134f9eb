"""The `report` command."""

import webbrowser
from pathlib import Path

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.paths import short_path
from dreamcheck.report.html import ReportResult, write_report


def _show_written(screen: Screen, result: ReportResult) -> None:
    screen.line(("Opened " if result.opened else "Wrote ", "green"), short_path(result.file), wrap=False)


@click.command(cls=options.CliCommand)
@click.option("--output", metavar="FILE", help="Write to this file instead of the cache folder.")
@click.option("--no-open", is_flag=True, help="Do not open it in a browser.")
def report(output: str | None, no_open: bool) -> None:
    """Write an HTML page of notes, repairs, costs and dreams."""
    with working("Writing the report"):
        result = write_report(options.directory(), output)
    if options.is_interactive() and not no_open:
        result.opened = webbrowser.open(Path(result.file).as_uri())
        if not result.opened:
            result.notices.append("found no browser to open the report in")
    options.print_result(result, _show_written)
