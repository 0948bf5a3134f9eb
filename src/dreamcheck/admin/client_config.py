"""Adds an entry to a client's config file, and removes it again, keeping every other byte.

The text is spliced, since libraries rewrite it: even tomlkit leaves a blank line behind a table that it removes.
"""

import json
import re
import tomllib
from typing import Any

from dreamcheck.clients.base import ConfigEntry
from dreamcheck.errors import DreamcheckError
from dreamcheck.text import load_json

_JSON_KEY = re.compile(r'[\s,]*("(?:[^"\\]|\\.)*")\s*:\s*')


def _json(entry: ConfigEntry, text: str) -> Any:
    try:
        return load_json(text) if text.strip() else None
    except ValueError as error:
        raise DreamcheckError(f"{entry.file}: is not plain JSON ({error}); fix it, or remove its comments") from error


def _toml(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return None


def _at(document: Any, keys: list[str]) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _contains(actual: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(_contains(actual.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and all(any(_contains(item, value) for item in actual) for value in wanted)
    return bool(actual == wanted)


def is_present(entry: ConfigEntry, text: str) -> bool:
    """Tells whether the text has the entry, even with additions of the user's, such as a timeout."""
    if entry.file.endswith(".toml"):
        return _contains(_toml(text), _toml(entry.text))
    if not entry.keys:
        return entry.text.strip() in text.replace("\r\n", "\n")
    return _contains(_at(_json(entry, text), entry.keys), [entry.value] if entry.is_item else entry.value)


def _is_untouched(entry: ConfigEntry, text: str) -> bool:
    actual = _at(_json(entry, text), entry.keys)
    if entry.is_item:
        return isinstance(actual, list) and entry.value in actual
    return bool(actual == entry.value)


def _with_table(entry: ConfigEntry, text: str) -> str:
    if _toml(text) is None:
        raise DreamcheckError(f"{entry.file}: is not valid TOML; fix it first")
    if "\r\n" in text:
        entry.text = entry.text.replace("\n", "\r\n")
    if _toml(text + entry.text) is None:
        raise DreamcheckError(f"{entry.file}: mcp_servers is an inline table or has dreamcheck already; change that")
    return text + entry.text


def _without_table(entry: ConfigEntry, text: str) -> str:
    """Removes our table, unless the user added keys to it, which would then fall into the table above."""
    keys, ours = ["mcp_servers", "dreamcheck"], entry.text.strip()
    if _at(_toml(text), keys) != _at(_toml(ours), keys):
        return text
    # Where more follows, the line end that we put first may be the only one before it.
    return text.removesuffix(entry.text) if text.endswith(entry.text) else text.replace(ours, "", 1)


def _value_start(text: str, start: int, key: str) -> int | None:
    """Returns where the value of a key begins, in the valid JSON object that opens at `start`."""
    decoder, position = json.JSONDecoder(), start + 1
    while match := _JSON_KEY.match(text, position):
        if json.loads(match[1]) == key:
            return match.end()
        position = decoder.raw_decode(text, match.end())[1]
    return None


def _with_value(entry: ConfigEntry, text: str) -> str:
    _json(entry, text)
    # Descend through the keys that exist. The remaining ones are inserted along with the value.
    start, keys = len(text) - len(text.lstrip()), entry.keys
    while keys and text[start] == "{":
        inner = _value_start(text, start, keys[0])
        if inner is None:
            break
        start, keys = inner, keys[1:]
    if text[start] != ("{" if keys else "[") or not (keys or entry.is_item):
        raise DreamcheckError(f"{entry.file}: {'.'.join(entry.keys)} is in the way of {entry.what}; remove it first")
    value = [entry.value] if keys and entry.is_item else entry.value
    for key in reversed(keys):
        value = {key: value}
    before, after = text[: start + 1], text[start + 1 :]
    indent = after.removesuffix(after.lstrip())
    comma = "" if after.lstrip()[0] in "}]" else ","
    piece = json.dumps(value, ensure_ascii=False)
    entry.text = f"{indent}{piece[1:-1] if keys else piece}{comma}"
    return f"{before}{entry.text}{after}"


def add_entry(entry: ConfigEntry, text: str) -> str:
    """Returns the text with the entry added. A JSON value goes first in its parent, on one line."""
    if entry.file.endswith(".toml"):
        return _with_table(entry, text)
    if not entry.keys:
        if text.strip():
            raise DreamcheckError(f"{entry.file}: already has {entry.what} in another form; remove that first")
        return entry.text
    return _with_value(entry, text if text.strip() else "{\n}\n")


def remove_entry(entry: ConfigEntry, text: str) -> str:
    """Returns the text without the entry, or unchanged if the user edited it. Reformatted JSON is written anew."""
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
    document = _json(entry, text)
    if entry.is_item:
        _at(document, entry.keys).remove(entry.value)
    for depth in range(len(entry.keys), 0, -1):
        if not _at(document, entry.keys[:depth]) or (depth == len(entry.keys) and not entry.is_item):
            del _at(document, entry.keys[: depth - 1])[entry.keys[depth - 1]]
    return f"{json.dumps(document, indent=2, ensure_ascii=False)}\n"
