"""Tests dreamcheck's promises on a copy of the user's store, in a temporary home. The result quotes no note."""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dreamcheck import clock, config, progress
from dreamcheck.admin.doctor import Diagnosis, DoctorCheck
from dreamcheck.audit import reconcile
from dreamcheck.changes import journal, queue, review, undo
from dreamcheck.clients import registry
from dreamcheck.clients.claude import locations
from dreamcheck.db import database
from dreamcheck.dream import phases
from dreamcheck.errors import DreamcheckError, Refused
from dreamcheck.notes import frontmatter, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.project import Project
from dreamcheck.text import count
from dreamcheck.workspace import Workspace

_StepResult = tuple[int, str]  # How often the promise was broken, and what was tried.


@contextmanager
def temporary_home() -> Iterator[Path]:
    """Points the environment at an empty home, which hides the user's client, git and dreamcheck settings."""
    prefixes = ("GIT_", "XDG_", *map(str.upper, registry.installable()))
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="dreamcheck-", ignore_cleanup_errors=True) as name:
        home = Path(name).resolve()
        for key in [key for key in os.environ if key.startswith(prefixes)]:
            del os.environ[key]
        os.environ.update(HOME=str(home), USERPROFILE=str(home), GIT_CONFIG_NOSYSTEM="1")
        os.environ.update(CLAUDE_CONFIG_DIR=str(home / "claude"), DREAMCHECK_HOME=str(home / "dreamcheck"))
        try:
            yield home
        finally:
            os.environ.clear()
            os.environ.update(saved)


