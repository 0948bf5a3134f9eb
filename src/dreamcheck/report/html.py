"""What the page opens on: whether the memory can be trusted, what it costs, and what to do next.

Filling in the page. Whatever goes into it stays text, and its policy lets it load nothing.
"""

import base64
import hashlib
import re
import shlex
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from dreamcheck import __version__
from dreamcheck.api.status import LoadedCost
from dreamcheck.paths import short_path
from dreamcheck.redact import redact
from dreamcheck.report import charts
from dreamcheck.report.data import Report
from dreamcheck.text import count, plain

_GROUPS = {"index": "Memory index", "project": "Project instructions", "user": "Your own instructions"}


class Gauge(NamedTuple):
    kind: str
    label: str
    used: int
    budget: int
    files: list[LoadedCost]

    @property
    def percent(self) -> float:
        return min(100, round(100 * self.used / max(1, self.budget), 1))


class NextStep(NamedTuple):
    text: str
    section: str
    command: str


class Summary(NamedTuple):
    tone: str  # A verdict, for its colour.
    trust: str
    tokens: int
    gauges: list[Gauge]
    steps: list[NextStep]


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


def _steps(report: Report) -> list[NextStep]:
    status, steps = report.status, []
    if findings := len(report.checked.elsewhere) + sum(len(row.findings) for row in report.checked.facts):
        steps.append(NextStep(f"{count(findings, 'finding')} in your notes", "facts", "dreamcheck check --fix"))
    if status.pending:
        steps.append(NextStep(f"{count(status.pending, 'proposal')} waiting for you", "proposals", "dreamcheck review"))
    if status.dream_due or not report.past.dreams:
        why = f"A dream is due: {status.dream_due}" if status.dream_due else "Learn from your sessions and commits"
        steps.append(NextStep(why, "dreams", "dreamcheck dream"))
    return steps


def summarize(report: Report) -> Summary:
    tokens = sum(item.tokens for item in report.status.always_loaded)
    return Summary(*_trust(report), tokens, _gauges(report), _steps(report))


_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_DIFF_KINDS = (("+++ ", "place"), ("--- ", "place"), ("@", "place"), ("+", "plus"), ("-", "minus"))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _allowing(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _shown(value: object) -> object:
    """Every value passes here. Names of files and projects have not been redacted before."""
    return plain(redact(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


def _clipped(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    text = redact(text)  # Half a secret would not be recognised.
    return f"{text[:most]}… [{count(len(text) - most, 'more character')} left out]" if len(text) > most else text


def _with_code(text: str) -> Markup:
    """Code spans are the only markdown that is drawn. Links, images and HTML stay as they were written."""
    parts = _CODE_SPAN.split(plain(redact(text)))
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in enumerate(parts))


def _argument(name: str) -> str:
    return f"{'-- ' * name.startswith('-')}{shlex.quote(name)}"


def _diff_kind(line: str) -> str:
    return next((kind for start, kind in _DIFF_KINDS if line.startswith(start)), "same")


def page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        argument=_argument,
        clipped=_clipped,
        counted=count,
        diff_kind=_diff_kind,
        number="{:,}".format,
        path=lambda path: short_path(path, Path(report.status.root)),
        with_code=_with_code,
    )
    style, script = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src {_allowing(style)}; script-src {_allowing(script)}; base-uri 'none';"
        " form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
    return environment.get_template("page.html").render(
        report=report,
        status=report.status,
        root=short_path(report.status.root),
        answer=summarize(report),
        chart=charts.budget_chart(report),
        fleet=charts.fleet_graph(report.costs, report.graph),
        version=__version__,
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
    )
