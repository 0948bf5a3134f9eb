#!/usr/bin/env python3
"""Score how many of a project's lessons a first dream would put in front of a model.

    score.py --sources DIR --work NEW_FOLDER [--program dreamcheck] [--budget 60000] [-v]

--sources holds a full clone of each repository in the cases, at `owner+name` or `owner+name/repo`.
`extract --json` must print {"episodes": [{"excerpts": [{"turn", "text"}]}]}, best first, with the texts
that a model is shown. Without that field, each of `signals` counts as an episode. They are read until the
budget of characters is spent, and a lesson is shown when an excerpt is from one of its turns.
NEW_FOLDER/owner+name is left holding project/ and claude/, so that a whole dream can be tried there.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from recorded_sessions import extract, lay_out

MIN_COST = 120  # Of an excerpt, so that listing many turns with little of their text gains nothing.


def turns_shown(found: dict, budget: int) -> set[str]:
    episodes = found.get("episodes") or [{"excerpts": [signal]} for signal in found["signals"]]
    shown = set()
    for episode in episodes:
        for excerpt in episode["excerpts"]:
            budget -= max(MIN_COST, len(excerpt["text"]) + len(excerpt.get("context") or ""))
            if budget < 0:
                return shown
            shown.add(excerpt.get("turn"))
    return shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=Path, default=Path(__file__).with_name("cases.jsonl"))
    parser.add_argument("--sources", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--program", default="dreamcheck")
    parser.add_argument("--budget", type=int, default=60_000)
    parser.add_argument("-v", "--verbose", action="store_true", help="list the lessons that were not shown")
    args = parser.parse_args()

    n: Counter = Counter()
    for case in map(json.loads, args.cases.read_text("utf-8").splitlines()):
        name = case["repo"].replace("/", "+")
        source = next(p for p in (args.sources / name / "repo", args.sources / name) if p.is_dir()).resolve()
        home = args.work.resolve() / name
        lay_out(source, home, case["code_commit"], case["transcripts_commit"], case["paths"])
        seconds, found = extract(args.program, home)
        n["seconds"] += seconds
        shown = turns_shown(found, args.budget)
        for lesson in case["lessons"]:
            is_shown = not shown.isdisjoint(lesson["turns"])
            for group in ("all", lesson["kind"], *(["recurring"] if lesson["sessions"] >= 3 else [])):
                n.update({group: 1, f"shown {group}": is_shown})
            if args.verbose and not is_shown:
                print(f"    not shown, {lesson['kind']} in {lesson['sessions']} sessions: {lesson['lesson']}")

    groups = ("recurring", "trap", "habit", "rule", "decision")
    print(
        json.dumps(
            {
                "lessons": n["all"],
                "shown": round(100 * n["shown all"] / n["all"], 1),
                **{group: f"{n[f'shown {group}']}/{n[group]}" for group in groups},
                "seconds": round(n["seconds"], 1),
            }
        )
    )


if __name__ == "__main__":
    main()
