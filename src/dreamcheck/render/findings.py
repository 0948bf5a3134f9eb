"""Findings, one to a line, in the form that editors can jump to."""

from pathlib import Path

from dreamcheck.actions.check import CheckResult
from dreamcheck.errors import count
from dreamcheck.render.screen import Screen, one_line, short_path
from dreamcheck.verify.finding import Finding


def finding(screen: Screen, found: Finding, where: str, indent: int = 0) -> None:
    style = "yellow" if found.branch_only else "bold red"
    screen.line(
        (f"{where}:{found.line}: ", "bold"),
        (found.kind, style),
        f" {one_line(found.message)}",
        indent=indent,
        wrap=False,
    )
    if found.rewrite:
        screen.line(("  fix: ", "green"), f"{found.text} → {found.rewrite}", indent=indent, wrap=False)


def report(screen: Screen, result: CheckResult, base: Path) -> None:
    for found in result.findings:
        finding(screen, found, short_path(found.file, base))
    tested = f"{count(result.claims, 'claim')} in {count(result.notes, 'note')}"
    if result.findings:
        screen.line()
        screen.line(f"{count(len(result.findings), 'finding')}; tested {tested}.")
    else:
        screen.line(
            (
                f"No findings; tested {tested}." if result.notes else "No memory or instruction file to check.",
                "green",
            )
        )
