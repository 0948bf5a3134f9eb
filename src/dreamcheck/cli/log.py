"""Past dreams and changes."""

import click

from dreamcheck.api import journal
from dreamcheck.api.journal import Log, Spending, Undone
from dreamcheck.changes.journal import Change
from dreamcheck.cli import dashboard, options
from dreamcheck.cli.dashboard import show_dashboard
from dreamcheck.cli.terminal import Screen, minute
from dreamcheck.text import count, one_line


def show_change(screen: Screen, made: Change, indent: int = 0) -> None:
    undone = ("(undone) " if made.status in ("undone", "reverted") else "", "yellow")
    screen.line(
        (made.id, "cyan"), f"  {minute(made.at)}  ", undone, one_line(made.summary, 200), indent=indent, hang=28
    )


def _show_log(screen: Screen, result: Log, nothing: str = "No dream or change yet.") -> None:
    if result.cycles:
        screen.line(
            (f"{'DREAM':<8}  {'WHEN (UTC)':<16}  {'RIGOR':<11}  COMMITS  +  ~  -  INDEX  OUTCOME", "bold"), wrap=False
        )
    for record in result.cycles:
        made = "".join(
            f"{sum(e.action == action for e in record.entries):>3}" for action in ("added", "corrected", "deleted")
        )
        tier = record.rigor.applied or record.suggested_rigor()
        sizes = f"{record.scope.git_commits:>7}{made}  {f'≈{record.budget.index.after_tokens}':>5}"
        screen.line(
            (f"{record.cycle_id or '-':<8}", "cyan"),
            f"  {minute(record.marker.timestamp)}  {tier:<11}  {sizes}  {record.outcome}",
            wrap=False,
        )
    if result.changes:
        if result.cycles:
            screen.line()
        screen.line((f"{'CHANGE':<8}  {'WHEN (UTC)':<16}  WHAT", "bold"))
    for made_change in result.changes:
        show_change(screen, made_change)
    if older := result.total_cycles + result.total_changes - len(result.cycles) - len(result.changes):
        screen.line((f"{older} older not shown; --limit shows more.", "dim"))
    if not result.cycles and not result.changes:
        screen.line(nothing)


def _show_spending(screen: Screen, result: Spending) -> None:
    if not result.calls:
        screen.line("No model has been called for this project.")
        return
    screen.line(
        (f"{'WHEN (UTC)':<16}  {'TASK':<10} {'IN':>6} {'OUT':>6} {'USD':>8}  {'OUTCOME':<13}  MODEL", "bold"),
        wrap=False,
    )
    for call in result.calls:
        cost = "?" if call.cost_usd is None else f"{call.cost_usd:.4f}"
        outcome = (f"{call.outcome:<13}", "green" if call.outcome == "ok" else "red")
        screen.line(
            f"{minute(call.at)}  {call.task:<10} {call.input_tokens:>6} {call.output_tokens:>6} {cost:>8}  ",
            outcome,
            f"  {call.backend}/{call.model}",
            wrap=False,
        )
    unpriced = (
        f"; {result.unpriced_calls} without a price, which backend.input_price and output_price give"
        if result.unpriced_calls
        else ""
    )
    screen.line(
        f"{count(result.total_calls, 'call')}, {result.input_tokens:,} tokens in, {result.output_tokens:,}"
        f" out, {f'${result.cost_usd:.4f}' if result.cost_usd or not unpriced else 'cost unknown'}{unpriced}"
    )


def _show_undone(screen: Screen, result: Undone) -> None:
    for made in result.undone:
        screen.line(("Undid ", "green"), (made.id, "cyan"), f"  {one_line(made.summary, 200)}", hang=16)


@click.command()
@click.argument("id", required=False)
@options.shared
def undo(id: str | None) -> None:
    """Reverse the latest change, or the change or dream with this ID.

    What one dream accepted is undone together. Later edits by others stay, or nothing is undone.
    """

    result = journal.undo(options.directory(), id)
    options.show(result, lambda screen: _show_undone(screen, result), result.notices)


@click.command()
@click.argument("cycle_id", metavar="[DREAM]", required=False)
@click.option(
    "--limit", type=click.IntRange(1), default=20, show_default=True, help="How many dreams, and how many changes."
)
@click.option("--llm", is_flag=True, help="List the calls to a model, with tokens and cost.")
@click.option("--external", is_flag=True, help="List what other programs did to the store.")
@options.shared
def log(cycle_id: str | None, limit: int, llm: bool, external: bool) -> None:
    """List past dreams and changes, or show one dream's dashboard."""

    if llm + external + bool(cycle_id) > 1:
        raise click.UsageError("Give one of a dream, --llm and --external.")
    if external:
        others = journal.external(options.directory(), limit)
        options.show(
            others, lambda screen: _show_log(screen, others, "No change by others has been seen."), others.notices
        )
    elif llm:
        spent = journal.spending(options.directory(), limit)
        options.show(spent, lambda screen: _show_spending(screen, spent))
    elif cycle_id:
        record = journal.cycle(options.directory(), cycle_id)
        options.show(record, lambda screen: dashboard.show_dashboard(screen, record))
    else:
        result = journal.log(options.directory(), limit)
        options.show(result, lambda screen: _show_log(screen, result), result.notices)


@click.command()
@click.argument("file")
@options.shared
def render(file: str) -> None:
    """Show the dashboard of a dream from its saved record.

    FILE holds one record, or is a cycle log, of which the last is drawn. "-" reads standard input.
    """

    record = journal.parse_record_file(options.read_input(file), file)
    options.show(record, lambda screen: show_dashboard(screen, record))
