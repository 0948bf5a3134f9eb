"""Gemini CLI: its transcripts ("chats"), what it loads, and its hooks and MCP registration."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dreamcheck.clients.base import (
    EDIT,
    READ,
    SHELL,
    Client,
    ConfigEntry,
    Event,
    LoadedFile,
    NoteReader,
    Parser,
    SessionFolder,
    ToolCall,
    ToolResult,
    Turn,
    hook_entry,
    read_object,
    row_parser,
    server_entry,
)
from dreamcheck.notes import markdown

# Text that the client adds to a message, such as a hook's answer or a file that the user named with "@".
_INJECTED = re.compile(r"<(session_context|hook_context)>.*?(?:</\1>|\Z)|--- Content from referenced files ---.*", re.S)
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")  # "@./docs/style.md"
_TOOLS = {"run_shell_command": SHELL, "read_file": READ, "replace": EDIT, "write_file": EDIT}


class GeminiCli(Client):
    name = "gemini"
    title = "Gemini CLI"
    env_prefix = "GEMINI"
    instruction_names = ("GEMINI.md",)
    skill_folders = (".gemini",)
    can_install = True

    def home(self) -> Path:
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"

    def _data_folders(self) -> dict[Path, Path]:
        """Maps each folder that the client was started in to the folder with its chats and memory."""
        ids = read_object(self.home() / "projects.json", "projects")
        return {Path(cwd): self.home() / "tmp" / str(id) for cwd, id in ids.items()}

    def transcripts(self, place: SessionFolder) -> list[Path]:
        own = (folder for cwd, folder in self._data_folders().items() if place.owns(cwd))
        return sorted(path for folder in own for path in folder.glob("chats/session-*.jsonl"))

    def own_memory(self, place: SessionFolder) -> list[Path]:
        own = (folder for cwd, folder in self._data_folders().items() if place.owns(cwd))
        return sorted(path for folder in own for path in folder.glob("memory/*.md"))

    def parser(self, path: Path) -> Parser:
        first_row = read_object(path)
        session = str(first_row.get("sessionId") or path.stem)
        is_main = first_row.get("kind", "main") == "main"
        return row_parser(lambda row: _events(row, session, is_main))

    def loaded(self, place: SessionFolder, read: NoteReader) -> list[LoadedFile]:
        """Returns its context files, its own memory index, and what those import."""
        user_context = read_object(self.home() / "settings.json", "context")
        context = user_context | read_object(place.cwd / ".gemini/settings.json", "context")
        chosen = context.get("fileName", "GEMINI.md")
        names = chosen if isinstance(chosen, list) else [chosen]
        pending = [folder / str(name) for folder in (self.home(), *place.folders) for name in names]
        pending += [folder / "memory/MEMORY.md" for cwd, folder in self._data_folders().items() if cwd == place.cwd]
        files = []
        for path in pending:
            if text := read(path):
                files.append(LoadedFile(path, text))
                for name in _IMPORT.findall(markdown.without_code(text)):
                    imported = Path(os.path.normpath(path.parent / name))
                    if imported not in pending:
                        pending.append(imported)
        return files

    def config_entries(self, command: list[str]) -> list[ConfigEntry]:
        file = self.home() / "settings.json"
        hooks = [hook_entry(file, command, event) for event in ("SessionStart", "SessionEnd")]
        return [*hooks, server_entry(file, command)]


def _events(row: Any, session: str, is_main: bool) -> Iterator[Event]:
    if row.get("type") not in ("user", "gemini"):
        return
    at, content = str(row["timestamp"]), row.get("displayContent") or row["content"]
    text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    text = _INJECTED.sub("", text).strip()
    if is_main and text:
        yield Turn(f"{session}/{row['id']}", session, at, "typed" if row["type"] == "user" else "assistant", text)
    for call in row.get("toolCalls", ()):
        # A row is written again each time that it grows, so only finished calls count.
        if call["status"] in ("success", "error"):
            id, args = f"{session}/{call['id']}", call.get("args") or {}
            tool = _TOOLS.get(call["name"], str(call["name"]))
            yield ToolCall(id, tool, str(args.get("command") or args.get("file_path") or ""))
            yield ToolResult(id, id, session, at, _error(call))


def _error(call: dict[str, Any]) -> str | None:
    """Returns the output of a call that failed. A shell command has the status "success" whatever its exit code."""
    replies = (part["functionResponse"]["response"] for part in call.get("result") or () if "functionResponse" in part)
    response: dict[str, Any] = next(replies, {})
    output = _INJECTED.sub("", str(response.get("error") or response.get("output") or ""))
    exited_badly = call["name"] == "run_shell_command" and re.search(r"^Exit Code: [1-9]", output, re.M)
    return output if call["status"] == "error" or exited_badly else None
