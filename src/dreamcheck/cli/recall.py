"""The `recall` command, and `sessions index`, which builds its index."""

from pathlib import Path

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Part, Screen, working
from dreamcheck.paths import short_path
from dreamcheck.search.api import Hit, Indexed, IndexState, Recalled, index_sessions, recall
from dreamcheck.text import count
from dreamcheck.verify.tally import describe

_VERDICT_STYLES = {"confirmed": "green", "changed": "yellow", "stale": "red"}
_WHY_NO_MODEL = {"no_extra": "no semantic extra", "not_downloaded": "the model is not downloaded"}


def _title(hit: Hit) -> list[Part]:
    if hit.kind == "turn":
        return [("you" if hit.speaker == "user" else "agent", "bold"), (f"  session {hit.source[:8]}", "dim")]
    state = f"{hit.verdict} by {hit.checked_by}" if hit.checked_by else f"{hit.verdict}"
    if hit.false_statements and hit.statements:
        state += f": {describe(len(hit.false_statements), hit.statements)}"
    return [(f"fact {hit.id}", "bold"), (f"  {state}", _VERDICT_STYLES.get(f"{hit.verdict}", "dim"))]


def _show_results(screen: Screen, result: Recalled, everywhere: bool) -> None:
    for number, hit in enumerate(result.results):
        if number:
            screen.line()
        place = [short_path(Path(hit.project)) if hit.project else "global store"] if everywhere else []
        screen.line(*_title(hit), (" · ".join(["", hit.date[:10] or "no date", *place]), "dim"))
        screen.line(hit.text, indent=2)
        false = [f'false: "{text}"' for text in hit.false_statements if text != hit.text]
        for problem in (*false, *hit.problems):
            screen.line((f"⚠ {problem}", "yellow"), indent=2, hang=2)
    if not result.results:
        screen.line("Nothing matches." if everywhere else "Nothing matches in this project; --all searches the others.")


def index_summary(state: IndexState) -> str:
    """Describes the search index in one line."""
    why_no_model = _WHY_NO_MODEL.get(state.model)
    method = f"by words ({why_no_model})" if why_no_model else f"{state.embedded:,} embedded"
    part = f"{state.indexed:,} of " if state.indexed < state.turns else ""
    return f"{part}{count(state.turns, 'turn')} indexed · {method}"


def _show_indexed(screen: Screen, result: Indexed) -> None:
    screen.line(f"{count(result.projects, 'project')} · " if result.projects > 1 else "", index_summary(result.search))


@click.command("recall", cls=options.CliCommand)
@click.argument("query", nargs=-1, required=True, metavar="QUERY")
@options.every_project
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Maximum number of results.")
def recall_command(query: tuple[str, ...], everywhere: bool, limit: int) -> None:
    """Search facts and past sessions.

    QUERY is plain words, names or paths. Put `--` before one that starts with a dash.
    """
    with working("Searching"):
        result = recall(" ".join(query), directory=options.directory(), everywhere=everywhere, limit=limit)
    options.print_result(result, _show_results, everywhere)


@click.command(cls=options.CliCommand)
@options.every_project
@click.option("--download", is_flag=True, help="First download the embedding model, to search by meaning too.")
def index(everywhere: bool, download: bool) -> None:
    """Read and index what is new in the transcripts."""
    with working("Indexing"):
        result = index_sessions(options.directory(), everywhere, download)
    options.print_result(result, _show_indexed)
