"""The `distill` command, which lists the shell commands that sessions repeat."""

from collections.abc import Sequence

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.text import count, one_line
from dreamcheck.workflows.api import Distillation, Recurrence, distill


def _show_table(screen: Screen, title: str, rows: Sequence[tuple[str, Recurrence]], total: int) -> None:
    if not rows:
        return
    screen.heading(title, f"the first {len(rows)} of {total}; --limit shows more" if total > len(rows) else "")
    screen.line(("days   runs", "dim"), indent=2)
    for text, usage in rows:
        numbers = f"{usage.days:>4} {usage.count:>6}  "
        screen.line(numbers, (text, "bold"), (usage.standing and f"   ({usage.standing})", "dim"), indent=2, hang=13)
        if usage.command:
            screen.line((one_line(usage.command), "dim"), indent=17)


def _show_workflows(screen: Screen, result: Distillation, everywhere: bool) -> None:
    if result.commands:
        screen.line(f"{count(result.commands, 'command')} in {count(result.sessions, 'session')}, {result.window}")
    if result.secrets_omitted:
        screen.line((f"Secrets were left out of {count(result.secrets_omitted, 'command')}.", "dim"))
    if not result.recurring:
        screen.line(f"No command recurs across {'projects' if everywhere else 'days'}.")
    else:
        screen.line(("Each is shown with its options last, and without their values.", "dim"))
    chains = [(" → ".join(chain.templates), chain) for chain in result.chains]
    _show_table(screen, "CHAINS", chains, result.total_chains)
    _show_table(screen, "COMMANDS", [(row.template, row) for row in result.recurring], result.total_recurring)


@click.command("distill", cls=options.CliCommand)
@click.option("--window", type=options.DAYS, metavar="DAYS", help="Days to read. Overrides distill.window_days.")
@click.option("--limit", type=click.IntRange(1), help="Maximum rows per table. [default: 40 commands, 20 chains]")
@click.option("--all", "everywhere", is_flag=True, help="Show what recurs across your projects.")
@options.in_project
def distill_command(window: int | None, limit: int | None, everywhere: bool) -> None:
    """Show the shell commands that your sessions repeat across days."""
    with working("Distilling"):
        projects = (options.directories(everywhere) or [options.directory()]) if everywhere else []
        result = distill(options.directory(), window, limit, projects)
    options.print_result(result, _show_workflows, everywhere)
