"""Asks a model whether statements are true of the code, tests the proof that it gives, and keeps the verdicts."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from dreamcheck.audit import reconcile
from dreamcheck.audit.statements import checkable
from dreamcheck.changes.proposal import Candidate
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks import pages
from dreamcheck.dream.tasks.base import AnswerResult, Result, TaskKind, propose_fact
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.fact import Evidence, Fact
from dreamcheck.redact import redact
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import join
from dreamcheck.text import count, one_line
from dreamcheck.verify import proofs
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.proofs import Proof
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.verdicts import Outcome, Place
from dreamcheck.workspace import Workspace

_RESULTS: dict[Outcome, Result] = {"holds": "confirmed", "false": "proposed", "history": "skipped", "unsure": "skipped"}
_MAX_FOLLOW_UPS = 2
_MAX_LINES_READ, _MAX_MATCHES, _MAX_REPLY_CHARS = 40, 10, 1500  # For each request.

_INSTRUCTIONS = """\
Judge each statement against today's code. `under` is the heading of it and the following ones. `code` has lines that \
share its words, and may be beside the point: `+` came and `-` went since it was written. `f1` is a key of `files`; \
alone, it is where a rule found a path, name or version that the statement gives. `doubt` is what a rule noticed, and \
a `suspect` is likelier than others to be false.
holds: it is true, or so nearly that nobody would go wrong by it. A list that leaves things out holds, unless it reads \
as complete. false: its main point, or a name, value or count in it, is plainly wrong; or a bug or task that it gives \
as open is fixed or done as described. history: it makes no claim about today's code, as a past event, advice, a style \
rule, or a plan that is open, partly done or done another way. unsure: the repo cannot tell, or you are in two minds.
holds and false need proof, which code checks: {path, quote}, {path} (it exists), {no_path}, {no_text, path} (no code \
there has the words) or {commit}. Cite code, not comments or log messages. For false, give a reason, and as \
`correction` the whole statement as it should read, or "" to remove it. If you cannot read the repo, leave out what \
you cannot judge yet and ask for `more`."""


class Cited(Struct, forbid_unknown_fields=True):
    path: str = ""
    quote: Annotated[str, Meta(max_length=2000)] = ""
    commit: str = ""
    no_path: str = ""
    no_text: Annotated[str, Meta(max_length=200)] = ""


class Ruling(Struct, forbid_unknown_fields=True):
    ids: list[str]
    verdict: Outcome
    proof: Annotated[list[Cited], Meta(max_length=10)] = []
    reason: Annotated[str, Meta(max_length=300)] = ""
    correction: str | None = None


class Request(Struct, forbid_unknown_fields=True):
    """A search for whole words (below path, if given), or a path to read, such as f1:120."""

    path: str = ""
    search: Annotated[str, Meta(max_length=200)] = ""


class Rulings(Struct, forbid_unknown_fields=True):
    statements: list[Ruling]
    more: Annotated[list[Request], Meta(max_length=8)] = []


def _shown(task: Task) -> dict[str, dict[str, Any]]:
    return {shown["id"]: shown for note in task.input["notes"] for shown in note["statements"]}


def _located(path: str, task: Task) -> tuple[str, int]:
    """Returns the file and line that `f1:12` or `src/a.py:12` stands for. The line is 0 if none is given."""
    match = re.fullmatch(r"(.*?)(?::(\d{1,9})(?:-\d+)?)?", path, re.S)
    assert match
    return task.input.get("files", {}).get(match[1], match[1]), int(match[2] or 0)


def _lines_shown(shown: dict[str, Any], task: Task) -> list[tuple[str, int]]:
    """Returns the places of the lines of today's code that came with a statement."""
    places = (_located(line.partition(" ")[0], task) for line in shown.get("code", ()))
    return [(path, line) for path, line in places if line]


def tested_proof(cited: Cited, note: Path | None, near: list[tuple[str, int]], task: Task, view: RepoView) -> Proof:
    """Tests what a model cites. Raises DreamcheckError if the repo does not bear it out."""
    path, line = _located(cited.path, task)
    if cited.commit:
        return proofs.committed(cited.commit, view)
    if cited.no_text:
        return proofs.missing_text(redact(cited.no_text), path, view)
    if cited.no_path:
        return proofs.missing_path(redact(_located(cited.no_path, task)[0]), view)
    if not path or (view.tree.root / path).resolve() == (note and note.resolve()):
        raise DreamcheckError("a proof needs a path other than the note's own")
    if cited.quote:
        return proofs.quoted(path, cited.quote, line or next((at for file, at in near if file == path), 0), view)
    return _lines_as_proof(path, cited.path.rpartition(":")[2], view) if line else proofs.existing(path, view)


