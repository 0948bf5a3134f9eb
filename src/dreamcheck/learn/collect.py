"""Makes scored signals of new turns, failed calls and commits, and applies the preference rules to them.

A score says how likely a signal is to hold something durable. It orders a model's reading, and drops nothing.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.changes import queue
from dreamcheck.changes.proposal import Candidate, GateRejection, Proposal
from dreamcheck.db import projects
from dreamcheck.db.database import Database
from dreamcheck.git import Commit
from dreamcheck.history import ingest, timeline
from dreamcheck.history.timeline import Entry
from dreamcheck.learn import failed_calls, findings, preferences, recurrence, requests, signals
from dreamcheck.learn.signals import Sighting, Signal
from dreamcheck.text import digest
from dreamcheck.workspace import Workspace

# Lines that tools add to a commit message: "Co-Authored-By: ...".
_TRAILER = re.compile(r"^(?:[A-Z][A-Za-z]*(?:-[A-Za-z]+)+: .*|.{0,3}Generated with \[.*)$", re.M)
# A commit message that explains itself: "Pin redis, because 5.0 drops ...".
_REASON = re.compile(r"\b(?:because|so that|otherwise|to avoid|instead of|workaround|turns out|caused?|must)\b", re.I)
_CHUNK_ENTRIES, _BATCH_SIGNALS = 2000, 5000  # In memory at once.
_POSITIONS: tuple[projects.PositionColumn, ...] = ("gathered_turn", "gathered_call", "gathered_report")


class CommitRange(NamedTuple):
    label: str
    signals: list[Signal]


def _commit_signal(commit: Commit) -> Signal:
    subject, _, body = commit.message.partition("\n")
    body = re.sub(r"\n{3,}", "\n\n", _TRAILER.sub("", body)).strip()
    return Signal(
        # Not the commit's id, which a rebase or a cherry-pick changes.
        id=digest(commit.authored, commit.message, length=10),
        source="commit",
        text=f"{subject}\n\n{body}".strip(),
        commit=commit.sha,
        at=clock.iso(commit.authored),
        score=0.5 + bool(body) + 1.5 * bool(_REASON.search(commit.message)),
    )


def commits_since(workspace: Workspace, marker_commit: str, marker_time: str) -> CommitRange:
    """Returns the commits since the last dream's marker that no dream has read."""
    repo, head = workspace.project.repo, workspace.project.head
    if repo is None or head is None:
        return CommitRange("", [])
    start = repo.resolve(marker_commit)
    if start and repo.is_reachable(start):
        label, selection = f"{start[:7]}..HEAD", [f"^{start}"]
    elif marker_commit and (time := clock.parse(marker_time)):
        label, selection = f"since {clock.iso(time)[:10]}", [f"--max-age={int(time)}"]
        cause = f"the last dream's commit {marker_commit[:7]} is on no branch any more"
        workspace.notices.add(f"{cause}, so commits count from its time, {marker_time}")
    else:
        limit = workspace.settings.dream.first_commits
        label, selection = f"HEAD, latest {limit}", [f"-{limit}"]
    recent = map(_commit_signal, repo.commits("--no-merges", *selection, head, "--"))
    return CommitRange(label, [signal for signal in recent if not signals.was_read(workspace.db, signal.id)])


def _sightings(entry: Entry, before: list[Entry], after: list[Entry]) -> Iterable[Sighting | None]:
    if entry.speaker == "user":
        return [requests.to_sighting(entry, before, after)]
    return failed_calls.sightings(entry, after) if entry.speaker == "tool" else findings.sightings(entry)


def _in_session(db: Database, session: str, start: str) -> Iterator[Sighting]:
    """Yields a session's signals from a time on, and again those just before it, whose cure may have come since."""
    reach = failed_calls.LOOK_AHEAD
    entries = timeline.leading_up_to(db, session, start, 0, 2 * reach)
    done, rest = max(0, len(entries) - reach), timeline.starting_at(db, session, start)
    while True:
        chunk = list(islice(rest, _CHUNK_ENTRIES))
        entries += chunk
        end = max(done, len(entries) - reach) if chunk else len(entries)
        for n in range(done, end):
            entry = entries[n]
            if entry.form != "call" or entry.error is not None or entry.output:
                yield from filter(None, _sightings(entry, entries[max(0, n - reach) : n], entries[n + 1 : n + reach]))
        if not chunk:
            return
        entries, done = entries[max(0, end - reach) :], min(end, reach)


def _store(db: Database, found: list[Sighting]) -> None:
    episodes = signals.grouped(db, (sighting.id for sighting in found))
    for kind in {sighting.kind for sighting in found}:
        if new := [sighting for sighting in found if sighting.kind == kind and sighting.id not in episodes]:
            episodes |= recurrence.assign(kind, signals.episode_keys(db, kind), new)
    for sighting in found:
        if not signals.is_resent(db, sighting, episodes[sighting.id]):
            signals.add(db, sighting, episodes[sighting.id])
    signals.join_released(db, found)


def _take_back(db: Database, session: str, turns: list[str]) -> None:
    """Drops the signals of turns that the user rewound, and the waiting proposals that rest on those alone."""
    signals.drop_turns(db, session, turns)
    for proposal in queue.with_status(db, "pending", "deferred"):
        evidence = proposal.candidate.evidence if proposal.candidate else []
        if evidence and all(cited.turn in turns for cited in evidence):
            queue.set_status(db, proposal, "expired")


def collect(workspace: Workspace, commits: list[Signal]) -> str | None:
    """Brings the stored signals up to date. Returns the privacy notice if no transcript was stored before."""
    db = workspace.db
    notice = ingest.catch_up(workspace.project, db)
    with db.transaction():
        news = timeline.news(db, *(projects.position(db, column) for column in _POSITIONS))
        found = (sighting for session, start in news for sighting in _in_session(db, session, start))
        while batch := list(islice(found, _BATCH_SIGNALS)):
            _store(db, batch)
        for session, _ in news:
            if withdrawn := timeline.withdrawn_turns(db, session):
                _take_back(db, session, withdrawn)
        for signal in commits:
            signals.add(db, signal, signal.id)
        for column, end in zip(_POSITIONS, timeline.ends(db), strict=True):
            projects.advance(db, column, end)
    return notice


def rule_candidates(db: Database) -> list[tuple[Signal, list[Candidate]]]:
    """Returns the new signals in which rules find facts. The oldest comes first, so that a later correction wins."""
    matched = (signal for signal in signals.top_scoring(db, ["new"], "human") if signal.score > requests.RULE_BONUS / 2)
    return [(signal, preferences.candidates(signal)) for signal in sorted(matched, key=lambda signal: signal.at)]


def learn_by_rules(db: Database, propose: Callable[[Candidate], Proposal]) -> None:
    """Proposes each fact that rules find, unless the gate rejects it, and closes the signals that hold nothing more.

    A rule that the user had to repeat stays open, since a model may find a trigger for it.
    """
    for signal, candidates in rule_candidates(db):
        proposed = []
        for candidate in candidates:
            with suppress(GateRejection):
                proposed.append(propose(candidate).candidate)
        is_repeated = any(new and (new.repeats or len(new.evidence) > 1) for new in proposed)
        if preferences.is_exhausted(signal, candidates) and not is_repeated:
            signals.mark(db, [signal.id], "done")
