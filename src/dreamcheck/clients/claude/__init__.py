"""Claude Code. All clients feed its store, so `Project` asks `locations` and `loading` for more than `Client` gives."""

import os
import sys
from pathlib import Path

from dreamcheck.clients import entries
from dreamcheck.clients.base import Client, Parser, SessionFolder
from dreamcheck.clients.claude import locations, transcript

# Each event that gets a hook, with the tools that it is limited to. The plugin's hooks.json has the same.
HOOK_EVENTS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "Bash|PowerShell|Edit|MultiEdit|Write|NotebookEdit",
    "PostToolUse": "Read|Edit|MultiEdit|Write|NotebookEdit",
    "PostToolUseFailure": "Bash",
    "PreCompact": None,
    "SessionEnd": None,
}


class ClaudeCode(Client):
    name = "claude"
    title = "Claude Code"
    instruction_names = ("CLAUDE.md", "CLAUDE.local.md")
    rule_patterns = (r"\.claude/(?:rules|memory|agent-memory|projects/[^/]+/memory)/.+\.md",)
    scope_key = "paths"
    private_notes = ("CLAUDE.local.md", ".claude/memory/**/*.md")
    subagent_stores = (".claude/agent-memory/*/", ".claude/agent-memory-local/*/")
    skill_folders = (".claude",)
    can_install = True

    def home(self) -> Path:
        return locations.config_dir()

    def transcripts(self, place: SessionFolder) -> list[Path]:
        return locations.find_transcripts(place).files

    def parser(self, path: Path) -> Parser:
        return transcript.Reader().parse

    def config_entries(self, command: list[str]) -> list[entries.ConfigEntry]:
        home, words = self.home(), [*command, "hook"]
        # On Windows the shell may be Bash or PowerShell, so the hook is run without one.
        is_windows = sys.platform == "win32"
        hook = {"command": words[0], "args": words[1:]} if is_windows else {"command": entries.shell_line(words)}
        state_folder = home if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        return [
            *entries.hook_entries(home / "settings.json", hook, HOOK_EVENTS),
            entries.server_entry(state_folder / ".claude.json", command),
            *entries.skill_entries(home, is_for_claude=True),
        ]
