"""How much care a pass calls for, and whether the store needs pruning. Both are derived, never stored."""

from dreamcheck import config
from dreamcheck.changes.marker import Marker
from dreamcheck.changes.proposal import Rigor
from dreamcheck.notes.fact import Fact
from dreamcheck.project import Project


def suggested(magnitude: int, bands: config.RigorSettings) -> Rigor:
    """`magnitude` is commits plus candidates: the work of this pass, and not the size of the store."""
    return "HEAVY" if magnitude >= bands.heavy else "SUBSTANTIAL" if magnitude >= bands.substantial else "LIGHT"


def pressure(project: Project, wanted_tokens: int = 0) -> str:
    """Why the store should shrink, or "". `wanted_tokens` is what waits to be added to the index."""
    if project.index_load.tokens + wanted_tokens > project.settings.budget.index:
        return "index-over-budget"
    return "many-facts" if len(project.store.facts) >= project.settings.prune.facts else ""


def is_kept(project: Project, marker: Marker) -> bool:
    """Whether the user's "keep them all" still holds."""
    return (
        marker.kept_facts is not None and len(project.store.facts) < marker.kept_facts + project.settings.prune.keep_for
    )


def due_facts(project: Project, marker: Marker, commits: int) -> list[Fact]:
    """Facts about the code that nobody has touched since the last dream, while the code has moved."""
    limit = marker.time or float("inf")
    due = [fact for fact in project.store.facts if commits and not fact.is_preference and fact.note.mtime <= limit]
    return sorted(due, key=lambda fact: fact.note.mtime)
