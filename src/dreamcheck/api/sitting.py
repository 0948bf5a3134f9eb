"""Takes the user through proposals, one cause at a time. `fix`, `review` and a dream in a terminal all do it here."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.api import review
from dreamcheck.api.review import Decision, ProposalView, Verb
from dreamcheck.audit import reconcile
from dreamcheck.audit.causes import Question, is_repair, questions_of, step_of
from dreamcheck.changes import journal, queue
from dreamcheck.changes.draft import Draft, Rewrite, TokenCost, cost_of
from dreamcheck.changes.edits import draft_edits
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import Proposal
from dreamcheck.changes.transaction import transaction
from dreamcheck.changes.word_diff import ChangedLine, changed_lines
from dreamcheck.errors import DreamcheckError, Refused
from dreamcheck.workspace import Workspace

_SELF_EVIDENT = ("dead links", "renames", "orphans")
Grouping = Callable[[list[Proposal]], list[Question]]  # It also puts the questions in order.


class QuestionView(Struct, kw_only=True):
    """One decision as the user sees it. `only` is its proposal, if it has just one."""

    step: str
    title: str
    proposals: list[str]
    safe: bool
    tokens: int = 0  # What it adds to every session.
    changes: list[ChangedLine] = []
    reasons: list[str] = []  # What is false, the commonest first.
    only: ProposalView | None = None


class ReviewChoice(NamedTuple):
    verb: Verb | Literal["skip", "quit", "split", "open"]
    content: str | None = None  # The user's text, or the type to reclassify as.


class Reviewer(Protocol):
    """Asks the user each question, and tells them the result."""

    def ask(self, question: QuestionView, number: int, total: int) -> ReviewChoice: ...
    def edit(self, text: str, line: int) -> str | None: ...
    def tell(self, decided: list[Decision]) -> None: ...


def draft_together(workspace: Workspace, proposals: list[Proposal]) -> tuple[Draft, TokenCost]:
    """Returns what these proposals would do if all were accepted, and its cost."""
    draft = Draft(workspace.project)
    for proposal in proposals:
        try:
            for edit in [] if proposal.needs_wording else proposal.edits:
                edit.apply(draft)
        except DreamcheckError:
            continue  # It overlaps an earlier one, and is planned again once that is applied.
    return draft, cost_of(draft, list(dict.fromkeys(file for proposal in proposals for file in proposal.files)))


def question_view(workspace: Workspace, question: Question) -> QuestionView:
    proposals = question.proposals
    ids, is_safe = [proposal.id for proposal in proposals], all(proposal.is_safe for proposal in proposals)
    view = QuestionView(step=question.step, title=question.title, proposals=ids, safe=is_safe)
    draft, cost = draft_together(workspace, proposals)
    view.changes, view.tokens = changed_lines(draft), cost.tokens
    # A replacement or a dead link speaks for itself, but the removal of a statement does not.
    removals = (f for p in proposals for f in p.findings if not p.edits or step_of(f) not in _SELF_EVIDENT)
    view.reasons = [message for message, _ in Counter(finding.message for finding in removals).most_common()]
    view.only = review.proposal_view(workspace, proposals[0]) if len(proposals) == 1 else None
    return view


def _subjects(proposals: list[Proposal]) -> set[str]:
    """Returns what proposals are about. Unlike their ids, that stays the same when they are planned again."""
    return {subject for p in proposals for subject in [f"{f.id} {f.statement}" for f in p.findings] or [p.id]}


class Sitting:
    """One run of questions. All that it changes is one batch, which one `undo` takes back."""

    def __init__(self, workspace: Workspace, reviewer: Reviewer, questions: Grouping, batch: str) -> None:
        self._workspace, self._reviewer, self._questions, self._batch = workspace, reviewer, questions, batch
        self._passed: set[str] = set()  # The subjects of the proposals that the user has skipped.
        self._split: set[str] = set()  # Those of the proposals that they want to see one by one.
        self._decisions: list[Decision] = []

    def run(self) -> list[Decision]:
        answered = 0
        while questions := self._plan():
            question = questions[0]
            view = question_view(self._workspace, question)
            choice = self._reviewer.ask(view, answered + 1, answered + len(questions))
            if choice.verb == "quit":
                break
            answered += self._carry_out(question, choice)
        return self._decisions

    def _plan(self) -> list[Question]:
        """Returns the questions that are left, as the notes stand now."""
        pending = queue.with_status(self._workspace.db, "pending")
        left = [p for p in pending if not self._passed >= _subjects([p])]
        alone = [p for p in left if self._split >= _subjects([p])]
        singles = [q._replace(title=p.name, proposals=[p]) for q in self._questions(alone) for p in q.proposals]
        return singles + self._questions([proposal for proposal in left if proposal not in alone])

    def _carry_out(self, question: Question, choice: ReviewChoice) -> bool:
        """Acts on an answer, and returns whether that settles the question."""
        workspace, proposals = self._workspace, question.proposals
        if choice.verb == "split":
            self._split |= _subjects(proposals)
            return False
        if choice.verb in ("skip", "quit"):
            self._passed |= _subjects(proposals)
            with workspace.db.transaction():
                for proposal in proposals:
                    proposal.skipped_at = clock.now()
                    queue.save(workspace.db, proposal)
            return True
        if choice.verb == "open":
            decided = self._open_in_editor(proposals[0])
        else:
            decided = review.decide_all(workspace, proposals, choice.verb, self._batch, choice.content)
        if any(decision.change for decision in decided) and is_repair(proposals[0]):
            reconcile.update_queue(workspace, self._batch)
        self._reviewer.tell(decided)
        self._decisions += decided
        refused = {decision.id for decision in decided if decision.refused}
        if len(proposals) == 1 and refused and choice == ReviewChoice("accept"):
            self._passed |= _subjects(proposals)  # Asking again would only be refused again.
        self._split |= _subjects([proposal for proposal in proposals if proposal.id in refused])
        return any(not decision.refused for decision in decided)

    def _open_in_editor(self, proposal: Proposal) -> list[Decision]:
        """Lets the user edit a copy of the note at its finding's line, and writes what they save."""
        workspace, finding = self._workspace, proposal.findings[0]
        decision = Decision(proposal.id, proposal.name, proposal.status)
        try:
            file = Draft(workspace.project).expect(Path(finding.file))
            text = self._reviewer.edit("\n".join(file.lines), finding.line)
            if text is None or text.split("\n") == file.lines:
                return []
            edit = Rewrite(Path(finding.file), file, file.splice(0, len(file.lines), text.split("\n")), is_fresh=False)
            with transaction(workspace) as tx:
                summary = f"{proposal.name}: you edited it"
                decision.change = tx.commit(lambda: draft_edits(workspace.project, [edit]), summary, self._batch).id
        except Refused as error:
            decision.refused = str(error)
        return [decision]


def review_pending(workspace: Workspace, reviewer: Reviewer) -> int:
    """Offers the most valuable proposals first, and those once skipped last. Returns how many still wait."""

    def by_value(proposals: list[Proposal]) -> list[Question]:
        ranks = {proposal.id: rank for rank, proposal in enumerate(proposals)}
        questions = questions_of(proposals, workspace.project)
        return sorted(questions, key=lambda q: min((p.skipped_at, ranks[p.id]) for p in q.proposals))

    Sitting(workspace, reviewer, by_value, journal.current_batch(workspace.db)).run()
    return len(queue.with_status(workspace.db, "pending"))


def review_projects(directories: list[Path], reviewer: Reviewer) -> review.ProposalList:
    """Runs an interactive review in each project."""
    result = review.ProposalList([], 0, [])
    for directory in directories:
        with open_workspace(directory, Mode.WRITE) as workspace:
            result.waiting += review_pending(workspace, reviewer)
            result.notices += workspace.notices
    return result
