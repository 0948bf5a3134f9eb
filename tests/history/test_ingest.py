"""Transcripts are read once, in bounded memory, and kept redacted for a limited time."""

import json
import sqlite3
import time
import tracemalloc
from contextlib import closing

import pytest
from support.platforms import posix_only
from support.sandbox import made_up_password, write
from support.sessions import signals


def test_only_new_bytes_are_read_and_a_cut_line_waits(shop):
    path = shop.sessions / "s1.jsonl"
    shop.say("first thing")
    shop.append(path, "[]\n{not json\n")
    shop.say("second thing")
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    notices = " ".join(shop.json("extract")["notices"])
    assert "skipped 2 lines" in notices
    assert "cut short" in notices
    path.write_bytes(whole)
    assert shop.json("extract")["notices"] == []
    assert sorted(signals(shop)) == ["first thing", "second thing"]


def test_a_transcript_that_was_rewritten_is_read_from_its_start(shop):
    shop.say("first thing")
    signals(shop)
    (shop.sessions / "s1.jsonl").unlink()
    shop.say("a longer second thing, in a new file")
    assert len(signals(shop)) == 2


def test_odd_lines_do_not_stop_the_rest(shop):
    shop.configure("[limits]\ntranscript_line_bytes = 300000")
    shop.say("x" * 400_000)
    shop.append(shop.sessions / "s1.jsonl", '{"type": "user", "a": ' + "[" * 100_000 + "\n")
    shop.say("half an emoji \ud83d here", cost=float("nan"))
    result = shop.json("extract")
    assert [s["text"] for s in result["signals"] if s["source"] == "human"] == ["half an emoji ? here"]
    assert any("over 300,000 bytes" in notice for notice in result["notices"])


def test_a_transcript_is_never_held_whole(shop):
    shop.say("warm up")
    signals(shop)
    result = {"type": "tool_result", "tool_use_id": "t", "content": "x" * 100_000}
    write(
        shop.sessions / "big.jsonl",
        (json.dumps({"type": "user", "uuid": "u", "message": {"content": [result]}}) + "\n") * 400,
    )
    shop.say("the last word", session="big")
    tracemalloc.start()
    found = signals(shop)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "the last word" in found
    assert peak < (shop.sessions / "big.jsonl").stat().st_size / 4


def test_no_secret_reaches_anything_that_is_written_or_shown(shop):
    password = made_up_password()
    shop.say(f"Always use the staging database, its password is {password} there.")
    shop.row("assistant", [{"type": "text", "text": f"I set DB_PASSWORD={password}"}])
    shop.call("Bash", command=f"mysql -p{password} shop", error=f"Exit code 1\ncannot reach mysql://a:{password}@db")
    shop.commit(f"Set API_TOKEN={password}")
    commands = (
        ["extract"],
        ["dream", "begin"],
        ["dream", "--yes"],
        ["remember", f"The wifi password is {password}"],
        ["log"],
    )
    shown = "".join(str(shop.run(*command)) for command in commands)
    assert len(shop.facts()) == 2
    assert password not in shown
    assert password.encode() not in shop.stored_bytes()


def test_the_first_run_says_what_is_kept_and_how_to_stop_it(shop):
    shop.say("first thing")
    [notice] = shop.json("extract")["notices"]
    assert "180 days" in notice
    assert "enabled = false" in notice


@posix_only("permission bits")
def test_only_the_user_can_read_the_history(shop):
    shop.json("extract")
    assert (shop.data / "state.db").stat().st_mode & 0o077 == shop.data.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("how", ["user", "repo", "skip"])
def test_history_can_be_turned_off(shop, how):
    if how == "repo":
        shop.write({".dreamcheck.toml": "[history]\nenabled = false"})
    else:
        shop.configure("[history]\nenabled = false" if how == "user" else "[history]\nskip = ['~/shop']")
    shop.say("a private thing")
    assert signals(shop) == []
    assert b"private thing" not in shop.stored_bytes()


def test_history_ages_out_and_is_not_read_again(shop):
    shop.say("an old thing")
    signals(shop)
    with closing(sqlite3.connect(shop.data / "state.db")) as db, db:
        for table in ("turns", "signals"):
            db.execute(f"UPDATE {table} SET read_at = '2001-01-01'")
    assert signals(shop) == signals(shop) == []
    assert b"an old thing" not in shop.stored_bytes()


def test_history_is_read_again_after_a_dream_with_the_clock_a_year_ahead(shop, monkeypatch):
    shop.say("the bank sandbox is down on Sundays")
    signals(shop)
    now = time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + 366 * 86400)
        shop.json("dream")
    assert signals(shop) == ["the bank sandbox is down on Sundays"]
    assert [session["turns"] for session in shop.json("sessions", "list")["sessions"]] == [1]
