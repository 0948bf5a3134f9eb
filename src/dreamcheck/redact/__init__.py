"""Finds secrets in text and takes them out, leaving the sentence around them."""

import re
from functools import lru_cache
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, MatchKind

from dreamcheck.redact import context, labels, shapes
from dreamcheck.redact.values import Form, Span, form_of, is_passphrase, is_sample

MARK = "[REDACTED"
REDACTED_PATTERN = re.compile(r"\[REDACTED:[\w-]+\]")

# The first kind that fits names a mark. Stored digests are made from marks, so these names and their order stay.
_KINDS = ("private-key", "token", "password", "secret", "email", "card")
# Lowering bytes is fast, but leaves capitals outside ASCII as they are.
_KEYWORDS = [*labels.LABELS, *map(str.capitalize, labels.LABELS), *shapes.PREFIXES]
_WORD_GOES_ON = re.compile(rb"[a-rt-z]|s[a-z]")  # As "pat" does in "path", unlike a plural.
_KEYWORD_FINDER = BytesAhoCorasick([word.encode().lower() for word in _KEYWORDS], MatchKind.LeftmostLongest)
_REST = re.compile(r"[\w+/=.%-]*[\w+/=-]", re.A)  # Only the start of a long value is judged.
_MAX_PASSES = 4  # A mark can be shorter than its secret, and so bring another value within a label's reach.
MAX_KNOWN = 500  # How many of a session's latest credentials are looked for in its later texts.


class Secret(NamedTuple):
    kind: str
    line: int
    is_credential: bool  # Not an address, a sample such as `sk-...`, or a default such as `postgres`.


@lru_cache(maxsize=4)
def _finder(words: tuple[str, ...]) -> AhoCorasick:
    return AhoCorasick(words, matchkind=MatchKind.LeftmostLongest)


def _is_credential(text: str, span: Span) -> bool:
    value = text[span.start : span.end]
    if span.kind == "private-key":
        return bool(re.search(r"[\w+/]{40}", value))
    if span.kind in ("email", "card"):
        return span.kind == "card" and len(set(value)) > 5  # Test cards repeat a few digits.
    is_made_up = form_of(value) >= Form.ID or bool(re.search(r"\d", value))
    is_made_up = is_made_up or (span.kind == "password" and is_passphrase(value))
    return is_made_up and len(value) >= 7 and not is_sample(value) and not text.startswith(("..", "…"), span.end)


def _spans(text: str, known: dict[str, str]) -> list[Span]:
    """Returns each secret and each echo of a credential, in order, with overlapping ones joined."""
    data = text.encode()
    spans, start, last_byte = shapes.unlabelled(text, data), 0, 0
    for number, first_byte, end_byte in _KEYWORD_FINDER.find_matches_as_indexes(data.lower()):
        word, is_prefix = _KEYWORDS[number], number >= 2 * len(labels.LABELS)
        if is_prefix or not (word.isascii() and word[-1] != ":" and _WORD_GOES_ON.match(data, end_byte)):
            start, last_byte = start + len(data[last_byte:first_byte].decode()), first_byte
            spans += (shapes.prefixed if is_prefix else context.labelled)(text, start, start + len(word))
    if not spans and not known:
        return []
    known |= {text[s.start : s.end]: s.kind for s in spans if _is_credential(text, s)}
    if known:
        values = tuple(known)
        spans += (Span(a, b, known[values[n]]) for n, a, b in _finder(values).find_matches_as_indexes(text))
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, _KINDS.index(span.kind))):
        if span.end - span.start > 190 and (not joined or span.end > joined[-1].end):
            span = span._replace(end=match.end()) if (match := _REST.match(text, span.end)) else span
        if not joined or span.start >= joined[-1].end:
            joined.append(span)
        elif span.kind != "email":  # In a URL, the password and the host only look like an address.
            joined[-1] = joined[-1]._replace(end=max(span.end, joined[-1].end))
    return joined


def scan(
    text: str, credentials_only: bool = False, known: dict[str, str] | None = None, hints: bool = False
) -> tuple[str, list[Secret]]:
    """Returns the text without its secrets, on as many lines as before, and what was taken out.

    `known` holds the credentials of earlier texts, with their kinds. They are taken out too, and this text's are added.
    With `hints`, each mark tells a credential's length and how it starts. Lone surrogates, which no database or
    terminal takes, become "?".
    """
    text = text if text.isascii() else text.encode(errors="replace").decode()
    known = {} if known is None else known
    secrets: list[Secret] = []
    for _ in range(_MAX_PASSES):
        spans = _spans(text, known)
        if credentials_only:
            spans = [span for span in spans if _is_credential(text, span)]
        if not spans:
            break
        pieces, position, line = [], 0, 1
        for span in spans:
            value, is_credential = text[span.start : span.end], _is_credential(text, span)
            line += text.count("\n", position, span.start)
            secrets.append(Secret(span.kind, line, is_credential))
            hint = f" {value[: min(4, len(value) // 8)]}…, {len(value)} characters" if hints and is_credential else ""
            pieces += [text[position : span.start], f"{MARK}:{span.kind}{hint}]", "\n" * value.count("\n")]
            position, line = span.end, line + value.count("\n")
        text = "".join([*pieces, text[position:]])
        for value in list(known)[:-MAX_KNOWN]:
            del known[value]
    return text, secrets


def redact(text: str, known: dict[str, str] | None = None) -> str:
    return scan(text, known=known)[0]


def join_lines(text: str) -> str:
    """Joins redacted text into one line. That can put a value next to its label, so it is redacted again."""
    line = " ".join(text.split())
    return redact(line) if "\n" in text else line
