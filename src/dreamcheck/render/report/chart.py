"""The budget over time. Places are percentages, so the chart takes any width while its text keeps its size."""

import math
from typing import NamedTuple

from dreamcheck.actions.report import Report
from dreamcheck.dream.record import Record

_SERIES = ("index", "project", "user", "budget")


class Point(NamedTuple):
    when: str
    tokens: dict[str, int]  # By series.
    facts: int


class Chart(NamedTuple):
    points: list[tuple[float, Point]]
    lines: dict[str, list[tuple[float, float]]]  # Only series that were ever above zero.
    levels: list[tuple[float, int]]
    dates: list[tuple[float, str]]


def _after(record: Record) -> Point:
    spent = record.budget
    values = (
        spent.index.after_tokens,
        spent.claude_md.after_tokens,
        spent.global_claude_md.tokens,
        spent.index.budget_tokens,
    )
    # Another tool's record can hold any number.
    tokens = {name: min(max(0, value), 10**9) for name, value in zip(_SERIES, values, strict=True)}
    return Point((record.marker.timestamp or "undated")[:10], tokens, spent.recall_facts.after)


def _now(report: Report) -> Point:
    status = report.status
    files = {kind: sum(i.tokens for i in status.always_loaded if i.kind == kind) for kind in ("project", "user")}
    return Point("now", {"index": status.index.tokens, **files, "budget": status.budgets["index"]}, status.facts)


def _step(highest: int) -> int:
    """A round number of which at most five reach above `highest`."""
    unit: int = 10 ** int(math.log10(max(1, highest / 5)))
    return next(unit * times for times in (1, 2, 5, 10, 20) if 5 * unit * times > highest)


def of(report: Report) -> Chart | None:
    if not report.past.dreams:
        return None
    points = [*(_after(dream.record) for dream in reversed(report.past.dreams)), _now(report)]
    highest = max(max(point.tokens.values()) for point in points)
    step, last = _step(highest), len(points) - 1
    top = (highest // step + 1) * step

    def height(tokens: int) -> float:
        return round(100 - 100 * tokens / top, 2)

    placed = [(round(100 * n / last, 2), point) for n, point in enumerate(points)]
    return Chart(
        placed,
        {
            name: [(x, height(point.tokens[name])) for x, point in placed]
            for name in _SERIES
            if name == "index" or any(point.tokens[name] for point in points)
        },
        [(height(level), level) for level in range(0, top + 1, step)],
        [(placed[n][0], points[n].when) for n in sorted({0, last // 2, last})],
    )
