"""Taking in what an importer found: facts go to the queue, the rest to history, tombstones and the cycle log."""

from collections import Counter

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dreamcheck import progress
from dreamcheck.changes import files, gate, queue, tombstones, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN, Candidate, Proposal, Turned
from dreamcheck.dream import cycle_log
from dreamcheck.dream.record import Record
from dreamcheck.errors import DreamcheckError
from dreamcheck.gather import capture
from dreamcheck.history import reading, takeaways
from dreamcheck.history.batch import Batch
from dreamcheck.importers import wording
from dreamcheck.importers.haul import WITHHELD, Haul, Request
from dreamcheck.importers.ledger import Ledger
from dreamcheck.notes import fact
from dreamcheck.notes.store import CYCLE_LOG
from dreamcheck.notes.textfile import TextFile, digest
from dreamcheck.search.gist import gist

_MOST_AT_ONCE = 5_000  # Each is compared with all that wait.


class Entry(Struct):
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


class Source(Struct):
    system: str
    title: str
    path: str
    proposals: list[Entry] = []
    takeaways: int = 0
    pinned: int = 0
    turns: int = 0
    tombstones: int = 0
    cycles: int = 0
    known: int = 0  # Imported before.
    refused: list[Refusal] = []
    left_out: dict[str, int] = {}
    remarks: list[str] = []


def entry(found: Proposal) -> Entry:
    if not (candidate := found.candidate):
        return Entry(found.id, found.kind, found.name, "", found.reason, False)
    needs_a_look = found.kind != "new_fact" or bool(found.details)
    return Entry(found.id, found.kind, found.name, candidate.type, " ".join(candidate.text.split()), needs_a_look)


class Intake:
    def __init__(self, request: Request, source: Source, haul: Haul, batch: str) -> None:
        self._request, self._source, self._haul, self._batch = request, source, haul, batch
        self._context: Context = request.context
        self._ledger = Ledger(self._context.db, source.system)

    def run(self) -> None:
        with self._context.db.transaction():
            self._tombstones()
            self._history()
        self._facts()
        self._cycles()
        self._source.known, self._source.remarks = self._ledger.known, self._haul.remarks
        self._source.left_out = dict(+Counter(self._haul.left_out))

    def _tombstones(self) -> None:
        context, haul = self._context, self._haul
        for hashed, at in haul.hashes.items():
            if self._ledger.is_new("hash", hashed):
                tombstones.add_hash(context.db, hashed, at)
                self._source.tombstones += 1
        for text in dict.fromkeys([*haul.rejected, *haul.forgotten]):
            if text.strip() and self._ledger.is_new("tombstone", text):
                tombstones.add(
                    context.db, gate.cleaned(context, text), "rejected" if text in haul.rejected else "forgot"
                )
                self._source.tombstones += 1

    def _history(self) -> None:
        context, haul, source = self._context, self._haul, self._source
        if not reading.is_enabled(context.project):
            haul.left_out["takeaways and chunks, since history is turned off"] += len(haul.takeaways) + len(haul.turns)
            return
        for one in (one for one in haul.takeaways if one.text and self._ledger.is_new("takeaway", one.id)):
            one.text, one.files = gate.cleaned(context, one.text), capture.checked_files(context, one.files)
            takeaways.add(context.db, [one])
            # The durable ones are among the facts, and a session's end must not offer them again.
            takeaways.mark_offered(context.db, one.id)
            if one.pinned:
                takeaways.pin(context.db, one.id, pinned=True)
            source.takeaways, source.pinned = source.takeaways + 1, source.pinned + one.pinned
        batch = Batch(self._request.sieve)
        for turn in (turn for turn in haul.turns if self._ledger.is_new("turn", turn.uuid)):
            batch.add(turn)
            source.turns += 1
        batch.store(context.db)

    def _screened(self, candidate: Candidate) -> Candidate:
        try:
            return gate.screen(self._context, candidate)
        except Turned as error:
            if error.check != "secrets":
                raise
            return gate.screen(self._context, replace(candidate, name="", title="", description=""))

    def _offer(self, key: str, found: Proposal) -> None:
        found.cycle = self._batch
        with self._context.db.transaction():
            self._ledger.add(key, found.id)
            if queue.offer(self._context.db, found):
                self._source.proposals.append(entry(found))

    def _facts(self) -> None:
        context, ledger, items = self._context, self._ledger, self._haul.items
        for found in self._haul.tidyings:
            if not ledger.has(key := ledger.key("tidying", found.id)):
                self._offer(key, found)
        # Unlike a session's candidates, these add nothing to one that waits: they bring no evidence.
        waiting = {
            p.candidate.text: gist(p.candidate.text) for p in queue.with_status(context.db, *OPEN) if p.candidate
        }
        for done, item in enumerate(items):
            progress.report(f"Checking facts of {self._source.title}", done, len(items))
            for part in wording.parts(replace(item.candidate, origin=self._source.title)):
                if ledger.has(key := ledger.key("fact", item.key or part.text)):
                    continue
                if len(self._source.proposals) >= _MOST_AT_ONCE:
                    self._haul.left_out[f"beyond {_MOST_AT_ONCE:,} at once, for the next import"] += 1
                    continue
                try:
                    candidate = self._screened(part)
                    new = gist(candidate.text)
                    if candidate.text in waiting or any(old.covers(new) for old in waiting.values()):
                        raise Turned("duplicate", "the same waits for review already")
                    self._offer(key, gate.place(context, candidate))
                    waiting[candidate.text] = new
                except Turned as error:
                    if error.check in ("duplicate", "rejected"):  # What is false now may be true on another branch.
                        ledger.add(key)
                    text = fact.cue_for(gate.cleaned(context, part.text))[:200]
                    self._source.refused.append(Refusal(text, error.check, str(error)))

    def _new_cycles(self) -> list[Record]:
        context, found = self._context, []
        seen = {(record.marker.commit, record.marker.timestamp) for record in cycle_log.read(context.project)}
        for line in self._haul.cycles:
            try:
                record = cycle_log.parse(line.text, line.where)
            except DreamcheckError as error:
                context.notices.add(f"skipped {error}")
                continue
            stamp = (record.marker.commit, record.marker.timestamp)
            if not self._request.lets_in(record.session or "", record.marker.timestamp or "", line.text):
                self._haul.left_out[WITHHELD] += 1
            elif any(stamp) and stamp in seen:
                self._ledger.known += 1
            elif self._ledger.is_new("cycle", line.text):
                seen.add(stamp)
                found.append(replace(record, cycle_id=record.cycle_id or digest(msgspec.json.encode(record), length=8)))
        return found

    def _cycles(self) -> None:
        """They go before the log's own lines, which keep their bytes and stay the latest."""
        context, path = self._context, self._context.project.memory_dir / CYCLE_LOG
        if not self._haul.cycles:
            return
        if not context.db.is_kept:
            self._source.cycles = len(self._new_cycles())
            return
        context.project.require_own_store()
        with writer.locked(context), context.db.transaction():
            found = sorted(self._new_cycles(), key=lambda record: record.marker.timestamp or "")
            if found:
                file = TextFile.decode(files.read(path) or b"")
                files.write(
                    path.resolve(), file.splice(0, 0, [msgspec.json.encode(r).decode() for r in found]).encode()
                )
        self._source.cycles = len(found)
