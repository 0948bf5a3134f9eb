"""Decides which recurring workflows could become a skill, and runs `distill`, which lists them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.changes import queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import OPEN, SKILL, Proposal
from dreamcheck.history import ingest
from dreamcheck.workflows import counts, templates
from dreamcheck.workflows.counts import Steps, Usage, Workflow, WorkflowScan
from dreamcheck.workflows.skills import Coverage
from dreamcheck.workspace import Workspace, fleet_ids

_MAX_TEMPLATES, _MAX_CHAINS = 40, 20
_MIN_COMMAND_CHARS = 40  # A shorter command is as easy to type as a skill's name.
_MIN_OPTIONS = 3  # A single command with fewer needs a model to say that it deserves a skill.
_MAX_USAGES = 3
# Commands that delete things or reach other machines: `git push`, `rm -rf build`.
_RISKY = re.compile(
    r"\b(?:sudo|rm|kill|pkill|dd|ssh|scp|rsync|curl|wget|push|publish|upload|deploy|release|apply|destroy|delete|drop"
    r"|truncate|reset|prune|prod|production)\b|--force|--hard|--no-verify",
    re.I,
)
_ONE_OFF_ARGUMENT = re.compile(r"/tmp\b|/var/folders/|\b[0-9a-f]{7,40}\b")  # A temporary file or a commit.


class WorkflowAssessment(NamedTuple):
    """A workflow, and what stands between it and a skill."""

    workflow: Workflow
    usages: list[Usage]
    obstacle: str = ""  # Why it cannot be proposed at all.
    doubt: str = ""  # Why only a model may propose it.


class Recurrence(Struct, kw_only=True):
    count: int
    days: int
    last: str
    standing: str  # Whether a dream could make a skill of it, or why not. It is empty below the top ranks.
    command: str  # Its usual command line, with a placeholder for what varies, if it could be a skill.
    projects: int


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


def open_skill_proposals(workspace: Workspace) -> list[Proposal]:
    return [proposal for proposal in queue.with_status(workspace.db, *OPEN) if proposal.kind == SKILL]


def _is_variant(steps: Steps, decided: Proposal) -> bool:
    """Tells whether the steps are part of a decided workflow, or hold all of a decided chain."""
    ours, theirs = set(map(templates.job, steps)), set(map(templates.job, decided.steps))
    return ours <= theirs or (len(theirs) > 1 and theirs <= ours)


def _is_stale(workspace: Workspace, usage: Usage) -> bool:
    results = workspace.verifier.check_text(f"```sh\n{usage.example or usage.command}\n```")
    return any(result.state == "false" and result.text in usage.command for result in results)


def _why_model_needed(workflow: Workflow, usage: Usage, min_days: int, decided: list[Proposal]) -> str:
    if any(len(earlier.steps) > 1 and set(earlier.steps) & set(workflow.steps) for earlier in decided):
        return "a chain with one of its steps was decided before"
    if usage.days < min_days or (usage.example and len(workflow.steps) == 1) or _ONE_OFF_ARGUMENT.search(usage.command):
        return "its arguments vary"
    if _RISKY.search(usage.example or usage.command):
        return "it deletes things or reaches other machines"
    if len(workflow.steps) == 1 and len(re.findall(r" --?[A-Za-z]", usage.command)) < _MIN_OPTIONS:
        return "it is one plain command"
    return ""


def assess_workflows(workspace: Workspace, scanned: WorkflowScan) -> list[WorkflowAssessment]:
    """Assesses the top workflows by rank. Chains come first, since a skill saves most there."""
    min_days, coverage = workspace.settings.distill.days, Coverage(workspace)
    decided = [p for p in queue.with_status(workspace.db, "rejected", "expired", "accepted") if p.kind == SKILL]

    def assess(workflow: Workflow) -> WorkflowAssessment:
        if workflow.days < min_days:
            return WorkflowAssessment(workflow, [], f"ran on only {workflow.days} days")
        if cover := coverage.find_cover(workflow.steps):
            return WorkflowAssessment(workflow, [], f"is covered by {cover}")
        earlier = next((other for other in decided if _is_variant(workflow.steps, other)), None)
        if earlier and earlier.status == "accepted":
            return WorkflowAssessment(workflow, [], f"was packaged before, as {earlier.name}")
        if earlier:
            return WorkflowAssessment(workflow, [], "was declined before")
        usages = counts.usages(workspace.db, scanned, workflow, workspace.project.root)[:_MAX_USAGES]
        if not usages:
            return WorkflowAssessment(workflow, [], "only ran with other commands, secrets or inline text")
        if len(workflow.steps) == 1 and len(usages[0].command) < _MIN_COMMAND_CHARS:
            return WorkflowAssessment(workflow, [], "is one short command")
        if len(workflow.steps) == 1 and usages[0].days == 1:
            return WorkflowAssessment(workflow, [], "has other arguments every day")
        current = [usage for usage in usages if not _is_stale(workspace, usage)]
        if not current:
            return WorkflowAssessment(workflow, [], "names something that the repo no longer has")
        return WorkflowAssessment(workflow, current, doubt=_why_model_needed(workflow, current[0], min_days, decided))

    return [assess(workflow) for workflow in (*scanned.chains[:_MAX_CHAINS], *scanned.recurring[:_MAX_TEMPLATES])]


def distill(directory: Path, window_days: int | None, limit: int | None, others: Sequence[Path] = ()) -> Distillation:
    """Lists the commands and chains that recur across days, and says of each whether it could become a skill.

    With `others`, it reads those projects too, and lists only what recurs across projects.
    """
    notices: list[str] = []
    for other in others:
        with open_workspace(other, Mode.WRITE) as workspace:
            ingest.catch_up(workspace.project, workspace.db)
            counts.parse_new_calls(workspace.db)
            notices += workspace.notices
    with open_workspace(directory, Mode.WRITE) as workspace:
        ingest.catch_up(workspace.project, workspace.db)
        days = window_days or workspace.settings.distill.window_days
        scanned = counts.scan(workspace.db, days, fleet_ids(workspace) if others else ())
        statuses: dict[Steps, str] = {}
        commands: dict[Steps, str] = {}
        if others:
            statuses = {w.steps: f"ran in {w.projects} projects" for w in (*scanned.chains, *scanned.recurring)}
        else:
            for workflow, usages, obstacle, doubt in assess_workflows(workspace, scanned):
                statuses[workflow.steps] = obstacle or (f"needs a model, as {doubt}" if doubt else "could be a skill")
                commands[workflow.steps] = usages[0].command if usages else ""
            for waiting in open_skill_proposals(workspace):
                statuses[tuple(waiting.steps)] = f"waits for review as {waiting.id}"

        def fields(workflow: Workflow) -> dict[str, Any]:
            about = {"standing": statuses.get(workflow.steps, ""), "command": commands.get(workflow.steps, "")}
            numbers = {"count": workflow.count, "days": workflow.days, "projects": workflow.projects}
            return {"last": clock.iso(workflow.last)[:10]} | about | numbers

        return Distillation(
            recurring=[Recurring(template=w.title, **fields(w)) for w in scanned.recurring[: limit or _MAX_TEMPLATES]],
            chains=[Chain(templates=list(w.steps), **fields(w)) for w in scanned.chains[: limit or _MAX_CHAINS]],
            total_recurring=len(scanned.recurring),
            total_chains=len(scanned.chains),
            sessions=scanned.sessions,
            commands=scanned.commands,
            window=scanned.window,
            secrets_omitted=scanned.secrets_omitted,
            notices=list(dict.fromkeys([*notices, *workspace.notices])),
        )
