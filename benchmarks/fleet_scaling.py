#!/usr/bin/env python3
"""Prints how much longer `tokens` and `network` take on 500 projects than on 50, with start-up subtracted.

There are 200 shared facts. Twenty are user-global; each other belongs to one of twenty stacks. A project uses three.
"""

import json
import random
import tempfile
from pathlib import Path

from timing import quickest, scratch_environment

ROUNDS = 20


def create_stores(config: Path, projects: int) -> None:
    rng = random.Random(1)
    stacks_used = [set(rng.sample(range(20), 3)) for _ in range(projects)]
    for number in range(200 if projects else 0):
        holders = [p for p in range(projects) if number < 20 or number % 20 in stacks_used[p]]
        scope = "user-global" if number < 20 else f"stack-general\n  stacks: [s{number % 20}]"
        frontmatter = f"---\nname: f{number}\ndescription: About thing {number}\nmetadata:\n  scope: {scope}\n"
        body = f"---\n\nThing {number} works like this.\n"
        names = ", ".join(f"p{p}" for p in holders)
        copies = {config / "memory": f"  projects: [{names}]\n"}
        copies |= {config / f"projects/p{p}/memory": f"  global_ref: f{number}\n" for p in holders}
        for store, extra_field in copies.items():
            store.mkdir(parents=True, exist_ok=True)
            (store / f"f{number}.md").write_text(frontmatter + extra_field + body)
            with (store / "MEMORY.md").open("a") as index:
                index.write(f"- [f{number}](f{number}.md) — About thing {number}\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        homes = {projects: Path(folder, str(projects)) for projects in (0, 50, 500)}
        for projects, home in homes.items():
            home.mkdir()
            create_stores(home / ".claude", projects)
        for command in ("tokens", "network"):
            seconds: dict[int, list[float]] = {projects: [] for projects in homes}
            # Fifty projects take less time than start-up, so the sizes alternate for many rounds to lower noise.
            for _ in range(ROUNDS):
                for projects, home in homes.items():
                    elapsed, result = quickest([command], home, scratch_environment(str(home)), runs=1)
                    if len(result.get("nodes", result.get("projects"))) != projects:
                        raise SystemExit(f"{command} did not see {projects} projects.")
                    seconds[projects].append(elapsed)
            start, small, large = map(min, seconds.values())
            print(json.dumps({"command": command, "ratio": round((large - start) / (small - start), 1)}))


if __name__ == "__main__":
    main()
