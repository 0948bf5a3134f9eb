"""One fact: its account, and what was just done to it."""

from pathlib import Path

from dreamcheck.actions.forget import Forgotten
from dreamcheck.actions.remember import Remembered
from dreamcheck.actions.why import Account
from dreamcheck.render import findings, history, proposals
from dreamcheck.render.screen import Screen, short_path

_CHECKERS = {
    "code": "confirmed by code, which tested the whole statement",
    "user": "confirmed by you",
    "model": "confirmed by a model, which judged that the quotes support it",
}
_VERDICTS = {
    "changed": ("changed: its evidence was edited since", "yellow"),
    "stale": ("stale: one of its claims is false", "red"),
    "unverified": ("unverified: nobody has confirmed it", "yellow"),
}


def _verdict(verdict: str, checked_by: str | None) -> tuple[str, str]:
    return _VERDICTS.get(verdict) or (_CHECKERS.get(checked_by or "", "confirmed"), "green")


def remembered(screen: Screen, result: Remembered) -> None:
    screen.line(
        ("Remembered ", "green"),
        (result.name, "bold"),
        f" ({result.type}), " if result.scope == "project-local" else f" ({result.type}, {result.scope}), ",
        _verdict(result.verdict, result.checked_by),
    )
    for name in result.supersedes:
        screen.line(f"It replaces {name}, which is now archived.")
    screen.line((f"{short_path(result.file)}   undo: dreamcheck undo {result.change}", "dim"), wrap=False)


def forgotten(screen: Screen, result: Forgotten) -> None:
    screen.line(("Archived ", "green"), (result.name, "bold"), "; it will not be learned again.")
    screen.line((f"{short_path(result.archived_as)}   undo: dreamcheck undo {result.change}", "dim"), wrap=False)


def account(screen: Screen, fact: Account) -> None:
    screen.line((fact.name, "bold"), f"  {fact.type}", ("  " + short_path(fact.file), "dim"), wrap=False)
    screen.quote(fact.text.split("\n"))
    screen.line()
    if fact.archived:
        screen.row("ARCHIVED", f"superseded by {fact.superseded_by}" if fact.superseded_by else "no session loads it")
    screen.row("VERDICT", _verdict(fact.verdict, fact.checked_by))
    screen.row(
        "ORIGIN",
        f"written {fact.written[:10]}",
        f", from session {fact.session_id}" if fact.session_id else "",
    )
    if fact.last_read:
        screen.row("READ", f"last by a session on {fact.last_read[:10]}")
    screen.row("EVIDENCE", "" if fact.evidence else "none recorded")
    for item in fact.evidence:
        proposals.evidence(screen, item, indent=4)
    holding = list(dict.fromkeys(claim.text for claim in fact.claims if claim.holds))
    screen.row(
        "CHECKS",
        f"✓ {', '.join(holding)}" if holding else "" if fact.findings else "it makes no claim that code can test",
    )
    for found in fact.findings:
        findings.finding(screen, found, Path(found.file).name, indent=4)
    screen.row("HISTORY", "" if fact.history else "dreamcheck has not changed it")
    for change in fact.history:
        history.change(screen, change, indent=4)
