"""The `review` commands: showing proposals, and taking the user's decision on each."""

import click

from dreamcheck.api import review, sitting
from dreamcheck.api.review import ProposalList, Verb
from dreamcheck.changes.proposal import Status
from dreamcheck.cli import options
from dreamcheck.cli.proposals import show_decisions, show_proposal, show_proposals
from dreamcheck.cli.reviewer import TerminalReviewer
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.text import count

_STATUSES = click.Choice(["pending", "deferred", "accepted", "rejected", "acknowledged", "closed", "expired"])
_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


def _show_remaining(screen: Screen, result: ProposalList) -> None:
    screen.line(f"{count(result.waiting, 'proposal')} still waiting." if result.waiting else "Nothing left to review.")


def decide(verb: Verb, ids: tuple[str, ...], content: str | None = None, kind: str | None = None) -> int:
    """Applies one decision to these proposals, prints the outcomes, and returns 1 if any was refused."""
    with working("Applying"):
        result = review.decide(options.directory(), verb, list(ids), content, kind)
    options.print_result(result.proposals, show_decisions, as_json=result, notices=result.notices)
    return int(any(decision.refused for decision in result.proposals))


@click.group("review", cls=options.CliGroup)
@options.every_project
@click.pass_context
def review_command(context: click.Context, everywhere: bool) -> None:
    """Accept or reject pending proposals.

    Each comes with its evidence, its diff and its token cost. Outside a terminal this lists them.
    """
    if context.invoked_subcommand:
        if everywhere and context.invoked_subcommand != "list":
            raise click.UsageError("--all works only with `review` and `review list`; choose a project with -C.")
    elif options.is_interactive():
        options.print_result(
            sitting.review_projects(options.directories(everywhere), TerminalReviewer()), _show_remaining
        )
    else:
        context.invoke(list_command, everywhere=everywhere)


@review_command.command("list")
@click.option("--status", type=_STATUSES, default="pending", help="Only proposals with this status.")
@click.option("--limit", type=click.IntRange(1), help="Maximum number of proposals. [default: review.limit]")
@options.every_project
@click.pass_context
def list_command(context: click.Context, status: Status, limit: int | None, everywhere: bool) -> None:
    """List proposals, the most valuable first."""
    everywhere = everywhere or bool(context.parent and context.parent.params.get("everywhere"))
    result = review.list_proposals(options.directories(everywhere), status, limit)
    options.print_result(result, show_proposals, status)


@review_command.command()
@click.argument("id")
def show(id: str) -> None:
    """Show one proposal with its evidence and diff."""
    options.print_result(review.show(options.directory(), id), show_proposal)


@review_command.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--kind", metavar="KIND", help="Accept every pending proposal of this kind, such as broken_index.")
@click.option("--content", help="Your own text in place of what `review show` gives; empty removes a statement.")
def accept(ids: tuple[str, ...], kind: str | None, content: str | None) -> int:
    """Apply proposals, even ones that you rejected before."""
    if not ids and not kind:
        raise click.UsageError("Give the ids of proposals, or --kind.")
    return decide("accept", ids, content, kind)


@review_command.command()
@_ids
def reject(ids: tuple[str, ...]) -> int:
    """Reject proposals, so that they are not offered again.

    Rejecting a proposal to prune facts keeps all of them.
    """
    return decide("reject", ids)


@review_command.command()
@_ids
def defer(ids: tuple[str, ...]) -> int:
    """Postpone proposals, by default for a week."""
    return decide("defer", ids)


@review_command.command()
@click.argument("id")
@click.option("--content", required=True, help="The new text for the false statement, or else for the fact or line.")
def edit(id: str, content: str) -> int:
    """Accept a proposal in your own words."""
    return decide("accept", (id,), content)


@review_command.command()
@_ids
def prune(ids: tuple[str, ...]) -> int:
    """Archive the facts that these findings are about."""
    return decide("prune", ids)


@review_command.command()
@_ids
@click.option("--type", "kind", type=options.TYPES, required=True, help="The new type.")
def reclassify(ids: tuple[str, ...], kind: str) -> int:
    """Change the type of the facts in these proposals."""
    return decide("reclassify", ids, kind)


@review_command.command()
@_ids
def acknowledge(ids: tuple[str, ...]) -> int:
    """Hide findings until their note is edited."""
    return decide("acknowledge", ids)
