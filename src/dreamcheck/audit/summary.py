"""Counts what is false, suspect and checked in each note and in all, for `status`, `list` and the report."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from dreamcheck.audit import statements
from dreamcheck.audit.findings import CurrentFindings
from dreamcheck.notes.statements import Statement
from dreamcheck.text import count
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.suspects import Suspect
from dreamcheck.verify.tally import statement_of, tallies
from dreamcheck.verify.verdicts import Outcome, Place
from dreamcheck.workspace import Workspace

State = Literal["false", "suspect", "by_code", "by_model", "by_user", "unchecked"]


class Counts(Struct, kw_only=True):
    """How many statements about the code are in each state. Each is in one, so the states add up to `statements`."""

    statements: int = 0
    false: int = 0
    suspect: int = 0
    by_code: int = 0
    by_model: int = 0
    by_user: int = 0
    unchecked: int = 0
    problems: dict[str, int] = {}  # The findings that are not false statements, by kind, the commonest first.

    @property
    def checked(self) -> int:
        return self.by_code + self.by_model + self.by_user

    @property
    def headline(self) -> str:
        if not self.statements:
            return "No note says anything about the code."
        false = f"{self.false:,} false" if self.false else "none found false"
        rest = f"{self.suspect:,} suspect, {self.checked:,} checked, {self.unchecked:,} not checked"
        return f"{count(self.statements, 'statement')}: {false}, {rest}."


class NoteSummary(NamedTuple):
    path: Path
    is_always_loaded: bool  # As an instruction file, or as the index.
    counts: Counts
    states: dict[Statement, State]


class Summary(NamedTuple):
    total: Counts
    notes: list[NoteSummary]  # Those that always load come first, and then the worst.
    suspects: list[Suspect]  # The likeliest first.
    has_new_suspects: bool  # Whether there is one that no model has read.


def summarize(workspace: Workspace, current: CurrentFindings) -> Summary:
    """Sorts the statements of a check by their state. Those whose findings the user has hidden are left out."""
    run = current.run
    suspects = statements.suspects(workspace, run)
    states: dict[Path, dict[Statement, State]] = defaultdict(dict)
    outcomes = {place: verdict.outcome for place, verdict in workspace.verifier.verdicts.standing(run.notes).items()}
    by_place = _states(workspace, run, suspects, outcomes)
    for (path, statement), state in by_place.items():
        states[path][statement] = state
    for path, tally in tallies(run.notes, current.reported).items():
        states[path] |= dict.fromkeys(tally.false, "false")
    problems = defaultdict(list)
    for finding in current.reported:
        if not (finding.is_stale and statement_of(run.by_file[finding.file], finding)):
            problems[Path(finding.file)].append(finding.kind)

    loaded = {Path(file.path).resolve() for file in workspace.project.cost.files}
    notes = [
        NoteSummary(path, path.resolve() in loaded, _count([*states[path].values()], problems[path]), states[path])
        for path in (note.path for note in run.notes)
    ]
    notes.sort(key=lambda n: (not n.is_always_loaded, -n.counts.false, -len(problems[n.path]), -n.counts.suspect))
    every_state = [state for note in notes for state in note.states.values()]
    total = _count(every_state, [kind for kinds in problems.values() for kind in kinds])
    return Summary(total, notes, suspects, any(s == "suspect" and p not in outcomes for p, s in by_place.items()))


def _count(states: list[State], kinds: list[str]) -> Counts:
    by_state: dict[str, int] = dict(Counter(states))
    return Counts(statements=len(states), problems=dict(Counter(kinds).most_common()), **by_state)


def _states(
    workspace: Workspace, run: CheckRun, suspects: list[Suspect], outcomes: dict[Place, Outcome]
) -> dict[Place, State]:
    """Returns the state of each statement about the code that no finding shows to be false."""
    verifier, open_claims = workspace.verifier, statements.checkable(workspace, run)
    suspected = {(Path(suspect.file), suspect.line, suspect.text) for suspect in suspects}
    vouched = _vouched_for(workspace, run)
    states: dict[Place, State] = dict.fromkeys(statements.settled_by_code(run), "by_code")
    for place, claims in open_claims.items():
        path, statement = place
        if (path, statement.line, statement.joined) in suspected:
            states[place] = "suspect"
        elif verifier.confirms(statement.joined, claims):
            states[place] = "by_code"
        elif outcomes.get(place) in ("holds", "history"):
            states[place] = "by_model"
        else:
            states[place] = vouched.get(path, "unchecked")
    for finding in run.findings:
        note = run.by_file[finding.file]
        false = statement_of(note, finding) if finding.is_stale else None
        if false and states.get((note.path, false)) != "suspect":
            states.pop((note.path, false), None)
    return states


def _vouched_for(workspace: Workspace, run: CheckRun) -> dict[Path, State]:
    """Returns the facts that a model or the user confirmed as a whole, and that nothing has put in doubt since."""
    checkers: dict[str, State] = {"model": "by_model", "user": "by_user"}
    doubted = {Path(finding.file) for finding in run.findings if finding.verdict}
    facts = [fact for fact in workspace.project.store.facts if fact.get("checked_by") in checkers]
    return {
        fact.path: checkers[fact.get("checked_by")]
        for fact in facts
        if fact.path not in doubted and fact.get("verdict") == "confirmed"
    }
