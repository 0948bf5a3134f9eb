"""Everything that a hook may need to tell an agent, worked out ahead of the moment.

The background process: it does the jobs that are waiting, and ends.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import msgspec

from dreamcheck import clock, config, paths
from dreamcheck.api.learn import gather, snapshot
from dreamcheck.changes import marker
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import CONFLICT
from dreamcheck.clients import note_files
from dreamcheck.db import database
from dreamcheck.errorlog import log_traceback
from dreamcheck.errors import StorageError
from dreamcheck.fleet.mirrors import MirrorPlanner
from dreamcheck.history import ingest
from dreamcheck.hooks import cache
from dreamcheck.hooks.sent import SentLog
from dreamcheck.notes import index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import MARKER
from dreamcheck.project import Project
from dreamcheck.search.api import index_words
from dreamcheck.search.index import location
from dreamcheck.similarity import tokens
from dreamcheck.text import clipped, count, digest, printable_line
from dreamcheck.verify.engine import CheckRun, Verifier
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace

_LONGEST = 320  # Characters of a fact or a message, so that two fit into one tool call's budget.
_QUICK_STORE = 50  # With more facts than this, what is always loaded is checked and delivered first.
_SYMPTOM = 12  # A shorter code span would turn up in any error.


class Recallable(NamedTuple):
    file: str
    text: str
    quotes: list[tuple[str, str]]  # A file, and lines of it that the fact cites.
    symptoms: list[str]
    unloaded: str  # What a prompt can find it by. Empty if the agent has it from the start.


class Briefing(NamedTuple):
    about: dict[str, Any]
    problems: list[tuple[str, str, bool]]  # A note, what to say of it, and whether it is always loaded.
    facts: list[Recallable]
    notes: list[Path]  # It holds until one of these changes,
    code: list[Path]  # or one of these.
    is_whole: bool


def _line(text: str) -> str:
    return clipped(printable_line(text), _LONGEST)


def _warning(project: Project, finding: Finding) -> str | None:
    place = f"{project.shown(finding.file)}:{finding.line}"
    if finding.is_stale:
        return f"dreamcheck: {place} is out of date. {_line(finding.message)}."
    if finding.kind == "evidence_changed":
        return f"dreamcheck: {place} may be out of date: {_line(finding.message)}"
    return f"dreamcheck: {place}: {_line(finding.message)}." if finding.kind == "index_overflow" else None


def _distinct(findings: list[Finding]) -> list[Finding]:
    """A fact's cue, evidence and text often make the same claim."""
    first = {(finding.file, finding.message): finding for finding in reversed(findings)}
    return [finding for finding in findings if first[finding.file, finding.message] is finding]


def problems_of(cwd: str, file: str) -> list[str]:
    """What is wrong with one fact right now. Nothing, for a file that is no fact."""
    with closing(Project(Path(cwd))) as project:
        stores = (project.memory_dir, *note_files.subagent_stores(project.root))
        folder = next((folder for folder in stores if Path(file).is_relative_to(folder.resolve())), None)
        if folder is None or (folder == project.memory_dir and project.shares_store):
            return []
        findings = Verifier(project).check_files([folder / Path(file).relative_to(folder.resolve())]).findings
        return [text for finding in _distinct(findings) if (text := _warning(project, finding))]


def _unloaded(fact: Fact, loaded: str) -> str:
    if fact.get("state") == "integrated" or " ".join(fact.note.body.split()).rstrip(".") in loaded:
        return ""
    return f"{fact.name}\n{fact.description}\n{fact.note.body}"


def _loaded_text(project: Project) -> str:
    file, cut = project.store.loaded_index, project.index_load.cut
    lines = file.text.split("\n")[: cut[0] - 1 if cut else None] if file else []
    return " ".join(" ".join([*lines, *(item.note.body for item in project.instructions)]).split())


def _recallable(project: Project, fact: Fact, loaded: str) -> Recallable:
    spans = (" ".join(span[2].split()) for span in markdown.CODE_SPAN.finditer(fact.note.body))
    return Recallable(
        str(fact.path),
        f'"{_line(fact.note.body)}" ({fact.path})',
        [(os.path.realpath(project.root / item.path), item.quote) for item in fact.evidence if item.kind == "file"],
        [
            *(s for s in spans if len(s) >= _SYMPTOM and " " in s),
            *(e.quote for e in fact.evidence if e.kind == "error" and len(e.quote) >= _SYMPTOM),
        ],
        _unloaded(fact, loaded),
    )


