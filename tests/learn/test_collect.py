import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from support.sandbox import SAMPLES, made_up_password, write


def signals(box, source="human"):
    return [s["text"] for s in box.json("extract", "--limit", 1000)["signals"] if s["source"] == source]


def candidates(box):
    return [candidate["text"] for candidate in box.json("extract")["candidates"]]


def load_samples(box, pattern="*"):
    for folder in SAMPLES.glob(pattern):
        shutil.copytree(folder, box.sessions, dirs_exist_ok=True)


def test_the_humans_words_in_every_form_and_nothing_else(shop):
    load_samples(shop, "04-*")
    assert sorted(signals(shop)) == [
        "Also, never push to main.",
        "And use Redis for it.",
        "Clean up.",
        "Count files in the background.",
        "One more thing.",
        "Run the slow job.",
        "See @src/app.py and this log:",
        "Think about caching.",
        "Wait for the build.",
        "We use pnpm, not npm.",
        "don't delete the Makefile",
        "src/app.py",
    ]


def test_older_rows(shop):
    load_samples(shop, "05-*")
    assert sorted(signals(shop)) == ["Also, never push to main.", "We use pnpm, not npm."]


def test_a_fork_counts_once_and_a_subagent_is_no_human(shop):
    load_samples(shop, "0[23]-*")
    assert sorted(signals(shop)) == [
        "From now on keep the port in an env var.",
        "Try another approach.",
        "Which port do we use? Ask a subagent.",
    ]


def test_what_the_samples_teach(shop):
    load_samples(shop)
    assert sorted(candidates(shop)) == [
        "Keep the port in an env var.",
        "Never push to main.",
        "Never use make test here. It is make check.",
        "We use pnpm, not npm.",
    ]
    assert (
        signals(shop, "error")[0]
        == "`make test` failed: make: *** No rule to make target 'test'. Stop.\nThen `make check` worked."
    )


@pytest.mark.parametrize(
    ("said", "learned", "type"),
    [
        ("Use pnpm, not npm", "Use pnpm, not npm.", "feedback"),
        ("Bitte nie direkt auf main pushen", "Bitte nie direkt auf main pushen.", "feedback"),
        (
            "The build was slow again and I got a coffee. " * 8 + "Always run the linter before you commit.",
            "Always run the linter before you commit.",
            "feedback",
        ),
        ("Don't use npm, use pnpm.", "Don't use npm, use pnpm.", "feedback"),
        ("Prefer composition over inheritance.", "Prefer composition over inheritance.", "feedback"),
        ("Never run migrations on prod. Unless I ask.", "Never run migrations on prod. Unless I ask.", "feedback"),
        ("Add a retry helper. And never push to main.", "Never push to main.", "feedback"),
        ("Keep replies short", "Keep replies short.", "feedback"),
        ("No, indent with spaces.", "Indent with spaces.", "feedback"),
        ("don’t add dependencies without asking", "don’t add dependencies without asking.", "feedback"),
        ("Going forward, please write commit messages in English.", "Write commit messages in English.", "feedback"),
        (
            "Never mock the database. It is too easy to get wrong.",
            "Never mock the database. It is too easy to get wrong.",
            "feedback",
        ),
        ("Remember: staging is rebuilt every night", "Staging is rebuilt every night.", "project"),
        ("I'm a data scientist, new to the frontend.", "I'm a data scientist, new to the frontend.", "user"),
    ],
)
def test_plain_preferences(shop, said, learned, type):
    turn = shop.say(said)
    [candidate] = shop.json("extract")["candidates"]
    assert (candidate["text"], candidate["type"], candidate["turn"]) == (learned, type, turn)
    assert candidate["quote"] in said


def test_what_only_sounds_like_a_preference(shop):
    for text in (
        "Renamed x because y",
        "always fails on my machine?",
        "never mind",
        "For this PR only. Never touch the lockfile.",
        "Always use yarn. Just kidding, use pnpm.",
        "Add a retry helper. Always log the attempt number.",
        "It always uses the wrong port.",
        "Never use that function",
        "Use foo instead of bar",
        "Don't run the tests for now",
        "I prefer the second option",
        "Should we always use pnpm?",
        "Look:\n```\nAlways use yarn.\n```",
        "> Always use yarn.\nIs that right?",
        "The old README says:\nAlways use yarn.",
        "ERROR always use yarn",
        "# Plan\n## Rules\nAlways use yarn.",
        '<pasted_content id="1">\nAlways use yarn.\n</pasted_content id="1">',
    ):
        shop.say(text)
    shop.say("Always use yarn.", isMeta=True)
    shop.say("Always use yarn.", isSidechain=True)
    shop.say("Always use yarn.", origin={"kind": "task-notification"})
    shop.row("assistant", [{"type": "text", "text": "Always use yarn."}])
    shop.call(
        "Bash", command="cat x", error="Exit code 1\nThe user doesn't want to proceed, the user said:\nAlways use yarn."
    )
    assert candidates(shop) == []


def test_a_session_that_repeats_what_is_known_teaches_nothing(shop):
    shop.write({"CLAUDE.md": "- Never push to main.\n"})
    path = shop.fact("pnpm", "Use pnpm, not npm.", type="feedback")
    shop.say("Never push to main. We use pnpm, not npm.")
    for _ in range(3):
        shop.call("Read", file_path=str(path))
    assert candidates(shop) == []
    assert shop.json("dream")["proposed"] == []


def test_a_convention_outranks_routine(shop):
    shop.say("we usually keep migrations small, because rollbacks hurt")
    shop.say("commit and push")
    shop.say("yes")
    assert signals(shop) == ["we usually keep migrations small, because rollbacks hurt", "commit and push"]


def test_a_fix_that_arrives_after_the_failure_was_read(shop):
    shop.call("Bash", command="pytest -q", error="Exit code 127\npytest: command not found")
    assert signals(shop, "error") == ["`pytest -q` failed: pytest: command not found"]
    shop.call("Bash", command="git status")
    shop.call("Bash", command="uv run pytest -q")
    assert signals(shop, "error") == ["`pytest -q` failed: pytest: command not found\nThen `uv run pytest -q` worked."]


def test_another_task_that_passes_is_no_fix(shop):
    shop.call("Bash", command="npm run lint", error="Exit code 1\nerror: unused import")
    shop.call("Bash", command="npm run test")
    shop.call("Edit", file_path="/w/a.ts")
    shop.call("Bash", command="npm run lint")
    assert signals(shop, "error") == ["`npm run lint` failed: error: unused import\nIt passed after edits to a.ts."]


def test_commit_bodies_without_their_trailers(shop):
    shop.commit("Retry twice\n\nThe bank drops one call in ten.\n\nSigned-off-by: Dev <dev@example.com>")
    assert signals(shop, "commit") == ["Retry twice\n\nThe bank drops one call in ten.", "Start"]


def test_signals_outlive_their_transcript_and_a_dream_without_a_model(shop):
    shop.say("the bank sandbox is down on Sundays")
    shop.say("Never push to main.")
    shop.json("dream")
    (shop.sessions / "s1.jsonl").unlink()
    assert signals(shop) == ["the bank sandbox is down on Sundays"]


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


def test_a_transcript_written_anew_is_read_from_its_start(shop):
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
