#!/usr/bin/env python3
"""Fits the scale of the scores by words to the embedding model, and says how far the two then agree.

`similar_statements.txt` holds model-written statements, in groups by subject. At each point of the scale, words
nominate as many pairs as the model does. Agreement is measured on the half of the groups that was not fitted.
The argument is the model's folder.
"""

import sys
from itertools import combinations
from pathlib import Path

from dreamcheck import config
from dreamcheck.similarity import pairs
from dreamcheck.similarity.embeddings import Embedder

POINTS = (0.5, 0.65, 0.75, 0.85)
Scores = list[tuple[float, float]]


def measure(groups: list[str], embedder: Embedder) -> Scores:
    """Returns the overlap and the cosine of every two statements."""
    read = [(pairs.bag(text), embedder.embed(text)) for group in groups for text in group.splitlines()]
    return [(pairs.overlap(a[0], b[0]), float(a[1] @ b[1])) for a, b in combinations(read, 2)]


def fit(scores: Scores) -> tuple[tuple[float, float], ...]:
    ranked = sorted((words for words, _ in scores), reverse=True)
    knots = [(round(ranked[sum(cosine >= point for _, cosine in scores) - 1], 2), point) for point in POINTS]
    return ((0.0, 0.0), *knots, (1.0, 1.0))


def main(folder: str) -> None:
    embedder = Embedder(config.from_values({"semantic.model": str(Path(folder).resolve())}))
    groups = Path(__file__).with_name("similar_statements.txt").read_text("utf-8").strip().split("\n\n")
    print(f"fitted on all: {fit(measure(groups, embedder))}\nin use:        {pairs.SCALE}")
    even, odd = measure(groups[::2], embedder), measure(groups[1::2], embedder)
    folds = ((even, fit(odd)), (odd, fit(even)))
    held_out = [(pairs.scaled(words, scale), cosine) for scores, scale in folds for words, cosine in scores]
    for point in POINTS[1:]:
        by_words = [cosine for words, cosine in held_out if words >= point]
        print(
            f"{point}: by meaning {sum(cosine >= point for _, cosine in held_out)}, by words {len(by_words)},"
            f" by both {sum(cosine >= point for cosine in by_words)},"
            f" mean cosine of those by words {sum(by_words) / len(by_words):.2f}, of {len(held_out)} pairs"
        )


if __name__ == "__main__":
    main(sys.argv[1])
