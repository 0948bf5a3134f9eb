"""Decoding, parsing and shortening of text. Hooks import this, so what is slow to import is imported on use."""

from __future__ import annotations

import json
import re
from codecs import BOM_UTF8, getincrementaldecoder
from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Control characters and bidirectional overrides, with which a note could redraw a terminal: "\x1b[2J".
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def decode_with_encoding(data: bytes) -> tuple[str, str]:
    """Returns the text and the name of its codec. This is the only place where bytes of unknown encoding become text.

    All of the data is examined, since the first byte that is not ASCII may come late. Leaving out DOS, Mac and
    mainframe code pages makes short texts come out right more often. Binary data has no encoding, and counts as UTF-8.
    """
    import chardet

    detected = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1, compat_names=False
    )
    encoding = detected["encoding"] or "utf-8"
    return data.decode(encoding, errors="replace"), encoding


def decode(data: bytes) -> str:
    """Returns the text that the bytes hold, with its line ends as they are and without a byte order mark."""
    return decode_with_encoding(data)[0]


def decode_pieces(pieces: list[bytes]) -> list[str]:
    """Returns the text of each piece of one file. A character that two pieces share goes to the later one."""
    decoder = getincrementaldecoder(decode_with_encoding(b"".join(pieces))[1])(errors="replace")
    return [decoder.decode(piece).removeprefix("\ufeff") for piece in pieces]


def narrowed(data: bytes) -> bytes:
    """Returns any text in a form that patterns for ASCII match.

    UTF-16 and UTF-32 become UTF-8, a byte order mark is dropped, and each line ends in a bare newline.
    """
    data = _as_utf8(data) if b"\0" in data or data.startswith(BOM_UTF8) else data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


@lru_cache(maxsize=64)
def _as_utf8(data: bytes) -> bytes:
    text, encoding = decode_with_encoding(data)
    return text.encode() if encoding.startswith(("utf-16", "utf-32", "utf-8-sig")) else data


def load_json(text: str | bytes, nesting: int = 100) -> Any:
    """Parses untyped JSON. Raises ValueError if it is invalid, or nests too deep to be walked safely."""
    too_deep = ValueError(f"it nests more than {nesting} deep")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(nesting + 1):
        parents = [item for item in level if isinstance(item, dict | list)]
        if not parents:
            return value
        level = [child for item in parents for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep


def digest(*parts: object, length: int = 16) -> str:
    """Returns a short hash of the parts. Digests are stored, so the result for an input must never change."""
    import hashlib

    joined = "\0".join(map(str, parts))
    return hashlib.sha256(joined.encode(errors="backslashreplace")).hexdigest()[:length]


def estimate_tokens(text: str) -> int:
    """Estimates what the text costs a model, at four characters to a token."""
    return (len(text) + 3) // 4


def count(number: int, noun: str) -> str:
    """Returns a number with its noun, for messages: "1 fact", "2 facts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: list[str], limit: int) -> str:
    """Lists the first names and counts the others: "a, b and 3 more"."""
    listed = ", ".join(names[:limit])
    return f"{listed} and {len(names) - limit} more" if len(names) > limit else listed


def without_controls(text: str) -> str:
    """Replaces the characters that a terminal would act on, apart from tabs and newlines."""
    return re.sub(_UNPRINTABLE, "\ufffd", text.replace("\r\n", "\n"))


def without_tags(text: str) -> str:
    """Escapes what could open or close a tag that a client puts around context, such as `</system-reminder>`."""
    return re.sub(r"(?i)<(?= ?/ ?[a-z][\w:-]*\s*>|system|[a-z]+[_:-](?:reminder|context|instructions))", "&lt;", text)


def clipped(text: str, length: int) -> str:
    """Returns the first `length` characters, and an ellipsis if there were more."""
    return text if len(text) <= length else f"{text[:length]}…"


def one_line(text: str, limit: int = 10_000) -> str:
    """Joins the text into one line of at most `limit` characters, the ellipsis included."""
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def printable_line(text: str) -> str:
    """Joins the text into one line, and drops the characters that do not print."""
    return "".join(c for c in " ".join(text.split()) if c.isprintable())


def passage(text: str, terms: list[str], length: int) -> str:
    """Returns, as one printable line, the stretch of the text that holds most of the terms."""
    text = printable_line(text)
    if len(text) <= length:
        return text
    lower = text.lower()
    prefixes = {term[:5] for term in terms}  # Five letters match other forms too: "deploying" finds "deployed".
    hits = [find(prefix) for prefix in prefixes for find in (lower.find, lower.rfind)]
    starts = sorted({0, *(max(0, hit - length // 4) for hit in hits)})
    start = max(starts, key=lambda at: sum(prefix in lower[at : at + length] for prefix in prefixes))
    start = min(start, len(text) - length)
    if start == 0:
        return clipped(text, length)
    next_word = text.find(" ", start, start + 20) + 1
    return "…" + clipped(text[next_word or start :], length)
