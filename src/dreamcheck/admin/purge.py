"""Finding everything that dreamcheck keeps of a session, a period or a text, and erasing it.

Erasing history for good.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from dreamcheck import clock, errorlog, fs, paths
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.transaction import Transaction, take_snapshot, transaction
from dreamcheck.db import projects, recovery
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest, queries
from dreamcheck.notes import store
from dreamcheck.notes.fact import Fact
from dreamcheck.paths import VAULT_MEMORY
from dreamcheck.search import index
from dreamcheck.similarity import embeddings
from dreamcheck.textfile import TextFile
from dreamcheck.vault import records
from dreamcheck.workspace import Workspace

# Each table's columns that hold text, and those for where it is from, its time and its ids. What a row of an earlier
# table is known by leads to the rows of later ones that stem from it.
_HISTORY = {
    "turns": ("text", "session", "at", "uuid"),
    "calls": ("input, error", "session", "at", "uuid, id"),
    "open_calls": ("input", "id", "read_at", "id"),
    "takeaways": ("text, files", "session, turn", "at", "id"),
    "signals": ("data", "''", "at", "id"),
}
_DECISIONS = {
    "proposals": ("data", "''", "since", "id"),
    "tombstones": ("text", "''", "at", "''"),
    "open_cycles": ("data", "''", "'~'", "''"),
    "rechecks": ("path", "''", "'~'", "''"),
    "changes": ("summary", "proposal", "at", "id"),
}
_TABLES = _HISTORY | _DECISIONS
# These fields hold our own ids, times and labels, so a pattern that is found in one means nothing.
_OWN_FIELDS = frozenset(
    {"id", "turn", "quoted_turn", "session", "session_id", "takeaway", "cycle", "cycle_id", "commit", "basis", "head"}
    | {"at", "since", "timestamp", "git_range", "source", "kind", "type", "by", "checked_by", "status", "scope"}
    | {"rigor", "phase", "applied", "method", "action", "tier", "store"}
)
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_BY_CHANCE = 8  # A shorter pattern is part of many a UUID.
_NOT_READ_AGAIN = ("turns", "calls", "open_calls", "signals")
_GONE = "[purged]"


class PurgeFilter(NamedTuple):
    session: str = ""
    before: str = ""  # A time.
    pattern: str = ""
    everything: bool = False


@dataclass
class PurgePlan:
    rows: dict[str, list[tuple[Any, ...]]] = field(default_factory=dict)  # Each by its primary key.
    ids: set[str] = field(default_factory=set)
    unread: set[str] = field(default_factory=set)  # The ids that must not come back from a transcript or git.
    texts: set[str] = field(default_factory=set)  # What erased proposals said.
    files: list[Path] = field(default_factory=list)
    facts: list[Path] = field(default_factory=list)  # In use, and so left to the user.
    log: bytes | None = None  # The cycle log without it, if that differs.


def _plain(text: str) -> str:
    """So that words are also found across a line end, and in a file name."""
    return " ".join(text.casefold().replace("-", " ").split())


def _strings(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Each with the name of its field."""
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
    def __init__(self, workspace: Workspace, choice: PurgeFilter) -> None:
        self._workspace, self._choice, self.doomed = workspace, choice, PurgePlan()
        self._words = _plain(choice.pattern)
        self._pointers: set[str] = set()  # How an index links to the facts that are erased.

    def has_pattern(self, text: str) -> bool:
        if not self._words or self._words not in _plain(text):
            return False
        project = self._workspace.project
        for folder in (project.memory_dir, project.global_dir, project.root):
            text = text.removeprefix(f"{folder}/")  # Or the project's name would match every proposal.
        return self._words in _plain(_UUID.sub("\0", text) if len(self._words) < _BY_CHANCE else text)

    def _holds(self, value: object, key: str = "") -> bool:
        """Whether it has the text in it, or refers to something that is erased."""
        session, doomed = self._choice.session, self.doomed
        for name, text in _strings(value, key):
            if text in doomed.ids or (session and text == session):
                return True
            if name in _OWN_FIELDS:
                continue
            if text in doomed.texts or self.has_pattern(text) or any(link in text for link in self._pointers):
                return True
            if session and re.search(rf": [\"']?{re.escape(session)}[\"']?\r?\n", text):  # As a header names it.
                return True
        return False

    def _in_table(self, table: str, project: int) -> None:
        db, doomed, (texts, origin, at, ids) = self._workspace.db, self.doomed, _TABLES[table]
        key = "id" if table == "open_calls" else "rowid"
        # Proposals for the global store belong to no project.
        scope = "project IN (:project, 0)" if self._words else "project = :project"
        sql = f"SELECT {key}, json_array({origin}), {at}, json_array({ids}), {texts} FROM {table} WHERE {scope}"
        found = []
        for row in db.run(sql, project=project):
            content: Any = json.loads(row[4]) if texts == "data" else list(row[4:])
            if table == "changes":
                steps = "SELECT path, before, after FROM steps WHERE change = :id"
                content += db.run(steps, id=json.loads(row[3])[0]).fetchall()
            is_old = self._choice.everything or row[2] < self._choice.before
            if is_old or self._holds(json.loads(row[1]), "id") or self._holds(content):
                found.append((row[0], *filter(None, json.loads(row[3]))))
                if table == "proposals" and "candidate" in content:
                    doomed.texts |= {content["candidate"]["text"], content["name"]}
        doomed.rows[table] = found
        doomed.ids.update(id for row in found for id in row[1:])
        doomed.unread.update(id for row in found for id in row[1:] if table in _NOT_READ_AGAIN)

    def _unfinished_calls(self, session: str) -> set[str]:
        """A call's session is stored only with its result, so the transcript has to tell."""
        db = self._workspace.db
        paths = [path for path in self._workspace.project.sessions.files if session in (path.stem, *path.parts)]
        if not paths:  # It is gone. What was read from it in one go has the same time.
            sql = """SELECT id FROM open_calls WHERE project = :project
                     AND read_at IN (SELECT read_at FROM turns WHERE project = :project AND session = :session)"""
            return {id for (id,) in db.run(sql, session=session)}
        waiting = {id for (id,) in db.run("SELECT id FROM open_calls WHERE project = :project")}
        found = set[str]()
        for path in paths if waiting else ():
            with path.open(encoding="utf-8", errors="replace") as file:
                found.update(id for line in file if '"tool_use"' in line for id in waiting if f'"{id}"' in line)
        return found

    def _in_archive(self, found: store.Store, is_all: bool) -> None:
        """Forgetting a fact leaves its statement in other places, which do not say where it was from."""
        for path in found.archived():
            content = fs.read(path) or b""
            if is_all or self._holds([path.name, content]):
                self.doomed.files.append(path)
                self.doomed.texts |= {Fact.stored(path, content).statement} - {""}
                if not (found.folder / (name := f"{path.name.partition('.')[0]}.md")).exists():
                    self._pointers.add(f"]({name})")

    def _scrubbed(self, value: Any, is_old: bool, key: str = "") -> Any:
        """A cycle record keeps its counts, and loses the items that quote what is erased."""
        if isinstance(value, list):
            return [
                self._scrubbed(item, is_old, key)
                for item in value
                if not (self._holds(item, key) or (is_old and isinstance(item, dict)))
            ]
        if isinstance(value, dict):
            return {name: self._scrubbed(item, is_old, name) for name, item in value.items()}
        return _GONE if self._holds(value, key) else value

    def _scrubbed_line(self, line: str) -> str:
        try:
            record = json.loads(line)
            scrubbed = self._scrubbed(record, str(record.get("marker", {}).get("timestamp", "")) < self._choice.before)
        except (ValueError, AttributeError, RecursionError):
            return "" if self._holds(line) else line
        return line if scrubbed == record else json.dumps(scrubbed, ensure_ascii=False, separators=(",", ":"))

    def run(self) -> PurgePlan:
        project, doomed = self._workspace.project, self.doomed
        if self._choice.session:
            doomed.ids |= self._unfinished_calls(self._choice.session)
        for table in _HISTORY:
            self._in_table(table, self._workspace.db.project)
        self._in_archive(project.store, self._choice.everything)
        self._in_archive(project.global_store, is_all=False)
        for table in _DECISIONS:
            self._in_table(table, self._workspace.db.project)
        for table, columns in (("snapshots", "content"), ("synced", "agreed, offered")):
            scope = "project = :project" if table == "snapshots" else "1"
            rows = self._workspace.db.run(f"SELECT rowid, {columns} FROM {table} WHERE {scope}")
            doomed.rows[table] = [row[:1] for row in rows if self._holds(row[1:])]
        for found in (project.store, project.global_store):
            doomed.facts += [note.path for note in found.notes if self._holds(note.file.text)]
        if content := fs.read(project.memory_dir / store.CYCLE_LOG):
            file = TextFile.decode(content)
            lines = [self._scrubbed_line(line) for line in file.lines]
            doomed.log = file.splice(0, len(lines), lines).encode() if lines != file.lines else None
        return doomed

    def finds_any_in(self, project: int) -> bool:
        for table in _TABLES:
            self._in_table(table, project)
        return any(self.doomed.rows.values())


