"""Text as the words that a search index holds, and a query as terms. Hooks import this: standard library only."""

import re
import unicodedata

# Marks belong to a word in many scripts. The stemmer knows English, and leaves other words as they are.
TABLE = """CREATE VIRTUAL TABLE IF NOT EXISTS words
           USING fts5(text, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'")"""
# A turn's row there is its project's number times this, plus its own, so that a project is one range of rows.
SPAN = 2**40

_COMMON = frozenset(
    (
        "a about after again all also am an and any are as at be because been before being both but by can could d"
        " did didn do does doesn doing don during each for from had has have having he her here hers him his how i"
        " if in into is isn it its just ll m me more most my no nor not of on only or other our ours over re s she"
        " should so some such t than that the their them then there these they this those through to too us ve very"
        " was wasn we were what when where which while who whom why will with would you your"
    ).split()
)
_IDENTIFIER = re.compile(r"\b(?=\w*?(?:_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}))\w+", re.A)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Compiled on first use, since that takes milliseconds.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f]+"
)


def _parts(name: re.Match[str]) -> str:
    """`retryCount` and `retry_count` become the same three words."""
    parts = [part for part in _HUMP.split(name[0]) if part]
    return f" {' '.join(parts)} {''.join(parts) if len(parts) > 1 else ''} "


def split(text: str, is_query: bool = False) -> list[str]:
    """Where a script has no spaces, each two characters are a word. One alone can be asked for too."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = re.sub(r"[^\w\x00-\x7f]", lambda sign: sign[0] if _is_mark(sign[0]) else " ", text)
        if max(text) >= "\u0e00":
            text = re.sub(_UNSPACED, lambda run: f" {' '.join(_grams(run[0], is_query))} ", text)
    return re.findall(r"[^\x00-/:-@\[-`{-\x7f]+", _IDENTIFIER.sub(_parts, text).lower())


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"


def _grams(run: str, is_query: bool) -> list[str]:
    pairs = [run[at : at + 2] for at in range(len(run) - 1)]
    return (pairs or [run]) if is_query else [*pairs, *run]


def content_words(query: str) -> list[str]:
    """Its distinct words, without those that every text has."""
    return [word for word in dict.fromkeys(split(query, is_query=True)) if word not in _COMMON]


def quoted(word: str) -> str:
    """As FTS5 takes it for text, whatever it says. No word holds a quotation mark."""
    return f'"{word}"'
