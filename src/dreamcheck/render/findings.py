"""Findings as a linter shows them, with a place that editors can jump to."""

from pathlib import Path

from rich.cells import cell_len

from dreamcheck.actions.check import CheckResult
from dreamcheck.errors import count
from dreamcheck.render.screen import Part, Screen, one_line, short_path
from dreamcheck.verify.finding import Finding

_MENDED_BY_CODE = ("orphaned_memory", "broken_index", "secret")
_EXCERPT = 96  # Characters of a long line that are shown.


def _is_fixable(found: Finding) -> bool:
    return not found.branch_only and (bool(found.rewrite) or found.kind in _MENDED_BY_CODE)


def finding(screen: Screen, found: Finding, where: str, indent: int = 0) -> None:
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


def report(screen: Screen, result: CheckResult, base: Path) -> None:
    for found in result.findings:
        finding(screen, found, short_path(found.file, base))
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
