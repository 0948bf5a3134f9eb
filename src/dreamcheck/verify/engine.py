"""Testing notes against one project."""

import math
import posixpath
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.clients import note_files
from dreamcheck.notes import store
from dreamcheck.notes.fact import Fact, Verdict
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.project import TEAM_FILES, Project
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_vendored, join
from dreamcheck.textfile import TextFile
from dreamcheck.verify import suppress
from dreamcheck.verify.extract import NoteSource, scan
from dreamcheck.verify.findings import ClaimResult, Finding
from dreamcheck.verify.rules import KINDS, deadline, evidence, symbol
from dreamcheck.verify.rules.store import of_note, of_store
from dreamcheck.verify.wording import is_narrative

# Words that add nothing to the claim that something exists, or is defined in a file.
_CONNECTIVES = frozenset(
    (
        "a an and are class command constant declared defined defines directory exist exists file folder"
        " function has in is live lives method module project recipe repo script target the there this"
    ).split()
)


@dataclass(frozen=True)
class CheckRun:
    findings: list[Finding]
    outcomes: list[ClaimResult]
    notes: list[Note]
    stores: list[Store]

    @cached_property
    def by_file(self) -> dict[str, Note]:
        return {str(note.path): note for note in self.notes}

    def store_of(self, path: Path) -> Store:
        return next(found for found in self.stores if path.is_relative_to(found.folder))

    def with_findings(self, findings: list[Finding]) -> "CheckRun":
        return CheckRun(findings, self.outcomes, self.notes, self.stores)


def verdict(fact: Fact, findings: Iterable[Finding]) -> Verdict:
    """What holds of a fact now, given its own findings."""
    settled = [finding for finding in findings if not finding.branch_only]
    if any(finding.is_stale for finding in settled):
        return "stale"
    if any(finding.kind == "evidence_changed" for finding in settled):
        return "changed"
    return "confirmed" if fact.get("verdict") == "confirmed" and fact.get("checked_by") else "unverified"


