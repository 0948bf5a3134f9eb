"""The definition of a kind of task, and what the kinds share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from dreamcheck.audit import reconcile
from dreamcheck.changes.proposal import Candidate, GateRejection
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.notes.fact import Evidence, EvidenceKind
from dreamcheck.redact import redact
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

Answer = TypeVar("Answer", bound=Struct)
Result = Literal["confirmed", "unverified", "proposed", "skipped", "refused"]


class AnswerResult(Struct, omit_defaults=True):
    """What became of one item of an answer. `check` names the check that refused it, if one did."""

    task: str
    verdict: Result
    text: str = ""
    reason: str = ""
    check: str = ""
    checked_by: str = ""
    proposal: str = ""


@dataclass(frozen=True)
class TaskKind(Generic[Answer]):
    instructions: str  # What the model is asked to do.
    answer: type[Answer]  # Its schema, docstring included, is shown to the model.
    inputs: Callable[[Workspace, Cycle], Iterable[dict[str, Any]]]  # Yields an input for each task still to be added.
    apply: Callable[[Workspace, Cycle, Task, Answer], Iterator[AnswerResult]]  # Checks an answer and acts on it.


class Citation(Struct, forbid_unknown_fields=True):
    kind: EvidenceKind
    quote: Annotated[str, Meta(description="Verbatim. Optional for a file if `lines` is given.", max_length=8000)] = ""
    turn: Annotated[str, Meta(description="For user, agent, call (a tool line) and error.")] = ""
    path: Annotated[str, Meta(description="For file: the path from the repo's root.")] = ""
    lines: Annotated[str, Meta(description='For file: "12" or "12-20".')] = ""
    commit: str = ""

    def as_evidence(self) -> Evidence:
        return Evidence(**msgspec.structs.asdict(self))


def refusal(task: Task, text: str, error: GateRejection) -> AnswerResult:
    return AnswerResult(task.id, "refused", redact(text), redact(str(error)), error.check)


def queue_finding(workspace: Workspace, cycle: Cycle, task: Task, finding: Finding) -> AnswerResult:
    """Queues a finding that a model made, with the usual fix for its kind."""
    current, new = reconcile.offer(workspace, CheckRun([finding], [], [], []), cycle.id, is_deep=True)
    for proposal in new:
        cycle.adopt(proposal)
    return AnswerResult(task.id, "proposed", finding.text, finding.message, proposal=current[0].id if current else "")


def propose_fact(
    workspace: Workspace, cycle: Cycle, task: Task, candidate: Candidate, more_candidates: int = 1
) -> AnswerResult:
    """Sends a model's candidate through the gate, and returns what became of it."""
    try:
        proposal = cycle.consider(workspace, candidate, more_candidates)
    except GateRejection as error:
        return refusal(task, candidate.text, error)
    checked_by = proposal.candidate and proposal.candidate.checked_by
    verdict: Literal["confirmed", "unverified"] = "confirmed" if checked_by else "unverified"
    return AnswerResult(task.id, verdict, redact(candidate.text), checked_by=checked_by or "", proposal=proposal.id)
