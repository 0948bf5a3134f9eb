"""Prints proposals, and what became of them."""

from pathlib import Path

from dreamcheck.api.review import Decision, ProposalList, ProposalView
from dreamcheck.changes.proposal import OPEN
from dreamcheck.cli.terminal import Part, Screen
from dreamcheck.notes.fact import Evidence
from dreamcheck.text import count, one_line

_DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))
_MAX_LISTED_LINES = 5
_SPEAKERS = {"user": "you said, in", "error": "a call failed in", "call": "a call in", "agent": "the agent said, in"}


def price(tokens: int) -> str:
    return f"{'+' if tokens > 0 else '-'}≈{abs(tokens):,} tokens"


def _title(proposal: ProposalView) -> list[Part]:
    cost = price(proposal.tokens) if proposal.tokens else "needs wording" if proposal.needs_wording else "no token cost"
    return [
        (f"{proposal.id}  ", "cyan"),
        (f"{proposal.kind.replace('_', ' ')}  ", "bold"),
        proposal.name,
        (f"  {cost if proposal.status in OPEN else proposal.status}", "dim"),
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


def show_grounds(screen: Screen, proposal: ProposalView, limit: int | None) -> None:
    """Prints why a change is proposed: its reason, up to `limit` details, its sources and its evidence."""
    screen.line(one_line(proposal.reason), indent=2)
    details = list(proposal.details)
    if len(proposal.findings) > 1 and not limit:
        details += [f"{Path(finding.file).name}:{finding.line}: {finding.message}" for finding in proposal.findings]
    for detail in details[:limit]:
        screen.line(f"· {detail}", indent=2, hang=2)
    _show_rest_hint(screen, proposal, details, limit, indent=2)
    _show_sources(screen, proposal, indent=2, limit=limit)
    for item in proposal.evidence:
        show_evidence(screen, item, indent=2)
    if proposal.obstacle:
        screen.line((f"⚠ {proposal.obstacle}", "yellow"), indent=2)


def show_proposal(screen: Screen, proposal: ProposalView) -> None:
    screen.line(*_title(proposal))
    show_grounds(screen, proposal, None)
    screen.line()
    for line in proposal.diff.splitlines():
        style = next((style for start, style in _DIFF_STYLES if line.startswith(start)), "")
        screen.line((line, style), indent=2, wrap=False)
    if not proposal.diff and proposal.text is not None and not proposal.obstacle and not proposal.sources:
        screen.line(("No edit is known yet. New wording would replace this:", "dim"), indent=2)
        screen.quote(proposal.text.split("\n"))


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


def show_decisions(screen: Screen, decisions: list[Decision], limit: int = 10) -> None:
    """Prints each refusal, and the rest one by one if they are few."""
    done = [decision for decision in decisions if not decision.refused]
    for decision in decisions:
        if decision.refused:
            screen.line(("Not done: ", "red"), decision.refused)
        elif len(done) <= limit:
            undo = f"   undo: dreamcheck undo {decision.change}" if decision.change else ""
            verb = "Edited" if decision.change and decision.status != "accepted" else decision.status.capitalize()
            screen.line((f"{verb} ", "green"), f"{decision.id}  {decision.name}", (undo, "dim"))
    if len(done) > limit:
        screen.line((f"{done[0].status.capitalize()} ", "green"), count(len(done), "proposal"))
