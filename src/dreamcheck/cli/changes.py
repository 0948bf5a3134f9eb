"""Commands that gather, or make one change."""

import click

from dreamcheck.cli import options


@click.command()
@click.option("--limit", type=click.IntRange(1, 10**9), default=30, show_default=True, help="How many signals.")
@options.in_project
def extract(limit: int) -> None:
    """Show what no dream has handled yet, best first."""
    from dreamcheck.actions.extract import extract
    from dreamcheck.render import signals
    from dreamcheck.render.progress import working

    with working("Gathering"):
        result = extract(options.directory(), limit)
    options.show(result, lambda screen: signals.extraction(screen, result), result.notices)


@click.command()
@click.argument("text")
@click.option(
    "--type",
    "kind",
    type=options.TYPES,
    help="Else judged from the wording.",
)
@click.option("--name", help="The file's name, without .md.")
@click.option("--description", help="The cue in the index: when should a session open this?")
@click.option(
    "--cite",
    multiple=True,
    metavar="PATH:LINES",
    help="Lines that support it, from the repo's root. May be repeated.",
)
@click.option("--unverified", is_flag=True, help="Keep it without vouching for it, and mark it so.")
@click.option(
    "--scope",
    type=click.Choice(["project-local", "stack-general", "user-global"]),
    default="project-local",
    help="Where it applies.",
)
@options.stacks
@click.option("--journey", help="The line of work that it belongs to.")
@click.option("--layer", type=options.LAYERS, help="Its layer of identity.")
@options.shared
def remember(
    text: str,
    kind: str | None,
    name: str | None,
    description: str | None,
    cite: tuple[str, ...],
    unverified: bool,
    scope: str,
    stacks: tuple[str, ...],
    journey: str | None,
    layer: str | None,
) -> None:
    """Check one fact and store it.

    You vouch for TEXT. It is refused if the repo shows it to be false, or if it is known already.
    """
    from dreamcheck.actions.remember import remember
    from dreamcheck.render import facts

    result = remember(
        text,
        type=kind,
        name=name,
        description=description,
        cite=cite,
        unverified=unverified,
        scope=scope,
        stacks=stacks,
        journey=journey,
        layer=layer,
        directory=options.directory(),
    )
    options.show(result, lambda screen: facts.remembered(screen, result), result.notices)


@click.command()
@click.argument("name")
@options.shared
def forget(name: str) -> None:
    """Archive one fact, and do not learn it again."""
    from dreamcheck.actions.forget import forget
    from dreamcheck.render import facts

    result = forget(options.directory(), name)
    options.show(result, lambda screen: facts.forgotten(screen, result), result.notices)


@click.command()
@click.argument("id", required=False)
@options.shared
def undo(id: str | None) -> None:
    """Reverse the latest change, or the change or dream with this ID.

    What one dream accepted is undone together. Later edits by others stay, or nothing is undone.
    """
    from dreamcheck.actions.undo import undo
    from dreamcheck.render import history

    result = undo(options.directory(), id)
    options.show(result, lambda screen: history.undone(screen, result), result.notices)
