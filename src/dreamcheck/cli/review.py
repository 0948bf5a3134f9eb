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
    type=click.Choice(["pending", "deferred", "accepted", "rejected", "acknowledged", "closed", "expired"]),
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


def decide(verb: "Verb", ids: tuple[str, ...], content: str | None = None) -> int:
    from dreamcheck.actions import review as actions
    from dreamcheck.render import proposals

    result = actions.decide(options.directory(), verb, list(ids), content)

    def draw(screen: "Screen") -> None:
        for decided in result.proposals:
            proposals.decided(screen, decided)

    options.show(result, draw, result.notices)
    return int(any(decided.refused for decided in result.proposals))


@review.command()
@_ids
@click.option("--content", help="Your own text for the fact, or for a line of instructions; empty removes the line.")
@options.shared
def accept(ids: tuple[str, ...], content: str | None) -> int:
    """Apply proposals, also ones that you had rejected."""
    return decide("accept", ids, content)


@review.command()
@_ids
@options.shared
def reject(ids: tuple[str, ...]) -> int:
    """Turn proposals down for good. For a prune, keep them all."""
    return decide("reject", ids)


@review.command()
@_ids
@options.shared
def defer(ids: tuple[str, ...]) -> int:
    """Put proposals off, by default for a week."""
    return decide("defer", ids)


@review.command()
@click.argument("id")
@click.option("--content", required=True, help="The new text.")
@options.shared
def edit(id: str, content: str) -> int:
    """Accept a proposal in your own words."""
    return decide("accept", (id,), content)


@review.command()
@_ids
@options.shared
def prune(ids: tuple[str, ...]) -> int:
    """Archive the facts that these findings are about."""
    return decide("prune", ids)


@review.command()
@_ids
@click.option("--type", "kind", type=options.TYPES, required=True, help="The new type.")
@options.shared
def reclassify(ids: tuple[str, ...], kind: str) -> int:
    """Give their facts another type."""
    return decide("reclassify", ids, kind)


@review.command()
@_ids
@options.shared
def acknowledge(ids: tuple[str, ...]) -> int:
    """Leave findings as they are, and hear no more until an edit."""
    return decide("acknowledge", ids)
