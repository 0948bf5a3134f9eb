#!/usr/bin/env python3
"""What a hook costs when nothing has changed, as a ratio to `python -c "import json, sqlite3"`.

The hook runs as the client runs it: the plugin's command, through a shell. The two take turns, and each
figure is the ratio of their medians. The stores are those of `check_scaling.py`.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from check_scaling import fill, make_repo

PLUGIN = Path(__file__).resolve().parents[1]
RUNS = 40


def payloads(root: Path, store: Path) -> dict[str, dict]:
    def used(tool: str, event: str = "PostToolUse", **given: str) -> dict:
        return {"hook_event_name": event, "tool_name": tool, "tool_input": given, "error": "Exit code 2"}

    return {
        "session start": {"hook_event_name": "SessionStart", "source": "startup"},
        "read code": used("Read", file_path=str(root / "src/part1.py")),
        "read a stale fact": used("Read", file_path=str(store / "f0.md")),
        "edit": used("Edit", file_path=str(root / "src/part1.py"), old_string="LIMIT_1"),
        "before a command": used("Bash", "PreToolUse", command="git status && make test"),
        "failed command": used("Bash", "PostToolUseFailure", command="make test"),
    }


def measure(facts: int, home: str) -> dict[str, float]:
    root, data = Path(home, "repo"), Path(home, "data")
    env = {"PATH": os.environ["PATH"], "HOME": home, "DREAMCHECK_HOME": str(data), "CLAUDE_PLUGIN_ROOT": str(PLUGIN)}
    hook = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    baseline = [PLUGIN / ".venv/bin/python", "-c", "import json, sqlite3"]

    def run(command: list, payload: dict) -> tuple[float, bytes]:
        given = json.dumps(payload | {"cwd": str(root), "session_id": str(time.time_ns())}).encode()
        start = time.perf_counter()
        done = subprocess.run(command, input=given, cwd=root, env=env, capture_output=True, check=True)
        return time.perf_counter() - start, done.stdout

    make_repo(root, env)
    store = Path(json.loads(run([PLUGIN / "bin/dreamcheck", "status", "--json"], {})[1])["memory_dir"])
    fill(store, facts)
    events = payloads(root, store)
    ratios = {}
    for _ in range(2):
        run(["sh", "-c", hook], events["session start"])
        while list(data.glob("cache/*.job")):
            time.sleep(0.2)
    if b"out of date" not in run(["sh", "-c", hook], events["read a stale fact"])[1]:
        raise SystemExit("The hook gave no warning for a stale fact, so its time would mean nothing.")
    for name, payload in events.items():
        pairs = [(run(["sh", "-c", hook], payload)[0], run(baseline, payload)[0]) for _ in range(RUNS)]
        ours, bare = map(statistics.median, zip(*pairs, strict=True))
        ratios[name] = round(ours / bare, 2)
    return ratios


def main() -> None:
    for facts in (500, 5000):
        with tempfile.TemporaryDirectory() as home:
            print(json.dumps({"facts": facts, "ratios": measure(facts, home)}), flush=True)


if __name__ == "__main__":
    main()
