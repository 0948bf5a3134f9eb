"""Commands that only read."""

from typing import TYPE_CHECKING, Any

import click

from dreamcheck.cli import options

if TYPE_CHECKING:
    from dreamcheck.actions.check import CheckResult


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
    "--format",
    "form",
    type=click.Choice(["text", "json", "sarif", "github"]),
    default="text",
    help="How to print the findings.",
)
@click.option("--fix", is_flag=True, help="Send repairs to review.")
@click.option("--yes", "-y", is_flag=True, help="With --fix, apply the safe ones.")
@click.option("--deep", is_flag=True, help="Also have a model judge similar notes and old reasons, now.")
@options.backend
@click.option("--since", metavar="REV", help="Report only what has been broken since this revision.")
@click.option("--repo-only", is_flag=True, help="Leave out your own memory of the project.")
@click.option("--urls", is_flag=True, help="Also test links to the hosts in check.url_hosts.")
@click.option("--baseline", metavar="FILE", help="In place of .dreamcheck-baseline.json.")
@click.option("--no-baseline", is_flag=True, help="Report what the baseline holds too.")
@click.option("--write-baseline", is_flag=True, help="Record the repo's findings, so that only new ones fail.")
@options.every_project
@options.shared
def check(files: tuple[str, ...], form: str, everywhere: bool, **given: Any) -> int:
    """Test what notes say against the repo.

    With no FILES, checks the project's memory and every client's instruction files. Exits with 1 if there are findings.
    """
    from dreamcheck.actions import check
    from dreamcheck.render.progress import working

    chosen = check.Options(**given)
    for is_wrong, complaint in (
        (everywhere and (files or form in ("sarif", "github")), "--all takes no files, and prints text or json."),
        (chosen.backend and not chosen.deep, "--backend goes with --deep."),
        (chosen.yes and not chosen.fix, "--yes goes with --fix."),
        (
            chosen.write_baseline and (chosen.since or chosen.fix),
            "--write-baseline goes with neither --since nor --fix.",
        ),
        (options.wants_json() and form in ("sarif", "github"), f"Choose --json or --format {form}."),
    ):
        if is_wrong:
            raise click.UsageError(complaint)
    with working("Checking"):
        result = check.combined([check.run(directory, files, chosen) for directory in options.directories(everywhere)])
    if form == "json" or options.wants_json():
        options.print_json(result)
    else:
        _print_findings(result, form)
    return int(bool(result.findings))


def _print_findings(result: "CheckResult", form: str) -> None:
    from dreamcheck.render import annotations, findings
    from dreamcheck.render.screen import Screen

    Screen(errors=True).notices(result.notices)
    if form == "sarif":
        options.print_json(annotations.sarif(result))
    elif form == "github":
        click.echo(annotations.github(result), nl=False)
    else:
        findings.report(Screen(), result, options.directory().resolve())


@click.command()
@click.argument("name")
@options.shared
def why(name: str) -> None:
    """Show a fact's origin, evidence, checks and history.

    Finds archived facts too.
    """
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
@click.option("--llm", is_flag=True, help="List the calls to a model, with tokens and cost.")
@click.option("--external", is_flag=True, help="List what other programs did to the store.")
@options.shared
def log(cycle_id: str | None, limit: int, llm: bool, external: bool) -> None:
    """List past dreams and changes, or show one dream's dashboard."""
    from dreamcheck.actions import log
    from dreamcheck.render import dashboard, history

    if llm + external + bool(cycle_id) > 1:
        raise click.UsageError("Give one of a dream, --llm and --external.")
    if external:
        others = log.external(options.directory(), limit)
        options.show(
            others, lambda screen: history.log(screen, others, "No change by others has been seen."), others.notices
        )
    elif llm:
        spent = log.spending(options.directory(), limit)
        options.show(spent, lambda screen: history.spending(screen, spent))
    elif cycle_id:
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


@click.command()
@click.option("--output", metavar="FILE", help="Write it here, in place of the cache folder.")
@click.option("--no-open", is_flag=True, help="Do not open it in a browser.")
@options.shared
def report(output: str | None, no_open: bool) -> None:
    """Make one HTML page of facts, costs, dreams and the fleet."""
    from dreamcheck.actions.report import open_in_browser, report
    from dreamcheck.render.progress import working
    from dreamcheck.render.report import page

    with working("Making the report"):
        result = report(options.directory(), output, page.page)
    if options.is_interactive() and not no_open:
        open_in_browser(result)
    options.show(result, lambda screen: page.written(screen, result), result.notices)
