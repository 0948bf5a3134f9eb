"""The format of `.consolidation-log.jsonl`, which has one line for each dream: a Record of what it did.

Every field is optional, so that other tools' records can be read too.
"""

from contextlib import suppress

import msgspec
from msgspec import Struct, field

from dreamcheck import config, fs, textfile
from dreamcheck.changes.proposal import Proposal, Rigor
from dreamcheck.changes.transaction import Transaction
from dreamcheck.db import json_column
from dreamcheck.dream.rigor import suggested_rigor
from dreamcheck.errors import DreamcheckError, NewerFormat
from dreamcheck.fleet.stats import Costs
from dreamcheck.notes.store import CYCLE_LOG
from dreamcheck.project import Project
from dreamcheck.redact import redact
from dreamcheck.text import load_json
from dreamcheck.textfile import TextFile

FORMAT = 1
_MAX_LOG_BYTES = 50_000_000  # About ten thousand dreams.


class Scope(Struct):
    git_range: str = ""
    git_commits: int = 0
    session_candidates: int = 0
    memories_reviewed: int = 0
    signals: int = 0
    signals_waiting: int = 0
    secrets_withheld: int = 0


class RigorUsed(Struct):
    phase: str = "provisional"
    prune_pressure: bool = False
    prune_reason: str = ""
    kept_all: bool = False
    applied: str = ""
    override_reason: str = ""
    bands: tuple[int, int] = (3, 8)  # The magnitudes at which SUBSTANTIAL and HEAVY began at the time.


class Verification(Struct):
    confirmed: int = 0
    corrected: int = 0
    unverifiable: int = 0
    method: str = "inline"
    claims_tested: int = 0
    claims_false: int = 0


class RecordEntry(Struct):
    action: str = ""
    tier: str = "-"
    store: str = "-"
    scope: str = ""
    name: str = ""
    reason: str = ""
    citation: str | None = ""
    files: list[str] = []


class ProposalEntry(Struct):
    id: str = ""
    kind: str = ""
    name: str = ""
    reason: str = ""
    safe: bool = False

    @classmethod
    def from_proposal(cls, proposal: Proposal) -> "ProposalEntry":
        return cls(proposal.id, proposal.kind, proposal.name, proposal.reason, proposal.is_safe)


class ProjectInstructions(Struct):
    before: int = 0
    after: int = 0
    before_tokens: int = 0
    after_tokens: int = 0
    budget_tokens: int = 4000
    over: bool = False


class GlobalInstructions(Struct):
    present: bool = False
    lines: int = 0
    tokens: int = 0
    budget_tokens: int = 4000
    over: bool = False


class Index(Struct):
    before_lines: int = 0
    after_lines: int = 0
    before_bytes: int = 0
    after_bytes: int = 0
    before_tokens: int = 0
    after_tokens: int = 0
    budget_tokens: int = 1500
    over: bool = False
    cut_lines: int = 0


class Facts(Struct):
    before: int = 0
    after: int = 0


class Budget(Struct):
    claude_md: ProjectInstructions = field(default_factory=ProjectInstructions)
    global_claude_md: GlobalInstructions = field(default_factory=GlobalInstructions)
    index: Index = field(default_factory=Index)
    recall_facts: Facts = field(default_factory=Facts)


class Health(Struct):
    index_pointers_ok: bool = True
    broken: list[str] = []
    dangling_links: list[str] = []
    findings: dict[str, int] = {}  # How many are still open, by kind.
    left_waiting: list[str] = []  # The ids of fixes that have waited through two sweeps.
    weak_cues: int = 0


class External(Struct):
    """What other programs did to the store since the last dream."""

    added: list[str] = []
    edited: list[str] = []
    removed: list[str] = []
    faulty: list[str] = []  # The added or edited facts that have a finding.


class SharedEntry(Struct):
    name: str = ""
    scope: str = ""


class CrossProject(Struct):
    global_store_facts: int = 0
    pulled: list[SharedEntry] = []
    promoted: list[SharedEntry] = []
    refreshed: int = 0
    held: int = 0
    universal: int = 0
    differential: int = 0
    edges: int = 0
    gc_removed: int = 0


class TopTemplate(Struct):
    t: str = ""  # The command template.
    n: int = 0  # How often it ran.
    d: int = 0  # On how many days.


class TopChain(Struct):
    t: list[str] = []
    n: int = 0
    d: int = 0


