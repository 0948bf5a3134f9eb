"""Finds the pairs of texts that are alike, by meaning if the embedding model is installed, and else by words.

A pair is only a nomination: its score cannot tell a duplicate from a contradiction. Scores by words are put on the
scale of the model's cosine. A word's weight is fixed, because weights learnt from a small store would discount just
the words that two duplicates share. Rarity only decides which texts are compared.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

from dreamcheck import config, progress
from dreamcheck.errors import Notices
from dreamcheck.similarity import embeddings, tokens

# Points that map word overlap to cosine, as benchmarks/similarity_calibration.py fits them.
SCALE = ((0.0, 0.0), (0.33, 0.5), (0.48, 0.65), (0.59, 0.75), (0.83, 0.85), (1.0, 1.0))
NEIGHBOURS = 8  # The matches kept for each text. Without a limit, a thousand copies make half a million pairs.

_BLOCK_ROWS = 256  # Rows of scores in memory at once.
_MAX_TEXT_CHARS = 1500  # The model reads about this far.
_MAX_VISITS = 400  # Index entries read for one text, which keeps the work linear.
_MAX_COMPARED = 24
_PREFIX_CHARS = 6  # A prefix joins what the stemmer leaves apart: "deploy" and "deployment".
_LIGHT_WEIGHT = 0.4
# Unrelated rules share these words, so they weigh little. Denials are here because a statement is near its opposite.
_LIGHT_WORDS = (
    "always anything apply ask avoid ever every everything get go instead keep like live make may must need never"
    " new now off once out please prefer project put rather really repo run same set still take under up use used"
    " uses using user via want way without work der die das und ist le la les el de"
)
_LIGHT_STEMS = frozenset(map(tokens.stem, _LIGHT_WORDS.split()))

_Matches = Iterator[tuple[int, int, float]]  # The positions of two texts, and their score.


class Pair(NamedTuple):
    a: str
    b: str
    score: float


class Similar(NamedTuple):
    method: Literal["meaning", "words"]
    pairs: list[Pair]


class Bag(NamedTuple):
    """A text's terms, those of them that have full weight, and the length of its vector."""

    terms: frozenset[str]
    heavy: frozenset[str]
    length: float


def bag(text: str) -> Bag:
    text = text[:_MAX_TEXT_CHARS]
    stems = {tokens.stem(word) for word in tokens.split(text) if word not in tokens.STOPWORDS}
    # Numbers and single characters are light, so that a limit of 10 is near a limit of 25.
    heavy = frozenset(stem[:_PREFIX_CHARS] for stem in stems - _LIGHT_STEMS if len(stem) > 1 and not stem[0].isdigit())
    terms = frozenset(stem[:_PREFIX_CHARS] for stem in stems) or frozenset([text.strip()])
    return Bag(terms, heavy, math.sqrt(_mass(len(terms), len(heavy))))


def _mass(terms: int, heavy: int) -> float:
    return heavy + _LIGHT_WEIGHT**2 * (terms - heavy)


def overlap(a: Bag, b: Bag) -> float:
    """Returns the cosine of two texts' weighted terms."""
    return _mass(len(a.terms & b.terms), len(a.heavy & b.heavy)) / (a.length * b.length)


def scaled(value: float, scale: tuple[tuple[float, float], ...] = SCALE) -> float:
    """Converts an overlap to the cosine that the model would give."""
    for (left, low), (right, high) in pairwise(scale):
        if value <= right:
            return low + (high - low) * (value - left) / (right - left)
    return 1.0


