"""Begins and finishes a dream. In between, a model answers its tasks and the user reviews its proposals."""

import os
from typing import NamedTuple

from dreamcheck import clock, redact
from dreamcheck.audit import reconcile
from dreamcheck.changes import journal, marker, queue, review
from dreamcheck.changes.proposal import Rigor
from dreamcheck.changes.transaction import take_snapshot, transaction
from dreamcheck.db import recovery
from dreamcheck.dream import metrics, steps
from dreamcheck.dream.cycle import Cycle, close, open_cycle, record_rule_sweep
from dreamcheck.dream.record import External, MarkerStamp, Record, append_to_log
from dreamcheck.learn import collect, signals
from dreamcheck.workflows import counts
from dreamcheck.workspace import Workspace


class Override(NamedTuple):
    """A rigor that the user chose in place of the suggested one."""

    rigor: Rigor
    reason: str


def begin(workspace: Workspace, override: Override | None = None) -> Cycle:
    """Gathers signals, checks the notes and queues proposals. If a dream is already open, this continues it."""
    project, db = workspace.project, workspace.db
    last = marker.read(project)
    recent = collect.commits_since(workspace, last.commit, last.timestamp)
    collect.collect(workspace, recent.signals)
    take_snapshot(workspace)
    run = reconcile.check_project(workspace).run
    recurring = counts.scan(db, workspace.settings.distill.window_days)
    with db.transaction():
        cycle = open_cycle(db) or _new_cycle(workspace, recent.label)
        if override:
            cycle.override = override.rigor
            cycle.record.rigor.override_reason = redact.redact(override.reason)
        cycle.head = project.head or ""
        steps.propose_sharing(workspace, cycle)  # This comes first, so that a shared fact is not learned again.
        steps.propose_new_facts(workspace, cycle)
        cycle.record.external = metrics.external(workspace, last.timestamp, run)
        cycle.record.scope.memories_reviewed = len(project.store.facts)
        cycle.record.verification.claims_tested = sum(claim.is_decided for claim in run.claims)
        cycle.record.verification.claims_false = sum(claim.state == "false" for claim in run.claims)
        for expired in queue.expire_weak(workspace):
            cycle.skip(expired.name, f"expired after {workspace.settings.review.expire_days} days without review")
        steps.propose_fixes(workspace, cycle, run)
        steps.propose_skill(workspace, cycle, recurring)
        cycle.save(db)
    return cycle


def _new_cycle(workspace: Workspace, git_range: str) -> Cycle:
    session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    record = Record(cycle_id=journal.new_id(), project=workspace.project.name, session=session)
    record.scope.git_range = git_range
    record.rigor.bands = (workspace.settings.rigor.substantial, workspace.settings.rigor.heavy)
    metrics.measure_before(workspace.project, record)
    return Cycle(record)


def accept_safe(workspace: Workspace, cycle: Cycle) -> None:
    review.accept_safe(workspace, queue.with_status(workspace.db, "pending"), cycle.id)


def finish(workspace: Workspace, cycle: Cycle) -> Record:
    """Closes a dream and returns its record. One that found nothing new leaves the marker and the log unchanged."""
    project, db, record = workspace.project, workspace.db, cycle.record
    project.reread()
    current = reconcile.check_project(workspace)
    with db.transaction():
        steps.propose_sharing(workspace, cycle)
        steps.propose_fixes(workspace, cycle, current.run)  # An accepted change may have fixed other findings.
        cycle.save(db)
    record_rule_sweep(workspace)
    metrics.complete(workspace, cycle, current.reported)
    record.dry_run = not db.is_persistent
    last = marker.read(project)
    has_news = record.magnitude or record.scope.signals or record.external != External()
    did_something = has_news or record.entries or cycle.proposals
    marker_is_current = last.commit == cycle.head and (last.timestamp or not project.store.facts)
    if marker_is_current and not did_something:
        record.marker = MarkerStamp(last.commit, last.timestamp)
    elif db.is_persistent:
        now = clock.now()
        record.marker = MarkerStamp(cycle.head, now)
        with transaction(workspace) as tx:
            append_to_log(tx, record)
            marker.update(tx, commit=cycle.head, timestamp=now, project_path=str(project.main_root))
    with db.transaction():
        signals.advance(db, "taken", "waiting")
        signals.advance(db, "passed", "done")
        close(db)
    if db.is_persistent:
        recovery.back_up(db, unless_newer_than_days=0 if did_something else 1)
    return record
