"""Gemini CLI: its chats as common events, and what it loads."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dreamcheck.clients.base import (
    EDIT,
    READ,
    SHELL,
    BadRow,
    Event,
    LoadedFile,
    SessionFolder,
    ToolCall,
    ToolResult,
    Turn,
    loads,
)
from dreamcheck.notes import markdown

_INJECTED = re.compile(r"<(session_context|hook_context)>.*?(?:</\1>|\Z)|--- Content from referenced files ---.*", re.S)
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")
_TOOLS = {"run_shell_command": SHELL, "read_file": READ, "replace": EDIT, "write_file": EDIT}


def home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _object(path: Path, first_line: bool = False) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            value = loads(file.readline(2**22) if first_line else file.read(2**24))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _project_folders() -> dict[Path, Path]:
    """Where it keeps the data of each folder that it was started in."""
    known = _object(home() / "projects.json").get("projects")
    return {Path(cwd): home() / "tmp" / str(id) for cwd, id in known.items()} if isinstance(known, dict) else {}


def transcripts(place: SessionFolder) -> list[Path]:
    own = (folder for cwd, folder in _project_folders().items() if place.owns(cwd))
    return sorted(path for folder in own for path in folder.glob("chats/session-*.jsonl"))


def parser(path: Path) -> Callable[[bytes], list[Event]]:
    header = _object(path, first_line=True)
    session, is_main = str(header.get("sessionId") or path.stem), header.get("kind", "main") == "main"

    def parse(line: bytes) -> list[Event]:
        try:
            row = loads(line)
            return list(_events(row, session, is_main)) if row.get("type") in ("user", "gemini") else []
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise BadRow from error

    return parse


def _events(row: dict[str, Any], session: str, is_main: bool) -> Iterator[Event]:
    """A row is written again each time that it grows, so only finished calls count."""
    at, content = str(row["timestamp"]), row.get("displayContent") or row["content"]
    text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    if is_main and (text := _INJECTED.sub("", text).strip()):
        yield Turn(f"{session}/{row['id']}", session, at, "typed" if row["type"] == "user" else "assistant", text)
    for call in row.get("toolCalls", ()):
        if call["status"] in ("success", "error"):
            id, given = f"{session}/{call['id']}", call.get("args") or {}
            yield ToolCall(
                id,
                _TOOLS.get(call["name"], str(call["name"])),
                str(given.get("command") or given.get("file_path") or ""),
            )
            response: dict[str, Any] = next(
                (
                    part["functionResponse"]["response"]
                    for part in call.get("result") or ()
                    if "functionResponse" in part
                ),
                {},
            )
            output = _INJECTED.sub("", str(response.get("error") or response.get("output") or ""))
            failed = call["status"] == "error" or (
                call["name"] == "run_shell_command" and re.search(r"^Exit Code: [1-9]", output, re.M)
            )
            yield ToolResult(id, id, session, at, output if failed else None)


def loaded(place: SessionFolder, read: Callable[[Path], str | None]) -> Iterator[LoadedFile]:
    """Its context files with their imports, and its own memory index."""
    layers = (_object(folder / "settings.json").get("context") for folder in (place.cwd / ".gemini", home()))
    chosen = next(
        (layer["fileName"] for layer in layers if isinstance(layer, dict) and "fileName" in layer), "GEMINI.md"
    )
    names = [str(name) for name in (chosen if isinstance(chosen, list) else [chosen])]
    pending = [folder / name for folder in (home(), *place.folders) for name in names]
    pending += [folder / "memory/MEMORY.md" for cwd, folder in _project_folders().items() if cwd == place.cwd]
    for path in pending:
        if text := read(path):
            yield LoadedFile(path, text)
            imports = (
                Path(os.path.normpath(path.parent / name)) for name in _IMPORT.findall(markdown.without_code(text))
            )
            pending += [imported for imported in dict.fromkeys(imports) if imported not in pending]
