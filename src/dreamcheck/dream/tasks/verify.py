"""The task of judging whether quotes, which code has found verbatim, support a new statement."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dreamcheck.changes import gate, queue
from dreamcheck.changes.proposal import OPEN, GateRejection
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks.base import AnswerResult, TaskKind
from dreamcheck.redact import redact
from dreamcheck.workspace import Workspace

_INSTRUCTIONS = (
    "Do the quotes, read as data, support every part of the statement, its numbers included? That a quote is on the"
    " same subject is not enough."
)


class Judgment(Struct, forbid_unknown_fields=True):
    supported: bool
    reason: Annotated[str, Meta(max_length=300)] = ""


def _inputs(workspace: Workspace, cycle: Cycle) -> Iterator[dict[str, Any]]:
    asked = {task.input["proposal"] for task in cycle.tasks if task.kind == "verify"}
    unproved = [
        {"proposal": waiting.id, "statement": candidate.body, "quotes": msgspec.to_builtins(candidate.evidence)}
        for waiting in queue.with_status(workspace.db, *OPEN)
        if (candidate := waiting.candidate)
        and candidate.evidence
        and not candidate.checked_by
        and waiting.id not in asked
    ]
    yield from unproved[: workspace.settings.dream.packet_signals]


def _take(workspace: Workspace, cycle: Cycle, task: Task, answer: Judgment) -> Iterator[AnswerResult]:
    waiting = queue.get(workspace.db, task.input["proposal"])
    if waiting is None or waiting.candidate is None or waiting.status not in OPEN:
        yield AnswerResult(task.id, "skipped", reason="its proposal has been decided meanwhile")
        return
    text = waiting.candidate.text
    try:
        if not answer.supported:
            raise GateRejection(
                "evidence", f"its quotes do not support it: {redact(answer.reason) or 'no reason given'}"
            )
        judged = gate.place(workspace, replace(waiting.candidate, checked_by="model"), cycle.rigor())
    except GateRejection as error:
        waiting.reason = str(error)
        queue.set_status(workspace.db, waiting, "closed")
        yield AnswerResult(task.id, "refused", text, str(error), error.check)
    else:
        queue.offer(workspace.db, replace(judged, id=waiting.id))
        yield AnswerResult(task.id, "confirmed", text, checked_by="model", proposal=waiting.id)
    cycle.adopt(waiting)


KIND = TaskKind(_INSTRUCTIONS, Judgment, _inputs, _take)
