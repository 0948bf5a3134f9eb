"""Finding everything that dreamcheck keeps of a session, a period or a text, and erasing it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dreamcheck.changes import files
from dreamcheck.changes.context import Context
from dreamcheck.notes import store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.textfile import TextFile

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


class Choice(NamedTuple):
    session: str = ""
    before: str = ""  # A time.
    pattern: str = ""
    everything: bool = False


@dataclass
class Doomed:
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


class Search:
    def __init__(self, context: Context, choice: Choice) -> None:
        self._context, self._choice, self.doomed = context, choice, Doomed()
        self._words = _plain(choice.pattern)
        self._pointers: set[str] = set()  # How an index links to the facts that are erased.

    def has_pattern(self, text: str) -> bool:
        if not self._words or self._words not in _plain(text):
            return False
        project = self._context.project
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
        db, doomed, (texts, origin, at, ids) = self._context.db, self.doomed, _TABLES[table]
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
        db = self._context.db
        paths = [path for path in self._context.project.sessions.files if session in (path.stem, *path.parts)]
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
            content = files.read(path) or b""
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

    def run(self) -> Doomed:
        project, doomed = self._context.project, self.doomed
        if self._choice.session:
            doomed.ids |= self._unfinished_calls(self._choice.session)
        for table in _HISTORY:
            self._in_table(table, self._context.db.project)
        self._in_archive(project.store, self._choice.everything)
        self._in_archive(project.global_store, is_all=False)
        for table in _DECISIONS:
            self._in_table(table, self._context.db.project)
        for table, columns in (("snapshots", "content"), ("synced", "agreed, offered")):
            scope = "project = :project" if table == "snapshots" else "1"
            rows = self._context.db.run(f"SELECT rowid, {columns} FROM {table} WHERE {scope}")
            doomed.rows[table] = [row[:1] for row in rows if self._holds(row[1:])]
        for found in (project.store, project.global_store):
            doomed.facts += [note.path for note in found.notes if self._holds(note.file.text)]
        if content := files.read(project.memory_dir / store.CYCLE_LOG):
            file = TextFile.decode(content)
            lines = [self._scrubbed_line(line) for line in file.lines]
            doomed.log = file.splice(0, len(lines), lines).encode() if lines != file.lines else None
        return doomed

    def finds_any_in(self, project: int) -> bool:
        for table in _TABLES:
            self._in_table(table, project)
        return any(self.doomed.rows.values())


def erase(context: Context, choice: Choice, doomed: Doomed) -> None:
    """Needs the writer's lock. The text itself is recorded nowhere: what must stay unread is known by its ids."""
    db = context.db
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
        files.write(path, None)
    if doomed.log is not None:
        context.project.require_own_store()
        files.write((context.project.memory_dir / store.CYCLE_LOG).resolve(), doomed.log)
