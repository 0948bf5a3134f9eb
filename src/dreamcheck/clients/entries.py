"""The things that `install` adds to a client's files: hooks, the MCP server and skills."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from msgspec import Struct

# Skills are written for Claude Code. Other clients may have a sandbox in which dreamcheck cannot write its data.
_USE_THE_TOOLS = """
If you have dreamcheck's MCP tools, call them in place of these commands, since a sandbox can block a command:
`dream_begin`, `dream_submit`, `dream_next`, `dream_around` and `dream_finish` for the steps of `dreamcheck dream`;
`list_proposals`, `show_proposal` and `decide_proposals` for `dreamcheck review`; and `status`, `check` and `recall`.
The tool `dream_finish` draws no dashboard, so end a dream with a short list of its `entries`.
"""


class ConfigEntry(Struct, omit_defaults=True):
    """One thing that `install` adds: a value in a JSON file, a table in a TOML file, or a whole file."""

    file: str
    what: str  # Its name in messages.
    keys: list[str] = []  # Where the value goes in a JSON file.
    value: Any = None  # If it has `command` and `args`, `doctor` looks for that program.
    is_item: bool = False  # Whether the value joins a list at those keys.
    text: str = ""  # For JSON, `install` fills this in with the text that it inserted.
    made_file: bool = False
    blank: str = "{\n}\n"  # What a new JSON file starts with.

    @property
    def is_skill(self) -> bool:
        return self.file.endswith(".md")

    @property
    def is_whole_file(self) -> bool:
        return not self.keys and not self.file.endswith(".toml")


def powershell_line(words: list[str]) -> str:
    """Quotes a command for PowerShell, which also ends a string at a typographic apostrophe."""
    return " ".join(["&", *("'" + re.sub("['‘-‛]", r"\g<0>\g<0>", word) + "'" for word in words)])


def shell_line(words: list[str]) -> str:
    """Quotes a command for the shell in which clients run hooks on this system."""
    if sys.platform != "win32":
        return shlex.join(words)
    # That is usually PowerShell, but Codex can fall back on cmd. Words that need no quotes suit both.
    is_plain = all(re.fullmatch(r"[\w:.\\-]+", word) for word in words)
    return " ".join(words) if is_plain else powershell_line(words)


def hook_entries(file: Path, hook: dict[str, Any], events: dict[str, str | None]) -> list[ConfigEntry]:
    """Returns a hook for each event, in Claude Code's form. An event's value limits it to certain tools."""
    groups = {
        event: {"hooks": [{"type": "command", **hook}]} | ({"matcher": tools} if tools else {})
        for event, tools in events.items()
    }
    return [ConfigEntry(str(file), f"the {name} hook", ["hooks", name], group, True) for name, group in groups.items()]


def flat_hook_entries(file: Path, hooks: dict[str, dict[str, Any]]) -> list[ConfigEntry]:
    """Returns each event's hook in the form of Copilot and Cursor, whose files have a version and no groups."""
    blank = '{\n  "version": 1\n}\n'
    return [
        ConfigEntry(str(file), f"the {event} hook", ["hooks", event], hook, is_item=True, blank=blank)
        for event, hook in hooks.items()
    ]


def server_entry(file: Path, command: list[str], **more: object) -> ConfigEntry:
    server = {"command": command[0], "args": [*command[1:], "mcp"], **more}
    return ConfigEntry(str(file), "the MCP server", ["mcpServers", "dreamcheck"], server)


def _bundled_skills() -> list[Path]:
    """Returns dreamcheck's own skills. A wheel has them inside the package, and a checkout beside `src/`."""
    package = Path(__file__).parents[1]
    folder = package if (package / "skills").is_dir() else package.parents[1]
    return sorted(folder.glob("skills/*/SKILL.md"))


def skill_entries(home: Path, is_for_claude: bool = False) -> list[ConfigEntry]:
    entries = []
    for path in _bundled_skills():
        name, text = path.parent.name, path.read_text("utf-8").replace("name: ", "name: dreamcheck-", 1)
        if not is_for_claude:  # Another client might read `allowed-tools` as allowing more than it does.
            text = re.sub(r"allowed-tools: .*\n", "", text, count=1).replace("\n---\n", f"\n---\n{_USE_THE_TOOLS}", 1)
        entries.append(ConfigEntry(str(home / f"skills/dreamcheck-{name}/SKILL.md"), f"the {name} skill", text=text))
    return entries
