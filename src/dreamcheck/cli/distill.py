"""Recurring commands.

`distill`: workflows that recur.
"""

from collections.abc import Sequence

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.text import count
from dreamcheck.workflows import api as workflows_api
from dreamcheck.workflows.api import Distillation, Recurrence


def _table(screen: Screen, title: str, rows: Sequence[tuple[str, Recurrence]], total: int) -> None:
    if not rows:
        return
    screen.heading(title, f"the first {len(rows)} of {total}; --limit shows more" if total > len(rows) else "")
    screen.line(("days   runs", "dim"), indent=2)
    for text, seen in rows:
        screen.line(
            f"{seen.days:>4} {seen.count:>6}  ", (text, "bold"), (f"   {seen.standing}", "dim"), indent=2, hang=13
        )


def _show_workflows(screen: Screen, result: Distillation) -> None:
    if result.commands:
        screen.line(f"{count(result.commands, 'command')} in {count(result.sessions, 'session')}, {result.window}")
    if result.secrets_omitted:
        screen.line((f"Secrets were left out of {count(result.secrets_omitted, 'command')}.", "dim"))
    if not result.recurring:
        screen.line("No command recurs across days.")
    _table(screen, "CHAINS", [(" → ".join(chain.templates), chain) for chain in result.chains], result.total_chains)
    _table(screen, "COMMANDS", [(one.template, one) for one in result.recurring], result.total_recurring)


@click.command()
@click.option(
    "--window", type=click.IntRange(1, 36_500), metavar="DAYS", help="How far back, in place of distill.window_days."
)
@click.option("--limit", type=click.IntRange(1), help="How many of each. [default: 40 templates, 20 chains]")
@options.in_project
def distill(window: int | None, limit: int | None) -> None:
    """Show the shell commands that your sessions repeat across days."""

    with working("Distilling"):
        result = workflows_api.distill(options.directory(), window, limit)
    options.show(result, lambda screen: _show_workflows(screen, result), result.notices)
