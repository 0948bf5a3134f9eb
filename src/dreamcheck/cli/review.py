"""`review`, and the commands that script it."""

from typing import TYPE_CHECKING

import click

from dreamcheck.cli import options

if TYPE_CHECKING:
    from dreamcheck.actions.review import Verb
    from dreamcheck.changes.proposal import Status
    from dreamcheck.render.screen import Screen

_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@click.group(invoke_without_command=True)
@options.every_project
@options.shared
@click.pass_context
def review(context: click.Context, everywhere: bool) -> None:
    """Walk through the proposals that wait.

    Each comes with its evidence, its diff and its token cost. Outside a terminal this lists them.
    """
    if context.invoked_subcommand:
        if everywhere and context.invoked_subcommand != "list":
            raise click.UsageError(
                "--all goes with `review` and `review list`; decide a proposal in its own project, with -C."
            )
        return
    if not options.is_interactive():
        context.invoke(list_, everywhere=everywhere)
        return
    from dreamcheck.actions.review import review
    from dreamcheck.cli.prompts import TerminalReviewer
    from dreamcheck.render import proposals

    result = review(options.directories(everywhere), TerminalReviewer())
    options.show(result, lambda screen: proposals.remaining(screen, result), result.notices)


@review.command("list")
@click.option(
    "--status",
    type=click.Choice(["pending", "deferred", "accepted", "rejected", "closed", "expired"]),
    default="pending",
    help="Which proposals.",
)
@click.option("--limit", type=click.IntRange(1), help="How many; by default the seven most valuable.")
@options.every_project
@options.shared
@click.pass_context
def list_(context: click.Context, status: "Status", limit: int | None, everywhere: bool) -> None:
    """List proposals, the most valuable first."""
    from dreamcheck.actions.review import listing
    from dreamcheck.render import proposals

    everywhere = everywhere or bool(context.parent and context.parent.params.get("everywhere"))
    result = listing(options.directories(everywhere), status, limit)
    options.show(result, lambda screen: proposals.listing(screen, result, status), result.notices)


@review.command()
@click.argument("id")
@options.shared
def show(id: str) -> None:
    """Show one proposal with its evidence and diff."""
    from dreamcheck.actions.review import show
    from dreamcheck.render import proposals

    result = show(options.directory(), id)
    options.show(result, lambda screen: proposals.in_full(screen, result))


def _decide(verb: "Verb", ids: tuple[str, ...], content: str | None = None) -> int:
    from dreamcheck.actions.review import decide
    from dreamcheck.render import proposals

    result = decide(options.directory(), verb, list(ids), content)

    def draw(screen: "Screen") -> None:
        for decided in result.proposals:
            proposals.decided(screen, decided)

    options.show(result, draw, result.notices)
    return int(any(decided.refused for decided in result.proposals))


@review.command()
@_ids
@click.option("--content", help="Your own text for the fact, or for the line of an instruction file.")
@options.shared
def accept(ids: tuple[str, ...], content: str | None) -> int:
    """Apply proposals."""
    return _decide("accept", ids, content)


@review.command()
@_ids
@options.shared
def reject(ids: tuple[str, ...]) -> int:
    """Turn proposals down for good. For a prune, keep them all."""
    return _decide("reject", ids)


@review.command()
@_ids
@options.shared
def defer(ids: tuple[str, ...]) -> int:
    """Put proposals off, by default for a week."""
    return _decide("defer", ids)
