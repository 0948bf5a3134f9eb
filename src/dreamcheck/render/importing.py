"""What an import found, and what became of it."""

from dreamcheck.actions.import_intake import Entry, Source
from dreamcheck.actions.importing import Imported, Settled, Waiting
from dreamcheck.errors import count
from dreamcheck.render.screen import Screen, one_line, short_path

_PREVIEWED, _LONGEST = 8, 300


def _entry(screen: Screen, entry: Entry, indent: int, longest: int) -> None:
    text = one_line(entry.text if entry.type else f"{entry.name}: {entry.text}", longest)
    mark = "  ⚠ at odds with a note" * entry.needs_a_look
    label = (entry.type or entry.kind).ljust(10)
    screen.line((f"{entry.id}  ", "cyan"), (label, "dim"), text, (mark, "yellow"), indent=indent, hang=20)


def _more(screen: Screen, total: int) -> None:
    if total > _PREVIEWED:
        screen.line((f"… and {total - _PREVIEWED:,} more; --json has them all", "dim"), indent=4)


def _source(screen: Screen, source: Source, dry_run: bool) -> None:
    screen.line((source.title, "bold"), (f"  {short_path(source.path)}", "dim"))
    for remark in source.remarks:
        screen.line(remark, indent=2)
    if source.proposals:
        screen.row("To queue" if dry_run else "Queued", count(len(source.proposals), "proposal"))
    for entry in source.proposals[:_PREVIEWED]:
        _entry(screen, entry, 4, 110)
    _more(screen, len(source.proposals))
    kept = [
        source.takeaways and count(source.takeaways, "takeaway") + f" ({source.pinned} pinned)" * bool(source.pinned),
        source.turns and f"{count(source.turns, 'passage')} for recall",
        source.tombstones and count(source.tombstones, "rejection"),
        source.cycles and count(source.cycles, "past dream"),
    ]
    if any(kept):
        screen.row("To keep" if dry_run else "Kept", ", ".join(part for part in kept if part))
    if source.known:
        screen.row("Known", f"{source.known:,} seen before")
    if source.refused:
        screen.row("Refused", f"{len(source.refused):,} by the gate")
    for refusal in source.refused[:_PREVIEWED]:
        screen.line(f'"{one_line(refusal.text, 60)}"', (f"  {one_line(refusal.reason, 160)}", "dim"), indent=4, hang=1)
    _more(screen, len(source.refused))
    for n, (reason, number) in enumerate(source.left_out.items()):
        screen.row("" if n else "Left out", f"{reason}: {number:,}")
    if not (source.remarks or source.proposals or any(kept) or source.known or source.refused or source.left_out):
        screen.line("Nothing came of it.", indent=2)
    screen.line()


def _next_steps(screen: Screen) -> None:
    for command, purpose in (
        ("import --list", "read them all"),
        ("review reject ID…", "turn some down"),
        ("import --accept", "take the rest, as unverified"),
    ):
        screen.line((f"dreamcheck {command}".ljust(30), "cyan"), (purpose, "dim"), indent=2)


def imported(screen: Screen, result: Imported) -> None:
    for source in result.sources:
        _source(screen, source, result.dry_run)
    if not result.sources:
        screen.line("Found nothing to import. If the data is not at its usual place: dreamcheck import PATH")
    elif result.dry_run:
        screen.line("This was a dry run, and nothing was changed.")
    elif result.waiting:
        screen.line(f"Waiting for review: {count(result.waiting, 'imported proposal')}. They do not expire.")
        _next_steps(screen)
    else:
        screen.line("Nothing imported waits for review.")


def waiting(screen: Screen, result: Waiting) -> None:
    for entry in result.proposals:
        _entry(screen, entry, 0, _LONGEST)
    if result.proposals:
        screen.line(f"{count(len(result.proposals), 'proposal')}; `dreamcheck review show ID` has one in full.")
    else:
        screen.line("No such imported proposal waits.")


def settled(screen: Screen, result: Settled) -> None:
    undo = f"   undo: dreamcheck undo {result.batch}" if result.verb == "accept" and result.decided else ""
    screen.line((f"{result.verb.capitalize()}ed ", "green"), count(len(result.decided), "proposal"), (undo, "dim"))
    if result.held:
        screen.line("Left for `dreamcheck review show ID`, and a decision of their own:")
    for entry in result.held:
        _entry(screen, entry, 2, 110)
    if result.no_room:
        screen.line(
            f"The index has no room for {result.no_room:,} more: the client would cut it off. "
            "`dreamcheck dream` offers to make room; then run this again."
        )
    if result.waiting:
        screen.line(f"{count(result.waiting, 'imported proposal')} still waiting.")
