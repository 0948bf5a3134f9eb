"""The commands for past dreams and changes: `log`, `render` and `undo`."""

import click

from dreamcheck.api import journal
from dreamcheck.api.journal import Log, Spending, Undone
from dreamcheck.changes.journal import Change
from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, minute
from dreamcheck.dream.record import Record
from dreamcheck.text import count, one_line

_LISTED_UNDONE = 10


def show_change(screen: Screen, change: Change, indent: int = 0) -> None:
    undone = ("(undone) " if change.status in ("undone", "reverted") else "", "yellow")
    summary = one_line(change.summary, 200)
    screen.line((change.id, "cyan"), f"  {minute(change.at)}  ", undone, summary, indent=indent, hang=28)


def _show_dashboard(screen: Screen, record: Record) -> None:
    from dreamcheck.cli.dashboard import show_dashboard  # It loads other features, which a plain `log` does not need.

    show_dashboard(screen, record)


def _show_log(screen: Screen, result: Log, if_empty: str = "No dream or change yet.") -> None:
    if result.cycles:
        titles = f"{'DREAM':<8}  {'WHEN (UTC)':<16}  {'RIGOR':<11}  COMMITS  +  ~  -  INDEX  OUTCOME"
        screen.line((titles, "bold"), wrap=False)
    for record in result.cycles:
        actions = [entry.action for entry in record.entries]
        counts = "".join(f"{actions.count(action):>3}" for action in ("added", "corrected", "deleted"))
        rigor = record.rigor.applied or record.suggested_rigor()
        sizes = f"{record.scope.git_commits:>7}{counts}  {f'≈{record.budget.index.after_tokens}':>5}"
        cells = f"  {minute(record.marker.timestamp)}  {rigor:<11}  {sizes}  {record.outcome}"
        screen.line((f"{record.cycle_id or '-':<8}", "cyan"), cells, wrap=False)
    if result.changes:
        if result.cycles:
            screen.line()
        screen.line((f"{'CHANGE':<8}  {'WHEN (UTC)':<16}  WHAT", "bold"))
    for change in result.changes:
        show_change(screen, change)
    if older := result.total_cycles + result.total_changes - len(result.cycles) - len(result.changes):
        screen.line((f"{older} older not shown; --limit shows more.", "dim"))
    if not result.cycles and not result.changes:
        screen.line(if_empty)


def _show_spending(screen: Screen, result: Spending) -> None:
    if not result.calls:
        screen.line("No model has been called for this project.")
        return
    titles = f"{'WHEN (UTC)':<16}  {'TASK':<10} {'IN':>6} {'OUT':>6} {'USD':>8}  {'OUTCOME':<13}  MODEL"
    screen.line((titles, "bold"), wrap=False)
    for call in result.calls:
        cost = "?" if call.cost_usd is None else f"{call.cost_usd:.4f}"
        cells = f"{minute(call.at)}  {call.task:<10} {call.input_tokens:>6} {call.output_tokens:>6} {cost:>8}  "
        outcome = (f"{call.outcome:<13}", "green" if call.outcome == "ok" else "red")
        screen.line(cells, outcome, f"  {call.backend}/{call.model}", wrap=False)
    total = f"${result.cost_usd:.4f}" if result.cost_usd or not result.unpriced_calls else "cost unknown"
    if result.unpriced_calls:
        total += f"; {result.unpriced_calls} without a price (set backend.input_price and backend.output_price)"
    tokens = f"{result.input_tokens:,} tokens in, {result.output_tokens:,} out"
    screen.line(f"{count(result.total_calls, 'call')}, {tokens}, {total}")


def _show_undone(screen: Screen, result: Undone) -> None:
    if len(result.undone) > _LISTED_UNDONE:
        screen.line(("Undid ", "green"), f"{len(result.undone)} changes. `dreamcheck log` lists them.")
        return
    for change in result.undone:
        screen.line(("Undid ", "green"), (change.id, "cyan"), f"  {one_line(change.summary, 200)}", hang=16)


@click.command(cls=options.CliCommand)
@click.argument("id", required=False)
def undo(id: str | None) -> None:
    """Reverse the latest change, or the change or dream with this ID.

    A dream's changes are undone together. Later edits by others are kept; if they conflict, nothing is undone.
    """
    options.print_result(journal.undo(options.directory(), id), _show_undone)


@click.command(cls=options.CliCommand)
@click.argument("cycle_id", metavar="[DREAM]", required=False)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Maximum rows per table.")
@click.option("--llm", is_flag=True, help="List the calls to a model, with tokens and cost.")
@click.option("--external", is_flag=True, help="List the changes that other programs made to the memory.")
def log(cycle_id: str | None, limit: int, llm: bool, external: bool) -> None:
    """List past dreams and changes, or show one dream's dashboard."""
    if llm + external + bool(cycle_id) > 1:
        raise click.UsageError("Give only one of DREAM, --llm and --external.")
    if external:
        result = journal.external(options.directory(), limit)
        options.print_result(result, _show_log, "No change by others has been seen.")
    elif llm:
        options.print_result(journal.spending(options.directory(), limit), _show_spending)
    elif cycle_id:
        options.print_result(journal.cycle(options.directory(), cycle_id), _show_dashboard)
    else:
        options.print_result(journal.log(options.directory(), limit), _show_log)


@click.command(cls=options.CliCommand)
@click.argument("file")
def render(file: str) -> None:
    """Show the dashboard of a dream from its saved record.

    FILE holds one record as JSON, or a log of records, of which the last is shown. "-" reads standard input.
    """
    record = journal.parse_record_file(options.read_input(file), file)
    options.print_result(record, _show_dashboard)
