"""Hands a dream's tasks to a model and applies its answers. The user's agent and a backend get the same tasks."""

import json
from collections.abc import Collection, Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from dreamcheck import progress
from dreamcheck.changes import journal
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.record import Record
from dreamcheck.dream.tasks import KINDS
from dreamcheck.dream.tasks.base import AnswerResult
from dreamcheck.errors import DreamcheckError
from dreamcheck.llm.base import BackendFailure
from dreamcheck.llm.client import LlmClient, schema_of, settings_for
from dreamcheck.redact import redact
from dreamcheck.text import load_json
from dreamcheck.textfile import readable
from dreamcheck.workspace import Workspace


class SubmittedAnswer(Struct):
    task: str
    answer: dict[str, Any]


class Submission(Struct):
    """The input of `dream submit`. Any other field, such as a tally, is ignored: code does the counting."""

    answers: list[SubmittedAnswer]
    cycle_id: str = ""
    method: Literal["inline", "subagents"] | None = None


class OpenTask(Struct):
    id: str
    kind: str
    input: dict[str, Any]


class TaskKindInfo(Struct):
    instructions: str
    answer_schema: dict[str, Any]


def open_tasks(workspace: Workspace, cycle: Cycle, kinds: Collection[str] = KINDS) -> list[OpenTask]:
    """Adds the tasks that have come due to the dream, and returns all of these kinds that have no answer yet."""
    for name in kinds:
        for task_input in list(KINDS[name].inputs(workspace, cycle)):
            cycle.add_task(name, task_input)
    return [OpenTask(t.id, t.kind, t.input) for t in cycle.tasks if t.kind in kinds and not t.answered]


def describe_kinds(tasks: list[OpenTask]) -> dict[str, TaskKindInfo]:
    return {t.kind: TaskKindInfo(KINDS[t.kind].instructions, schema_of(KINDS[t.kind].answer)) for t in tasks}


def parse_submission(data: str, where: str) -> Submission:
    try:
        load_json(data)  # It limits the nesting, which msgspec does not.
        return msgspec.json.decode(data.encode(errors="replace"), type=Submission)
    except ValueError as error:
        form = '{"answers": [{"task": ID, "answer": {...}}]}'
        raise DreamcheckError(f"{where}: {redact(str(error))}; expected {form}") from error


def apply_submission(workspace: Workspace, cycle: Cycle, submission: Submission) -> list[AnswerResult]:
    """Applies submitted answers. A task may be answered again, to fix a refused answer or to add to one."""
    if submission.cycle_id and not cycle.id.startswith(submission.cycle_id):
        raise DreamcheckError(f"these answers are for dream {submission.cycle_id}, but the open one is {cycle.id}")
    if submission.method:
        cycle.record.verification.method = submission.method
    return [result for item in submission.answers for result in _apply(workspace, cycle, item.task, item.answer)]


def _apply(workspace: Workspace, cycle: Cycle, id: str, given: dict[str, Any] | Struct) -> list[AnswerResult]:
    """Checks an answer against its task's schema, and acts on it. A backend's answer is parsed already."""
    task = next((task for task in cycle.tasks if task.id == id), None)
    if task is None:
        return [AnswerResult(redact(id), "refused", reason="this dream has no such task", check="form")]
    try:
        answer = msgspec.convert(given, KINDS[task.kind].answer)
    except msgspec.ValidationError as error:
        return [AnswerResult(task.id, "refused", reason=redact(str(error)), check="form")]
    results = list(KINDS[task.kind].apply(workspace, cycle, task, answer))
    task.answered = True
    return results or [AnswerResult(task.id, "skipped", reason="nothing to keep")]


def answer_tasks(
    workspace: Workspace, cycle: Cycle, backend: str, kinds: Collection[str] = KINDS, is_stored: bool = True
) -> None:
    """Has a backend answer the tasks. If it fails, the unanswered ones wait for the next dream."""
    client = LlmClient(settings_for(workspace.settings.backend, backend), workspace.db)
    failed: set[str] = set()
    while tasks := [task for task in open_tasks(workspace, cycle, kinds) if task.id not in failed]:
        # A `verify` task goes first, so that the limit on calls leaves no proposed fact unverified.
        task = min(tasks, key=lambda task: (task.kind != "verify", task.kind != "curate"))
        kind = KINDS[task.kind]
        progress.report(f"Asking {backend}: {task.id}", len(cycle.tasks) - len(tasks), len(cycle.tasks))
        schema, data = json.dumps(schema_of(kind.answer)), readable(json.dumps(task.input, ensure_ascii=False))
        try:
            answer = client.ask(task.id, f"{kind.instructions}\n\nSchema: {schema}\n\nInput: {data}", kind.answer)
        except BackendFailure as failure:
            cause = f"{failure.kind}: {redact(str(failure))[:200]}"
            if failure.kind != "invalid_reply":
                workspace.notices.add(f"the {backend} backend stopped ({cause}); the rest used rules alone")
                return
            workspace.notices.add(f"the {backend} backend gave no valid answer to {task.id} ({cause}); that task waits")
            failed.add(task.id)
            continue
        with workspace.db.transaction():
            _apply(workspace, cycle, task.id, answer)
            cycle.record.verification.method = backend
            if is_stored:
                cycle.save(workspace.db)


def run_tasks_standalone(
    workspace: Workspace, backend: str, kinds: tuple[str, ...], sessions: Iterable[str] = (), notes: Iterable[str] = ()
) -> None:
    """Has a backend answer some kinds of task outside a dream."""
    cycle = Cycle(Record(cycle_id=journal.new_id()), is_forced=True, sessions=list(sessions), checked_notes=list(notes))
    answer_tasks(workspace, cycle, backend, kinds, is_stored=False)
