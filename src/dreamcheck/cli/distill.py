"""`distill`: workflows that recur."""

import click

from dreamcheck.cli import options


@click.command()
@click.option(
    "--window", type=click.IntRange(1, 36_500), metavar="DAYS", help="How far back, in place of distill.window_days."
)
@click.option("--limit", type=click.IntRange(1), help="How many of each. [default: 40 templates, 20 chains]")
@options.in_project
def distill(window: int | None, limit: int | None) -> None:
    """Show the commands and chains that recur across days."""
    from dreamcheck.actions.distill import distill
    from dreamcheck.render.distill import distillation
    from dreamcheck.render.progress import working

    with working("Distilling"):
        result = distill(options.directory(), window, limit)
    options.show(result, lambda screen: distillation(screen, result), result.notices)
