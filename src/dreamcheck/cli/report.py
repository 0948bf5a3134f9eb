"""The `report` command."""

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.paths import short_path
from dreamcheck.report import html
from dreamcheck.report.data import ReportResult, open_in_browser, write_report


def _show_written(screen: Screen, result: ReportResult) -> None:
    screen.line(("Opened " if result.opened else "Wrote ", "green"), short_path(result.file), wrap=False)


@click.command()
@click.option("--output", metavar="FILE", help="Write to this file instead of the cache folder.")
@click.option("--no-open", is_flag=True, help="Do not open it in a browser.")
@options.shared
def report(output: str | None, no_open: bool) -> None:
    """Write an HTML page of facts, costs, dreams and shared facts."""
    with working("Writing the report"):
        result = write_report(options.directory(), output, html.render_page)
    if options.is_interactive() and not no_open:
        open_in_browser(result)
    options.print_result(result, _show_written)
