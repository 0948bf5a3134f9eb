"""Finds everything that dreamcheck keeps of a session, a period or a text, and erases it for good."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from dreamcheck import clock, errorlog, fs, paths
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.transaction import take_snapshot, transaction
from dreamcheck.clients.base import EDIT, READ, SHELL
from dreamcheck.db import database, projects, recovery
from dreamcheck.db import tables as db_tables
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import filters, ingest, queries
from dreamcheck.notes import store
from dreamcheck.notes.fact import Fact
from dreamcheck.search import index
from dreamcheck.similarity import embeddings
from dreamcheck.text import decode, load_json
from dreamcheck.textfile import TextFile
from dreamcheck.vault import records
from dreamcheck.workspace import Workspace

# These fields hold our own ids, times and labels, so a pattern that is found in one means nothing.
_OWN_FIELDS = frozenset(
    {"id", "turn", "quoted_turn", "session", "session_id", "takeaway", "cycle", "cycle_id", "commit", "basis", "head"}
    | {"at", "since", "timestamp", "git_range", "source", "kind", "type", "by", "checked_by", "status", "scope"}
    | {"rigor", "phase", "applied", "method", "action", "tier", "store"}
)
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_MIN_PATTERN_BYTES = 3
_MIN_UUID_PATTERN_CHARS = 8  # A shorter pattern, such as "4242", is part of many UUIDs by chance.
_PLACEHOLDER = "[purged]"


class PurgeFilter(NamedTuple):
    """What the user asked to erase."""

    session: str = ""
    before: str = ""  # An ISO time.
    pattern: str = ""
    everything: bool = False


@dataclass
class PurgePlan:
    """What a purge would erase."""

    rows: dict[str, list[int | str]] = field(default_factory=dict)  # The rows' keys, by table.
    blocked_ids: set[str] = field(default_factory=set)  # These must not come back from a transcript or git.
    archived_files: list[Path] = field(default_factory=list)
    notes_in_use: list[Path] = field(default_factory=list)  # These match, but are left to the user.
    cycle_log: bytes | None = None  # The new content of the cycle log, if it changes.
    vault_records: dict[int, bytes] = field(default_factory=dict)


class PurgeResult(Struct):
    project: str
    found: dict[str, int]
    archived_facts: list[str]
    facts: list[str]  # These match, and are not erased.
    erased: bool
    notices: list[str]


Consent = Callable[[PurgeResult], bool]


def _normalize(text: str) -> str:
    """Folds case, hyphens and spacing, so that words are also found across a line end and in a file name."""
    return " ".join(text.casefold().replace("-", " ").split())


def _strings(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Yields every string in a nested value, each with the name of its field."""
    if isinstance(value, bytes):
        yield key, TextFile.decode(value).text
    elif isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item, key)


