"""What has been imported, by digest. It outlasts a rewording, a rejection and a purge.

Taking in what an importer found: facts go to the queue, the rest to history, tombstones and the cycle log.
"""

from collections import Counter

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dreamcheck import fs, progress
from dreamcheck.changes import gate, queue, tombstones
from dreamcheck.changes.proposal import OPEN, Admitted, Candidate, GateRejection, Proposal
from dreamcheck.changes.transaction import transaction
from dreamcheck.db.database import Database
from dreamcheck.dream.record import Record, parse_record, read_log
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest
from dreamcheck.history.ingest import EventBatch
from dreamcheck.history.takeaways import add, mark_offered, pin
from dreamcheck.importers.base import WITHHELD, ImportBatch, ImportRequest, parts
from dreamcheck.learn import takeaways
from dreamcheck.notes import fact
from dreamcheck.notes.store import CYCLE_LOG
from dreamcheck.redact import redact
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile
from dreamcheck.workspace import Workspace


class Ledger:
    def __init__(self, db: Database, system: str) -> None:
        self._db, self._system = db, system
        self.known = 0  # How many of those asked about were imported before.

    def key(self, kind: str, text: str) -> str:
        return digest(self._system, kind, " ".join(redact(text).split()))

    def has(self, key: str) -> bool:
        found = bool(self._db.one("SELECT 1 FROM imported WHERE project = :project AND key = :key", key=key))
        self.known += found
        return found

    def add(self, key: str, proposal: str = "") -> None:
        self._db.insert("imported", [(self._db.project, key, self._system, proposal)])

    def is_new(self, kind: str, text: str) -> bool:
        """And enters it."""
        if self.has(key := self.key(kind, text)):
            return False
        self.add(key)
        return True


def waiting(db: Database, system: str | None = None) -> list[Proposal]:
    """The imported proposals that are still open, by system and name."""
    systems = dict(db.run("SELECT proposal, system FROM imported WHERE project = :project AND proposal != ''"))
    found = [p for p in queue.with_status(db, *OPEN) if p.id in systems and system in (None, systems[p.id])]
    return sorted(found, key=lambda proposal: (systems[proposal.id], proposal.name))


_MOST_AT_ONCE = 5_000  # Each is compared with all that wait.


class ProposalSummary(Struct):
    """A proposal on one line."""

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
    system: str
    title: str
    path: str
    proposals: list[ProposalSummary] = []
    takeaways: int = 0
    pinned: int = 0
    turns: int = 0
    tombstones: int = 0
    cycles: int = 0
    known: int = 0  # Imported before.
    refused: list[Refusal] = []
    left_out: dict[str, int] = {}
    remarks: list[str] = []


def summarize_proposal(found: Proposal) -> ProposalSummary:
    if not (candidate := found.candidate):
        return ProposalSummary(found.id, found.kind, found.name, "", found.reason, False)
    needs_a_look = found.kind != "new_fact" or bool(found.details)
    return ProposalSummary(
        found.id, found.kind, found.name, candidate.type, " ".join(candidate.text.split()), needs_a_look
    )


