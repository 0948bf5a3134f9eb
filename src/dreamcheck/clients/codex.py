"""Codex CLI: its transcripts ("rollouts"), what it loads, and its hooks and MCP registration."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from dreamcheck.clients import base, entries
from dreamcheck.clients.base import Client, Event, LoadedFile, NoteReader, Parser, SessionFolder, Turn, TurnForm
from dreamcheck.notes.note import Note
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile

_MAX_PROJECT_BYTES = 32_768  # The project's files share this limit, and Codex cuts in the middle of one.
_FOLDER = re.compile(r"(?<![^\s=`(])(?:~?/|[A-Z]:\\)(?:(?! and | or | plus | \()[^,;`)])+")
_MAX_UNPACKED_BYTES = 500_000_000
_SHELL_TOOLS = ("shell", "shell_command", "exec_command")
_EXIT_CODE = re.compile(r'(?:^Exit code:|^Process exited with code|"exit_code":) ?(-?\d+)', re.M)
_HOOK_EVENTS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "Bash|apply_patch",
    "PostToolUse": "Bash|apply_patch",
    "PreCompact": None,
}
# Codex gives a server only the variables that are listed. These say where dreamcheck and the clients keep their files.
_VARIABLES = ["DREAMCHECK_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME"]
_VARIABLES += ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]


class Codex(Client):
    name = "codex"
    title = "Codex"
    instruction_names = ("AGENTS.override.md", "AGENTS.md")
    private_notes = ("AGENTS.override.md",)
    skill_folders = (".agents", ".codex")
    can_install = True
    install_notice = "Codex runs a hook only once you trust it, and asks about these when you next start it"

    def home(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()

    def transcripts(self, place: SessionFolder) -> list[Path]:
        names = ("rollout-*.jsonl", "rollout-*.jsonl.zst")
        globs = (f"{folder}/**/{name}" for folder in ("sessions", "archived_sessions") for name in names)
        rollouts = sorted((path for glob in globs for path in self.home().glob(glob)), key=lambda path: path.name)
        return [path for path in rollouts if place.started(_header(path))]

    def converted_at(self, path: Path) -> float | None:
        return path.stat().st_mtime if path.suffix == ".zst" else None

    def open(self, path: Path) -> BinaryIO:
        if path.suffix != ".zst":
            return super().open(path)
        data = _unpack(path, lambda file: file.read(_MAX_UNPACKED_BYTES + 1))
        if len(data) > _MAX_UNPACKED_BYTES:
            raise base.UnreadableTranscript(f"{path}: unpacks to more than {_MAX_UNPACKED_BYTES:,} bytes")
        return io.BytesIO(data)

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
        first_row = _header(path)
        session = str(first_row.get("id") or path.stem)
        form: TurnForm | None = "headless" if first_row.get("source") in ("exec", "mcp") else "typed"
        if isinstance(first_row.get("source"), dict):
            form = None  # This is a subagent, whose "user" is the agent that started it.
        mode = first_row.get("history_mode", "legacy")
        if mode not in ("legacy", "paginated"):
            raise base.UnreadableTranscript(f"{path}: this version cannot read Codex's history mode {mode!r}")
        return base.row_parser(lambda row: _events(row, session, form, mode == "legacy"))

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

    def config_entries(self, command: list[str]) -> list[entries.ConfigEntry]:
        home, hook = self.home(), {"command": entries.shell_line(self.hook_command(command)), "timeout": 10}
        server = {"command": command[0], "args": [*command[1:], "mcp"], "env_vars": _VARIABLES}
        keys = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in server.items())
        table = f"\n[mcp_servers.dreamcheck]\n{keys}"
        return [
            entries.ConfigEntry(str(home / "config.toml"), "the MCP server", value=server, text=table),
            *entries.hook_entries(home / "hooks.json", hook, _HOOK_EVENTS),
            *entries.hook_entries(home / "hooks.json", hook | {"timeout": 3}, {"SessionEnd": None}),  # Its limit.
            *entries.skill_entries(home),
        ]


def _unpack(path: Path, read: Callable[[io.BufferedIOBase], bytes]) -> bytes:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.ZstdFile(path) as file:
            return read(file)
    except (zstd.ZstdError, EOFError) as error:
        raise base.UnreadableTranscript(f"{path}: cannot be unpacked ({error})") from error


def _header(path: Path) -> dict[str, Any]:
    if path.suffix != ".zst":
        return base.read_object(path, "payload")
    try:
        return dict(base.load_row(_unpack(path, lambda file: file.readline(2**22)))["payload"])
    except (base.UnreadableTranscript, OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}


def _folders_named(line: str) -> list[str]:
    """Returns the folders that a line gives as its section's scope: "applies_to: cwd=/a, /b; ..." or "### /a"."""
    return [name.strip() for name in _FOLDER.findall(line)] if re.match(r"\W*(?:applies_to|cwd)\b|#", line) else []


