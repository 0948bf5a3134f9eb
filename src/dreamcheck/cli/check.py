"""Findings as a linter shows them, with a place that editors can jump to.

Findings for machines that annotate code: SARIF, and GitHub's workflow commands.
"""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from dreamcheck import __version__
from dreamcheck.api.check import CheckOptions, CheckResult, combine_results, run
from dreamcheck.cli import options
from dreamcheck.cli.terminal import Part, Screen, working
from dreamcheck.paths import short_path
from dreamcheck.text import count, digest, one_line, plain
from dreamcheck.verify.findings import KINDS, Finding

_MENDED_BY_CODE = ("orphaned_memory", "broken_index", "secret")
_EXCERPT = 96  # Characters of a long line that are shown.


def _is_fixable(found: Finding) -> bool:
    return not found.branch_only and (bool(found.rewrite) or found.kind in _MENDED_BY_CODE)


def show_finding(screen: Screen, found: Finding, where: str, indent: int = 0) -> None:
    """Prints a finding as a linter would, with a place that editors can jump to."""
    from rich.cells import cell_len

    def line(*parts: Part) -> None:
        screen.line(*parts, indent=indent, wrap=False)

    place = f"{where}:{found.line}:{found.column or 1}: "
    line(
        (place, "bold"),
        (found.kind, "yellow" if found.branch_only else "bold red"),
        (" [*]" if _is_fixable(found) else "", "cyan"),
        f" {one_line(found.message)}",
    )
    margin = " " * len(str(found.line))
    if found.excerpt and found.column <= len(found.excerpt):
        text = found.excerpt.replace("\t", " ")
        start = max(0, min(found.column - 40, len(text) - _EXCERPT))
        before, rest = ("…" if start else "") + text[start : found.column - 1], text[found.column - 1 :]
        rest = rest if len(before + rest) <= _EXCERPT + 1 else f"{rest[: _EXCERPT - len(before)]}…"
        line((f"{margin} |", "blue"))
        line((f"{found.line} | ", "blue"), before + rest)
        line((f"{margin} | ", "blue"), " " * cell_len(before), ("^" * cell_len(rest[: len(found.text)]), "red"))
    if found.rewrite:
        line((f"{margin} = help: ", "cyan"), f"write {found.rewrite}")


def _show_check_result(screen: Screen, result: CheckResult, base: Path) -> None:
    for found in result.findings:
        show_finding(screen, found, short_path(found.file, base))
        screen.line()
    asides = [
        f"{number} {what}"
        for number, what in ((result.fixed, "fixed"), (result.baselined, "in the baseline"))
        if number
    ]
    tested = f"{count(result.claims, 'claim')} tested in {count(result.notes, 'note')}"
    summary = f"({', '.join([tested, *asides])})."
    if result.findings:
        screen.line(f"Found {count(len(result.findings), 'problem')} {summary}")
    else:
        screen.line(
            (f"All checks passed {summary}" if result.notes else "No memory or instruction file to check.", "green")
        )
    if result.queued:
        screen.line(f"{count(result.queued, 'proposal')} to decide with `dreamcheck review`.")
    elif fixable := sum(map(_is_fixable, result.findings)):
        screen.line(("[*] ", "cyan"), f"{fixable} with a known repair, which `--fix` sends to review.")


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


@click.command()
@click.argument("files", nargs=-1)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "sarif", "github"]),
    default="text",
    help="How to print the findings.",
)
@click.option("--fix", is_flag=True, help="Send repairs to review.")
@click.option("--yes", "-y", is_flag=True, help="With --fix, apply the safe ones.")
@click.option("--deep", is_flag=True, help="Also have a model judge similar notes and old reasons, now.")
@options.backend
@click.option("--since", metavar="REV", help="Report only what has been broken since this revision.")
@click.option("--repo-only", is_flag=True, help="Leave out your own memory of the project.")
@click.option("--urls", is_flag=True, help="Also test links to the hosts in check.url_hosts.")
@click.option("--baseline", metavar="FILE", help="In place of .dreamcheck-baseline.json.")
@click.option("--no-baseline", is_flag=True, help="Report what the baseline holds too.")
@click.option("--write-baseline", is_flag=True, help="Record the repo's findings, so that only new ones fail.")
@options.every_project
@options.shared
def check(files: tuple[str, ...], output_format: str, everywhere: bool, **given: Any) -> int:
    """Check memory and instruction files against the repo.

    With no FILES, checks the project's memory and every client's instruction files. Exits with 1 if there are findings.
    """

    chosen = CheckOptions(**given)
    for is_wrong, complaint in (
        (
            everywhere and (files or output_format in ("sarif", "github")),
            "--all takes no files, and prints text or json.",
        ),
        (chosen.backend and not chosen.deep, "--backend goes with --deep."),
        (chosen.yes and not chosen.fix, "--yes goes with --fix."),
        (
            chosen.write_baseline and (chosen.since or chosen.fix),
            "--write-baseline goes with neither --since nor --fix.",
        ),
        (options.wants_json() and output_format in ("sarif", "github"), f"Choose --json or --format {output_format}."),
    ):
        if is_wrong:
            raise click.UsageError(complaint)
    with working("Checking"):
        result = combine_results([run(directory, files, chosen) for directory in options.directories(everywhere)])
    if output_format == "json" or options.wants_json():
        options.print_json(result)
    else:
        _print_findings(result, output_format)
    return int(bool(result.findings))


def _print_findings(result: "CheckResult", output_format: str) -> None:

    Screen(errors=True).notices(result.notices)
    if output_format == "sarif":
        options.print_json(sarif(result))
    elif output_format == "github":
        click.echo(github(result), nl=False)
    else:
        _show_check_result(Screen(), result, options.directory().resolve())
