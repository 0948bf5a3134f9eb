"""`fix`: plans the repairs of a project's notes, and makes those that the user wants."""

from collections import Counter
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dreamcheck.api import review
from dreamcheck.api.sitting import QuestionView, Reviewer, Sitting, question_view
from dreamcheck.audit import causes, reconcile
from dreamcheck.audit.causes import Question
from dreamcheck.audit.findings import CurrentFindings, repair_obstacles
from dreamcheck.changes import journal, queue
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import REMOVED, Proposal
from dreamcheck.changes.review import INDEX_IS_CUT
from dreamcheck.changes.transaction import take_snapshot
from dreamcheck.workspace import Workspace

# Somebody has to see these: which secret goes, whether a removal was meant, and whether a fact still holds.
_NEVER_UNSEEN = ("secret", REMOVED, "evidence_changed")


class ProblemCounts(Struct):
    """How many problems each step of `fix` has, and what the index costs."""

    problems: dict[str, int]
    index_tokens: int
    cut_lines: int
    barred: dict[str, int]  # How many of the problems are never edited, by the reason for that.


class FixResult(Struct):
    before: ProblemCounts
    after: ProblemCounts
    fixed: list[review.Decision]
    waiting: list[QuestionView]  # The decisions that are left, in order.
    undo: str | None  # The id that takes back all that was changed.
    notices: list[str]


def fix(directory: Path, takes: Literal["safe", "known"] | None, reviewer: Reviewer | None) -> FixResult:
    """Makes the repairs that `takes` allows without asking, or else asks the reviewer. With neither, it only plans."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        take_snapshot(workspace)
        batch = journal.current_batch(workspace.db)
        current = reconcile.update_queue(workspace, batch)
        before, hidden = _count_problems(workspace, current), {finding.id for finding in current.baselined}

        def questions(proposals: list[Proposal]) -> list[Question]:
            wanted = [p for p in proposals if causes.is_repair(p) and not (p.findings and p.findings[0].id in hidden)]
            return causes.questions_of(wanted, workspace.project)

        def pending() -> list[Question]:
            return questions(queue.with_status(workspace.db, "pending"))

        decisions: list[review.Decision] = []
        if takes:
            tried: set[str] = set()
            while chosen := _next_to_take(workspace, pending(), takes, tried):
                decided = review.accept_all(workspace, chosen, batch, automatic=True)
                decisions += decided
                reconcile.update_queue(workspace, batch)
                tried |= {proposal.id for proposal in chosen}
                if any(p.kind == "index_overflow" for p in chosen) and not any(d.refused for d in decided):
                    tried -= {d.id for d in decisions if d.refused}  # There may now be room for an index line.
        elif reviewer:
            decisions = Sitting(workspace, reviewer, questions, batch).run()
        fixed = [decision for decision in decisions if decision.change]
        done = {decision.id for decision in fixed}
        for refused in {d.refused for d in decisions if takes and d.refused and d.id not in done}:
            workspace.notices.add(f"left for you: {refused}")
        after = _count_problems(workspace, reconcile.check_project(workspace)) if decisions else before
        notices = [notice for notice in workspace.notices if notice != INDEX_IS_CUT or after.cut_lines]
        waiting = [question_view(workspace, question) for question in pending()]
        return FixResult(before, after, fixed, waiting, batch if fixed else None, notices)


def _count_problems(workspace: Workspace, current: CurrentFindings) -> ProblemCounts:
    by_step = {step: [f for f in current.reported if causes.step_of(f) == step] for step in causes.STEPS}
    problems: dict[str, int] = {
        step: causes.problem_count(findings) for step, findings in by_step.items() if step != "size"
    }
    load = workspace.project.index_load
    obstacles = repair_obstacles(workspace.project, current.run.with_findings(current.reported))
    return ProblemCounts(problems, load.tokens, len(load.cut), Counter(obstacles.values()))


def _next_to_take(workspace: Workspace, questions: list[Question], takes: str, tried: set[str]) -> list[Proposal]:
    """Returns the proposals of the earliest step that may be accepted without asking."""
    allowed = [
        (question.step, proposal)
        for question in questions
        for proposal in question.proposals
        if proposal.id not in tried and (proposal.is_safe or (takes == "known" and _is_known(workspace, proposal)))
    ]
    first = [proposal for step, proposal in allowed if step == allowed[0][0]]
    return first[:1] if first and allowed[0][0] == "size" else first  # One plan for the index may outdate another.


def _is_known(workspace: Workspace, proposal: Proposal) -> bool:
    """Tells whether a repair is in the store, was worked out by code alone, and drops no fact."""
    is_in_store = all(Path(edit.file).is_relative_to(workspace.project.memory_dir) for edit in proposal.edits)
    is_planned = bool(proposal.edits) and not proposal.needs_wording and proposal.kind not in _NEVER_UNSEEN
    return is_in_store and is_planned and not causes.is_a_models(proposal) and not causes.drops_a_fact(proposal)
