"""Runs the rules over a project's notes.

A check has four stages. `extract` finds the mentions in each note. Each rule looks its own up in the repo, and decides
on a `ClaimResult` for each; where rules disagree, `claims` settles it. `report` turns the false ones into findings.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dreamcheck.db.database import Database
from dreamcheck.notes.fact import Fact, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.project import Project
from dreamcheck.repo.view import RepoView
from dreamcheck.textfile import TextFile
from dreamcheck.verify import rules, suppress
from dreamcheck.verify.blind_spots import BlindSpots
from dreamcheck.verify.cache import ClaimCache
from dreamcheck.verify.extract import NoteSource
from dreamcheck.verify.findings import Finding, report
from dreamcheck.verify.rules.base import ClaimResult, Problem
from dreamcheck.verify.sources import project_notes, source_of
from dreamcheck.verify.verdicts import Verdicts


@dataclass(frozen=True)
class CheckRun:
    """What one check read and found. `claims` has the result of every claim, the true ones included."""

    findings: list[Finding]
    claims: list[ClaimResult]
    notes: list[Note]
    stores: list[Store]

    @cached_property
    def by_file(self) -> dict[str, Note]:
        return {str(note.path): note for note in self.notes}

    def store_of(self, path: Path) -> Store:
        return next(store for store in self.stores if path.is_relative_to(store.folder))

    def with_findings(self, findings: list[Finding]) -> "CheckRun":
        return replace(self, findings=findings)


class Verifier:
    """Checks notes against one project's code."""

    def __init__(self, project: Project, db: Database) -> None:
        self._project = project
        self.view = RepoView(project)
        self.verdicts = Verdicts(db, self.view)
        self.cache = ClaimCache(self.view)
        self._blind_spots = BlindSpots(self.view)

    def check_project(self, repo_only: bool = False, also: Iterable[Path] = ()) -> CheckRun:
        """Checks the project's memory, its subagents' memory, and the instruction files of every client."""
        return self.check_notes(*project_notes(self._project, self.view.tree, repo_only, also))

    def check_files(self, paths: Iterable[Path]) -> CheckRun:
        """Checks what some notes claim and cite, but not the store around them."""
        notes = list(filter(None, map(self._project.read_note, paths)))
        stored = [note for note in notes if note.path.is_relative_to(self._project.memory_dir)]
        return self._check([note for note in notes if note not in stored], stored, [])

    def check_notes(self, notes: list[Note], stores: list[Store]) -> CheckRun:
        return self._check(notes, [note for store in stores for note in store.notes], stores)

    def check_online(self, notes: list[Note]) -> list[Finding]:
        """Runs the checks that need the network."""
        return _reported((problem for rule in rules.RULES for problem in rule.check_online(notes, self.view)), notes)

    def check_text(self, text: str) -> list[ClaimResult]:
        """Checks the claims in a statement that is not a note yet."""
        return self._weighed(self.cache.results_of_drafts([self._new_source(text)]))

    def check_facts(self, facts: list[Fact]) -> dict[Path, list[ClaimResult]]:
        """Checks the claims in facts from anywhere, as if each were written into this project's store now."""
        sources = {self._new_source(f"{fact.note.body}\n\n{fact.description}"): fact.path for fact in facts}
        by_path: dict[Path, list[ClaimResult]] = {fact.path: [] for fact in facts}
        for result in self._weighed(self.cache.results_of_drafts(list(sources))):
            by_path[sources[result.mention.source]].append(result)
        return by_path

    def is_repairable_here(self, finding: Finding) -> bool:
        """Tells whether to repair a finding now. All branches share the store, but each has its own repo files."""
        return not finding.branch_only or self.view.tree.listed_path(Path(finding.file)) is not None

    def verdict(self, fact: Fact, findings: Iterable[Finding]) -> Verdict:
        """Returns a fact's status, given its own findings. A break that is only on this branch does not count."""
        verdicts = {finding.verdict for finding in findings if not finding.branch_only}
        if verdicts & {"stale", "changed"}:
            return "stale" if "stale" in verdicts else "changed"
        checked_by, body = fact.get("checked_by"), fact.note.body
        if fact.get("verdict") != "confirmed" or not checked_by:
            return "unverified"
        # A stored proof is repeated: "`run` is a function" has no finding once `run` has become a class.
        return "confirmed" if checked_by != "code" or self.confirms(body, self.check_text(body)) else "unverified"

    def confirms(self, statement: str, results: list[ClaimResult]) -> bool:
        """Tells whether the statement is one sentence that fits a rule's template, and that the rule proves true."""
        if not results or any(result.state != "holds" for result in results):
            return False
        return any(rule.confirms(statement.strip().removesuffix("."), self.view) for rule in rules.RULES)

    def _check(self, loose: list[Note], stored: list[Note], stores: list[Store]) -> CheckRun:
        notes, facts = [*loose, *stored], list(map(Fact, stored))
        root = self._project.root
        sources = [*(source_of(note, root, False) for note in loose), *(source_of(note, root, True) for note in stored)]
        results = self._weighed(self.cache.results(sources))
        problems: list[Problem] = []
        for rule in rules.RULES:
            problems += (problem for note in notes for problem in rule.check_note(note, self.view))
            problems += (problem for fact in facts for problem in rule.check_fact(fact, self.view))
            problems += (problem for store in stores for problem in rule.check_store(store, self.view))
        proved = [problem for problem in problems if not self._blind_spots.doubt(problem)]
        false = [_problem(result) for result in results if result.state == "false"]
        findings = self.verdicts.findings(notes, _reported([*false, *proved], notes))
        return CheckRun(suppress.without_ignored(findings, notes), results, notes, stores)

    def _weighed(self, results: list[ClaimResult]) -> list[ClaimResult]:
        return list(map(self._blind_spots.weigh, results))

    def _new_source(self, text: str) -> NoteSource:
        note = Note.parse(self._project.memory_dir / "new.md", TextFile(text), time.time())
        return source_of(note, self._project.root, True)


def _problem(result: ClaimResult) -> Problem:
    place = (result.mention.source.note.path, result.mention.line, result.text)
    return Problem(result.kind, *place, result.message, result.breakage, result.replacement, result.rewrite)


def _reported(problems: Iterable[Problem], notes: list[Note]) -> list[Finding]:
    """Returns a finding for each distinct problem that is not ignored, by file and line."""
    by_path = {note.path: note for note in notes}
    distinct = {(str(p.file), p.line, p.kind, p.text): report(p, by_path[p.file]) for p in problems}
    return suppress.without_ignored([distinct[key] for key in sorted(distinct)], notes)
