"""What a search found, and the state of its index."""

from pathlib import Path

from dreamcheck.actions.recall import Hit, Indexed, IndexState, Recalled
from dreamcheck.errors import count
from dreamcheck.render.screen import Part, Screen, short_path

_STYLES = {"confirmed": "green", "changed": "yellow", "stale": "red"}
_MODEL = {"no_extra": "by words (no semantic extra)", "not_downloaded": "by words (the model is not downloaded)"}


def _title(hit: Hit) -> list[Part]:
    if hit.kind == "turn":
        return [("you" if hit.speaker == "user" else "agent", "bold"), (f"  session {hit.source[:8]}", "dim")]
    state = f"{hit.verdict} by {hit.checked_by}" if hit.checked_by else f"{hit.verdict}"
    return [(f"fact {hit.id}", "bold"), (f"  {state}", _STYLES.get(f"{hit.verdict}", "dim"))]


def results(screen: Screen, found: Recalled, everywhere: bool) -> None:
    for number, hit in enumerate(found.results):
        if number:
            screen.line()
        place = [short_path(Path(hit.project)) if hit.project else "global store"] if everywhere else []
        screen.line(*_title(hit), (" · ".join(["", hit.date[:10] or "no date", *place]), "dim"))
        screen.line(hit.text, indent=2)
        for problem in hit.problems:
            screen.line((f"⚠ {problem}", "yellow"), indent=2, hang=2)
    if not found.results:
        screen.line("Nothing matches." if everywhere else "Nothing matches in this project; --all searches the others.")


def summary(state: IndexState) -> str:
    part = f"{state.indexed:,} of " if state.indexed < state.turns else ""
    return f"{part}{count(state.turns, 'turn')} indexed · {_MODEL.get(state.model, f'{state.embedded:,} embedded')}"


def indexed(screen: Screen, result: Indexed) -> None:
    screen.line(f"{count(result.projects, 'project')} · " if result.projects > 1 else "", summary(result.search))
