"""The `fix` command."""

from typing import Literal

import click

from dreamcheck.api.fix import FixResult, fix
from dreamcheck.cli import options
from dreamcheck.cli.reviewer import TerminalReviewer, show_question
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.text import count

_LABELS = {"renames": "outdated references", "other": "other problems"}
_PREVIEWED_LINES = 3


def _show_before_and_after(screen: Screen, result: FixResult) -> None:
    before, after = result.before, result.after
    rows = [(_LABELS.get(step, step), number, after.problems[step]) for step, number in before.problems.items()]
    rows += [("cut index lines", before.cut_lines, after.cut_lines)]
    rows += [("index tokens", before.index_tokens, after.index_tokens)]
    screen.line()
    screen.line((f"{'':<20}{'before':>8}{'after':>8}", "dim"), indent=2)
    for label, old, new in (row for row in rows if row[1] or row[2]):
        screen.line(f"{label:<20}{old:>8,}", (f"{new:>8,}", "green" if new < old else ""), indent=2)
    screen.line()


def _show_result(screen: Screen, result: FixResult, was_asked: bool) -> None:
    if not was_asked and not result.fixed:
        for number, question in enumerate(result.waiting, 1):
            show_question(screen, question, f"[{number}/{len(result.waiting)}] ", _PREVIEWED_LINES)
            screen.line()
    if result.fixed:
        _show_before_and_after(screen, result)
        screen.line(f"Made {count(len(result.fixed), 'repair')}. `dreamcheck undo` takes them all back.")
    if result.waiting:
        screen.line(f"{count(len(result.waiting), 'decision')} left: run `dreamcheck fix` in a terminal.")
    elif left := sum(result.after.problems.values()):
        screen.line(f"No repair is left to offer. `dreamcheck check` lists the other {count(left, 'problem')}.")
        for reason, lines in result.after.barred.items():
            screen.line(f"{count(lines, 'line')} must be mended at the source: {reason}.", indent=2)
    else:
        screen.line(("Nothing is left to fix." if result.fixed else "Nothing to fix.", "green"))


@click.command("fix", cls=options.CliCommand)
@click.option("--yes", "-y", is_flag=True, help="Make the safe repairs without asking, and leave the rest.")
@click.option("--unsafe", is_flag=True, help="With --yes, also make the other repairs that code knows in your store.")
@options.in_project
def fix_command(yes: bool, unsafe: bool) -> None:
    """Mend what is wrong, with one question for each cause.

    Outside a terminal this shows the plan. --unsafe never takes a model's repair, one that archives a fact or removes a
    secret, or an edit of the repo. One `undo` takes back all that a run has changed.
    """
    if unsafe and not yes:
        raise click.UsageError("--unsafe needs --yes.")
    takes: Literal["safe", "known"] | None = "known" if unsafe else "safe" if yes else None
    with working("Checking") as activity:
        reviewer = TerminalReviewer(activity, in_place=True) if options.is_interactive() and not yes else None
        result = fix(options.directory(), takes, reviewer)
    options.print_result(result, _show_result, reviewer is not None)
