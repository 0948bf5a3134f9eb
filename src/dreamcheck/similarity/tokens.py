"""Splits text into words and stems them. Hooks import this, so it uses only the standard library."""

import re
import unicodedata
from functools import lru_cache

# The search index's table. Combining marks count as letters, since they are part of a word in many scripts.
TABLE = """CREATE VIRTUAL TABLE IF NOT EXISTS words
           USING fts5(text, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'")"""
# A turn's rowid is its project's id times this, plus its own number, so that a project is one range of rows.
SPAN = 2**40

# Nearly every English text has these, so a match on one of them means nothing.
STOPWORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could d did
    didn do does doesn doing don during each for from had has have having he her here hers him his how i if in into is
    isn it its just ll m me more most my no nor not of on only or other our ours over re s she should so some such t
    than that the their them then there these they this those through to too us ve very was wasn we were what when
    where which while who whom why will with would you your""".split()
)
NUMBER_WORDS = {word: str(n) for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)}
# Users word a preference for short replies in many ways, and `stem` gives each group one stem.
_SYNONYMS = {"brief": "short", "concise": "short", "answer": "reply", "response": "reply"}
_IDENTIFIER = re.compile(r"\b(?=\w*?(?:_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}))\w+", re.A)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. It is compiled on first use, since that takes milliseconds.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f]+"
)


def _parts(name: re.Match[str]) -> str:
    """Turns both `retryCount` and `retry_count` into their two parts and the joined name."""
    parts = [part for part in _HUMP.split(name[0]) if part]
    return f" {' '.join(parts)} {''.join(parts) if len(parts) > 1 else ''} "


def split(text: str, is_query: bool = False) -> list[str]:
    """Returns a text's words in lower case. In a script without spaces, each two adjacent characters are a word."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = re.sub(r"[^\w\x00-\x7f]", lambda sign: sign[0] if _is_mark(sign[0]) else " ", text)
        if max(text) >= "\u0e00":
            text = re.sub(_UNSPACED, lambda run: f" {' '.join(_grams(run[0], is_query))} ", text)
    return re.findall(r"[^\x00-/:-@\[-`{-\x7f]+", _IDENTIFIER.sub(_parts, text).lower())


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"


def _grams(run: str, is_query: bool) -> list[str]:
    """Returns each two adjacent characters. Stored text also gets each single one, so that a query can be one."""
    pairs = [run[at : at + 2] for at in range(len(run) - 1)]
    return (pairs or [run]) if is_query else [*pairs, *run]


def content_words(query: str) -> list[str]:
    """Returns a query's distinct words, without the stopwords."""
    return [word for word in dict.fromkeys(split(query, is_query=True)) if word not in STOPWORDS]


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """Strips an English word's ending, so that "indents" and "indentation" match. Code and flags stay as they are."""
    word = NUMBER_WORDS.get(word, word)
    if word.isalpha() and word.islower() and len(word) > 3:
        word = re.sub(r"ies$", "y", word)
        word = re.sub(r"(?<=\w{3})(?:ation|ing|ed|(?<=[sxh])es|(?<!s)s)$", "", word)
        word = _SYNONYMS.get(word, word)
        word = re.sub(r"(?<=\w{3})e$|(?<=(\w))\1$", "", word)
    return word


def quoted(word: str) -> str:
    """Quotes a word from `split`, so that FTS5 never reads it as an operator."""
    return f'"{word}"'