def _lines_as_proof(path: str, lines: str, view: RepoView) -> Proof:
    """Returns the proof that `12` or `12-20` cites in a file."""
    return proofs.quoted(path, evidence.cite_lines(path, lines, view.tree).quote, int(lines.partition("-")[0]), view)


def _rests_on(ruling: Ruling, place: Place, shown: dict[str, Any], task: Task, view: RepoView) -> list[Proof]:
    """Returns what a verdict is kept for. `unsure` lasts as long as the code that the model was shown."""
    near, rests_on = _lines_shown(shown, task), []
    if ruling.verdict in ("holds", "false"):
        return [tested_proof(cited, place[0], near, task, view) for cited in ruling.proof]
    for path, line in near if ruling.verdict == "unsure" else ():
        with suppress(DreamcheckError):  # It has changed meanwhile.
            rests_on.append(_lines_as_proof(path, str(line), view))
    return rests_on


def _form_problem(ruling: Ruling, own_id: str, shown: dict[str, dict[str, Any]]) -> str:
    if ruling.verdict in ("holds", "false") and not ruling.proof:
        return f"{ruling.verdict} needs proof"
    if ruling.verdict != "false":
        return ""
    if not ruling.reason or ruling.correction is None:
        return 'false needs a reason and a correction, which is "" to remove the statement'
    if ruling.correction and len({shown[id]["text"] for id in ruling.ids if id in shown}) > 1:
        return "a correction is for one statement"
    return "the correction is the same as the statement" if ruling.correction.strip() == shown[own_id]["text"] else ""


def _correction(workspace: Workspace, ruling: Ruling, place: Place) -> str | None:
    """Returns the new wording, or None if it cannot be used. The verdict stands either way."""
    statement, text = place[1], redact(ruling.correction or "").strip()
    if ruling.verdict != "false" or (text and len(statement.text) > pages.MAX_STATEMENT_CHARS):
        return None
    # A correction may keep an old name in order to say that it is old.
    false = [
        r.message for r in workspace.verifier.check_text(text) if r.state == "false" and r.text not in statement.text
    ]
    if false:
        workspace.notices.add(f"the correction of {place[0].name}:{statement.line} was dropped, since {false[0]}")
        return None
    return text if statement.kind in ("sample", "line") else " ".join(text.split())


def _keep(workspace: Workspace, task: Task, ruling: Ruling, id: str, place: Place) -> AnswerResult | None:
    """Stores the verdict on one statement, or returns why it is refused."""
    shown, verifier = _shown(task), workspace.verifier
    if problem := _form_problem(ruling, id, shown):
        return AnswerResult(task.id, "refused", id, problem, "form")
    try:
        rests_on = _rests_on(ruling, place, shown[id], task, verifier.view)
    except DreamcheckError as error:
        return AnswerResult(task.id, "refused", id, one_line(redact(str(error)), 200), "evidence")
    reason = one_line(redact(ruling.reason)) if ruling.verdict == "false" else ""
    verifier.verdicts.save(place, ruling.verdict, rests_on, reason, _correction(workspace, ruling, place))
    return None


def _apply(workspace: Workspace, cycle: Cycle, task: Task, answer: Rulings) -> Iterator[AnswerResult]:
    asked = pages.asked_in(task.input, workspace)
    left = {id: "" for id, place in asked.items() if place}  # Each has the reason why its answer was refused.
    judged: dict[Place, Outcome] = {}
    for ruling, id in ((item, id) for item in answer.statements for id in item.ids):
        if id not in asked:
            yield AnswerResult(task.id, "refused", one_line(redact(id), 40), "this task has no such statement", "form")
        elif (place := asked[id]) is None:
            yield AnswerResult(task.id, "skipped", id, "the statement has changed since")
        elif refusal := _keep(workspace, task, ruling, id, place):
            left[id] = refusal.reason
            yield refusal
        else:
            judged[place] = ruling.verdict
            left.pop(id, None)
    yield from _propose(workspace, cycle, task, {path for path, _ in judged})
    for outcome, number in Counter(judged.values()).items():
        yield AnswerResult(task.id, _RESULTS[outcome], count(number, "statement"), outcome)
    # What is left comes back on a page of its own: once, or twice for a model that asks to see more.
    if left and not task.answered and task.input.get("follow_up", 0) < (_MAX_FOLLOW_UPS if answer.more else 1):
        cycle.add_task(pages.KIND, _follow_up(task, left, answer.more, workspace.verifier.view), after=task)


