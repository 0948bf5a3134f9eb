"""Writing a change whole or not at all, under kills, races and storage errors."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from support.sandbox import snapshot, write

from dreamcheck import fs

# Dies without any clean-up at the nth call that changes a file or ends a step of the journal.
KILL = """
import os
from dreamcheck import fs
from dreamcheck.changes import journal
calls = [0]
def deadly(function):
    def wrapper(*args, **options):
        result = function(*args, **options)
        calls[0] += 1
        if calls[0] == {n}:
            os._exit(9)
        return result
    return wrapper
fs.stage, fs.publish = deadly(fs.stage), deadly(fs.publish)
journal.start, journal.set_status = deadly(journal.start), deadly(journal.set_status)
"""

# Root ignores permissions unless it gives up that power.
UNPRIVILEGED = """
import ctypes, os
if os.geteuid() == 0:
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
"""


@pytest.mark.parametrize("command", [["remember", "Indent with spaces."], ["undo"]])
def test_a_kill_at_any_step_leaves_a_change_whole_or_absent(shop, command):
    shop.fact("tabs", "Indent with tabs.", type="feedback")
    if command == ["undo"]:
        shop.json("remember", "Indent with spaces.")
    before = snapshot(shop.memory)
    for n in count(1):
        if shop.spawn(*command, prelude=KILL.format(n=n)).status == 0:
            break
        assert "interrupted" in shop.json("status")["notices"][0]
        assert snapshot(shop.memory) == before
    assert n > 7
    assert shop.facts() == (["tabs"] if command == ["undo"] else ["indent-with-spaces"])


def test_recovery_keeps_what_the_client_wrote_after_the_kill(shop):
    shop.fact("port", "It is 8080.")
    assert shop.spawn("remember", "Keep replies short.", prelude=KILL.format(n=5)).status == 9
    assert "short" in shop.index.read_text()
    shop.fact("theirs", "Text.")
    assert shop.findings() == []
    assert shop.facts() == ["port", "theirs"]


def test_a_killed_dream_resumes(shop):
    shop.say("Use pnpm, not npm. Never push to main.")
    assert shop.spawn("dream", "--yes", prelude=KILL.format(n=9)).status == 9
    assert len(shop.json("dream", "--yes")["entries"]) == len(shop.facts()) == 2


def test_an_outside_write_during_ours_is_kept(shop, monkeypatch):
    shop.fact("port", "It is 8080.")
    publish, raced = fs.publish, []

    def racing(path, remove=False):
        if not raced:
            raced.append(shop.fact("theirs", "Text."))
        publish(path, remove)

    monkeypatch.setattr(fs, "publish", racing)
    shop.json("remember", "Keep replies short.")
    assert len(shop.index.read_text().splitlines()) == 3
    assert shop.findings() == []


def test_many_writers_at_once_lose_nothing(shop):
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda n: shop.spawn("remember", f"Worker {n} is slow."), range(6)))
    assert [run.status for run in runs] == [0] * 6, runs
    assert len(shop.facts()) == 6
    assert shop.findings() == []


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux capabilities")
def test_a_read_only_store_is_an_error_and_stays_unchanged(shop):
    shop.fact("port", "It is 8080.")
    shop.say("Never push to main.")
    before = snapshot(shop.memory)
    shop.memory.chmod(0o555)
    for command in (["remember", "Keep replies short."], ["forget", "port"], ["dream", "--yes"]):
        done = shop.spawn(*command, prelude=UNPRIVILEGED)
        assert (done.status, done.err.count("\n")) == (2, 1)
        assert str(shop.memory) in done.err
        assert done.err.endswith("permission denied\n")
    assert snapshot(shop.memory) == before
    shop.memory.chmod(0o755)
    assert [entry["name"] for entry in shop.json("dream", "--yes")["entries"]] == ["never-push-main"]


def test_a_full_disk_is_an_error_and_changes_nothing(shop, monkeypatch):
    shop.fact("port", "It is 8080.")
    before, calls, fsync = snapshot(shop.memory), count(), os.fsync

    def filling(descriptor):
        if next(calls):
            raise OSError(28, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    assert shop.run("remember", "Keep replies short.").err == f"dreamcheck: {shop.index}: the disk is full\n"
    assert snapshot(shop.memory) == before
    assert shop.json("log")["changes"] == []


def test_links_and_modes_survive(shop, home):
    real = write(home / "dotfiles/index.md", "# Mine\n")
    real.chmod(0o640)
    shop.memory.mkdir(parents=True)
    shop.index.symlink_to(real)
    shop.json("remember", "Keep replies short.")
    assert shop.index.is_symlink()
    assert "short" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640


def test_recovery_never_erases_the_only_copy(shop):
    original = shop.fact("port", "It is 8080.").read_bytes()
    assert shop.spawn("forget", "port", prelude=KILL.format(n=6)).status == 9
    write(shop.memory / "port.md", "The client's new text.")
    shop.json("status")
    assert (shop.memory / ".archive/port.md").read_bytes() == original