def erase(tx: Transaction, choice: PurgeFilter, doomed: PurgePlan) -> None:
    """Erases what a plan lists. The text itself is recorded nowhere: what must stay unread is known by its ids."""
    workspace = tx.workspace
    db = workspace.db
    with db.transaction():
        for table, rows in doomed.rows.items():
            # A snapshot's row stays, or its note would be taken for new and copied again.
            verb = "UPDATE snapshots SET content = x''" if table == "snapshots" else f"DELETE FROM {table}"
            key = "project = :project AND id" if table == "open_calls" else "rowid"
            db.run(
                f"{verb} WHERE {key} IN (SELECT value FROM json_each(:keys))", keys=json.dumps([row[0] for row in rows])
            )
        marks = [*(("id", id) for id in doomed.unread), ("session", choice.session), ("before", choice.before)]
        db.insert("purged", [(db.project, kind, value) for kind, value in marks if value])
    for path in doomed.files:
        fs.write(path, None)
    if doomed.log is not None:
        workspace.project.require_own_store()
        fs.write((workspace.project.memory_dir / store.CYCLE_LOG).resolve(), doomed.log)


_NOUNS = {
    "turns": "turn",
    "calls": "tool call",
    "open_calls": "tool call",
    "takeaways": "takeaway",
    "signals": "signal",
    "proposals": "proposal",
    "tombstones": "rejection",
    "open_cycles": "open dream",
    "rechecks": "check record",
    "changes": "undo step",
    "snapshots": "snapshot",
    "synced": "sync record",
}
_SHORTEST_PATTERN = 3


