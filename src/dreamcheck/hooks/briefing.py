"""Works out, ahead of time, everything that a hook may need to tell an agent."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from dreamcheck import clock, config, paths, triggers
from dreamcheck.audit.findings import CheckScope, CurrentFindings, current_findings
from dreamcheck.changes import marker
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import CONFLICT
from dreamcheck.clients import registry
from dreamcheck.db import database, shared_queries
from dreamcheck.errors import DreamcheckError
from dreamcheck.hooks import cache, loading
from dreamcheck.notes import index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import MARKER
from dreamcheck.project import Project
from dreamcheck.repo.worktree import join
from dreamcheck.similarity import tokens
from dreamcheck.text import clipped, count, digest, printable_line
from dreamcheck.textfile import TextFile
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.tally import Tally, tallies
from dreamcheck.workspace import Workspace

_MAX_LINE_CHARS = 320  # Of a fact or a message, so that two fit into one tool call's budget.
_MIN_SYMPTOM_CHARS = 12  # A shorter code span, such as `not found`, would turn up in any error.
_MAX_BASIS_FILES = 20  # For one note. A common name is in many more.
_START_MS, _MS_PER_NOTE = 300, 10  # What a worker takes to start, and a guess at what a first check takes.
# A sentence that is plainly about running a command: "`make fw` needs `BOARD=b2`", "Never run `git push --force`".
_COMMAND = r"`([a-z./][\w./-]*(?: [\w./:=@-]+)+)`"
_NEEDS = re.compile(rf"\W*?{_COMMAND} (?:needs|requires)\b(?: `([^`]+)`)?")
_WARNS = re.compile(rf"\W*(?:(?:never|do not|don['’]t) run|before running) {_COMMAND}()", re.I)


class CachedFact(NamedTuple):
    """A fact that a hook may show, with what makes it relevant."""

    file: str
    text: str
    quotes: list[tuple[str, str, str]]  # A file, its encoding, and lines of it that the fact cites.
    symptoms: list[str]  # Texts that may turn up in an error.
    triggers: list[tuple[str, str, str]]  # A field, its pattern, and any text that shows that a command complies.
    searchable: str  # What a prompt can find it by. It is empty if the agent has the fact from the start.


class Briefing(NamedTuple):
    """The content of one cache file."""

    meta: dict[str, Any]
    warnings: list[tuple[str, str, bool]]  # A note, what to say of it, and whether it is always loaded.
    facts: list[CachedFact]
    bases: dict[Path, dict[str, list[str]]]  # For each note, the files that it rests on, with its words that they have.
    watched: dict[str, list[Path]]  # By group, the paths whose change outdates it.


def unchecked(cwd: str, client: str) -> Briefing:
    """Returns the project's briefing without a look at the code."""
    started = time.time_ns()
    with open_workspace(cwd, Mode.READ) as workspace:
        project = workspace.project
        loaded, meta = loading.loaded_by(project, client), _meta(project, client, started)
        facts = project.store.facts if project.memory_enabled else []
        cached = [_cached_fact(workspace, fact, loaded) for fact in facts]
        meta |= {"is_checked": False, "took_ms": _START_MS + _MS_PER_NOTE * len(facts), "reminders": {}}
        return Briefing(meta, [], cached, {fact.path: {} for fact in facts}, {"notes": _watched_notes(project, loaded)})


