"""Filling in the page. Whatever goes into it stays text, and its policy lets it load nothing."""

import base64
import hashlib
import re
import shlex
from importlib import resources
from pathlib import Path

import jinja2
from markupsafe import Markup

from dreamcheck import __version__
from dreamcheck.actions.report import Report, Written
from dreamcheck.errors import count
from dreamcheck.redact import redact
from dreamcheck.render.report import answer, chart, graph
from dreamcheck.render.screen import Screen, plain, short_path

_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_DIFF_KINDS = (("+++ ", "place"), ("--- ", "place"), ("@", "place"), ("+", "plus"), ("-", "minus"))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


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
        answer=answer.of(report),
        chart=chart.of(report),
        fleet=graph.of(report.costs, report.graph),
        version=__version__,
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
    )


def written(screen: Screen, result: Written) -> None:
    screen.line(("Opened " if result.opened else "Wrote ", "green"), short_path(result.file), wrap=False)
