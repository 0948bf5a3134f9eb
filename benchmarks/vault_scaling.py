#!/usr/bin/env python3
"""Compares the time to distil 5,000 notes of four tags each, in a vault with 5,000 tags and in one with 50."""

import json
import random
import tempfile
from pathlib import Path

from timing import quickest, scratch_environment


def distill_seconds(tags: int) -> float:
    generator = random.Random(1)
    with tempfile.TemporaryDirectory() as home:
        vault = Path(home, "vault")
        vault.mkdir()
        for number in range(5000):
            note_tags = " ".join(f"#t{tag}" for tag in generator.sample(range(tags), 4))
            (vault / f"n{number}.md").write_text(f"Note {number}. {note_tags}\n")
        seconds, result = quickest(["vault", "insights", "--distill"], vault, scratch_environment(home), runs=1)
    if not result["added"]:
        raise SystemExit(f"A vault with {tags} tags gave no insight.")
    return seconds


def main() -> None:
    few, many = [], []
    for _ in range(3):
        few.append(distill_seconds(50))
        many.append(distill_seconds(5000))
    print(json.dumps({"ratio": round(min(many) / min(few), 2)}))


if __name__ == "__main__":
    main()
