#!/usr/bin/env python3
"""`tokens` and `network` on 500 projects against 50, with 200 shared facts and start-up subtracted.

Twenty facts are for everyone. The others belong to one of twenty stacks, of which each project uses three.
"""

import json
import random
import tempfile
from pathlib import Path

from timing import quickest, scratch_environment

ROUNDS = 20


def fill(config: Path, projects: int) -> None:
    chance = random.Random(1)
    used = [set(chance.sample(range(20), 3)) for _ in range(projects)]
    for number in range(200 if projects else 0):
        holders = [p for p in range(projects) if number < 20 or number % 20 in used[p]]
        scope = "user-global" if number < 20 else f"stack-general\n  stacks: [s{number % 20}]"
        head = f"---\nname: f{number}\ndescription: About thing {number}\nmetadata:\n  scope: {scope}\n"
        body = f"---\n\nThing {number} works like this.\n"
        names = ", ".join(f"p{p}" for p in holders)
        copies = {config / "memory": f"  projects: [{names}]\n"}
        copies |= {config / f"projects/p{p}/memory": f"  global_ref: f{number}\n" for p in holders}
        for store, mark in copies.items():
            store.mkdir(parents=True, exist_ok=True)
            (store / f"f{number}.md").write_text(head + mark + body)
            with (store / "MEMORY.md").open("a") as index:
                index.write(f"- [f{number}](f{number}.md) — About thing {number}\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        homes = {projects: Path(folder, str(projects)) for projects in (0, 50, 500)}
        for projects, home in homes.items():
            home.mkdir()
            fill(home / ".claude", projects)
        for command in ("tokens", "network"):
            seconds: dict[int, list[float]] = {projects: [] for projects in homes}
            # Fifty projects take less time than starting does, so the sizes take many turns.
            for _ in range(ROUNDS):
                for projects, home in homes.items():
                    taken, result = quickest([command], home, scratch_environment(str(home)), runs=1)
                    if len(result.get("nodes", result.get("projects"))) != projects:
                        raise SystemExit(f"{command} did not see {projects} projects.")
                    seconds[projects].append(taken)
            start, small, large = map(min, seconds.values())
            print(json.dumps({"command": command, "ratio": round((large - start) / (small - start), 1)}))


if __name__ == "__main__":
    main()