class Verifier:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.view = RepoView(project)

    def check_project(self, repo_only: bool = False, also: Iterable[Path] = ()) -> CheckRun:
        """Its memory, its subagents' memory, and the instruction files of every client."""
        project, tree = self._project, self.view.tree
        folders = note_files.subagent_stores(project.root)
        stores = [
            *([] if repo_only else [project.store]),
            *(store.load(f, project.settings.limits, project.notices) for f in folders),
        ]
        loaded = (item.note.path for item in project.instructions if item.note.path.suffix.lower() == ".md")
        paths = [
            *(
                path
                for path in loaded
                if path.is_relative_to(project.root) and not path.is_relative_to(project.config_dir)
            ),
            *(project.root / name for name in TEAM_FILES),
            *note_files.instruction_files(project.root, (path for path in tree.paths.files if not is_vendored(path))),
            *also,
        ]
        loose = [path for path in paths if not any(path.is_relative_to(found.folder) for found in stores)]
        # Where one is a link to another, the file itself is the one to name.
        distinct = {path.resolve(): path for path in sorted(loose, key=lambda path: not path.is_symlink())}
        return self.check_notes([note for path in distinct.values() if (note := project.read_note(path))], stores)

    def check_files(self, paths: Iterable[Path]) -> CheckRun:
        """What some notes claim and cite, leaving the store around them aside."""
        notes = [note for path in paths if (note := self._project.read_note(path))]
        stored = [note for note in notes if note.path.is_relative_to(self._project.memory_dir)]
        return self._survey([note for note in notes if note not in stored], stored, [])

    def check_notes(self, notes: list[Note], stores: list[Store]) -> CheckRun:
        return self._survey(notes, [note for store in stores for note in store.notes], stores)

    def _survey(self, notes: list[Note], stored: list[Note], stores: list[Store]) -> CheckRun:
        sources = [*(self._source(note, False) for note in notes), *(self._source(note, True) for note in stored)]
        outcomes = self._test(sources)
        findings = [
            *(_finding(outcome) for outcome in outcomes if outcome.state == "false"),
            *(finding for note in stored for finding in evidence.findings(Fact(note), self.view)),
            *(finding for source in sources for finding in of_note(source.note)),
            *(f for source in sources for f in deadline.findings(source.note, self.view.settings.audit.grace_days)),
            *(finding for store in stores for finding in of_store(store, self._project.settings.cutoff)),
        ]
        read = [source.note for source in sources]
        by_file = {str(note.path): note for note in read}
        unique = {
            (f.file, f.line, f.kind, f.text): _placed(f, by_file[f.file])
            for f in suppress.without_ignored(findings, read)
        }
        return CheckRun([unique[key] for key in sorted(unique)], outcomes, read, stores)

    def test_text(self, text: str) -> list[ClaimResult]:
        """The claims in a statement that is not a note yet."""
        return self._test([self._as_new(text)])

    def test_facts(self, facts: list[Fact]) -> dict[Path, list[ClaimResult]]:
        """The claims in facts from anywhere, as if each were written into this project's store now."""
        sources = {self._as_new(f"{fact.note.body}\n\n{fact.description}"): fact.path for fact in facts}
        found: dict[Path, list[ClaimResult]] = {fact.path: [] for fact in facts}
        for outcome in self._test(list(sources)):
            found[sources[outcome.mention.source]].append(outcome)
        return found

    def _as_new(self, text: str) -> NoteSource:
        return self._source(Note.of(self._project.memory_dir / "new.md", TextFile(text), time.time()), True)

    def proves(self, statement: str, outcomes: list[ClaimResult]) -> bool:
        """Whether the whole statement is a claim that code tested, and found true."""
        if not outcomes or any(outcome.state != "holds" for outcome in outcomes):
            return False
        for outcome in sorted(outcomes, key=lambda o: -len(o.text)):
            statement = statement.replace(outcome.text, " ")
        words = set(re.findall(r"\w+", statement.lower()))
        if not words <= _CONNECTIVES:
            return False
        values = [outcome.text for outcome in outcomes if outcome.kind == "stale_value"]
        paths = [outcome for outcome in outcomes if outcome.kind == "stale_path"]
        others = [o for o in outcomes if o not in paths and (o.text in values or not any(o.text in v for v in values))]
        homes = [set(symbol.homes(o.mention, self.view) if o.kind == symbol.KIND else o.found_in) for o in others]
        if len(paths) + len(others) == 1:
            return all(homes) and not (paths and words & {"class", "constant", "function", "method"})
        # That two things exist does not show that one is in the other.
        return len(paths) == 1 and all(home & set(paths[0].found_in) for home in homes)

    def _test(self, sources: list[NoteSource]) -> list[ClaimResult]:
        found = scan(sources)
        if not found.passages and not found.mentions:
            return []
        self.view.past  # noqa: B018 - starts git reading its history
        heard: dict[tuple[NoteSource, int, str], ClaimResult] = {}
        for outcome in (o for test in KINDS for o in test(found, self.view) if not self._is_hindsight(o)):
            key = (outcome.mention.source, outcome.mention.line, outcome.text)
            if key not in heard or heard[key].state == "absent" or _overrules(outcome, heard[key]):
                heard[key] = outcome
        # A fact that says in one place that a thing is gone is not wrong to speak of it in another.
        false = {(o.mention.source, o.text) for o in heard.values() if o.state == "false" and o.mention.source.in_store}
        told = {(m.source, m.text) for m in found.mentions if (m.source, m.text) in false and m.stance == "past"}
        return [outcome for outcome in heard.values() if (outcome.mention.source, outcome.text) not in told]

    def _is_hindsight(self, outcome: ClaimResult) -> bool:
        """Whether the author seems to have known that the thing was gone."""
        mention, cause = outcome.mention, outcome.cause
        if cause is None or not is_narrative(mention.before, mention.after):
            return False
        # The commit that removes a thing often also writes the line that says so.
        written = mention.written(self.view)
        return cause.time < written or (cause.time == written and mention.is_dated(self.view))

    def _source(self, note: Note, in_store: bool) -> NoteSource:
        root, bases, folder = self._project.root, [""], ""
        if note.path.is_relative_to(root) and not in_store:
            folder = posixpath.dirname(note.path.relative_to(root).as_posix())
            # A note in a client's own folder, such as `svc/.claude/rules/`, speaks of the folder around that.
            home = re.split(r"(?:^|/)\.", folder)[0]
            scopes = [posixpath.dirname(re.split(r"[*?{\[]", glob)[0]) for glob in note_files.scope(note)]
            bases = [home, *(base for scope in scopes if (base := join(home, scope))), "", folder]
        written = math.floor(Fact(note).written_at)  # git counts whole seconds.
        return NoteSource(note, folder, tuple(dict.fromkeys(bases)), written, in_store)


def _overrules(later: ClaimResult, earlier: ClaimResult) -> bool:
    """A word that is alive as one kind of thing is not dead as another. But a live name may have a wrong value."""
    if later.kind == "stale_value":
        return later.state == "false" or earlier.state == "holds"
    return later.state == "holds" and later.kind != earlier.kind and ":" not in later.text  # Not `a.py::name`.


def _finding(outcome: ClaimResult) -> Finding:
    mention = outcome.mention
    found = Finding.at(outcome.kind, mention.source.note.path, mention.line, outcome.text, outcome.message)
    return replace(
        found.caused(outcome.cause, outcome.branch_only), replacement=outcome.replacement, rewrite=outcome.rewrite
    )


def _placed(finding: Finding, note: Note) -> Finding:
    """With its line as a reader should see it. A reference that wraps onto the next line cannot be rewritten."""
    line = "".join(note.lines[finding.line - 1 : finding.line])
    whole = re.search(rf"(?<![\w./-]){re.escape(finding.text)}(?![\w/-])", line) if finding.text else None
    column = whole.start() if whole else line.find(finding.text) if finding.text else -1
    return replace(
        finding,
        message=f"differs on this branch: {finding.message}" if finding.branch_only else finding.message,
        column=column + 1,
        excerpt=line[:1000] if column >= 0 else "",
        rewrite=finding.rewrite if whole else None,
    )
