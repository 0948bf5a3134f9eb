"""Proposals, and what became of them."""

from pathlib import Path

from dreamcheck.actions.consolidate import Scanned
from dreamcheck.actions.review import Decided, Listing, Shown
from dreamcheck.errors import count
from dreamcheck.notes.fact import Evidence
from dreamcheck.render.screen import Part, Screen, one_line

_DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))
_DIFF_LINES, _LISTED_LINES = 60, 5
_SPEAKERS = {"user": "you said, in", "error": "a call failed in"}


def _title(proposal: Shown) -> list[Part]:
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


def evidence(screen: Screen, item: Evidence, indent: int) -> None:
    screen.line(
        (
            " ".join(filter(None, (_SPEAKERS.get(item.kind), item.citation, item.at and f"on {item.at[:10]}"))),
            "dim",
        ),
        indent=indent,
    )
    screen.quote(item.quote.split("\n"), indent)


def consolidation(screen: Screen, proposal: Shown, indent: int, most: int | None) -> None:
    for source in proposal.sources:
        screen.line(f"· {source.title}", (f"  {source.type} {source.date}", "dim"), indent=indent, hang=2)
    if proposal.sources:
        screen.line((f"→ {proposal.target}" if proposal.target else "→ marked as a tension", "dim"), indent=indent)
        lines = (proposal.text or "").split("\n")
        screen.quote(lines[:most], indent)
        if most and (left := len(lines[most:])):
            screen.line((f"… {count(left, 'more line')}: dreamcheck review show {proposal.id}", "dim"), indent=indent)


def in_full(screen: Screen, proposal: Shown, position: str = "", whole: bool = True) -> None:
    screen.line((position, "dim"), *_title(proposal))
    screen.line(one_line(proposal.reason), indent=2)
    found = (f"{Path(f.file).name}:{f.line}: {f.message}" for f in proposal.findings if len(proposal.findings) > 1)
    for detail in (*proposal.details, *found):
        screen.line(f"· {detail}", indent=2, hang=2)
    consolidation(screen, proposal, indent=2, most=None if whole else _DIFF_LINES)
    for item in proposal.evidence:
        evidence(screen, item, indent=2)
    if proposal.obstacle:
        screen.line((f"⚠ {proposal.obstacle}", "yellow"), indent=2)
    lines = proposal.diff.splitlines()
    screen.line()
    for line in lines if whole else lines[:_DIFF_LINES]:
        screen.line(
            (line, next((style for start, style in _DIFF_STYLES if line.startswith(start)), "")),
            indent=2,
            wrap=False,
        )
    if not whole and len(lines) > _DIFF_LINES:
        screen.line(
            (f"… {len(lines) - _DIFF_LINES} more lines: dreamcheck review show {proposal.id}", "dim"),
            indent=2,
        )
    if not lines and proposal.text is not None and not proposal.obstacle and not proposal.sources:
        screen.line(("No edit is known yet. New wording would replace this:", "dim"), indent=2)
        screen.quote(proposal.text.split("\n")[: None if whole else _DIFF_LINES])


def listing(screen: Screen, result: Listing, status: str) -> None:
    several = len({proposal.project for proposal in result.proposals}) > 1
    project = ""
    for proposal in result.proposals:
        if several and project != proposal.project:
            project = proposal.project
            screen.line((project, "bold underline"))
        screen.line(*_title(proposal), hang=10)
        screen.line((one_line(proposal.reason), "dim"), indent=10)
        consolidation(screen, proposal, indent=10, most=_LISTED_LINES)
    if not result.proposals:
        screen.line("Nothing to review." if status == "pending" else f"There is no {status} proposal.")
    elif result.waiting:
        screen.line(f"{count(result.waiting, 'more proposal')} not shown; --limit shows more.")


def decided(screen: Screen, result: Decided) -> None:
    if result.refused:
        screen.line(("Not done: ", "red"), result.refused)
    else:
        undo = f"   undo: dreamcheck undo {result.change}" if result.change else ""
        screen.line((f"{result.status.capitalize()} ", "green"), result.name, (undo, "dim"))


def remaining(screen: Screen, result: Listing) -> None:
    screen.line(f"{count(result.waiting, 'proposal')} still waiting." if result.waiting else "Nothing left to review.")


def scanned(screen: Screen, result: Scanned) -> None:
    if result.proposals:
        listing(screen, Listing(result.proposals, 0, []), "pending")
        screen.line()
    more = f", and {result.waiting} beyond the limit" if result.waiting else ""
    screen.line(
        f"Compared {count(result.facts, 'fact')} by {result.method}: {count(len(result.proposals), 'proposal')}{more}."
    )
    if result.pending:
        screen.line((f"{result.pending} from before: dreamcheck consolidate list --status pending", "dim"))
