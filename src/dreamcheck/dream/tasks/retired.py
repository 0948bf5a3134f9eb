"""Takes the answers to `recheck` and `reason` tasks, which a dream that release 0.1 began may still hold.

Nothing asks these any more: the `statements` task has replaced both.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from dreamcheck.changes import citations, edits, proposal, queue
from dreamcheck.changes.proposal import Candidate, Proposal
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks.base import AnswerResult, Citation, TaskKind, propose_fact, queue_finding
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.fact import Fact, description_for
from dreamcheck.redact import redact
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

_WHY = re.compile(r"^\W*Why\W*:\W*(.+)", re.I | re.M)  # "**Why:** the migration is under way"

_RECHECK_INSTRUCTIONS = (
    "Using the code shown, and the repo if you can read it, say whether this stored fact is true today: holds,"
    " corrected (give its whole new text), obsolete or unsure. Cite lines for holds and corrected. If you cannot"
    " confirm the fact, choose unsure, not obsolete."
)
_REASON_INSTRUCTIONS = (
    "Each fact gives a reason. Using today's date, the commits, and the repo if you can read it, say whether that"
    " reason holds, has lapsed (for example, the migration landed or the review ended), or you are unsure. For lapsed,"
    " cite the evidence."
)


class Standing(Struct, forbid_unknown_fields=True):
    fact: str
    verdict: Literal["holds", "lapsed", "unsure"]
    reason: Annotated[str, Meta(max_length=300)] = ""
    evidence: Annotated[list[Citation], Meta(max_length=5)] = []


class Standings(Struct, forbid_unknown_fields=True):
    facts: list[Standing]


class Recheck(Struct, forbid_unknown_fields=True):
    verdict: Literal["holds", "corrected", "obsolete", "unsure"]
    text: str = ""
    reason: Annotated[str, Meta(max_length=300)] = ""
    evidence: Annotated[list[Citation], Meta(max_length=10)] = []


def _propose_archiving(workspace: Workspace, cycle: Cycle, task: Task, fact: Fact, reason: str) -> AnswerResult:
    if not reason:
        return AnswerResult(task.id, "refused", fact.name, "obsolete needs a reason", "form")
    removal = Proposal(
        id=queue.id_for(workspace, proposal.FORGET, fact.path, fact.note.file.digest),
        kind=proposal.FORGET,
        name=fact.name,
        reason=f"a model judged it obsolete: {reason}",
        value=proposal.LOW,
        edits=edits.archive_edits(workspace.project, fact.note),
    )
    cycle.offer(workspace.db, removal)
    return AnswerResult(task.id, "proposed", fact.name, removal.reason, proposal=removal.id)


def _apply_recheck(workspace: Workspace, cycle: Cycle, task: Task, answer: Recheck) -> Iterator[AnswerResult]:
    store = workspace.project.store
    fact = store.by_path.get(store.folder / task.input["fact"])
    if fact is None or fact.note.body != task.input["text"]:
        yield AnswerResult(task.id, "skipped", task.input["fact"], "the fact has changed since")
        return
    if answer.verdict == "unsure":
        result = AnswerResult(task.id, "skipped", fact.name, "left as it is")
    elif answer.verdict == "obsolete":
        result = _propose_archiving(workspace, cycle, task, fact, redact(answer.reason))
    elif not answer.evidence or (answer.verdict == "corrected" and not answer.text):
        result = AnswerResult(task.id, "refused", fact.name, "holds needs evidence; corrected also needs text", "form")
    else:
        is_reworded = answer.verdict == "corrected"
        candidate = Candidate(
            text=answer.text if is_reworded else fact.note.body,
            type="project",
            by="model",
            description=description_for(answer.text) if is_reworded else "",
            evidence=[citation.as_evidence() for citation in answer.evidence],
            revises=str(fact.path),
        )
        result = propose_fact(workspace, cycle, task, candidate)
    yield result


def _apply_reason(workspace: Workspace, cycle: Cycle, task: Task, answer: Standings) -> Iterator[AnswerResult]:
    store = workspace.project.store
    asked = {item["fact"]: item["text"] for item in task.input["facts"]}
    for item in answer.facts:
        fact = store.by_path.get(store.folder / item.fact) if item.fact in asked else None
        why = _WHY.search(fact.note.body) if fact else None
        if not fact or not why or not fact.note.body.startswith(asked[item.fact]):
            reason = "this task has no such fact, or it has changed"
            yield AnswerResult(task.id, "refused", redact(item.fact), reason, "form")
            continue
        if item.verdict == "lapsed":
            try:
                evidence = [citations.verify_citation(workspace, cited.as_evidence()) for cited in item.evidence]
            except DreamcheckError as error:
                yield AnswerResult(task.id, "refused", fact.name, redact(str(error)), "evidence")
                continue
            sources = ", ".join(source.citation for source in evidence) or "citing nothing"
            message = f"a model judged that its reason has lapsed: {redact(item.reason)} ({sources})"
            finding = Finding.at("lapsed_reason", fact.path, fact.note.line_of(why[1]), why[1], message)
            yield queue_finding(workspace, cycle, task, finding)


RECHECK = TaskKind(_RECHECK_INSTRUCTIONS, Recheck, lambda *_: (), _apply_recheck)
REASON = TaskKind(_REASON_INSTRUCTIONS, Standings, lambda *_: (), _apply_reason)
