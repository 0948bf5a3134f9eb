"""Asks a model whether a stored fact is still true, where code found a problem that it cannot fix or test."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dreamcheck import clock
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.proposal import OPEN, Candidate, Proposal
from dreamcheck.db.database import path_to_column
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks.base import AnswerResult, Citation, TaskKind, propose_fact
from dreamcheck.notes import shared_fields
from dreamcheck.notes.fact import Fact, description_for
from dreamcheck.redact import redact
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile
from dreamcheck.verify.rules import evidence
from dreamcheck.workspace import Workspace

_MAX_TEXT_CHARS = 1500  # An answer replaces the whole body, so a fact too long to show is left to the user.

_INSTRUCTIONS = (
    "Using the code shown, and the repo if you can read it, say whether this stored fact is true today: holds,"
    " corrected (give its whole new text), obsolete or unsure. Cite lines for holds and corrected. If you cannot"
    " confirm the fact, choose unsure, not obsolete."
)


class Recheck(Struct, forbid_unknown_fields=True):
    verdict: Literal["holds", "corrected", "obsolete", "unsure"]
    text: str = ""
    reason: Annotated[str, Meta(max_length=300)] = ""
    evidence: Annotated[list[Citation], Meta(max_length=10)] = []


def _fingerprint(workspace: Workspace, fact: Fact) -> str:
    return digest(fact.note.file.digest, workspace.project.head)


def _code_excerpts(workspace: Workspace, fact: Fact) -> list[dict[str, str]]:
    """Returns 40 lines each of up to two files that the fact cites or names, for a model that cannot open them."""
    view = workspace.verifier.view
    citations = filter(None, (evidence.closest_match(item, view) for item in fact.evidence if item.kind == "file"))
    cited = {item.path: int(item.lines.partition("-")[0] or 1) for item in citations}
    named = (path for claim in workspace.verifier.check_files([fact.path]).claims for path in claim.found_in)
    excerpts = []
    for path in [path for path in dict.fromkeys([*cited, *named]) if path in view.tree.paths.files][:2]:
        first = max(1, cited.get(path, 1) - 10)
        lines = redact(TextFile.decode(view.tree.read(path) or b"").text).split("\n")[first - 1 : first + 39]
        excerpts.append({"path": path, "from_line": str(first), "text": "\n".join(lines)[:_MAX_TEXT_CHARS]})
    return excerpts


def _inputs(workspace: Workspace, cycle: Cycle) -> Iterator[dict[str, Any]]:
    if any(task.kind == "recheck" for task in cycle.tasks) or workspace.project.shares_store:
        return
    store = workspace.project.store
    problems: dict[str, list[str]] = {}
    for waiting in queue.with_status(workspace.db, *OPEN):
        for finding in waiting.findings:
            if not finding.rewrite and finding.verdict:
                problems.setdefault(finding.file, []).append(finding.message)
    rows = workspace.db.run("SELECT path, fingerprint, at FROM rechecks WHERE project = :project").fetchall()
    fingerprints = {path: fingerprint for path, fingerprint, _ in rows}
    rechecked_at = {path: at for path, _, at in rows}
    due = sorted(cycle.due, key=lambda file: rechecked_at.get(file, ""))  # The longest-waiting fact comes first.
    eligible = []
    for file in dict.fromkeys([*problems, *due]):
        fact = store.by_path.get(Path(file))
        if fact is None or shared_fields.is_mirror(fact) or fingerprints.get(file) == _fingerprint(workspace, fact):
            continue
        if 0 < len(fact.note.body) <= _MAX_TEXT_CHARS:
            eligible.append(fact)
    for fact in eligible[: workspace.settings.dream.packet_facts]:
        yield {
            "fact": store.target(fact.path),
            "text": fact.note.body,
            "findings": problems.get(str(fact.path), []),
            "code": _code_excerpts(workspace, fact),
        }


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


def _apply(workspace: Workspace, cycle: Cycle, task: Task, answer: Recheck) -> Iterator[AnswerResult]:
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
    if result.verdict != "refused":
        sql = "REPLACE INTO rechecks VALUES (:project, :path, :fingerprint, :at)"
        workspace.db.run(sql, path=path_to_column(fact.path), fingerprint=_fingerprint(workspace, fact), at=clock.now())
    yield result


KIND = TaskKind(_INSTRUCTIONS, Recheck, _inputs, _apply)
