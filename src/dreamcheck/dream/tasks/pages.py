"""Lays out the statements that need a verdict as pages for a model, with the lines of code that bear on each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from dreamcheck import clock
from dreamcheck.audit.findings import CheckScope, current_findings
from dreamcheck.audit.statements import checkable
from dreamcheck.dream.cycle import Cycle
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.repo.view import RepoView
from dreamcheck.text import clipped, first_few, one_line, passage
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.related import CodeLine, terms
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.rules.evidence import file_text
from dreamcheck.verify.suspects import Assessment, assess
from dreamcheck.verify.verdicts import Place, key_of
from dreamcheck.workspace import Workspace

KIND = "statements"
MAX_STATEMENT_CHARS = 3000

_PAGE_CHARS = 14_000  # With the instructions and the last verdicts, a packet then stays below what a client shows.
_MAX_ON_PAGE = 60  # The answer to more would be too long for a command line, or for a backend's reply.
_PAGES_AT_A_TIME = 20
_LINE_CHARS = 110
_CLOSE_MATCH = 0.6  # A line that holds none of a statement's names is shown only with this share of its words.
_NAMED_FILE_WEIGHT = 1.5
# A comment, an import or a log message proves little.
_SAYS_LITTLE = re.compile(rb"//|#(?!define|\[)|/?\*|--|%|import |from |use |(?:log\w*|console)\.|print")


def checked_run(workspace: Workspace, cycle: Cycle) -> CheckRun:
    """Checks the notes that a dream or a check is about."""
    files = list(map(Path, cycle.checked_notes or ())) or None
    return current_findings(workspace, CheckScope(files, depth="stores")).run


def _ids_of(note: Note) -> dict[Statement, str]:
    """Returns the id of each statement in a note: "12" for the first on line 12, and "12.2" for the second."""
    ids, seen = {}, defaultdict[int, int](int)
    for statement in note.statements:
        line = statement.line
        seen[line] += 1
        ids[statement] = str(line) if seen[line] == 1 else f"{line}.{seen[line]}"
    return ids


def _shown_text(statement: Statement) -> str:
    return clipped(statement.text if statement.kind in ("sample", "line") else statement.joined, MAX_STATEMENT_CHARS)


def asked_in(task_input: dict[str, Any], workspace: Workspace) -> dict[str, Place | None]:
    """Returns the statement that each id of a page stands for, or None for one that has been edited since."""
    asked: dict[str, Place | None] = {}
    for shown_note in task_input["notes"]:
        note = workspace.project.read_note(workspace.project.root / shown_note["note"])
        statements = note.statements if note else []
        for shown in shown_note["statements"]:
            same = [statement for statement in statements if _shown_text(statement) == shown["text"]]
            line = int(re.findall(r"\d+", shown["id"])[0])
            asked[shown["id"]] = (note.path, min(same, key=lambda s: abs(s.line - line))) if note and same else None
    return asked


def inputs(workspace: Workspace, cycle: Cycle) -> Iterator[dict[str, Any]]:
    """Yields the next pages. A dream gets only a few, and a check gets more whenever it has answered all."""
    tasks = [task for task in cycle.tasks if task.kind == KIND]
    if KIND in cycle.planned or not all(task.answered for task in tasks):
        return
    run = checked_run(workspace, cycle)
    asked = {key_of(place[1]) for task in tasks for place in asked_in(task.input, workspace).values() if place}
    due = _due(workspace, run)
    assessed = assess(
        run, {p: claims for p, claims in due.items() if key_of(p[1]) not in asked}, workspace.verifier.view
    )
    if not cycle.is_check:  # A dream has room for few pages, so those go to what every session reads.
        loaded = {note.path for note in run.notes if workspace.project.is_always_loaded(note.path)}
        assessed.sort(key=lambda item: item.note.path not in loaded)
    limit = _PAGES_AT_A_TIME if cycle.is_check else workspace.settings.dream.packet_facts
    pages = list(islice(_pages(assessed, workspace.verifier.view), limit))
    if len(pages) < limit or not cycle.is_check:
        cycle.planned.append(KIND)
    yield from pages


def _due(workspace: Workspace, run: CheckRun) -> dict[Place, list[ClaimResult]]:
    """Returns the statements that have no verdict, and a few old reasons, which can lapse while their code stays."""
    audit, standing = workspace.settings.audit, workspace.verifier.verdicts.standing(run.notes)
    old = [
        place
        for place, verdict in sorted(standing.items(), key=lambda item: item[1].at)
        if place[1].is_reason
        and verdict.outcome != "false"
        and verdict.at <= clock.now(-audit.sweep_days)
        and verdict.head != (workspace.project.head or "")
    ][: audit.reasons]
    return {
        place: claims for place, claims in checkable(workspace, run).items() if place not in standing or place in old
    }


def _pages(assessed: list[Assessment], view: RepoView) -> Iterator[dict[str, Any]]:
    page = _Page(view)
    for run in _runs(assessed):
        if page.count and page.count + len(run) > _MAX_ON_PAGE:
            yield page.input
            page = _Page(view)
        for item in run:
            page.add(item)
            if page.count == _MAX_ON_PAGE or len(json.dumps(page.input, ensure_ascii=False)) > _PAGE_CHARS:
                yield page.input
                page = _Page(view)
    if page.count:
        yield page.input


def _runs(assessed: list[Assessment]) -> list[list[Assessment]]:
    """Groups the statements by note, in the note's own order. One that stands in several notes is given once.

    A note that is too long for a page is cut between its sections, and its likeliest part comes first.
    """
    distinct = {key_of(item.statement): item for item in reversed(assessed)}
    ranks = {item.place: rank for rank, item in enumerate(assessed)}
    by_note = defaultdict(list)
    for item in distinct.values():
        by_note[item.note.path].append(item)
    runs: list[list[Assessment]] = []
    for items in by_note.values():
        order = {statement: number for number, statement in enumerate(items[0].note.statements)}
        runs.append([])
        for _, group in groupby(
            sorted(items, key=lambda item: order[item.statement]), lambda item: item.statement.heading
        ):
            section = list(group)
            if runs[-1] and len(runs[-1]) + len(section) > _MAX_ON_PAGE:
                runs.append([])
            runs[-1] += section
    return sorted(runs, key=lambda run: min(ranks[item.place] for item in run))


def _bears_on(line: CodeLine, item: Assessment) -> bool:
    """Tells whether a line is worth a model's reading. Most that share a word or two with plain prose are not."""
    return not _SAYS_LITTLE.match(line.content) and _is_close(line, item) and not _is_prose(line, item)


