"""Runs `import`: reads other tools' data into the queue and history, and decides its proposals in bulk."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from dreamcheck import progress
from dreamcheck.changes import draft, edits, journal, queue, review
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import OPEN, Proposal
from dreamcheck.errors import DreamcheckError, Refused, StorageError, storage_error
from dreamcheck.history import queries
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.importers import apply, consolidate_memory, firstbrain, mirror_mind, onlooker
from dreamcheck.importers.apply import BatchWriter, ProposalSummary, SourceReport, summarize_proposal
from dreamcheck.importers.base import ImportBatch, Importer, ImportRequest
from dreamcheck.text import count
from dreamcheck.workspace import Workspace

# To add an importer, write a module with an IMPORTER and list it here. Its key is stored, and is what `--from` takes.
IMPORTERS: dict[str, Importer] = {
    "consolidate-memory": consolidate_memory.IMPORTER,
    "onlooker": onlooker.IMPORTER,
    "mirror": mirror_mind.IMPORTER,
    "firstbrain": firstbrain.IMPORTER,
}


class ImportResult(Struct):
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
    held: list[ProposalSummary]  # These would replace or contradict a fact, so each needs its own review.
    no_room: int  # How many were left because their index lines would push others past the client's cut-off.
    batch: str
    waiting: int
    notices: list[str]


def _note_skipped(workspace: Workspace, error: StorageError | OSError) -> None:
    workspace.notices.add(f"skipped {storage_error(error) if isinstance(error, OSError) else error}")


def _locate(request: ImportRequest, path: Path | None, only: str | None) -> list[SourceReport]:
    importers = {name: importer for name, importer in IMPORTERS.items() if only in (None, name)}
    sources = []
    for name, importer in importers.items():
        try:
            sources += [SourceReport(name, importer.title, str(place)) for place in importer.locate(request, path)]
        except (StorageError, OSError) as error:
            _note_skipped(request.workspace, error)
    if path and not sources:
        titles = ", ".join(importer.title for importer in importers.values())
        notices = request.workspace.notices
        raise DreamcheckError(notices[0] if notices else f"{path}: holds no data of {titles}")
    return sources


def run_import(
    directory: Path, given: str | None, only: str | None, journeys: tuple[str, ...], domain: str, dry_run: bool
) -> ImportResult:
    """Imports the data at the `given` path, or else at each tool's usual places. `only` names one tool."""
    path = None if given is None else (directory / given).resolve()
    if path and not path.exists():
        raise DreamcheckError(f"{path}: no such file or folder")
    with open_workspace(directory, Mode.DRY_RUN if dry_run else Mode.WRITE) as workspace:
        db, import_id = workspace.db, journal.new_id()
        request = ImportRequest(workspace, HistoryFilter(db, workspace.settings.history.never_paths), journeys, domain)
        sources = _locate(request, path, only)
        for source in sources:
            batch = ImportBatch()
            try:
                IMPORTERS[source.system].read(request, Path(source.path), batch)
            except (StorageError, OSError) as error:
                _note_skipped(workspace, error)
            with db.relaxed_sync():
                BatchWriter(request, source, batch, import_id).run()
        has_history = any(source.turns or source.takeaways for source in sources)
        if has_history and queries.has_purged_ids(db):
            workspace.notices.add("if you ran `purge --pattern` before, run it again: the pattern is not remembered")
        return ImportResult(dry_run, sources, len(apply.open_proposals(db)), workspace.notices)


def _select_pending(workspace: Workspace, only: str | None, words: str | None) -> list[Proposal]:
    def matches(proposal: Proposal) -> bool:
        summary = summarize_proposal(proposal)
        journey = proposal.candidate.journey if proposal.candidate else ""
        return (words or "").casefold() in f"{summary.name} {summary.type} {journey} {summary.text}".casefold()

    return [p for p in apply.open_proposals(workspace.db, only) if p.status == "pending" and matches(p)]


def list_pending(directory: Path, only: str | None, words: str | None) -> PendingImports:
    with open_workspace(directory, Mode.READ) as workspace:
        return PendingImports(list(map(summarize_proposal, _select_pending(workspace, only, words))), workspace.notices)


def _overflows_index(workspace: Workspace, proposal: Proposal) -> bool:
    try:
        return bool(draft.cost_of(edits.draft_edits(workspace.project, proposal.edits), proposal.files).newly_cut)
    except Refused:
        return False  # It cannot be applied for another reason.


def _decide(workspace: Workspace, proposal: Proposal, result: BulkDecision) -> None:
    try:
        summary = summarize_proposal(proposal)
        if result.verb == "accept":
            review.accept(workspace, proposal, result.batch, automatic=True)
        else:
            review.reject(workspace, proposal)
        result.decided.append(summary)
    except Refused as error:
        current = queue.get(workspace.db, proposal.id) or proposal
        if summarize_proposal(current).needs_a_look:
            result.held.append(summarize_proposal(current))
        elif current.status in OPEN and _overflows_index(workspace, current):
            result.no_room += 1
        else:
            workspace.notices.add(f"{proposal.name}: {error}")


def decide_all(directory: Path, verb: Literal["accept", "reject"], only: str | None, words: str | None) -> BulkDecision:
    """Decides the matching proposals. Accepting is one undo, and never replaces a fact or stops one from loading."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        result = BulkDecision(verb, [], [], 0, journal.new_id(), 0, workspace.notices)
        proposals = _select_pending(workspace, only, words)
        for done, proposal in enumerate(proposals):
            progress.report(f"Deciding {count(len(proposals), 'proposal')}", done, len(proposals))
            if verb == "accept" and summarize_proposal(proposal).needs_a_look:
                result.held.append(summarize_proposal(proposal))
            elif result.no_room and proposal.candidate:
                result.no_room += 1
            else:
                _decide(workspace, proposal, result)
        result.waiting = len(apply.open_proposals(workspace.db))
        return result
