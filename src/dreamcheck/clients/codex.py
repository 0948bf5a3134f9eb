"""Codex CLI: its transcripts ("rollouts"), what it loads, and its MCP registration."""

import json
import os
import re
from collections.abc import Iterator
from itertools import pairwise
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
from dreamcheck.notes.note import Note
from dreamcheck.textfile import TextFile

_MAX_PROJECT_BYTES = 32_768  # The project's files share this limit, and Codex cuts in the middle of one.
_FOLDER = re.compile(r"(?<![^\s=`(])(?:~?/|[A-Z]:\\)(?:(?! and | or | plus | \()[^,;`)])+")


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

    def own_memory(self, place: SessionFolder) -> list[Path]:
        return [self.home() / "memories" / name for name in ("MEMORY.md", "memory_summary.md")]

    def part_about(self, place: SessionFolder, memory: Note) -> Note:
        """Keeps the sections that name only this project's folders. A section that names none follows its parent."""
        lines = [""] * len(memory.lines)
        starts = [block.line - 1 for block in memory.blocks if block.kind == "heading"]
        is_ours = {0: False}  # By the level of each heading above.
        for start, end in pairwise([*starts, len(lines)]):
            section = memory.lines[start:end]
            level = max(1, len(section[0]) - len(section[0].lstrip("#")))
            is_ours = {above: value for above, value in is_ours.items() if above < level}
            named = [Path(name).expanduser() for line in section for name in _folders_named(line)]
            is_shared = any(os.path.isdir(folder) and not place.owns(folder) for folder in named)  # noqa: PTH112
            is_ours[level] = any(map(place.owns, named)) and not is_shared if named else is_ours[max(is_ours)]
            if is_ours[level]:
                lines[start:end] = memory.file.lines[start:end]
        return Note.parse(memory.path, TextFile("\n".join(lines)), memory.mtime)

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


def _folders_named(line: str) -> list[str]:
    """Returns the folders that a line gives as its section's scope: "applies_to: cwd=/a, /b; ..." or "### /a"."""
    return [name.strip() for name in _FOLDER.findall(line)] if re.match(r"\W*(?:applies_to|cwd)\b|#", line) else []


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