def _is_prose(line: CodeLine, item: Assessment) -> bool:
    """Tells whether a line is inside a comment, or inside a long string such as a docstring."""
    file = item.search.changes.file(line.file)
    if not file.grammar or line.content[:1] in b"\"'":
        return False
    return file.role(file.content.find(line.content)) in ("comment", "string")


def _weight(line: CodeLine, item: Assessment) -> float:
    return _NAMED_FILE_WEIGHT if line.file.path in item.query.files else 1


def _is_close(line: CodeLine, item: Assessment) -> bool:
    shared = terms(line.content) & terms(item.statement.text)
    if not item.query.names.isdisjoint(re.findall(r"\w+", line.content.decode("ascii", "replace"))):
        return True
    if line.file.path in item.query.files:
        return bool(shared - terms(line.file.path))
    is_half_of_the_line = len(shared) > 1 and 2 * len(shared) >= len(terms(line.content))
    return is_half_of_the_line or (len(shared) > 2 and line.score >= _CLOSE_MATCH * item.related.full_score)


def best_lines(item: Assessment) -> tuple[list[CodeLine], list[CodeLine]]:
    """Returns the lines of today's code that bear most on a statement, and at most one that shows a change."""
    related = item.related
    ranked = sorted(related.lines, key=lambda line: (-line.score * _weight(line, item), line.number))
    close = list(islice((line for line in ranked if _bears_on(line, item)), 3))
    best = [line for line in close if line.fate != "removed"]
    # A definition shows the parameters, and where to read on. A statement with a number needs the line that has it.
    present = [*best[:1], *related.definitions] if item.signs["number"] else [*related.definitions[:1], *best]
    removed = [line for line in close[:2] if line.fate == "removed" and item.is_touched]
    edits = [line for edited in related.edited[:1] for line in edited.lines[:1] if item.is_likely]
    return present[: 2 if item.is_likely else 1], (removed or edits)[:1]


