"""Searching, and indexing for it."""

import click

from dreamcheck.cli import options


@click.command()
@click.argument("query", nargs=-1, required=True, metavar="QUERY")
@options.every_project
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="How many results.")
@options.shared
def recall(query: tuple[str, ...], everywhere: bool, limit: int) -> None:
    """Search facts and past sessions.

    QUERY is plain words, names or paths. Put `--` before one that starts with a dash.
    """
    from dreamcheck.actions.recall import recall
    from dreamcheck.render import recall as view
    from dreamcheck.render.progress import working

    with working("Searching"):
        result = recall(" ".join(query), directory=options.directory(), everywhere=everywhere, limit=limit)
    options.show(result, lambda screen: view.results(screen, result, everywhere), result.notices)


@click.command()
@options.every_project
@click.option("--download", is_flag=True, help="First fetch the embedding model, to search by meaning too.")
@options.shared
def index(everywhere: bool, download: bool) -> None:
    """Read and index what is new in the transcripts."""
    from dreamcheck.actions.recall import index_sessions
    from dreamcheck.render import recall as view
    from dreamcheck.render.progress import working

    with working("Indexing"):
        result = index_sessions(options.directory(), everywhere, download)
    options.show(result, lambda screen: view.indexed(screen, result), result.notices)