def checked(cwd: str, client: str) -> Briefing:
    """Checks the store and the files that the client loads, and returns the briefing."""
    started = time.time_ns()
    with open_workspace(cwd, Mode.READ) as workspace:
        project = workspace.project
        loaded, meta = loading.loaded_by(project, client), _meta(project, client, started)
        store = [project.memory_dir, project.memory_dir / index.NAME] if project.memory_enabled else []
        current = current_findings(workspace, CheckScope([*loaded.notes, *store], depth="stores"))
        at_start = {str(path) for path in (*loaded.notes, project.memory_dir / index.NAME)}
        warnings = [(os.path.realpath(file), text, file in at_start) for file, text in _warnings(project, current)]
        # Hiding a finding does not make its statement true, so that is still not shown.
        stale = tallies(current.run.notes, [f for f in current.run.findings if not _may_hold_elsewhere(project, f)])
        facts = [_without_false(fact, stale.get(fact.path)) for fact in project.store.facts if project.memory_enabled]
        cached = [_cached_fact(workspace, fact, loaded) for fact in facts if fact]
        bases, reminders = _bases(workspace, current.run), _reminders(workspace)
        watched = {"notes": _watched_notes(project, loaded), "findings": _watched_code(workspace, current.run)}
        took_ms = _START_MS + (time.time_ns() - started) // 10**6
        meta |= {"is_checked": True, "took_ms": took_ms, "reminders": reminders}
        return Briefing(meta, warnings, cached, bases, watched)


def write(db: sqlite3.Connection, briefing: Briefing) -> None:
    """Fills an empty database as a cache."""

    def stamp(*watched: Path) -> int | None:
        """What changed while it was being read gets no stamp, and so never counts as fresh."""
        value, latest = cache.stamp(b"\0".join(map(os.fsencode, watched)))
        return value if latest < briefing.meta["started"] else None

    groups = {group: b"\0".join(map(os.fsencode, briefing.watched.get(group, []))) for group in ("notes", "findings")}
    words = {id: tokens.split(fact.searchable) for id, fact in enumerate(briefing.facts) if fact.searchable}
    stamps = {group: stamp(*watched) for group, watched in briefing.watched.items()}
    sizes = [len(words), sum(map(len, words.values()))]
    meta = briefing.meta | {"built": time.time_ns(), "stamps": stamps, "fact_words": sizes}
    db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; {cache.SCHEMA} {tokens.TABLE}")
    with db:
        db.executemany("INSERT INTO meta VALUES (?, ?)", [("meta", json.dumps(meta)), *groups.items()])
        db.executemany("INSERT INTO warnings VALUES (?, ?, ?)", briefing.warnings)
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", ((id, " ".join(words[id])) for id in words))
        for note, files in briefing.bases.items():
            basis = [(name, stamp(Path(briefing.meta["tree"], name)), named) for name, named in files.items()]
            db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (os.path.realpath(note), stamp(note), json.dumps(basis)))
        for id, fact in enumerate(briefing.facts):
            db.execute("INSERT INTO facts VALUES (?, ?, ?)", (id, fact.file, fact.text))
            db.executemany("INSERT INTO quotes VALUES (?, ?, ?, ?)", ((*quote, id) for quote in fact.quotes))
            db.executemany("INSERT INTO symptoms VALUES (?, ?)", ((text, id) for text in fact.symptoms))
            db.executemany("INSERT INTO triggers VALUES (?, ?, ?, ?)", ((*trigger, id) for trigger in fact.triggers))


def warnings_for(cwd: str, file: str) -> list[str]:
    """Checks one fact now, and returns its warnings. A file that is not in a store has none."""
    with open_workspace(cwd, Mode.READ) as workspace:
        project = workspace.project
        for folder in (project.memory_dir, *registry.subagent_stores(project.root)):
            if Path(file).is_relative_to(folder.resolve()):
                scope = CheckScope([folder / Path(file).relative_to(folder.resolve())], depth="notes")
                return [text for _, text in _warnings(project, current_findings(workspace, scope))]
    return []


def facts_named(cwd: str, names: list[str]) -> list[str]:
    """Returns the files of the facts that a command such as `forget` would take these names for."""
    files = []
    with suppress(DreamcheckError):  # If the store cannot be read, that command fails too.
        store = Project(Path(cwd)).store
        for name in names:
            with suppress(DreamcheckError):
                files.append(str(store.find(name).path))
    return files


