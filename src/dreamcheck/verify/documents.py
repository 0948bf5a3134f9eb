"""JSON, TOML and YAML files of the repo as plain values. One that does not parse holds nothing."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from dreamcheck import config
from dreamcheck.notes import frontmatter
from dreamcheck.notes.textfile import TextFile

_JSON_EXTRAS = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)|,(?=\s*[}\]])', re.S)


def text(content: bytes | None) -> str:
    return TextFile.decode(content or b"").text


@lru_cache(maxsize=512)
def parse(path: str, content: bytes | None) -> dict[str, Any] | None:
    """Numbers with a point stay as written, so that 3.10 is not 3.1."""
    try:
        if path.endswith((".json", ".jsonc")):
            value = json.loads(_JSON_EXTRAS.sub(r"\1", text(content)), parse_float=str)
        elif path.endswith((".yaml", ".yml")):
            value = frontmatter.load_yaml(text(content).split("\n"))
        else:
            value = config.parse_toml(text(content), parse_float=str)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def table(document: object, *keys: str) -> dict[str, Any]:
    """The mapping at a path of keys, or an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def walk(document: dict[str, Any], most: int = 20_000) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every value with its path of keys. `most` bounds a YAML file whose aliases multiply."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), document)]
    while pending and (most := most - 1) > 0:
        keys, value = pending.pop()
        yield keys, value
        if isinstance(value, dict):
            pending += (((*keys, str(key)), item) for key, item in value.items())
        elif isinstance(value, list):
            pending += ((keys, item) for item in value if isinstance(item, dict))
