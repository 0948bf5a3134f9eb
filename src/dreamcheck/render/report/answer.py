"""What the page opens on: whether the memory can be trusted, what it costs, and what to do next."""

from typing import NamedTuple

from dreamcheck.actions.report import Report
from dreamcheck.actions.status import Loaded
from dreamcheck.errors import count

_GROUPS = {"index": "Memory index", "project": "Project instructions", "user": "Your own instructions"}


class Gauge(NamedTuple):
    kind: str
    label: str
    used: int
    budget: int
    files: list[Loaded]

    @property
    def percent(self) -> float:
        return min(100, round(100 * self.used / max(1, self.budget), 1))


class Step(NamedTuple):
    text: str
    section: str
    command: str


class Answer(NamedTuple):
    tone: str  # A verdict, for its colour.
    trust: str
    tokens: int
    gauges: list[Gauge]
    steps: list[Step]


def _trust(report: Report) -> tuple[str, str]:
    total, verdicts = report.status.facts, report.verdicts
    false = sum(finding.is_stale and not finding.branch_only for _, finding in report.checked.elsewhere)

    def some(number: int, one: str, several: str) -> str:
        return f"{number:,} of {count(total, 'fact')} {one if number == 1 else several}"

    if verdicts["stale"]:
        return "stale", f"{some(verdicts['stale'], 'is', 'are')} no longer true."
    if false:
        return "stale", f"Your notes make {count(false, 'false claim')}."
    if verdicts["changed"]:
        return "changed", f"{some(verdicts['changed'], 'rests', 'rest')} on code that has changed."
    if not total:
        return "unverified", "Nothing is remembered yet."
    if not verdicts["unverified"]:
        return "confirmed", "Every fact is confirmed."
    return "unverified", f"Nothing is proved false; {some(verdicts['unverified'], 'is', 'are')} unverified."


def _gauges(report: Report) -> list[Gauge]:
    status, gauges = report.status, []
    for kind, label in _GROUPS.items():
        files = [item for item in status.always_loaded if item.kind == kind]
        # The index's budget is for all of it, cut or not.
        used = status.index.tokens if kind == "index" and files else sum(item.tokens for item in files)
        gauges.append(Gauge(kind, label, used, status.budgets[kind], files))
    return gauges


def _steps(report: Report) -> list[Step]:
    status, steps = report.status, []
    if findings := len(report.checked.elsewhere) + sum(len(row.findings) for row in report.checked.facts):
        steps.append(Step(f"{count(findings, 'finding')} in your notes", "facts", "dreamcheck check --fix"))
    if status.pending:
        steps.append(Step(f"{count(status.pending, 'proposal')} waiting for you", "proposals", "dreamcheck review"))
    if status.dream_due or not report.past.dreams:
        why = f"A dream is due: {status.dream_due}" if status.dream_due else "Learn from your sessions and commits"
        steps.append(Step(why, "dreams", "dreamcheck dream"))
    return steps


def of(report: Report) -> Answer:
    tokens = sum(item.tokens for item in report.status.always_loaded)
    return Answer(*_trust(report), tokens, _gauges(report), _steps(report))