def _meta(project: Project, client: str, started: int) -> dict[str, Any]:
    from dreamcheck.history import ingest  # A hook that checks one fact must not wait for these to load.
    from dreamcheck.search import index as search_index

    meta: dict[str, Any] = {
        "started": started,
        "root": str(project.main_root),
        "tree": str(project.root),
        "memory_dir": str(project.memory_dir),
        "fleet": project.fleet_id,
        "database": str(database.location()),
        "search": str(search_index.location()) if ingest.is_enabled(project) else None,
        "index": [] if client == "claude" else loading.index_lines(project),
        "hooks": msgspec.to_builtins(project.settings.hooks),
    }
    # This is read before the check, so that a decision during that outdates it.
    return meta | {"judgments": cache.query_state(meta, shared_queries.judgments)}


def _bases(workspace: Workspace, run: CheckRun) -> dict[Path, dict[str, list[str]]]:
    """Returns the files that each note rests on, each with the names and numbers of the note that it has."""
    tree, bases = workspace.verifier.view.tree, {}
    files = {note.path: [item.path for item in Fact(note).evidence if item.kind == "file"] for note in run.notes}
    for claim in run.claims:
        files[claim.mention.source.note.path] += claim.found_in[:_MAX_BASIS_FILES]
    for note in run.notes:
        spans = " ".join(span[2] for span in markdown.CODE_SPAN.finditer(note.body) if "/" not in span[2])
        words = dict.fromkeys([*re.findall(r"\w{3,}", spans, re.A), *re.findall(r"\b\d+\b", note.body, re.A)])
        named = [name for name in dict.fromkeys(files[note.path]) if join("", name) and tree.exists(name)]
        is_fact = note.path.is_relative_to(workspace.project.memory_dir)
        contents = {name: tree.read(name) or b"" for name in named[:_MAX_BASIS_FILES] if is_fact}
        bases[note.path] = {
            name: [w for w in words if cache.has_word(content, w)] for name, content in contents.items()
        }
    return bases


def _without_false(fact: Fact, statements: Tally | None) -> Fact | None:
    """Returns a fact with only its other statements, or None if what is left merely explains the false ones."""
    if statements is None:
        return fact
    if fact.main_sentences and set(fact.main_sentences) <= {(s.line, s.joined) for s in statements.false}:
        return None
    front = fact.note.lines[: fact.note.frontmatter.end]
    lead = f"({count(len(statements.false), 'false statement')} left out)"
    lines = [*front, lead, *(statement.joined for statement in statements.others)]
    return Fact.from_file(fact.path, TextFile("\n".join(lines))) if statements.others else None


def _line(text: str) -> str:
    return clipped(printable_line(text), _MAX_LINE_CHARS)


def _may_hold_elsewhere(project: Project, finding: Finding) -> bool:
    """Tells whether the finding is in a store that other projects share, so that the fact may be true of them."""
    return project.shares_store and Path(finding.file).is_relative_to(project.memory_dir)


def _warnings(project: Project, current: CurrentFindings) -> Iterator[tuple[str, str]]:
    """Yields the file and the warning for each finding that is worth interrupting an agent for."""
    findings = sorted(current.reported, key=lambda finding: (finding.branch_only, not finding.replacement))
    uncounted = tallies(current.run.notes, current.run.findings)
    distinct: dict[tuple[str, str], Finding] = {}
    for finding in findings:  # A fact's description, evidence and text often make the same claim.
        if not _may_hold_elsewhere(project, finding):
            distinct.setdefault((finding.file, finding.message), finding)
    for (file, message), finding in distinct.items():
        lead = f"dreamcheck: {printable_line(project.display_path(file))}:{finding.line}"
        if finding.is_stale:
            statements = uncounted.pop(Path(file), None)  # The first warning tells how much of the note is left.
            extent = f" In that note, {statements}." if statements and statements.others else ""
            # A model's reason need not name what it is about.
            said = f' "{_line(finding.statement)}":' if finding.checked_by == "model" else ""
            yield file, f"{lead} is out of date.{said} {_line(message)}.{extent}"
        elif finding.kind == "evidence_changed":
            yield file, f"{lead} may be out of date: {_line(message)}"
        elif finding.kind == "index_overflow":
            yield file, f"{lead}: {_line(message)}."


