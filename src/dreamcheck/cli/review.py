"""Proposals, and what became of them.

Reviewing in a terminal.

`review`, and the commands that script it.
"""

from pathlib import Path

import click

from dreamcheck.api import review as api_review
from dreamcheck.api.consolidate import ClusterScanResult
from dreamcheck.api.review import Decision, ProposalList, ProposalView, ReviewChoice, Verb, list_proposals
from dreamcheck.changes.proposal import PRUNE, Status
from dreamcheck.cli import options
from dreamcheck.cli.terminal import Activity, Part, Screen
from dreamcheck.notes.fact import Evidence
from dreamcheck.text import count, one_line

_DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))
_DIFF_LINES, _LISTED_LINES = 60, 5
_SPEAKERS = {"user": "you said, in", "error": "a call failed in"}


def _title(proposal: ProposalView) -> list[Part]:
    if proposal.tokens:
        price = f"  {'+' if proposal.tokens > 0 else '-'}≈{abs(proposal.tokens)} tokens"
    else:
        price = "  needs wording" if proposal.needs_wording else "  no token cost"
    return [
        (f"{proposal.id}  ", "cyan"),
        (f"{proposal.kind.replace('_', ' ')}  ", "bold"),
        proposal.name,
        (price if proposal.status in ("pending", "deferred") else f"  {proposal.status}", "dim"),
        ("  safe" if proposal.safe else "", "green"),
    ]


def show_evidence(screen: Screen, item: Evidence, indent: int) -> None:
    screen.line(
        (" ".join(filter(None, (_SPEAKERS.get(item.kind), item.citation, item.at and f"on {item.at[:10]}"))), "dim"),
        indent=indent,
    )
    screen.quote(item.quote.split("\n"), indent)


def _show_sources(screen: Screen, proposal: ProposalView, indent: int, most: int | None) -> None:
    for source in proposal.sources:
        screen.line(f"· {source.title}", (f"  {source.type} {source.date}", "dim"), indent=indent, hang=2)
    if proposal.sources:
        screen.line((f"→ {proposal.target}" if proposal.target else "→ marked as a tension", "dim"), indent=indent)
        lines = (proposal.text or "").split("\n")
        screen.quote(lines[:most], indent)
        if most and (left := len(lines[most:])):
            screen.line((f"… {count(left, 'more line')}: dreamcheck review show {proposal.id}", "dim"), indent=indent)


def show_proposal(screen: Screen, proposal: ProposalView, position: str = "", whole: bool = True) -> None:
    screen.line((position, "dim"), *_title(proposal))
    screen.line(one_line(proposal.reason), indent=2)
    found = (f"{Path(f.file).name}:{f.line}: {f.message}" for f in proposal.findings if len(proposal.findings) > 1)
    for detail in (*proposal.details, *found):
        screen.line(f"· {detail}", indent=2, hang=2)
    _show_sources(screen, proposal, indent=2, most=None if whole else _DIFF_LINES)
    for item in proposal.evidence:
        show_evidence(screen, item, indent=2)
    if proposal.obstacle:
        screen.line((f"⚠ {proposal.obstacle}", "yellow"), indent=2)
    lines = proposal.diff.splitlines()
    screen.line()
    for line in lines if whole else lines[:_DIFF_LINES]:
        screen.line(
            (line, next((style for start, style in _DIFF_STYLES if line.startswith(start)), "")), indent=2, wrap=False
        )
    if not whole and len(lines) > _DIFF_LINES:
        screen.line((f"… {len(lines) - _DIFF_LINES} more lines: dreamcheck review show {proposal.id}", "dim"), indent=2)
    if not lines and proposal.text is not None and not proposal.obstacle and not proposal.sources:
        screen.line(("No edit is known yet. New wording would replace this:", "dim"), indent=2)
        screen.quote(proposal.text.split("\n")[: None if whole else _DIFF_LINES])


def show_proposals(screen: Screen, result: ProposalList, status: str) -> None:
    several = len({proposal.project for proposal in result.proposals}) > 1
    project = ""
    for proposal in result.proposals:
        if several and project != proposal.project:
            project = proposal.project
            screen.line((project, "bold underline"))
        screen.line(*_title(proposal), hang=10)
        screen.line((one_line(proposal.reason), "dim"), indent=10)
        _show_sources(screen, proposal, indent=10, most=_LISTED_LINES)
    if not result.proposals:
        screen.line("Nothing to review." if status == "pending" else f"There is no {status} proposal.")
    elif result.waiting:
        screen.line(f"{count(result.waiting, 'more proposal')} not shown; --limit shows more.")


def _show_decision(screen: Screen, result: Decision) -> None:
    if result.refused:
        screen.line(("Not done: ", "red"), result.refused)
    else:
        undo = f"   undo: dreamcheck undo {result.change}" if result.change else ""
        screen.line((f"{result.status.capitalize()} ", "green"), result.name, (undo, "dim"))


def _show_remaining(screen: Screen, result: ProposalList) -> None:
    screen.line(f"{count(result.waiting, 'proposal')} still waiting." if result.waiting else "Nothing left to review.")


def show_scan(screen: Screen, result: ClusterScanResult) -> None:
    if result.proposals:
        show_proposals(screen, ProposalList(result.proposals, 0, []), "pending")
        screen.line()
    more = f", and {result.waiting} beyond the limit" if result.waiting else ""
    screen.line(
        f"Compared {count(result.facts, 'fact')} by {result.method}: {count(len(result.proposals), 'proposal')}{more}."
    )
    if result.pending:
        screen.line((f"{result.pending} from before: dreamcheck consolidate list --status pending", "dim"))


