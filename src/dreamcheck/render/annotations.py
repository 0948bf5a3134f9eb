"""Findings for machines that annotate code: SARIF, and GitHub's workflow commands."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from dreamcheck import __version__
from dreamcheck.actions.check import CheckResult
from dreamcheck.notes.textfile import digest
from dreamcheck.render.screen import plain
from dreamcheck.verify.finding import KINDS, Finding


def _relative(finding: Finding, root: str) -> str | None:
    path = Path(finding.file)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def _result(finding: Finding, root: str) -> dict[str, Any]:
    relative = _relative(finding, root)
    place = {"uri": quote(relative), "uriBaseId": "SRCROOT"} if relative else {"uri": Path(finding.file).as_uri()}
    region = {"startLine": finding.line}
    if finding.column:
        region |= {"startColumn": finding.column, "endColumn": finding.column + len(finding.text)}
    return {
        "ruleId": finding.kind,
        "level": "error",
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": {"artifactLocation": place, "region": region}}],
        # Unlike a finding's id, this is the same in every clone.
        "partialFingerprints": {"dreamcheck/v1": digest(finding.kind, relative or finding.file, finding.text)},
    }


def sarif(result: CheckResult) -> dict[str, Any]:
    rules = [{"id": kind, "shortDescription": {"text": meaning}} for kind, meaning in KINDS.items()]
    notices = [{"level": "note", "message": {"text": notice}} for notice in result.notices]
    run = {
        "tool": {"driver": {"name": "dreamcheck", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notices}],
        "originalUriBaseIds": {"SRCROOT": {"uri": f"{Path(result.root).as_uri().rstrip('/')}/"}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, result.root) for finding in result.findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _escaped(text: str, also: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in f"%\r\n{also}" else c for c in plain(text))


def github(result: CheckResult) -> str:
    lines = []
    for finding in result.findings:
        file = _escaped(_relative(finding, result.root) or finding.file, ":,")
        place = f"file={file},line={finding.line},col={finding.column or 1}"
        lines.append(f"::error title=dreamcheck ({finding.kind}),{place}::{_escaped(finding.message)}\n")
    return "".join(lines)
