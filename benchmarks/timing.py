"""What the scaling benchmarks share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def scratch_environment(home: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": home, "DREAMCHECK_HOME": str(Path(home, "data"))}


def quickest(arguments: list[str], folder: Path, env: dict[str, str], runs: int = 5) -> tuple[float, dict]:
    """The seconds that the quickest of some runs of a command took, and its result."""
    command, times = [sys.executable, "-m", "dreamcheck", *arguments, "--json"], []
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
        times.append(time.perf_counter() - start)
    return min(times), json.loads(done.stdout)
