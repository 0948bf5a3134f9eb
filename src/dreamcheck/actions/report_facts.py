"""For the report: each fact with its verdict, and the index as the client loads it."""

from collections import defaultdict
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, progress
from dreamcheck.changes.context import Context
from dreamcheck.curate import audit
from dreamcheck.history import usage
from dreamcheck.notes import index, sharing, textfile
from dreamcheck.notes.fact import Evidence, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.verify import quotes
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import verdict

VERDICTS: tuple[Verdict, ...] = ("stale", "changed", "unverified", "confirmed")  # What needs attention comes first.


class FactRow(Struct, kw_only=True):
    name: str
    file: str
    type: str
    description: str
    statement: str
    text: str
    verdict: Verdict
    checked_by: str
    is_mirror: bool
    is_cut: bool  # Each index line that points to it is beyond the client's cut.
    tokens: int
    written: str
    last_read: str
    evidence: list[Evidence]
    holding: list[str]  # Its claims that code found true.
    findings: list[Finding]


class Checked(Struct):
    facts: list[FactRow]
    claims: int
    elsewhere: list[tuple[str, Finding]]  # In notes that are not facts, each with its file as shown.


class IndexLine(Struct):
    number: int
    text: str
    is_cut: bool


def _index(context: Context) -> Note | None:
    store = context.project.store
    return store.index or (Note.of(store.index_path, store.loaded_index, 0) if store.loaded_index else None)


def index_lines(context: Context) -> list[IndexLine]:
    note, cut = _index(context), set(context.project.index_load.cut)
    return [IndexLine(n, line, n in cut) for n, line in enumerate(note.lines if note else (), 1) if line.strip()]


def _cut_targets(context: Context) -> set[str]:
    note, cut = _index(context), set(context.project.index_load.cut)
    pointers = index.pointers(note) if note else []
    return {p.target for p in pointers if p.line in cut} - {p.target for p in pointers if p.line not in cut}


def checked(context: Context) -> Checked:
    project = context.project
    tested = context.verifier.survey_project()
    audited = audit.as_the_queue_has_it(context, audit.extended(context, tested))
    # Acknowledging a finding quiets it, but a verdict still needs its proof.
    proofs = [f for f in tested.findings if f.is_stale or f.kind == "evidence_changed"]
    findings: dict[Path, list[Finding]] = defaultdict(list)
    for finding in dict.fromkeys([*proofs, *audited.findings]):
        findings[Path(finding.file)].append(finding)
    holding: dict[Path, dict[str, None]] = defaultdict(dict)
    for outcome in tested.outcomes:
        if outcome.state == "holds":
            holding[outcome.mention.source.note.path][outcome.text] = None

    store, cut, reads = project.store, _cut_targets(context), usage.last_uses(context.db, project.memory_dir)
    rows = []
    for done, fact in enumerate(store.facts):
        progress.report("Reading facts", done, len(store.facts))
        state = verdict(fact, findings[fact.path])
        rows.append(
            FactRow(
                name=fact.name,
                file=project.shown(fact.path),
                type=fact.type,
                description=fact.description,
                statement=fact.statement,
                text=fact.note.body,
                verdict=state,
                checked_by=fact.get("checked_by") if state == "confirmed" else "",
                is_mirror=sharing.is_mirror(fact),
                is_cut=store.target(fact.path) in cut,
                tokens=textfile.tokens(fact.note.file.text),
                written=clock.iso(fact.written_at),
                last_read=reads.get(fact.name, ""),
                evidence=quotes.where_they_stand(fact, context.verifier.world),
                holding=list(holding[fact.path]),
                findings=findings[fact.path],
            )
        )
    rows.sort(key=lambda row: row.written, reverse=True)
    rows.sort(key=lambda row: VERDICTS.index(row.verdict))
    return Checked(
        rows,
        sum(outcome.state != "absent" for outcome in tested.outcomes),
        [(project.shown(f.file), f) for f in audited.findings if Path(f.file) not in store.by_path],
    )
