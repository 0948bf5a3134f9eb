#!/usr/bin/env python3
"""Measures when the prompt hook adds context, and its time as a ratio to `python -c "import json, sqlite3"`.

Each problem of `problems.txt` is one earlier session, or one fact. The other turns are paragraphs of
the running Python's own docstrings and comments. Tune on the even cases only; the odd ones are held out.
The hook runs as the client runs it: the plugin's command, through a shell.
"""

import argparse
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
PLUGIN = HERE.parents[1]
HALVES = {"even": slice(0, None, 2), "odd": slice(1, None, 2)}


def cases(name: str) -> list[str]:
    return [line for line in (HERE / name).read_text("utf-8").splitlines() if not line.startswith("#")]


PROBLEMS = [line.split(" | ") for line in cases("problems.txt")]


def filler(turns: int) -> Iterator[str]:
    """Yields short prompts and longer replies in turn. Lines stay in their order, so a text keeps to a subject."""
    files = sorted(
        path for path in Path(sysconfig.get_path("stdlib")).rglob("*.py") if "site-packages" not in path.parts
    )
    prose = re.compile(r"^[ #]*((?:[A-Za-z][\w.,'()-]* ){5,}\S+)$", re.M)
    lines = itertools.cycle([line for path in files for line in prose.findall(path.read_text("utf-8", "replace"))])
    chance = random.Random(0)
    for number in range(turns):
        yield " ".join(itertools.islice(lines, chance.choice((1, 2, 4, 8, 20) if number % 2 else (1, 1, 2, 3))))


def write_session(folder: Path, root: Path, name: str, texts: list[str]) -> None:
    rows = (
        {
            "type": "assistant" if number % 2 else "user",
            "uuid": f"{name}-{number}",
            "sessionId": name,
            "cwd": str(root),
            "timestamp": "2026-01-01T00:00:00.000Z",
            "message": {"content": text},
        }
        for number, text in enumerate(texts)
    )
    (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def fill(home: Path, turns: int | None) -> Path:
    """Writes the problems as sessions among this many other turns, or with None as facts."""
    root = home / "project"
    folder = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(root))
    for path in (root, folder / "memory", home / "data"):
        path.mkdir(parents=True)
    (home / "data/config.toml").write_text("[hooks]\nprompt_excerpts = true\n")
    for number, (problem, answer, _) in enumerate(PROBLEMS):
        if turns is None:
            (folder / f"memory/case{number:03}.md").write_text(f"{problem}.\n\n{answer}\n")
        else:
            write_session(folder, root, f"case{number:03}", [problem, answer])
    texts = list(filler(turns)) if turns else []
    for start in range(0, len(texts), 100):
        write_session(folder, root, f"other{start}", texts[start : start + 100])
    return root


def measure(home: Path, turns: int | None, half: slice) -> dict:
    root = fill(home, turns)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "DREAMCHECK_HOME": str(home / "data")}
    env["CLAUDE_PLUGIN_ROOT"] = str(PLUGIN)
    hook = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    ours, bare = [], []

    def run(command: list, **payload: str) -> tuple[float, str]:
        given = json.dumps(payload | {"cwd": str(root), "session_id": str(time.time_ns())})
        start = time.perf_counter()
        done = subprocess.run(command, input=given, cwd=root, env=env, capture_output=True, check=True, text=True)
        return time.perf_counter() - start, done.stdout

    def ask(prompt: str) -> str:
        seconds, answer = run(["sh", "-c", hook], hook_event_name="UserPromptSubmit", prompt=prompt)
        ours.append(seconds)
        bare.append(run([PLUGIN / ".venv/bin/python", "-c", "import json, sqlite3"])[0])
        return answer

    run([PLUGIN / "bin/dreamcheck", "sessions", "index"])
    for _ in range(2):
        run(["sh", "-c", hook], hook_event_name="SessionStart")
        while list(home.glob("data/cache/*.job")):
            time.sleep(0.2)
    returns = [(number, ask(prompt)) for number, (_, _, prompt) in list(enumerate(PROBLEMS))[half]]
    unrelated = [ask(prompt) for prompt in cases("unrelated.txt")[half]]
    return {
        "stored": "facts" if turns is None else f"{turns + 2 * len(PROBLEMS)} turns",
        "returns_found": f"{sum(f'case{number:03}' in answer for number, answer in returns)} of {len(returns)}",
        "returns_misled": sum(bool(answer) and f"case{number:03}" not in answer for number, answer in returns),
        "unrelated_spoken": f"{sum(map(bool, unrelated))} of {len(unrelated)}",
        "median_ratio": round(statistics.median(ours) / statistics.median(bare), 2),
        "ninth_decile_ratio": round(statistics.quantiles(ours, n=10)[-1] / statistics.median(bare), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="even")
    half = HALVES[parser.parse_args().half]
    for turns in (None, 0, 100_000):
        with tempfile.TemporaryDirectory() as home:
            print(json.dumps(measure(Path(home).resolve(), turns, half)), flush=True)


if __name__ == "__main__":
    main()
