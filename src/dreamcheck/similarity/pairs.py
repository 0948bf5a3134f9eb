"""How alike texts are by their words, on the scale of the embedding model's cosine.

A word's weight is fixed. Weights learnt from the store would, in a small one, discount just the words that
two duplicates share. Rarity only decides which texts are compared.

Which texts are alike. That only nominates a pair: it cannot tell a duplicate from a contradiction.
"""

import math
import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

from dreamcheck import config, progress
from dreamcheck.errors import Notices
from dreamcheck.similarity import embeddings
from dreamcheck.similarity.statements import stem

# From overlap to cosine, as benchmarks/similarity_calibration.py fits it.
SCALE = ((0.0, 0.0), (0.32, 0.5), (0.48, 0.65), (0.59, 0.75), (0.82, 0.85), (1.0, 1.0))

_MOST_CHARACTERS = 1500  # About as far as the model reads.
_MOST_VISITS = 400  # Entries of the index for one text, which keeps the work linear.
_MOST_COMPARED = 24
_PREFIX = 6  # Joins what the stemmer leaves apart: "deploy" and "deployment".
_LIGHT = 0.4
_IGNORED = frozenset(
    "a an and are as at be been being but by did do does for from had has have he her his how i if in into is it its"
    " me my of on or our s she so t than that the their them then there these they this those to us was we were what"
    " when which who why will with you your don doesn isn der die das und ist le la les el de".split()
)
# Denials are among these: a statement is close to its opposite.
_COMMON = frozenset(
    stem(word)
    for word in (
        "about after all also always any anything apply ask avoid because before can could each ever every everything"
        " get go here instead just keep like live make may more most must need never new no not now off once only"
        " other out over please prefer project put rather really repo run same set should some still take through"
        " under up use used uses using user via want way while without work would"
    ).split()
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|(\d+(?:\.\d+)*|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+)")


class Bag(NamedTuple):
    terms: frozenset[str]
    heavy: frozenset[str]
    length: float


@lru_cache(maxsize=2**16)
def _term(word: str) -> tuple[str, bool]:
    root = stem(word)
    if root[0].isdigit():
        return root, False
    return root[:_PREFIX], root not in _COMMON


def bag(text: str) -> Bag:
    text = unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold()
    found: set[tuple[str, bool]] = set()
    for run, word in _TOKEN.findall(text):
        if run:  # These scripts mark no words, so pairs of characters stand in.
            found.update((character, False) for character in run)
            found.update((first + second, True) for first, second in pairwise(run))
        elif word not in _IGNORED:
            found.add(_term(word))
    terms = frozenset(term for term, _ in found) or frozenset([text.strip()])
    heavy = frozenset(term for term, is_heavy in found if is_heavy)
    return Bag(terms, heavy, math.sqrt(_mass(len(terms), len(heavy))))


def _mass(terms: int, heavy: int) -> float:
    return heavy + _LIGHT**2 * (terms - heavy)


def overlap(one: Bag, other: Bag) -> float:
    return _mass(len(one.terms & other.terms), len(one.heavy & other.heavy)) / (one.length * other.length)


def scaled(value: float, scale: tuple[tuple[float, float], ...] = SCALE) -> float:
    for (left, low), (right, high) in pairwise(scale):
        if value <= right:
            return low + (high - low) * (value - left) / (right - left)
    return 1.0


def neighbours(texts: list[str], threshold: float, most: int) -> Iterator[tuple[int, int, float]]:
    """For each text its best few matches, by position. Among equals the nearest in the list win."""
    bags = [bag(text) for text in texts]
    index: dict[str, list[int]] = defaultdict(list)
    for row, words in enumerate(bags):
        for term in words.heavy or words.terms:
            index[term].append(row)
    for row, words in enumerate(bags):
        if row % 256 == 0:
            progress.report("Comparing", row, len(bags))
        shared: Counter[int] = Counter()
        left = _MOST_VISITS
        for size, term in sorted((len(index[term]), term) for term in words.heavy or words.terms):
            start = max(0, min(bisect_left(index[term], row) - left // 2, size - left))
            shared.update(index[term][start : start + left])
            left -= size
            if left <= 0:
                break
        # Copies stand side by side in a sorted list, however common their words are.
        beside = range(max(0, row - most // 2), min(len(bags), row + most // 2 + 1))
        others = {other for other, _ in shared.most_common(_MOST_COMPARED)}.union(beside) - {row}
        ranked = sorted((-round(overlap(words, bags[other]), 6), abs(other - row), other) for other in others)
        for value, _, other in ranked[:most]:
            if (score := round(scaled(-value), 3)) < threshold:
                break
            yield row, other, score


NEIGHBOURS = 8  # Kept for each text, or a thousand copies would make half a million pairs.
_BLOCK = 256  # Rows of scores in memory at once.


class Pair(NamedTuple):
    a: str
    b: str
    score: float


class Similar(NamedTuple):
    method: Literal["meaning", "words"]
    pairs: list[Pair]


def pairs(texts: dict[str, str], threshold: float, settings: config.Settings, notices: Notices) -> Similar:
    """The keys of texts that are alike, with `a < b`, best first and ties by key. A blank text is like none."""
    keys = sorted((key for key, text in texts.items() if text.strip()), key=lambda key: (texts[key], key))
    ordered = [texts[key] for key in keys]
    if embeddings.model_state(settings) == "ready":
        try:
            return Similar("meaning", _named(_by_meaning(ordered, threshold, settings, notices), keys))
        except embeddings.ModelUnavailable as error:
            notices.add(f"compared by words: {error}")
    else:
        notices.add(
            f"compared by words, which misses some pairs; to compare by meaning, {embeddings.install_hint(settings)}"
        )
    return Similar("words", _named(neighbours(ordered, threshold, NEIGHBOURS), keys))


def _by_meaning(
    texts: list[str], threshold: float, settings: config.Settings, notices: Notices
) -> Iterator[tuple[int, int, float]]:
    import numpy as np

    matrix = embeddings.vectors(texts, settings, notices)
    for start in range(0, len(texts), _BLOCK):
        progress.report("Comparing", start, len(texts))
        for row, scores in enumerate(matrix[start : start + _BLOCK] @ matrix.T, start):
            scores[row] = -np.inf
            others = np.flatnonzero(scores >= threshold - 0.001)  # The threshold applies to the rounded score.
            if len(others) > NEIGHBOURS:
                # Among equals the nearest in the list win, so that copies form groups and not one star.
                ranks = np.abs(others - row) - np.rint(scores[others] * 1000).astype(np.int64) * len(texts)
                others = others[np.argpartition(ranks, NEIGHBOURS)[:NEIGHBOURS]]
            for other, value in zip(others.tolist(), scores[others].tolist(), strict=True):
                if (score := round(value, 3)) >= threshold:
                    yield row, other, score


def _named(found: Iterator[tuple[int, int, float]], keys: list[str]) -> list[Pair]:
    scores = {(min(keys[one], keys[other]), max(keys[one], keys[other])): score for one, other, score in found}
    return sorted((Pair(a, b, score) for (a, b), score in scores.items()), key=_best_first)


def _best_first(pair: Pair) -> tuple[float, str, str]:
    return -pair.score, pair.a, pair.b


def clusters(pairs: list[Pair], largest: int = 5) -> list[tuple[str, ...]]:
    """Disjoint groups in which every two keys are a pair, so none can drift. The highest weakest pair is first."""
    scores = {(pair.a, pair.b): pair.score for pair in pairs}
    groups: dict[str, tuple[str, ...]] = {}
    for a, b, _ in sorted(pairs, key=_best_first):
        one, other = groups.get(a, (a,)), groups.get(b, (b,))
        if one != other and len(one) + len(other) <= largest:
            joined = tuple(sorted(one + other))
            if all(two in scores for two in combinations(joined, 2)):
                groups.update(dict.fromkeys(joined, joined))
    return sorted(set(groups.values()), key=lambda group: (-min(scores[two] for two in combinations(group, 2)), group))
