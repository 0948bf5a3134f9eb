"""The tools whose data can be imported.

Bringing in other memory tools' data, and deciding on much of it at once.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from dreamcheck import progress
from dreamcheck.changes import draft, edits, journal, queue, review
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.errors import DreamcheckError, Refused, StorageError, storage_error
from dreamcheck.fleet import stacks
from dreamcheck.history import ingest
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.importers import apply, consolidate_memory, firstbrain, mirror_mind, onlooker
from dreamcheck.importers.apply import BatchWriter, ProposalSummary, SourceReport, summarize_proposal
from dreamcheck.importers.base import ImportBatch, ImportRequest
from dreamcheck.text import count
from dreamcheck.workspace import Workspace


class System(NamedTuple):
    title: str
    locate: Callable[[ImportRequest, Path | None], list[Path]]  # Its data at a path, or else at its usual places.
    read: Callable[[ImportRequest, Path, ImportBatch], None]


SYSTEMS = {
    "consolidate-memory": System("consolidate-memory", consolidate_memory.locate, consolidate_memory.read),
    "onlooker": System("Onlooker", onlooker.locate, onlooker.read),
    "mirror": System("Mirror Mind", mirror_mind.locate, mirror_mind.read),
    "firstbrain": System("Firstbrain", firstbrain.locate, firstbrain.read),
}


class Imported(Struct):
    dry_run: bool
    sources: list[SourceReport]
    waiting: int  # From this import and earlier ones.
    notices: list[str]


class PendingImports(Struct):
    proposals: list[ProposalSummary]
    notices: list[str]


class BulkDecision(Struct):
    verb: Literal["accept", "reject"]
    decided: list[ProposalSummary]
    held: list[ProposalSummary]  # Each needs a look of its own.
    no_room: int  # Their index lines would push others past the client's cut-off.
    batch: str
    waiting: int
    notices: list[str]


def _skipped(workspace: Workspace, error: StorageError | OSError) -> None:
    workspace.notices.add(f"skipped {storage_error(error) if isinstance(error, OSError) else error}")


def _located(request: ImportRequest, path: Path | None, only: str | None) -> list[SourceReport]:
    found = []
    for name, system in SYSTEMS.items():
        try:
            places = system.locate(request, path) if only in (None, name) else []
            found += [SourceReport(name, system.title, str(place)) for place in places]
        except (StorageError, OSError) as error:
            _skipped(request.workspace, error)
    if path and not found:
        titles = [system.title for name, system in SYSTEMS.items() if only in (None, name)]
        raise DreamcheckError(next(iter(request.workspace.notices), f"{path}: holds no data of {', '.join(titles)}"))
    return found


def run_import(
    directory: Path, given: str | None, only: str | None, journeys: tuple[str, ...], domain: str, dry_run: bool
) -> Imported:
    path = None if given is None else (directory / given).resolve()
    if path and not path.exists():
        raise DreamcheckError(f"{path}: no such file or folder")
    with open_workspace(directory, Mode.DRY_RUN if dry_run else Mode.WRITE) as workspace:
        db, batch = workspace.db, journal.new_id()
        history_filter = HistoryFilter(db, workspace.settings.history.never_paths)
        request = ImportRequest(
            workspace, history_filter, cache(lambda: stacks.detect_stacks(workspace.verifier.view)), journeys, domain
        )
        sources = _located(request, path, only)
        if any(source.system == "onlooker" for source in sources):
            ingest.catch_up(workspace.project, db)  # A transcript is better than the chunks made of it.
        for source in sources:
            found_data = ImportBatch()
            try:
                SYSTEMS[source.system].read(request, Path(source.path), found_data)
            except (StorageError, OSError) as error:
                _skipped(workspace, error)
            with db.relaxed_sync():
                BatchWriter(request, source, found_data, batch).run()
        is_history = any(source.turns or source.takeaways for source in sources)
        if is_history and db.one("SELECT 1 FROM purged WHERE project = :project AND kind = 'id'"):
            workspace.notices.add(
                "a purge by pattern keeps no record of its text; if you ran one, repeat it after this"
            )
        return Imported(dry_run, sources, len(apply.waiting(db)), workspace.notices)


def _chosen(workspace: Workspace, only: str | None, words: str | None) -> list[Proposal]:
    def matches(found: Proposal) -> bool:
        shown, journey = summarize_proposal(found), found.candidate.journey if found.candidate else ""
        return (words or "").casefold() in f"{shown.name} {shown.type} {journey} {shown.text}".casefold()

    return [found for found in apply.waiting(workspace.db, only) if found.status == "pending" and matches(found)]


def list_pending(directory: Path, only: str | None, words: str | None) -> PendingImports:
    with open_workspace(directory, Mode.READ) as workspace:
        return PendingImports(list(map(summarize_proposal, _chosen(workspace, only, words))), workspace.notices)


def _is_cut_off(workspace: Workspace, found: Proposal) -> bool:
    try:
        return bool(draft.cost_of(edits.draft_edits(workspace.project, found.edits), found.files).newly_cut)
    except Refused:
        return False  # Something else stands in its way.


def decide_all(directory: Path, verb: Literal["accept", "reject"], only: str | None, words: str | None) -> BulkDecision:
    """Accepting never replaces a fact, nor pushes one out of what loads. All that it accepts is one undo."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        result = BulkDecision(verb, [], [], 0, journal.new_id(), 0, workspace.notices)
        chosen = _chosen(workspace, only, words)
        for done, found in enumerate(chosen):
            progress.report(f"Deciding {count(len(chosen), 'proposal')}", done, len(chosen))
            shown = summarize_proposal(found)
            if verb == "accept" and shown.needs_a_look:
                result.held.append(shown)
            elif result.no_room and found.candidate:
                result.no_room += 1
            else:
                try:
                    if verb == "accept":
                        review.accept(workspace, found, result.batch, automatic=True)
                    else:
                        review.reject(workspace, found)
                    result.decided.append(shown)
                except Refused as error:
                    now = queue.get(workspace.db, found.id) or found
                    if summarize_proposal(now).needs_a_look:
                        result.held.append(summarize_proposal(now))
                    elif now.status in OPEN and _is_cut_off(workspace, now):
                        result.no_room += 1
                    else:
                        workspace.notices.add(f"{found.name}: {error}")
        result.waiting = len(apply.waiting(workspace.db))
        return result
