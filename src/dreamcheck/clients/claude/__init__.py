"""Claude Code. All clients feed its store, so `Project` asks `locations` and `loading` for more than `Client` gives."""

import os
from pathlib import Path

from dreamcheck.clients.base import Client, ConfigEntry, Parser, SessionFolder, hook_entry, server_entry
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
    env_prefix = "CLAUDE"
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

    def config_entries(self, command: list[str]) -> list[ConfigEntry]:
        home = self.home()
        entries = [hook_entry(home / "settings.json", command, event, tools) for event, tools in HOOK_EVENTS.items()]
        state_folder = home if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        entries.append(server_entry(state_folder / ".claude.json", command))
        for path in _bundled_skills():
            name = path.parent.name
            text = path.read_text("utf-8").replace("name: ", "name: dreamcheck-", 1)
            file = home / f"skills/dreamcheck-{name}/SKILL.md"
            entries.append(ConfigEntry(str(file), f"the {name} skill", text=text))
        return entries


def _bundled_skills() -> list[Path]:
    """Returns dreamcheck's own skills. A wheel has them inside the package, and a checkout beside `src/`."""
    package = Path(__file__).parents[2]
    folder = package if (package / "skills").is_dir() else package.parents[1]
    return sorted(folder.glob("skills/*/SKILL.md"))
