"""Finding groups of facts that may be one."""

from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from dreamcheck.changes import queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.curate import merging
from dreamcheck.notes import sharing
from dreamcheck.notes.fact import Fact
from dreamcheck.search import similar

_EMBEDDED = 1000  # Characters of a fact.


class Filter(NamedTuple):
    journey: str | None = None
    layer: str | None = None
    limit: int = 5
    threshold: float = 0.75


class Scan(NamedTuple):
    method: str
    facts: int
    proposals: list[Proposal]
    waiting: int  # Clusters beyond the limit.


def sources_of(context: Context, found: Proposal) -> list[Fact] | None:
    """None once one of them is gone."""
    sources = [fact for path in found.sources if (fact := context.project.store.by_path.get(Path(path)))]
    return sources if len(sources) == len(found.sources) else None


def _is_eligible(fact: Fact, wanted: Filter) -> bool:
    """A mirror would come back, and an identity fact is itself the result."""
    matches = all(
        value is None or fact.get(key).lower() == value.lower()
        for key, value in (("journey", wanted.journey), ("layer", wanted.layer))
    )
    is_free = (
        fact.get("state") not in ("integrated", "candidate") and not fact.get("key") and not fact.note.header.problem
    )
    return matches and is_free and not sharing.is_mirror(fact) and not fact.path.is_symlink()


def close_outdated(context: Context) -> None:
    for waiting in (found for found in queue.with_status(context.db, *OPEN) if found.sources):
        seen = {edit.file: getattr(edit, "seen", "") for edit in reversed(waiting.edits)}
        sources = sources_of(context, waiting)
        if sources is None or any(seen.get(str(source.path)) != sharing.revision(source) for source in sources):
            queue.set_status(context.db, waiting, "closed")


def scan(context: Context, wanted: Filter) -> Scan:
    """What has been proposed or decided is taken out before clustering, so that it crowds out nothing."""
    close_outdated(context)
    earlier = [
        found for found in queue.with_status(context.db, *OPEN, "rejected", "accepted", "expired") if found.sources
    ]
    busy = {path for found in earlier if found.status in OPEN for path in found.sources}
    settled = {frozenset(two) for found in earlier for two in combinations(found.sources, 2)}
    # Two facts that are known to contradict each other have a proposal already, and are not one fact.
    waiting = queue.with_status(context.db, *OPEN)
    clashing = (f for found in waiting for f in found.findings if f.kind == "contradiction")
    settled |= {frozenset((f.file, f.other.file)) for f in clashing if f.other}
    facts = {str(fact.path): fact for fact in context.project.store.facts if _is_eligible(fact, wanted)}
    texts = {path: (fact.statement or fact.description)[:_EMBEDDED] for path, fact in facts.items() if path not in busy}
    alike = similar.pairs(texts, wanted.threshold, context.settings, context.notices)
    groups = similar.clusters([pair for pair in alike.pairs if frozenset(pair[:2]) not in settled])
    made = []
    for sources in ([facts[path] for path in group] for group in groups[: wanted.limit]):
        is_plain = merging.are_plain_duplicates(sources)
        made.append(
            merging.merge(
                context, sources, "these say the same" if is_plain else "these are alike; word their sum with --content"
            )
        )
    return Scan(alike.method, len(facts), made, len(groups) - len(made))
