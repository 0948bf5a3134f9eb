"""Puts signals about the same error, request or finding into one episode."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from dreamcheck.learn.signals import Sighting
from dreamcheck.similarity import tokens
from dreamcheck.text import digest

_MIN_SIMILARITY = {"request": 0.4, "finding": 0.3}
_MIN_SIMILARITY_BY_ONE_TERM = 0.7
_MAX_TERMS = 24
_MAX_COMPARED = 40  # For each term, only this many of the latest episodes with it, so that the work stays linear.
# Words that any request or diagnosis has, whatever it is about.
_FILLER = frozenset(
    map(
        tokens.stem,
        """actually already always anything cause even find found get go good issue know let like look make maybe mean
        need never now ok okay one out please problem really right root see something still sure thing think try up use
        want way well yeah yes""".split(),
    )
)


def terms(text: str) -> list[str]:
    """Returns the stems that say what a text is about. Joined by spaces, they are the key of its signal."""
    stems = (tokens.stem(word) for word in tokens.content_words(text) if not word.isdigit())
    return [stem for stem in dict.fromkeys(stems) if stem not in _FILLER][:_MAX_TERMS]


def _by_similarity(known: list[tuple[str, str]], new: list[Sighting], minimum: float) -> Iterator[tuple[str, str]]:
    """Compares each signal with the first of each episode, by the cosine of their terms. Rare terms count for more."""
    keys = [key for _, key in known] + [sighting.key for sighting in new]
    counts = Counter(term for key in keys for term in key.split())
    # In a young project every term is rare, and one that two texts share must not count for less than the others.
    weights = {term: math.log(1 + (len(keys) + 100) / (count + 2)) ** 2 for term, count in counts.items()}
    having: dict[str, list[str]] = defaultdict(list)
    lengths: dict[str, float] = {}

    def start(episode: str, key: str) -> None:
        lengths[episode] = math.sqrt(sum(weights[term] for term in key.split()))
        for term in key.split():
            having[term].append(episode)

    for episode, key in known:
        start(episode, key)
    for sighting in new:
        shared: dict[str, list[float]] = defaultdict(list)
        for term in sighting.key.split():
            for episode in having[term][-_MAX_COMPARED:]:
                shared[episode].append(weights[term])
        length = math.sqrt(sum(weights[term] for term in sighting.key.split()))
        cosines = ((sum(common) / lengths[id] / length, len(common), id) for id, common in shared.items())
        # One word in common is chance, as in "check it out" and "don't check this in", unless it is nearly all.
        alike = ((cosine, id) for cosine, count, id in cosines if count > 1 or cosine > _MIN_SIMILARITY_BY_ONE_TERM)
        similarity, best = max(alike, default=(0, ""))
        if similarity < minimum:
            start(best := sighting.id, sighting.key)
        yield sighting.id, best


def assign(kind: str, known: list[tuple[str, str]], new: list[Sighting]) -> dict[str, str]:
    """Returns the episode of each new signal of one kind, given the id and key of the episodes so far."""
    if kind in _MIN_SIMILARITY:
        return dict(_by_similarity(known, sorted(new, key=lambda new: -new.score), _MIN_SIMILARITY[kind]))
    return {sighting.id: digest(kind, sighting.key or sighting.id, length=10) for sighting in new}
