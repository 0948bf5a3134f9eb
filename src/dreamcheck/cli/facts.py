"""One fact: its account, and what was just done to it.

Commands that gather, or make one change.
"""

from pathlib import Path

import click

from dreamcheck.api import facts
from dreamcheck.api.facts import FactDetails, Forgotten, Remembered
from dreamcheck.cli import check, log, options, review
from dreamcheck.cli.terminal import Screen
from dreamcheck.paths import short_path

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


def _show_remembered(screen: Screen, result: Remembered) -> None:
    screen.line(
        ("Remembered ", "green"),
        (result.name, "bold"),
        f" ({result.type}), " if result.scope == "project-local" else f" ({result.type}, {result.scope}), ",
        _verdict(result.verdict, result.checked_by),
    )
    for name in result.supersedes:
        screen.line(f"It replaces {name}, which is now archived.")
    screen.line((f"{short_path(result.file)}   undo: dreamcheck undo {result.change}", "dim"), wrap=False)


def _show_forgotten(screen: Screen, result: Forgotten) -> None:
    screen.line(("Archived ", "green"), (result.name, "bold"), "; it will not be learned again.")
    screen.line((f"{short_path(result.archived_as)}   undo: dreamcheck undo {result.change}", "dim"), wrap=False)


def _show_fact(screen: Screen, fact: FactDetails) -> None:
    screen.line((fact.name, "bold"), f"  {fact.type}", ("  " + short_path(fact.file), "dim"), wrap=False)
    screen.quote(fact.text.split("\n"))
    screen.line()
    if fact.archived:
        screen.row("ARCHIVED", f"superseded by {fact.superseded_by}" if fact.superseded_by else "no session loads it")
    screen.row("VERDICT", _verdict(fact.verdict, fact.checked_by))
    screen.row("ORIGIN", f"written {fact.written[:10]}", f", from session {fact.session_id}" if fact.session_id else "")
    if fact.last_read:
        screen.row("READ", f"last by a session on {fact.last_read[:10]}")
    screen.row("EVIDENCE", "" if fact.evidence else "none recorded")
    for item in fact.evidence:
        review.show_evidence(screen, item, indent=4)
    holding = list(dict.fromkeys(claim.text for claim in fact.claims if claim.holds))
    screen.row(
        "CHECKS",
        f"✓ {', '.join(holding)}" if holding else "" if fact.findings else "it makes no claim that code can test",
    )
    for found in fact.findings:
        check.show_finding(screen, found, Path(found.file).name, indent=4)
    screen.row("HISTORY", "" if fact.history else "dreamcheck has not changed it")
    for change in fact.history:
        log.show_change(screen, change, indent=4)


@click.command()
@click.argument("text")
@click.option("--type", "kind", type=options.TYPES, help="Else judged from the wording.")
@click.option("--name", help="The file's name, without .md.")
@click.option("--description", help="The cue in the index: when should a session open this?")
@click.option(
    "--cite", multiple=True, metavar="PATH:LINES", help="Lines that support it, from the repo's root. May be repeated."
)
@click.option("--unverified", is_flag=True, help="Keep it without vouching for it, and mark it so.")
@click.option(
    "--scope",
    type=click.Choice(["project-local", "stack-general", "user-global"]),
    default="project-local",
    help="Where it applies.",
)
@options.stacks
@click.option("--journey", help="The line of work that it belongs to.")
@click.option("--layer", type=options.LAYERS, help="Its layer of identity.")
@options.shared
def remember(
    text: str,
    kind: str | None,
    name: str | None,
    description: str | None,
    cite: tuple[str, ...],
    unverified: bool,
    scope: str,
    stacks: tuple[str, ...],
    journey: str | None,
    layer: str | None,
) -> None:
    """Check one fact and store it.

    You vouch for TEXT. It is refused if the repo shows it to be false, or if it is known already.
    """

    result = facts.remember(
        text,
        type=kind,
        name=name,
        description=description,
        cite=cite,
        unverified=unverified,
        scope=scope,
        stacks=stacks,
        journey=journey,
        layer=layer,
        directory=options.directory(),
    )
    options.show(result, lambda screen: _show_remembered(screen, result), result.notices)


@click.command()
@click.argument("name")
@options.shared
def forget(name: str) -> None:
    """Archive one fact, and do not learn it again."""

    result = facts.forget(options.directory(), name)
    options.show(result, lambda screen: _show_forgotten(screen, result), result.notices)


@click.command()
@click.argument("name")
@options.shared
def why(name: str) -> None:
    """Show a fact's origin, evidence, checks and history.

    Finds archived facts too.
    """

    result = facts.why(options.directory(), name)
    options.show(result, lambda screen: _show_fact(screen, result), result.notices)
