"""Which texts are alike. That only nominates a pair: it cannot tell a duplicate from a contradiction."""

from itertools import combinations
from typing import Literal, NamedTuple

from dreamcheck import config
from dreamcheck.errors import Notices
from dreamcheck.recall.gist import gist


class Pair(NamedTuple):
    a: str
    b: str
    score: float


class Similar(NamedTuple):
    method: Literal["meaning", "words"]
    pairs: list[Pair]


def pairs(texts: dict[str, str], threshold: float, settings: config.Settings, notices: Notices) -> Similar:
    words = {key: gist(text).words for key, text in sorted(texts.items()) if gist(text).words}
    scored = (
        Pair(a, b, (2 * len(words[a] & words[b]) / (len(words[a]) + len(words[b]))) ** 0.5)
        for a, b in combinations(words, 2)
    )
    return Similar("words", sorted((p for p in scored if p.score >= threshold), key=lambda p: (-p.score, p)))


def clusters(pairs: list[Pair], largest: int = 5) -> list[tuple[str, ...]]:
    near, group_of = {frozenset(pair[:2]) for pair in pairs}, dict[str, tuple[str, ...]]()
    for a, b, _ in pairs:
        joined = tuple(sorted({*group_of.get(a, (a,)), *group_of.get(b, (b,))}))
        if len(joined) <= largest and all(frozenset(two) in near for two in combinations(joined, 2)):
            group_of |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(group_of.values()))
