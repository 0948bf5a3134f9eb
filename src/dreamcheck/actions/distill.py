"""The commands that recur across days."""

from pathlib import Path

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.actions.opening import opened
from dreamcheck.history import reading
from dreamcheck.patterns import recurrence, selection
from dreamcheck.patterns.recurrence import Workflow


class Seen(Struct, kw_only=True):
    count: int
    days: int
    last: str
    standing: str  # Whether a dream could make a skill of it, or why not. Empty for those that no dream weighs.


class Recurring(Seen, kw_only=True):
    template: str


class Chain(Seen, kw_only=True):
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
    with opened(directory, "work") as context:
        reading.catch_up(context.project, context.db)
        found = recurrence.scan(context.db, window_days or context.settings.distill.window_days)
        standings = {
            item.workflow.steps: item.obstacle
            or (f"needs a model, as {item.doubt}" if item.doubt else "could be a skill")
            for item in selection.weigh(context, found)
        } | {tuple(waiting.steps): f"waits for review as {waiting.id}" for waiting in selection.waiting(context)}

        def last(workflow: Workflow) -> str:
            return clock.iso(workflow.last)[:10]

        return Distillation(
            recurring=[
                Recurring(
                    template=w.steps[0], count=w.count, days=w.days, last=last(w), standing=standings.get(w.steps, "")
                )
                for w in found.recurring[: limit or selection.MOST_TEMPLATES]
            ],
            chains=[
                Chain(
                    templates=list(w.steps),
                    count=w.count,
                    days=w.days,
                    last=last(w),
                    standing=standings.get(w.steps, ""),
                )
                for w in found.chains[: limit or selection.MOST_CHAINS]
            ],
            total_recurring=len(found.recurring),
            total_chains=len(found.chains),
            sessions=found.sessions,
            commands=found.commands,
            window=found.window,
            secrets_omitted=found.secrets_omitted,
            notices=context.notices,
        )
