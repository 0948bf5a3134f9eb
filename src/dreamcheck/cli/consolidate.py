"""`consolidate`: clusters of facts."""

import click

from dreamcheck.api import consolidate as api_consolidate
from dreamcheck.api.consolidate import change_target, list_proposals
from dreamcheck.audit.merge import ClusterFilter
from dreamcheck.changes.proposal import Status
from dreamcheck.cli import options, review
from dreamcheck.cli.review import decide
from dreamcheck.cli.terminal import working


@click.group(invoke_without_command=True)
@options.shared
@click.pass_context
def consolidate(context: click.Context) -> None:
    """Merge similar facts, or turn a pattern into an identity fact."""
    if context.invoked_subcommand is None:
        message = (
            "The whole pass is `dreamcheck dream`. For clusters of similar facts, run `dreamcheck consolidate scan`."
        )
        options.show({"message": message}, lambda screen: screen.line(message))


@consolidate.command()
@click.option("--journey", help="Only facts of this line of work.")
@click.option("--layer", type=options.LAYERS, help="Only facts of this layer.")
@click.option("--limit", type=click.IntRange(1), default=5, show_default=True, help="How many clusters.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.75,
    show_default=True,
    help="How alike facts must be.",
)
@click.option("--download", is_flag=True, help="First fetch the model that compares by meaning.")
@options.backend
@options.in_project
def scan(
    journey: str | None, layer: str | None, limit: int, threshold: float, download: bool, backend: str | None
) -> None:
    """Find clusters, and queue a proposal for each."""

    with working("Scanning"):
        result = api_consolidate.scan(
            options.directory(), ClusterFilter(journey, layer, limit, threshold), backend, download
        )
    options.show(result, lambda screen: review.show_scan(screen, result), result.notices)


@consolidate.command()
@click.argument("id")
@click.option("--content", help="Your own text.")
@click.option(
    "--as", "target", metavar="TARGET", help="With --content, in place of a merge: self/KEY, ego/KEY or shadow."
)
@options.shared
def apply(id: str, content: str | None, target: str | None) -> int:
    """Accept a proposal."""

    if target and not content:
        raise click.UsageError("--as goes with --content.")
    if target and content:
        change_target(options.directory(), id, target, content)
    return decide("accept", (id,), content)


@consolidate.command()
@click.argument("id")
@options.shared
def reject(id: str) -> int:
    """Turn a proposal down. Its facts stay as they are."""
    return decide("reject", (id,))


@consolidate.command("list")
@click.option(
    "--status", type=click.Choice(["pending", "deferred", "accepted", "rejected", "expired"]), help="Only these."
)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@options.shared
def list_(status: "Status | None", limit: int) -> None:
    """List proposals for clusters, the latest first."""

    result = list_proposals(options.directory(), status, limit)
    options.show(result, lambda screen: review.show_proposals(screen, result, status or "cluster"), result.notices)


@consolidate.command()
@options.shared
def shadow() -> None:
    """Propose an observation for each tension that has been marked."""

    result = api_consolidate.shadow(options.directory())
    options.show(result, lambda screen: review.show_proposals(screen, result, "shadow"), result.notices)
