"""What each client needs in its config files to run dreamcheck, and adding and removing exactly that."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from dreamcheck.clients import codex, gemini
from dreamcheck.clients.claude import locations
from dreamcheck.errors import DreamcheckError

CLAUDE_EVENTS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PostToolUse": "Read|Edit|MultiEdit|Write|NotebookEdit",
    "PostToolUseFailure": "Bash",
    "PreCompact": None,
    "SessionEnd": None,
}


class ConfigEntry(Struct, omit_defaults=True):
    """One addition: a value at a path of keys in a JSON file, or text at the end of any other."""

    file: str
    what: str
    keys: list[str] = []
    value: Any = None
    is_item: bool = False  # The value goes into a list at that path.
    text: str = ""  # For JSON, filled in with what was inserted.
    made_file: bool = False


def _hooks(file: Path, events: dict[str, str | None], command: list[str]) -> list[ConfigEntry]:
    hook = {"type": "command", "command": shlex.join([*command, "hook"])}
    groups = {event: {"hooks": [hook]} | ({"matcher": matcher} if matcher else {}) for event, matcher in events.items()}
    return [
        ConfigEntry(str(file), f"the {event} hook", ["hooks", event], group, is_item=True)
        for event, group in groups.items()
    ]


def _server(file: Path, command: list[str]) -> ConfigEntry:
    return ConfigEntry(
        str(file),
        "the MCP server",
        ["mcpServers", "dreamcheck"],
        {"command": command[0], "args": [*command[1:], "mcp"]},
    )


def _skills() -> list[Path]:
    package = Path(__file__).parent.parent
    return sorted(
        next((f for f in (package / "skills", package.parent.parent / "skills") if f.is_dir()), package).glob(
            "*/SKILL.md"
        )
    )


def _claude(command: list[str]) -> list[ConfigEntry]:
    config = locations.config_dir()
    state = (config if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    skills = [
        ConfigEntry(
            str(config / f"skills/dreamcheck-{path.parent.name}/SKILL.md"),
            f"the {path.parent.name} skill",
            text=path.read_text("utf-8").replace("name: ", "name: dreamcheck-", 1),
        )
        for path in _skills()
    ]
    return [*_hooks(config / "settings.json", CLAUDE_EVENTS, command), _server(state, command), *skills]


def _codex(command: list[str]) -> list[ConfigEntry]:
    """Its hooks run only once the user has recorded trust in them, so none is added."""
    table = (
        f"\n[mcp_servers.dreamcheck]\ncommand = {json.dumps(command[0], ensure_ascii=False)}\nargs ="
        f" {json.dumps([*command[1:], 'mcp'])}\n"
    )
    return [ConfigEntry(str(codex.home() / "config.toml"), "the MCP server", text=table)]


def _gemini(command: list[str]) -> list[ConfigEntry]:
    file = gemini.home() / "settings.json"
    return [*_hooks(file, {"SessionStart": None, "SessionEnd": None}, command), _server(file, command)]


CLIENTS: dict[str, tuple[Callable[[], Path], Callable[[list[str]], list[ConfigEntry]]]] = {
    "claude": (locations.config_dir, _claude),
    "codex": (codex.home, _codex),
    "gemini": (gemini.home, _gemini),
    "cursor": (lambda: Path.home() / ".cursor", lambda command: [_server(Path.home() / ".cursor/mcp.json", command)]),
}


def _parsed(entry: ConfigEntry, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DreamcheckError(
            f"{entry.file}: is not plain JSON ({error}); mend it, or take its comments out"
        ) from error


def _toml(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return None


def _at(document: Any, keys: list[str]) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _holds(found: Any, ours: Any) -> bool:
    if isinstance(ours, dict):
        return isinstance(found, dict) and all(_holds(found.get(key), value) for key, value in ours.items())
    if isinstance(ours, list):
        return isinstance(found, list) and all(any(_holds(item, value) for item in found) for value in ours)
    return bool(found == ours)


def is_present(entry: ConfigEntry, text: str) -> bool:
    """Also where the user has added to it, say a time-out or a variable."""
    if entry.file.endswith(".toml"):
        return _holds(_toml(text), _toml(entry.text))
    if not entry.keys:
        return entry.text.strip() in text.replace("\r\n", "\n")
    found = _at(_parsed(entry, text), entry.keys) if text.strip() else None
    return _holds(found, [entry.value] if entry.is_item else entry.value)


def _is_untouched(entry: ConfigEntry, text: str) -> bool:
    found = _at(_parsed(entry, text), entry.keys) if text.strip() else None
    return isinstance(found, list) and entry.value in found if entry.is_item else bool(found == entry.value)


def _with_table(entry: ConfigEntry, text: str) -> str:
    if _toml(text) is None:
        raise DreamcheckError(f"{entry.file}: is not valid TOML; mend it first")
    if "\r\n" in text:
        entry.text = entry.text.replace("\n", "\r\n")
    if _toml(text + entry.text) is None:
        raise DreamcheckError(
            f"{entry.file}: mcp_servers is an inline table or already has dreamcheck in another form; change that first"
        )
    return text + entry.text


def _without_table(entry: ConfigEntry, text: str) -> str:
    """Keys that the user added to our table would otherwise pass to the table above it."""
    keys, ours = ["mcp_servers", "dreamcheck"], entry.text.strip()
    if _at(_toml(text), keys) != _at(_toml(ours), keys):
        return text
    # Where more follows, the line end that we put first may be the only one before it.
    return text.removesuffix(entry.text) if text.endswith(entry.text) else text.replace(ours, "", 1)


def _value_start(text: str, start: int, key: str) -> int | None:
    """Where the value of a key begins, in the valid JSON object that opens at `start`."""
    decoder, position = json.JSONDecoder(), start + 1
    while match := re.compile(r'[\s,]*("(?:[^"\\]|\\.)*")\s*:\s*').match(text, position):
        if json.loads(match[1]) == key:
            return match.end()
        position = decoder.raw_decode(text, match.end())[1]
    return None


def add_entry(entry: ConfigEntry, text: str) -> str:
    """The text with the entry in it. JSON is not rewritten: the value goes in first place, as one line."""
    if entry.file.endswith(".toml"):
        return _with_table(entry, text)
    if not entry.keys:
        if text.strip():
            raise DreamcheckError(f"{entry.file}: already has {entry.what} in another form; remove that first")
        return entry.text
    text = text if text.strip() else "{\n}\n"
    _parsed(entry, text)
    start, keys = len(text) - len(text.lstrip()), list(entry.keys)
    while keys and text[start] == "{" and (inner := _value_start(text, start, keys[0])) is not None:
        start, keys = inner, keys[1:]
    if text[start] != ("{" if keys else "[") or not (keys or entry.is_item):
        raise DreamcheckError(f"{entry.file}: {'.'.join(entry.keys)} is in the way of {entry.what}; remove it first")
    value = [entry.value] if keys and entry.is_item else entry.value
    for key in reversed(keys):
        value = {key: value}
    space = re.compile(r"\s*").match(text, start + 1)
    lead, is_empty = (space[0], text[space.end()] in "}]") if space else ("", False)
    piece = json.dumps(value, ensure_ascii=False)
    entry.text = f"{lead}{piece[1:-1] if keys else piece}{'' if is_empty else ','}"
    return f"{text[: start + 1]}{entry.text}{text[start + 1 :]}"


def remove_entry(entry: ConfigEntry, text: str) -> str:
    """Byte for byte if it stands as it was put in. A file that was reformatted since is written anew."""
    if entry.file.endswith(".toml"):
        return _without_table(entry, text)
    if not entry.keys:
        return "" if text.replace("\r\n", "\n").strip() == entry.text.strip() else text
    if not _is_untouched(entry, text):
        return text
    if entry.text and text.count(entry.text) == 1:
        shorter = text.replace(entry.text, "")
        try:
            if not _is_untouched(entry, shorter):
                return shorter
        except DreamcheckError:
            pass  # Something was added next to it, and needs its comma.
    document = _parsed(entry, text)
    if entry.is_item:
        _at(document, entry.keys).remove(entry.value)
    for depth in range(len(entry.keys), 0, -1):
        if not _at(document, entry.keys[:depth]) or (depth == len(entry.keys) and not entry.is_item):
            del _at(document, entry.keys[: depth - 1])[entry.keys[depth - 1]]
    return f"{json.dumps(document, indent=2, ensure_ascii=False)}\n"
