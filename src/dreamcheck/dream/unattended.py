"""Having a back end answer a dream's tasks: the very same that an agent would get."""

import json
from collections.abc import Iterable

from dreamcheck import progress
from dreamcheck.changes import journal
from dreamcheck.changes.context import Context
from dreamcheck.dream import packet
from dreamcheck.dream.cycle import Cycle
from dreamcheck.dream.record import Record
from dreamcheck.dream.tasks import KINDS
from dreamcheck.models.backend import Failure
from dreamcheck.models.judge import Judge, chosen, schema_of
from dreamcheck.redact import redact


def answer_tasks(
    context: Context, cycle: Cycle, backend: str, kinds: Iterable[str] = KINDS, is_stored: bool = True
) -> None:
    """On a failure, what rules found stands, and what the model has not seen waits for the next dream."""
    judge, given_up = Judge(chosen(context.settings.backend, backend), context.db), set[str]()
    while tasks := [task for task in packet.open_tasks(context, cycle, kinds) if task.id not in given_up]:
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
                context.notices.add(
                    f"the {backend} back end gave no valid answer to {task.id} ({cause}); that task waits"
                )
                given_up.add(task.id)
                continue
            context.notices.add(f"the {backend} back end stopped ({cause}); the rest used rules alone")
            return
        with context.db.transaction():
            packet.apply(context, cycle, task.id, answer)
            cycle.record.verification.method = backend
            if is_stored:
                cycle.save(context.db)


def answer_apart(context: Context, backend: str, kinds: tuple[str, ...], sessions: Iterable[str] = ()) -> None:
    """Some kinds of task alone, with no dream around them."""
    cycle = Cycle(Record(cycle_id=journal.new_id()), is_forced=True, sessions=list(sessions))
    answer_tasks(context, cycle, backend, kinds, is_stored=False)