class PurgeResult(Struct):
    project: str
    found: dict[str, int]
    archived_facts: list[str]
    facts: list[str]  # They match, and stay.
    erased: bool
    notices: list[str]


def _choice(workspace: Workspace, session: str | None, before: str | None, pattern: str | None) -> PurgeFilter:
    if session is not None:
        is_purged = queries.is_purged(workspace.db, session)
        return PurgeFilter(session=session if is_purged else queries.session_named(workspace.db, session))
    if pattern is not None:
        if len(pattern.strip(" -\t\n").encode()) < _SHORTEST_PATTERN:
            raise DreamcheckError(f"a pattern has at least {_SHORTEST_PATTERN} characters; --all erases everything")
        return PurgeFilter(pattern=pattern)
    if before is None:
        return PurgeFilter(before=clock.now(), everything=True)
    if (seconds := clock.parse(before)) is None:
        raise DreamcheckError(f"{before} is not a date; write it as YYYY-MM-DD")
    # A time that is still to come would keep future sessions from being read.
    return PurgeFilter(before=min(clock.iso(seconds), clock.now()))


class _Plan:
    def __init__(self, workspace: Workspace, choice: PurgeFilter) -> None:
        search, project = PurgeSearch(workspace, choice), workspace.project
        self.doomed = search.run()
        self.vault_records = records.without(
            workspace.db, project.root, lambda text: choice.everything or search.has_pattern(text)
        )
        others = [
            *(item.note.path for item in project.instructions),
            *sorted((project.root / VAULT_MEMORY).rglob("*.md")),
        ]
        notes = [path for path in others if search.has_pattern(TextFile.decode(fs.read(path) or b"").text)]
        found = {
            "cycle log": int(self.doomed.log is not None),
            "vault record": len(self.vault_records),
            "damaged database": int(recovery.damaged_location().exists()),  # It cannot be searched.
        }
        for table, rows in self.doomed.rows.items():
            found[_NOUNS[table]] = found.get(_NOUNS[table], 0) + len(rows)
        self.preview = PurgeResult(
            str(project.root),
            {noun: number for noun, number in found.items() if number},
            list(map(str, self.doomed.files)),
            list(map(str, dict.fromkeys([*self.doomed.facts, *notes]))),
            False,
            workspace.notices,
        )


def _erase(workspace: Workspace, choice: PurgeFilter) -> PurgeResult:
    with transaction(workspace) as tx:
        plan = _Plan(workspace, choice)
        erase(tx, choice, plan.doomed)
        records.replace(workspace.db, plan.vault_records)
    index.erase()
    embeddings.erase_cache()
    errorlog.location().unlink(missing_ok=True)
    plan.preview.erased = True
    return plan.preview


def _renew_copies(workspace: Workspace) -> None:
    """Also when nothing was found: they may hold what has aged out since, or was edited out of a note."""
    had_backup = recovery.backup_location().exists()
    recovery.forget_copies()
    for path in (*paths.cache_dir().glob("*.db*"), *paths.cached_reports()):
        path.unlink(missing_ok=True)
    if index.location().exists():
        index.refresh(workspace.db, workspace.notices)
    if not workspace.db.compact():
        workspace.notices.add(
            "another dreamcheck is reading the database; its log holds the erased bytes until that ends"
        )
    if had_backup:  # It is every project's.
        recovery.back_up(workspace.db)


def _name_other_projects(workspace: Workspace, choice: PurgeFilter) -> None:
    for id, root in projects.others(workspace.db):
        if PurgeSearch(workspace, choice).finds_any_in(id):
            workspace.notices.add(f"what is kept of {root} matches too, and stays; purge there as well")


def purge(
    directory: Path,
    session: str | None,
    before: str | None,
    pattern: str | None,
    consent: Callable[[PurgeResult], bool],
) -> PurgeResult:
    """With none of the three, everything."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        ingest.catch_up(workspace.project, workspace.db)  # Or what is unread now would be read afterwards.
        choice = _choice(workspace, session, before, pattern)
        take_snapshot(workspace)
        result = _Plan(workspace, choice).preview
        if result.found or result.archived_facts:
            if not consent(result):
                return result
            result = _erase(workspace, choice)
        _renew_copies(workspace)
        if choice.pattern:
            _name_other_projects(workspace, choice)
        return result
