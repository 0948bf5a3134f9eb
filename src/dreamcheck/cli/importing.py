"""`import`: other memory tools' data."""

import click

from dreamcheck.cli import options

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
    """Bring in another memory tool's data, for review.

    Finds the data of consolidate-memory, Onlooker, Mirror Mind and Firstbrain at their usual places, or at PATH.
    It is only read. Facts wait in the queue until you decide, and importing again adds nothing twice.
    """
    if listed + accept + reject + bool(path or dry_run or journeys or domain) > 1:
        raise click.UsageError("--list, --accept and --reject each stand alone, or with --from and --match.")
    if match is not None and not (match.strip() and (listed or accept or reject)):
        raise click.UsageError("--match takes some text, and goes with --list, --accept or --reject.")
    from dreamcheck.actions import importing as actions
    from dreamcheck.render import importing as render
    from dreamcheck.render.progress import working

    if listed:
        waiting = actions.listing(options.directory(), only, match)
        options.show(waiting, lambda screen: render.waiting(screen, waiting), waiting.notices)
    elif accept or reject:
        with working("Deciding"):
            settled = actions.settle(options.directory(), "accept" if accept else "reject", only, match)
        options.show(settled, lambda screen: render.settled(screen, settled), settled.notices)
    else:
        with working("Importing"):
            result = actions.bring_in(options.directory(), path, only, journeys, domain, dry_run)
        options.show(result, lambda screen: render.imported(screen, result), result.notices)