def _watched_notes(project: Project, checked: CheckRun) -> list[Path]:
    """A folder's own time changes when a file comes or goes in it."""
    notes = [*(note.path for note in checked.notes), *project.store.unread]
    shared = [project.global_dir, project.memory_dir / MARKER, *(note.path for note in project.global_store.notes)]
    settings = [paths.settings_file(), project.root / config.REPO_FILE, *(layer.path for layer in project.layers)]
    return list(
        dict.fromkeys(
            [
                project.memory_dir,
                *notes,
                *(path.parent for path in notes if path.is_relative_to(project.memory_dir)),
                *settings,
                *shared,
            ]
        )
    )


def _watched_code(project: Project, verifier: Verifier, checked: CheckRun) -> list[Path]:
    names = {path for outcome in checked.outcomes for path in outcome.found_in}
    names |= {item.path for fact in project.store.facts for item in fact.evidence if item.kind == "file"}
    if checked.outcomes:
        names |= verifier.view.code.files_seen | verifier.view.tree.touched
    if any(map(shared_fields.stacks, project.global_store.facts)):
        names |= {".", *verifier.view.manifests.contents}
    could_load = (
        folder / name
        for folder in project.place.folders
        for name in ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules")
    )
    return [
        *(project.checkout.head_files() if project.checkout else ()),
        *could_load,
        *(project.root / name for name in names),
    ]


def _beacon(workspace: Workspace) -> dict[str, Any]:
    """Silent for a project that keeps no memory, and about what a pull would not bring."""
    project = workspace.project
    is_used = project.memory_enabled and (project.store.facts or project.store.index)
    behind = [found for found in MirrorPlanner(workspace).pulls if found.kind != CONFLICT] if is_used else []
    missing = count(len(behind), "shared fact")
    line = f"dreamcheck: this project's memory is {missing} behind; `dreamcheck pull` or a dream catches up."
    until = behind and clock.parse(marker.read(project).beacon_snooze_until)
    return {
        "line": line if behind else "",
        "state": digest(until, *(found.id for found in behind)),
        "after": until or 0,
    }


def _briefing(workspace: Workspace, checked: CheckRun, is_whole: bool) -> Briefing:
    project, verifier = workspace.project, workspace.verifier
    loaded = {str(item.note.path) for item in project.instructions} | {str(project.memory_dir / index.NAME)}
    # A fact in a store that other projects share may be true of one of them.
    doubted = project.memory_dir if project.shares_store else None
    findings = [f for f in checked.findings if not (doubted and Path(f.file).is_relative_to(doubted))]
    findings.sort(key=lambda finding: (finding.branch_only, not finding.replacement))
    stale = {finding.file for finding in findings if finding.is_stale}
    about = {
        "root": str(project.main_root),
        "memory_dir": str(project.memory_dir),
        "database": str(database.location()),
        "search": str(location()) if ingest.is_enabled(project) else None,
        "beacon": _beacon(workspace) if is_whole else None,
        "hooks": msgspec.to_builtins(project.settings.hooks),
    }
    facts = [fact for store in checked.stores for fact in store.facts if str(fact.path) not in stale]
    in_context = _loaded_text(project) if facts else ""
    return Briefing(
        about,
        [
            (os.path.realpath(f.file), text, f.file in loaded)
            for f in _distinct(findings)
            if (text := _warning(project, f))
        ],
        [_recallable(project, fact, in_context) for fact in facts],
        _watched_notes(project, checked) if is_whole else [],
        _watched_code(project, verifier, checked) if is_whole else [],
        is_whole,
    )


