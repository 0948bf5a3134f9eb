"""Which recurring workflows could become a skill, and what stops each of the others.

The commands that recur across days.
"""

import re
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.history import ingest
from dreamcheck.workflows import counts, templates
from dreamcheck.workflows.counts import Steps, Usage, Workflow, WorkflowScan
from dreamcheck.workflows.skills import Coverage
from dreamcheck.workspace import Workspace

MOST_TEMPLATES, MOST_CHAINS = 40, 20

_SHORT = 40  # Characters. A command below this is as easily typed as a skill's name.
_OPTIONS_FOR_RULES = 3
_SHOWN_USAGES = 3
_RISKY = re.compile(
    r"\b(?:sudo|rm|kill|pkill|dd|ssh|scp|rsync|curl|wget|push|publish|upload|deploy|release|apply|destroy|delete|drop"
    r"|truncate|reset|prune|prod|production)\b|--force|--hard|--no-verify",
    re.I,
)
_PASSING = re.compile(r"/tmp\b|/var/folders/|\b[0-9a-f]{7,40}\b")


class Weighed(NamedTuple):
    workflow: Workflow
    usages: list[Usage]
    obstacle: str = ""  # Why nobody may propose it.
    doubt: str = ""  # Why rules may not, though a model may.


def waiting(workspace: Workspace) -> list[Proposal]:
    return [found for found in queue.with_status(workspace.db, *OPEN) if found.kind == proposal.SKILL]


def _is_variant(steps: Steps, settled: Proposal) -> bool:
    """A part of what was settled, or a settled chain with more around it."""
    ours, theirs = ({*map(templates.job, listed)} for listed in (steps, settled.steps))
    return ours <= theirs or (len(theirs) > 1 and theirs <= ours)


def _is_stale(workspace: Workspace, usage: Usage) -> bool:
    return any(outcome.state == "false" for outcome in workspace.verifier.test_text(f"```sh\n{usage.command}\n```"))


def _doubt(workflow: Workflow, usage: Usage, days: int, settled: list[Proposal]) -> str:
    if any(len(earlier.steps) > 1 and {*earlier.steps} & {*workflow.steps} for earlier in settled):
        return "a chain with one of its steps was decided before"
    if usage.days < days or _PASSING.search(usage.command):
        return "its arguments vary"
    if _RISKY.search(usage.command):
        return "it deletes things or reaches other machines"
    if len(workflow.steps) == 1 and len(re.findall(r" --?[A-Za-z]", usage.command)) < _OPTIONS_FOR_RULES:
        return "it is one plain command"
    return ""


def weigh(workspace: Workspace, found: WorkflowScan) -> list[Weighed]:
    """Chains first, since a skill saves most there, and then by rank."""
    days, coverage = workspace.settings.distill.days, Coverage(workspace)
    decided = queue.with_status(workspace.db, "rejected", "expired", "accepted")
    settled = [earlier for earlier in decided if earlier.kind == proposal.SKILL]

    def weighed(workflow: Workflow) -> Weighed:
        if workflow.days < days:
            return Weighed(workflow, [], f"ran on only {workflow.days} days")
        if cover := coverage.of(workflow.steps):
            return Weighed(workflow, [], f"is covered by {cover}")
        if earlier := next((other for other in settled if _is_variant(workflow.steps, other)), None):
            was_made = earlier.status == "accepted"
            return Weighed(
                workflow, [], f"was packaged before, as {earlier.name}" if was_made else "was declined before"
            )
        usages = counts.usages(workspace.db, found, workflow, workspace.project.root)[:_SHOWN_USAGES]
        if not usages:
            return Weighed(workflow, [], "never ran by itself, without secrets or inline text")
        if len(workflow.steps) == 1 and len(usages[0].command) < _SHORT:
            return Weighed(workflow, [], "is one short command")
        if len(workflow.steps) == 1 and usages[0].days == 1:
            return Weighed(workflow, [], "has other arguments every day")
        if not (current := [usage for usage in usages if not _is_stale(workspace, usage)]):
            return Weighed(workflow, [], "names something that the repo no longer has")
        return Weighed(workflow, current, doubt=_doubt(workflow, current[0], days, settled))

    return [weighed(workflow) for workflow in (*found.chains[:MOST_CHAINS], *found.recurring[:MOST_TEMPLATES])]


class Recurrence(Struct, kw_only=True):
    count: int
    days: int
    last: str
    standing: str  # Whether a dream could make a skill of it, or why not. Empty for those that no dream weighs.


class Recurring(Recurrence, kw_only=True):
    template: str


class Chain(Recurrence, kw_only=True):
    templates: list[str]


class Distillation(Struct, kw_only=True):
    recurring: list[Recurring]
    chains: list[Chain]
    total_recurring: int
    total_chains: int
    sessions: int
    commands: int
    window: str
    secrets_omitted: int
    notices: list[str]


def distill(directory: Path, window_days: int | None = None, limit: int | None = None) -> Distillation:
    with open_workspace(directory, Mode.WRITE) as workspace:
        ingest.catch_up(workspace.project, workspace.db)
        found = counts.scan(workspace.db, window_days or workspace.settings.distill.window_days)
        standings = {
            item.workflow.steps: item.obstacle
            or (f"needs a model, as {item.doubt}" if item.doubt else "could be a skill")
            for item in weigh(workspace, found)
        } | {tuple(waiting.steps): f"waits for review as {waiting.id}" for waiting in waiting(workspace)}

        def last(workflow: Workflow) -> str:
            return clock.iso(workflow.last)[:10]

        return Distillation(
            recurring=[
                Recurring(
                    template=w.steps[0], count=w.count, days=w.days, last=last(w), standing=standings.get(w.steps, "")
                )
                for w in found.recurring[: limit or MOST_TEMPLATES]
            ],
            chains=[
                Chain(
                    templates=list(w.steps),
                    count=w.count,
                    days=w.days,
                    last=last(w),
                    standing=standings.get(w.steps, ""),
                )
                for w in found.chains[: limit or MOST_CHAINS]
            ],
            total_recurring=len(found.recurring),
            total_chains=len(found.chains),
            sessions=found.sessions,
            commands=found.commands,
            window=found.window,
            secrets_omitted=found.secrets_omitted,
            notices=workspace.notices,
        )
