"""Clusters of facts: finding them, and the queue as far as it concerns them."""

from pathlib import Path
from typing import get_args

from msgspec import Struct

from dreamcheck.api import review
from dreamcheck.audit import merge
from dreamcheck.changes import gate, journal, queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import IDENTITY, MERGE, SHADOW, Status
from dreamcheck.errors import DreamcheckError
from dreamcheck.similarity import embeddings
from dreamcheck.text import count


class ClusterScanResult(Struct):
    method: str  # meaning or words
    facts: int
    proposals: list[review.ProposalView]
    waiting: int  # Clusters beyond the limit.
    pending: int  # From earlier scans.
    notices: list[str]


def scan(directory: Path, wanted: merge.ClusterFilter, backend: str | None, download: bool) -> ClusterScanResult:
    with open_workspace(directory, Mode.WRITE) as workspace:
        if download:
            embeddings.download_model(workspace.settings)
        result, backend = merge.scan(workspace, wanted), backend or workspace.settings.backend.name
        ids = {found.id for found in queue.offer_all(workspace.db, result.proposals, journal.new_id())}
        unworded = {found.id for found in queue.with_status(workspace.db, "pending") if found.needs_wording}
        if backend != "none":
            from dreamcheck.dream import runner

            runner.run_tasks_standalone(workspace, backend, ("cluster",))
            ids |= unworded
        elif unworded:
            workspace.notices.add(
                f"no model has judged {count(len(unworded), 'cluster')}; word them with `consolidate"
                " apply ID --content`, or say dream to your agent"
            )
        waiting = [found for found in queue.with_status(workspace.db, "pending") if found.sources]
        shown = [review.proposal_view(workspace, found) for found in waiting if found.id in ids]
        return ClusterScanResult(
            result.method, result.facts, shown, result.waiting, len(waiting) - len(shown), workspace.notices
        )


def shadow(directory: Path) -> review.ProposalList:
    with open_workspace(directory, Mode.WRITE) as workspace:
        merge.close_outdated(workspace)
        found = merge.observations(workspace)
        queue.offer_all(workspace.db, found, journal.new_id())
        waiting = [one for one in queue.with_status(workspace.db, "pending") if one.id in {f.id for f in found}]
        return review.ProposalList([review.proposal_view(workspace, one) for one in waiting], 0, workspace.notices)


def list_proposals(directory: Path, status: Status | None, limit: int) -> review.ProposalList:
    with open_workspace(directory, Mode.READ) as workspace:
        statuses = [status] if status else [known for known in get_args(Status) if known != "closed"]
        found = sorted(
            (one for one in queue.with_status(workspace.db, *statuses) if one.sources),
            key=lambda one: one.since,
            reverse=True,
        )
        return review.ProposalList(
            [review.proposal_view(workspace, one) for one in found[:limit]], len(found[limit:]), workspace.notices
        )


def change_target(directory: Path, id: str, target: str, content: str) -> None:
    """Makes a cluster's proposal one for a layer of identity, or for the shadow."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        found = queue.find(workspace.db, id)
        sources = (
            merge.sources_of(workspace, found)
            if found.kind in (MERGE, IDENTITY, SHADOW) and found.status == "pending"
            else None
        )
        if not sources:
            raise DreamcheckError(f"proposal {found.id} is not a cluster that waits")
        text = gate.admit_text(workspace, content, gate.REWORDING)
        if target == "shadow":
            queue.offer(workspace.db, merge.shadow_candidate(workspace, sources, "you named the tension", text))
        else:
            queue.offer(workspace.db, merge.identity_update(workspace, sources, "you named the pattern", text, target))
