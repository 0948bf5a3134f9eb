"""Codex CLI: its transcripts ("rollouts"), what it loads, and its MCP registration."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dreamcheck.clients.base import (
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
    TurnForm,
    read_object,
    row_parser,
)

_MAX_PROJECT_BYTES = 32_768  # The project's files share this limit, and Codex cuts in the middle of one.


class Codex(Client):
    name = "codex"
    title = "Codex"
    env_prefix = "CODEX"
    instruction_names = ("AGENTS.override.md", "AGENTS.md")
    private_notes = ("AGENTS.override.md",)
    skill_folders = (".agents", ".codex")
    can_install = True

    def home(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()

    def transcripts(self, place: SessionFolder) -> list[Path]:
        rollouts = sorted(self.home().glob("sessions/*/*/*/rollout-*.jsonl"))
        started_in = {path: read_object(path, "payload").get("cwd") for path in rollouts}
        return [path for path, cwd in started_in.items() if isinstance(cwd, str) and place.owns(Path(cwd))]

    def parser(self, path: Path) -> Parser:
        first_row = read_object(path, "payload")
        session = str(first_row.get("id") or path.stem)
        form: TurnForm | None = "headless" if first_row.get("source") in ("exec", "mcp") else "typed"
        if isinstance(first_row.get("source"), dict):
            form = None  # This is a subagent, whose "user" is the agent that started it.
        return row_parser(lambda row: _events(row, session, form))

    def loaded(self, place: SessionFolder, read: NoteReader) -> list[LoadedFile]:
        """Returns the user's file, then one for each folder from the root down. Codex follows no imports."""
        files, budget = [], _MAX_PROJECT_BYTES
        for folder in (self.home(), *place.folders):
            texts = {folder / name: read(folder / name) or "" for name in self.instruction_names}
            path = next(filter(texts.get, texts), None)
            if path and folder == self.home():
                files.append(LoadedFile(path, texts[path]))
            elif path:
                data = texts[path].encode()
                files.append(LoadedFile(path, data[:budget].decode(errors="ignore"), is_cut=len(data) > budget))
                budget = max(0, budget - len(data))
        return files

    def config_entries(self, command: list[str]) -> list[ConfigEntry]:
        """Returns the server and no hook, since Codex runs a hook only after the user has marked it as trusted."""
        program, args = json.dumps(command[0], ensure_ascii=False), json.dumps([*command[1:], "mcp"])
        table = f"\n[mcp_servers.dreamcheck]\ncommand = {program}\nargs = {args}\n"
        return [ConfigEntry(str(self.home() / "config.toml"), "the MCP server", text=table)]


def _events(row: Any, session: str, form: TurnForm | None) -> Iterator[Event]:
    # Only completed items count, since a raw message with the user's role also carries injected instructions.
    if row["type"] != "event_msg" or row["payload"].get("type") != "item_completed":
        return
    item, at = row["payload"]["item"], str(row["timestamp"])
    id = f"{session}/{item['id']}"
    if item["type"] in ("UserMessage", "AgentMessage") and form:
        text = "\n".join(part["text"] for part in item["content"] if part["type"].lower() == "text").strip()
        if text:
            yield Turn(id, session, at, form if item["type"] == "UserMessage" else "assistant", text)
    elif item["type"] == "CommandExecution":
        words, exit_code = item["command"], item.get("exit_code")
        yield ToolCall(id, SHELL, str(words[-1]) if words[1:2] in (["-lc"], ["-c"]) else " ".join(words))
        error = f"Exit code {exit_code}\n{item.get('aggregated_output') or ''}" if exit_code else None
        yield ToolResult(id, id, session, at, error, ran=exit_code is not None)
