"""Renders the report as one HTML page. Every value stays text, and the page's policy lets it load nothing."""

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
from dreamcheck.text import count, without_controls

_GROUPS = {"index": "Memory index", "project": "Project instructions", "user": "Your own instructions"}
_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_DIFF_KINDS = (("+++ ", "place"), ("--- ", "place"), ("@", "place"), ("+", "plus"), ("-", "minus"))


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
    """Returns the page's headline, after the verdict that gives it its colour."""
    total, verdicts = report.status.facts, report.verdicts
    false_claims = sum(finding.is_stale and not finding.branch_only for _, finding in report.checked.elsewhere)

    def share(number: int, singular: str, plural: str) -> str:
        return f"{number:,} of {count(total, 'fact')} {singular if number == 1 else plural}"

    if verdicts["stale"]:
        return "stale", f"{share(verdicts['stale'], 'is', 'are')} no longer true."
    if false_claims:
        return "stale", f"Your notes make {count(false_claims, 'false claim')}."
    if verdicts["changed"]:
        return "changed", f"{share(verdicts['changed'], 'rests', 'rest')} on code that has changed."
    if not total:
        return "unverified", "Nothing is remembered yet."
    if not verdicts["unverified"]:
        return "confirmed", "Every fact is confirmed."
    return "unverified", f"Nothing is proved false; {share(verdicts['unverified'], 'is', 'are')} unverified."


def _gauges(report: Report) -> list[Gauge]:
    status = report.status
    gauges = []
    for kind, label in _GROUPS.items():
        files = [item for item in status.always_loaded if item.kind == kind]
        # The index's budget covers all of it, even the lines that the client cuts.
        used = status.index.tokens if kind == "index" and files else sum(item.tokens for item in files)
        gauges.append(Gauge(kind, label, used, status.budgets[kind], files))
    return gauges


def _steps(report: Report) -> list[NextStep]:
    status = report.status
    steps = []
    if findings := len(report.checked.elsewhere) + sum(len(row.findings) for row in report.checked.facts):
        steps.append(NextStep(f"{count(findings, 'finding')} in your notes", "facts", "dreamcheck check --fix"))
    if status.pending:
        steps.append(NextStep(f"{count(status.pending, 'proposal')} waiting for you", "proposals", "dreamcheck review"))
    if status.dream_due or not report.history.dreams:
        why = f"A dream is due: {status.dream_due}" if status.dream_due else "Learn from your sessions and commits"
        steps.append(NextStep(why, "dreams", "dreamcheck dream"))
    return steps


def _summarize(report: Report) -> Summary:
    tokens = sum(item.tokens for item in report.status.always_loaded)
    return Summary(*_trust(report), tokens, _gauges(report), _steps(report))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _hash_source(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _sanitize(value: object) -> object:
    """Redacts each value that a template prints, since names of files and projects were not redacted earlier."""
    return without_controls(redact(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


def _clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    text = redact(text)  # Half a secret would not be recognised.
    return f"{text[:limit]}… [{count(len(text) - limit, 'more character')} left out]" if len(text) > limit else text


def _with_code(text: str) -> Markup:
    """Renders code spans, and no other markdown: links, images and HTML stay as they were written."""
    parts = _CODE_SPAN.split(without_controls(redact(text)))
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in enumerate(parts))


def _shell_argument(name: str) -> str:
    return f"-- {shlex.quote(name)}" if name.startswith("-") else shlex.quote(name)


def _diff_kind(line: str) -> str:
    return next((kind for start, kind in _DIFF_KINDS if line.startswith(start)), "same")


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=_sanitize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        argument=_shell_argument,
        clipped=_clipped,
        counted=count,
        diff_kind=_diff_kind,
        number="{:,}".format,
        path=lambda path: short_path(path, Path(report.status.root)),
        with_code=_with_code,
    )
    style, script = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src {_hash_source(style)}; script-src {_hash_source(script)}; base-uri 'none';"
        " form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
    return environment.get_template("page.html").render(
        report=report,
        status=report.status,
        root=short_path(report.status.root),
        answer=_summarize(report),
        chart=charts.budget_chart(report),
        fleet=charts.fleet_graph(report.costs, report.graph),
        version=__version__,
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
    )
