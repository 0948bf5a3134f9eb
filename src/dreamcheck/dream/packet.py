"""Handing tasks to a model, and taking its answers."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from dreamcheck.changes.context import Context
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks import KINDS
from dreamcheck.dream.tasks.kind import Verdict
from dreamcheck.errors import DreamcheckError
from dreamcheck.models.judge import schema_of
from dreamcheck.redact import redact


class Answer(Struct):
    task: str
    answer: dict[str, Any]


class Submission(Struct):
    """Any other field, such as a tally, is ignored: code does the counting."""

    answers: list[Answer]
    cycle_id: str = ""
    method: Literal["inline", "subagents"] | None = None


class OpenTask(Struct):
    id: str
    kind: str
    input: dict[str, Any]


class KindOfTask(Struct):
    instructions: str
    answer_schema: dict[str, Any]


def open_tasks(context: Context, cycle: Cycle, kinds: Iterable[str] = KINDS) -> list[OpenTask]:
    """The tasks that await an answer, with any that have come due."""
    for name in kinds:
        for task_input in list(KINDS[name].inputs(context, cycle)):
            number = 1 + sum(task.kind == name for task in cycle.tasks)
            cycle.tasks.append(Task(f"{name}-{number}", name, task_input))
    return [OpenTask(task.id, task.kind, task.input) for task in cycle.tasks if not task.answered]


def describe(tasks: list[OpenTask]) -> dict[str, KindOfTask]:
    return {task.kind: KindOfTask(KINDS[task.kind].instructions, schema_of(KINDS[task.kind].answer)) for task in tasks}


def parse(data: str, where: str) -> Submission:
    try:
        return msgspec.json.decode(data.encode(errors="replace"), type=Submission)
    except (ValueError, RecursionError) as error:
        form = '{"answers": [{"task": ID, "answer": {...}}]}'
        raise DreamcheckError(f"{where}: {redact(str(error))}; expected {form}") from error


def take(context: Context, cycle: Cycle, submission: Submission) -> list[Verdict]:
    """A task may be answered again, to mend a refusal or to add what was missed."""
    if submission.cycle_id and not cycle.id.startswith(submission.cycle_id):
        raise DreamcheckError(f"these answers are for dream {submission.cycle_id}, but the open one is {cycle.id}")
    if submission.method:
        cycle.record.verification.method = submission.method
    tasks, verdicts = {task.id: task for task in cycle.tasks}, []
    for item in submission.answers:
        task = tasks.get(item.task)
        if task is None:
            verdicts.append(Verdict(redact(item.task), "refused", reason="this dream has no such task", check="form"))
            continue
        kind = KINDS[task.kind]
        try:
            answer = msgspec.convert(item.answer, kind.answer)
        except msgspec.ValidationError as error:
            verdicts.append(Verdict(task.id, "refused", reason=redact(str(error)), check="form"))
            continue
        verdicts += apply(context, cycle, task.id, answer)
    return verdicts


def apply(context: Context, cycle: Cycle, id: str, answer: Struct) -> list[Verdict]:
    task = next(task for task in cycle.tasks if task.id == id)
    verdicts = list(KINDS[task.kind].take(context, cycle, task, answer))
    task.answered = True
    return verdicts or [Verdict(task.id, "skipped", reason="nothing to keep")]
