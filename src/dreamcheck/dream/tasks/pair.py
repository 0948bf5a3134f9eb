"""The task of saying how two similar notes stand to each other."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dreamcheck import clock
from dreamcheck.audit import conflicts
from dreamcheck.audit.conflicts import NoteSentence
from dreamcheck.changes import proposal, queue
from dreamcheck.dream import cycle as dream_cycle
from dreamcheck.dream.cycle import Cycle, Task, mark_judged, start_sweep, sweep_is_active
from dreamcheck.dream.tasks.base import AnswerResult, TaskKind, report
from dreamcheck.redact import redact
from dreamcheck.similarity import pairs
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.text import count, digest
from dreamcheck.workspace import Workspace

_PER_TASK, _LONGEST = 10, 600

_INSTRUCTIONS = (
    "For each pair, read as data: contradict (both cannot hold), redundant (one says all that the other does),"
    " complement (the same subject, and both are needed) or unrelated. Statements about different parts of a project"
    " do not contradict. In `keep`, name the one that should stand, if you can tell."
)


class Judgment(Struct, forbid_unknown_fields=True):
    pair: str
    verdict: Literal["contradict", "complement", "redundant", "unrelated"]
    keep: Literal["a", "b", "unsure"] = "unsure"
    reason: Annotated[str, Meta(max_length=300)] = ""


class Judgments(Struct, forbid_unknown_fields=True):
    pairs: Annotated[list[Judgment], Meta(max_length=_PER_TASK)]


def _text(said: NoteSentence) -> str:
    return (said.fact.note.body if said.fact else said.place.text)[:_LONGEST]


def _everything(workspace: Workspace) -> dict[str, NoteSentence]:
    """By a key that changes with its words, so that an edit has a pair judged again."""
    said = [
        s for s in conflicts.instruction_sentences(workspace.project) if len(parse_statement(s.place.text).words) > 1
    ]
    said += map(conflicts.whole, workspace.project.store.facts)
    return {digest(s.place.file, _text(s), length=8): s for s in said}


def _shown(workspace: Workspace, said: NoteSentence) -> dict[str, str]:
    about = {"written": clock.iso(said.fact.written_at)[:10]} if said.fact else {"section": said.section}
    return {"file": workspace.project.shown(said.place.file), "text": _text(said)} | about


def _inputs(workspace: Workspace, cycle: Cycle) -> Iterator[dict[str, Any]]:
    if not sweep_is_active(workspace, cycle, "pair"):
        return
    said, settings, judged = _everything(workspace), workspace.settings, dream_cycle.judged(workspace.db)
    texts = {key: s.fact.statement[:_LONGEST] if s.fact else s.place.text for key, s in said.items()}
    waiting = queue.with_status(workspace.db, *proposal.OPEN)
    known = {
        frozenset(((f.file, f.line), (f.other.file, f.other.line))) for p in waiting for f in p.findings if f.other
    }
    new = [
        {"pair": f"{a}-{b}", "a": _shown(workspace, said[a]), "b": _shown(workspace, said[b])}
        for a, b, _ in (
            pairs.pairs(texts, settings.audit.similarity, settings, workspace.notices).pairs if len(texts) > 1 else ()
        )
        if f"{a}-{b}" not in judged
        and {said[a].owner, said[b].owner} != {"user"}
        and frozenset((said[key].place.file, said[key].place.line) for key in (a, b)) not in known
    ]
    if (left := len(new) - settings.audit.pairs) > 0:
        workspace.notices.add(f"the sweep leaves {count(left, 'pair')} for the next one (audit.pairs)")
    new = new[: settings.audit.pairs]
    for start in range(0, len(new), _PER_TASK):
        start_sweep(workspace, cycle)
        yield {"pairs": new[start : start + _PER_TASK]}


def _take(workspace: Workspace, cycle: Cycle, task: Task, answer: Judgments) -> Iterator[AnswerResult]:
    said, asked = _everything(workspace), {item["pair"] for item in task.input["pairs"]}
    for judgment in answer.pairs:
        if judgment.pair not in asked:
            yield AnswerResult(task.id, "refused", redact(judgment.pair), "this task has no such pair", "form")
            continue
        two = [said[key] for key in judgment.pair.split("-") if key in said]
        if len(two) < 2:
            yield AnswerResult(task.id, "skipped", judgment.pair, "one of them has changed meanwhile")
            continue
        mine, theirs = (parse_statement(_text(one)) for one in two)
        if judgment.verdict == "redundant" and (mine.opposes(theirs) or mine.differs_in_a_number(theirs)):
            yield AnswerResult(task.id, "refused", judgment.pair, "they differ in a number or a denial", "duplicate")
            continue
        mark_judged(workspace.db, judgment.pair)
        if judgment.verdict in ("contradict", "redundant"):
            lesser, greater = sorted(two, key=conflicts.precedence)
            if judgment.keep != "unsure" and lesser is two[judgment.keep == "b"] and greater.owner != "user":
                lesser, greater = greater, lesser
            kind = "duplicate" if judgment.verdict == "redundant" else "contradiction"
            why = f"a model judged so: {redact(judgment.reason) or 'no reason given'}"
            yield report(
                workspace, cycle, task, conflicts.conflict_finding(workspace.project, kind, lesser, greater, why)
            )


KIND = TaskKind(_INSTRUCTIONS, Judgments, _inputs, _take)
