"""A dream from start to end, without a model."""

import json
import os
import sqlite3
from contextlib import closing

from support.dreams import actions, begin
from support.platforms import any_bytes_in_names
from support.sandbox import project, snapshot, write


def test_a_whole_dream_a_second_run_and_undo(shop):
    fact = shop.fact("billing", "Invoices go out from `src/billing.py`.", description="Before editing src/billing.py")
    os.utime(fact, (1_700_000_000, 1_700_000_000))
    shop.fact("short", "Keep replies short.", type="feedback")
    head = shop.move("src/billing.py", "src/pay.py")
    shop.say("Use pnpm, not npm.")
    before = snapshot(shop.memory)

    record = shop.json("dream", "--yes")
    assert actions(record) == [("corrected", "billing"), ("added", "use-pnpm-not-npm")]
    assert record["marker"]["commit"] == head
    assert record["verification"] | {"confirmed": 1, "corrected": 1, "unverifiable": 0} == record["verification"]
    assert record["budget"]["recall_facts"] == {"before": 2, "after": 3}
    assert fact.read_bytes() == before["billing.md"][0].replace(b"src/billing.py", b"src/pay.py")
    assert fact.stat().st_mtime == 1_700_000_000
    assert shop.findings() == []

    after = {path: path.read_bytes() for path in shop.memory.iterdir()}
    again = shop.json("dream", "--yes")
    assert (again["entries"], again["proposed"], again["pending"]) == ([], [], 0)
    assert {path: path.read_bytes() for path in shop.memory.iterdir()} == after

    assert len(shop.json("undo")["undone"]) == 2
    assert snapshot(shop.memory) == before
    assert shop.json("dream", "--yes")["entries"] == []


def test_without_yes_it_only_queues(shop):
    shop.say("Use pnpm, not npm.")
    assert len(shop.json("dream")["proposed"]) == 1
    assert shop.facts() == []
    assert shop.json("dream")["proposed"] == []
    assert shop.json("status")["pending"] == 1


def test_a_dry_run_leaves_no_trace(shop, home):
    shop.say("Use pnpm, not npm.")
    for _ in ("with no database", "with one"):
        before = snapshot(home)
        record = shop.json("dream", "--dry-run", "--yes")
        assert (len(record["proposed"]), record["dry_run"]) == (1, True)
        assert snapshot(home) == before
        assert not shop.memory.exists()
        shop.json("extract")


def test_yes_takes_only_what_is_safe(shop):
    shop.fact("tabs", "Indent with tabs.", type="feedback")
    shop.fact("app", "The server is in `src/app.py`.")
    shop.fact("orphan", "Alone.", indexed=False)
    shop.append(shop.index, "- [Gone](gone.md)\n")
    shop.commit("Drop", {"src/app.py": None, "CLAUDE.md": "See `src/billing.py`.\n"})
    shop.move("src/billing.py", "src/pay.py")
    shop.say("Indent with spaces.")
    shop.say("Never push to main.", origin=None, promptSource="sdk")
    assert actions(shop.json("dream", "--yes")) == [("reconciled", "orphan")]
    assert sorted(p["kind"] for p in shop.proposals()) == [
        "broken_index",
        "correction",
        "new_fact",
        "stale_path",
        "stale_path",
    ]
    assert shop.git("status", "--porcelain") == ""


def test_a_marker_that_a_rebase_removed(shop):
    shop.commit("Work")
    shop.json("dream")
    shop.git("commit", "-q", "--amend", "--allow-empty", "-m", "Work, reworded")
    record = shop.json("dream")
    assert "on no branch any more" in record["notices"][0]
    assert record["scope"]["git_range"].startswith("since ")


def test_a_commit_is_gathered_once_across_branches(shop):
    shop.git("checkout", "-q", "-b", "feature")
    shop.commit("Work")
    counts = []
    for branch in ("feature", "main", "feature"):
        shop.git("checkout", "-q", branch)
        counts.append(shop.json("dream")["scope"]["git_commits"])
    assert counts == [2, 0, 0]


def test_the_marker_keeps_other_keys_and_its_form(shop):
    path = write(shop.memory / ".consolidation-state.json", '{"stacks": ["python"]}\r\n'.encode("utf-16"))
    shop.json("dream")
    text = path.read_bytes().decode("utf-16")
    assert json.loads(text)["stacks"] == ["python"]
    assert text.endswith("\r\n}\r\n")


def test_a_damaged_marker_is_set_aside(shop):
    write(shop.memory / ".consolidation-state.json", '{"commit": ')
    assert "not a JSON object" in shop.json("dream")["notices"][0]
    assert (shop.memory / ".consolidation-state.json.unreadable").read_text() == '{"commit": '


def test_a_weak_proposal_expires_and_a_strong_one_waits(shop):
    shop.say("Never push to main.")
    task = shop.run("dream", "begin").json["tasks"][0]["id"]
    answers = {"answers": [{"task": task, "answer": {"facts": [{"text": "The bank is slow.", "type": "project"}]}}]}
    shop.run("dream", "submit", write(shop.data / "answers.json", json.dumps(answers)))
    assert shop.json("dream", "finish")["pending"] == 2
    with closing(sqlite3.connect(shop.data / "state.db")) as db, db:
        db.execute("UPDATE proposals SET data = json_set(data, '$.since', '2001-01-01')")
    shop.json("dream")
    assert [p["name"] for p in shop.proposals()] == ["never-push-main"]


def test_a_commit_made_while_a_dream_is_open_is_not_lost(shop):
    shop.run("dream", "begin")
    shop.commit("Meanwhile")
    shop.json("dream", "finish")
    assert shop.json("dream")["scope"]["git_commits"] == 1


@any_bytes_in_names
def test_a_file_name_that_is_not_text_is_skipped(shop):
    write(shop.memory / os.fsdecode(b"caf\xe9.md"), "Text.")
    assert "not valid UTF-8" in shop.json("dream")["notices"][0]


def test_the_dashboard_counts_the_findings_that_check_reports(shop):
    shop.fact("app", "It starts in `src/app.py`.")
    shop.move("src/app.py", "src/main.py")
    assert shop.json("dream")["health"]["findings"] == {"stale_path": 1}
    shop.json("review", "acknowledge", shop.proposals()[0]["id"])
    assert (shop.findings(), shop.json("dream")["health"]["findings"]) == ([], {})


@any_bytes_in_names
def test_a_dream_in_a_folder_whose_name_is_not_utf_8(home):
    box = project(home / os.fsdecode(b"caf\xe9"), {"src/old.py": "A = 1\n", "CLAUDE.md": "Start at `src/old.py`.\n"})
    box.move("src/old.py", "src/new.py")
    box.say("Never push to main.")
    begin(box)
    box.json("review", "accept", *(proposal["id"] for proposal in box.proposals()))
    assert [action for action, _ in sorted(actions(box.json("dream", "finish")))] == ["added", "corrected"]
    assert (box.root / "CLAUDE.md").read_text() == "Start at `src/new.py`.\n"
    assert box.json("log")["notices"] == []
    box.json("undo")
    assert (box.root / "CLAUDE.md").read_text() == "Start at `src/old.py`.\n"
