"""Asks a model whether the reason on the "Why:" line of a fact still holds."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dreamcheck import clock
from dreamcheck.changes import citations
from dreamcheck.dream.cycle import Cycle, Task, judged, mark_judged, start_sweep, sweep_is_active
from dreamcheck.dream.tasks.base import AnswerResult, Citation, TaskKind, queue_finding
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes import shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.redact import redact
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

_WHY = re.compile(r"^\W*Why\W*:\W*(.+)", re.I | re.M)  # "**Why:** the migration is under way"
_MAX_FACT_CHARS = 500
_MAX_COMMITS = 30

_INSTRUCTIONS = (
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


def _key(fact: Fact) -> str:
    return f"why {fact.name}"


def _inputs(workspace: Workspace, cycle: Cycle) -> Iterator[dict[str, Any]]:
    if not sweep_is_active(workspace, cycle, "reason"):
        return
    project, store, audit = workspace.project, workspace.project.store, workspace.settings.audit
    newest = clock.now(0 if cycle.is_forced else -audit.sweep_days)
    facts = [f for f in store.facts if _WHY.search(f.note.body) and clock.iso(f.written_at) <= newest]
    facts = [fact for fact in facts if not shared_fields.is_mirror(fact)]
    judged_at = judged(workspace.db)
    facts.sort(key=lambda fact: judged_at.get(_key(fact), ""))
    chosen = [
        {"fact": store.target(f.path), "written": clock.iso(f.written_at)[:10], "text": f.note.body[:_MAX_FACT_CHARS]}
        for f in facts[: audit.reasons]
    ]
    if chosen:
        start_sweep(workspace, cycle)
        commits = project.repo.commits(f"-{_MAX_COMMITS}", "HEAD", "--") if project.repo and project.head else []
        subjects = [{"commit": commit.sha[:10], "subject": commit.subject[:100]} for commit in commits]
        yield {"today": clock.now()[:10], "facts": chosen, "commits": subjects}


def _apply(workspace: Workspace, cycle: Cycle, task: Task, answer: Standings) -> Iterator[AnswerResult]:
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
        mark_judged(workspace.db, _key(fact))


KIND = TaskKind(_INSTRUCTIONS, Standings, _inputs, _apply)
