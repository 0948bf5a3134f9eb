"""Stores a batch, each item once: facts go to the queue, and the rest to history, tombstones and the cycle log."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dreamcheck import fs, progress
from dreamcheck.changes import gate, queue
from dreamcheck.changes.proposal import OPEN, TIDY, WEAK, Admitted, Candidate, GateRejection, Proposal
from dreamcheck.changes.transaction import transaction
from dreamcheck.db.database import Database
from dreamcheck.dream.record import Record, parse_record, read_log
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest, takeaways
from dreamcheck.history.batch import EventBatch
from dreamcheck.importers.base import FILTERED_OUT, ImportBatch, ImportRequest, description_of
from dreamcheck.learn.takeaways import repo_files
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.store import CYCLE_LOG
from dreamcheck.redact import redact
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace

_MAX_PROPOSALS = 5_000  # For one import, since each new fact is compared with all that wait.
_MAX_PART_CHARS = 9_000  # The gate takes 10,000 characters.


class ProposalSummary(Struct):
    id: str
    kind: str
    name: str
    type: str
    text: str
    needs_a_look: bool  # It would replace or contradict what is remembered.


class Refusal(Struct):
    text: str
    check: str
    reason: str


class SourceReport(Struct):
    """What became of the data at one place."""

    system: str
    title: str
    path: str
    proposals: list[ProposalSummary] = []
    takeaways: int = 0
    pinned: int = 0
    turns: int = 0
    tombstones: int = 0
    cycles: int = 0
    known: int = 0  # How many items were imported before.
    refused: list[Refusal] = []
    left_out: dict[str, int] = {}
    remarks: list[str] = []


class BatchWriter:
    """Stores one batch, and fills in its report.

    Each item is remembered by a digest, so that it stays known after a rewording, a rejection or a purge.
    """

    def __init__(self, request: ImportRequest, report: SourceReport, batch: ImportBatch, import_id: str) -> None:
        self._request, self._report, self._batch, self._import_id = request, report, batch, import_id
        self._workspace, self._db = request.workspace, request.workspace.db

    def run(self) -> None:
        with self._db.transaction():
            self._store_tombstones()
            self._store_history()
        self._offer_cleanups()
        self._offer_facts()
        if self._batch.cycles:
            self._store_cycles()
        self._report.remarks = self._batch.remarks
        self._report.left_out = {reason: number for reason, number in self._batch.left_out.items() if number}

    def _key(self, kind: str, text: str) -> str:
        """Returns an item's digest. It is stored, so the name of a kind must never change."""
        whole, redacted = (digest(self._report.system, kind, " ".join(item.split())) for item in (text, redact(text)))
        return whole if whole != redacted and self._holds(whole) else redacted  # An earlier release redacted less.

    def _holds(self, key: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM imported WHERE project = :project AND key = :key", key=key))

    def _is_known(self, key: str) -> bool:
        """Tells whether an item was imported before, and if so counts it in the report."""
        is_known = self._holds(key)
        self._report.known += is_known
        return is_known

    def _remember(self, key: str, proposal: str = "") -> None:
        row = (self._db.project, key, self._report.system, proposal)
        self._db.insert("imported", [row], "project, key, system, proposal")

    def _remember_if_new(self, kind: str, text: str) -> bool:
        key = self._key(kind, text)
        if self._is_known(key):
            return False
        self._remember(key)
        return True

    def _store_tombstones(self) -> None:
        for hashed, at in self._batch.rejected_hashes.items():
            if self._remember_if_new("hash", hashed):
                queue.add_hashed_tombstone(self._db, hashed, at)
                self._report.tombstones += 1
        for text in dict.fromkeys([*self._batch.rejected, *self._batch.forgotten]):
            if text.strip() and self._remember_if_new("tombstone", text):
                cleaned = gate.cleaned(self._workspace, text)
                queue.add_tombstone(self._db, cleaned, "rejected" if text in self._batch.rejected else "forgot")
                self._report.tombstones += 1

    def _store_history(self) -> None:
        batch = self._batch
        if not ingest.is_enabled(self._workspace.project):
            total = len(batch.takeaways) + len(batch.turns)
            batch.left_out["takeaways and chunks, since history is turned off"] += total
            return
        for takeaway in batch.takeaways:
            if not takeaway.text or not self._remember_if_new("takeaway", takeaway.id):
                continue
            takeaway.text = gate.cleaned(self._workspace, takeaway.text)
            takeaway.files = repo_files(self._workspace, takeaway.files)
            takeaways.add(self._db, [takeaway])
            # The durable takeaways are among the facts, so the end of a session must not offer them again.
            takeaways.mark_offered(self._db, takeaway.id)
            self._report.takeaways += 1
            if takeaway.pinned:
                takeaways.pin(self._db, takeaway.id, pinned=True)
                self._report.pinned += 1
        events = EventBatch(self._request.history_filter, {})
        for position, turn in enumerate(batch.turns):
            if self._remember_if_new("turn", turn.uuid):
                events.add(turn, position)
                self._report.turns += 1
        events.store(self._db)

    def _offer(self, key: str, proposal: Proposal) -> None:
        proposal.cycle = self._import_id
        with self._db.transaction():
            self._remember(key, proposal.id)
            if queue.offer(self._db, proposal):
                self._report.proposals.append(summarize_proposal(proposal))

    def _offer_cleanups(self) -> None:
        for target, edits, reason, id_text in self._batch.cleanups:
            id = queue.id_for(self._workspace, TIDY, target.path, shared_fields.revision(target), id_text)
            key = self._key("tidying", id)
            if not self._is_known(key):
                self._offer(key, Proposal(id=id, kind=TIDY, name=target.name, reason=reason, value=WEAK, edits=edits))

    def _admit(self, candidate: Candidate) -> Admitted:
        """Passes a fact through the gate. If its name, title or description holds a secret, they are derived afresh."""
        try:
            return gate.admit(self._workspace, candidate)
        except GateRejection as error:
            if error.check != "secrets":
                raise
            return gate.admit(self._workspace, replace(candidate, name="", title="", description=""))

    def _offer_facts(self) -> None:
        waiting = queue.with_status(self._db, *OPEN)
        for done, (whole, identity) in enumerate(self._batch.facts):
            progress.report(f"Checking facts of {self._report.title}", done, len(self._batch.facts))
            for part in _split(self._workspace, replace(whole, origin=self._report.title)):
                key = self._key("fact", identity or part.text)
                if self._is_known(key):
                    continue
                if len(self._report.proposals) >= _MAX_PROPOSALS:
                    self._batch.left_out[f"beyond {_MAX_PROPOSALS:,} at once, for the next import"] += 1
                    continue
                try:
                    admitted = self._admit(part)
                    # An imported fact brings no evidence, so it has nothing to add to a proposal that says the same.
                    if gate.waiting_duplicate(admitted, waiting):
                        raise GateRejection("duplicate", "the same fact already waits for review")
                    waiting.append(gate.place(self._workspace, admitted))
                    self._offer(key, waiting[-1])
                except GateRejection as error:
                    # A false claim is not remembered, since it may be true on another branch.
                    if error.check in ("duplicate", "rejected"):
                        self._remember(key)
                    text = fact.description_for(gate.cleaned(self._workspace, part.text))[:200]
                    self._report.refused.append(Refusal(text, error.check, str(error)))

    def _new_cycles(self) -> Iterator[Record]:
        logged = {(record.marker.commit, record.marker.timestamp) for record in read_log(self._workspace.project)}
        for line in self._batch.cycles:
            try:
                record = parse_record(line.text, line.where)
            except DreamcheckError as error:
                self._workspace.notices.add(f"skipped {error}")
                continue
            marker = (record.marker.commit, record.marker.timestamp)
            if not self._request.may_keep(record.session or "", record.marker.timestamp or "", line.text):
                self._batch.left_out[FILTERED_OUT] += 1
            elif any(marker) and marker in logged:
                self._report.known += 1
            elif self._remember_if_new("cycle", line.text):
                logged.add(marker)
                yield replace(record, cycle_id=record.cycle_id or digest(msgspec.json.encode(record), length=8))

    def _store_cycles(self) -> None:
        """Puts the new cycle records at the top of the log, whose own lines keep their bytes and stay the latest."""
        if not self._db.is_persistent:  # This is a dry run.
            self._report.cycles = len(list(self._new_cycles()))
            return
        self._workspace.project.require_own_store()
        path = self._workspace.project.memory_dir / CYCLE_LOG
        with transaction(self._workspace), self._db.transaction():
            records = sorted(self._new_cycles(), key=lambda record: record.marker.timestamp or "")
            if records:
                lines = [msgspec.json.encode(record).decode() for record in records]
                fs.write(path.resolve(), TextFile.decode(fs.read(path) or b"").splice(0, 0, lines).encode())
        self._report.cycles = len(records)


def _split(workspace: Workspace, whole: Candidate) -> Iterator[Candidate]:
    """Splits a long text between paragraphs into several facts. It redacts first, so that no secret is cut in two."""
    if len(whole.text) <= _MAX_PART_CHARS:
        yield whole
        return
    texts = [""]
    for paragraph in gate.cleaned(workspace, whole.text).split("\n\n"):
        if texts[-1] and len(texts[-1]) + len(paragraph) > _MAX_PART_CHARS:
            texts.append("")
        texts[-1] += f"{paragraph}\n\n"
    yield replace(whole, text=texts[0].strip())
    for number, text in enumerate(texts[1:], 2):
        name = f"{whole.name}-{number}" if whole.name else ""
        yield replace(whole, text=text.strip(), name=name, description=description_of(text) or whole.description)


def open_proposals(db: Database, system: str | None = None) -> list[Proposal]:
    """Returns the imported proposals that are still open, by tool and name."""
    systems = dict(db.run("SELECT proposal, system FROM imported WHERE project = :project AND proposal != ''"))
    proposals = [p for p in queue.with_status(db, *OPEN) if p.id in systems and system in (None, systems[p.id])]
    return sorted(proposals, key=lambda proposal: (systems[proposal.id], proposal.name))


def summarize_proposal(proposal: Proposal) -> ProposalSummary:
    if not proposal.candidate:
        return ProposalSummary(proposal.id, proposal.kind, proposal.name, "", proposal.reason, False)
    text = " ".join(proposal.candidate.text.split())
    needs_a_look = proposal.kind != "new_fact" or bool(proposal.details)
    return ProposalSummary(proposal.id, proposal.kind, proposal.name, proposal.candidate.type, text, needs_a_look)
