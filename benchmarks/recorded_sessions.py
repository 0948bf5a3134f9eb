"""What the benchmarks of real sessions share: a project with its transcripts, and a run of `extract` in it."""

import json
import os
import re
import subprocess
import time
from pathlib import Path


def git(repo: Path, *args: str, check: bool = True) -> bytes:
    return subprocess.run(["git", "-C", repo, *args], capture_output=True, check=check).stdout


def lay_out(source: Path, home: Path, code_commit: str, transcripts_commit: str, paths: list[str]) -> set[str]:
    """Writes the project and its transcripts, as if the sessions had taken place in it.

    Returns the ids of the rows that hold a tool's result.
    """
    home.mkdir(parents=True)
    project = home / "project"
    git(home, "clone", "-q", "--shared", "--no-checkout", str(source), "project")
    git(project, "checkout", "-q", "-B", "main", code_commit, check=False)
    git(project, "remote", "remove", "origin")
    folder = home / "claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project))
    folder.mkdir(parents=True)
    tool_results = set()
    for path in paths:
        lines, session = [], None
        for line in filter(None, git(source, "show", f"{transcripts_commit}:{path}").split(b"\n")):
            try:
                row = json.loads(line)
            except ValueError:
                lines.append(line)
                continue
            session = row.get("sessionId") or session
            if "cwd" in row:
                row["cwd"] = str(project)
            if row.get("type") == "user" and b'"tool_result"' in line:
                tool_results.add(row.get("uuid"))
            lines.append(json.dumps(row).encode())
        with (folder / f"{session}.jsonl").open("ab") as transcript:
            transcript.write(b"\n".join(lines) + b"\n")
    return tool_results


def extract(program: str, home: Path) -> tuple[float, dict]:
    """Returns the seconds that `extract` took in a project that was laid out, and its result."""
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "CLAUDE_CONFIG_DIR": str(home / "claude")}
    command, start = [program, "extract", "--json", "--limit", "100000"], time.monotonic()
    done = subprocess.run(command, cwd=home / "project", env=env, stdout=subprocess.PIPE, check=True)
    return time.monotonic() - start, json.loads(done.stdout)