def briefings(directory: Path) -> Iterator[Briefing]:
    """For a large store a partial one first, and then the whole."""
    with open_workspace(directory, Mode.READ) as workspace:
        project, verifier = workspace.project, workspace.verifier
        loaded = [
            i.note
            for i in project.instructions
            if i.owner == "project" and i.note.path.is_relative_to(project.root) and i.note.path.suffix == ".md"
        ]
        if project.memory_enabled and len(list(project.memory_dir.glob("*.md"))) > _QUICK_STORE:
            first = verifier.check_files([*(note.path for note in loaded), project.memory_dir / index.NAME])
            yield _briefing(workspace, first, is_whole=False)
        whole = verifier.check_notes(loaded, [project.store] if project.memory_enabled else [])
        yield _briefing(workspace, whole, is_whole=True)


def _save(cwd: str, found: Briefing, started: int) -> None:
    watched = {
        group: b"\0".join(map(os.fsencode, paths)) for group, paths in (("notes", found.notes), ("code", found.code))
    }
    stamps = {group: cache.stamp(paths) for group, paths in watched.items()}
    # What changed while it was being checked has to be checked again, and so has a first, partial answer.
    settled = {group: value for group, (value, latest) in stamps.items() if latest < started and found.is_whole}
    unloaded = {id: tokens.split(fact.unloaded) for id, fact in enumerate(found.facts) if fact.unloaded}
    sizes = [len(unloaded), sum(map(len, unloaded.values()))]
    about = found.about | {"built": time.time_ns(), "stamps": settled, "fact_words": sizes}
    staged = Path(f"{cache.location(cwd)}.new")
    staged.unlink(missing_ok=True)
    with closing(sqlite3.connect(staged)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; {cache.SCHEMA} {tokens.TABLE}")
        with db:
            db.executemany("INSERT INTO meta VALUES (?, ?)", [("about", json.dumps(about)), *watched.items()])
            db.executemany("INSERT INTO problems VALUES (?, ?, ?)", found.problems)
            rows = ((id, " ".join(held)) for id, held in unloaded.items())
            db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)
            for id, fact in enumerate(found.facts):
                db.execute("INSERT INTO facts VALUES (?, ?, ?)", (id, fact.file, fact.text))
                db.executemany("INSERT INTO quotes VALUES (?, ?, ?)", ((*quote, id) for quote in fact.quotes))
                db.executemany("INSERT INTO symptoms VALUES (?, ?)", ((text, id) for text in fact.symptoms))
    staged.replace(cache.location(cwd))


def _do(job: Path) -> None:
    order = json.loads(job.read_text("utf-8"))
    for name in cache.PLACE_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in order["environment"].items() if value is not None})
    cwd = order["cwd"]
    if not Path(cwd).is_dir():
        return
    if order["kind"] == "gather" and (notice := gather(Path(cwd))):
        with closing(SentLog()) as told:
            told.set("user", "mail", f"dreamcheck: {notice}")
    # After gathering too, so that the next session starts from a cache that is ready.
    started = time.time_ns()
    for found in briefings(Path(cwd)):
        _save(cwd, found, started)
    with suppress(StorageError):  # A damaged database is for `doctor` to report, and must not keep the job alive.
        snapshot(Path(cwd))
        if order["kind"] == "gather":
            index_words(Path(cwd))


def _untried(folder: Path, tried: set[tuple[Path, int]]) -> list[tuple[Path, int]]:
    found = []
    for job in folder.glob("*.job"):
        with suppress(FileNotFoundError):
            found.append((job, job.stat().st_mtime_ns))
    # A session is waiting for a refresh.
    return sorted(set(found) - tried, key=lambda item: ".refresh." not in item[0].name)


def main() -> None:
    folder, tried = Path(cache.folder()), set[tuple[Path, int]]()
    # The jobs are listed again after the lock is let go: a worker that started meanwhile has given up.
    with suppress(filelock.Timeout):
        while _untried(folder, tried):
            with filelock.FileLock(folder / "worker.lock", timeout=0):
                while waiting := _untried(folder, tried):
                    job, asked = waiting[0]
                    tried.add(waiting[0])
                    try:
                        _do(job)
                    except json.JSONDecodeError:
                        pass  # A damaged job names nothing to do.
                    except Exception:  # noqa: BLE001 - the job stays for the next worker, and the others go on
                        log_traceback()
                        continue
                    if job.stat().st_mtime_ns == asked:
                        job.unlink()


if __name__ == "__main__":
    main()