def _propose(workspace: Workspace, cycle: Cycle, task: Task, paths: set[Path]) -> Iterator[AnswerResult]:
    """Queues the repair of each false statement, and confirms again a fact whose evidence was edited but that holds."""
    run = workspace.verifier.check_files(sorted(paths))
    false = [finding for finding in run.findings if finding.checked_by == "model" or finding.correction is not None]
    for proposal in reconcile.offer(workspace, run.with_findings(false), cycle.id)[1]:
        cycle.adopt(proposal)
    edited = {Path(finding.file) for finding in run.findings if finding.kind == evidence.KIND}
    for fact in (fact for fact in workspace.project.store.facts if fact.path in edited and not cycle.is_check):
        if quotes := _quotes_if_all_holds(workspace, run, fact):
            candidate = Candidate(
                text=fact.note.body, type="project", by="model", evidence=quotes, revises=str(fact.path)
            )
            yield propose_fact(workspace, cycle, task, candidate)


def _quotes_if_all_holds(workspace: Workspace, run: CheckRun, fact: Fact) -> list[Evidence]:
    standing = workspace.verifier.verdicts.standing([fact.note])
    found = [standing.get(place) for place in checkable(workspace, run) if place[0] == fact.path]
    if not all(verdict and verdict.outcome in ("holds", "history") for verdict in found):
        return []
    quoted = (proof for verdict in found if verdict for proof in verdict.proofs if proof.kind == "quote")
    return list(dict.fromkeys(Evidence(kind="file", path=proof.path, quote=proof.text) for proof in quoted))[:10]


def _follow_up(task: Task, left: dict[str, str], requests: list[Request], view: RepoView) -> dict[str, Any]:
    """Returns a page with the statements that are left, and what the model asked to see."""
    notes = []
    for note in task.input["notes"]:
        under, statements = "", []
        for shown in note["statements"]:
            under = shown.get("under", under)
            if shown["id"] in left:
                statements.append(shown | {"under": under, "refused": left[shown["id"]] or "no answer"})
        if statements:
            notes.append(note | {"statements": statements})
    replies = {redact(f"{r.search} {r.path}".strip()[:200]): _reply(r, task, view)[:_MAX_REPLY_CHARS] for r in requests}
    aliases = {
        re.split("[: ]", line)[0] for note in notes for shown in note["statements"] for line in shown.get("code", ())
    }
    files = {alias: path for alias, path in task.input["files"].items() if alias in aliases}
    more, rounds = task.input.get("more", {}) | replies, task.input.get("follow_up", 0) + 1
    return {"notes": notes, "files": files, "more": more, "follow_up": rounds}


def _reply(request: Request, task: Task, view: RepoView) -> str:
    path, line = _located(request.path, task)
    place = join("", path.strip("/"))
    if place is None:
        return redact(f"{path} is outside the project")
    if request.search:
        return "\n".join(islice(_matches(request.search, place, view), _MAX_MATCHES)) or "no match"
    if place in view.tree.paths.folders:
        below = (file.removeprefix(f"{place}/") for file in view.tree.paths.below(place))
        return " ".join(dict.fromkeys(file.partition("/")[0] for file in below))
    try:
        lines, first = evidence.read_citable(path, view.tree)[1].split("\n"), max(1, line - 5)
        return "\n".join(f"{n} {text.strip()}" for n, text in enumerate(lines[first - 1 :][:_MAX_LINES_READ], first))
    except DreamcheckError as error:
        return redact(str(error))


def _matches(words: str, below: str, view: RepoView) -> Iterator[str]:
    for file, _ in view.code.files_with([words]):
        if not below or f"{file.path}/".startswith(f"{below}/"):
            lines = enumerate(evidence.file_text(file.content).split("\n"), 1)
            yield from islice((f"{file.path}:{n} {one_line(text, 130)}" for n, text in lines if words in text), 3)


KIND = TaskKind(_INSTRUCTIONS, Rulings, pages.inputs, _apply)