class BatchWriter:
    def __init__(self, request: ImportRequest, source: SourceReport, found_data: ImportBatch, batch: str) -> None:
        self._request, self._source, self._found_data, self._batch = request, source, found_data, batch
        self._workspace: Workspace = request.workspace
        self._ledger = Ledger(self._workspace.db, source.system)

    def run(self) -> None:
        with self._workspace.db.transaction():
            self._tombstones()
            self._history()
        self._facts()
        self._cycles()
        self._source.known, self._source.remarks = self._ledger.known, self._found_data.remarks
        self._source.left_out = dict(+Counter(self._found_data.left_out))

    def _tombstones(self) -> None:
        workspace, found_data = self._workspace, self._found_data
        for hashed, at in found_data.hashes.items():
            if self._ledger.is_new("hash", hashed):
                tombstones.add_hash(workspace.db, hashed, at)
                self._source.tombstones += 1
        for text in dict.fromkeys([*found_data.rejected, *found_data.forgotten]):
            if text.strip() and self._ledger.is_new("tombstone", text):
                tombstones.add(
                    workspace.db, gate.cleaned(workspace, text), "rejected" if text in found_data.rejected else "forgot"
                )
                self._source.tombstones += 1

    def _history(self) -> None:
        workspace, found_data, source = self._workspace, self._found_data, self._source
        if not ingest.is_enabled(workspace.project):
            found_data.left_out["takeaways and chunks, since history is turned off"] += len(found_data.takeaways) + len(
                found_data.turns
            )
            return
        for one in (one for one in found_data.takeaways if one.text and self._ledger.is_new("takeaway", one.id)):
            one.text, one.files = gate.cleaned(workspace, one.text), takeaways.checked_files(workspace, one.files)
            add(workspace.db, [one])
            # The durable ones are among the facts, and a session's end must not offer them again.
            mark_offered(workspace.db, one.id)
            if one.pinned:
                pin(workspace.db, one.id, pinned=True)
            source.takeaways, source.pinned = source.takeaways + 1, source.pinned + one.pinned
        batch = EventBatch(self._request.history_filter)
        for turn in (turn for turn in found_data.turns if self._ledger.is_new("turn", turn.uuid)):
            batch.add(turn)
            source.turns += 1
        batch.store(workspace.db)

    def _screened(self, candidate: Candidate) -> Admitted:
        try:
            return gate.admit(self._workspace, candidate)
        except GateRejection as error:
            if error.check != "secrets":
                raise
            return gate.admit(self._workspace, replace(candidate, name="", title="", description=""))

    def _offer(self, key: str, found: Proposal) -> None:
        found.cycle = self._batch
        with self._workspace.db.transaction():
            self._ledger.add(key, found.id)
            if queue.offer(self._workspace.db, found):
                self._source.proposals.append(summarize_proposal(found))

    def _facts(self) -> None:
        workspace, ledger, items = self._workspace, self._ledger, self._found_data.items
        for found in self._found_data.tidyings:
            if not ledger.has(key := ledger.key("tidying", found.id)):
                self._offer(key, found)
        # Unlike a session's candidates, these add nothing to one that waits: they bring no evidence.
        waiting = queue.with_status(workspace.db, *OPEN)
        for done, item in enumerate(items):
            progress.report(f"Checking facts of {self._source.title}", done, len(items))
            for part in parts(replace(item.candidate, origin=self._source.title)):
                if ledger.has(key := ledger.key("fact", item.key or part.text)):
                    continue
                if len(self._source.proposals) >= _MOST_AT_ONCE:
                    self._found_data.left_out[f"beyond {_MOST_AT_ONCE:,} at once, for the next import"] += 1
                    continue
                try:
                    candidate = self._screened(part)
                    if gate.waiting_duplicate(candidate, waiting):
                        raise GateRejection("duplicate", "the same waits for review already")
                    waiting.append(gate.place(workspace, candidate))
                    self._offer(key, waiting[-1])
                except GateRejection as error:
                    if error.check in ("duplicate", "rejected"):  # What is false now may be true on another branch.
                        ledger.add(key)
                    text = fact.description_for(gate.cleaned(workspace, part.text))[:200]
                    self._source.refused.append(Refusal(text, error.check, str(error)))

    def _new_cycles(self) -> list[Record]:
        workspace, found = self._workspace, []
        seen = {(record.marker.commit, record.marker.timestamp) for record in read_log(workspace.project)}
        for line in self._found_data.cycles:
            try:
                record = parse_record(line.text, line.where)
            except DreamcheckError as error:
                workspace.notices.add(f"skipped {error}")
                continue
            stamp = (record.marker.commit, record.marker.timestamp)
            if not self._request.may_keep(record.session or "", record.marker.timestamp or "", line.text):
                self._found_data.left_out[WITHHELD] += 1
            elif any(stamp) and stamp in seen:
                self._ledger.known += 1
            elif self._ledger.is_new("cycle", line.text):
                seen.add(stamp)
                found.append(replace(record, cycle_id=record.cycle_id or digest(msgspec.json.encode(record), length=8)))
        return found

    def _cycles(self) -> None:
        """They go before the log's own lines, which keep their bytes and stay the latest."""
        workspace, path = self._workspace, self._workspace.project.memory_dir / CYCLE_LOG
        if not self._found_data.cycles:
            return
        if not workspace.db.is_persistent:
            self._source.cycles = len(self._new_cycles())
            return
        workspace.project.require_own_store()
        with transaction(workspace), workspace.db.transaction():
            found = sorted(self._new_cycles(), key=lambda record: record.marker.timestamp or "")
            if found:
                file = TextFile.decode(fs.read(path) or b"")
                fs.write(path.resolve(), file.splice(0, 0, [msgspec.json.encode(r).decode() for r in found]).encode())
        self._source.cycles = len(found)
