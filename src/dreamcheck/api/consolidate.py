"""`consolidate`: finds clusters of similar facts, and lists or redirects their proposals."""

from pathlib import Path
from typing import get_args

from msgspec import Struct

from dreamcheck.api import review
from dreamcheck.audit import merge
from dreamcheck.changes import gate, journal, queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import IDENTITY, MERGE, SHADOW, Status
from dreamcheck.dream import runner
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
    """Queues a proposal for each cluster, and has the backend word them if there is one."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        if download:
            embeddings.download_model(workspace.settings)
        result = merge.scan(workspace, wanted)
        backend = backend or workspace.settings.backend.name
        ids = {proposal.id for proposal in queue.offer_all(workspace.db, result.proposals, journal.new_id())}
        unworded = {proposal.id for proposal in queue.with_status(workspace.db, "pending") if proposal.needs_wording}
        if backend != "none":
            runner.run_tasks_standalone(workspace, backend, ("cluster",))
            ids |= unworded
        elif unworded:
            advice = "word them with `consolidate apply ID --content`, or say dream to your agent"
            workspace.notices.add(f"no model has judged {count(len(unworded), 'cluster')}; {advice}")
        waiting = [proposal for proposal in queue.with_status(workspace.db, "pending") if proposal.sources]
        views = [review.proposal_view(workspace, proposal) for proposal in waiting if proposal.id in ids]
        earlier = len(waiting) - len(views)
        return ClusterScanResult(result.method, result.facts, views, result.waiting, earlier, workspace.notices)


def shadow(directory: Path) -> review.ProposalList:
    """Proposes an observation for each tension that has been marked."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        merge.close_outdated(workspace)
        observations = merge.observation_proposals(workspace)
        queue.offer_all(workspace.db, observations, journal.new_id())
        waiting = [p for p in queue.with_status(workspace.db, "pending") if p.id in {f.id for f in observations}]
        return review.ProposalList([review.proposal_view(workspace, p) for p in waiting], 0, workspace.notices)


def list_proposals(directory: Path, status: Status | None, limit: int) -> review.ProposalList:
    """Returns the proposals for clusters, the latest first."""
    with open_workspace(directory, Mode.READ) as workspace:
        statuses = [status] if status else [known for known in get_args(Status) if known != "closed"]
        clusters = [proposal for proposal in queue.with_status(workspace.db, *statuses) if proposal.sources]
        clusters.sort(key=lambda proposal: proposal.since, reverse=True)
        views = [review.proposal_view(workspace, proposal) for proposal in clusters[:limit]]
        return review.ProposalList(views, len(clusters) - len(views), workspace.notices)


def change_target(directory: Path, id: str, target: str, content: str) -> None:
    """Turns a cluster's proposal into one for a layer of identity, or for the shadow layer."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        proposal = queue.find(workspace.db, id)
        is_pending_cluster = proposal.kind in (MERGE, IDENTITY, SHADOW) and proposal.status == "pending"
        sources = merge.sources_of(workspace, proposal) if is_pending_cluster else None
        if not sources:
            raise DreamcheckError(f"proposal {proposal.id} is not a pending proposal for a cluster")
        text = gate.admit_text(workspace, content, gate.REWORDING)
        if target == "shadow":
            queue.offer(workspace.db, merge.shadow_candidate(workspace, sources, "you named the tension", text))
        else:
            queue.offer(workspace.db, merge.identity_update(workspace, sources, "you named the pattern", text, target))
