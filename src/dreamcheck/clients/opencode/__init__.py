"""OpenCode: its sessions, what it loads, and the plugin that stands for its hooks and its MCP registration."""

import glob
import io
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from dreamcheck import clock
from dreamcheck.clients import base, entries
from dreamcheck.clients.base import Client, Event, LoadedFile, NoteReader, Parser, SessionFolder, Turn, TurnForm
from dreamcheck.text import digest

_TOOLS = {"bash": base.SHELL, "read": base.READ, "edit": base.EDIT, "write": base.EDIT, "task": base.SUBAGENT}
_REJECTED, _FEEDBACK = "The user rejected permission", "with the following feedback: "
# A session as JSON lines. `opencode run` is known by its rule against asking questions.
_ROWS = """
SELECT json_object(
    'session', coalesce(session.parent_id, session.id),
    'is_subagent', session.parent_id IS NOT NULL,
    'is_headless', instr(session.permission, '"question","pattern":"*","action":"deny"'),
    'message', json_remove(message.data, '$.summary.diffs'),
    'part', json_remove(part.data, '$.state.metadata.output', '$.state.attachments'))
FROM session JOIN message ON message.session_id = session.id JOIN part ON part.message_id = message.id
WHERE session.id = ? AND json_extract(part.data, '$.type') IN ('text', 'tool')
    AND (json_extract(message.data, '$.role') = 'user' OR json_extract(message.data, '$.time.completed'))
ORDER BY message.time_created, message.id, part.id"""


class OpenCode(Client):
    """Its sessions are rows of one database, so a transcript's path is that file's, followed by the session's id."""

    name = "opencode"
    title = "OpenCode"
    instruction_names = ("AGENTS.md",)
    skill_folders = (".opencode",)
    procedure_folders = (*Client.procedure_folders, "skill", "command", "agent")
    can_install = True

    def home(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")

    def transcripts(self, place: SessionFolder) -> list[Path]:
        database = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode/opencode.db")
        try:
            sessions = _query(database, "SELECT id, directory FROM session ORDER BY time_created")
        except base.UnreadableTranscript:
            return [database / "sessions"] if database.exists() else []  # Reading that gives the notice.
        own = {folder for folder in {folder for _, folder in sessions} if place.owns(Path(folder))}
        return [database / id for id, folder in sessions if folder in own]

    def converted_at(self, path: Path) -> float:
        [(latest,)] = _query(path.parent, "SELECT max(time_updated) FROM message WHERE session_id = ?", path.name)
        return float(latest or 1) / 1000

    def open(self, path: Path) -> BinaryIO:
        return io.BytesIO("".join(f"{row}\n" for (row,) in _query(path.parent, _ROWS, path.name)).encode())

    def parser(self, path: Path) -> Parser:
        return base.row_parser(_events)

    def loaded(self, place: SessionFolder, read: NoteReader) -> list[LoadedFile]:
        """Returns one file of the user's, the project's files of the first name with any, and those in its settings."""
        user = base.read_files([self.home() / "AGENTS.md", Path.home() / ".claude/CLAUDE.md"], read)[:1]
        names = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
        by_name = (base.read_files([folder / name for folder in place.folders], read) for name in names)
        settings = [folder / f"opencode.{end}" for folder in (self.home(), *place.folders) for end in ("json", "jsonc")]
        lists = (base.read_object(file).get("instructions") for file in settings)
        patterns = [os.path.expanduser(str(item)) for items in lists if isinstance(items, list) for item in items]  # noqa: PTH111
        listed = [
            folder / name
            for pattern in patterns
            for folder in place.folders
            for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207 - may be absolute
        ]
        return list(dict.fromkeys([*user, *next(filter(None, by_name), []), *base.read_files(listed, read)]))

    def config_entries(self, command: list[str]) -> list[entries.ConfigEntry]:
        source = Path(__file__).with_name("plugin.js").read_text("utf-8")
        plugin = source.replace("COMMAND = []", f"COMMAND = {json.dumps(command)}")
        file, what = self.home() / "plugins/dreamcheck.js", "a plugin with the hooks and the MCP server"
        runs = {"command": command[0], "args": command[1:]}
        return [entries.ConfigEntry(str(file), what, value=runs, text=plugin), *entries.skill_entries(self.home())]


def _query(database: Path, sql: str, *values: str) -> list[Any]:
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        raise base.UnreadableTranscript(f"{database}: {error}") from error


def _events(row: Any) -> Iterator[Event]:
    session, message, part = str(row["session"]), row["message"], row["part"]
    created = message["time"]["created"]
    # A fork copies its parent's rows under new ids, but keeps their times.
    id, at = digest(created, part.get("callID") or part["text"], length=32), clock.iso(created / 1000)
    if part["type"] == "tool":
        state, tool = part["state"], _TOOLS.get(part["tool"], str(part["tool"]))
        given, error = state["input"], state.get("error")
        output = str(error or state.get("output") or "").partition("\n\n<hook_context>")[0]
        exit_code = state.get("metadata", {}).get("exit")
        call = base.ToolCall(id, tool, str(given.get("command") or given.get("filePath") or given.get("prompt") or ""))
        if error and output.startswith(_REJECTED):
            yield call
            yield from base.rejection(id, session, at, output.partition(_FEEDBACK)[2])
        else:
            # A shell call has an error only if the command did not run, as when a hook stopped it.
            ran = not (error and tool == base.SHELL)
            yield from (call, base.outcome(id, session, at, output, bool(error or exit_code), ran))
    elif not (row["is_subagent"] or part.get("synthetic") or part.get("ignored")) and (text := part["text"].strip()):
        form: TurnForm = "summary" if message.get("summary") is True else "assistant"
        if message["role"] == "user":
            form, text = ("headless", text.strip('"')) if row["is_headless"] else ("typed", text)
        yield Turn(id, session, at, form, text)
