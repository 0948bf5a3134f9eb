"""Counts how often, and on how many days, each template and chain of templates ran. Each call counts once."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dreamcheck import clock, progress, redact
from dreamcheck.clients.base import SHELL
from dreamcheck.db.database import Database, among
from dreamcheck.workflows import templates

_BATCH_ROWS = 5000
_MAX_CHAIN_STEPS = 6
_MAX_COMMAND_CHARS = 400
_MIN_DAYS = 2
_DAY_BREAK_S = 6 * 3600  # Work that runs past midnight counts as a new day only after this long.
# A call's shape is its templates as one text, with these between them.
_STEP_SEPARATOR, _RUN_SEPARATOR = "\t", "\n"
_ANY_SEPARATOR = re.compile("[\t\n]")

_OUTPUT_TRIM = re.compile(r"(?: +2>&1)?(?: *\| *(?:head|tail)(?: +-n)?(?: +-?\d+)?)?$")  # ` 2>&1 | tail -20`
# A here-document fits only one run. In a skill, the client would run what is in backticks, and fill in `$1`.
_UNFIT_FOR_SKILL = re.compile(r"<<(?!<)|`|\$(?:\d|ARGUMENTS)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# The pieces of a command line that may vary by themselves: a quoted text, or a word or a part of a path.
_PIECE = re.compile(r"""("[^"]*"|'[^']*'|[^\s/=&|;"']+)""")
_MAX_PLACEHOLDERS = 3

Steps = tuple[str, ...]


class Workflow(Struct):
    """One template, or a chain of them."""

    steps: Steps
    count: int
    days: int
    last: int
    shapes: list[str] = []  # The shapes of the calls that hold it.
    projects: int = 1

    @property
    def title(self) -> str:
        return " → ".join(self.steps)


class Usage(Struct, omit_defaults=True):
    """One command line with which a workflow was run. A `workflow` task shows its fields to a model."""

    command: str
    count: int
    days: int
    turn: str  # The turn of one call that it is quoted from.
    example: str = ""  # If the command has placeholders, the line that this call ran.


class WorkflowScan(NamedTuple):
    recurring: list[Workflow]
    chains: list[Workflow]
    sessions: int
    commands: int
    secrets_omitted: int
    start: int
    end: int

    @property
    def window(self) -> str:
        return f"{clock.iso(self.start)[:10]}..{clock.iso(self.end)[:10]}" if self.commands else ""


def parse_new_calls(db: Database) -> None:
    """Stores the shape of each shell command that has succeeded since the last scan."""
    new = "FROM calls WHERE +project = :project AND seq > :after AND tool = :shell AND error IS NULL"
    after = db.one("SELECT call FROM call_steps WHERE +project = :project ORDER BY call DESC LIMIT 1") or 0
    done, total = 0, db.one(f"SELECT count(*) {new}", after=after, shell=SHELL)
    batch = f"SELECT seq, input {new} ORDER BY seq LIMIT {_BATCH_ROWS}"
    insert = """INSERT OR IGNORE INTO call_steps
                SELECT seq, project, strftime('%s', at), value, instr(input, :mark) > 0
                FROM json_each(:shapes) CROSS JOIN calls ON seq = CAST(key AS INTEGER)"""
    while rows := db.run(batch, after=after, shell=SHELL).fetchall():
        runs = {line: templates.from_line(line) for line in {line for _, line in rows}}
        shapes = {seq: _RUN_SEPARATOR.join(map(_STEP_SEPARATOR.join, runs[line])) for seq, line in rows}
        db.run(insert, shapes=json.dumps(shapes), mark=redact.MARK)
        after, done = rows[-1][0], done + len(rows)
        progress.report("Reading commands", done, total)


