"""Counting templates and chains in the stored commands. Each call is parsed once, and counts once."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dreamcheck import clock, progress, redact
from dreamcheck.clients.base import SHELL
from dreamcheck.db.database import Database
from dreamcheck.workflows import templates

_BATCH = 5000
_LONGEST_CHAIN = 6
_LONGEST_COMMAND = 400
_LEAST_DAYS = 2
_REST = 6 * 3600  # Work that runs past midnight is still one day's.
_STEP, _RUN = "\t", "\n"

_TRIMMING = re.compile(r"(?: +2>&1)?(?: *\| *(?:head|tail)(?: +-n)?(?: +-?\d+)?)?$")
# A here-document is one run's own text. In a skill, the client would run what is in backticks, and fill in `$1`.
_UNFIT = re.compile(r"<<(?!<)|`|\$(?:\d|ARGUMENTS)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

Steps = tuple[str, ...]


@dataclass
class Workflow:
    """One template, or a chain of them."""

    steps: Steps
    count: int = 0
    days: int = 0
    last: int = 0
    shapes: list[str] = field(default_factory=list)  # The stored forms of the calls that hold it.

    @property
    def rank(self) -> tuple[int, int, int, Steps]:
        return -self.days, -self.count, -len(self.steps), self.steps

    @property
    def title(self) -> str:
        return " → ".join(self.steps)


class Usage(NamedTuple):
    """One way in which a workflow was written out."""

    command: str
    count: int  # type: ignore[assignment]
    days: int
    turn: str  # Of one call that it is quoted from.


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


def catch_up(db: Database) -> None:
    """Parses the commands that have succeeded since the last time."""
    new = "FROM calls WHERE +project = :project AND seq > :after AND tool = :shell AND error IS NULL"
    after = db.one("SELECT call FROM call_steps WHERE +project = :project ORDER BY call DESC LIMIT 1") or 0
    done, total = 0, db.one(f"SELECT count(*) {new}", after=after, shell=SHELL)
    batch = f"SELECT seq, input {new} ORDER BY seq LIMIT {_BATCH}"
    while rows := db.run(batch, after=after, shell=SHELL).fetchall():
        shapes = {line: _RUN.join(map(_STEP.join, templates.of_line(line))) for line in {line for _, line in rows}}
        db.run(
            """INSERT OR IGNORE INTO call_steps
               SELECT seq, project, strftime('%s', at), value, instr(input, :mark) > 0
               FROM json_each(:shapes) CROSS JOIN calls ON seq = CAST(key AS INTEGER)""",
            shapes=json.dumps({seq: shapes[line] for seq, line in rows}),
            mark=redact.MARK,
        )
        after, done = rows[-1][0], done + len(rows)
        progress.report("Reading commands", done, total)


def _spread(seconds: Iterable[int]) -> int:
    days, counted = 0, None
    for second in sorted(seconds):
        if counted is None or (second // clock.DAY > counted // clock.DAY and second - counted >= _REST):
            days, counted = days + 1, second
    return days


def _parts(shape: str) -> Iterator[Steps]:
    for run in shape.split(_RUN):
        listed = run.split(_STEP)
        steps = [step for n, step in enumerate(listed) if not n or step != listed[n - 1]]
        for start in range(len(steps)):
            for end in range(start + 1, min(start + _LONGEST_CHAIN, len(steps)) + 1):
                yield tuple(steps[start:end])


def scan(db: Database, days: int) -> WorkflowScan:
    """The window ends at the latest command, so that the answer changes only when the work does."""
    catch_up(db)
    latest = "SELECT max(second) FROM call_steps WHERE project = :project AND shape != '' AND second <= :limit"
    end = db.one(latest, limit=int(time.time()) + clock.DAY) or 0
    window = {"start": max(0, end - days * clock.DAY), "end": end}
    within = "call_steps.project = :project AND second BETWEEN :start AND :end AND shape != ''"
    by_hour = f"SELECT shape, min(second), count(*) FROM call_steps WHERE {within} GROUP BY shape, second / 3600"
    times, counts = defaultdict[str, list[int]](list), defaultdict[str, int](int)
    for shape, second, count in db.run(by_hour, **window):
        times[shape].append(second)
        counts[shape] += count
    holders = defaultdict[Steps, list[str]](list)
    for shape in times:
        for steps in set(_parts(shape)):
            holders[steps].append(shape)
    found = []
    for steps, shapes in holders.items():
        seconds = [second for shape in shapes for second in times[shape]]
        if len(seconds) >= _LEAST_DAYS and (spread := _spread(seconds)) >= _LEAST_DAYS:
            found.append(Workflow(steps, sum(counts[shape] for shape in shapes), spread, max(seconds), shapes))
    found.sort(key=lambda workflow: workflow.rank)
    # A part that never occurs without the rest says nothing that the whole does not.
    implied = {(part, whole.count) for whole in found for part in (whole.steps[1:], whole.steps[:-1])}
    totals = f"SELECT count(DISTINCT session), total(withheld) FROM call_steps JOIN calls ON seq = call WHERE {within}"
    sessions, withheld = db.run(totals, **window).fetchall()[0]
    return WorkflowScan(
        [one for one in found if len(one.steps) == 1],
        [chain for chain in found if len(chain.steps) > 1 and (chain.steps, chain.count) not in implied],
        sessions,
        sum(counts.values()),
        int(withheld),
        **window,
    )


def usages(db: Database, found: WorkflowScan, workflow: Workflow, root: Path) -> list[Usage]:
    """The command lines that are this workflow and no other, and are fit to be shown, the most widespread first."""
    whole = [shape for shape in workflow.shapes if {*re.split(f"[{_STEP}{_RUN}]", shape)} == {*workflow.steps}]
    sql = """SELECT input, second, uuid FROM call_steps CROSS JOIN calls ON seq = call
             WHERE call_steps.project = :project AND shape IN (SELECT value FROM json_each(:shapes))
             AND second BETWEEN :start AND :end AND NOT withheld AND length(input) <= :longest"""
    going_home = re.compile(rf"""cd +(["']?){re.escape(str(root))}/?\1 *(?:&&|;|\n)\s*""")
    times, turns = defaultdict[str, list[int]](list), dict[str, str]()
    for line, second, turn in db.run(
        sql, shapes=json.dumps(whole), start=found.start, end=found.end, longest=_LONGEST_COMMAND
    ):
        text = line.strip()
        text = text[home.end() :] if (home := going_home.match(text)) else text
        text = _TRIMMING.sub("", text) if "|" in text or ">" in text else text
        times[text].append(second)
        turns[text] = turn
    ranked = sorted(
        (Usage(text, len(seconds), _spread(seconds), turns[text]) for text, seconds in times.items()),
        key=lambda usage: (-usage.days, -usage.count, len(usage.command), usage.command),
    )
    return [u for u in ranked[:20] if not _UNFIT.search(u.command) and redact.redact(u.command) == u.command]
