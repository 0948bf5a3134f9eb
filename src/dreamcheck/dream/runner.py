"""Handing tasks to a model, and taking its answers.

Having a back end answer a dream's tasks: the very same that an agent would get.
"""

import json
from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from dreamcheck import progress
from dreamcheck.changes import journal
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.record import Record
from dreamcheck.dream.tasks import KINDS
from dreamcheck.dream.tasks.base import AnswerResult
from dreamcheck.errors import DreamcheckError
from dreamcheck.llm.base import Failure
from dreamcheck.llm.client import LlmClient, schema_of, settings_for
from dreamcheck.redact import redact
from dreamcheck.workspace import Workspace


class SubmittedAnswer(Struct):
    task: str
    answer: dict[str, Any]


class Submission(Struct):
    """Any other field, such as a tally, is ignored: code does the counting."""

    answers: list[SubmittedAnswer]
    cycle_id: str = ""
    method: Literal["inline", "subagents"] | None = None


class OpenTask(Struct):
    id: str
    kind: str
    input: dict[str, Any]


class KindOfTask(Struct):
    instructions: str
    answer_schema: dict[str, Any]


def open_tasks(workspace: Workspace, cycle: Cycle, kinds: Iterable[str] = KINDS) -> list[OpenTask]:
    """The tasks that await an answer, with any that have come due."""
    for name in kinds:
        for task_input in list(KINDS[name].inputs(workspace, cycle)):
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


def take(workspace: Workspace, cycle: Cycle, submission: Submission) -> list[AnswerResult]:
    """A task may be answered again, to mend a refusal or to add what was missed."""
    if submission.cycle_id and not cycle.id.startswith(submission.cycle_id):
        raise DreamcheckError(f"these answers are for dream {submission.cycle_id}, but the open one is {cycle.id}")
    if submission.method:
        cycle.record.verification.method = submission.method
    tasks, verdicts = {task.id: task for task in cycle.tasks}, []
    for item in submission.answers:
        task = tasks.get(item.task)
        if task is None:
            verdicts.append(
                AnswerResult(redact(item.task), "refused", reason="this dream has no such task", check="form")
            )
            continue
        kind = KINDS[task.kind]
        try:
            answer = msgspec.convert(item.answer, kind.answer)
        except msgspec.ValidationError as error:
            verdicts.append(AnswerResult(task.id, "refused", reason=redact(str(error)), check="form"))
            continue
        verdicts += apply(workspace, cycle, task.id, answer)
    return verdicts


def apply(workspace: Workspace, cycle: Cycle, id: str, answer: Struct) -> list[AnswerResult]:
    task = next(task for task in cycle.tasks if task.id == id)
    verdicts = list(KINDS[task.kind].take(workspace, cycle, task, answer))
    task.answered = True
    return verdicts or [AnswerResult(task.id, "skipped", reason="nothing to keep")]


def answer_tasks(
    workspace: Workspace, cycle: Cycle, backend: str, kinds: Iterable[str] = KINDS, is_stored: bool = True
) -> None:
    """On a failure, what rules found stands, and what the model has not seen waits for the next dream."""
    judge, given_up = LlmClient(settings_for(workspace.settings.backend, backend), workspace.db), set[str]()
    while tasks := [task for task in open_tasks(workspace, cycle, kinds) if task.id not in given_up]:
        # A fact is judged as soon as it is proposed, so that the cap leaves none half done.
        task = min(tasks, key=lambda task: task.kind != "verify")
        kind = KINDS[task.kind]
        progress.report(f"Asking {backend}: {task.id}", len(cycle.tasks) - len(tasks), len(cycle.tasks))
        parts = (
            kind.instructions,
            f"Schema: {json.dumps(schema_of(kind.answer))}",
            f"Input: {json.dumps(task.input, ensure_ascii=False)}",
        )
        try:
            answer = judge.ask(task.id, "\n\n".join(parts), kind.answer)
        except Failure as failure:
            cause = f"{failure.kind}: {redact(str(failure))[:200]}"
            if failure.kind == "invalid_reply":
                workspace.notices.add(
                    f"the {backend} back end gave no valid answer to {task.id} ({cause}); that task waits"
                )
                given_up.add(task.id)
                continue
            workspace.notices.add(f"the {backend} back end stopped ({cause}); the rest used rules alone")
            return
        with workspace.db.transaction():
            apply(workspace, cycle, task.id, answer)
            cycle.record.verification.method = backend
            if is_stored:
                cycle.save(workspace.db)


def run_tasks_standalone(
    workspace: Workspace, backend: str, kinds: tuple[str, ...], sessions: Iterable[str] = ()
) -> None:
    """Some kinds of task alone, with no dream around them."""
    cycle = Cycle(Record(cycle_id=journal.new_id()), is_forced=True, sessions=list(sessions))
    answer_tasks(workspace, cycle, backend, kinds, is_stored=False)
