"""Codex CLI: its rollouts as common events, and what it loads."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dreamcheck.clients.base import (
    SHELL,
    BadRow,
    Event,
    Form,
    LoadedFile,
    SessionFolder,
    ToolCall,
    ToolResult,
    Turn,
    loads,
)

_MOST_BYTES = 32_768  # Of the project's files together. It cuts in the middle of one.
_NAMES = ("AGENTS.override.md", "AGENTS.md")


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def _header(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            header = loads(file.readline(2**22))["payload"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
    return header if isinstance(header, dict) else {}


def transcripts(place: SessionFolder) -> list[Path]:
    rollouts = sorted(home().glob("sessions/*/*/*/rollout-*.jsonl"))
    return [path for path in rollouts if isinstance(cwd := _header(path).get("cwd"), str) and place.owns(Path(cwd))]


def parser(path: Path) -> Callable[[bytes], list[Event]]:
    header = _header(path)
    session, source = str(header.get("id") or path.stem), header.get("source")
    # A subagent's source is an object, and its "user" is the agent that started it.
    form: Form | None = "headless" if source in ("exec", "mcp") else None if isinstance(source, dict) else "typed"

    def parse(line: bytes) -> list[Event]:
        try:
            row = loads(line)
            is_item = row["type"] == "event_msg" and row["payload"].get("type") == "item_completed"
            return list(_events(row["payload"]["item"], session, str(row["timestamp"]), form)) if is_item else []
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise BadRow from error

    return parse


def _events(item: dict[str, Any], session: str, at: str, form: Form | None) -> Iterator[Event]:
    """Only completed items count: a raw message with the user's role also carries injected instructions."""
    id = f"{session}/{item['id']}"
    if item["type"] in ("UserMessage", "AgentMessage") and form:
        text = "\n".join(part["text"] for part in item["content"] if part["type"].lower() == "text").strip()
        if text:
            yield Turn(id, session, at, form if item["type"] == "UserMessage" else "assistant", text)
    elif item["type"] == "CommandExecution":
        words = item["command"]
        yield ToolCall(id, SHELL, str(words[-1]) if words[1:2] in (["-lc"], ["-c"]) else " ".join(words))
        error = (
            f"Exit code {item['exit_code']}\n{item.get('aggregated_output') or ''}" if item.get("exit_code") else None
        )
        yield ToolResult(id, id, session, at, error, ran=item.get("exit_code") is not None)


def loaded(place: SessionFolder, read: Callable[[Path], str | None]) -> Iterator[LoadedFile]:
    """Its own file, then one for each folder from the root down. It follows no imports and keeps comments."""
    room = _MOST_BYTES
    for folder in (home(), *place.folders):
        path, text = next(((folder / name, text) for name in _NAMES if (text := read(folder / name))), (None, ""))
        if path and folder == home():
            yield LoadedFile(path, text)
        elif path:
            yield LoadedFile(path, text.encode()[:room].decode(errors="ignore"), is_cut=len(text.encode()) > room)
            room = max(0, room - len(text.encode()))
