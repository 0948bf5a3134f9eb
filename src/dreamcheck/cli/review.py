"""The `review` commands: showing proposals, and taking the user's decision on each."""

from pathlib import Path

import click

from dreamcheck.api import review
from dreamcheck.api.review import Decision, ProposalList, ProposalView, ReviewChoice, Verb
from dreamcheck.changes.proposal import PRUNE, Status
from dreamcheck.cli import options
from dreamcheck.cli.terminal import Activity, Part, Screen
from dreamcheck.notes.fact import Evidence
from dreamcheck.text import count, one_line

_DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))
_MAX_PROMPT_LINES = 60
_MAX_LISTED_LINES = 5
_SPEAKERS = {"user": "you said, in", "error": "a call failed in"}
_CHOICES = {
    "a": ReviewChoice("accept"),
    "r": ReviewChoice("reject"),
    "k": ReviewChoice("reject"),  # "keep them all" rejects a proposal to prune.
    "p": ReviewChoice("prune"),
    "o": ReviewChoice("acknowledge"),  # "ok as it is"
    "d": ReviewChoice("defer"),
    "s": ReviewChoice("skip"),
    "q": ReviewChoice("quit"),
}
_STATUSES = click.Choice(["pending", "deferred", "accepted", "rejected", "acknowledged", "closed", "expired"])
_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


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
    source = filter(None, (_SPEAKERS.get(item.kind), item.citation, item.at and f"on {item.at[:10]}"))
    screen.line((" ".join(source), "dim"), indent=indent)
    screen.quote(item.quote.split("\n"), indent)


def _show_rest_hint(screen: Screen, proposal: ProposalView, lines: list[str], limit: int | None, indent: int) -> None:
    if limit and len(lines) > limit:
        rest = count(len(lines) - limit, "more line")
        screen.line((f"… {rest}: dreamcheck review show {proposal.id}", "dim"), indent=indent)


def _show_sources(screen: Screen, proposal: ProposalView, indent: int, limit: int | None) -> None:
    if not proposal.sources:
        return
    for source in proposal.sources:
        screen.line(f"· {source.title}", (f"  {source.type} {source.date}", "dim"), indent=indent, hang=2)
    screen.line((f"→ {proposal.target or 'marked as a tension'}", "dim"), indent=indent)
    lines = (proposal.text or "").split("\n")
    screen.quote(lines[:limit], indent)
    _show_rest_hint(screen, proposal, lines, limit, indent)


def _show_proposal(screen: Screen, proposal: ProposalView, position: str = "", limit: int | None = None) -> None:
    """Prints a proposal with its evidence, and up to `limit` lines of its text and its diff."""
    screen.line((position, "dim"), *_title(proposal))
    screen.line(one_line(proposal.reason), indent=2)
    details = list(proposal.details)
    if len(proposal.findings) > 1:
        details += [f"{Path(finding.file).name}:{finding.line}: {finding.message}" for finding in proposal.findings]
    for detail in details:
        screen.line(f"· {detail}", indent=2, hang=2)
    _show_sources(screen, proposal, indent=2, limit=limit)
    for item in proposal.evidence:
        show_evidence(screen, item, indent=2)
    if proposal.obstacle:
        screen.line((f"⚠ {proposal.obstacle}", "yellow"), indent=2)
    screen.line()
    lines = proposal.diff.splitlines()
    for line in lines[:limit]:
        style = next((style for start, style in _DIFF_STYLES if line.startswith(start)), "")
        screen.line((line, style), indent=2, wrap=False)
    _show_rest_hint(screen, proposal, lines, limit, indent=2)
    if not lines and proposal.text is not None and not proposal.obstacle and not proposal.sources:
        screen.line(("No edit is known yet. New wording would replace this:", "dim"), indent=2)
        screen.quote(proposal.text.split("\n")[:limit])


def show_proposals(screen: Screen, result: ProposalList, status: str) -> None:
    several = len({proposal.project for proposal in result.proposals}) > 1
    project = ""
    for proposal in result.proposals:
        if several and project != proposal.project:
            project = proposal.project
            screen.line((project, "bold underline"))
        screen.line(*_title(proposal), hang=10)
        screen.line((one_line(proposal.reason), "dim"), indent=10)
        _show_sources(screen, proposal, indent=10, limit=_MAX_LISTED_LINES)
    if not result.proposals:
        screen.line("Nothing to review." if status == "pending" else f"There is no {status} proposal.")
    elif result.waiting:
        screen.line(f"{count(result.waiting, 'more proposal')} not shown; --limit shows more.")


def _show_decisions(screen: Screen, decisions: list[Decision]) -> None:
    for decision in decisions:
        if decision.refused:
            screen.line(("Not done: ", "red"), decision.refused)
        else:
            undo = f"   undo: dreamcheck undo {decision.change}" if decision.change else ""
            screen.line((f"{decision.status.capitalize()} ", "green"), f"{decision.id}  {decision.name}", (undo, "dim"))


def _show_remaining(screen: Screen, result: ProposalList) -> None:
    screen.line(f"{count(result.waiting, 'proposal')} still waiting." if result.waiting else "Nothing left to review.")


