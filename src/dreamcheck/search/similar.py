"""Which texts are alike. That only nominates a pair: it cannot tell a duplicate from a contradiction."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal, NamedTuple

from dreamcheck import config, progress
from dreamcheck.errors import Notices
from dreamcheck.models import embedder
from dreamcheck.search import overlap, vectors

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
    if embedder.state(settings) == "ready":
        try:
            return Similar("meaning", _named(_by_meaning(ordered, threshold, settings, notices), keys))
        except embedder.Unusable as error:
            notices.add(f"compared by words: {error}")
    else:
        notices.add(f"compared by words, which misses some pairs; to compare by meaning, {embedder.remedy(settings)}")
    return Similar("words", _named(overlap.neighbours(ordered, threshold, NEIGHBOURS), keys))


def _by_meaning(
    texts: list[str], threshold: float, settings: config.Settings, notices: Notices
) -> Iterator[tuple[int, int, float]]:
    import numpy as np

    matrix = vectors.vectors(texts, settings, notices)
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