def _triggers(fact: Fact) -> list[tuple[str, str, str]]:
    """Returns the commands and paths that a fact names in its fields, or else the commands that it is plainly about."""
    found = [(field, pattern, "") for field, _, pattern in triggers.patterns(fact.triggers)]
    said = (_NEEDS.match(sentence) or _WARNS.match(sentence) for _, sentence in fact.main_sentences)
    return found or [(triggers.COMMAND, match[1], match[2] or "") for match in said if match]


def _cached_fact(workspace: Workspace, fact: Fact, loaded: loading.Loaded) -> CachedFact:
    body = fact.note.body
    quotes = []
    for item in fact.evidence:
        if item.kind == "file":
            encoding = TextFile.decode(workspace.verifier.view.tree.read_as_saved(item.path) or b"").encoding
            quotes.append((os.path.realpath(workspace.project.root / item.path), encoding, item.quote))
    spans = [" ".join(span[2].split()) for span in markdown.CODE_SPAN.finditer(body)]
    errors = [item.quote for item in fact.evidence if item.kind == "error"]
    symptoms = [text for text in [*(span for span in spans if " " in span), *errors] if len(text) >= _MIN_SYMPTOM_CHARS]
    before = _triggers(fact) if workspace.settings.hooks.reminders else []
    searchable = "" if loaded.holds(fact) else f"{fact.name}\n{fact.description}\n{body}"
    text = f'"{_line(body)}" ({printable_line(str(fact.path))})'
    return CachedFact(str(fact.path), text, quotes, symptoms, before, searchable)


def _watched_notes(project: Project, loaded: loading.Loaded) -> list[Path]:
    """Returns the notes and settings, and the stores' folders, whose own time changes when a file comes or goes."""
    notes = [*(note.path for note in project.store.notes), *project.store.unread]
    folders = [project.memory_dir, *(path.parent for path in notes)]
    shared = [project.global_dir, project.memory_dir / MARKER, *(note.path for note in project.global_store.notes)]
    settings = [paths.settings_file(), project.root / config.REPO_FILE, *(layer.path for layer in project.layers)]
    return list(dict.fromkeys([*folders, *notes, *loaded.watched, *settings, *shared]))


def _watched_code(workspace: Workspace, run: CheckRun) -> list[Path]:
    """Returns the files besides the notes that the findings depend on."""
    project, view = workspace.project, workspace.verifier.view
    names = {paths.BASELINE_FILE, *(path for outcome in run.claims for path in outcome.found_in)}
    names |= {item.path for fact in project.store.facts for item in fact.evidence if item.kind == "file"}
    if run.claims or run.findings:
        names |= view.tree.files_read | view.tree.maybe_edited
    if any(map(shared_fields.stacks, project.global_store.facts)):
        names |= {".", *view.manifests.contents}
    heads = project.checkout.head_files() if project.checkout else []
    return [*heads, *(project.root / name for name in names)]


def _reminders(workspace: Workspace) -> dict[str, tuple[str, str, float]]:
    """Returns the lines on the global store, each with what it is about and the time until which it is snoozed."""
    from dreamcheck.fleet.mirrors import MirrorPlanner

    project = workspace.project
    is_used = project.memory_enabled and (project.store.facts or project.store.index)
    behind = [pull for pull in MirrorPlanner(workspace).pulls if pull.kind != CONFLICT] if is_used else []
    missing = count(len(behind), "shared fact")
    line = f"dreamcheck: this project's memory is {missing} behind; `dreamcheck pull` or a dream catches up."
    until = behind and clock.parse(marker.read(project).beacon_snooze_until)
    unloaded = printable_line(project.unloaded_notice)
    return {
        "beacon": (line if behind else "", digest(until, *(pull.id for pull in behind)), until or 0),
        "unloaded": (unloaded and f"dreamcheck: {unloaded}.", digest(unloaded), 0),
    }
