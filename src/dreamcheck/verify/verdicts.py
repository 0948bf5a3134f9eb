"""Keeps a model's verdicts on statements, each until the statement or the code that it rests on changes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dreamcheck import clock
from dreamcheck.db.database import Database
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.repo.history import Breakage
from dreamcheck.repo.view import RepoView
from dreamcheck.text import digest, first_few
from dreamcheck.verify import proofs
from dreamcheck.verify.findings import Finding, report
from dreamcheck.verify.proofs import Proof
from dreamcheck.verify.rules.base import Problem
from dreamcheck.verify.tally import statement_of

KIND = "stale_statement"

Outcome = Literal["holds", "false", "history", "unsure"]
Place = tuple[Path, Statement]

_KEPT_FOR_EACH = 3  # Earlier verdicts apply again when another branch is checked out.
# A whole sentence that names a piece of code, or has a subject of its own, means the same under any heading.
_STANDS_ALONE = re.compile(r"(?!\W*(?:it|its|this|that|these|they|their)\b)(?:.*`.+`.{10}|.{20,}[.。]$)", re.I | re.S)


class StatementVerdict(Struct, frozen=True, omit_defaults=True):
    """What a model made of a statement. `history` is anything that makes no claim about the code as it is."""

    outcome: Outcome
    note: str  # A digest of the path of the note in which it was judged.
    heading: str  # A digest of the heading that it stood under there.
    at: str
    head: str = ""
    proofs: tuple[Proof, ...] = ()
    reason: str = ""
    correction: str | None = None


def key_of(statement: Statement) -> str:
    """Returns what a statement has in common with the same statement in another note."""
    stands_alone = statement.kind in ("sentence", "description") and _STANDS_ALONE.match(statement.joined)
    return digest(statement.joined, *statement.parents, "" if stands_alone else statement.heading)


class Verdicts:
    """The stored verdicts of one project."""

    def __init__(self, db: Database, view: RepoView) -> None:
        self._db, self._view = db, view

    @cached_property
    def _by_key(self) -> dict[str, list[StatementVerdict]]:
        by_key = defaultdict(list)
        sql = "SELECT key, data FROM verdicts WHERE project = :project ORDER BY seq DESC"
        for key, data in self._db.run(sql):
            by_key[key].append(msgspec.json.decode(data, type=StatementVerdict))
        return by_key

    def save(
        self, place: Place, outcome: Outcome, rests_on: Iterable[Proof], reason: str = "", correction: str | None = None
    ) -> None:
        path, statement = place
        key, head = key_of(statement), self._view.history.head
        verdict = StatementVerdict(
            outcome, digest(path), digest(statement.heading), clock.now(), head, tuple(rests_on), reason, correction
        )
        self._by_key[key].insert(0, verdict)
        data = msgspec.json.encode(verdict).decode()
        self._db.run(
            "INSERT INTO verdicts VALUES (NULL, :project, :key, :at, :data)", key=key, at=verdict.at, data=data
        )
        older = (
            "SELECT seq FROM verdicts WHERE project = :project AND key = :key ORDER BY seq DESC LIMIT -1 OFFSET :kept"
        )
        self._db.run(f"DELETE FROM verdicts WHERE seq IN ({older})", key=key, kept=_KEPT_FOR_EACH)

    def standing(self, notes: Iterable[Note]) -> dict[Place, StatementVerdict]:
        """Returns the latest verdict that still applies to each statement of the notes, where there is one."""
        return self._standing(self._stored(notes))

    def findings(self, notes: list[Note], by_code: list[Finding]) -> list[Finding]:
        """Returns code's findings, and a model's for the other statements. A model's correction is added to code's."""
        stored = {p: found for p, found in self._stored(notes).items() if any(v.outcome == "false" for v in found)}
        false = {place: verdict for place, verdict in self._standing(stored).items() if verdict.outcome == "false"}
        by_path, findings = {note.path: note for note in notes}, []
        unreported = dict(false)
        for finding in by_code:
            note = by_path[Path(finding.file)]
            statement = statement_of(note, finding) if false else None
            if statement and (verdict := false.get((note.path, statement))):
                finding = msgspec.structs.replace(finding, correction=verdict.correction)
                unreported.pop((note.path, statement), None)
            findings.append(finding)
        findings += (
            self._finding(by_path[path], statement, verdict) for (path, statement), verdict in unreported.items()
        )
        return sorted(findings, key=lambda finding: (finding.file, finding.line))

    def _stored(self, notes: Iterable[Note]) -> dict[Place, list[StatementVerdict]]:
        stored = {}
        for note in notes if self._by_key else ():
            for statement in note.statements:
                if found := self._by_key.get(key_of(statement)):
                    # A line that was moved from "To do" to "Done" is a new statement.
                    own, heading = digest(note.path), digest(statement.heading)
                    stored[note.path, statement] = [v for v in found if v.note != own or v.heading == heading]
        return stored

    def _standing(self, stored: dict[Place, list[StatementVerdict]]) -> dict[Place, StatementVerdict]:
        every = {proof for found in stored.values() for verdict in found for proof in verdict.proofs}
        unchanged = proofs.still_standing(every, self._view)
        latest = {
            place: next((v for v in found if unchanged.issuperset(v.proofs)), None) for place, found in stored.items()
        }
        return {place: verdict for place, verdict in latest.items() if verdict}

    def _finding(self, note: Note, statement: Statement, verdict: StatementVerdict) -> Finding:
        message = f"a model judged this false: {verdict.reason} ({first_few(list(map(str, verdict.proofs)), 2)})"
        branch_only = any(proofs.is_only_on_this_branch(proof, self._view) for proof in verdict.proofs)
        problem = Problem(KIND, note.path, statement.line, statement.joined, message, Breakage(None, branch_only))
        return msgspec.structs.replace(report(problem, note), checked_by="model", correction=verdict.correction)