def _count_days(seconds: Iterable[int]) -> int:
    starts: list[int] = []
    for second in sorted(seconds):
        if not starts or (second // clock.DAY > starts[-1] // clock.DAY and second - starts[-1] >= _DAY_BREAK_S):
            starts.append(second)
    return len(starts)


def _subchains(shape: str) -> Iterator[Steps]:
    for run in shape.split(_RUN_SEPARATOR):
        steps = [step for step, _ in groupby(run.split(_STEP_SEPARATOR))]  # `a && a` is one step.
        for start in range(len(steps)):
            for end in range(start + 1, min(start + _MAX_CHAIN_STEPS, len(steps)) + 1):
                yield tuple(steps[start:end])


def scan(db: Database, days: int, across_projects: Sequence[int] = ()) -> WorkflowScan:
    """Finds what recurs in the `days` before the latest command, so the result changes only when the work does."""
    parse_new_calls(db)
    source = f"call_steps.project {among(across_projects or [db.project])}"
    latest = f"SELECT max(second) FROM call_steps WHERE {source} AND shape != '' AND second <= :limit"
    end = db.one(latest, limit=int(time.time()) + clock.DAY) or 0
    window = {"start": max(0, end - days * clock.DAY), "end": end}
    within = f"{source} AND second BETWEEN :start AND :end AND shape != ''"
    by_hour = f"""SELECT project, shape, min(second), count(*) FROM call_steps WHERE {within}
                  GROUP BY project, shape, second / 3600"""
    times, counts = defaultdict[str, list[int]](list), defaultdict[str, int](int)
    projects = defaultdict[str, set[int]](set)
    for project, shape, second, count in db.run(by_hour, **window):
        projects[shape].add(project)
        times[shape].append(second)
        counts[shape] += count
    shapes_by_steps = defaultdict[Steps, list[str]](list)
    for shape in times:
        for steps in set(_subchains(shape)):
            shapes_by_steps[steps].append(shape)
    workflows = []
    for steps, shapes in shapes_by_steps.items():
        seconds = [second for shape in shapes for second in times[shape]]
        days_used, used_in = _count_days(seconds), len({project for shape in shapes for project in projects[shape]})
        if days_used >= _MIN_DAYS and (used_in > 1 or not across_projects):
            runs = sum(counts[shape] for shape in shapes)
            workflows.append(Workflow(steps, runs, days_used, max(seconds), shapes, used_in))
    workflows.sort(key=lambda w: (-w.projects, -w.days, -w.count, -len(w.steps), w.steps))
    singles = [single for single in workflows if len(single.steps) == 1]
    # A chain that only ever ran as part of a longer one is not listed.
    implied = {(part, whole.count) for whole in workflows for part in (whole.steps[1:], whole.steps[:-1])}
    chains = [chain for chain in workflows if len(chain.steps) > 1 and (chain.steps, chain.count) not in implied]
    totals = f"SELECT count(DISTINCT session), total(withheld) FROM call_steps JOIN calls ON seq = call WHERE {within}"
    sessions, withheld = db.run(totals, **window).fetchall()[0]
    return WorkflowScan(singles, chains, sessions, sum(counts.values()), int(withheld), **window)


def _patterns(times: dict[str, list[int]], steps: Steps) -> dict[str, list[str]]:
    """Groups command lines that differ only in their arguments, under one line with a placeholder for each of those."""
    fixed = {word for step in steps for word in _PIECE.findall(step)}
    alike = defaultdict[tuple[str, ...], list[list[str]]](list)
    for pieces in map(_PIECE.split, times):  # The separators have the even places.
        alike[tuple(p if n % 2 == 0 or p in fixed or p[0] == "-" else "" for n, p in enumerate(pieces))].append(pieces)
    patterns = defaultdict[str, list[str]](list)
    for lines in alike.values():
        seconds = defaultdict[tuple[int, str], list[int]](list)
        for pieces in lines:
            for place in enumerate(pieces):
                seconds[place] += times["".join(pieces)]
        days = {place: _count_days(used) for place, used in seconds.items()}
        half = max(days.values()) / 2  # A piece that was used on most days belongs to the command.
        for pieces in lines:
            masked = [
                p if days[n, p] > half else "<number>" if p.isdigit() else "<value>" for n, p in enumerate(pieces)
            ]
            if 0 < sum(map(str.__ne__, masked, pieces)) <= _MAX_PLACEHOLDERS:
                patterns["".join(masked)].append("".join(pieces))
    return {pattern: lines for pattern, lines in patterns.items() if len(lines) > 1}


def usages(db: Database, scanned: WorkflowScan, workflow: Workflow, root: Path) -> list[Usage]:
    """Returns the command lines that run just this workflow and are fit for a skill, those of most days first."""
    shapes = [shape for shape in workflow.shapes if set(_ANY_SEPARATOR.split(shape)) == set(workflow.steps)]
    sql = """SELECT input, second, uuid FROM call_steps CROSS JOIN calls ON seq = call
             WHERE call_steps.project = :project AND shape IN (SELECT value FROM json_each(:shapes))
             AND second BETWEEN :start AND :end AND NOT withheld AND length(input) <= :longest"""
    cd_to_root = re.compile(rf"""^cd +(["']?){re.escape(str(root))}/?\1 *(?:&&|;|\n)\s*""")
    times, turns = defaultdict[str, list[int]](list), dict[str, str]()
    rows = db.run(sql, shapes=json.dumps(shapes), start=scanned.start, end=scanned.end, longest=_MAX_COMMAND_CHARS)
    for line, second, turn in rows:
        text = cd_to_root.sub("", line.strip())
        if "|" in text or ">" in text:
            text = _OUTPUT_TRIM.sub("", text)
        times[text].append(second)
        turns[text] = turn
    ranked = [Usage(text, len(seconds), _count_days(seconds), turns[text]) for text, seconds in times.items()]
    for pattern, lines in _patterns(times, workflow.steps).items():
        seconds, latest = [s for line in lines for s in times[line]], max(lines, key=lambda line: max(times[line]))
        ranked.append(Usage(pattern, len(seconds), _count_days(seconds), turns[latest], latest))
    ranked.sort(key=lambda usage: (-usage.days, bool(usage.example), -usage.count, len(usage.command), usage.command))
    texts = ((usage, usage.example or usage.command) for usage in ranked[:20])
    return [usage for usage, text in texts if not _UNFIT_FOR_SKILL.search(text) and redact.redact(text) == text]
