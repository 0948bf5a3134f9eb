"""Clusters of facts: finding them, and the queue as far as it concerns them."""

from pathlib import Path
from typing import get_args

from msgspec import Struct

from dreamcheck.actions import review
from dreamcheck.actions.opening import opened
from dreamcheck.changes import gate, journal, queue
from dreamcheck.changes.proposal import IDENTITY, MERGE, SHADOW, Status
from dreamcheck.curate import clusters, merging
from dreamcheck.errors import DreamcheckError, count
from dreamcheck.models import embedder


class Scanned(Struct):
    method: str  # meaning or words
    facts: int
    proposals: list[review.Shown]
    waiting: int  # Clusters beyond the limit.
    pending: int  # From earlier scans.
    notices: list[str]


def scan(directory: Path, wanted: clusters.Filter, backend: str | None, download: bool) -> Scanned:
    with opened(directory, "work") as context:
        if download:
            embedder.download(context.settings)
        result, backend = clusters.scan(context, wanted), backend or context.settings.backend.name
        ids = {found.id for found in queue.offer_all(context.db, result.proposals, journal.new_id())}
        unworded = {found.id for found in queue.with_status(context.db, "pending") if found.needs_wording}
        if backend != "none":
            from dreamcheck.dream import unattended

            unattended.answer_apart(context, backend, ("cluster",))
            ids |= unworded
        elif unworded:
            context.notices.add(
                f"no model has judged {count(len(unworded), 'cluster')}; word them with `consolidate"
                " apply ID --content`, or say dream to your agent"
            )
        waiting = [found for found in queue.with_status(context.db, "pending") if found.sources]
        shown = [review.shown(context, found) for found in waiting if found.id in ids]
        return Scanned(result.method, result.facts, shown, result.waiting, len(waiting) - len(shown), context.notices)


def shadow(directory: Path) -> review.Listing:
    with opened(directory, "work") as context:
        clusters.close_outdated(context)
        found = merging.observations(context)
        queue.offer_all(context.db, found, journal.new_id())
        waiting = [one for one in queue.with_status(context.db, "pending") if one.id in {f.id for f in found}]
        return review.Listing([review.shown(context, one) for one in waiting], 0, context.notices)


def listing(directory: Path, status: Status | None, limit: int) -> review.Listing:
    with opened(directory, "look") as context:
        statuses = [status] if status else [known for known in get_args(Status) if known != "closed"]
        found = sorted(
            (one for one in queue.with_status(context.db, *statuses) if one.sources),
            key=lambda one: one.since,
            reverse=True,
        )
        return review.Listing(
            [review.shown(context, one) for one in found[:limit]], len(found[limit:]), context.notices
        )


def recast(directory: Path, id: str, target: str, content: str) -> None:
    """Makes a cluster's proposal one for a layer of identity, or for the shadow."""
    with opened(directory, "work") as context:
        found = queue.find(context.db, id)
        sources = (
            clusters.sources_of(context, found)
            if found.kind in (MERGE, IDENTITY, SHADOW) and found.status == "pending"
            else None
        )
        if not sources:
            raise DreamcheckError(f"proposal {found.id} is not a cluster that waits")
        text = gate.screened_text(context, content)
        if target == "shadow":
            queue.offer(context.db, merging.shadow_candidate(context, sources, "you named the tension", text))
        else:
            queue.offer(context.db, merging.identity_update(context, sources, "you named the pattern", text, target))
