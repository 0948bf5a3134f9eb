"""Cursor: its rule files, and its hooks and MCP registration. These follow its documents, and have not been run."""

import re

from dreamcheck.clients import base, entries
from dreamcheck.clients.base import Client, LoadedFile, NoteReader, SessionFolder

_HOOK_EVENTS = {
    "sessionStart": None,
    "beforeShellExecution": None,
    "preToolUse": "Write",
    "postToolUse": "Read|Write",
    "postToolUseFailure": "Shell",
    "preCompact": None,
    "sessionEnd": None,
}


class Cursor(Client):
    name = "cursor"
    title = "Cursor"
    rule_patterns = (r"\.cursorrules", r"\.cursor/rules/.+\.mdc?")
    scope_key = "globs"
    skill_folders = (".cursor",)
    can_install = True

    def loaded(self, place: SessionFolder, read: NoteReader) -> list[LoadedFile]:
        general = base.read_files([place.cwd / name for name in ("AGENTS.md", "CLAUDE.md", ".cursorrules")], read)
        rules = base.read_files(sorted(place.cwd.glob(".cursor/rules/**/*.mdc")), read)
        return [*general, *(rule for rule in rules if re.search(r"^alwaysApply: *true\b", rule.text, re.M))]

    def config_entries(self, command: list[str]) -> list[entries.ConfigEntry]:
        home, hook = self.home(), {"command": entries.shell_line(self.hook_command(command)), "timeout": 10}
        hooks = {event: hook | ({"matcher": tools} if tools else {}) for event, tools in _HOOK_EVENTS.items()}
        # Cursor starts a user's servers in the home folder, so this one is told where the project is.
        server = entries.server_entry(home / "mcp.json", command, env={"CLAUDE_PROJECT_DIR": "${workspaceFolder}"})
        return [*entries.flat_hook_entries(home / "hooks.json", hooks), server, *entries.skill_entries(home)]
