#!/usr/bin/env python3
"""What hooks deliver and cost while an agent edits and commits, with 100 facts about a real repository.

    benchmarks/working_session.py CLONE [--pause SECONDS] [--seed NUMBER] [--verbose]

The clone is only read, and the facts are those of `check_incremental.py`. A session starts with no cache, has ten
rounds of seven events, and ends. Each round edits a file that a fact names, and then sends a prompt about that fact.
Every second round commits. Two rounds also rename a function that another fact names, and in one the agent saves a
fact. With the default pause, all settings are the defaults. It needs Linux, to collect the CPU time of the workers.
"""

import argparse
import ctypes
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from check_incremental import append, fill, git, timed
from timing import scratch_environment

PLUGIN = Path(__file__).resolve().parents[1]
HOOK = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
LAUNCHER, BASELINE = str(PLUGIN / "bin/dreamcheck"), [PLUGIN / ".venv/bin/python", "-c", "import json, sqlite3"]
ROUNDS, RENAMING_ROUNDS, SAVING_ROUND = 10, (2, 7), 5
PR_SET_CHILD_SUBREAPER = 36


class Subject(NamedTuple):
    """A fact that is true at the start, with the file and the two functions that it names."""

    note: Path
    source: Path
    first: str
    second: str


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Session:
    """Sends events as a client does, and keeps what each cost."""

    def __init__(self, root: Path, env: dict[str, str], pause: float, is_verbose: bool) -> None:
        self.root, self.env, self.pause, self.is_verbose = root, env, pause, is_verbose
        self.hooks: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.baselines: list[tuple[float, float]] = []
        self.background: Counter[str] = Counter()

    def _run(self, command: list, given: bytes) -> tuple[tuple[float, float], str]:
        start, used = time.perf_counter(), children_cpu()
        done = subprocess.run(command, input=given, cwd=self.root, env=self.env, capture_output=True, check=True)
        return (time.perf_counter() - start, children_cpu() - used), done.stdout.decode()

    def send(self, kind: str, event: str, **fields: object) -> str:
        """Returns the hook's answer, once any worker has ended. So no two requests share a check."""
        given = json.dumps({"hook_event_name": event, "session_id": "s", "cwd": str(self.root), **fields}).encode()
        time.sleep(self.pause)
        self.baselines.append(self._run(BASELINE, given)[0])
        times, answer = self._run(["sh", "-c", HOOK], given)
        self.hooks[kind].append(times)
        if answer and self.is_verbose:
            print(f"{kind}: {answer}", end="", flush=True)
        used = children_cpu()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        self.background[kind] += children_cpu() - used
        return answer

    def tool(self, kind: str, event: str, name: str, **given: object) -> str:
        return self.send(kind, event, tool_name=name, tool_input=given, error="Exit code 2")


def subjects(store: Path, root: Path, findings: list[dict], seed: int) -> list[Subject]:
    """Returns the facts that have no finding, one for each file, in a random order."""
    by_source = {}
    for note in sorted(set(store.glob("f*.md")) - {Path(finding["file"]) for finding in findings}):
        [(first, path, second)] = re.findall(r"`(\S+)\(\)` in `(.+?)` has to run before `(\S+)\(\)`", note.read_text())
        if (root / path).exists():
            by_source[path] = Subject(note, root / path, first, second)
    return random.Random(seed).sample(list(by_source.values()), len(by_source))


def work(session: Session, facts: list[Subject]) -> Counter[str]:
    """Plays the session, and counts what the agent was told."""
    told: Counter[str] = Counter()
    session.send("first start", "SessionStart", source="startup")
    for number, fact in enumerate(facts[:ROUNDS]):
        source, other = str(fact.source), facts[ROUNDS + number]
        session.tool("read code", "PostToolUse", "Read", file_path=source)
        session.tool("before an edit", "PreToolUse", "Edit", file_path=source)
        append(fact.source, "\n// Reviewed.\n")
        append(other.source, "\n// Reviewed.\n")
        if number in RENAMING_ROUNDS:
            old = other.first.rpartition(".")[2]
            other.source.write_text(re.sub(rf"\b{old}\b", f"{old}Again", other.source.read_text()))
        session.tool("after an edit", "PostToolUse", "Edit", file_path=source, old_string="}")
        if number == SAVING_ROUND:
            (fact.note.parent / "saved.md").write_text(f"Review `{fact.source.name}` after each release.\n")
        command = 'git commit -am "Review"' if number % 2 else "go test ./..."
        session.tool("before a command", "PreToolUse", "Bash", command=command)
        if number % 2:
            git(session.root, "commit", "-qam", "Review")
            session.send("prompt", "UserPromptSubmit", prompt="thanks, now update the changelog for this")
        else:
            session.tool("failed command", "PostToolUseFailure", "Bash", command=command)
        prompt = f"can {fact.second} run before {fact.first} in {fact.source.relative_to(session.root)}?"
        told["facts"] += str(fact.note) in session.send("prompt", "UserPromptSubmit", prompt=prompt)
        answer = session.tool("read a fact", "PostToolUse", "Read", file_path=str(other.note))
        if re.search(rf"{other.note.name}\S* (is|may be) out of date", answer):
            told["warnings" if number in RENAMING_ROUNDS else "false alarms"] += 1
    session.send("end", "SessionEnd")
    return told


def measure(clone: Path, home: Path, pause: float, seed: int, is_verbose: bool) -> None:
    root, env = home / "repo", scratch_environment(str(home)) | {"CLAUDE_PLUGIN_ROOT": str(PLUGIN)}
    git(home, "clone", "-q", "--shared", str(clone), str(root))
    store = Path(timed([LAUNCHER, "status"], root, env)[2]["memory_dir"])
    fill(store, root)
    (home / "data").mkdir(exist_ok=True)
    if 7 * pause < 60:  # The prompts come faster than anyone types them.
        (home / "data/config.toml").write_text("[hooks]\nprompt_cooldown = 0\n")
    checks = []
    for _ in range(3):
        checks.append(timed([LAUNCHER, "check"], root, env))
        shutil.rmtree(home / "data/cache")
    cold = statistics.median(cpu for _, cpu, _ in checks)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    session = Session(root, env, pause, is_verbose)
    told = work(session, subjects(store, root, checks[0][2]["findings"], seed))
    print(f"{told['facts']} of {ROUNDS} matching prompts got their fact")
    print(f"{told['warnings']} of {len(RENAMING_ROUNDS)} broken facts were doubted, and {told['false alarms']} others")
    print(f"{'hook':18} count   CPU: median, most   clock: median, most   background, in cold checks")
    bare_clock, bare_cpu = map(statistics.median, zip(*session.baselines, strict=True))
    for kind, times in session.hooks.items():
        clock, cpu = [c / bare_clock for c, _ in times], [c / bare_cpu for _, c in times]
        ratios = "".join(f"{statistics.median(column):14.1f} {max(column):5.1f}  " for column in (cpu, clock))
        print(f"{kind:18} {len(times):5} {ratios} {session.background[kind] / cold:.2f}")
    print(f"all background work is {session.background.total() / cold:.2f} cold checks of {cold:.1f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--pause", type=float, default=9, help="seconds between events, since checks are spaced out")
    parser.add_argument("--seed", type=int, default=1, help="chooses the facts that the session touches")
    parser.add_argument("--verbose", action="store_true", help="print what each hook answers")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        measure(arguments.clone.resolve(), Path(home).resolve(), arguments.pause, arguments.seed, arguments.verbose)


if __name__ == "__main__":
    main()
