"""Makes the report's row for each note: its verdict, its rendered text, and what is wrong with it."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dreamcheck import clock, progress
from dreamcheck.audit.findings import CurrentFindings
from dreamcheck.audit.summary import Counts, Summary
from dreamcheck.history import queries
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Evidence, Fact, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.report import markup
from dreamcheck.text import estimate_tokens
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.suspects import Suspect
from dreamcheck.verify.tally import statement_of, tally
from dreamcheck.workspace import Workspace

MAX_LINES = 1_000  # Of one note.


class FactCard(NamedTuple):
    name: str
    gist: str
    checked_by: str
    is_mirror: bool
    is_cut: bool  # Each index line that points to it is beyond the client's cut.
    written: str
    last_read: str
    evidence: list[Evidence]


class NoteRow(Struct, kw_only=True):
    file: str
    title: str
    type: str  # A fact's type, or else "index" or "instructions".
    verdict: Verdict
    counts: Counts
    extent: str  # How many of its statements are false, if any is.
    is_always_loaded: bool
    tokens: int
    lines: int
    passages: list[markup.RenderedPart]
    findings: dict[int, list[Finding]]  # These and the suspects are by line.
    suspects: dict[int, list[Suspect]]
    holding: list[str]  # Its claims that code found true.
    fact: FactCard | None = None


def loaded_index(workspace: Workspace) -> Note | None:
    """Returns the index, or where there is none the one that the client would write."""
    store = workspace.project.store
    return store.index or (Note.parse(store.index_path, store.loaded_index, 0) if store.loaded_index else None)


def _cut_targets(workspace: Workspace) -> set[str]:
    """Returns the files that the index links to only below the client's cut."""
    note, cut = loaded_index(workspace), set(workspace.project.index_load.cut)
    pointers = index.pointers(note) if note else []
    return {p.target for p in pointers if p.line in cut} - {p.target for p in pointers if p.line not in cut}


def _marks(note: Note, findings: list[Finding], suspects: list[Statement]) -> dict[Statement, str]:
    """Returns how each statement is marked. Where several marks apply, the gravest wins."""
    marks = dict.fromkeys(suspects, "suspect")
    for finding in sorted(findings, key=lambda finding: (finding.is_stale, finding.checked_by == "code")):
        if finding.is_stale and (false := statement_of(note, finding)):
            marks[false] = "false" if finding.checked_by == "code" else "model"
        elif (statement := note.statement_at(finding.line, finding.text)) and finding.text in statement.joined:
            marks[statement] = "problem"
    return marks


def note_rows(workspace: Workspace, current: CurrentFindings, summary: Summary) -> list[NoteRow]:
    """Returns a row for each note that was checked, in the order of the summary."""
    project, run = workspace.project, current.run
    # The user can hide a finding, but a fact's verdict still rests on it, so it stays on the page as the proof.
    proofs = [finding for finding in run.findings if finding.verdict and Path(finding.file) in project.store.by_path]
    findings: dict[str, dict[int, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for finding in dict.fromkeys([*proofs, *current.reported]):
        findings[finding.file][finding.line].append(finding)
    suspects: dict[str, dict[int, list[Suspect]]] = defaultdict(lambda: defaultdict(list))
    for suspect in summary.suspects:
        suspects[suspect.file][suspect.line].append(suspect)
    holding: dict[Path, dict[str, None]] = defaultdict(dict)
    for claim in run.claims:
        if claim.state == "holds":
            holding[claim.mention.source.note.path][claim.text] = None
    cut, reads = _cut_targets(workspace), queries.last_uses(workspace.db, project.memory_dir)

    rows = []
    for done, item in enumerate(summary.notes):
        progress.report("Reading notes", done, len(summary.notes))
        file, note = str(item.path), run.by_file[str(item.path)]
        own = [finding for on_line in findings[file].values() for finding in on_line]
        marks = _marks(note, own, [statement for statement, state in item.states.items() if state == "suspect"])
        row = NoteRow(
            file=project.display_path(file),
            title=project.display_path(file),
            type="index" if item.path == project.store.index_path else "instructions",
            verdict=workspace.verifier.verdict(Fact(note), own),
            counts=item.counts,
            extent=str(false) if own and (false := tally(note, own)).false else "",
            is_always_loaded=item.is_always_loaded,
            tokens=estimate_tokens(note.file.text),
            lines=len(note.lines),
            passages=markup.passages(note, marks, {*findings[file], *suspects[file]}, MAX_LINES),
            findings=findings[file],
            suspects=suspects[file],
            holding=list(holding[item.path]),
        )
        if fact := project.store.by_path.get(item.path):
            row.title, row.type = fact.get("name") or fact.name, fact.type
            row.fact = FactCard(
                name=fact.name,
                gist=fact.description or fact.statement,
                checked_by=fact.get("checked_by") if row.verdict == "confirmed" else "",
                is_mirror=shared_fields.is_mirror(fact),
                is_cut=project.store.target(fact.path) in cut,
                written=clock.iso(fact.written_at),
                last_read=reads.get(fact.name, ""),
                evidence=evidence.relocate_evidence(fact, workspace.verifier.view),
            )
        rows.append(row)
    return rows
