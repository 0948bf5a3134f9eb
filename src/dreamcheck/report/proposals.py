"""Lists the pending proposals as `fix` would ask about them, and tries them in that order on a draft."""

from typing import Literal, NamedTuple

from dreamcheck import progress
from dreamcheck.audit.causes import Question, drops_a_fact, is_a_models, questions_of
from dreamcheck.changes import edits
from dreamcheck.changes.draft import Draft, cost_of
from dreamcheck.changes.proposal import Proposal
from dreamcheck.changes.rewording import current_text
from dreamcheck.changes.word_diff import ChangedLine, changed_lines
from dreamcheck.errors import DreamcheckError
from dreamcheck.workspace import Workspace

FIX = "dreamcheck fix"
MAX_QUESTIONS = 200
MAX_PROPOSALS = 200  # For each question.
_MAX_INDEX_LINES_READ = 50_000  # Each edit of the index parses it, so a huge one gets fewer previews.


class Preview(NamedTuple):
    proposal: Proposal
    verb: Literal["accept", "edit", "show", "fix"]  # The command that takes it further.
    lines: list[ChangedLine]
    text: str | None  # The words that `review edit` replaces.
    obstacle: str
    overlaps: int  # The number of an earlier question that has to be decided first, or 0.

    @property
    def command(self) -> str:
        option = " --content" if self.verb == "edit" else ""  # A placeholder could be pasted into the note.
        return FIX if self.verb == "fix" else f"dreamcheck review {self.verb} {self.proposal.id}{option}"

    @property
    def is_a_models(self) -> bool:
        return is_a_models(self.proposal)

    @property
    def shows_text(self) -> bool:
        """Whether the diff is too little to judge it by."""
        return not self.lines or drops_a_fact(self.proposal)


class QuestionCard(NamedTuple):
    question: Question
    previews: list[Preview]
    tokens: int  # What accepting it adds to every session, once those before it are accepted.


class _Rehearsal:
    """Applies proposals one after another to a draft, to find their cost and those that get in each other's way."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._draft = workspace, Draft(workspace.project)
        self._edited_by: dict[str, int] = {}  # The last question that edits each file.
        self._tokens = 0
        self._limit = min(MAX_PROPOSALS, 1 + _MAX_INDEX_LINES_READ // (1 + workspace.project.index_load.lines))

    def _overlap(self, proposal: Proposal, question: Question) -> int:
        """Returns the earlier question that makes a proposal outdated. If there is none, it applies the proposal."""
        earlier = [self._edited_by[file] for file in proposal.files if file in self._edited_by]
        if earlier and question.step == "size":  # The index may fit by then.
            return max(earlier)
        # These rest on the whole text of their notes, even of one that they do not edit.
        read = [p.file for f in proposal.findings if f.other or proposal.is_deep for p in (f, f.other) if p]
        if outdated_by := max((self._edited_by.get(file, 0) for file in read), default=0):
            return outdated_by
        try:
            for edit in proposal.edits:
                edit.apply(self._draft)
        except DreamcheckError:
            return next(iter(earlier), max(self._edited_by.values()))
        return 0

    def _preview(self, proposal: Proposal, question: Question, number: int) -> Preview:
        text = current_text(self._workspace, proposal)
        if proposal.needs_wording or not proposal.edits:
            return Preview(proposal, "show" if text is None else "edit", [], text, "", 0)
        try:
            lines = changed_lines(edits.draft_edits(self._workspace.project, proposal.edits))
        except DreamcheckError as error:
            return Preview(proposal, "show", [], text, str(error), 0)
        if overlaps := self._overlap(proposal, question):
            return Preview(proposal, "fix", lines, text, "", overlaps)
        self._edited_by |= {edit.file: number for edit in proposal.edits}
        return Preview(proposal, "accept", lines, text, "", 0)

    def card(self, question: Question, number: int) -> QuestionCard:
        previews = [self._preview(proposal, question, number) for proposal in question.proposals[: self._limit]]
        before, self._tokens = self._tokens, cost_of(self._draft, list(self._edited_by)).tokens
        return QuestionCard(question, previews, self._tokens - before)


def question_cards(workspace: Workspace, pending: list[Proposal]) -> list[QuestionCard]:
    questions, rehearsal, cards = questions_of(pending, workspace.project)[:MAX_QUESTIONS], _Rehearsal(workspace), []
    for number, question in enumerate(questions, 1):
        progress.report("Previewing proposals", number - 1, len(questions))
        cards.append(rehearsal.card(question, number))
    if (listed := sum(len(card.previews) for card in cards)) < len(pending):
        workspace.notices.add(f"the report holds {listed:,} of {len(pending):,} proposals; `dreamcheck fix` has all")
    return cards
