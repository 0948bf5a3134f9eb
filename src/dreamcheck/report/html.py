"""Writes the report as one HTML page. Every value stays text, and the page's policy lets it load nothing."""

import base64
import hashlib
import re
import shlex
from importlib import resources
from pathlib import Path

import jinja2
from markupsafe import Markup
from msgspec import Struct

from dreamcheck import __version__, fs, paths
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.fact import Verdict
from dreamcheck.paths import short_path
from dreamcheck.redact import redact
from dreamcheck.report import charts, markup, notes
from dreamcheck.report.data import Report, gather
from dreamcheck.report.proposals import FIX
from dreamcheck.text import count, digest, without_controls
from dreamcheck.verify.findings import KIND_TITLES

_CODE_SPAN = re.compile(r"`([^`\n]+)`")


class ReportResult(Struct):
    file: str
    opened: bool
    facts: int
    verdicts: dict[Verdict, int]
    dreams: int
    pending: int
    notices: list[str]


def _remedies(report: Report) -> dict[tuple[str, int], tuple[str, int]]:
    """Returns, by each finding's id and line, the command that mends it and the number of its decision, or 0."""
    remedies = {(finding.id, finding.line): (FIX, 0) for proposal in report.pending for finding in proposal.findings}
    for number, view in enumerate(report.questions, 1):
        remedies |= {(f.id, f.line): (item.command, number) for item in view.previews for f in item.proposal.findings}
    return remedies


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


def _render(report: Report) -> str:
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
        markdown=markup.inline,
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
        loaded_tokens=report.cost.total,
        remedies=_remedies(report),
        titles=KIND_TITLES,
        max_lines=notes.MAX_LINES,
        chart=charts.budget_chart(report),
        fleet=charts.fleet_graph(report.costs, report.graph),
        version=__version__,
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
    )


def _output_path(path: Path) -> Path:
    """Checks the path of `--output`. This write cannot be undone, so it must not replace a note or source file."""
    path = path.resolve()
    if path.is_dir():
        raise DreamcheckError(f"{path}: is a folder; --output takes the name of a file")
    if path.suffix.lower() not in (".html", ".htm"):
        raise DreamcheckError(f"{path}: a report's name ends in .html")
    return path


def _cache_path(root: str) -> Path:
    """Returns the default path. Each project has one, so that old reports do not pile up."""
    folder = paths.cache_dir().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"report-{digest(root, length=8)}.html"


def write_report(directory: Path, output: str | None) -> ReportResult:
    """Writes the project's page to `output`, or else to the cache folder."""
    chosen = None if output is None else _output_path(directory / output)
    report = gather(directory)
    page = _render(report).encode(errors="replace")
    with fs.lock("report"):
        path = chosen or _cache_path(report.status.root)
        fs.write(path, page, mode=0o600)
    facts, pending = report.status.facts, report.status.pending
    return ReportResult(str(path), False, facts, report.verdicts, report.history.total_dreams, pending, report.notices)
