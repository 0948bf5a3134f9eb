"""Works out how much a dream has to do: its rigor, and whether to prune."""

from dreamcheck import config
from dreamcheck.changes.marker import Marker
from dreamcheck.changes.proposal import Rigor
from dreamcheck.project import Project


def suggested_rigor(magnitude: int, bands: config.RigorSettings) -> Rigor:
    """Returns the rigor for a dream whose new commits and candidates add up to `magnitude`."""
    if magnitude >= bands.heavy:
        return "HEAVY"
    return "SUBSTANTIAL" if magnitude >= bands.substantial else "LIGHT"


def prune_pressure(project: Project, wanted_tokens: int = 0) -> str:
    """Returns why the store should shrink, or "". `wanted_tokens` are waiting to be added to the index."""
    if project.index_load.tokens + wanted_tokens > project.settings.budget.index:
        return "index-over-budget"
    return "many-facts" if len(project.store.facts) >= project.settings.prune.facts else ""


def keep_all_holds(project: Project, marker: Marker) -> bool:
    """Tells whether the user's choice to keep every fact still holds. It ends once the store has grown."""
    kept = marker.kept_facts
    return kept is not None and len(project.store.facts) < kept + project.settings.prune.keep_for