def _events(row: Any, session: str, form: TurnForm | None, is_legacy: bool) -> Iterator[Event]:
    # A raw message with the user's role also carries injected instructions, so turns come only from events.
    payload, at = row["payload"], str(row["timestamp"])
    kind = payload.get("type")
    if kind == "item_completed":
        yield from _item_events(payload["item"], session, at, form)
    elif kind == "thread_rolled_back":
        yield base.Rewind(session, prompts=int(payload["num_turns"]))
    elif row["type"] == "compacted" and form:
        yield Turn(f"{session}/{digest(at)}", session, at, "summary", payload.get("message", "").strip())
    elif is_legacy:
        yield from _legacy_events(payload, session, at, form)


def _item_events(item: Any, session: str, at: str, form: TurnForm | None) -> Iterator[Event]:
    id, is_declined = f"{session}/{item['id']}", item.get("status") == "declined"
    if item["type"] in ("UserMessage", "AgentMessage") and form:
        text = "\n".join(part["text"] for part in item["content"] if part["type"].lower() == "text").strip()
        if text:
            yield Turn(id, session, at, form if item["type"] == "UserMessage" else "assistant", text)
    elif item["type"] == "CommandExecution":
        output, code = item.get("aggregated_output") or "", item.get("exit_code")
        result = base.outcome(
            id, session, at, f"Exit code {code}\n{output}" if code else output, bool(code), code is not None
        )
        yield base.ToolCall(id, base.SHELL, _command_line(item["command"]))
        yield from base.rejection(id, session, at) if is_declined else [result]
    elif item["type"] == "FileChange":
        for number, file in enumerate(item["changes"]):
            result = base.outcome(f"{id}/{number}", session, at, item.get("stderr") or "", item["status"] == "failed")
            yield base.ToolCall(result.call, base.EDIT, str(file))
            yield from base.rejection(result.call, session, at) if is_declined else [result]


def _legacy_events(payload: Any, session: str, at: str, form: TurnForm | None) -> Iterator[Event]:
    """Reads the rows of Codex before 0.147. They have no record of a command that the model ran from JavaScript."""
    kind, id = payload.get("type"), f"{session}/{payload.get('call_id')}"
    if kind in ("user_message", "agent_message") and form and (text := payload.get("message", "").strip()):
        yield Turn(f"{session}/{digest(at, text)}", session, at, form if kind == "user_message" else "assistant", text)
    elif kind == "patch_apply_end":
        item = {"status": "completed" if payload["success"] else "failed", "changes": (), **payload}
        yield from _item_events(item | {"type": "FileChange", "id": payload["call_id"]}, session, at, form)
    elif kind == "function_call" and payload["name"] in _SHELL_TOOLS:
        given = base.load_row(payload["arguments"].encode())
        yield base.ToolCall(id, base.SHELL, _command_line(given.get("cmd") or given["command"]))
    elif kind == "function_call_output":
        output = str(payload["output"])
        code = _EXIT_CODE.search(output)
        yield base.outcome(id, session, at, output, bool(code and int(code[1])), ran=bool(code))


def _command_line(command: str | list[str]) -> str:
    if isinstance(command, str):
        return command
    return str(command[-1]) if command[1:2] in (["-lc"], ["-c"]) else " ".join(command)
