"""Past dreams and changes."""

from dreamcheck.actions.log import Log, Spending
from dreamcheck.actions.undo import Undone
from dreamcheck.changes.journal import Change
from dreamcheck.errors import count
from dreamcheck.render.screen import Screen, minute, one_line


def change(screen: Screen, made: Change, indent: int = 0) -> None:
    undone = ("(undone) " if made.status in ("undone", "reverted") else "", "yellow")
    screen.line(
        (made.id, "cyan"),
        f"  {minute(made.at)}  ",
        undone,
        one_line(made.summary, 200),
        indent=indent,
        hang=28,
    )


def log(screen: Screen, result: Log, nothing: str = "No dream or change yet.") -> None:
    if result.cycles:
        screen.line(
            (f"{'DREAM':<8}  {'WHEN (UTC)':<16}  {'RIGOR':<11}  COMMITS  +  ~  -  INDEX  OUTCOME", "bold"),
            wrap=False,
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
        change(screen, made_change)
    if older := result.total_cycles + result.total_changes - len(result.cycles) - len(result.changes):
        screen.line((f"{older} older not shown; --limit shows more.", "dim"))
    if not result.cycles and not result.changes:
        screen.line(nothing)


def spending(screen: Screen, result: Spending) -> None:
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


def undone(screen: Screen, result: Undone) -> None:
    for made in result.undone:
        screen.line(("Undid ", "green"), (made.id, "cyan"), f"  {one_line(made.summary, 200)}", hang=16)