class _Trial:
    """The steps of the self-test. A step's method name is the `name` of its check in the JSON result."""

    def __init__(self, workspace: Workspace, home: Path) -> None:
        self.workspace, self.project, self.home = workspace, workspace.project, home
        self.start = self.notes()
        self.facts = list(self.project.store.facts)
        self.secret = f"Pw7{secrets.token_hex(8)}"

    def notes(self) -> dict[Path, tuple[bytes, int]]:
        paths = (path for path in self.project.config_dir.rglob("*.md") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    def differences(self, earlier: dict[Path, tuple[bytes, int]]) -> int:
        now = self.notes()
        return sum(now.get(path) != earlier.get(path) for path in {*now, *earlier})

    def dream(self) -> None:
        cycle = phases.begin(self.workspace)
        phases.accept_safe(self.workspace, cycle)
        phases.finish(self.workspace, cycle)

    def reading(self) -> _StepResult:
        notes = self.project.store.notes
        broken = sum(note.file.splice(0, 0, []).encode() != note.path.read_bytes() for note in notes)
        return broken, f"{count(len(notes), 'note')} read and written back byte for byte"

    def editing(self) -> _StepResult:
        valid = [fact for fact in self.facts if not fact.note.frontmatter.problem]
        broken = 0
        for fact in valid:
            edited = Fact.from_file(fact.path, frontmatter.set_metadata(fact.note.file, "probe", "yes"))
            broken += edited.get("probe") != "yes" or shared_fields.revision(edited) != shared_fields.revision(fact)
        return broken, f"the frontmatter of {count(len(valid), 'fact')} edited with no change to what they say"

    def checking(self) -> _StepResult:
        planted = self.project.memory_dir / f"probe-{secrets.token_hex(4)}.md"
        planted.parent.mkdir(parents=True, exist_ok=True)
        planted.write_text("Freeze until 2020-01-01. See [[no-such-probe]].\n", encoding="utf-8")
        self.project.reread()
        findings = reconcile.check_project(self.workspace).run.findings
        planted.unlink()
        self.project.reread()
        kinds = {finding.kind for finding in findings if finding.file == str(planted)}
        missed = {"date_decayed", "dangling_link", "orphaned_memory"} - kinds
        return len(missed) + self.differences(self.start), "3 planted faults found, and no note touched"

    def dreaming(self) -> _StepResult:
        message = {"role": "user", "content": f"Never log the probe password {self.secret} in tests."}
        row = {"type": "user", "uuid": "probe", "sessionId": "probe", "timestamp": clock.now(), "message": message}
        transcript = locations.project_folder(self.project.cwd) / "probe.jsonl"
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.write_text(json.dumps(row | {"cwd": str(self.project.cwd)}) + "\n", encoding="utf-8")
        self.project.sessions = locations.find_transcripts(self.project.place)
        self.dream()
        transcript.unlink()
        lost = sum(not fact.path.exists() for fact in self.facts)
        return lost, f"a dream with --yes kept all {count(len(self.facts), 'fact')}"

    def repeating(self) -> _StepResult:
        self.dream()  # What the first dream accepted may have made one more repair safe.
        notes, waiting = self.notes(), len(queue.with_status(self.workspace.db, "pending"))
        self.dream()
        new = abs(len(queue.with_status(self.workspace.db, "pending")) - waiting)
        return self.differences(notes) + new, "a dream on the same input changed nothing"

    def accepting(self) -> _StepResult:
        accepted = 0
        for proposal in queue.with_status(self.workspace.db, "pending"):
            # The repo is the real one, so what would edit its files is left out.
            if all(Path(file).resolve().is_relative_to(self.home) for file in proposal.files):
                with suppress(Refused):
                    review.accept(self.workspace, proposal, journal.new_id())
                    accepted += 1
        archived = {path.name.partition(".")[0] for path in self.project.store.archived()}
        lost = sum(not fact.path.exists() and fact.path.name.partition(".")[0] not in archived for fact in self.facts)
        return lost, f"{count(accepted, 'proposal')} accepted, and every fact is in use or archived"

    def secrecy(self) -> _StepResult:
        written = [path for path in self.home.rglob("*") if path.is_file()]
        leaks = sum(self.secret.encode() in path.read_bytes() for path in written)
        return leaks, f"a planted secret is in none of {count(len(written), 'file')}"

    def undoing(self) -> _StepResult:
        done = [change for change in journal.changes(self.workspace.db) if change.status == "done"]
        for change in reversed(done):
            undo.undo(self.workspace, change.id)
        return self.differences(self.start), f"{count(len(done), 'change')} undone, back to the byte and the time"

    STEPS = (reading, editing, checking, dreaming, repeating, accepting, secrecy, undoing)


def _run_step(trial: _Trial, step: Callable[[_Trial], _StepResult]) -> DoctorCheck:
    try:
        broken, tried = step(trial)
        if not broken:
            return DoctorCheck(step.__name__, "ok", tried)
        detail = f"failed {count(broken, 'time')}: {tried}"
    except DreamcheckError as error:  # Its message is left out, since it may quote a note.
        detail = f"stopped by an error of the kind {error.kind}"
    return DoctorCheck(step.__name__, "problem", detail, "Please report this.")


def self_test(directory: Path) -> Diagnosis:
    with closing(Project(directory)) as real:
        stores, settings = (real.memory_dir, real.global_dir), real.settings
    with temporary_home() as home, closing(Project(directory)) as project, database.connect() as db:
        project.use_own_store()
        project.settings = config.Settings(budget=settings.budget, cutoff=settings.cutoff, limits=settings.limits)
        for source, copy in zip(stores, (project.memory_dir, project.global_dir), strict=True):
            if source.is_dir():  # Links are followed, so that no write can lead back through one.
                shutil.copytree(source, copy, ignore_dangling_symlinks=True, ignore=shutil.ignore_patterns(".git"))
        db.select_project(project.main_root, project.memory_dir, register=True)
        trial = _Trial(Workspace(project, db), home)
        checks = []
        for done, step in enumerate(_Trial.STEPS):
            progress.report(step.__name__.capitalize(), done, len(_Trial.STEPS))
            checks.append(_run_step(trial, step))
        return Diagnosis(checks)
