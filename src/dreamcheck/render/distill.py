"""Recurring commands."""

from collections.abc import Sequence

from dreamcheck.actions.distill import Distillation, Seen
from dreamcheck.errors import count
from dreamcheck.render.screen import Screen


def _table(screen: Screen, title: str, rows: Sequence[tuple[str, Seen]], total: int) -> None:
    if not rows:
        return
    screen.heading(title, f"the first {len(rows)} of {total}; --limit shows more" if total > len(rows) else "")
    screen.line(("days   runs", "dim"), indent=2)
    for text, seen in rows:
        screen.line(
            f"{seen.days:>4} {seen.count:>6}  ", (text, "bold"), (f"   {seen.standing}", "dim"), indent=2, hang=13
        )


def distillation(screen: Screen, result: Distillation) -> None:
    if result.commands:
        screen.line(f"{count(result.commands, 'command')} in {count(result.sessions, 'session')}, {result.window}")
    if result.secrets_omitted:
        screen.line((f"Secrets were left out of {count(result.secrets_omitted, 'command')}.", "dim"))
    if not result.recurring:
        screen.line("No command recurs across days.")
    _table(screen, "CHAINS", [(" → ".join(chain.templates), chain) for chain in result.chains], result.total_chains)
    _table(screen, "COMMANDS", [(one.template, one) for one in result.recurring], result.total_recurring)
