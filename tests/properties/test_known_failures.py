"""Ways in which memory tools are known to fail, where no test of one feature covers them."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.hooks import warm
from support.sandbox import age, project, snapshot, write

from dreamcheck.clients.claude.locations import slug

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_an_old_preference_that_cites_no_code_survives_every_pass(shop):
    shop.configure("[prune]\nfacts = 1\n[budget]\nindex = 1\n")
    path = age(shop.fact("short", "Keep replies short.", type="feedback"), 900)
    before = path.read_bytes()
    for command in (["dream", "--yes"], ["check", "--fix", "--yes"], ["consolidate", "scan"], ["gc", "--apply"]):
        shop.run(*command)
        for found in shop.proposals():
            shop.run("review", "accept", found["id"])
    assert (path.read_bytes(), "(short.md)" in shop.index.read_text("utf-8")) == (before, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_bad_lines_in_the_log_of_dreams_are_said_and_keep_their_bytes(shop, encoding):
    text = '{"project": "café"}\r\n[]\r\n{"project": "cut'
    path = write(shop.memory / ".consolidation-log.jsonl", text.encode(encoding))
    shop.say("Never push to main.")
    cycle = shop.json("dream", "--yes")["cycle_id"]
    assert path.read_bytes().startswith(f"{text}\r\n".encode(encoding))
    log = shop.json("log")
    assert (cycle in str(log), sum("is not a cycle record" in notice for notice in log["notices"])) == (True, 2)


def test_what_hides_behind_an_import_or_a_rule_is_counted(shop):
    names = ("docs/big.md", ".claude/rules/big.md", "CLAUDE.local.md")
    shop.write({"CLAUDE.md": "@docs/big.md"} | dict.fromkeys(names, "word " * 24_000))
    tokens = {item["path"]: item["tokens"] for item in shop.json("status")["always_loaded"]}
    assert [tokens[str(shop.root / name)] for name in names] == [30_000] * 3


@pytest.mark.parametrize(
    "other", ["The nightly export job does retry 5 times.", "The nightly export job does not retry 3 times."]
)
def test_facts_that_differ_in_a_number_or_a_not_are_no_duplicates(shop, other):
    shop.fact("a", "The nightly export job does retry 3 times.")
    shop.fact("b", other)
    before = snapshot(shop.memory)
    shop.json("dream", "--yes")
    shop.json("consolidate", "scan")
    for found in shop.proposals():
        assert found["kind"] != "duplicate"
        if found["kind"] == "merge":
            assert shop.run("consolidate", "apply", found["id"]).status
    assert snapshot(shop.memory) == before


def test_a_finding_that_three_sessions_see_at_once_is_one(shop):
    shop.fact("app", "It starts in `src/app.py`.")
    shop.move("src/app.py", "src/main.py")
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda command: shop.spawn(*command), [["check", "--fix"], ["check", "--fix"], ["dream"]]))
    assert [run.status for run in runs] == [1, 1, 0], runs
    assert [found["kind"] for found in shop.proposals()] == ["stale_path"]


@linux_only
def test_a_project_at_a_path_of_320_characters(home):
    box = project(home / ("a" * 160) / ("b" * 160))
    box.sessions = box.config / "projects" / slug(box.root)
    box.say("Never push to main.")
    box.json("dream", "--yes")
    assert (box.sessions / "memory/never-push-main.md").exists()


def test_two_chinese_names_of_one_length_share_a_store_and_lose_nothing(home):
    one, other = project(home / "商店", {"a.py": "a = 1\n"}), project(home / "网站", {"a.py": "b = 2\n"})
    for box in (one, other):
        box.say("Look around")
    one.fact("a", "It starts in `a.py`.")
    other.move("a.py", "b.py")
    before = snapshot(one.memory)
    assert "商店" in str(other.json("dream", "--yes")["notices"])
    assert snapshot(one.memory) == before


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


@linux_only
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
