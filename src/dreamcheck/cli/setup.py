"""Commands for getting started."""

import click

from dreamcheck.cli import options


@click.command()
@options.shared
def demo() -> None:
    """Run a real dream on a made-up project in a temporary folder."""
    from dreamcheck.actions.demo import demo
    from dreamcheck.render import demo as view

    result = demo()
    options.show(result, lambda screen: view.demo(screen, result))
