"""Learns from sessions outside a dream: `extract`, and the job that runs when a session ends."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.changes import gate, journal, marker, queue, review
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import Candidate, GateRejection, Proposal
from dreamcheck.db import recovery
from dreamcheck.history import queries
from dreamcheck.learn import episodes, signals, takeaways
from dreamcheck.learn.collect import collect, commits_since, learn_by_rules, rule_candidates
from dreamcheck.learn.episodes import Episode
from dreamcheck.learn.signals import Signal
from dreamcheck.notes import fact
from dreamcheck.similarity.statements import Relation, compare
from dreamcheck.text import clipped
from dreamcheck.workspace import Workspace

_MAX_SIGNAL_CHARS = 2000


class ExtractedFact(Struct):
    text: str
    type: str
    description: str
    quote: str
    turn: str | None
    session_id: str | None


class Extraction(Struct):
    episodes: list[Episode]
    signals: list[Signal]
    candidates: list[ExtractedFact]
    total_signals: int
    notices: list[str]


def _candidates(workspace: Workspace) -> list[ExtractedFact]:
    """Returns what rules would propose. Of a preference that was repeated or taken back, only the latest counts."""
    facts: list[ExtractedFact] = []
    for signal, candidates in reversed(rule_candidates(workspace.db)):
        for candidate in reversed(candidates):
            text, quote = candidate.text, candidate.evidence[0].quote
            if any(compare(later.text, text, as_rules=True) is not Relation.UNKNOWN for later in facts):
                continue
            with suppress(GateRejection):
                gate.place(workspace, gate.admit(workspace, candidate))
                description = fact.description_for(text)
                facts.append(ExtractedFact(text, candidate.type, description, quote, signal.turn, signal.session_id))
    return facts


def extract(directory: Path, limit: int) -> Extraction:
    """Returns the episodes and signals that no dream has handled yet, best first."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        last = marker.read(workspace.project)
        collect(workspace, commits_since(workspace, last.commit, last.timestamp).signals)
        best = signals.top_scoring(workspace.db, signals.UNHANDLED, limit=limit)
        best = [replace(signal, text=clipped(signal.text, _MAX_SIGNAL_CHARS)) for signal in best]
        total = signals.count(workspace.db, signals.UNHANDLED)
        pending = list(islice(episodes.pending(workspace.db), limit))
        return Extraction(pending, best, _candidates(workspace), total, workspace.notices)


def _capture_takeaways(workspace: Workspace, batch: str) -> None:
    sessions, backend = takeaways.capture(workspace), workspace.settings.backend.name
    if workspace.settings.hooks.use_backend and backend != "none":
        from dreamcheck.dream import runner  # Most hook jobs call no model, and need not load this.

        # Only the session that has just ended, and not every earlier one that a first run has read.
        latest = queries.latest_session(workspace.db)
        runner.run_tasks_standalone(workspace, backend, ("session",), sessions & {latest})
    with workspace.db.transaction():
        for candidate in takeaways.durable_candidates(workspace):
            with suppress(GateRejection):
                gate.propose(workspace, candidate, batch, None)


def gather(directory: Path) -> str | None:
    """Queues what rules learn from the sessions so far. Returns the privacy notice if no session was stored before."""
    with open_workspace(directory, Mode.READ) as workspace:
        project = workspace.project
        if not workspace.settings.hooks.gather or not project.memory_enabled or not project.transcripts():
            return None
    with open_workspace(directory, Mode.WRITE) as workspace:
        db, batch = workspace.db, journal.new_id()
        offered: set[str] = set()

        def propose(candidate: Candidate) -> Proposal:
            proposal, _ = gate.propose(workspace, candidate, batch, None)
            offered.add(proposal.id)
            return proposal

        notice = collect(workspace, [])
        with db.transaction():
            learn_by_rules(db, propose)
        _capture_takeaways(workspace, batch)
        if workspace.settings.hooks.auto_accept:
            review.accept_safe(workspace, [p for p in queue.with_status(db, "pending") if p.id in offered], batch)
        recovery.back_up(db, unless_newer_than_days=1)
        return notice