def mark_of(line: CodeLine) -> str:
    """Returns what follows a line's file on a page: its number, and whether it came or went."""
    return {"kept": f":{line.number}", "added": f":{line.number} +", "removed": " -"}[line.fate]


def text_of(line: CodeLine, item: Assessment) -> str:
    """Returns a line without its secrets, cut to the part that is most like the statement."""
    lines = file_text(item.search.changes.file(line.file).content).split("\n")
    return passage("".join(lines[line.number - 1 : line.number]), sorted(terms(item.statement.text)), _LINE_CHARS)


class _Page:
    """The input of one task. To keep it short, a file has an alias, and no heading or line of code is repeated."""

    def __init__(self, view: RepoView) -> None:
        self._view = view
        self.input: dict[str, Any] = {"notes": [], "files": {}}
        self.count = 0
        self._notes: dict[Path, tuple[str, dict[Statement, str], list[dict[str, Any]]]] = {}
        self._aliases: dict[str, str] = {}
        self._shown: set[tuple[str, bytes]] = set()
        self._context: tuple[object, ...] = ()

    def add(self, item: Assessment) -> None:
        note, statement = item.note, item.statement
        if note.path not in self._notes:
            self._add_note(item)
        prefix, ids, statements = self._notes[note.path]
        shown: dict[str, Any] = {"id": f"{prefix}{ids[statement]}"}
        if (context := (note.path, statement.heading, *statement.parents)) != self._context:
            shown["under"] = " > ".join(one_line(part, 50) for part in (statement.heading, *statement.parents) if part)
            self._context = context
        shown |= {
            "text": _shown_text(statement),
            "doubt": first_few([one_line(doubt, 120) for doubt in item.doubts], 2),
            "code": self._code(item),
        }
        if statement.is_reason:  # It may have lapsed with a commit that says so.
            shown["commit"] = str(item.search.commit_like(item.query) or "")
        shown["suspect"] = item.is_likely
        statements.append({key: value for key, value in shown.items() if value})
        self.count += 1

    def _add_note(self, item: Assessment) -> None:
        path, root, number = item.note.path, self._view.tree.root, len(self._notes)
        statements: list[dict[str, Any]] = []
        name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
        written = clock.iso(float(item.query.since))[:10]
        self.input["notes"].append({"note": name, "written": written, "statements": statements})
        self._notes[path] = (chr(ord("a") + number % 26) * (number // 26 + 1), _ids_of(item.note), statements)

    def _code(self, item: Assessment) -> list[str]:
        """Returns the lines that bear most on a statement, and the files in which rules found what it names."""
        present, changed = best_lines(item)
        code = []
        for line in (*present, *changed):
            if (line.file.path, line.content) not in self._shown:
                self._shown.add((line.file.path, line.content))
                code.append(f"{self._alias(line.file.path)}{mark_of(line)} {text_of(line, item)}")
        named = [path for path in item.query.files[:1] if all(line.file.path != path for line in present)]
        return code + list(map(self._alias, named))

    def _alias(self, path: str) -> str:
        if path not in self._aliases:
            self._aliases[path] = f"f{len(self._aliases) + 1}"
            self.input["files"][self._aliases[path]] = path
        return self._aliases[path]
