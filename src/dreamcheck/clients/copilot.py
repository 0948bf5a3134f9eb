"""GitHub Copilot: its instruction files."""

from dreamcheck.clients.base import Client


class Copilot(Client):
    name = "copilot"
    title = "Copilot"
    rule_patterns = (r"\.github/copilot-instructions\.md", r"\.github/instructions/.+\.instructions\.md")
    scope_key = "applyTo"
    skill_folders = (".github",)
