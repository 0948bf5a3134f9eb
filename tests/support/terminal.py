"""Runs the command line in a real terminal, 80 columns wide."""

import os
import select
import subprocess
import sys

import pytest

_PROMPT = b"[?]: "


def in_terminal(box, args, keys, env=None, status=0):
    """Types one line of `keys` at each prompt, and returns all that the terminal showed."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command, env = [sys.executable, "-m", "dreamcheck", *args], os.environ | {"COLUMNS": "80"} | (env or {})
    answers, output, answered = keys.splitlines(keepends=True), b"", 0
    with subprocess.Popen(command, cwd=box.root, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        while (ready := select.select([ours], [], [], 0.1)[0]) or process.poll() is None:
            output += os.read(ours, 65536) if ready else b""
            if output.count(_PROMPT) > answered:
                if answered == len(answers):
                    process.kill()
                    pytest.fail(f"It asked more questions than there are answers:\n{output.decode()}")
                os.write(ours, answers[answered].encode())
                answered += 1
    os.close(ours)
    os.close(theirs)
    assert process.returncode == status, output
    return output.decode()
