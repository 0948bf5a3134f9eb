"""The task of saying whether the reason that a fact gives for itself still holds."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dreamcheck import clock
from dreamcheck.changes import citations
from dreamcheck.dream import cycle as dream_cycle
from dreamcheck.dream.cycle import Cycle, Task, mark_judged, start_sweep, sweep_is_active
from dreamcheck.dream.tasks.base import AnswerResult, Citation, TaskKind, report
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes import shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.redact import redact
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

_WHY = re.compile(r"^\W*Why\W*:\W*(.+)", re.I | re.M)
_LONGEST, _COMMITS = 500, 30

_INSTRUCTIONS = (
    "Each fact gives a reason. From today's date, the commits and the repo if you can read it, say whether that reason"
    " holds, has lapsed (the migration landed, the review ended) or you are unsure. Cite what shows that it has lapsed."
)


class Standing(Struct, forbid_unknown_fields=True):
    fact: str
    verdict: Literal["holds", "lapsed", "unsure"]
    reason: Annotated[str, Meta(max_length=300)] = ""
    evidence: Annotated[list[Citation], Meta(max_length=5)] = []


class Standings(Struct, forbid_unknown_fields=True):
    facts: list[Standing]


def _key(found: Fact) -> str:
    return f"why {found.name}"


def _inputs(workspace: Workspace, cycle: Cycle) -> Iterator[dict[str, Any]]:
    if not sweep_is_active(workspace, cycle, "reason"):
        return
    project, audit, judged = workspace.project, workspace.settings.audit, dream_cycle.judged(workspace.db)
    newest = clock.now(0 if cycle.is_forced else -audit.sweep_days)
    facts = [f for f in project.store.facts if _WHY.search(f.note.body) and clock.iso(f.written_at) <= newest]
    facts = sorted((f for f in facts if not shared_fields.is_mirror(f)), key=lambda f: judged.get(_key(f), ""))[
        : audit.reasons
    ]
    if facts:
        start_sweep(workspace, cycle)
        commits = project.repo.commits(f"-{_COMMITS}", "HEAD", "--") if project.repo and project.head else []
        yield {
            "today": clock.now()[:10],
            "facts": [
                {
                    "fact": project.store.target(f.path),
                    "written": clock.iso(f.written_at)[:10],
                    "text": f.note.body[:_LONGEST],
                }
                for f in facts
            ],
            "commits": [{"commit": commit.sha[:10], "subject": commit.subject[:100]} for commit in commits],
        }


def _take(workspace: Workspace, cycle: Cycle, task: Task, answer: Standings) -> Iterator[AnswerResult]:
    store, asked = workspace.project.store, {item["fact"]: item["text"] for item in task.input["facts"]}
    for standing in answer.facts:
        found = store.by_path.get(store.folder / standing.fact) if standing.fact in asked else None
        why = found and found.note.body.startswith(asked[standing.fact]) and _WHY.search(found.note.body)
        if not found or not why:
            yield AnswerResult(
                task.id, "refused", redact(standing.fact), "this task has no such fact, or it has changed", "form"
            )
            continue
        if standing.verdict == "lapsed":
            try:
                cited = [
                    citations.verify_citation(workspace, item.as_evidence()).citation for item in standing.evidence
                ]
            except DreamcheckError as error:
                yield AnswerResult(task.id, "refused", found.name, redact(str(error)), "evidence")
                continue
            message = (
                f"a model judged that its reason has lapsed: {redact(standing.reason)}"
                f" ({', '.join(cited) or 'citing nothing'})"
            )
            yield report(
                workspace,
                cycle,
                task,
                Finding.at("lapsed_reason", found.path, found.note.line_of(why[1]), why[1], message),
            )
        mark_judged(workspace.db, _key(found))


KIND = TaskKind(_INSTRUCTIONS, Standings, _inputs, _take)
