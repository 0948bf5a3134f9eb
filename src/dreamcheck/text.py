"""Shortening a text for a reader with little room. Hooks import this: standard library only.

JSON from outside, refused where it nests too deep to be walked safely.
"""

import hashlib
import json
import re
from typing import Any


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def printable_line(text: str) -> str:
    return "".join(c for c in " ".join(text.split()) if c.isprintable())


def passage(text: str, terms: list[str], length: int) -> str:
    """One printable line: the stretch of a text that has most of the terms, as far as their first letters tell."""
    text = printable_line(text)
    if len(text) <= length:
        return text
    lower, starts = text.lower(), {term[:5] for term in terms}
    places = {0, *(max(0, find(start) - length // 4) for start in starts for find in (lower.find, lower.rfind))}
    at = max(sorted(places), key=lambda at: sum(start in lower[at : at + length] for start in starts))
    at = min(at, len(text) - length)
    at = (text.find(" ", at, at + 20) + 1 or at) if at else 0
    return ("…" if at else "") + clipped(text[at:], length)


def load_json(text: str, nesting: int = 100) -> Any:
    """Raises ValueError, for that as for invalid JSON."""
    too_deep = ValueError(f"it nests more than {nesting} deep")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(nesting):
        parents = (item for item in level if isinstance(item, dict | list))
        level = [child for item in parents for child in (item.values() if isinstance(item, dict) else item)]
    if any(isinstance(item, dict | list) for item in level):
        raise too_deep
    return value


def count(number: int, noun: str) -> str:
    """A number with its noun, for messages: "1 fact", "2 facts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def digest(*parts: object, length: int = 16) -> str:
    joined = "\0".join(map(str, parts))
    return hashlib.sha256(joined.encode(errors="backslashreplace")).hexdigest()[:length]


def estimate_tokens(text: str) -> int:
    """An estimate of what the text costs a model: four characters to a token."""
    return -(-len(text) // 4)


_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 10_000) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def first_few(names: list[str], most: int) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed
