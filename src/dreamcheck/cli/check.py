"""The `check` command, and its findings as linter text, SARIF or GitHub annotations."""

import sys
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from dreamcheck import __version__
from dreamcheck.api.check import CheckOptions, CheckResult, combine_results, run
from dreamcheck.audit.causes import Cause
from dreamcheck.cli import options
from dreamcheck.cli.terminal import Part, Screen, working
from dreamcheck.paths import short_path
from dreamcheck.text import count, digest, one_line, without_controls
from dreamcheck.verify.findings import KIND_TITLES, Finding
from dreamcheck.verify.suspects import Suspect

_FIXABLE_KINDS = ("orphaned_memory", "broken_index", "secret")  # Code fixes these without any new wording.
_FORMATS = click.Choice(["text", "json", "sarif", "github"])
_MAX_EXCERPT_CHARS = 96
_MAX_SUSPECTS = 20
_MAX_CAUSES, _MAX_SAMPLES = 5, 3


def _is_fixable(finding: Finding) -> bool:
    return not finding.branch_only and (bool(finding.rewrite) or finding.kind in _FIXABLE_KINDS)


def show_finding(screen: Screen, finding: Finding, file: str, indent: int = 0) -> None:
    """Prints a finding as a linter would, with a place that editors can jump to."""
    from rich.cells import cell_len  # JSON output must not wait for `rich` to load.

    line = partial(screen.line, indent=indent, wrap=False)
    line(
        (f"{file}:{finding.line}:{finding.column or 1}: ", "bold"),
        (finding.kind, "yellow" if finding.branch_only else "bold red"),
        (" [*]" if _is_fixable(finding) else "", "cyan"),
        f" {one_line(finding.message)}",
    )
    margin = " " * len(str(finding.line))
    if finding.excerpt and finding.column <= len(finding.excerpt):
        text = finding.excerpt.replace("\t", " ")
        start = max(0, min(finding.column - 40, len(text) - _MAX_EXCERPT_CHARS))
        before = ("…" if start else "") + text[start : finding.column - 1]
        rest = text[finding.column - 1 :]
        if len(before + rest) > _MAX_EXCERPT_CHARS + 1:
            rest = f"{rest[: _MAX_EXCERPT_CHARS - len(before)]}…"
        line((f"{margin} |", "blue"))
        line((f"{finding.line} | ", "blue"), before + rest)
        line((f"{margin} | ", "blue"), " " * cell_len(before), ("^" * cell_len(rest[: len(finding.text)]), "red"))
    if finding.rewrite:
        # The words may start inside bold text: "**Node**: 18".
        line((f"{margin} = help: ", "cyan"), f"write {finding.rewrite.replace('**', '')}")


def _show_suspects(screen: Screen, suspects: list[Suspect], base: Path) -> None:
    for suspect in suspects[:_MAX_SUSPECTS]:
        place = f"{short_path(suspect.file, base)}:{suspect.line}: "
        screen.line((place, "bold"), ("suspect", "yellow"), f" {one_line(suspect.reason)}", wrap=False)
        screen.line(one_line(suspect.text, 200), indent=4)
    if len(suspects) > _MAX_SUSPECTS:
        screen.line((f"… and {len(suspects) - _MAX_SUSPECTS:,} less likely suspects, which --json lists.", "dim"))
    if suspects:
        screen.line()


def _show_causes(screen: Screen, causes: list[Cause], base: Path) -> None:
    """Prints one entry for each cause, and only the largest few of each step."""
    for _, group in groupby(causes, lambda cause: cause.step):
        in_step = list(group)
        for cause in in_step[:_MAX_CAUSES]:
            if len(cause.findings) == 1 and len(causes) <= _MAX_CAUSES:
                show_finding(screen, cause.findings[0], short_path(cause.findings[0].file, base))
            else:
                _show_cause(screen, cause, base)
            screen.line()
        if rest := [finding for cause in in_step[_MAX_CAUSES:] for finding in cause.findings]:
            screen.line((f"… and {len(rest):,} more like these, from {len(in_step) - _MAX_CAUSES} other causes", "dim"))
            screen.line()


