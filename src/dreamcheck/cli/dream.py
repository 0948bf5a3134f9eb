"""The `dream` command with its steps for an agent, and `extract`, which previews its input."""

import sys
from pathlib import Path
from typing import cast

import click
import msgspec

from dreamcheck.api import dream, learn
from dreamcheck.api.dream import DreamResult
from dreamcheck.api.learn import Extraction
from dreamcheck.changes.proposal import Rigor
from dreamcheck.cli import options
from dreamcheck.cli.dashboard import show_dashboard
from dreamcheck.cli.reviewer import TerminalReviewer
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.dream.phases import Override
from dreamcheck.text import count, one_line

_LIMITS = click.IntRange(1, 10**9)
_RIGORS = click.Choice(["light", "substantial", "heavy"], case_sensitive=False)
_rigor = click.option("--rigor", type=_RIGORS, help="How thorough to be. By default it follows the amount of new work.")
_reason = click.option("--reason", help="With --rigor: why you chose it. Saved in the dream's record.")
_yes = click.option("--yes", "-y", is_flag=True, help="Accept the safe proposals, and queue the rest.")


def _show_extraction(screen: Screen, result: Extraction) -> None:
    if not result.signals:
        screen.line("Nothing new to learn from.")
        return
    if result.candidates:
        screen.line(("CANDIDATES", "bold"), ("   · what rules would propose", "dim"))
        for candidate in result.candidates:
            screen.line((f"{candidate.type:<10}", "green"), candidate.text, indent=2, hang=10)
        screen.line()
    source = f"   · the best {len(result.episodes)}, from {count(result.total_signals, 'signal')}"
    screen.line(("EPISODES", "bold"), (source, "dim"))
    for episode in result.episodes:
        sessions = f", in {episode.sessions} sessions" if episode.sessions > 1 else ""
        screen.line((f"{episode.last}{sessions}", "cyan"), indent=2)
        for excerpt in episode.excerpts:
            screen.line((f"{excerpt.speaker:<9}", "dim"), one_line(excerpt.text, 500), indent=4, hang=9)


def _override(rigor: str | None, reason: str | None) -> Override | None:
    if bool(rigor) != bool(reason):
        raise click.UsageError("--rigor and --reason must be given together.")
    return Override(cast(Rigor, rigor.upper()), reason) if rigor and reason else None


def _print_dream(result: DreamResult) -> None:
    with_notices = msgspec.to_builtins(result.record) | {"notices": result.notices}
    options.print_result(result.record, show_dashboard, as_json=with_notices, notices=result.notices)


class _StepOrProject(options.CliGroup):
    """A group that reads `dream DIR` as `dream -C DIR`, unless DIR is the name of a step."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        values, rest, _ = self.make_parser(ctx).parse_args(list(args))
        start = values.get("directory")
        base = start if isinstance(start, str) else ctx.meta.get("dreamcheck.directory", ".")
        if rest and rest[0] not in self.commands and Path(base, rest[0]).is_dir():
            args = [*args[: -len(rest)], *rest[1:]]
            ctx.meta["dreamcheck.project"] = rest[0]
        return super().parse_args(ctx, args)


@click.group("dream", cls=_StepOrProject, subcommand_metavar="[PROJECT | STEP]")
@_yes
@click.option("--dry-run", is_flag=True, help="Show what it would propose, and change nothing.")
@options.backend
@_rigor
@_reason
@click.pass_context
def dream_command(
    context: click.Context, yes: bool, dry_run: bool, backend: str | None, rigor: str | None, reason: str | None
) -> None:
    """Learn from sessions and commits, verify, and propose changes.

    In a terminal you review the proposals as they come. Elsewhere the proposals are queued for `dreamcheck review`.
    """
    if step := context.invoked_subcommand:
        if yes or dry_run or backend or rigor or reason:
            raise click.UsageError(f"Those options are for a whole dream, not for `dream {step}`.")
        return

    with working("Dreaming") as activity:
        reviewer = TerminalReviewer(activity) if options.is_interactive() else None
        result = dream.dream(options.directory(), yes, dry_run, _override(rigor, reason), reviewer, backend)
    _print_dream(result)


@dream_command.command()
@_rigor
@_reason
@click.option("--check", is_flag=True, help="Only hand over statements to judge, from FILES or from all notes.")
@click.option("--terse", is_flag=True, help="Print each instruction and task only once, for an agent that remembers.")
@click.argument("files", nargs=-1)
def begin(rigor: str | None, reason: str | None, check: bool, terse: bool, files: tuple[str, ...]) -> None:
    """Open a dream and print its tasks for an agent, as JSON."""
    if (files and not check) or (check and rigor):
        raise click.UsageError("FILES need --check, which takes no --rigor.")
    directory, override = options.directory(), _override(rigor, reason)
    with working("Checking" if check else "Dreaming"):
        packet = dream.begin_check(directory, files) if check else dream.begin(directory, override, terse)
    options.print_json(packet, is_compact=True)


@dream_command.command()
@click.argument("file", default="-")
def submit(file: str) -> int:
    """Submit an agent's answers as JSON, and print a verdict for each.

    Reads FILE or standard input. Exits with 1 if any answer was refused.
    """
    if file == "-" and sys.stdin.isatty():
        raise click.UsageError("Give a file of answers, or pipe them in.")
    packet = dream.submit(options.directory(), options.read_input(file), "standard input" if file == "-" else file)
    options.print_json(packet, is_compact=True)
    return int(any(verdict.verdict == "refused" for verdict in packet.verdicts))


@dream_command.command("next")
def next_command() -> None:
    """Print the next tasks, or the rest of the plan, without answering."""
    options.print_json(dream.next_page(options.directory()), is_compact=True)


@dream_command.command()
@click.argument("turns", nargs=-1, required=True)
def around(turns: tuple[str, ...]) -> None:
    """Print what was said and done around each of an episode's TURNS."""
    options.print_json(dream.around(options.directory(), turns), is_compact=True)


@dream_command.command()
@_yes
def finish(yes: bool) -> None:
    """Close the open dream, record it and show its dashboard."""
    _print_dream(dream.finish(options.directory(), yes))


@click.command(cls=options.CliCommand)
@click.option(
    "--limit", type=_LIMITS, default=30, show_default=True, help="Maximum number of episodes, and of signals."
)
@options.in_project
def extract(limit: int) -> None:
    """Preview what the next dream would learn from."""
    with working("Reading"):
        result = learn.extract(options.directory(), limit)
    options.print_result(result, _show_extraction)