_CHOICES = {
    "a": ReviewChoice("accept"),
    "r": ReviewChoice("reject"),
    "k": ReviewChoice("reject"),
    "p": ReviewChoice("prune"),
    "o": ReviewChoice("acknowledge"),
    "d": ReviewChoice("defer"),
    "s": ReviewChoice("skip"),
    "q": ReviewChoice("quit"),
}


class TerminalReviewer:
    def __init__(self, activity: Activity | None = None) -> None:
        self._activity = activity
        self._screen = Screen()
        self._shown: ProposalView | None = None

    def ask(self, proposal: ProposalView, number: int, total: int) -> ReviewChoice:
        if self._activity:
            self._activity.stop()
        if proposal != self._shown:
            self._screen.line()
            show_proposal(self._screen, proposal, f"[{number}/{total}] ", whole=False)
            self._screen.line()
            self._shown = proposal
        words = [
            *(["accept"] if (proposal.diff or proposal.obstacle) and not proposal.needs_wording else []),
            *(["edit"] if proposal.text is not None else []),
            "keep them all" if proposal.kind == PRUNE else "reject",
            *(["prune", "type"] if proposal.is_about_a_fact else []),
            *(["ok as it is"] if proposal.findings else []),
            *("defer", "skip", "quit"),
        ]
        question = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
        while True:
            answer = click.prompt(question, default="skip").strip().lower()
            key = next((word[0] for word in words if answer and word.startswith(answer)), None)
            if key in _CHOICES:
                return _CHOICES[key]
            if key == "t":
                return ReviewChoice("reclassify", click.prompt("Its type", type=options.TYPES))
            if key == "e" and (text := self._edited(proposal.text or "")) is not None:
                return ReviewChoice("accept", text)

    def _edited(self, text: str) -> str | None:
        try:
            edited = click.edit(f"{text}\n", extension=".md")
        except click.ClickException as error:
            self._screen.line((f"{error.format_message()}; set EDITOR to an editor that works.", "red"))
            return None
        if edited is None:
            self._screen.line("Nothing was saved, so nothing changed.")
        return edited and edited.rstrip("\n")

    def tell(self, decided: Decision) -> None:
        _show_decision(self._screen, decided)


_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@click.group(invoke_without_command=True)
@options.every_project
@options.shared
@click.pass_context
def review(context: click.Context, everywhere: bool) -> None:
    """Accept or reject pending proposals.

    Each comes with its evidence, its diff and its token cost. Outside a terminal this lists them.
    """
    if context.invoked_subcommand:
        if everywhere and context.invoked_subcommand != "list":
            raise click.UsageError(
                "--all goes with `review` and `review list`; decide a proposal in its own project, with -C."
            )
        return
    if not options.is_interactive():
        context.invoke(list_, everywhere=everywhere)
        return

    result = api_review.review(options.directories(everywhere), TerminalReviewer())
    options.show(result, lambda screen: _show_remaining(screen, result), result.notices)


@review.command("list")
@click.option(
    "--status",
    type=click.Choice(["pending", "deferred", "accepted", "rejected", "acknowledged", "closed", "expired"]),
    default="pending",
    help="Which proposals.",
)
@click.option("--limit", type=click.IntRange(1), help="How many; by default the seven most valuable.")
@options.every_project
@options.shared
@click.pass_context
def list_(context: click.Context, status: "Status", limit: int | None, everywhere: bool) -> None:
    """List proposals, the most valuable first."""

    everywhere = everywhere or bool(context.parent and context.parent.params.get("everywhere"))
    result = list_proposals(options.directories(everywhere), status, limit)
    options.show(result, lambda screen: show_proposals(screen, result, status), result.notices)


@review.command()
@click.argument("id")
@options.shared
def show(id: str) -> None:
    """Show one proposal with its evidence and diff."""

    result = api_review.show(options.directory(), id)
    options.show(result, lambda screen: show_proposal(screen, result))


def decide(verb: "Verb", ids: tuple[str, ...], content: str | None = None) -> int:

    result = api_review.decide(options.directory(), verb, list(ids), content)

    def draw(screen: "Screen") -> None:
        for decided in result.proposals:
            _show_decision(screen, decided)

    options.show(result, draw, result.notices)
    return int(any(decided.refused for decided in result.proposals))


@review.command()
@_ids
@click.option("--content", help="Your own text for the fact, or for a line of instructions; empty removes the line.")
@options.shared
def accept(ids: tuple[str, ...], content: str | None) -> int:
    """Apply proposals, also ones that you had rejected."""
    return decide("accept", ids, content)


@review.command()
@_ids
@options.shared
def reject(ids: tuple[str, ...]) -> int:
    """Turn proposals down for good. For a prune, keep them all."""
    return decide("reject", ids)


@review.command()
@_ids
@options.shared
def defer(ids: tuple[str, ...]) -> int:
    """Put proposals off, by default for a week."""
    return decide("defer", ids)


@review.command()
@click.argument("id")
@click.option("--content", required=True, help="The new text.")
@options.shared
def edit(id: str, content: str) -> int:
    """Accept a proposal in your own words."""
    return decide("accept", (id,), content)


@review.command()
@_ids
@options.shared
def prune(ids: tuple[str, ...]) -> int:
    """Archive the facts that these findings are about."""
    return decide("prune", ids)


@review.command()
@_ids
@click.option("--type", "kind", type=options.TYPES, required=True, help="The new type.")
@options.shared
def reclassify(ids: tuple[str, ...], kind: str) -> int:
    """Give their facts another type."""
    return decide("reclassify", ids, kind)


@review.command()
@_ids
@options.shared
def acknowledge(ids: tuple[str, ...]) -> int:
    """Leave findings as they are, and hear no more until an edit."""
    return decide("acknowledge", ids)
