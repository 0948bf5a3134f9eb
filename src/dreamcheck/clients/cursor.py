"""Cursor: its rule files and its MCP registration."""

from dreamcheck.clients.base import Client, ConfigEntry, server_entry


class Cursor(Client):
    name = "cursor"
    title = "Cursor"
    rule_patterns = (r"\.cursorrules", r"\.cursor/rules/.+\.mdc?")
    scope_key = "globs"
    skill_folders = (".cursor",)
    can_install = True

    def config_entries(self, command: list[str]) -> list[ConfigEntry]:
        return [server_entry(self.home() / "mcp.json", command)]
