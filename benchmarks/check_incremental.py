#!/usr/bin/env python3
"""How much of a cold `dreamcheck check` is left after one change, with 100 facts about a real repository.

    benchmarks/check_incremental.py CLONE [--against PROGRAM] [--keep FOLDER]

The clone is only read. Each fact is drawn from the code of an earlier commit and bears its date, so some have gone
stale. A time is the median of five runs, on the clock and in CPU seconds with child processes. `--against` also times
another build of dreamcheck, cold.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import scratch_environment

FACTS, DATES, RUNS = 100, 20, 5
THIS_BUILD = [sys.executable, "-m", "dreamcheck"]
SOURCE = re.compile(r"(?!.*(?:test|vendor|example)).*\.(?:go|py|rs|ts|js|rb)")
FUNCTION = re.compile(r"^(?:export |pub |async )*(?:func|def|fn|function) (?:\(\w+ \*?(\w+)\) )?(\w{6,})", re.M)
CONSTANT = re.compile(r"^\s*(?:const )?([A-Za-z_]\w{7,}) += (\d+)$", re.M)
ASIDES = (
    "Run `make test` before a change here.",
    "This was settled in commit {commit}.",
    "It must not call `legacyRetry{number}()`, which is the client library's.",
    "The server answers with `ERR_UPSTREAM_{number}` when it is overloaded.",
    "Keep the change small, since reviewers read it line by line.",
)


def git(root: Path, *args: str) -> str:
    identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
    return subprocess.run(["git", *identity, *args], cwd=root, check=True, capture_output=True).stdout.decode()


def facts(root: Path, chance: random.Random) -> Iterator[tuple[str, str, str]]:
    """Yields the date, the file and the text of each fact. They are from the latest third of the history."""
    commits = git(root, "log", "--first-parent", "--format=%H %cI").splitlines()
    for number in range(FACTS):
        commit, date = commits[number % DATES * len(commits) // (3 * DATES)].split()
        files = list(filter(SOURCE.fullmatch, git(root, "ls-tree", "-r", "--name-only", commit).splitlines()))
        functions: list[tuple[str, str]] = []
        while len(functions) < 2:
            path = chance.choice(files)
            source = git(root, "show", f"{commit}:{path}")
            functions = FUNCTION.findall(source)
        first, second = (".".join(filter(None, names)) for names in chance.sample(functions, 2))
        sentences = [f"`{first}()` in `{path}` has to run before `{second}()`, or the second sees old data."]
        sentences += [f"`{name}` is {value}." for name, value in CONSTANT.findall(source)[:1]]
        sentences += [f"\n\n**Why:** the rest of `{Path(path).parent}/` relies on that order."]
        sentences += [chance.choice(ASIDES).format(commit=commit[:9], number=number)]
        yield date, path, " ".join(sentences)


def fill(store: Path, root: Path) -> list[Path]:
    """Writes the facts, and returns the files that they name and that still exist."""
    store.mkdir(parents=True)
    named, index = [], ""
    for number, (date, path, text) in enumerate(facts(root, random.Random(1))):
        cue = f"Order of calls in {Path(path).stem}, case {number}"
        header = f"name: f{number}\ndescription: {cue}\nmetadata:\n  type: project\n  modified: {date}"
        (store / f"f{number}.md").write_text(f"---\n{header}\n---\n\n{text}\n")
        index += f"- [F{number}](f{number}.md) — {cue}\n"
        named.append(root / path)
    (store / "MEMORY.md").write_text(index)
    return [path for path in named if path.exists()]


def timed(command: list[str], root: Path, env: dict[str, str]) -> tuple[float, float, dict]:
    """Returns a command's seconds on the clock and on the CPU, and its result."""
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([*command, "--json"], cwd=root, env=env, capture_output=True, check=False)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return time.perf_counter() - start, cpu, json.loads(done.stdout)


def append(path: Path, text: str) -> None:
    path.write_text(path.read_text() + text)


def measure(clone: Path, home: Path, against: str | None) -> None:
    root, env = home / "repo", scratch_environment(str(home)) | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    git(home, "clone", "-q", "--shared", str(clone), str(root))
    store = Path(timed([*THIS_BUILD, "status"], root, env)[2]["memory_dir"])
    named = fill(store, root)

    def drop_cache(_: int) -> None:
        shutil.rmtree(home / "data/cache", ignore_errors=True)

    def commit(run: int) -> None:
        append(named[RUNS + run], "\n")
        git(root, "commit", "-qam", "Edit a file")

    changes: dict[str, Callable[[int], object]] = {
        "cold": drop_cache,
        "no change": lambda _: None,
        "source edit": lambda run: append(named[run], "\n"),
        "note edit": lambda run: append(store / f"f{run}.md", f"\nSee also `{named[run].name}`.\n"),
        "commit": commit,
    }
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in changes}
    for run in range(RUNS):  # The kinds take turns, so that a busy machine slows them alike.
        if against:
            times.setdefault("other build", []).append(timed([against, "check"], root, env)[:2])
        for name, change in changes.items():
            change(run)
            clock, cpu, result = timed([*THIS_BUILD, "check"], root, env)
            times[name].append((clock, cpu))
    drop_cache(0)
    is_same = result == timed([*THIS_BUILD, "check"], root, env)[2]
    print(f"{result['notes']} notes, {result['claims']} claims, {len(result['findings'])} findings")
    print(f"warm and cold results are {'the same' if is_same else 'DIFFERENT'}")
    medians = {name: [statistics.median(column) for column in zip(*runs, strict=True)] for name, runs in times.items()}
    cold_clock, cold_cpu = medians["cold"]
    for name, (clock, cpu) in medians.items():
        print(f"{name:12} {clock:6.2f} s ({clock / cold_clock:.2f} of cold), CPU {cpu:6.2f} s ({cpu / cold_cpu:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--against", metavar="PROGRAM")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="an empty folder to work in, which is kept")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        measure(arguments.clone.resolve(), (arguments.keep or Path(home)).resolve(), arguments.against)


if __name__ == "__main__":
    main()
