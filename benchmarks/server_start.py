#!/usr/bin/env python3
"""What the MCP server takes to start, list its tools and exit, as a ratio to `python -c "import json, sqlite3"`.

The two take turns, and the figure is the ratio of their median CPU times.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile

from timing import scratch_environment

RUNS = 20
REQUESTS = "".join(f'{{"jsonrpc": "2.0", "id": 1, "method": "{method}"}}\n' for method in ("initialize", "tools/list"))


def run(home: str, *arguments: str) -> tuple[float, str]:
    before, env = resource.getrusage(resource.RUSAGE_CHILDREN), scratch_environment(home)
    output = subprocess.check_output([sys.executable, *arguments], input=REQUESTS, text=True, cwd=home, env=env)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def main() -> None:
    server, bare = ("-m", "dreamcheck", "mcp"), ("-c", "import json, sqlite3")
    with tempfile.TemporaryDirectory() as home:
        if "dream_begin" not in run(home, *server)[1]:
            raise SystemExit("The server listed no tools, so its time would mean nothing.")
        pairs = [(run(home, *server)[0], run(home, *bare)[0]) for _ in range(RUNS)]
    ours, baseline = map(statistics.median, zip(*pairs, strict=True))
    print(json.dumps({"ratio": round(ours / baseline, 1), "cpu_seconds": round(ours, 2)}))


if __name__ == "__main__":
    main()