def _by_words(texts: list[str], threshold: float) -> _Matches:
    """Yields each text's best matches. Among equals the nearest in the list win."""
    bags = [bag(text) for text in texts]
    index: dict[str, list[int]] = defaultdict(list)
    for row, words in enumerate(bags):
        for term in words.heavy or words.terms:
            index[term].append(row)
    for row, words in enumerate(bags):
        if row % 256 == 0:
            progress.report("Comparing", row, len(bags))
        shared: Counter[int] = Counter()
        left = _MAX_VISITS
        for size, term in sorted((len(index[term]), term) for term in words.heavy or words.terms):
            start = max(0, min(bisect_left(index[term], row) - left // 2, size - left))
            shared.update(index[term][start : start + left])
            left -= size
            if left <= 0:
                break
        # Copies stand side by side in a sorted list, however common their words are.
        beside = range(max(0, row - NEIGHBOURS // 2), min(len(bags), row + NEIGHBOURS // 2 + 1))
        others = {other for other, _ in shared.most_common(_MAX_COMPARED)}.union(beside) - {row}
        ranked = sorted((-round(overlap(words, bags[other]), 6), abs(other - row), other) for other in others)
        for value, _, other in ranked[:NEIGHBOURS]:
            score = round(scaled(-value), 3)
            if score < threshold:
                break
            yield row, other, score


def find_pairs(texts: dict[str, str], threshold: float, settings: config.Settings, notices: Notices) -> Similar:
    """Returns the keys of texts that are alike, with `a < b`, best first and ties by key. Blank texts are skipped."""
    keys = sorted((key for key, text in texts.items() if text.strip()), key=lambda key: (texts[key], key))
    ordered = [texts[key] for key in keys]
    if embeddings.model_state(settings) == "ready":
        try:
            return Similar("meaning", _keyed_pairs(_by_meaning(ordered, threshold, settings, notices), keys))
        except embeddings.ModelUnavailable as error:
            notices.add(f"compared by words: {error}")
    else:
        hint = embeddings.install_hint(settings)
        notices.add(f"compared by words, which misses some pairs; to compare by meaning, {hint}")
    return Similar("words", _keyed_pairs(_by_words(ordered, threshold), keys))


def _by_meaning(texts: list[str], threshold: float, settings: config.Settings, notices: Notices) -> _Matches:
    import numpy as np

    vectors = embeddings.vectors_until(texts, embeddings.Embedder(settings), math.inf, notices)
    matrix = np.array(list(vectors.values()))
    for start in range(0, len(texts), _BLOCK_ROWS):
        progress.report("Comparing", start, len(texts))
        for row, scores in enumerate(matrix[start : start + _BLOCK_ROWS] @ matrix.T, start):
            scores[row] = -np.inf
            others = np.flatnonzero(scores >= threshold - 0.001)  # The threshold applies to the rounded score.
            if len(others) > NEIGHBOURS:
                # Among equals the nearest in the list win, so that copies form groups and not one star.
                ranks = np.abs(others - row) - np.rint(scores[others] * 1000).astype(np.int64) * len(texts)
                others = others[np.argpartition(ranks, NEIGHBOURS)[:NEIGHBOURS]]
            for other, value in zip(others.tolist(), scores[others].tolist(), strict=True):
                if (score := round(value, 3)) >= threshold:
                    yield row, other, score


def _keyed_pairs(matches: _Matches, keys: list[str]) -> list[Pair]:
    scores = {(min(keys[row], keys[other]), max(keys[row], keys[other])): score for row, other, score in matches}
    return sorted((Pair(a, b, score) for (a, b), score in scores.items()), key=_best_first)


def _best_first(pair: Pair) -> tuple[float, str, str]:
    return -pair.score, pair.a, pair.b


def clusters(pairs: list[Pair], max_size: int = 5) -> list[tuple[str, ...]]:
    """Returns disjoint groups in which every two keys are a pair, ordered by their weakest pair, best first."""
    scores = {(pair.a, pair.b): pair.score for pair in pairs}
    groups: dict[str, tuple[str, ...]] = {}
    for a, b, _ in sorted(pairs, key=_best_first):
        first, second = groups.get(a, (a,)), groups.get(b, (b,))
        if first != second and len(first) + len(second) <= max_size:
            joined = tuple(sorted(first + second))
            if all(two in scores for two in combinations(joined, 2)):
                groups.update(dict.fromkeys(joined, joined))
    return sorted(set(groups.values()), key=lambda group: (-min(scores[two] for two in combinations(group, 2)), group))
