"""Past sessions, the weekly brief, and what a purge erases.

Commands about past sessions.
"""

import click

from dreamcheck.api import sessions as api_sessions
from dreamcheck.api.sessions import Brief, BriefItem, Pinned, SessionDetails, SessionList, list_sessions
from dreamcheck.cli import options, recall
from dreamcheck.cli.terminal import Screen, minute, working
from dreamcheck.history.takeaways import Takeaway
from dreamcheck.text import count, one_line

_SECTIONS = {
    "decision": "DECISIONS",
    "trade_off": "TRADE-OFFS",
    "constraint": "CONSTRAINTS",
    "dead_end": "DEAD ENDS",
    "open_question": "OPEN",
}
_SPEAKERS = {"user": "you", "agent": "the agent", "model": "a model's summary"}
_LISTED = 7


def _show_sessions(screen: Screen, result: SessionList) -> None:
    if not result.sessions:
        screen.line("This project has no session on record.")
        return
    screen.line((f"{'SESSION':<8}  {'ENDED (UTC)':<16}  TURNS  ASKED", "bold"))
    for one in result.sessions:
        screen.line(
            (f"{one.id[:8]:<8}", "cyan"),
            f"  {minute(one.ended)}  {one.turns:>5}  ",
            one_line(one.problem, max(20, screen.width - 36)),
            wrap=False,
        )
    if older := result.total - len(result.sessions):
        screen.line((f"{older} older not shown; --limit shows more.", "dim"))


def _takeaway(screen: Screen, one: Takeaway, indent: int) -> None:
    asides = [
        _SPEAKERS.get(one.speaker, one.speaker),
        *(file for file in one.files if file not in one.text),
        *(["pinned"] if one.pinned else []),
    ]
    screen.line((f"{one.id}  ", "cyan"), one.text, (f"  ({', '.join(asides)})", "dim"), indent=indent, hang=10)


def _show_session(screen: Screen, session: SessionDetails) -> None:
    screen.line(
        (f"Session {session.id}", "bold"), (f"  {session.started[:10]} · {count(session.turns, 'turn')}", "dim")
    )
    screen.heading("PROBLEM")
    screen.line(one_line(session.problem) or "No prompt is on record.", indent=4)
    for kind, title in _SECTIONS.items():
        if found := [one for one in session.takeaways if one.kind == kind]:
            screen.heading(title)
            for one in found:
                _takeaway(screen, one, indent=4)
    for title, text in (("EDITED", ", ".join(session.files)), ("LAST REPLY", one_line(session.last_reply))):
        if text:
            screen.heading(title)
            screen.line(text, indent=4)
    if not session.takeaways:
        screen.line()
        screen.line(("Rules found no stated decision, dead end or open question in it.", "dim"), indent=2)


def _show_pinned(screen: Screen, result: Pinned) -> None:
    screen.line(("Pinned; each session starts with:" if result.takeaways[0].pinned else "No longer pinned:", "green"))
    for one in result.takeaways:
        _takeaway(screen, one, indent=2)


def _items(screen: Screen, title: str, items: list[BriefItem], nothing: str) -> None:
    screen.heading(title, "" if items else nothing)
    for item in items[:_LISTED]:
        screen.line(item.name, (f"  {one_line(item.detail, 160)}", "dim"), indent=4, hang=2)
    if len(items) > _LISTED:
        screen.line((f"and {len(items) - _LISTED} more", "dim"), indent=4)


def _show_brief(screen: Screen, week: Brief) -> None:
    cost, decided = week.cost, (f"{number} {status}" for status, number in week.decided.items())
    screen.line(
        (f"Since {week.since[:10]}", "bold"),
        "  ",
        " · ".join([count(week.sessions, "session"), count(week.dreams, "dream"), *decided]),
    )
    _items(screen, "LEARNED", week.learned, "nothing")
    _items(screen, "ROTTING", week.rotting, "nothing")
    _items(screen, "NEVER USED", week.never_used, "nothing")
    screen.heading("COST")
    growth = f"; the index changed by {cost.index_growth:+,}" if cost.index_growth else ""
    total = f", so ≈{cost.tokens_per_session * week.sessions:,} in all" if week.sessions > 1 else ""
    screen.line(f"≈{cost.tokens_per_session:,} tokens load in each session{total}{growth}", indent=4)
    if cost.model_calls:
        price = f", ${cost.model_usd:.2f}" if cost.model_usd else ""
        screen.line(f"{count(cost.model_calls, 'call')} to a back end: {cost.model_tokens:,} tokens{price}", indent=4)
    screen.heading("NEXT", "" if week.next else "nothing")
    for number, advice in enumerate(week.next, 1):
        screen.line(f"{number}. {advice}", indent=4, hang=3)


@click.group(commands=[recall.index], invoke_without_command=True)
@options.shared
@click.pass_context
def sessions(context: click.Context) -> None:
    """List past sessions, and what each decided or left open."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@sessions.command("list")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@options.shared
def list_(limit: int) -> None:
    """List sessions, the latest first."""

    with working("Reading"):
        result = list_sessions(options.directory(), limit)
    options.show(result, lambda screen: _show_sessions(screen, result), result.notices)


@sessions.command()
@click.argument("id", required=False)
@options.shared
def show(id: str | None) -> None:
    """Give an account of one session, by default the latest."""

    with working("Reading"):
        result = api_sessions.show(options.directory(), id)
    options.show(result, lambda screen: _show_session(screen, result), result.notices)


@sessions.command()
@click.argument("id")
@click.option("--remove", is_flag=True, help="Take the pin off.")
@options.shared
def pin(id: str, remove: bool) -> None:
    """Have every session start with a takeaway, or a session's."""

    result = api_sessions.pin(options.directory(), id, not remove)
    options.show(result, lambda screen: _show_pinned(screen, result), result.notices)


@click.command()
@click.option("--days", type=click.IntRange(1, 36_500), default=7, show_default=True, help="How far back.")
@options.in_project
def brief(days: int) -> None:
    """Summarize the week: new facts, stale facts and token cost."""

    with working("Reading"):
        result = api_sessions.brief(options.directory(), days)
    options.show(result, lambda screen: _show_brief(screen, result), result.notices)
