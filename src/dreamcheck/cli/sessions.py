"""Commands about past sessions."""

import click

from dreamcheck.cli import options, recall


@click.group(commands=[recall.index], invoke_without_command=True)
@options.shared
@click.pass_context
def sessions(context: click.Context) -> None:
    """List past sessions, and what each decided or left open."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@sessions.command("list")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@options.shared
def list_(limit: int) -> None:
    """List sessions, the latest first."""
    from dreamcheck.actions.sessions import listing
    from dreamcheck.render import sessions as view
    from dreamcheck.render.progress import working

    with working("Reading"):
        result = listing(options.directory(), limit)
    options.show(result, lambda screen: view.listing(screen, result), result.notices)


@sessions.command()
@click.argument("id", required=False)
@options.shared
def show(id: str | None) -> None:
    """Give an account of one session, by default the latest."""
    from dreamcheck.actions.sessions import show
    from dreamcheck.render import sessions as view
    from dreamcheck.render.progress import working

    with working("Reading"):
        result = show(options.directory(), id)
    options.show(result, lambda screen: view.account(screen, result), result.notices)


@sessions.command()
@click.argument("id")
@click.option("--remove", is_flag=True, help="Take the pin off.")
@options.shared
def pin(id: str, remove: bool) -> None:
    """Have every session start with a takeaway, or a session's."""
    from dreamcheck.actions.sessions import pin
    from dreamcheck.render import sessions as view

    result = pin(options.directory(), id, not remove)
    options.show(result, lambda screen: view.pinned(screen, result), result.notices)


@click.command()
@click.option("--days", type=click.IntRange(1, 36_500), default=7, show_default=True, help="How far back.")
@options.in_project
def brief(days: int) -> None:
    """Sum up the week: what was learned, what rots, what it cost."""
    from dreamcheck.actions.brief import brief
    from dreamcheck.render import sessions as view
    from dreamcheck.render.progress import working

    with working("Reading"):
        result = brief(options.directory(), days)
    options.show(result, lambda screen: view.brief(screen, result), result.notices)


@click.command()
@click.option("--session", metavar="ID", help="All that stems from one session.")
@click.option("--before", metavar="DATE", help="All from before this date, in UTC.")
@click.option("--pattern", metavar="TEXT", help="All that holds this text, in any letter case.")
@click.option("--all", "everything", is_flag=True, help="All of this project's history, queue and journal.")
@click.option("--force", is_flag=True, help="Do not ask first.")
@options.shared
def purge(session: str | None, before: str | None, pattern: str | None, everything: bool, force: bool) -> int:
    """Erase what dreamcheck keeps of this project, for good.

    It shows what it found, and asks. Facts in use are listed and stay. Exits with 1 if you say no.
    """
    from dreamcheck.actions import purge
    from dreamcheck.render import sessions as view
    from dreamcheck.render.screen import Screen

    if sum(given is not None for given in (session, before, pattern)) + everything != 1:
        raise click.UsageError("Give one of --session, --before, --pattern and --all.")

    def consent(found: purge.Purged) -> bool:
        if options.wants_json():
            return force
        view.doomed(Screen(), found)
        try:
            return force or click.confirm("Erase this? It cannot be undone")
        except click.Abort:
            click.echo()
            return False

    result = purge.purge(options.directory(), session, before, pattern, consent)
    options.show(result, lambda screen: view.purged(screen, result), result.notices)
    return int(bool(result.found or result.archived_facts) and not result.erased)