class PurgeSearch:
    """One search for what a filter selects, and for everything that stems from that."""

    def __init__(self, workspace: Workspace, selection: PurgeFilter) -> None:
        self._workspace, self._selection = workspace, selection
        self._pattern = _normalize(selection.pattern)
        self._plan = PurgePlan()
        self._ids: set[str] = set()  # The ids of the rows found so far.
        self._statements: set[str] = set()  # What the proposals and archived facts found so far say.
        self._fact_names: set[str] = set()  # The names of those facts, unless a fact in use has the same name.

    def _has_pattern(self, text: str) -> bool:
        if not self._pattern or self._pattern not in _normalize(text):
            return False
        project = self._workspace.project
        for folder in (project.memory_dir, project.global_dir, project.root):
            text = text.removeprefix(f"{folder}{os.sep}")  # Otherwise the project's name would match every proposal.
        if len(self._pattern) < _MIN_UUID_PATTERN_CHARS:
            text = _UUID.sub("\0", text)
        return self._pattern in _normalize(text)

    def _names_erased_fact(self, key: str, text: str) -> bool:
        """Tells whether an index links to an erased fact, or a check record ends with its name: "why deploys"."""
        if key == "key":
            return text.partition(" ")[2] in self._fact_names
        folder = self._workspace.project.memory_dir
        return any(f"]({name}.md)" in text or text == str(folder / f"{name}.md") for name in self._fact_names)

    def _matches(self, value: object, key: str = "") -> bool:
        """Tells whether a value contains the pattern, or refers to something that is erased."""
        session = self._selection.session
        for name, text in _strings(value, key):
            if text in self._ids or (session and text == session):
                return True
            if name in _OWN_FIELDS or (name == "tool" and text in (EDIT, READ, SHELL)):
                continue
            if text in self._statements or self._has_pattern(text) or self._names_erased_fact(name, text):
                return True
            if session and re.search(rf": [\"']?{re.escape(session)}[\"']?\r?\n", text):  # A line of frontmatter.
                return True
        return False

    def _search_table(self, name: str, project_ids: list[int]) -> None:
        table, selection = db_tables.TABLES[name], self._selection
        keys, ids = [], set[str]()
        for row in db_tables.read_rows(self._workspace.db, name, project_ids):
            content: dict[str, Any] = {column: row.get(column) for column in (*table.text.split(), "steps")}
            if "data" in content:
                content = load_json(row["data"])
            is_all = selection.everything and name not in db_tables.COPIES
            is_old = table.time and row[table.time] < selection.before
            origins = [row[column] for column in table.origin.split()]
            if is_all or is_old or self._matches(origins, "id") or self._matches(content):
                keys.append(row[table.key])
                ids.update(row[column] for column in table.ids.split() if row[column])
                if name == "proposals" and "candidate" in content:
                    self._statements |= {content["candidate"]["text"], content["name"]}
        self._plan.rows[name] = keys
        self._ids |= ids
        if table.purge == "block":
            self._plan.blocked_ids |= ids

    def _open_calls_of(self, session: str) -> set[str]:
        """Returns the ids of a session's unfinished calls. Their rows name no session, so its transcript must tell."""
        db, project = self._workspace.db, self._workspace.project
        transcripts = [path for path in project.sessions.files if session in (path.stem, *path.parts)]
        if not transcripts:
            return queries.open_call_ids(db, read_with_session=session)
        open_ids = queries.open_call_ids(db)
        ids: set[str] = set()
        for path in transcripts:
            with path.open("rb") as file:
                uses = (line for line in file if b'"tool_use"' in line)
                ids.update(id for line in uses for id in open_ids if f'"{id}"'.encode() in line)
        return ids

    def _search_archive(self, notes: store.Store, is_all: bool) -> None:
        """Finds archived facts, and notes their statements and names, which other rows hold without their origin."""
        for path in notes.archived():
            content = fs.read(path) or b""
            if is_all or self._matches([path.name, content]):
                self._plan.archived_files.append(path)
                self._statements |= {Fact.from_bytes(path, content).statement} - {""}
                name = path.name.partition(".")[0]
                if not (notes.folder / f"{name}.md").exists():
                    self._fact_names.add(name)

    def _scrub(self, value: Any, is_old: bool, key: str = "") -> Any:
        """Returns part of a cycle record with its counts, but without the items that quote what is erased."""
        if isinstance(value, list):
            kept = (item for item in value if not (self._matches(item, key) or (is_old and isinstance(item, dict))))
            return [self._scrub(item, is_old, key) for item in kept]
        if isinstance(value, dict):
            return {name: self._scrub(item, is_old, name) for name, item in value.items()}
        return _PLACEHOLDER if self._matches(value, key) else value

    def _scrub_line(self, line: str) -> str:
        try:
            record = load_json(line)
            scrubbed = self._scrub(record, str(record.get("marker", {}).get("timestamp", "")) < self._selection.before)
        except (ValueError, AttributeError):
            return "" if self._matches(line) else line
        return line if scrubbed == record else json.dumps(scrubbed, ensure_ascii=False, separators=(",", ":"))

    def run(self) -> PurgePlan:
        project, db, plan = self._workspace.project, self._workspace.db, self._plan
        session, is_all = self._selection.session, self._selection.everything
        if session:
            self._ids |= self._open_calls_of(session)
        # Proposals for the global store belong to the fleet, and only a pattern selects them.
        current = [db.project, db.fleet] if self._pattern else [db.project]
        for name in db_tables.HISTORY:
            self._search_table(name, current)
        self._search_archive(project.store, is_all)
        self._search_archive(project.global_store, is_all=False)
        former = projects.former_ids(db)
        for name, table in (db_tables.DERIVED | db_tables.COPIES).items():
            self._search_table(name, current + former if table.adoption == "stay" else current)
        plan.vault_records = records.scrubbed_rows(db, project.root, lambda text: is_all or self._has_pattern(text))
        for notes in (project.store, project.global_store):
            plan.notes_in_use += [note.path for note in notes.notes if self._matches(note.file.text)]
        others = [item.note.path for item in project.instructions]
        others += sorted((project.root / paths.VAULT_MEMORY).rglob("*.md"))
        plan.notes_in_use += [path for path in others if self._has_pattern(decode(fs.read(path) or b""))]
        if content := fs.read(project.memory_dir / store.CYCLE_LOG):
            file = TextFile.decode(content)
            lines = [self._scrub_line(line) for line in file.lines]
            plan.cycle_log = file.splice(0, len(lines), lines).encode() if lines != file.lines else None
        return plan

    def finds_any_in(self, project: int) -> bool:
        for name in db_tables.HISTORY | db_tables.DERIVED:
            self._search_table(name, [project])
        return any(self._plan.rows.values())


