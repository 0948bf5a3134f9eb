"""Gemini CLI: its transcripts ("chats"), what it loads, and its hooks and MCP registration."""

import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from dreamcheck.clients import base, entries
from dreamcheck.clients.base import EDIT, SHELL, Client, Event, LoadedFile, NoteReader, Parser, SessionFolder, Turn

# Text that the client adds to a message, such as a hook's answer or a file that the user named with "@".
_INJECTED = re.compile(r"<(session_context|hook_context)>.*?(?:</\1>|\Z)|--- Content from referenced files ---.*", re.S)
# Whole messages that it sends with the user's role: the output of "!ls", and its own prods to the model.
_NOT_TYPED = re.compile(r"I ran the following shell command:\n```|System: |Please continue\.\Z")
_MESSAGE_ID = re.compile(rb'\{"id": ?"([\w-]+)"')
_TOOLS = {
    "run_shell_command": SHELL,
    "read_file": base.READ,
    "replace": EDIT,
    "write_file": EDIT,
    "invoke_agent": base.SUBAGENT,
}
# PreCompress is left out, since it fires before every request.
_HOOK_EVENTS = {
    "SessionStart": None,
    "BeforeAgent": None,
    "BeforeTool": "run_shell_command|replace|write_file",
    "AfterTool": "run_shell_command|replace|write_file|read_file",
    "SessionEnd": None,
}


class GeminiCli(Client):
    name = "gemini"
    title = "Gemini CLI"
    instruction_names = ("GEMINI.md",)
    skill_folders = (".gemini",)
    can_install = True

    def home(self) -> Path:
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"

    def _data_folders(self) -> dict[Path, Path]:
        """Maps each folder that the client was started in to the folder with its chats and memory."""
        ids = base.read_object(self.home() / "projects.json", "projects")
        return {Path(cwd): self.home() / "tmp" / str(id) for cwd, id in ids.items()}

    def transcripts(self, place: SessionFolder) -> list[Path]:
        own = (folder for cwd, folder in self._data_folders().items() if place.owns(cwd))
        globs = ("session-*.json", "session-*.jsonl", "*/*.jsonl")  # The last are subagents', by their parent's id.
        return [path for folder in own for glob in globs for path in sorted(folder.glob(f"chats/{glob}"))]

    def converted_at(self, path: Path) -> float | None:
        return path.stat().st_mtime if path.suffix == ".json" else None

    def open(self, path: Path) -> BinaryIO:
        """Earlier versions kept a chat as one JSON object."""
        if path.suffix != ".json":
            return super().open(path)
        messages = base.read_object(path).get("messages")
        if not isinstance(messages, list):
            raise base.UnreadableTranscript(f"{path}: is too large, or is not a chat")
        return io.BytesIO("".join(f"{json.dumps(message)}\n" for message in messages).encode())

    def own_memory(self, place: SessionFolder) -> list[Path]:
        own = (folder for cwd, folder in self._data_folders().items() if place.owns(cwd))
        return sorted(path for folder in own for path in folder.glob("memory/*.md"))

    def parser(self, path: Path) -> Parser:
        first_row = base.read_object(path)
        is_main = first_row.get("kind", "main") == "main"
        session = str(first_row.get("sessionId") or path.stem) if is_main else path.parent.name
        copies = _copied_messages(path)
        return base.row_parser(lambda row: _events(row, session, is_main, copies))

    def loaded(self, place: SessionFolder, read: NoteReader) -> list[LoadedFile]:
        """Returns its context files, its own memory index, and what those import."""
        user_context = base.read_object(self.home() / "settings.json", "context")
        context = user_context | base.read_object(place.cwd / ".gemini/settings.json", "context")
        chosen = context.get("fileName", "GEMINI.md")
        names = chosen if isinstance(chosen, list) else [chosen]
        pending = [folder / str(name) for folder in (self.home(), *place.folders) for name in names]
        pending += [folder / "memory/MEMORY.md" for cwd, folder in self._data_folders().items() if cwd == place.cwd]
        return base.read_with_imports(pending, read)

    def config_entries(self, command: list[str]) -> list[entries.ConfigEntry]:
        file, line = self.home() / "settings.json", entries.shell_line(self.hook_command(command))
        hooks = entries.hook_entries(file, {"command": line, "timeout": 10_000}, _HOOK_EVENTS)  # In milliseconds.
        return [*hooks, entries.server_entry(file, command), *entries.skill_entries(self.home())]


def _copied_messages(path: Path) -> set[str]:
    """Returns the ids under which the client wrote messages again, as it does with those that a compression keeps.

    A new message is followed by a `$set` row. Copies come in one run, and then a `$patch` removes the originals.
    """
    copies, run, seen = set[str](), list[str](), set[bytes]()
    with path.open("rb") as file:
        for line in iter(lambda: file.readline(2**24), b""):
            if line.startswith(b'{"$'):
                copies.update(run if line.startswith(b'{"$patch"') and b'"removeIds"' in line else ())
                run.clear()
            elif (match := _MESSAGE_ID.match(line)) and match[1] not in seen:
                seen.add(match[1])
                run.append(match[1].decode())
    return copies


def _events(row: Any, session: str, is_main: bool, copies: set[str]) -> Iterator[Event]:
    if "$rewindTo" in row:
        yield base.Rewind(session, since=f"{session}/{row['$rewindTo']}")
    # A `$patch` only restates or shortens what was said. A row of no known kind has no "type", and so is reported.
    if row.keys() & {"$rewindTo", "$patch", "$set", "sessionId"} or row["type"] not in ("user", "gemini"):
        return
    id, at, content = f"{session}/{row['id']}", str(row["timestamp"]), row.get("displayContent") or row["content"]
    text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    text, is_user = _INJECTED.sub("", text).strip(), row["type"] == "user"
    if is_main and is_user and "<state_snapshot>" in text:
        yield Turn(id, session, at, "summary", text)
    elif is_main and text and row["id"] not in copies and not (is_user and _NOT_TYPED.match(text)):
        yield Turn(id, session, at, "typed" if is_user else "assistant", text)
    for call in row.get("toolCalls", ()):
        yield from _call_events(call, session, at)


def _call_events(call: Any, session: str, at: str) -> Iterator[Event]:
    replies = (part["functionResponse"]["response"] for part in call.get("result") or () if "functionResponse" in part)
    response: dict[str, Any] = next(replies, {})
    output = str(response.get("error") or response.get("output") or "")
    output = re.sub(r"</?untrusted_context>", "", _INJECTED.sub("", output)).strip()
    is_rejected = call["status"] == "cancelled" and "User denied" in output
    # A row is written again each time that it grows, so only finished calls count.
    if call["status"] not in ("success", "error") and not is_rejected:
        return
    id, tool, args = f"{session}/{call['id']}", _TOOLS.get(call["name"], str(call["name"])), call.get("args") or {}
    yield base.ToolCall(id, tool, str(args.get("command") or args.get("file_path") or args.get("prompt") or ""))
    # A command that ran has the status "success" whatever its exit code.
    has_failed = call["status"] == "error" or (tool == SHELL and bool(re.search(r"^Exit Code: [1-9]", output, re.M)))
    ran = tool != SHELL or call["status"] == "success"
    yield from (
        base.rejection(id, session, at) if is_rejected else [base.outcome(id, session, at, output, has_failed, ran)]
    )
