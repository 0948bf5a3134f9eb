"""The background work of hooks under many events, some of them killed."""

import os
import subprocess
import sys

import pytest
from support.hooks import warm
from support.sandbox import write

# Adopts whatever its hooks leave running, so it ends only when they all have.
STORM = """
import contextlib, ctypes, json, os, random, signal, sys, time
from dreamcheck.__main__ import main
import dreamcheck.hooks.entry
assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0
chance, sys.argv = random.Random(0), ["dreamcheck", "hook"]
events = ["SessionStart", "PreCompact", "SessionEnd", *["UserPromptSubmit", "PostToolUse", "PostToolUseFailure"] * 20]
for number in range(500):
    payload = {"hook_event_name": chance.choice(events), "session_id": str(number % 5), "cwd": os.getcwd(),
               "prompt": "How is the port set?", "error": "Exit code 2",
               "tool_name": "Bash", "tool_input": {"command": "make fw"}}
    reader, writer = os.pipe()
    os.write(writer, json.dumps(payload).encode())
    os.close(writer)
    if not (child := os.fork()):
        os.dup2(reader, 0)
        try:
            main()
        except SystemExit as end:
            os._exit(end.code or 0)
        os._exit(0)
    os.close(reader)
    if number % 5 == 0:
        time.sleep(chance.random() / 200)
        os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, -9)
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_500_hook_events_call_no_model_and_leave_no_process(shop, home):
    write(home / "bin/claude", f"#!/bin/sh\ntouch {home}/called\n").chmod(0o755)
    shop.configure('[backend]\nname = "claude"\n')
    shop.commit("Add", {"Makefile": "fw:\n"})
    shop.fact("fw", "`make fw` needs `BOARD=b2`.")
    shop.say("Never push to main.")
    warm(shop)
    env = os.environ | {"PATH": f"{home / 'bin'}:{os.environ['PATH']}"}
    done = subprocess.run([sys.executable, "-c", STORM], cwd=shop.root, env=env, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr, b"BOARD=b2" in done.stdout) == (0, b"", True)
    assert not (home / "called").exists()
    assert not (shop.data / "error.log").exists()