def _parse_filter(workspace: Workspace, session: str | None, before: str | None, pattern: str | None) -> PurgeFilter:
    if session is not None:
        is_purged = queries.is_purged(workspace.db, session)
        return PurgeFilter(session=session if is_purged else queries.resolve_session(workspace.db, session))
    if pattern is not None:
        if len(pattern.strip(" -\t\n").encode()) < _MIN_PATTERN_BYTES:
            raise DreamcheckError(f"a pattern needs at least {_MIN_PATTERN_BYTES} characters; --all erases everything")
        return PurgeFilter(pattern=pattern)
    if before is None:
        return PurgeFilter(before=clock.now(), everything=True)
    seconds = clock.parse(before)
    if seconds is None:
        raise DreamcheckError(f"{before} is not a date; write it as YYYY-MM-DD")
    # A time in the future would keep future sessions from being read.
    return PurgeFilter(before=min(clock.iso(seconds), clock.now()))


def _summarize(workspace: Workspace, plan: PurgePlan, erased: bool) -> PurgeResult:
    counts = {
        "cycle log": int(plan.cycle_log is not None),
        "vault record": len(plan.vault_records),
        "damaged database": int(recovery.damaged_location().exists()),  # It cannot be searched.
    }
    for name, keys in plan.rows.items():
        noun = db_tables.TABLES[name].noun
        counts[noun] = counts.get(noun, 0) + len(keys)
    return PurgeResult(
        project=str(workspace.project.root),
        found={noun: number for noun, number in counts.items() if number},
        archived_facts=list(map(str, plan.archived_files)),
        facts=list(map(str, dict.fromkeys(plan.notes_in_use))),
        erased=erased,
        notices=workspace.notices,
    )


def _erase(workspace: Workspace, selection: PurgeFilter) -> PurgeResult:
    """Searches again under the writer's lock, and erases what it finds. The pattern itself is recorded nowhere."""
    db = workspace.db
    with transaction(workspace):
        plan = PurgeSearch(workspace, selection).run()
        with db.transaction():
            for name, keys in plan.rows.items():
                db_tables.erase_rows(db, name, keys)
            records.overwrite_rows(db, plan.vault_records)
            filters.block(db, "id", plan.blocked_ids)
            filters.block(db, "session", [selection.session])
            filters.block(db, "before", [selection.before])
        for path in plan.archived_files:
            fs.write(path, None)
        if plan.cycle_log is not None:
            workspace.project.require_own_store()
            fs.write((workspace.project.memory_dir / store.CYCLE_LOG).resolve(), plan.cycle_log)
    index.erase()
    embeddings.erase_cache()
    errorlog.location().unlink(missing_ok=True)
    return _summarize(workspace, plan, erased=True)


def _rebuild_backup_and_caches(workspace: Workspace) -> None:
    """Replaces the copies of the data, which may hold text that has since aged out or been edited out of a note."""
    had_backup = database.backup_location().exists()
    recovery.delete_copies()
    for path in (*paths.cache_dir().glob("*.db*"), *paths.cached_reports()):
        path.unlink(missing_ok=True)
    if index.location().exists():
        index.refresh(workspace.db, workspace.notices)
    if not workspace.db.compact():
        workspace.notices.add("another dreamcheck is reading the database; the erased bytes stay until it exits")
    if had_backup:  # The backup protects every other project too.
        recovery.back_up(workspace.db)


def purge(
    directory: Path, session: str | None, before: str | None, pattern: str | None, consent: Consent
) -> PurgeResult:
    """Erases a session, a period or a pattern, or everything if none is given, once `consent` accepts the preview."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        ingest.catch_up(workspace.project, workspace.db)  # Otherwise unread turns would be stored after the purge.
        selection = _parse_filter(workspace, session, before, pattern)
        take_snapshot(workspace)
        result = _summarize(workspace, PurgeSearch(workspace, selection).run(), erased=False)
        if result.found or result.archived_facts:
            if not consent(result):
                return result
            result = _erase(workspace, selection)
        _rebuild_backup_and_caches(workspace)
        if selection.pattern:
            for id, root in projects.list_others(workspace.db):
                if PurgeSearch(workspace, selection).finds_any_in(id):
                    workspace.notices.add(f"the history of {root} matches too, and was not erased; purge there as well")
        return result
