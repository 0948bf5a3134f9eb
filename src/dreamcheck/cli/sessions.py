"""The commands for past sessions: `sessions` and `brief`."""

import click

from dreamcheck.api import sessions
from dreamcheck.api.sessions import Brief, BriefItem, Pinned, SessionDetails, SessionList
from dreamcheck.cli import options, recall
from dreamcheck.cli.terminal import Screen, minute, working
from dreamcheck.history.takeaways import Takeaway
from dreamcheck.learn.episodes import Episode
from dreamcheck.text import count, one_line

_SECTIONS = {
    "decision": "DECISIONS",
    "trade_off": "TRADE-OFFS",
    "constraint": "CONSTRAINTS",
    "dead_end": "DEAD ENDS",
    "open_question": "OPEN",
}
_SPEAKERS = {"user": "you", "agent": "the agent", "model": "a model's summary"}
_MAX_LISTED = 7


def _show_sessions(screen: Screen, result: SessionList) -> None:
    if not result.sessions:
        screen.line("This project has no session on record.")
        return
    screen.line((f"{'SESSION':<8}  {'ENDED (UTC)':<16}  TURNS  TITLE", "bold"))
    for session in result.sessions:
        cells = f"  {minute(session.ended)}  {session.turns:>5}  "
        title = one_line(session.title, max(20, screen.width - 36))
        screen.line((f"{session.id[:8]:<8}", "cyan"), cells, title, wrap=False)
    if older := result.total - len(result.sessions):
        screen.line((f"{older} older not shown; --limit shows more.", "dim"))


def _show_takeaway(screen: Screen, takeaway: Takeaway, indent: int) -> None:
    asides = [_SPEAKERS.get(takeaway.speaker, takeaway.speaker)]
    asides += [file for file in takeaway.files if file not in takeaway.text]
    if takeaway.pinned:
        asides.append("pinned")
    aside = f"  ({', '.join(asides)})"
    screen.line((f"{takeaway.id}  ", "cyan"), takeaway.text, (aside, "dim"), indent=indent, hang=10)


def _show_episode(screen: Screen, episode: Episode) -> None:
    for excerpt in episode.excerpts:
        is_first = excerpt is episode.excerpts[0]
        speaker = f"{'·' if is_first else ' '} {'you' if excerpt.speaker == 'user' else excerpt.speaker:<8}"
        recurs = f"  (in {episode.sessions} sessions)" if is_first and episode.sessions > 1 else ""
        screen.line(
            (speaker, "dim"), one_line(excerpt.text.replace("\n", " → ")), (recurs, "yellow"), indent=4, hang=10
        )


def _show_session(screen: Screen, session: SessionDetails) -> None:
    turns = count(session.turns, "turn")
    screen.line((one_line(session.title) or "Untitled", "bold"))
    screen.line((f"Session {session.id} · {session.started[:10]} · {turns}", "dim"))
    screen.heading("PROBLEM")
    screen.line(one_line(session.problem) or "No prompt is on record.", indent=4)
    for kind, title in _SECTIONS.items():
        if takeaways := [takeaway for takeaway in session.takeaways if takeaway.kind == kind]:
            screen.heading(title)
            for takeaway in takeaways:
                _show_takeaway(screen, takeaway, indent=4)
    if session.episodes:
        screen.heading("WHAT CAME UP")
    for episode in session.episodes:
        _show_episode(screen, episode)
    for title, text in (("EDITED", ", ".join(session.files)), ("LAST REPLY", one_line(session.last_reply))):
        if text:
            screen.heading(title)
            screen.line(text, indent=4)
    if not session.takeaways and not session.episodes:
        screen.line()
        screen.line(("No stated decision, dead end or open question was found in it.", "dim"), indent=2)


def _show_pinned(screen: Screen, result: Pinned) -> None:
    screen.line(("Pinned; each session starts with:" if result.takeaways[0].pinned else "No longer pinned:", "green"))
    for takeaway in result.takeaways:
        _show_takeaway(screen, takeaway, indent=2)


def _show_items(screen: Screen, title: str, items: list[BriefItem]) -> None:
    screen.heading(title, "" if items else "nothing")
    for item in items[:_MAX_LISTED]:
        screen.line(item.name, (f"  {one_line(item.detail, 160)}", "dim"), indent=4, hang=2)
    if len(items) > _MAX_LISTED:
        screen.line((f"and {len(items) - _MAX_LISTED} more", "dim"), indent=4)


def _show_brief(screen: Screen, week: Brief) -> None:
    totals = [count(week.sessions, "session"), count(week.dreams, "dream")]
    totals += [f"{number} {status}" for status, number in week.decided.items()]
    screen.line((f"Since {week.since[:10]}", "bold"), "  ", " · ".join(totals))
    _show_items(screen, "LEARNED", week.learned)
    _show_items(screen, "GOING STALE", week.rotting)
    _show_items(screen, "NEVER USED", week.never_used)
    for title, counted in (("GIVEN BY HOOKS", week.delivered), ("GUARDS FIRED", week.guards_fired)):
        if counted:
            _show_items(screen, title, [BriefItem(item.name, count(item.times, "time")) for item in counted])
    screen.heading("COST")
    cost = week.cost
    growth = f"; the index changed by {cost.index_growth:+,}" if cost.index_growth else ""
    total = f", so ≈{cost.tokens_per_session * week.sessions:,} in all" if week.sessions > 1 else ""
    screen.line(f"≈{cost.tokens_per_session:,} tokens load in each session{total}{growth}", indent=4)
    if cost.model_calls:
        price = f", ${cost.model_usd:.2f}" if cost.model_usd else ""
        screen.line(f"{count(cost.model_calls, 'call')} to a backend: {cost.model_tokens:,} tokens{price}", indent=4)
    screen.heading("NEXT", "" if week.next else "nothing")
    for number, advice in enumerate(week.next, 1):
        screen.line(f"{number}. {advice}", indent=4, hang=3)


@click.group("sessions", commands=[recall.index], cls=options.CliGroup)
@click.pass_context
def sessions_command(context: click.Context) -> None:
    """List past sessions, and what each decided or left open."""
    if context.invoked_subcommand is None:
        context.invoke(list_command)


@sessions_command.command("list")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Maximum number of sessions.")
def list_command(limit: int) -> None:
    """List sessions, newest first."""
    with working("Reading"):
        result = sessions.list_sessions(options.directory(), limit)
    options.print_result(result, _show_sessions)


@sessions_command.command()
@click.argument("id", required=False)
def show(id: str | None) -> None:
    """Summarize one session, by default the latest."""
    with working("Reading"):
        result = sessions.show(options.directory(), id)
    options.print_result(result, _show_session)


@sessions_command.command()
@click.argument("id")
@click.option("--remove", is_flag=True, help="Unpin it.")
def pin(id: str, remove: bool) -> None:
    """Show a takeaway at the start of every session.

    ID is a takeaway from `dreamcheck sessions show`, or a session, to pin all of its takeaways.
    """
    options.print_result(sessions.pin(options.directory(), id, not remove), _show_pinned)


@click.command(cls=options.CliCommand)
@click.option("--days", type=options.DAYS, default=7, show_default=True, help="Number of days to cover.")
@options.in_project
def brief(days: int) -> None:
    """Summarize the week: new facts, stale facts and token cost."""
    with working("Reading"):
        result = sessions.brief(options.directory(), days)
    options.print_result(result, _show_brief)
