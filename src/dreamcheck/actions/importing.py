"""Bringing in other memory tools' data, and deciding on much of it at once."""

from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dreamcheck import progress
from dreamcheck.actions.import_intake import Entry, Intake, Source, entry
from dreamcheck.actions.opening import opened
from dreamcheck.changes import cost, decisions, edits, journal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.errors import DreamcheckError, Refused, StorageError, count, storage_error
from dreamcheck.fleet import stacks
from dreamcheck.history import reading
from dreamcheck.history.sieve import Sieve
from dreamcheck.importers import ledger
from dreamcheck.importers.haul import Haul, Request
from dreamcheck.importers.systems import SYSTEMS


class Imported(Struct):
    dry_run: bool
    sources: list[Source]
    waiting: int  # From this import and earlier ones.
    notices: list[str]


class Waiting(Struct):
    proposals: list[Entry]
    notices: list[str]


class Settled(Struct):
    verb: Literal["accept", "reject"]
    decided: list[Entry]
    held: list[Entry]  # Each needs a look of its own.
    no_room: int  # Their index lines would push others past the client's cut-off.
    batch: str
    waiting: int
    notices: list[str]


def _skipped(context: Context, error: StorageError | OSError) -> None:
    context.notices.add(f"skipped {storage_error(error) if isinstance(error, OSError) else error}")


def _located(request: Request, path: Path | None, only: str | None) -> list[Source]:
    found = []
    for name, system in SYSTEMS.items():
        try:
            places = system.locate(request, path) if only in (None, name) else []
            found += [Source(name, system.title, str(place)) for place in places]
        except (StorageError, OSError) as error:
            _skipped(request.context, error)
    if path and not found:
        titles = [system.title for name, system in SYSTEMS.items() if only in (None, name)]
        raise DreamcheckError(next(iter(request.context.notices), f"{path}: holds no data of {', '.join(titles)}"))
    return found


def bring_in(
    directory: Path, given: str | None, only: str | None, journeys: tuple[str, ...], domain: str, dry_run: bool
) -> Imported:
    path = None if given is None else (directory / given).resolve()
    if path and not path.exists():
        raise DreamcheckError(f"{path}: no such file or folder")
    with opened(directory, "rehearse" if dry_run else "work") as context:
        db, batch = context.db, journal.new_id()
        sieve = Sieve(db, context.settings.history.never_paths)
        request = Request(context, sieve, cache(lambda: stacks.of(context.verifier.world)), journeys, domain)
        sources = _located(request, path, only)
        if any(source.system == "onlooker" for source in sources):
            reading.catch_up(context.project, db)  # A transcript is better than the chunks made of it.
        for source in sources:
            haul = Haul()
            try:
                SYSTEMS[source.system].read(request, Path(source.path), haul)
            except (StorageError, OSError) as error:
                _skipped(context, error)
            with db.unhurried():
                Intake(request, source, haul, batch).run()
        is_history = any(source.turns or source.takeaways for source in sources)
        if is_history and db.one("SELECT 1 FROM purged WHERE project = :project AND kind = 'id'"):
            context.notices.add("a purge by pattern keeps no record of its text; if you ran one, repeat it after this")
        return Imported(dry_run, sources, len(ledger.waiting(db)), context.notices)


def _chosen(context: Context, only: str | None, words: str | None) -> list[Proposal]:
    def matches(found: Proposal) -> bool:
        shown, journey = entry(found), found.candidate.journey if found.candidate else ""
        return (words or "").casefold() in f"{shown.name} {shown.type} {journey} {shown.text}".casefold()

    return [found for found in ledger.waiting(context.db, only) if found.status == "pending" and matches(found)]


def listing(directory: Path, only: str | None, words: str | None) -> Waiting:
    with opened(directory, "look") as context:
        return Waiting(list(map(entry, _chosen(context, only, words))), context.notices)


def _is_cut_off(context: Context, found: Proposal) -> bool:
    try:
        return bool(cost.of(edits.drafted(context.project, found.edits), found.files).newly_cut)
    except Refused:
        return False  # Something else stands in its way.


def settle(directory: Path, verb: Literal["accept", "reject"], only: str | None, words: str | None) -> Settled:
    """Accepting never replaces a fact, nor pushes one out of what loads. All that it accepts is one undo."""
    with opened(directory, "work") as context:
        result = Settled(verb, [], [], 0, journal.new_id(), 0, context.notices)
        chosen = _chosen(context, only, words)
        for done, found in enumerate(chosen):
            progress.report(f"Deciding {count(len(chosen), 'proposal')}", done, len(chosen))
            shown = entry(found)
            if verb == "accept" and shown.needs_a_look:
                result.held.append(shown)
            elif result.no_room and found.candidate:
                result.no_room += 1
            else:
                try:
                    if verb == "accept":
                        decisions.accept(context, found, result.batch, unasked=True)
                    else:
                        decisions.reject(context, found)
                    result.decided.append(shown)
                except Refused as error:
                    now = queue.get(context.db, found.id) or found
                    if entry(now).needs_a_look:
                        result.held.append(entry(now))
                    elif now.status in OPEN and _is_cut_off(context, now):
                        result.no_room += 1
                    else:
                        context.notices.add(f"{found.name}: {error}")
        result.waiting = len(ledger.waiting(context.db))
        return result
