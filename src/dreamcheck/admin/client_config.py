"""Adds an entry to a client's config file, and removes it again, keeping every other byte.

The text is spliced, since libraries rewrite it: even tomlkit leaves a blank line behind a table that it removes.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from dreamcheck.clients.base import blank_comments
from dreamcheck.clients.entries import ConfigEntry
from dreamcheck.errors import DreamcheckError
from dreamcheck.text import load_json

_JSON_MEMBER = re.compile(r'\s*(?:,\s*)?(?P<member>(?:(?P<key>"(?:[^"\\]|\\.)*")\s*:\s*)?)')


class _Member(NamedTuple):
    """A key with its value, or an item of a list, and where it stands in the text."""

    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


def _parse(entry: ConfigEntry, text: str) -> tuple[Any, str]:
    """Returns the document, and its text with any comments blanked."""
    with suppress(ValueError):
        return load_json(text), text  # Looking for comments is slow in a large file.
    code = blank_comments(text)
    try:
        return load_json(code) if text.strip() else None, code
    except ValueError as error:
        raise DreamcheckError(f"{entry.file}: is not valid JSON ({error}); fix it first") from error


def _json(entry: ConfigEntry, text: str) -> Any:
    return _parse(entry, text)[0]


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
        needed = [key for key in wanted if not key.startswith("timeout")]  # That is the user's to change.
        return isinstance(actual, dict) and all(_contains(actual.get(key), wanted[key]) for key in needed)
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


def _members(code: str, opening: int) -> Iterator[_Member]:
    """Yields the members of the valid JSON object or list that opens at this position."""
    decoder, end = json.JSONDecoder(), opening + 1
    while (match := _JSON_MEMBER.match(code, end)) and code[match.end()] not in "}]":
        value, end = decoder.raw_decode(code, match.end())
        yield _Member(match["key"] and json.loads(match["key"]), value, match.start("member"), match.end(), end)


def _with_value(entry: ConfigEntry, text: str) -> str:
    code = _parse(entry, text)[1]
    # Descend through the keys that exist. The remaining ones are inserted along with the value.
    start, keys = len(code) - len(code.lstrip()), entry.keys
    while keys and code[start] == "{":
        inner = next((member for member in _members(code, start) if member.key == keys[0]), None)
        if inner is None:
            break
        start, keys = inner.value_start, keys[1:]
    if text[start] != ("{" if keys else "[") or not (keys or entry.is_item):
        raise DreamcheckError(f"{entry.file}: {'.'.join(entry.keys)} is in the way of {entry.what}; remove it first")
    value = [entry.value] if keys and entry.is_item else entry.value
    for key in reversed(keys):
        value = {key: value}
    before, after = text[: start + 1], text[start + 1 :]
    indent = after.removesuffix(after.lstrip())
    comma = "" if code[start + 1 :].lstrip()[0] in "}]" else ","
    piece = json.dumps(value, ensure_ascii=False)
    entry.text = f"{indent}{piece[1:-1] if keys else piece}{comma}"
    return f"{before}{entry.text}{after}"


def _without_value(entry: ConfigEntry, text: str) -> str:
    """Cuts out the value, with the keys that hold nothing else, from JSON that has been reformatted since."""
    code = _parse(entry, text)[1]
    opening, cut = len(code) - len(code.lstrip()), None
    for key in [*entry.keys, *([None] if entry.is_item else [])]:
        members = list(_members(code, opening))
        member = next(m for m in reversed(members) if m.key == key and (key or m.value == entry.value))
        if cut is None or len(members) > 1:
            cut = member
        opening = member.value_start
    assert cut
    before, after = code[: cut.start].rstrip(), code[cut.end :].lstrip()
    comma = len(code) - len(after) if after[0] == "," else len(before) - 1 if before[-1] == "," else None
    # The line goes too, unless a comment stands before it, which would then swallow what follows.
    start = len(before) if text[len(before) : cut.start].isspace() else cut.start
    for first, end in sorted([(start, cut.end), *([] if comma is None else [(comma, comma + 1)])], reverse=True):
        text = text[:first] + text[end:]
    return text


def add_entry(entry: ConfigEntry, text: str) -> str:
    """Returns the text with the entry added. A JSON value goes first in its parent, on one line."""
    if entry.file.endswith(".toml"):
        return _with_table(entry, text)
    if not entry.keys:
        if text.strip():
            raise DreamcheckError(f"{entry.file}: already has {entry.what} in another form; remove that first")
        return entry.text
    if text.strip():
        return _with_value(entry, text)
    document = _with_value(entry, entry.blank)
    if not entry.made_file:  # The file was empty, and is to be empty again once the entry is removed.
        entry.text = document
    return text + document


def remove_entry(entry: ConfigEntry, text: str) -> str:
    """Returns the text without the entry, or unchanged if the user edited it."""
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
    return _without_value(entry, text)
