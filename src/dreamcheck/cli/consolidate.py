"""The `consolidate` commands, which work on clusters of similar facts."""

import click

from dreamcheck.api.consolidate import ClusterScanResult, change_target, list_proposals, scan, shadow
from dreamcheck.api.review import ProposalList
from dreamcheck.audit.merge import ClusterFilter
from dreamcheck.changes.proposal import Status
from dreamcheck.cli import options
from dreamcheck.cli.proposals import show_proposals
from dreamcheck.cli.review import decide
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.text import count

_FRACTION = click.FloatRange(0, 1, min_open=True)
_STATUSES = click.Choice(["pending", "deferred", "accepted", "rejected", "expired"])


def _show_scan(screen: Screen, result: ClusterScanResult) -> None:
    if result.proposals:
        show_proposals(screen, ProposalList(result.proposals, 0, []), "pending")
        screen.line()
    more = f", and {result.waiting} beyond the limit" if result.waiting else ""
    proposals = count(len(result.proposals), "proposal")
    screen.line(f"Compared {count(result.facts, 'fact')} by {result.method}: {proposals}{more}.")
    if result.pending:
        screen.line((f"{result.pending} from before: dreamcheck consolidate list --status pending", "dim"))


@click.group(cls=options.CliGroup)
@click.pass_context
def consolidate(context: click.Context) -> None:
    """Merge similar facts, or turn a pattern into an identity fact."""
    if context.invoked_subcommand is None:
        message = "Run `dreamcheck consolidate scan` to find similar facts, or `dreamcheck dream` to do everything."
        options.print_result(message, Screen.line, as_json={"message": message})


@consolidate.command("scan")
@click.option("--journey", help="Only facts of this journey (a named line of work).")
@click.option("--layer", type=options.LAYERS, help="Only facts of this identity layer.")
@click.option("--limit", type=click.IntRange(1), default=5, show_default=True, help="Maximum number of clusters.")
@click.option(
    "--threshold", type=_FRACTION, default=0.75, show_default=True, help="How similar facts must be to form a cluster."
)
@click.option("--download", is_flag=True, help="First download the model that compares facts by meaning.")
@options.backend
@options.in_project
def scan_command(
    journey: str | None, layer: str | None, limit: int, threshold: float, download: bool, backend: str | None
) -> None:
    """Find clusters of similar facts, and queue a proposal for each."""
    with working("Scanning"):
        result = scan(options.directory(), ClusterFilter(journey, layer, limit, threshold), backend, download)
    options.print_result(result, _show_scan)


@consolidate.command()
@click.argument("id")
@click.option("--content", help="Use this text instead of the proposed one.")
@click.option("--as", "target", metavar="TARGET", help="With --content, write to self/KEY, ego/KEY or shadow instead.")
def apply(id: str, content: str | None, target: str | None) -> int:
    """Accept a proposal."""
    if target and not content:
        raise click.UsageError("--as needs --content.")
    if target and content:
        change_target(options.directory(), id, target, content)
    return decide("accept", (id,), content)


@consolidate.command()
@click.argument("id")
def reject(id: str) -> int:
    """Reject a proposal. Its facts stay as they are."""
    return decide("reject", (id,))


@consolidate.command("list")
@click.option("--status", type=_STATUSES, help="Only proposals with this status.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Maximum number of proposals.")
def list_command(status: Status | None, limit: int) -> None:
    """List proposals for clusters, newest first."""
    options.print_result(list_proposals(options.directory(), status, limit), show_proposals, status or "cluster")


@consolidate.command("shadow")
def shadow_command() -> None:
    """Propose a shadow fact for each cluster marked as a tension."""
    options.print_result(shadow(options.directory()), show_proposals, "shadow")
