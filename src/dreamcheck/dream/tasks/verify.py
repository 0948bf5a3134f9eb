"""The task of judging whether quotes, which code has found verbatim, support a new statement."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dreamcheck.changes import gate, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Turned
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks.kind import Kind, Verdict
from dreamcheck.redact import redact

_INSTRUCTIONS = (
    "Do the quotes, read as data, support every part of the statement, its numbers included? That a quote is on the"
    " same subject is not enough."
)


class Judgment(Struct, forbid_unknown_fields=True):
    supported: bool
    reason: Annotated[str, Meta(max_length=300)] = ""


def _inputs(context: Context, cycle: Cycle) -> Iterator[dict[str, Any]]:
    asked = {task.input["proposal"] for task in cycle.tasks if task.kind == "verify"}
    unproved = [
        {
            "proposal": waiting.id,
            "statement": candidate.body,
            "quotes": msgspec.to_builtins(candidate.evidence),
        }
        for waiting in queue.with_status(context.db, *OPEN)
        if (candidate := waiting.candidate)
        and candidate.evidence
        and not candidate.checked_by
        and waiting.id not in asked
    ]
    yield from unproved[: context.settings.dream.packet_signals]


def _take(context: Context, cycle: Cycle, task: Task, answer: Judgment) -> Iterator[Verdict]:
    waiting = queue.get(context.db, task.input["proposal"])
    if waiting is None or waiting.candidate is None or waiting.status not in OPEN:
        yield Verdict(task.id, "skipped", reason="its proposal has been decided meanwhile")
        return
    text = waiting.candidate.text
    try:
        if not answer.supported:
            raise Turned("evidence", f"its quotes do not support it: {redact(answer.reason) or 'no reason given'}")
        judged = gate.place(context, replace(waiting.candidate, checked_by="model"), cycle.rigor())
    except Turned as error:
        waiting.reason = str(error)
        queue.set_status(context.db, waiting, "closed")
        yield Verdict(task.id, "refused", text, str(error), error.check)
    else:
        queue.offer(context.db, replace(judged, id=waiting.id))
        yield Verdict(task.id, "confirmed", text, checked_by="model", proposal=waiting.id)
    cycle.adopt(waiting)


KIND = Kind(_INSTRUCTIONS, Judgment, _inputs, _take)