def _offered_answers(proposal: ProposalView) -> list[str]:
    """Returns the answers that apply to a proposal. The first letter of each is its key."""
    answers = []
    if (proposal.diff or proposal.obstacle) and not proposal.needs_wording:
        answers.append("accept")
    if proposal.text is not None:
        answers.append("edit")
    answers.append("keep them all" if proposal.kind == PRUNE else "reject")
    if proposal.is_about_a_fact:
        answers += ["prune", "type"]
    if proposal.findings:
        answers.append("ok as it is")
    return [*answers, "defer", "skip", "quit"]


class TerminalReviewer:
    """Shows each proposal in the terminal, and asks the user what to do with it."""

    def __init__(self, activity: Activity | None = None) -> None:
        self._activity = activity
        self._screen = Screen()
        self._last_shown: ProposalView | None = None

    def ask(self, proposal: ProposalView, number: int, total: int) -> ReviewChoice:
        if self._activity:
            self._activity.stop()
        if proposal != self._last_shown:
            self._screen.line()
            _show_proposal(self._screen, proposal, f"[{number}/{total}] ", _MAX_PROMPT_LINES)
            self._screen.line()
            self._last_shown = proposal
        words = _offered_answers(proposal)
        question = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
        while True:
            answer = click.prompt(question, default="skip").strip().lower()
            key = next((word[0] for word in words if answer and word.startswith(answer)), None)
            if key in _CHOICES:
                return _CHOICES[key]
            if key == "t":
                return ReviewChoice("reclassify", click.prompt("New type", type=options.TYPES))
            if key == "e":
                text = self._open_editor(proposal.text or "")
                if text is not None:
                    return ReviewChoice("accept", text)

    def _open_editor(self, text: str) -> str | None:
        try:
            edited = click.edit(f"{text}\n", extension=".md")
        except click.ClickException as error:
            self._screen.line((f"{error.format_message()}; set EDITOR to an editor that works.", "red"))
            return None
        if edited is None:
            self._screen.line("Nothing was saved, so nothing changed.")
        return edited and edited.rstrip("\n")

    def tell(self, decided: Decision) -> None:
        _show_decisions(self._screen, [decided])


def decide(verb: Verb, ids: tuple[str, ...], content: str | None = None) -> int:
    """Applies one decision to these proposals, prints the outcomes, and returns 1 if any was refused."""
    result = review.decide(options.directory(), verb, list(ids), content)
    options.print_result(result.proposals, _show_decisions, as_json=result, notices=result.notices)
    return int(any(decision.refused for decision in result.proposals))


@click.group("review", cls=options.CliGroup)
@options.every_project
@click.pass_context
def review_command(context: click.Context, everywhere: bool) -> None:
    """Accept or reject pending proposals.

    Each comes with its evidence, its diff and its token cost. Outside a terminal this lists them.
    """
    if context.invoked_subcommand:
        if everywhere and context.invoked_subcommand != "list":
            raise click.UsageError("--all works only with `review` and `review list`; choose a project with -C.")
    elif options.is_interactive():
        options.print_result(review.review(options.directories(everywhere), TerminalReviewer()), _show_remaining)
    else:
        context.invoke(list_command, everywhere=everywhere)


@review_command.command("list")
@click.option("--status", type=_STATUSES, default="pending", help="Only proposals with this status.")
@click.option("--limit", type=click.IntRange(1), help="Maximum number of proposals. [default: review.limit]")
@options.every_project
@click.pass_context
def list_command(context: click.Context, status: Status, limit: int | None, everywhere: bool) -> None:
    """List proposals, the most valuable first."""
    everywhere = everywhere or bool(context.parent and context.parent.params.get("everywhere"))
    result = review.list_proposals(options.directories(everywhere), status, limit)
    options.print_result(result, show_proposals, status)


@review_command.command()
@click.argument("id")
def show(id: str) -> None:
    """Show one proposal with its evidence and diff."""
    options.print_result(review.show(options.directory(), id), _show_proposal)


@review_command.command()
@_ids
@click.option("--content", help="Your own text in place of what `review show` gives; empty removes a statement.")
def accept(ids: tuple[str, ...], content: str | None) -> int:
    """Apply proposals, even ones that you rejected before."""
    return decide("accept", ids, content)


@review_command.command()
@_ids
def reject(ids: tuple[str, ...]) -> int:
    """Reject proposals, so that they are not offered again.

    Rejecting a proposal to prune facts keeps all of them.
    """
    return decide("reject", ids)


@review_command.command()
@_ids
def defer(ids: tuple[str, ...]) -> int:
    """Postpone proposals, by default for a week."""
    return decide("defer", ids)


@review_command.command()
@click.argument("id")
@click.option("--content", required=True, help="The new text for the false statement, or else for the fact or line.")
def edit(id: str, content: str) -> int:
    """Accept a proposal in your own words."""
    return decide("accept", (id,), content)


@review_command.command()
@_ids
def prune(ids: tuple[str, ...]) -> int:
    """Archive the facts that these findings are about."""
    return decide("prune", ids)


@review_command.command()
@_ids
@click.option("--type", "kind", type=options.TYPES, required=True, help="The new type.")
def reclassify(ids: tuple[str, ...], kind: str) -> int:
    """Change the type of the facts in these proposals."""
    return decide("reclassify", ids, kind)


@review_command.command()
@_ids
def acknowledge(ids: tuple[str, ...]) -> int:
    """Hide findings until their note is edited."""
    return decide("acknowledge", ids)
