"""Testing notes against one project."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.agents.claude.instructions import rule_scope
from dreamcheck.agents.project import Project
from dreamcheck.notes.fact import Fact, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.notes.textfile import TextFile
from dreamcheck.verify import health, quotes
from dreamcheck.verify.claims import KINDS
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.mentions import Source, mentions
from dreamcheck.verify.outcome import Outcome, World
from dreamcheck.verify.past import Past
from dreamcheck.verify.worktree import WorkTree

# Words that add nothing to the claim that something exists, or is defined in a file.
_CONNECTIVES = frozenset(
    (
        "a an and are class command constant declared defined defines directory exist exists file folder"
        " function has in is live lives method module project recipe repo script target the there this"
    ).split()
)


class Survey(NamedTuple):
    findings: list[Finding]
    outcomes: list[Outcome]
    notes: list[Note]


def verdict(fact: Fact, findings: Iterable[Finding]) -> Verdict:
    """What holds of a fact now, given its own findings."""
    settled = [finding for finding in findings if not finding.branch_only]
    if any(finding.is_stale for finding in settled):
        return "stale"
    if any(finding.kind == "evidence_changed" for finding in settled):
        return "changed"
    return "confirmed" if fact.get("verdict") == "confirmed" and fact.get("checked_by") else "unverified"


def proves(statement: str, outcomes: list[Outcome]) -> bool:
    """Whether the whole statement is a claim that code tested, and found true."""
    if not outcomes or any(outcome.state != "holds" for outcome in outcomes):
        return False
    for outcome in sorted(outcomes, key=lambda o: -len(o.text)):
        statement = statement.replace(outcome.text, " ")
    words = set(re.findall(r"\w+", statement.lower()))
    if not words <= _CONNECTIVES:
        return False
    paths = [outcome for outcome in outcomes if outcome.kind == "stale_path"]
    others = [outcome for outcome in outcomes if outcome not in paths]
    if len(outcomes) == 1:
        return bool(outcomes[0].found_in) and not (paths and words & {"class", "constant", "function", "method"})
    # That two things exist does not show that one is in the other.
    return len(paths) == 1 and all(set(other.found_in) & set(paths[0].found_in) for other in others)


class Verifier:
    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def world(self) -> World:
        project = self._project
        tree = WorkTree(project.root, project.repo, project.notices)
        past = Past(project.repo, project.head, tree, project.notices) if project.repo and project.head else None
        return World(tree, past, project.notices)

    def own_notes(self) -> list[Note]:
        """The instruction files and team memory that speak of this project."""
        project = self._project
        loaded = [item.note for item in project.instructions if item.owner == "project"]
        inside = [n for n in loaded if n.path.is_relative_to(project.root) and n.path.suffix.lower() == ".md"]
        return list({note.path.resolve(): note for note in reversed([*inside, *project.team_notes])}.values())[::-1]

    def survey_project(self) -> Survey:
        return self.survey(self.own_notes(), [self._project.store])

    def survey_files(self, paths: Iterable[Path]) -> Survey:
        """What some notes claim and cite, leaving the store around them aside."""
        notes = [note for path in paths if (note := self._project.read_note(path))]
        stored = [note for note in notes if note.path.is_relative_to(self._project.memory_dir)]
        return self._survey([note for note in notes if note not in stored], stored, [])

    def survey(self, notes: list[Note], stores: list[Store]) -> Survey:
        return self._survey(notes, [note for store in stores for note in store.notes], stores)

    def _survey(self, notes: list[Note], stored: list[Note], stores: list[Store]) -> Survey:
        sources = [*(self._source(note, False) for note in notes), *(self._source(note, True) for note in stored)]
        outcomes = self._test(sources)
        findings = [
            *(_finding(outcome) for outcome in outcomes if outcome.state == "false"),
            *(finding for note in stored for finding in quotes.findings(Fact(note), self.world)),
            *(finding for source in sources for finding in health.of_note(source.note)),
            *(finding for store in stores for finding in health.of_store(store, self._project.settings.cutoff)),
        ]
        unique = {(f.file, f.line, f.kind, f.text): _explained(f) for f in findings}
        return Survey([unique[key] for key in sorted(unique)], outcomes, [source.note for source in sources])

    def test_text(self, text: str) -> list[Outcome]:
        """The claims in a statement that is not a note yet."""
        note = Note.of(self._project.memory_dir / "new.md", TextFile(text), float("inf"))
        return self._test([self._source(note, True)])

    def _test(self, sources: list[Source]) -> list[Outcome]:
        found = [mention for source in sources for mention in mentions(source)]
        return [outcome for test in KINDS for outcome in test(found, self.world)] if found else []

    def _source(self, note: Note, in_store: bool) -> Source:
        root, bases = self._project.root, [""]
        if note.path.is_relative_to(root) and not in_store:
            folder = note.path.parent.relative_to(root).as_posix()
            # A note in a client's own folder, such as `svc/.claude/rules/`, speaks of the folder around that.
            home = re.split(r"(?:^|/)\.", folder)[0]
            scopes = (posixpath.dirname(re.split(r"[*?{\[]", glob)[0]) for glob in rule_scope(note))
            bases = [home, *scopes, "", "" if folder == "." else folder]
        return Source(note, tuple(dict.fromkeys(bases)), Fact(note).written_at, in_store)


def _finding(outcome: Outcome) -> Finding:
    mention = outcome.mention
    return replace(
        Finding.at(outcome.kind, Path(mention.source.note.path), mention.line, outcome.text, outcome.message),
        replacement=outcome.replacement,
        rewrite=outcome.rewrite,
        commit=(outcome.cause and outcome.cause.commit) or None,
        branch_only=outcome.branch_only,
    )


def _explained(finding: Finding) -> Finding:
    return replace(finding, message=f"differs on this branch: {finding.message}") if finding.branch_only else finding
