#!/usr/bin/env python3
"""Measures how many statements a commit sends back to a model, once all of them have a verdict.

    after_commit.py --work DIR [--commits 10] [--program dreamcheck]

DIR is the --work folder of score.py, with a model's verdicts in its homes. In each checkout, the code of each
of the latest commits is put back to what it was before, one commit at a time, and the notes are left as they are.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
from pathlib import Path


def git(repo: Path, *args: str, given: bytes = b"") -> subprocess.CompletedProcess:
    return subprocess.run(["git", "-C", repo, *args], input=given, capture_output=True, check=False)


def unjudged(repo: Path, notes: list[str], args: argparse.Namespace) -> tuple[int, int]:
    environment = {"PATH": os.environ["PATH"], "HOME": str(args.work / "homes" / repo.name), "LANG": "C.UTF-8"}
    command = [*shlex.split(args.program), "check", "--json", *notes]
    result = json.loads(subprocess.run(command, cwd=repo, env=environment, capture_output=True, check=False).stdout)
    return result["unjudged"], result["statements"]


def shares(repo: Path, notes: list[str], args: argparse.Namespace) -> list[float]:
    """Returns the share of statements that lose their verdict, for each commit that can be taken back alone."""
    before, found = unjudged(repo, notes, args)[0], []
    for commit in git(repo, "rev-list", "--no-merges", f"-{args.commits * 5}", "HEAD").stdout.decode().split():
        patch = git(repo, "diff", "--binary", f"{commit}^", commit, "--", ".", ":!*.md", ":!*.mdc").stdout
        if len(found) < args.commits and patch and git(repo, "apply", "-R", given=patch).returncode == 0:
            try:
                left, total = unjudged(repo, notes, args)
            finally:
                git(repo, "apply", given=patch).check_returncode()
            found.append(max(0, left - before) / total)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--commits", type=int, default=10)
    parser.add_argument("--program", default="dreamcheck")
    args = parser.parse_args()
    found = []
    for line in Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        repo = args.work / case["repo"].replace("/", "+")
        if (args.work / "homes" / repo.name).is_dir():
            found += shares(repo, [note["path"] for note in case["notes"]], args)
    summary = {"median": statistics.median(found), "mean": statistics.mean(found), "most": max(found)}
    summary["commits_over_5_percent"] = sum(share >= 0.05 for share in found) / len(found)
    print(json.dumps({"commits": len(found)} | {name: round(100 * share, 1) for name, share in summary.items()}))


if __name__ == "__main__":
    main()