def _show_cause(screen: Screen, cause: Cause, base: Path) -> None:
    mark = " [*]" if all(map(_is_fixable, cause.findings)) else ""
    screen.line((cause.title, "bold red"), (mark, "cyan"), hang=2)
    for finding in cause.findings[:_MAX_SAMPLES]:
        file = Path(finding.file)
        place = f"{short_path(file, base) if file.is_relative_to(base) else file.name}:{finding.line} "
        words = finding.message
        if finding.commit:  # The message would repeat the commit.
            words = f"{finding.text} → {finding.rewrite}" if finding.rewrite else f"{finding.text} ({finding.kind})"
        screen.line((place, "dim"), one_line(words, 2 * screen.width - len(place) - 8), indent=2, hang=2)
    if rest := cause.findings[_MAX_SAMPLES:]:
        screen.line((f"… and {len(rest):,} more in {count(len({f.file for f in rest}), 'note')}", "dim"), indent=2)


def _show_text(screen: Screen, result: CheckResult, causes: list[Cause] | None, since: str | None) -> None:
    base = options.directory().resolve()
    if causes is None:
        for finding in result.findings:
            show_finding(screen, finding, short_path(finding.file, base))
            screen.line()
    else:
        _show_causes(screen, causes, base)
    _show_suspects(screen, result.suspects or [], base)
    totals = f"{count(result.claims, 'claim')} tested in {count(result.notes, 'note')}"
    if result.fixed:
        totals += f", {result.fixed} fixed"
    if result.baselined:
        totals += f", {result.baselined} in the baseline"
    if result.findings:
        screen.line(f"Found {count(len(result.findings), 'problem')} ({totals}).")
        if causes is not None and len(causes) < len(result.findings):
            screen.line(("--verbose lists each of them.", "dim"))
    elif result.notes:
        scope = f" for what changed since {since}" if since else ""
        screen.line((f"All checks passed{scope} ({totals}).", "green"))
    else:
        screen.line(("No memory or instruction file to check.", "green"))
    if result.unjudged:
        left = f"{result.unjudged:,} of {count(result.statements, 'statement')} still need a model"
        screen.line((f'{left}: say "check my memory" to your agent.', "dim"))
    if result.queued:
        screen.line(f"{count(result.queued, 'proposal')} to decide with `dreamcheck review`.")
    elif any(not finding.branch_only for finding in result.findings):
        fixable = sum(map(_is_fixable, result.findings))
        known: list[Part] = [("[*] ", "cyan"), f"{fixable} with a known fix. "] if fixable else []
        screen.line(*known, "Run `dreamcheck fix`.")


def _relative(item: Finding | Suspect, root: str) -> str | None:
    path = Path(item.file)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def _sarif_locations(item: Finding | Suspect, region: dict[str, int], root: str) -> list[dict[str, Any]]:
    relative = _relative(item, root)
    place = {"uri": quote(relative), "uriBaseId": "SRCROOT"} if relative else {"uri": Path(item.file).as_uri()}
    return [{"physicalLocation": {"artifactLocation": place, "region": region}}]


def _sarif_suspect(suspect: Suspect, root: str) -> dict[str, Any]:
    locations = _sarif_locations(suspect, {"startLine": suspect.line, "endLine": suspect.end_line}, root)
    return {"ruleId": "suspect", "level": "note", "message": {"text": suspect.reason}, "locations": locations}


def _sarif_result(finding: Finding, root: str) -> dict[str, Any]:
    relative = _relative(finding, root)
    region = {"startLine": finding.line}
    if finding.column:
        region |= {"startColumn": finding.column, "endColumn": finding.column + len(finding.text)}
    return {
        "ruleId": finding.kind,
        "level": "error",
        "message": {"text": finding.message},
        "locations": _sarif_locations(finding, region, root),
        # Unlike a finding's id, this is the same in every clone.
        "partialFingerprints": {"dreamcheck/v1": digest(finding.kind, relative or finding.file, finding.text)},
    }


