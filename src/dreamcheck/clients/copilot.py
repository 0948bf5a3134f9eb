"""GitHub Copilot CLI: its sessions, what it loads, and its hooks and MCP registration."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dreamcheck.clients import base, entries
from dreamcheck.clients.base import EDIT, SHELL, Client, Event, LoadedFile, NoteReader, Parser, SessionFolder, Turn

# With Claude Code's names for the events, the payloads have Claude Code's form.
_HOOK_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "SessionEnd")
_TOOLS = {"bash": SHELL, "powershell": SHELL, "view": base.READ, "edit": EDIT, "create": EDIT, "task": base.SUBAGENT}
_FOR_SOME_FILES = re.compile(r"""^applyTo:(?!\s*["']?\*\*(?:/\*)?["']?\s*$)""", re.M)  # Not `applyTo: "**"`.


class Copilot(Client):
    name = "copilot"
    title = "Copilot"
    rule_patterns = (r"\.github/copilot-instructions\.md", r"\.github/instructions/.+\.instructions\.md")
    scope_key = "applyTo"
    skill_folders = (".github",)
    can_install = True

    def home(self) -> Path:
        return Path(os.environ.get("COPILOT_HOME") or "~/.copilot").expanduser()

    def transcripts(self, place: SessionFolder) -> list[Path]:
        sessions = sorted(self.home().glob("session-state/*/events.jsonl"))
        return [path for path in sessions if place.started(base.read_object(path, "data", "context"))]

    def parser(self, path: Path) -> Parser:
        return base.row_parser(lambda row: _events(row, path.parent.name))

    def loaded(self, place: SessionFolder, read: NoteReader) -> list[LoadedFile]:
        """Returns its own files and those of other clients, with what they import, and the rules for all files."""
        tops = [self.home(), *(folder / ".github" for folder in place.folders)]
        paths = [top / "copilot-instructions.md" for top in tops]
        paths += [folder / name for folder in place.folders for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md")]
        rules = base.read_files(sorted(p for top in tops for p in top.glob("instructions/**/*.instructions.md")), read)
        return [
            *base.read_with_imports(paths, read),
            *(rule for rule in rules if not _FOR_SOME_FILES.search(rule.text)),
        ]

    def config_entries(self, command: list[str]) -> list[entries.ConfigEntry]:
        home, words = self.home(), self.hook_command(command)
        lines = {"bash": shlex.join(words), "powershell": entries.powershell_line(words)}
        hooks = dict.fromkeys(_HOOK_EVENTS, {"type": "command", **lines, "timeoutSec": 10})  # noqa: RUF024
        server = entries.server_entry(home / "mcp-config.json", command, type="local", tools=["*"])
        return [*entries.flat_hook_entries(home / "hooks/dreamcheck.json", hooks), server, *entries.skill_entries(home)]


def _events(row: Any, session: str) -> Iterator[Event]:
    kind, data, at = row["type"], row["data"], str(row["timestamp"])
    id, call = f"{session}/{row['id']}", f"{session}/{data.get('toolCallId')}"
    if kind == "tool.execution_start":
        given = data["arguments"] if isinstance(data.get("arguments"), dict) else {}
        tool = _TOOLS.get(data["toolName"], str(data["toolName"]))
        yield base.ToolCall(call, tool, str(given.get("command") or given.get("path") or given.get("prompt") or ""))
    elif kind == "tool.execution_complete":
        error = data.get("error") or {}
        output = str(error.get("message") or data.get("result", {}).get("content") or "")
        has_failed = not data["success"] or bool(data.get("shellExecution", {}).get("exitCode"))
        yield base.outcome(call, session, at, output, has_failed, ran=error.get("code") not in ("denied", "rejected"))
    elif kind == "permission.completed" and data["result"]["kind"] == "denied-interactively-by-user":
        yield from base.rejection(call, session, at, data["result"].get("feedback") or "")
    elif "agentId" in row:
        return  # A subagent's "user" is the agent that started it.
    elif kind == "session.compaction_complete" and data.get("summaryContent"):
        yield Turn(id, session, at, "summary", data["summaryContent"].strip())
    elif kind == "assistant.message" and data["content"].strip():
        yield Turn(id, session, at, "assistant", data["content"].strip())
    # A skill's text, a schedule and the autopilot also speak with the user's role.
    elif kind == "user.message" and data.get("source", "user") == "user" and not data.get("isAutopilotContinuation"):
        yield Turn(
            id, session, at, "interjected" if data.get("delivery") == "steering" else "typed", data["content"].strip()
        )
