#!/usr/bin/env python3
"""How the time of `dreamcheck check` grows from 500 facts to 5,000, with start-up subtracted.

Each fact names a file, a function and a constant of its own, and one in twenty has gone stale. The repo is
the same for both sizes. Times are the best of five runs, so the system's file cache is warm.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from timing import quickest, scratch_environment

MODULES, PER_MODULE = 500, 10


def make_repo(root: Path, env: dict[str, str]) -> None:
    def git(*args: str) -> None:
        subprocess.run(
            ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", *args],
            cwd=root,
            env=env,
            check=True,
        )

    (root / "src").mkdir(parents=True)
    for module in range(MODULES):
        numbers = range(module, MODULES * PER_MODULE, MODULES)
        (root / f"src/part{module}.py").write_text(
            "".join(f"LIMIT_{n} = {n}\n\n\ndef job_{n}():\n    return LIMIT_{n}\n" for n in numbers)
        )
    git("init", "-q", "-b", "main")
    git("add", "-A")
    git("commit", "-qm", "Start")
    for module in range(0, MODULES, 20):
        git("mv", f"src/part{module}.py", f"src/moved{module}.py")
        git("commit", "-qm", f"Move part {module}")


def fill(store: Path, facts: int) -> None:
    store.mkdir(parents=True, exist_ok=True)
    for n in range(facts):
        header = f"---\nname: f{n}\ndescription: Before changing job {n}\nmetadata:\n  type: project\n---\n\n"
        (store / f"f{n}.md").write_text(
            f"{header}`job_{n}()` in `src/part{n % MODULES}.py` does it. `LIMIT_{n}` is {n}.\n"
        )
    (store / "MEMORY.md").write_text("".join(f"- [F{n}](f{n}.md) — Before changing job {n}\n" for n in range(facts)))


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        root, env = Path(home, "repo"), scratch_environment(home)
        make_repo(root, env)

        store, seconds = Path(quickest(["status"], root, env, 1)[1]["memory_dir"]), {}
        for facts in (0, 500, 5000):
            fill(store, facts)
            seconds[facts], result = quickest(["check"], root, env)
            stale = sum(finding["kind"] == "stale_path" for finding in result["findings"])
            print(f"{facts} facts: {seconds[facts]:.2f} s, {result['claims']} claims, {stale} stale")
    print(json.dumps({"ratio": round((seconds[5000] - seconds[0]) / (seconds[500] - seconds[0]), 1)}))


if __name__ == "__main__":
    main()
