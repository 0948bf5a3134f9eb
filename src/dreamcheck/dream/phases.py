"""The pass from start to end: locate, gather, verify, propose; then apply what is safe, and record."""

import os
from contextlib import suppress
from typing import NamedTuple

from dreamcheck import clock, redact
from dreamcheck.audit import reconcile, shrink
from dreamcheck.changes import journal, marker, proposal, queue, review
from dreamcheck.changes.proposal import OPEN, GateRejection, Rigor
from dreamcheck.changes.transaction import take_snapshot, transaction
from dreamcheck.db import recovery
from dreamcheck.dream import metrics, rigor, steps
from dreamcheck.dream.cycle import Cycle, close, current, record_rule_sweep
from dreamcheck.dream.record import External, MarkerStamp, Record, append_to_log
from dreamcheck.learn import collect, preferences, signals
from dreamcheck.text import estimate_tokens
from dreamcheck.verify.engine import CheckRun
from dreamcheck.workspace import Workspace


class Override(NamedTuple):
    rigor: Rigor
    reason: str


def begin(workspace: Workspace, override: Override | None = None) -> Cycle:
    """Everything up to the review. If a dream is open, this goes on with it."""
    project, db = workspace.project, workspace.db
    last = marker.read(project)
    recent = collect.commits_since(workspace, last.commit, last.timestamp)
    collect.collect(workspace, recent.signals)
    take_snapshot(workspace)
    checked = reconcile.check_project(workspace)
    recurring = steps.scan_workflows(workspace)
    with db.transaction():
        cycle = current(db) or _new_cycle(workspace, recent.label)
        if override:
            cycle.override = override.rigor
            cycle.record.rigor.override_reason = redact.redact(override.reason)
        cycle.head = project.head or ""
        steps.sharing_proposals(workspace, cycle)  # First, so that what is shared is not learned again.
        was_light = cycle.rigor() == "LIGHT"
        _learn(workspace, cycle)
        if was_light and cycle.rigor() != "LIGHT":
            steps.offer_orphans(workspace, cycle)
        others = cycle.record.external = metrics.external(workspace, last.timestamp, checked)
        rewritten = [fact for fact in project.store.facts if fact.path.name in others.edited and not fact.is_preference]
        due = [*rewritten, *rigor.due_facts(project, last, cycle.record.scope.git_commits)]
        cycle.due = [str(fact.path) for fact in due]
        cycle.record.scope.memories_reviewed = len(project.store.facts)
        cycle.record.verification.claims_tested = sum(outcome.state != "absent" for outcome in checked.outcomes)
        cycle.record.verification.claims_false = sum(outcome.state == "false" for outcome in checked.outcomes)
        for expired in queue.expire_weak(workspace):
            cycle.skip(expired.name, f"expired after {workspace.settings.review.expire_days} days without review")
        _curate(workspace, cycle, checked)
        steps.skill_proposal(workspace, cycle, recurring)
        cycle.save(db)
    return cycle


def _new_cycle(workspace: Workspace, git_range: str) -> Cycle:
    record = Record(
        cycle_id=journal.new_id(), project=workspace.project.name, session=os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    )
    record.scope.git_range = git_range
    record.rigor.bands = (workspace.settings.rigor.substantial, workspace.settings.rigor.heavy)
    metrics.measure_before(workspace.project, record.budget)
    return Cycle(record)


def _learn(workspace: Workspace, cycle: Cycle) -> None:
    """Oldest first, so that a later correction is the one that stands."""
    scope = cycle.record.scope
    for signal in sorted(signals.best(workspace.db, ["new"]), key=lambda signal: signal.at):
        scope.git_commits += signal.source == "commit"
        scope.signals += signal.source != "commit"
        scope.secrets_withheld += signal.text.count(redact.MARK) - signal.text.count(f"{redact.MARK}:email")
        candidates = preferences.candidates(signal)
        for candidate in candidates:
            with suppress(GateRejection):
                cycle.consider(workspace, candidate)
        if preferences.is_exhausted(signal, candidates):
            signals.mark(workspace.db, [signal.id], "done")
    signals.advance(workspace.db, "new", "taken")


