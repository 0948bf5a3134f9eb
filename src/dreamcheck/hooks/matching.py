"""Whether a prompt is plainly about a text. The best match is not enough: some text always is the best."""

import math
import sqlite3
from collections.abc import Callable, Iterable
from itertools import islice

from dreamcheck.search import words

# How people ask for things, which says nothing of what they ask for.
_CHATTER = frozenset(
    (
        "add ahead always anything back check continue get gets getting give go going good got great help issue keep"
        " keeps know let lets like look looks make maybe need needs new now off ok okay one out please probably problem"
        " right say says see seeing seem seems show shows since something still sure take tell thank thanks thing"
        " things think try up use used using want way won work works write yes"
    ).split()
)
_MOST_TERMS = 20
_MOST_ROWS = 1500  # That are ranked for one prompt.
_CANDIDATES = 8
_PRIOR = 1000  # In a few texts every word would seem common, so there are taken to be this many more.
_ENOUGH = 15  # Words of a long prompt that a text is measured against.
_COVERAGE = 0.35  # Of the prompt's words, weighted by rarity.
_SURPRISE = 9  # The logarithm of the odds against any text having those words by chance.
_SURPRISE_OF_ALL = 3  # Where a text has every word of the prompt.


def terms(prompt: str) -> dict[str, float]:
    """Each with what it counts for. Two forms of a word are one, and the parts of a name or path come together."""
    found: dict[str, tuple[str, float]] = {}
    for chunk in prompt[:2000].split():
        parts = [word for word in words.telling(chunk) if word not in _CHATTER]
        for word in parts:
            found.setdefault(word[:6], (word, max(len(parts) ** -0.5, 0 if chunk.isascii() else 0.5)))
        if len(found) >= _MOST_TERMS:
            break
    return dict(islice(found.values(), _MOST_TERMS))


class Matcher:
    """For the rows of a table of words from `first` on, which are `total` texts of `size` words in all."""

    def __init__(self, table: sqlite3.Connection, asked: dict[str, float], first: int, total: int, size: int) -> None:
        self._rows = table.execute
        self._where = f"words MATCH ? AND rowid BETWEEN {first} AND {first + words.SPAN - 1}"
        self._total, self._mean_size = total + _PRIOR, max(1, size / max(1, total))
        sql = f"SELECT count(*) FROM words WHERE {self._where}"
        self._shares = {words.quoted(term): share for term, share in asked.items()}
        self._counts = {term: self._rows(sql, (term,)).fetchall()[0][0] for term in self._shares}

    def _rarity(self, term: str) -> float:
        return math.log(self._total / (self._counts[term] + 1))

    def _weight(self, terms: Iterable[str], luck: float = 0) -> float:
        return sum(self._shares[term] * max(0, self._rarity(term) - luck) for term in terms)

    def candidates(self, is_wanted: Callable[[int], bool]) -> list[int]:
        """The rows with most of the rarest words."""
        scores, room = dict[int, float](), _MOST_ROWS
        for term in sorted(self._counts, key=self._counts.__getitem__):
            if (room := room - self._counts[term]) < 0:
                break
            rarity = self._weight([term])
            for (row,) in self._rows(f"SELECT rowid FROM words WHERE {self._where}", (term,)):
                scores[row] = scores.get(row, 0) + rarity
        ranked = sorted(scores, key=lambda row: (-scores[row], -row))
        return list(islice(filter(is_wanted, ranked), _CANDIDATES))

    def strength(self, rows: list[int]) -> float:
        """Of these rows as one text; 0 unless it covers much of the prompt, and more than chance would."""
        among = f"rowid IN ({','.join(map(str, rows))})"
        held = [
            term
            for term, count in self._counts.items()
            if count and self._rows(f"SELECT 1 FROM words WHERE words MATCH ? AND {among}", (term,)).fetchall()
        ]
        if len(held) < min(3, len(self._counts)):
            return 0
        size = sum(text.count(" ") + 1 for (text,) in self._rows(f"SELECT text FROM words WHERE {among}"))
        # A long text has more words by chance, and so has one of many texts.
        luck = math.log(max(1, size / self._mean_size))
        surprise = self._weight(held, luck) - math.log(self._total)
        whole = self._weight(self._shares) * min(1, _ENOUGH / sum(self._shares.values()))
        coverage = self._weight(held) / whole
        is_strong = (coverage >= _COVERAGE and surprise >= _SURPRISE) or (
            len(held) == len(self._counts) and surprise >= _SURPRISE_OF_ALL
        )
        return surprise if is_strong else 0
