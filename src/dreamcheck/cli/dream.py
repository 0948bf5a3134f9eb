"""`dream`, and its three steps for an agent."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click
import msgspec

from dreamcheck.cli import options
from dreamcheck.cli.options import Command

if TYPE_CHECKING:
    from dreamcheck.actions.dream import Dreamt
    from dreamcheck.changes.proposal import Rigor
    from dreamcheck.dream.phases import Override

_yes = click.option("--yes", "-y", is_flag=True, help="Accept the safe proposals, and queue the rest.")


def _rigor_options(command: Command) -> Command:
    tiers = click.Choice(["light", "substantial", "heavy"], case_sensitive=False)
    click.option("--reason", help="Why you override the rigor; it goes into the record.")(command)
    return click.option("--rigor", type=tiers, help="Use this rigor in place of the derived one.")(command)


def _override(rigor: str | None, reason: str | None) -> "Override | None":
    from dreamcheck.dream.phases import Override

    if bool(rigor) != bool(reason):
        raise click.UsageError("--rigor and --reason go together.")
    return Override(cast("Rigor", rigor.upper()), reason) if rigor and reason else None


def _show(result: "Dreamt") -> None:
    from dreamcheck.render.dashboard import dashboard

    with_notices = msgspec.to_builtins(result.record) | {"notices": result.notices}
    options.show(with_notices, lambda screen: dashboard(screen, result.record), result.notices)


class _StepOrProject(click.Group):
    """Reads `dream DIR` as `dream -C DIR`, where DIR is no step's name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given, rest, _ = self.make_parser(ctx).parse_args(list(args))
        start = given.get("directory")
        base = start if isinstance(start, str) else ctx.meta.get("dreamcheck.directory", ".")
        if rest and rest[0] not in self.commands and Path(base, rest[0]).is_dir():
            args = [*args[: -len(rest)], *rest[1:]]
            ctx.meta["dreamcheck.project"] = rest[0]
        return super().parse_args(ctx, args)


@click.group(cls=_StepOrProject, invoke_without_command=True, subcommand_metavar="[PROJECT | STEP]")
@_yes
@click.option("--dry-run", is_flag=True, help="Show what it would propose, and leave no trace.")
@options.backend
@_rigor_options
@options.shared
@click.pass_context
def dream(
    context: click.Context, yes: bool, dry_run: bool, backend: str | None, rigor: str | None, reason: str | None
) -> None:
    """Learn from sessions and commits, verify, and propose changes.

    In a terminal you review as it goes. Elsewhere the proposals are queued for `dreamcheck review`.
    """
    if context.invoked_subcommand:
        if yes or dry_run or backend or rigor or reason:
            raise click.UsageError(
                f"Those options are for a whole dream, not for `dream {context.invoked_subcommand}`."
            )
        return
    from dreamcheck.actions.dream import dream
    from dreamcheck.cli.prompts import TerminalReviewer
    from dreamcheck.render.progress import working

    with working("Dreaming") as activity:
        reviewer = TerminalReviewer(activity) if options.is_interactive() else None
        result = dream(options.directory(), yes, dry_run, _override(rigor, reason), reviewer, backend)
    _show(result)


@dream.command()
@_rigor_options
@options.shared
def begin(rigor: str | None, reason: str | None) -> None:
    """Open a dream and print its tasks for an agent, as JSON."""
    from dreamcheck.actions.dream import begin
    from dreamcheck.render.progress import working

    with working("Dreaming"):
        packet = begin(options.directory(), _override(rigor, reason))
    options.print_json(packet)


@dream.command()
@click.argument("file", default="-")
@options.shared
def submit(file: str) -> int:
    """Take answers as JSON, and print a verdict for each.

    Reads FILE or standard input. Exits with 1 if anything in them was refused.
    """
    from dreamcheck.actions.dream import submit

    if file == "-" and sys.stdin.isatty():
        raise click.UsageError("Give a file of answers, or pipe them in.")
    packet = submit(options.directory(), options.read_input(file), "standard input" if file == "-" else file)
    options.print_json(packet)
    return int(any(verdict.verdict == "refused" for verdict in packet.verdicts))


@dream.command()
@_yes
@options.shared
def finish(yes: bool) -> None:
    """Close the open dream, record it and show its dashboard."""
    from dreamcheck.actions.dream import finish

    _show(finish(options.directory(), yes))