def _curate(workspace: Workspace, cycle: Cycle, checked: CheckRun) -> None:
    for repair in reconcile.reconcile(workspace, checked, cycle.id):
        cycle.adopt(repair)
    cycle.replace_kinds(workspace.db, (proposal.REMOVED,), list(reconcile.removal_proposals(workspace)))
    _prune(workspace, cycle, checked)


def _held_tokens(workspace: Workspace, cycle: Cycle) -> int:
    """What the index would grow by if the new facts that HEAVY rigor can hold back were accepted."""
    held = (p for p in queue.with_status(workspace.db, "pending") if p.kind in (proposal.NEW_FACT, proposal.PULL))
    is_heavy = cycle.rigor() == "HEAVY"
    heavy = (p for p in held if p.rigor == "HEAVY" or (is_heavy and p.id in cycle.proposals))
    return sum(estimate_tokens(f"{line}\n") for p in heavy for line in p.added_lines)


def _prune(workspace: Workspace, cycle: Cycle, checked: CheckRun) -> None:
    project, db = workspace.project, workspace.db
    held = _held_tokens(workspace, cycle)
    pressure = rigor.pressure(project, held)
    if pressure:
        cycle.record.rigor.prune_pressure, cycle.record.rigor.prune_reason = True, pressure
    cycle.record.rigor.kept_all = rigor.is_kept(project, marker.read(project))
    is_due = bool(pressure) and not cycle.record.rigor.kept_all
    plan = shrink.prune_proposal(workspace, checked, pressure, held) if is_due else None
    for waiting in queue.with_status(db, *OPEN):
        if waiting.kind == proposal.PRUNE:
            if plan and (waiting.status == "deferred" or waiting.id == plan.id):
                plan.id = waiting.id
            else:
                queue.set_status(db, waiting, "closed")
    if plan:
        cycle.offer(db, plan)
    elif is_due:
        workspace.notices.add(
            "the store is under prune pressure, but holds only preferences and mirrors, which are never pruned"
        )


def accept_safe(workspace: Workspace, cycle: Cycle) -> None:
    review.accept_safe(workspace, queue.with_status(workspace.db, "pending"), cycle.id)


def finish(workspace: Workspace, cycle: Cycle) -> Record:
    """Closes a dream. One that met nothing new leaves the marker and the log as they are."""
    project, db, record = workspace.project, workspace.db, cycle.record
    project.reread()
    checked = reconcile.check_project(workspace)
    with db.transaction():
        steps.sharing_proposals(workspace, cycle)
        _curate(workspace, cycle, checked)  # What was accepted may have mended, or moved, other things.
        cycle.save(db)
    record_rule_sweep(workspace)
    metrics.complete(workspace, cycle, checked)
    record.scope.signals_waiting = signals.count(db, signals.UNHANDLED)
    record.dry_run = not db.is_persistent
    last = marker.read(project)
    did_something = record.magnitude or record.scope.signals or record.entries or cycle.proposals
    did_something = did_something or record.external != External()
    if not did_something and (last.timestamp or not project.store.facts) and last.commit == cycle.head:
        record.marker = MarkerStamp(last.commit, last.timestamp)
    elif db.is_persistent:
        record.marker = MarkerStamp(cycle.head, clock.now())
        with transaction(workspace) as tx:
            append_to_log(tx, record)
            marker.update(
                tx, commit=record.marker.commit, timestamp=record.marker.timestamp, project_path=str(project.main_root)
            )
    with db.transaction():
        signals.advance(db, "taken", "waiting")
        signals.advance(db, "passed", "done")
        close(db)
    if db.is_persistent:
        recovery.back_up(db, unless_newer_than_days=0 if did_something else 1)
    return record
