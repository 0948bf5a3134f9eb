"""The commands for facts: `list`, `remember`, `forget` and `why`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from dreamcheck import triggers
from dreamcheck.api import facts
from dreamcheck.api.facts import FactDetails, FactList, Forgotten, Remembered
from dreamcheck.cli import options
from dreamcheck.cli.terminal import STATE_STYLES, Screen, fitted, working
from dreamcheck.paths import short_path
from dreamcheck.text import count
from dreamcheck.verify.tally import describe

_SCOPES = click.Choice(["project-local", "stack-general", "user-global"])
_CONFIRMED_BY = {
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
    return _VERDICTS.get(verdict) or (_CONFIRMED_BY.get(checked_by or "", "confirmed"), "green")


def _show_remembered(screen: Screen, result: Remembered) -> None:
    labels = result.type if result.scope == "project-local" else f"{result.type}, {result.scope}"
    verdict = _verdict(result.verdict, result.checked_by)
    screen.line(("Remembered ", "green"), (result.name, "bold"), f" ({labels}), ", verdict)
    if result.guard:
        screen.line("It is a guard, in this project on this machine, until you forget the fact.")
    for name in result.supersedes:
        screen.line(f"It replaces {name}, which is now archived.")
    screen.line((f"{short_path(result.file)}   undo: dreamcheck undo {result.change}", "dim"), wrap=False)


def _show_forgotten(screen: Screen, result: Forgotten) -> None:
    screen.line(("Archived ", "green"), (result.name, "bold"), "; it will not be learned again.")
    screen.line((f"{short_path(result.archived_as)}   undo: dreamcheck undo {result.change}", "dim"), wrap=False)


def _show_fact(screen: Screen, fact: FactDetails) -> None:
    # These load other features, which JSON output and this module's other commands do not need.
    from dreamcheck.cli import check, log, proposals

    screen.line((fact.name, "bold"), f"  {fact.type}", ("  " + short_path(fact.file), "dim"), wrap=False)
    screen.quote(fact.text.split("\n"))
    screen.line()
    if fact.archived:
        screen.row("ARCHIVED", f"superseded by {fact.superseded_by}" if fact.superseded_by else "no session loads it")
    stale = (f"stale: {describe(len(fact.false_statements), fact.statements)}", "red")
    screen.row("VERDICT", stale if fact.false_statements else _verdict(fact.verdict, fact.checked_by))
    screen.quote(fact.false_statements, 4)
    screen.row("ORIGIN", f"written {fact.written[:10]}", f", from session {fact.session_id}" if fact.session_id else "")
    if fact.last_read:
        screen.row("READ", f"last by a session on {fact.last_read[:10]}")
    before = triggers.describe({triggers.COMMAND: fact.before_command, triggers.EDIT: fact.before_edit})
    guarded = triggers.describe(fact.guard)
    if guarded and not fact.archived:
        screen.row("GUARD", f"you are asked before {guarded}; it has fired {count(fact.guard_fired, 'time')}")
    if before not in ("", guarded):
        screen.row("REMINDS", f"the agent before {before}")
    if fact.delivered:
        screen.row("GIVEN", f"{count(fact.delivered, 'time')} to an agent by a hook")
    screen.row("EVIDENCE", "" if fact.evidence else "none recorded")
    for item in fact.evidence:
        proposals.show_evidence(screen, item, indent=4)
    holding = list(dict.fromkeys(claim.text for claim in fact.claims if claim.holds))
    if holding:
        screen.row("CHECKS", f"✓ {', '.join(holding)}")
    else:
        screen.row("CHECKS", "" if fact.findings else "it makes no claim that code can test")
    for finding in fact.findings:
        check.show_finding(screen, finding, Path(finding.file).name, indent=4)
    screen.row("HISTORY", "" if fact.history else "dreamcheck has not changed it")
    for change in fact.history:
        log.show_change(screen, change, indent=4)


def _show_facts(screen: Screen, result: FactList) -> None:
    if not result.facts:
        screen.line('No facts yet. `dreamcheck remember "TEXT"` stores one, and `dreamcheck dream` proposes some.')
        return
    width = min(max(len(fact.name) for fact in result.facts), 36)
    for fact in result.facts:
        counts = fact.counts
        # A name is never cut, since `why` and `forget` take it.
        name = f"{fact.name.ljust(width)}  "
        share = f"{getattr(counts, fact.state)}/{counts.statements} " if counts.statements else ""
        state = f"{share}{fact.state}".ljust(16) + " "
        problems = "".join(f"{kind} · " for kind in counts.problems)
        about = fitted(problems + fact.description, screen.width - len(name) - len(state))
        screen.line((state, STATE_STYLES.get(fact.state, "dim")), name, (about, "dim"), wrap=False)
    states = ", ".join(f"{n:,} {state}" for state, n in Counter(fact.state for fact in result.facts).items())
    screen.line()
    screen.line(f"{count(len(result.facts), 'fact')}, by their worst statement: {states}.")
    screen.line(("`dreamcheck why NAME` shows one.", "dim"))


@click.command("list", cls=options.CliCommand)
@options.in_project
def list_command() -> None:
    """List the facts, each with its state."""
    with working("Checking"):
        result = facts.list_facts(options.directory())
    options.print_result(result, _show_facts)


@click.command(cls=options.CliCommand)
@click.argument("text")
@click.option("--type", type=options.TYPES, help="The type of fact. By default it is inferred from the text.")
@click.option("--name", help="The file's name, without .md.")
@click.option("--description", help="Its line in the index, which tells a session when to read it.")
@click.option(
    "--cite", multiple=True, metavar="PATH:LINES", help="Lines that support it, from the repo's root. May be repeated."
)
@click.option("--unverified", is_flag=True, help="Store it as unverified instead of confirmed by you.")
@click.option("--scope", type=_SCOPES, default="project-local", help="Where it applies.")
@options.stacks
@click.option("--journey", help="The named line of work that it belongs to.")
@click.option("--layer", type=options.LAYERS, help="Its identity layer.")
@click.option(
    "--before-command", multiple=True, metavar="COMMAND", help="Remind the agent before it runs this. May be repeated."
)
@click.option(
    "--before-edit", multiple=True, metavar="GLOB", help="Remind the agent before it edits these. May be repeated."
)
@click.option("--guard", is_flag=True, help="Have the client ask you each time, instead of reminding the agent once.")
def remember(text: str, **fields: Any) -> None:
    """Check one fact and store it.

    TEXT is stored as confirmed by you. It is refused if the repo shows it to be false, or if it is already known.
    """
    result = facts.remember(text, directory=options.directory(), **fields)
    options.print_result(result, _show_remembered)


@click.command(cls=options.CliCommand)
@click.argument("name")
def forget(name: str) -> None:
    """Archive one fact, and do not learn it again."""
    options.print_result(facts.forget(options.directory(), name), _show_forgotten)


@click.command(cls=options.CliCommand)
@click.argument("name")
def why(name: str) -> None:
    """Show a fact's origin, evidence, checks and history.

    Finds archived facts too.
    """
    options.print_result(facts.why(options.directory(), name), _show_fact)
