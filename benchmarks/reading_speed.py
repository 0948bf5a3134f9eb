#!/usr/bin/env python3
"""`extract` on a large transcript against a bare `json.loads` of each line, in CPU time with start-up subtracted.

With no argument the transcript is made up, in the proportions of real ones: most of its bytes are tool output.
Given a folder, it is that folder's `.jsonl` files, repeated with new ids up to the size.
"""

import itertools
import json
import random
import re
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from timing import quickest, scratch_environment

WORDS = "the cache is slow when we load a large file so check how it reads each row and then fix that test".split()


def made_up(root: Path) -> Iterator[str]:
    chance = random.Random(1)
    code = [f'    value_{n} = load("item {n}", limit={n})\n' for n in range(400)]

    def row(kind: str, content: object, **more: object) -> str:
        fields = {
            "parentUuid": f"{chance.getrandbits(128):x}",
            "isSidechain": False,
            "cwd": str(root),
            "sessionId": "s",
        }
        usage = {"input_tokens": 3, "cache_read_input_tokens": 40_000, "output_tokens": 200, "service_tier": "standard"}
        message = {"role": kind, "content": content} | ({"model": "m", "usage": usage} if kind == "assistant" else {})
        fields |= {
            "type": kind,
            "message": message,
            "uuid": f"{chance.getrandbits(128):x}",
            "timestamp": "2026-01-01T00:00:00.000Z",
        }
        return json.dumps(fields | more) + "\n"

    for n in itertools.count():
        if n % 15 == 0:
            yield row("user", " ".join(chance.choices(WORDS, k=25)), origin={"kind": "human"})
        if n % 2 == 0:
            yield row("assistant", [{"type": "text", "text": " ".join(chance.choices(WORDS, k=50))}])
        output = "".join(code[: min(400, int(chance.expovariate(1 / 100)))])
        yield row(
            "assistant",
            [{"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": f"make part{n % 90}"}}],
        )
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": output, "is_error": n % 40 == 0}
        yield row("user", [result], toolUseResult={"stdout": output, "stderr": ""})


def repeated(folder: Path, root: Path) -> Iterator[str]:
    yield json.dumps({"cwd": str(root)}) + "\n"
    for n in itertools.count():
        for path in sorted(folder.rglob("*.jsonl")):
            with path.open(encoding="utf-8", errors="replace") as file:
                yield from (re.sub(r'("uuid":\s*"|"toolu_)', rf"\g<1>{n}-", line.rstrip()) + "\n" for line in file)


def extract(root: Path, env: dict[str, str]) -> tuple[float, dict]:
    """Returns the CPU seconds that one `extract` took, and its result."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = quickest(["extract"], root, env, 1)[1]
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, result


def measure(size: int, runs: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        root, env = Path(home, "p").resolve(), scratch_environment(home)
        path = Path(home, ".claude/projects", re.sub("[^A-Za-z0-9]", "-", str(root)), "s.jsonl")
        for folder in (root, path.parent):
            folder.mkdir(parents=True)
        start_up, cold, bare = min(extract(root, env)[0] for _ in range(runs)), [], []
        with path.open("w", encoding="utf-8") as file:
            for line in repeated(Path(sys.argv[1]), root) if sys.argv[1:] else made_up(root):
                if (size := size - file.write(line)) < 0:
                    break
        for run in range(runs):
            env["DREAMCHECK_HOME"] = f"{home}/data{run}"
            seconds, result = extract(root, env)
            if not result["signals"]:
                raise SystemExit("Nothing was read.")
            cold.append(seconds - start_up)
            start = time.process_time()
            with path.open("rb") as lines:
                for data in lines:
                    try:  # noqa: SIM105 - `suppress` would slow the baseline down
                        json.loads(data)
                    except ValueError:
                        pass
            bare.append(time.process_time() - start)
        rerun = min(extract(root, env)[0] for _ in range(runs)) - start_up
        return {"cold": round(min(cold) / min(bare), 2), "rerun": round(rerun / min(bare), 2)}


def main() -> None:
    print(json.dumps(measure(100_000_000, 5)), flush=True)
    measure(1_000_000_000, 1)
    print(json.dumps({"peak_mb_at_1_gb": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024}))


if __name__ == "__main__":
    main()