def _show_sarif(_: Screen, result: CheckResult) -> None:
    titles = KIND_TITLES | ({"suspect": "A statement may be false"} if result.suspects else {})
    advice = {"text": "Run `dreamcheck fix` to mend it, or add `<!-- dreamcheck: ignore -->` if the line is right."}
    rules = [
        {"id": kind, "shortDescription": {"text": meaning}, "fullDescription": {"text": f"{meaning}."}, "help": advice}
        for kind, meaning in titles.items()
    ]
    suspects = [_sarif_suspect(suspect, result.root) for suspect in result.suspects or ()]
    notices = [{"level": "note", "message": {"text": notice}} for notice in result.notices]
    sarif_run = {
        "tool": {"driver": {"name": "dreamcheck", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notices}],
        "originalUriBaseIds": {"SRCROOT": {"uri": f"{Path(result.root).as_uri().rstrip('/')}/"}},
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(finding, result.root) for finding in result.findings] + suspects,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    options.print_json({"$schema": schema, "version": "2.1.0", "runs": [sarif_run]})


def _github_escape(text: str, also: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in f"%\r\n{also}" else c for c in without_controls(text))


def _show_github_annotations(_: Screen, result: CheckResult) -> None:
    for finding in result.findings:
        file = _github_escape(_relative(finding, result.root) or finding.file, ":,")
        place = f"file={file},line={finding.line},col={finding.column or 1}"
        click.echo(f"::error title=dreamcheck ({finding.kind}),{place}::{_github_escape(finding.message)}")
    for suspect in result.suspects or ():
        file = _github_escape(_relative(suspect, result.root) or suspect.file, ":,")
        place = f"file={file},line={suspect.line},endLine={suspect.end_line}"
        click.echo(f"::notice title=dreamcheck (may be false),{place}::{_github_escape(suspect.reason)}")


@click.command("check", cls=options.CliCommand)
@click.argument("files", nargs=-1)
@click.option("--format", "output_format", type=_FORMATS, default="text", help="How to print the findings.")
@click.option("--verbose", "-v", is_flag=True, help="In a terminal, list each finding and not each cause.")
@click.option("--fix", is_flag=True, help="Queue the known fixes for review.")
@click.option("--yes", "-y", is_flag=True, help="With --fix, apply the safe fixes without review.")
@click.option("--deep", is_flag=True, help="Also have a model judge each statement, and similar notes.")
@click.option("--suspects", is_flag=True, help="Also list the statements that may be false, likeliest first.")
@options.backend
@click.option("--since", metavar="REV", help="Report only what has been broken since this revision.")
@click.option("--repo-only", is_flag=True, help="Check only the repo's files, not your own memory.")
@click.option("--urls", is_flag=True, help="Also test links to the hosts in check.url_hosts.")
@click.option("--baseline", metavar="FILE", help="Use this file instead of .dreamcheck-baseline.json.")
@click.option("--no-baseline", is_flag=True, help="Also report the findings in the baseline.")
@click.option("--write-baseline", is_flag=True, help="Record the repo's findings, so that only new ones fail.")
@options.every_project
def check_command(files: tuple[str, ...], output_format: str, everywhere: bool, verbose: bool, **flags: Any) -> int:
    """Check memory and instruction files against the repo.

    With no FILES, checks the project's memory and every client's instruction files. Exits with 1 if there are findings.
    """
    chosen = CheckOptions(**flags)
    is_annotation = output_format in ("sarif", "github")
    if everywhere and (files or is_annotation):
        raise click.UsageError("--all takes no files, and prints text or json.")
    if chosen.backend and not chosen.deep:
        raise click.UsageError("--backend needs --deep.")
    if chosen.yes and not chosen.fix:
        raise click.UsageError("--yes needs --fix.")
    if chosen.write_baseline and (chosen.since or chosen.fix):
        raise click.UsageError("--write-baseline cannot be used with --since or --fix.")
    if options.wants_json() and is_annotation:
        raise click.UsageError(f"Choose --json or --format {output_format}.")
    with working("Checking"):
        checked = [run(directory, files, chosen) for directory in options.directories(everywhere)]
    result = combine_results([one.result for one in checked])
    causes = [cause for one in checked for cause in one.causes] if sys.stdout.isatty() and not verbose else None
    if output_format == "json":
        options.print_json(result)
    elif is_annotation:
        options.print_result(result, _show_sarif if output_format == "sarif" else _show_github_annotations)
    else:
        options.print_result(result, _show_text, causes, chosen.since)
    return int(bool(result.findings))
