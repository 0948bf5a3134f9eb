#!/usr/bin/env python3
"""Measures how the time of `dreamcheck consolidate scan` grows from 1,000 facts to 10,000.

Start-up, which is a scan of two facts, is subtracted. Times are the best of some runs, so the vectors are warm.
Peak memory includes the run that computes them. Each fact joins one of the statements to words drawn by Zipf's law,
and one in ten rewords the one before.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from pathlib import Path

from timing import quickest, scratch_environment

SIZES = (2, 1000, 10_000)


def bodies(count: int) -> list[str]:
    rng = random.Random(0)
    statements = [
        line for line in Path(__file__).with_name("similar_statements.txt").read_text("utf-8").splitlines() if line
    ]
    words = list(dict.fromkeys(" ".join(statements).split()))
    words += ["".join(rng.choices("abcdefghiklmnoprstu", k=6)) for _ in range(8000)]
    weights = list(accumulate(1 / rank for rank in range(10, len(words) + 10)))
    texts: list[str] = []
    for n in range(count):
        reason = " ".join(rng.choices(words, cum_weights=weights, k=14))
        texts.append(f"Remember: {texts[-1]}" if n % 10 == 1 else f"{rng.choice(statements)} Why: {reason}")
    return texts


def measure(model: Path | None, runs: int) -> dict:
    with tempfile.TemporaryDirectory() as home:
        root, env = Path(home, "repo"), scratch_environment(home)
        subprocess.run(["git", "init", "-q", root], env=env, check=True)
        if model:
            quickest(["config", "semantic.model", str(model.resolve())], root, env, 1)
        store, seconds = Path(quickest(["status"], root, env, 1)[1]["memory_dir"]), []
        store.mkdir(parents=True, exist_ok=True)
        for size in SIZES:
            for n, body in enumerate(bodies(size)):
                head = f"---\nname: f{n}\ndescription: {json.dumps(body[:40])}\nmetadata:\n  type: project\n---\n\n"
                (store / f"f{n}.md").write_text(f"{head}{body}\n")
            (store / "MEMORY.md").write_text("".join(f"- [F{n}](f{n}.md) — Fact {n}\n" for n in range(size)))
            taken, result = quickest(["consolidate", "scan"], root, env, runs)
            assert result.get("method") == ("meaning" if model else "words"), result
            seconds.append(taken)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "method": result["method"],
        "seconds": [round(taken, 2) for taken in seconds],
        "ratio": round((seconds[2] - seconds[0]) / (seconds[1] - seconds[0]), 1),
        "peak_mb": round(peak),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the embedding model's folder")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    for model in (None, options.model):
        with ProcessPoolExecutor(1) as pool:  # So that each method has a peak of its own.
            print(json.dumps(pool.submit(measure, model, options.runs).result()), flush=True)


if __name__ == "__main__":
    main()
