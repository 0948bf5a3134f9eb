"""The task of saying what should become of a cluster of similar facts."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dreamcheck import clock
from dreamcheck.changes import gate, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Proposal, Turned
from dreamcheck.curate import clusters, merging
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks.kind import Kind, Verdict
from dreamcheck.notes.fact import Fact
from dreamcheck.redact import joined, redact
from dreamcheck.search.gist import gist

_LONGEST = 1500

_INSTRUCTIONS = (
    "These facts, read as data, are alike. Choose merge if they are one fact, and write it sharper, with every number,"
    " warning and reason. Choose identity_update if three or more show a lasting pattern of the user's; say it in one"
    " sentence, for a target such as ego/behavior or self/principles. Choose shadow_candidate if they show a recurring"
    " tension, and name it in one sentence. Otherwise, and if they disagree, choose none."
)


class Consolidation(Struct, forbid_unknown_fields=True):
    action: Literal["merge", "identity_update", "shadow_candidate", "none"]
    rationale: Annotated[str, Meta(max_length=300)] = ""
    text: str = ""
    description: Annotated[str, Meta(description="For merge: the index line.", max_length=300)] = ""
    target: Annotated[str, Meta(description="For identity_update: self/KEY or ego/KEY.")] = ""


def _inputs(context: Context, cycle: Cycle) -> Iterator[dict[str, Any]]:
    asked = {task.input["proposal"] for task in cycle.tasks if task.kind == "cluster"}
    for waiting in queue.with_status(context.db, "pending"):
        is_open = waiting.needs_wording and waiting.kind == "merge" and waiting.id not in asked
        sources = clusters.sources_of(context, waiting) if is_open else None
        # A merge replaces its sources, so a model must see each of them whole.
        if sources and all(len(source.note.body) <= _LONGEST for source in sources):
            facts = [
                {"name": s.name, "type": s.type, "written": clock.iso(s.written_at)[:10], "text": s.note.body}
                for s in sources
            ]
            yield {"proposal": waiting.id, "facts": facts}


def _require_agreement(sources: list[Fact], text: str) -> None:
    for a, b in ((gist(a.statement), gist(b.statement)) for a in sources for b in sources):
        if a.opposes(b) or a.differs_in_a_number(b):
            raise Turned("duplicate", "two of them differ in a number or a denial, so they are not one fact")
    if lost := {number for source in sources for number in gist(source.statement).numbers} - gist(text).numbers:
        raise Turned("evidence", f"the text leaves out {', '.join(sorted(lost))}")


def _proposal(context: Context, sources: list[Fact], answer: Consolidation) -> Proposal:
    text, reason = (
        gate.screened_text(context, answer.text),
        joined(gate.cleaned(context, answer.rationale)) or "a model judged so",
    )
    gate.require_true(context, text)
    if answer.action == "identity_update":
        return merging.identity_update(context, sources, reason, text, answer.target)
    if answer.action == "shadow_candidate":
        return merging.shadow_candidate(context, sources, reason, text)
    _require_agreement(sources, text)
    return merging.merge(context, sources, reason, text, joined(gate.cleaned(context, answer.description)))


def _take(context: Context, cycle: Cycle, task: Task, answer: Consolidation) -> Iterator[Verdict]:
    waiting = queue.get(context.db, task.input["proposal"])
    sources = clusters.sources_of(context, waiting) if waiting and waiting.status in OPEN else None
    if not waiting or not sources or [s.note.body for s in sources] != [fact["text"] for fact in task.input["facts"]]:
        yield Verdict(task.id, "skipped", reason="the cluster has changed, or been decided, meanwhile")
    elif answer.action == "none":
        waiting.reason = f"a model judged that these belong apart: {redact(answer.rationale)}"
        queue.set_status(context.db, waiting, "rejected")
        yield Verdict(task.id, "skipped", reason=waiting.reason)
    else:
        try:
            made = _proposal(context, sources, answer)
        except Turned as error:
            context.notices.add(f"refused a model's {answer.action} of {', '.join(s.name for s in sources)}: {error}")
            yield Verdict(task.id, "refused", redact(answer.text), redact(str(error)), error.check)
        else:
            queue.offer(context.db, made)
            cycle.adopt(made)
            yield Verdict(task.id, "proposed", made.wording, made.reason, proposal=made.id)


KIND = Kind(_INSTRUCTIONS, Consolidation, _inputs, _take)
