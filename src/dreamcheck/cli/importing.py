"""What an import found, and what became of it.

`import`: other memory tools' data.
"""

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.importers import api as importers_api
from dreamcheck.importers.api import BulkDecision, Imported, PendingImports
from dreamcheck.importers.apply import ProposalSummary, SourceReport
from dreamcheck.paths import short_path
from dreamcheck.text import count, one_line

_PREVIEWED, _LONGEST = 8, 300


def _entry(screen: Screen, entry: ProposalSummary, indent: int, longest: int) -> None:
    text = one_line(entry.text if entry.type else f"{entry.name}: {entry.text}", longest)
    mark = "  ⚠ at odds with a note" * entry.needs_a_look
    label = (entry.type or entry.kind).ljust(10)
    screen.line((f"{entry.id}  ", "cyan"), (label, "dim"), text, (mark, "yellow"), indent=indent, hang=20)


def _more(screen: Screen, total: int) -> None:
    if total > _PREVIEWED:
        screen.line((f"… and {total - _PREVIEWED:,} more; --json has them all", "dim"), indent=4)


def _source(screen: Screen, source: SourceReport, dry_run: bool) -> None:
    screen.line((source.title, "bold"), (f"  {short_path(source.path)}", "dim"))
    for remark in source.remarks:
        screen.line(remark, indent=2)
    if source.proposals:
        screen.row("To queue" if dry_run else "Queued", count(len(source.proposals), "proposal"))
    for entry in source.proposals[:_PREVIEWED]:
        _entry(screen, entry, 4, 110)
    _more(screen, len(source.proposals))
    kept = [
        source.takeaways and count(source.takeaways, "takeaway") + f" ({source.pinned} pinned)" * bool(source.pinned),
        source.turns and f"{count(source.turns, 'passage')} for recall",
        source.tombstones and count(source.tombstones, "rejection"),
        source.cycles and count(source.cycles, "past dream"),
    ]
    if any(kept):
        screen.row("To keep" if dry_run else "Kept", ", ".join(part for part in kept if part))
    if source.known:
        screen.row("Known", f"{source.known:,} seen before")
    if source.refused:
        screen.row("Refused", f"{len(source.refused):,} by the gate")
    for refusal in source.refused[:_PREVIEWED]:
        screen.line(f'"{one_line(refusal.text, 60)}"', (f"  {one_line(refusal.reason, 160)}", "dim"), indent=4, hang=1)
    _more(screen, len(source.refused))
    for n, (reason, number) in enumerate(source.left_out.items()):
        screen.row("" if n else "Left out", f"{reason}: {number:,}")
    if not (source.remarks or source.proposals or any(kept) or source.known or source.refused or source.left_out):
        screen.line("Nothing came of it.", indent=2)
    screen.line()


def _next_steps(screen: Screen) -> None:
    for command, purpose in (
        ("import --list", "read them all"),
        ("review reject ID…", "turn some down"),
        ("import --accept", "take the rest, as unverified"),
    ):
        screen.line((f"dreamcheck {command}".ljust(30), "cyan"), (purpose, "dim"), indent=2)


def _show_imported(screen: Screen, result: Imported) -> None:
    for source in result.sources:
        _source(screen, source, result.dry_run)
    if not result.sources:
        screen.line("Found nothing to import. If the data is not at its usual place: dreamcheck import PATH")
    elif result.dry_run:
        screen.line("This was a dry run, and nothing was changed.")
    elif result.waiting:
        screen.line(f"Waiting for review: {count(result.waiting, 'imported proposal')}. They do not expire.")
        _next_steps(screen)
    else:
        screen.line("Nothing imported waits for review.")


def _show_waiting(screen: Screen, result: PendingImports) -> None:
    for entry in result.proposals:
        _entry(screen, entry, 0, _LONGEST)
    if result.proposals:
        screen.line(f"{count(len(result.proposals), 'proposal')}; `dreamcheck review show ID` has one in full.")
    else:
        screen.line("No such imported proposal waits.")


def _show_decided(screen: Screen, result: BulkDecision) -> None:
    undo = f"   undo: dreamcheck undo {result.batch}" if result.verb == "accept" and result.decided else ""
    screen.line((f"{result.verb.capitalize()}ed ", "green"), count(len(result.decided), "proposal"), (undo, "dim"))
    if result.held:
        screen.line("Left for `dreamcheck review show ID`, and a decision of their own:")
    for entry in result.held:
        _entry(screen, entry, 2, 110)
    if result.no_room:
        screen.line(
            f"The index has no room for {result.no_room:,} more: the client would cut it off. "
            "`dreamcheck dream` offers to make room; then run this again."
        )
    if result.waiting:
        screen.line(f"{count(result.waiting, 'imported proposal')} still waiting.")


SYSTEMS = ("consolidate-memory", "onlooker", "mirror", "firstbrain")


@click.command("import")
@click.argument("path", required=False)
@click.option("--dry-run", is_flag=True, help="Only show what would come in.")
@click.option("--from", "only", type=click.Choice(SYSTEMS), metavar="TOOL", help=f"Only one of {', '.join(SYSTEMS)}.")
@click.option(
    "--journey",
    "journeys",
    multiple=True,
    metavar="NAME",
    help="A journey of Mirror Mind or a project of Firstbrain that belongs here. May be repeated.",
)
@click.option("--domain", default="", metavar="NAME", help="For a project that consolidate-memory has in no domain.")
@click.option("--list", "listed", is_flag=True, help="List the imported proposals that wait.")
@click.option("--accept", is_flag=True, help="Accept them, apart from those that would replace a fact.")
@click.option("--reject", is_flag=True, help="Turn them down for good.")
@click.option("--match", metavar="TEXT", help="List, accept or reject only those with this text.")
@options.shared
def import_(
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

    Finds the data of consolidate-memory, Onlooker, Mirror Mind and Firstbrain at their usual places, or at PATH.
    It is only read. Facts wait in the queue until you decide, and importing again adds nothing twice.
    """
    if listed + accept + reject + bool(path or dry_run or journeys or domain) > 1:
        raise click.UsageError("--list, --accept and --reject each stand alone, or with --from and --match.")
    if match is not None and not (match.strip() and (listed or accept or reject)):
        raise click.UsageError("--match takes some text, and goes with --list, --accept or --reject.")

    if listed:
        waiting = importers_api.list_pending(options.directory(), only, match)
        options.show(waiting, lambda screen: _show_waiting(screen, waiting), waiting.notices)
    elif accept or reject:
        with working("Deciding"):
            settled = importers_api.decide_all(options.directory(), "accept" if accept else "reject", only, match)
        options.show(settled, lambda screen: _show_decided(screen, settled), settled.notices)
    else:
        with working("Importing"):
            result = importers_api.run_import(options.directory(), path, only, journeys, domain, dry_run)
        options.show(result, lambda screen: _show_imported(screen, result), result.notices)
