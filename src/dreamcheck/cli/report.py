import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.paths import short_path
from dreamcheck.report import data, html
from dreamcheck.report.data import ReportResult, open_in_browser


@click.command()
@click.option("--output", metavar="FILE", help="Write it here, in place of the cache folder.")
@click.option("--no-open", is_flag=True, help="Do not open it in a browser.")
@options.shared
def report(output: str | None, no_open: bool) -> None:
    """Write an HTML page of facts, costs, dreams and shared facts."""

    with working("Making the report"):
        result = data.report(options.directory(), output, html.page)
    if options.is_interactive() and not no_open:
        open_in_browser(result)
    options.show(result, lambda screen: _show_written(screen, result), result.notices)


def _show_written(screen: Screen, result: ReportResult) -> None:
    screen.line(("Opened " if result.opened else "Wrote ", "green"), short_path(result.file), wrap=False)
