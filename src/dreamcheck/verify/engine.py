"""Runs the rules over a project's notes.

A check has four stages. `extract` finds the mentions in each note. Each rule looks its own up in the repo, and decides
on a `ClaimResult` for each; where rules disagree, this module settles it. `report` turns the false ones into findings.
"""

import math
import posixpath
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dreamcheck.clients import registry
from dreamcheck.notes import store
from dreamcheck.notes.fact import Fact, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.project import TEAM_FILES, Project
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_vendored, join
from dreamcheck.textfile import TextFile
from dreamcheck.verify import rules, suppress
from dreamcheck.verify.extract import NoteSource, extract
from dreamcheck.verify.findings import Finding, report
from dreamcheck.verify.rules.base import ClaimResult, Problem
from dreamcheck.verify.wording import is_narrative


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

    def __init__(self, project: Project) -> None:
        self._project = project
        self.view = RepoView(project)

    def check_project(self, repo_only: bool = False, also: Iterable[Path] = ()) -> CheckRun:
        """Checks the project's memory, its subagents' memory, and the instruction files of every client."""
        project, root = self._project, self._project.root
        stores = [] if repo_only else [project.store]
        stores += (store.load(f, project.settings.limits, project.notices) for f in registry.subagent_stores(root))
        loaded = (item.note.path for item in project.instructions if item.note.path.suffix.lower() == ".md")
        paths = [path for path in loaded if path.is_relative_to(root) and not path.is_relative_to(project.config_dir)]
        paths += (root / name for name in TEAM_FILES)
        paths += registry.instruction_files(root, (p for p in self.view.tree.paths.files if not is_vendored(p)))
        loose = [path for path in (*paths, *also) if not any(path.is_relative_to(store.folder) for store in stores)]
        # Where one is a link to another, the file itself is the one to name.
        distinct = {path.resolve(): path for path in sorted(loose, key=lambda path: not path.is_symlink())}
        return self.check_notes(list(filter(None, map(project.read_note, distinct.values()))), stores)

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
        return self._check_claims([self._new_source(text)])

    def check_facts(self, facts: list[Fact]) -> dict[Path, list[ClaimResult]]:
        """Checks the claims in facts from anywhere, as if each were written into this project's store now."""
        sources = {self._new_source(f"{fact.note.body}\n\n{fact.description}"): fact.path for fact in facts}
        by_path: dict[Path, list[ClaimResult]] = {fact.path: [] for fact in facts}
        for result in self._check_claims(list(sources)):
            by_path[sources[result.mention.source]].append(result)
        return by_path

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
        sources = [*(self._source(note, False) for note in loose), *(self._source(note, True) for note in stored)]
        results = self._check_claims(sources)
        problems = [_problem(result) for result in results if result.state == "false"]
        for rule in rules.RULES:
            problems += (problem for note in notes for problem in rule.check_note(note, self.view))
            problems += (problem for fact in facts for problem in rule.check_fact(fact, self.view))
            problems += (problem for store in stores for problem in rule.check_store(store, self.view))
        return CheckRun(_reported(problems, notes), results, notes, stores)

    def _check_claims(self, sources: list[NoteSource]) -> list[ClaimResult]:
        extracted = extract(sources)
        if not extracted.passages and not extracted.mentions:
            return []
        self.view.history  # noqa: B018 - starts git reading its history
        decided: dict[tuple[NoteSource, int, str], ClaimResult] = {}
        for rule in sorted(rules.RULES, key=lambda rule: rule.priority):
            for result in rule.check_claims(extracted, self.view):
                key = (result.mention.source, result.mention.line, result.text)
                if not self._is_hindsight(result) and (key not in decided or _overrules(result, decided[key])):
                    decided[key] = result
        # A fact that says in one place that a thing is gone is not wrong to speak of it in another.
        stored = [result for result in decided.values() if result.mention.source.in_store]
        false = {(result.mention.source, result.text) for result in stored if result.state == "false"}
        excused = {(m.source, m.text) for m in extracted.mentions if (m.source, m.text) in false and m.stance == "past"}
        return [result for result in decided.values() if (result.mention.source, result.text) not in excused]

    def _is_hindsight(self, result: ClaimResult) -> bool:
        """Tells whether the author seems to have known that the thing was gone: "`old.py` rejected bad input"."""
        mention, by = result.mention, result.breakage.by
        if by is None or not is_narrative(mention.before, mention.after):
            return False
        # The commit that removes a thing often also writes the line that says so.
        written_at = mention.written_at(self.view)
        return by.time < written_at or (by.time == written_at and mention.is_dated(self.view))

    def _new_source(self, text: str) -> NoteSource:
        return self._source(Note.parse(self._project.memory_dir / "new.md", TextFile(text), time.time()), True)

    def _source(self, note: Note, in_store: bool) -> NoteSource:
        root, bases, folder = self._project.root, [""], ""
        if note.path.is_relative_to(root) and not in_store:
            folder = posixpath.dirname(note.path.relative_to(root).as_posix())
            # A note in a client's own folder, such as `svc/.claude/rules/`, speaks of the folder around that.
            subject = re.split(r"(?:^|/)\.", folder)[0]
            scopes = [posixpath.dirname(re.split(r"[*?{\[]", glob)[0]) for glob in registry.scope_globs(note)]
            bases = [subject, *filter(None, (join(subject, scope) for scope in scopes)), "", folder]
        written_at = math.floor(Fact(note).written_at)  # git counts whole seconds.
        return NoteSource(note, folder, tuple(dict.fromkeys(bases)), written_at, in_store)


def _overrules(later: ClaimResult, earlier: ClaimResult) -> bool:
    """Tells whether a later result for the same words replaces an earlier one."""
    if earlier.state == "absent":
        return True
    if rules.KINDS[later.kind].is_specific:
        return later.state == "false" or earlier.state == "holds"
    # A word that is alive as one kind of thing is not gone as another. But a live `a.py` does not save `a.py::name`.
    return later.state == "holds" and later.kind != earlier.kind and ":" not in later.text


def _problem(result: ClaimResult) -> Problem:
    place = (result.mention.source.note.path, result.mention.line, result.text)
    return Problem(result.kind, *place, result.message, result.breakage, result.replacement, result.rewrite)


def _reported(problems: Iterable[Problem], notes: list[Note]) -> list[Finding]:
    """Returns a finding for each distinct problem that is not ignored, by file and line."""
    by_path = {note.path: note for note in notes}
    distinct = {(str(p.file), p.line, p.kind, p.text): report(p, by_path[p.file]) for p in problems}
    return suppress.without_ignored([distinct[key] for key in sorted(distinct)], notes)
