"""The pass from start to end: locate, gather, verify, propose; then apply what is safe, and record."""

import os
from contextlib import suppress
from typing import NamedTuple

from dreamcheck import clock, redact
from dreamcheck.changes import decisions, journal, proposal, queue, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Rigor, Turned
from dreamcheck.curate import pruning, removals, repairs
from dreamcheck.dream import cycle as cycles
from dreamcheck.dream import cycle_log, marker, rigor, sharing, sweep, tally, workflows
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.record import External, MarkerStamp, Record
from dreamcheck.gather import commits, rules, signals
from dreamcheck.gather.collect import collect
from dreamcheck.notes import textfile
from dreamcheck.state import recovery
from dreamcheck.verify.verifier import Survey


class Override(NamedTuple):
    rigor: Rigor
    reason: str


def begin(context: Context, override: Override | None = None) -> Cycle:
    """Everything up to the review. If a dream is open, this goes on with it."""
    project, db = context.project, context.db
    last = marker.read(project)
    recent = commits.since(context, last.commit, last.timestamp)
    collect(context, recent.signals)
    writer.take_snapshot(context)
    survey = repairs.survey_all(context)
    recurring = workflows.scan(context)
    with db.transaction():
        cycle = cycles.current(db) or _new_cycle(context, recent.label)
        if override:
            cycle.override = override.rigor
            cycle.record.rigor.override_reason = redact.redact(override.reason)
        cycle.head = project.head or ""
        sharing.propose(context, cycle)  # First, so that what is shared is not learned again.
        was_light = cycle.rigor() == "LIGHT"
        _learn(context, cycle)
        if was_light and cycle.rigor() != "LIGHT":
            sharing.offer_orphans(context, cycle)
        others = cycle.record.external = tally.external(context, last.timestamp, survey)
        rewritten = [fact for fact in project.store.facts if fact.path.name in others.edited and not fact.is_preference]
        due = [*rewritten, *rigor.due_facts(project, last, cycle.record.scope.git_commits)]
        cycle.due = [str(fact.path) for fact in due]
        cycle.record.scope.memories_reviewed = len(project.store.facts)
        cycle.record.verification.claims_tested = sum(outcome.state != "absent" for outcome in survey.outcomes)
        cycle.record.verification.claims_false = sum(outcome.state == "false" for outcome in survey.outcomes)
        for expired in queue.expire_weak(context):
            cycle.skip(expired.name, f"expired after {context.settings.review.expire_days} days without review")
        _curate(context, cycle, survey)
        workflows.propose(context, cycle, recurring)
        cycle.save(db)
    return cycle


def _new_cycle(context: Context, git_range: str) -> Cycle:
    record = Record(
        cycle_id=journal.new_id(),
        project=context.project.name,
        session=os.environ.get("CLAUDE_CODE_SESSION_ID", ""),
    )
    record.scope.git_range = git_range
    record.rigor.bands = (context.settings.rigor.substantial, context.settings.rigor.heavy)
    tally.measure_before(context.project, record.budget)
    return Cycle(record)


def _learn(context: Context, cycle: Cycle) -> None:
    """Oldest first, so that a later correction is the one that stands."""
    scope = cycle.record.scope
    for signal in sorted(signals.best(context.db, ["new"]), key=lambda signal: signal.at):
        scope.git_commits += signal.source == "commit"
        scope.signals += signal.source != "commit"
        scope.secrets_withheld += signal.text.count(redact.MARK) - signal.text.count(f"{redact.MARK}:email")
        candidates = rules.candidates(signal)
        for candidate in candidates:
            with suppress(Turned):
                cycle.consider(context, candidate)
        if rules.is_exhausted(signal, candidates):
            signals.mark(context.db, [signal.id], "done")
    signals.advance(context.db, "new", "taken")


def _curate(context: Context, cycle: Cycle, survey: Survey) -> None:
    for repair in repairs.reconcile(context, survey, cycle.id):
        cycle.adopt(repair)
    cycle.replace_kinds(context.db, (proposal.REMOVED,), list(removals.propose(context)))
    _prune(context, cycle, survey)


def _held_tokens(context: Context, cycle: Cycle) -> int:
    """What the index would grow by if the new facts that HEAVY rigor can hold back were accepted."""
    held = (p for p in queue.with_status(context.db, "pending") if p.kind in (proposal.NEW_FACT, proposal.PULL))
    is_heavy = cycle.rigor() == "HEAVY"
    heavy = (p for p in held if p.rigor == "HEAVY" or (is_heavy and p.id in cycle.proposals))
    return sum(textfile.tokens(f"{line}\n") for p in heavy for line in p.added_lines)


def _prune(context: Context, cycle: Cycle, survey: Survey) -> None:
    project, db = context.project, context.db
    held = _held_tokens(context, cycle)
    pressure = rigor.pressure(project, held)
    if pressure:
        cycle.record.rigor.prune_pressure, cycle.record.rigor.prune_reason = True, pressure
    cycle.record.rigor.kept_all = rigor.is_kept(project, marker.read(project))
    is_due = bool(pressure) and not cycle.record.rigor.kept_all
    plan = pruning.propose(context, survey, pressure, held) if is_due else None
    for waiting in queue.with_status(db, *OPEN):
        if waiting.kind == proposal.PRUNE:
            if plan and (waiting.status == "deferred" or waiting.id == plan.id):
                plan.id = waiting.id
            else:
                queue.set_status(db, waiting, "closed")
    if plan:
        cycle.offer(db, plan)
    elif is_due:
        context.notices.add(
            "the store is under prune pressure, but holds only preferences and mirrors, which are never pruned"
        )


def accept_safe(context: Context, cycle: Cycle) -> None:
    decisions.accept_safe(context, queue.with_status(context.db, "pending"), cycle.id)


def finish(context: Context, cycle: Cycle) -> Record:
    """Closes a dream. One that met nothing new leaves the marker and the log as they are."""
    project, db, record = context.project, context.db, cycle.record
    project.reread()
    survey = repairs.survey_all(context)
    with db.transaction():
        sharing.propose(context, cycle)
        _curate(context, cycle, survey)  # What was accepted may have mended, or moved, other things.
        cycle.save(db)
    sweep.by_rules(context)
    tally.complete(context, cycle, survey)
    record.scope.signals_waiting = signals.count(db, signals.UNHANDLED)
    record.dry_run = not db.is_kept
    last = marker.read(project)
    did_something = record.magnitude or record.scope.signals or record.entries or cycle.proposals
    did_something = did_something or record.external != External()
    if not did_something and (last.timestamp or not project.store.facts) and last.commit == cycle.head:
        record.marker = MarkerStamp(last.commit, last.timestamp)
    elif db.is_kept:
        record.marker = MarkerStamp(cycle.head, clock.now())
        with writer.locked(context):
            cycle_log.append(project, record)
            marker.update(
                project,
                commit=record.marker.commit,
                timestamp=record.marker.timestamp,
                project_path=str(project.main_root),
            )
    with db.transaction():
        signals.advance(db, "taken", "waiting")
        signals.advance(db, "passed", "done")
        cycles.close(db)
    if db.is_kept:
        recovery.back_up(db, unless_newer_than_days=0 if did_something else 1)
    return record
