"""The `import` command, for other memory tools' data."""

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.importers import api as importers_api
from dreamcheck.importers.api import IMPORTERS, BulkDecision, ImportResult, PendingImports
from dreamcheck.importers.apply import ProposalSummary, SourceReport
from dreamcheck.paths import short_path
from dreamcheck.text import count, one_line

_MAX_LISTED = 8
_TOOLS = list(IMPORTERS)
_NEXT_STEPS = {
    "import --list": "read them all",
    "review reject ID…": "reject some",
    "import --accept": "accept the rest, as unverified",
}


def _show_entry(screen: Screen, entry: ProposalSummary, indent: int, max_chars: int = 110) -> None:
    text = one_line(entry.text if entry.type else f"{entry.name}: {entry.text}", max_chars)
    mark = "  ⚠ conflicts with a note" if entry.needs_a_look else ""
    label = (entry.type or entry.kind).ljust(10)
    screen.line((f"{entry.id}  ", "cyan"), (label, "dim"), text, (mark, "yellow"), indent=indent, hang=20)


def _show_more(screen: Screen, total: int) -> None:
    if total > _MAX_LISTED:
        screen.line((f"… and {total - _MAX_LISTED:,} more; --json has them all", "dim"), indent=4)


def _show_source(screen: Screen, source: SourceReport, dry_run: bool) -> None:
    screen.line((source.title, "bold"), (f"  {short_path(source.path)}", "dim"))
    for remark in source.remarks:
        screen.line(remark, indent=2)
    if source.proposals:
        screen.row("To queue" if dry_run else "Queued", count(len(source.proposals), "proposal"))
    for entry in source.proposals[:_MAX_LISTED]:
        _show_entry(screen, entry, indent=4)
    _show_more(screen, len(source.proposals))
    pinned = f" ({source.pinned} pinned)" if source.pinned else ""
    kept = [
        source.takeaways and count(source.takeaways, "takeaway") + pinned,
        source.turns and f"{count(source.turns, 'passage')} for recall",
        source.tombstones and count(source.tombstones, "rejection"),
        source.cycles and count(source.cycles, "past dream"),
    ]
    if any(kept):
        screen.row("To keep" if dry_run else "Kept", ", ".join(part for part in kept if part))
    if source.known:
        screen.row("Known", f"{source.known:,} seen before")
    if source.refused:
        screen.row("Refused", f"{len(source.refused):,} failed the checks on new facts")
    for refusal in source.refused[:_MAX_LISTED]:
        screen.line(f'"{one_line(refusal.text, 60)}"', (f"  {one_line(refusal.reason, 160)}", "dim"), indent=4, hang=1)
    _show_more(screen, len(source.refused))
    for n, (reason, number) in enumerate(source.left_out.items()):
        screen.row("" if n else "Left out", f"{reason}: {number:,}")
    if not (source.remarks or source.proposals or any(kept) or source.known or source.refused or source.left_out):
        screen.line("It holds nothing to import.", indent=2)
    screen.line()


def _show_imported(screen: Screen, result: ImportResult) -> None:
    for source in result.sources:
        _show_source(screen, source, result.dry_run)
    if not result.sources:
        screen.line("Found nothing to import. If the data is somewhere else: dreamcheck import PATH")
    elif result.dry_run:
        screen.line("This was a dry run, and nothing was changed.")
    elif result.waiting:
        screen.line(f"Waiting for review: {count(result.waiting, 'imported proposal')}. They do not expire.")
        for command, purpose in _NEXT_STEPS.items():
            screen.line((f"dreamcheck {command}".ljust(30), "cyan"), (purpose, "dim"), indent=2)
    else:
        screen.line("No imported proposal is waiting for review.")


def _show_waiting(screen: Screen, result: PendingImports) -> None:
    for entry in result.proposals:
        _show_entry(screen, entry, indent=0, max_chars=300)
    if result.proposals:
        screen.line(f"{count(len(result.proposals), 'proposal')}; `dreamcheck review show ID` shows one in full.")
    else:
        screen.line("No matching imported proposal is waiting.")


def _show_decided(screen: Screen, result: BulkDecision) -> None:
    undo = f"   undo: dreamcheck undo {result.batch}" if result.verb == "accept" and result.decided else ""
    screen.line((f"{result.verb.capitalize()}ed ", "green"), count(len(result.decided), "proposal"), (undo, "dim"))
    if result.held:
        screen.line("These need a separate decision; see `dreamcheck review show ID`:")
    for entry in result.held:
        _show_entry(screen, entry, indent=2)
    if result.no_room:
        screen.line(
            f"The index has no room for {result.no_room:,} more: the client would cut it off. "
            "`dreamcheck dream` offers to make room; then run this again."
        )
    if result.waiting:
        screen.line(f"{count(result.waiting, 'imported proposal')} still waiting.")


@click.command("import", cls=options.CliCommand)
@click.argument("path", required=False)
@click.option("--dry-run", is_flag=True, help="Only show what would be imported.")
@click.option("--from", "only", type=click.Choice(_TOOLS), metavar="TOOL", help=f"Only this tool: {', '.join(_TOOLS)}.")
@click.option(
    "--journey",
    "journeys",
    multiple=True,
    metavar="NAME",
    help="A Mirror Mind journey or Firstbrain project to import into this project. May be repeated.",
)
@click.option("--domain", default="", metavar="NAME", help="The consolidate-memory domain, if the project has none.")
@click.option("--list", "listed", is_flag=True, help="List the pending imported proposals.")
@click.option("--accept", is_flag=True, help="Accept them, except those that would replace a fact.")
@click.option("--reject", is_flag=True, help="Reject them, so that they are not offered again.")
@click.option("--match", metavar="TEXT", help="List, accept or reject only those with this text.")
def import_command(
    *,
    path: str | None,
    dry_run: bool,
    only: str | None,
    journeys: tuple[str, ...],
    domain: str,
    listed: bool,
    accept: bool,
    reject: bool,
    match: str | None,
) -> None:
    """Import another memory tool's data, for review.

    Finds the data of consolidate-memory, Onlooker, Mirror Mind and Firstbrain in their default locations, or at PATH.
    That data is not changed. Facts wait in the queue until you decide, and importing again adds nothing twice.
    """
    if listed + accept + reject + bool(path or dry_run or journeys or domain) > 1:
        raise click.UsageError("--list, --accept and --reject can be combined only with --from and --match.")
    if match is not None and not (match.strip() and (listed or accept or reject)):
        raise click.UsageError("--match needs some text, and one of --list, --accept and --reject.")

    if listed:
        options.print_result(importers_api.list_pending(options.directory(), only, match), _show_waiting)
    elif accept or reject:
        with working("Deciding"):
            decided = importers_api.decide_all(options.directory(), "accept" if accept else "reject", only, match)
        options.print_result(decided, _show_decided)
    else:
        with working("Importing"):
            result = importers_api.run_import(options.directory(), path, only, journeys, domain, dry_run)
        options.print_result(result, _show_imported)