class Distilled(Struct):
    sessions: int = 0
    commands: int = 0
    n_recurring: int = 0
    n_chains: int = 0
    window: str | int = ""
    secrets_omitted: int = 0
    proposed: list[str] = []
    created: list[str] = []
    verdict: str = ""  # One line: what was proposed or created, or what stopped the top candidate.
    top: list[TopTemplate] = []
    top_chains: list[TopChain] = []


class Uncovered(Struct):
    source: str = ""
    citation: str = ""
    text: str = ""


class MarkerStamp(Struct):
    commit: str | None = ""
    timestamp: str | None = ""


class Record(Struct):
    dreamcheck_format: int = FORMAT
    cycle_id: str = ""
    project: str = ""
    session: str | None = ""
    dry_run: bool = False
    scope: Scope = field(default_factory=Scope)
    rigor: RigorUsed = field(default_factory=RigorUsed)
    verification: Verification = field(default_factory=Verification)
    entries: list[RecordEntry] = []
    proposed: list[ProposalEntry] = []  # This dream's proposals that were still waiting at its end.
    pending: int = 0  # How many proposals wait, from any dream.
    uncovered: list[Uncovered] = []  # The best few signals that led to no candidate or decision.
    uncovered_total: int = 0
    budget: Budget = field(default_factory=Budget)
    health: Health = field(default_factory=Health)
    external: External = field(default_factory=External)
    cross_project: CrossProject = field(default_factory=CrossProject)
    network: Costs = field(default_factory=Costs)
    distill: Distilled = field(default_factory=Distilled)
    marker: MarkerStamp = field(default_factory=MarkerStamp)

    @property
    def magnitude(self) -> int:
        return self.scope.git_commits + self.scope.session_candidates

    def suggested_rigor(self, more_candidates: int = 0) -> Rigor:
        return suggested_rigor(self.magnitude + more_candidates, config.RigorSettings(*self.rigor.bands))

    @property
    def writes(self) -> int:
        return sum(entry.action in ("added", "corrected", "deleted") for entry in self.entries)

    @property
    def outcome(self) -> str:
        """Returns the headline. It depends on what was written, whereas rigor depends on what there was to read."""
        if self.writes or any(entry.action == "reconciled" and entry.files for entry in self.entries):
            return "LIGHT PASS" if self.writes <= 2 else "SUBSTANTIAL PASS"
        inputs = (self.magnitude, self.scope.memories_reviewed, self.scope.signals, self.entries, self.pending)
        return "NO-OP PASS" if any(inputs) else "NOTHING TO CONSOLIDATE"


def _redacted(value: object) -> object:
    """Returns a JSON value without its secrets and null fields. Another tool's record may hold either."""
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def parse_record(text: str, where: str) -> Record:
    """Returns the record in a JSON text, or raises DreamcheckError with `where` in its message."""
    try:
        values = _redacted(load_json(text))
        version = values.get("dreamcheck_format") if isinstance(values, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise NewerFormat(where, version, FORMAT)
        if isinstance(values, dict) and values.keys().isdisjoint(Record.__struct_fields__):
            raise ValueError("it has none of a record's fields")
        return msgspec.convert(values, Record, strict=False)
    except ValueError as error:
        raise DreamcheckError(f"{where}: is not a cycle record ({error})") from error


def read_log(project: Project) -> list[Record]:
    """Returns the project's records, oldest first. A line that cannot be read is skipped with a notice."""
    path = project.memory_dir / CYCLE_LOG
    file = textfile.read(path, _MAX_LOG_BYTES, is_fixed=True) or TextFile()
    records = []
    for number, line in enumerate(file.text.split("\n"), 1):
        try:
            if line.strip():
                records.append(parse_record(line, f"{path}:{number}"))
        except DreamcheckError as error:
            project.notices.add(f"skipped {error}")
    return records


def append_to_log(tx: Transaction, record: Record) -> None:
    """Adds a record to the cycle log. A dream that was interrupted after this step replaces its own line."""
    project = tx.workspace.project
    project.require_own_store()
    path = project.memory_dir / CYCLE_LOG
    file = textfile.read(path, _MAX_LOG_BYTES, is_fixed=True) or TextFile()
    start = end = len(file.lines)
    with suppress(DreamcheckError):  # A last line that cannot be read is not ours, and stays.
        if file.lines and parse_record(file.lines[-1], str(path)).cycle_id == record.cycle_id:
            start -= 1
    fs.write(path.resolve(), file.splice(start, end, [json_column.encode(record)]).encode())
