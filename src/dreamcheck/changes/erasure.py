"""Finding everything that dreamcheck keeps of a session, a period or a text, and erasing it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dreamcheck.changes import files
from dreamcheck.changes.context import Context
from dreamcheck.notes import store
from dreamcheck.notes.textfile import TextFile

# Each table's columns that hold text, and those for its session, its time and its ids. What a row of an earlier
# table is known by leads to the rows of later ones that stem from it.
_TABLES = {
    "turns": ("text", "session", "at", "uuid"),
    "calls": ("input, error", "session", "at", "uuid, id"),
    "open_calls": ("input", "''", "read_at", "id"),
    "takeaways": ("text, files, turn", "session", "at", "id"),
    "signals": ("data", "''", "at", "id"),
    "proposals": ("data", "''", "since", "id"),
    "tombstones": ("text", "''", "at", "''"),
    "open_cycles": ("data", "''", "'~'", "''"),
    "changes": ("summary, proposal", "''", "at", "id"),
}
_NOT_READ_AGAIN = ("turns", "calls", "open_calls", "signals")
_GONE = "[purged]"


class Choice(NamedTuple):
    session: str = ""
    before: str = ""  # A time.
    pattern: str = ""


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


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, bytes):
        yield TextFile.decode(value).text
    elif isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class Search:
    def __init__(self, context: Context, choice: Choice) -> None:
        self._context, self._choice, self.doomed = context, choice, Doomed()
        self._words = _plain(choice.pattern)

    def _holds(self, value: object) -> bool:
        """Whether it has the text in it, or refers to something that is erased."""
        session, doomed = self._choice.session, self.doomed
        for text in _strings(value):
            if text in doomed.ids or text in doomed.texts or (self._words and self._words in _plain(text)):
                return True
            if session and (text == session or f": {session}\n" in text):  # As a fact's header names it.
                return True
        return False

    def _in_table(self, table: str) -> None:
        db, doomed, (texts, session, at, ids) = self._context.db, self.doomed, _TABLES[table]
        key = "id" if table == "open_calls" else "rowid"
        # Proposals for the global store belong to no project.
        scope = "project IN (:project, 0)" if self._words else "project = :project"
        found = []
        for row in db.run(f"SELECT {key}, {session}, {at}, json_array({ids}), {texts} FROM {table} WHERE {scope}"):
            content: Any = json.loads(row[4]) if texts == "data" else list(row[4:])
            if table == "changes":
                content += db.run(
                    "SELECT before, after FROM steps WHERE change = :id", id=json.loads(row[3])[0]
                ).fetchall()
            if row[2] < self._choice.before or self._holds([row[1], content]):
                found.append((row[0], *filter(None, json.loads(row[3]))))
                if table == "proposals" and "candidate" in content:
                    doomed.texts |= {content["candidate"]["text"], content["name"]}
        doomed.rows[table] = found
        doomed.ids.update(id for row in found for id in row[1:])
        doomed.unread.update(id for row in found for id in row[1:] if table in _NOT_READ_AGAIN)

    def _scrubbed(self, value: Any, is_old: bool) -> Any:
        """A cycle record keeps its counts, and loses the items that quote what is erased."""
        if isinstance(value, list):
            return [
                self._scrubbed(item, is_old)
                for item in value
                if not (self._holds(item) or (is_old and isinstance(item, dict)))
            ]
        if isinstance(value, dict):
            return {key: self._scrubbed(item, is_old) for key, item in value.items()}
        return _GONE if self._holds(value) else value

    def _scrubbed_line(self, line: str) -> str:
        try:
            record = json.loads(line)
            scrubbed = self._scrubbed(record, str(record.get("marker", {}).get("timestamp", "")) < self._choice.before)
        except (ValueError, AttributeError, RecursionError):
            return "" if self._holds(line) else line
        return line if scrubbed == record else json.dumps(scrubbed, ensure_ascii=False, separators=(",", ":"))

    def run(self) -> Doomed:
        project, doomed = self._context.project, self.doomed
        for table in _TABLES:
            self._in_table(table)
        for table, columns in (("snapshots", "content"), ("synced", "agreed, offered")):
            scope = "project = :project" if table == "snapshots" else "1"
            rows = self._context.db.run(f"SELECT rowid, {columns} FROM {table} WHERE {scope}")
            doomed.rows[table] = [row[:1] for row in rows if self._holds(row[1:])]
        for found in (project.store, project.global_store):
            doomed.files += [path for path in found.archived() if self._holds(files.read(path))]
            doomed.facts += [note.path for note in found.notes if self._holds(note.file.text)]
        if content := files.read(project.memory_dir / store.CYCLE_LOG):
            file = TextFile.decode(content)
            lines = [self._scrubbed_line(line) for line in file.lines]
            doomed.log = file.splice(0, len(lines), lines).encode() if lines != file.lines else None
        return doomed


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
