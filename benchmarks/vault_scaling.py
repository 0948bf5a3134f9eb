#!/usr/bin/env python3
"""A first distillation of 5,000 notes with four tags each: drawn from 5,000 tags, against from 50."""

import json
import random
import tempfile
from pathlib import Path

from timing import quickest, scratch_environment


def seconds(tags: int) -> float:
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as home:
        vault = Path(home, "vault")
        vault.mkdir()
        for number in range(5000):
            own = " ".join(f"#t{tag}" for tag in chance.sample(range(tags), 4))
            (vault / f"n{number}.md").write_text(f"Note {number}. {own}\n")
        taken, result = quickest(["vault", "insights", "--distill"], vault, scratch_environment(home), runs=1)
    if not result["added"]:
        raise SystemExit(f"No insight came of {tags} tags.")
    return taken


def main() -> None:
    few, many = (min(times) for times in zip(*((seconds(50), seconds(5000)) for _ in range(3)), strict=True))
    print(json.dumps({"ratio": round(many / few, 2)}))


if __name__ == "__main__":
    main()
