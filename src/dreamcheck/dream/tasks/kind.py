"""What makes a kind of task, and the parts that their answers share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Candidate, Turned
from dreamcheck.curate import repairs
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.notes.fact import Evidence
from dreamcheck.redact import redact
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey

Answer = TypeVar("Answer", bound=Struct)


class Verdict(Struct, omit_defaults=True):
    """What code made of one thing in an answer. `check` names the check that refused it."""

    task: str
    verdict: Literal["confirmed", "unverified", "proposed", "skipped", "refused"]
    text: str = ""
    reason: str = ""
    check: str = ""
    checked_by: str = ""
    proposal: str = ""


@dataclass(frozen=True)
class Kind(Generic[Answer]):
    instructions: str
    answer: type[Answer]
    inputs: Callable[[Context, Cycle], Iterator[dict[str, Any]]]  # For the tasks that a cycle still lacks.
    take: Callable[[Context, Cycle, Task, Answer], Iterator[Verdict]]


class Citation(Struct, forbid_unknown_fields=True):
    kind: Literal["user", "file", "commit", "error"]
    quote: Annotated[str, Meta(description="Verbatim. Optional for a file if `lines` is given.", max_length=8000)] = ""
    turn: Annotated[str, Meta(description="For user and error: the signal's turn.")] = ""
    path: Annotated[str, Meta(description="For file: from the repo's root.")] = ""
    lines: Annotated[str, Meta(description='For file: "12" or "12-20".')] = ""
    commit: str = ""

    def as_evidence(self) -> Evidence:
        return Evidence(**msgspec.structs.asdict(self))


def report(context: Context, cycle: Cycle, task: Task, finding: Finding) -> Verdict:
    """Queues what a model found, with the repair that code has for its kind."""
    current, new = repairs.offer(context, Survey([finding], [], [], []), cycle.id, is_deep=True)
    for proposal in new:
        cycle.adopt(proposal)
    return Verdict(task.id, "proposed", finding.text, finding.message, proposal=current[0].id if current else "")


def submit(context: Context, cycle: Cycle, task: Task, candidate: Candidate, more_candidates: int = 1) -> Verdict:
    try:
        proposal = cycle.consider(context, candidate, more_candidates)
    except Turned as error:
        return Verdict(task.id, "refused", redact(candidate.text), redact(str(error)), error.check)
    checked_by = proposal.candidate and proposal.candidate.checked_by
    verdict: Literal["confirmed", "unverified"] = "confirmed" if checked_by else "unverified"
    return Verdict(task.id, verdict, redact(candidate.text), checked_by=checked_by or "", proposal=proposal.id)
