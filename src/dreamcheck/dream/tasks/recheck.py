"""The task of looking again at a stored fact that code found wanting, or cannot test."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dreamcheck import clock
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.proposal import OPEN, Candidate, Proposal
from dreamcheck.db.database import path_to_column
from dreamcheck.dream.cycle import Cycle, Task
from dreamcheck.dream.tasks.base import AnswerResult, Citation, TaskKind, submit
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.redact import redact
from dreamcheck.repo import manifests
from dreamcheck.text import digest
from dreamcheck.verify.rules import evidence
from dreamcheck.workspace import Workspace

_LONGEST = 1500  # An answer replaces the whole body, so a fact too long to show whole is left to the user.

_INSTRUCTIONS = (
    "From the code shown, and the repo if you can read it, say whether this stored fact is true today:"
    " holds, corrected (give its whole new text), obsolete"
    " or unsure. Cite lines for holds and corrected. That you cannot confirm it is unsure, not obsolete."
)


class Recheck(Struct, forbid_unknown_fields=True):
    verdict: Literal["holds", "corrected", "obsolete", "unsure"]
    text: str = ""
    reason: Annotated[str, Meta(max_length=300)] = ""
    evidence: Annotated[list[Citation], Meta(max_length=10)] = []


def _fingerprint(workspace: Workspace, found: Fact) -> str:
    return digest(found.note.file.digest, workspace.project.head)


def _code(workspace: Workspace, found: Fact) -> list[dict[str, str]]:
    """Lines of the files that the fact cites or names, for a model that cannot open them itself."""
    view = workspace.verifier.view
    cited = {
        now.path: int(now.lines.partition("-")[0] or 1)
        for item in found.evidence
        if item.kind == "file" and (now := evidence.refreshed(item, view))
    }
    named = (path for outcome in workspace.verifier.check_files([found.path]).outcomes for path in outcome.found_in)
    shown = []
    for path in [path for path in dict.fromkeys([*cited, *named]) if path in view.tree.paths.files][:2]:
        first = max(1, cited.get(path, 1) - 10)
        lines = redact(manifests.decode_text(view.tree.read(path))).split("\n")[first - 1 : first + 39]
        shown.append({"path": path, "from_line": str(first), "text": "\n".join(lines)[:_LONGEST]})
    return shown


def _inputs(workspace: Workspace, cycle: Cycle) -> Iterator[dict[str, Any]]:
    if any(task.kind == "recheck" for task in cycle.tasks) or workspace.project.shares_store:
        return
    store = workspace.project.store
    problems: dict[str, list[str]] = {}
    for waiting in queue.with_status(workspace.db, *OPEN):
        for finding in waiting.findings:
            if not finding.rewrite and (finding.is_stale or finding.kind == "evidence_changed"):
                problems.setdefault(finding.file, []).append(finding.message)
    earlier = {
        row[0]: row[1:]
        for row in workspace.db.run("SELECT path, fingerprint, at FROM rechecks WHERE project = :project")
    }
    due = sorted(cycle.due, key=lambda file: earlier.get(file, ("", ""))[1])  # Each gets its turn.
    eligible = (
        found
        for file in dict.fromkeys([*problems, *due])
        if (found := store.by_path.get(Path(file)))
        and not shared_fields.is_mirror(found)
        and 0 < len(found.note.body) <= _LONGEST
        and earlier.get(file, ("",))[0] != _fingerprint(workspace, found)
    )
    for found in islice(eligible, workspace.settings.dream.packet_facts):
        yield {
            "fact": store.target(found.path),
            "text": found.note.body,
            "findings": problems.get(str(found.path), []),
            "code": _code(workspace, found),
        }


def _take(workspace: Workspace, cycle: Cycle, task: Task, answer: Recheck) -> Iterator[AnswerResult]:
    store = workspace.project.store
    found = store.by_path.get(store.folder / task.input["fact"])
    if found is None or found.note.body != task.input["text"]:
        yield AnswerResult(task.id, "skipped", task.input["fact"], "the fact has changed meanwhile")
        return
    if answer.verdict == "unsure":
        verdict = AnswerResult(task.id, "skipped", found.name, "left as it is")
    elif answer.verdict == "obsolete":
        verdict = _archive(workspace, cycle, task, found, redact(answer.reason))
    elif not answer.evidence or (answer.verdict == "corrected" and not answer.text):
        verdict = AnswerResult(
            task.id, "refused", found.name, "holds needs evidence, and corrected needs text too", "form"
        )
    else:
        is_reworded = answer.verdict == "corrected"
        candidate = Candidate(
            text=answer.text if is_reworded else found.note.body,
            type="project",
            by="model",
            description=fact.description_for(answer.text) if is_reworded else "",
            evidence=[citation.as_evidence() for citation in answer.evidence],
            revises=str(found.path),
        )
        verdict = submit(workspace, cycle, task, candidate)
    if verdict.verdict != "refused":
        workspace.db.run(
            "REPLACE INTO rechecks VALUES (:project, :path, :fingerprint, :at)",
            path=path_to_column(found.path),
            fingerprint=_fingerprint(workspace, found),
            at=clock.now(),
        )
    yield verdict


def _archive(workspace: Workspace, cycle: Cycle, task: Task, found: Fact, reason: str) -> AnswerResult:
    if not reason:
        return AnswerResult(task.id, "refused", found.name, "obsolete needs a reason", "form")
    archiving = Proposal(
        id=queue.id_for(workspace, proposal.FORGET, found.path, found.note.file.digest),
        kind=proposal.FORGET,
        name=found.name,
        reason=f"a model judged it obsolete: {reason}",
        value=proposal.LOW,
        edits=edits.archive_edits(workspace.project, found.note),
    )
    cycle.offer(workspace.db, archiving)
    return AnswerResult(task.id, "proposed", found.name, archiving.reason, proposal=archiving.id)


KIND = TaskKind(_INSTRUCTIONS, Recheck, _inputs, _take)
