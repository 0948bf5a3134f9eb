import json
import os
import sqlite3
from contextlib import closing

import pytest
from support.sandbox import made_up_password, snapshot, write


def actions(record):
    return [(entry["action"], entry["name"]) for entry in record["entries"]]


def make_heavy(box):
    for number in range(8):
        box.commit(f"Work {number}")


def test_the_whole_pass_a_second_run_and_undo(shop):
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


def test_a_wish_taken_back_in_the_same_pass(shop):
    shop.say("Indent with tabs.")
    shop.say("Indent with spaces.")
    record = shop.json("dream", "--yes")
    assert shop.facts() == ["indent-with-spaces"]
    assert ("skipped", "indent-with-tabs") in actions(record)


def test_an_old_session_does_not_overrule_a_newer_fact(shop):
    shop.json("remember", "Indent with spaces.")
    shop.say("Indent with tabs.", timestamp="2020-01-01T00:00:00Z")
    assert "is newer" in shop.json("dream")["entries"][0]["reason"]


def test_a_fix_leaves_a_namesake_alone(shop):
    shop.commit("Add", {"x.ts": "let a = 1\n", "x.ts.bak": "old\n"})
    fact = shop.fact("x", "Compare `./x.ts` with `./x.ts.bak`.")
    shop.move("x.ts", "y.ts")
    shop.json("dream", "--yes")
    assert fact.read_text().endswith("Compare `./y.ts` with `./x.ts.bak`.\n")


def test_a_repair_keeps_the_files_own_form(shop):
    fact = shop.fact("billing", "Café: see `src/billing.py`.")
    fact.write_bytes(original := fact.read_text().rstrip().replace("\n", "\r\n").encode("latin-1"))
    shop.move("src/billing.py", "src/pay.py")
    shop.json("dream", "--yes")
    assert fact.read_bytes() == original.replace(b"src/billing.py", b"src/pay.py")


def test_evidence_follows_a_rename(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.move("src/app.py", "src/main.py")
    shop.json("dream", "--yes")
    assert shop.json("why", "bank")["evidence"][0]["path"] == "src/main.py"


def test_a_secret_in_a_note_is_taken_out_on_accept(shop):
    password = made_up_password()
    fact = shop.fact("db", f"Ask ops@example.org; the password is {password} there.")
    shop.json("dream", "--yes")
    [proposal] = shop.proposals()
    assert password not in json.dumps(proposal)
    assert password.encode() not in (shop.data / "state.db").read_bytes()
    shop.json("review", "accept", proposal["id"])
    assert fact.read_text().endswith("Ask ops@example.org; the password is [REDACTED:password] there.\n")


def test_a_finding_that_heals_closes_its_proposal_and_one_that_returns_reopens_it(shop):
    shop.fact("billing", "See `src/billing.py`.")
    shop.move("src/billing.py", "src/pay.py")
    [first] = shop.json("dream")["proposed"]
    shop.move("src/pay.py", "src/billing.py")
    assert shop.json("dream")["pending"] == 0
    shop.move("src/billing.py", "src/pay.py")
    assert [p["id"] for p in shop.json("dream")["proposed"]] == [first["id"]]


def test_rigor_is_derived_and_an_override_is_recorded(shop):
    make_heavy(shop)
    assert shop.json("dream", "--rigor", "light", status=2)["error"]["kind"] == "usage"
    record = shop.json("dream", "--rigor", "light", "--reason", "only typos")
    assert (record["rigor"]["applied"], record["rigor"]["override_reason"]) == ("LIGHT", "only typos")
    stored = (shop.memory / ".consolidation-log.jsonl").read_text()
    assert "HEAVY" not in stored
    assert "PASS" not in stored
    drawn = shop.run("render", shop.memory / ".consolidation-log.jsonl").out
    assert "HEAVY · final · magnitude 9" in drawn
    assert "applied LIGHT · only typos" in drawn
    assert shop.run("log", record["cycle_id"][:4]).out == drawn


def test_heavy_lists_what_nothing_covers(shop):
    make_heavy(shop)
    shop.say("the bank sandbox is down on Sundays")
    shop.say("Never push to main.")
    record = shop.json("dream")
    assert record["uncovered_total"] == 10
    assert [item["text"] for item in record["uncovered"] if item["source"] == "human"] == [
        "the bank sandbox is down on Sundays"
    ]


def test_heavy_holds_a_write_over_budget_until_a_prune(shop):
    shop.configure("[budget]\nindex = 40")
    for name in ("one", "two"):
        shop.fact(name, f"Text {name}.", description="A cue that is long enough to take up some room")
    make_heavy(shop)
    shop.say("Never push to main.")
    assert shop.json("dream", "--yes")["entries"] == []
    prune, new = shop.proposals()
    assert "over its budget" in shop.json("review", "accept", new["id"], status=1)["error"]["message"]
    shop.json("review", "accept", prune["id"], new["id"])
    assert "never-push-main" in shop.facts()
    assert shop.json("status")["index"]["tokens"] <= 40


def test_prune_pressure_offers_the_weakest_and_never_a_preference(shop):
    shop.configure("[prune]\nfacts = 3")
    for age, (name, kind) in enumerate(
        (("short", "feedback"), ("read", "project"), ("cold", "project"), ("new", "project"))
    ):
        os.utime(shop.fact(name, f"Text {name}.", type=kind), (1e9 + age, 1e9 + age))
    shop.call("Read", file_path=str(shop.memory / "read.md"))
    assert shop.json("dream", "--yes")["rigor"]["prune_reason"] == "many-facts"
    [prune] = shop.proposals()
    shop.json("review", "accept", prune["id"])
    assert shop.facts() == ["read", "short"]


def test_keep_them_all_holds_until_ten_more(shop):
    for number in range(40):
        shop.fact(f"f{number}", f"Text {number}.")
    shop.json("review", "reject", shop.json("dream")["proposed"][0]["id"])
    assert json.loads((shop.memory / ".consolidation-state.json").read_text())["standing_justify"]["facts"] == 40
    for number in range(40, 49):
        shop.fact(f"f{number}", f"Text {number}.")
    assert shop.json("dream")["pending"] == 0
    shop.fact("f49", "Text 49.")
    assert [p["kind"] for p in shop.json("dream")["proposed"]] == ["prune"]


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


def test_a_record_from_another_tool_is_drawn(shop):
    record = {
        "project": "other",
        "outcome": "MADE UP",
        "scope": {"git_commits": 0, "session_candidates": 2},
        "entries": [{"action": "added", "name": "x\x1b[2J[bold]", "citation": None}],
        "cross_project": {"global_store_facts": 4, "promoted": [{"name": "x", "scope": "user-global"}]},
        "network": {"totals": {"always_loaded_tokens": 3200, "mirror_index_tokens": 280}},
    }
    drawn = shop.run("render", write(shop.root / "r.json", json.dumps(record, indent=1))).out
    for expected in ("LIGHT PASS", "magnitude 2", "[2J[bold]", "promoted  <global> x", "≈280 (9%)"):
        assert expected in drawn
    assert "\x1b" not in drawn


def test_a_wish_against_claude_md_waits_for_the_user(shop):
    shop.write({"CLAUDE.md": "- Indent with tabs.\n"})
    shop.say("Indent with spaces.")
    [waiting] = shop.json("dream", "--yes")["proposed"]
    assert 'CLAUDE.md:1 says "Indent with tabs."' in waiting["reason"]


def test_a_commit_made_while_a_dream_is_open_is_not_lost(shop):
    shop.run("dream", "begin")
    shop.commit("Meanwhile")
    shop.json("dream", "finish")
    assert shop.json("dream")["scope"]["git_commits"] == 1


def test_a_rename_leaves_the_link_to_a_fact_of_the_same_name(shop):
    shop.commit("Add", {"RELEASING.md": "Steps.\n"})
    shop.fact("RELEASING", "Text.", description="Follow `RELEASING.md`")
    shop.move("RELEASING.md", "docs/release.md")
    shop.json("dream", "--yes")
    assert shop.index.read_text() == "- [RELEASING](RELEASING.md) — Follow `docs/release.md`\n"


@pytest.mark.parametrize("ending", ["<details>\nText\n</details>\n", "```\nunclosed\n"])
def test_an_orphan_gets_a_line_that_reads_as_one(shop, ending):
    shop.fact("a", "Text.")
    shop.append(shop.index, ending)
    shop.fact("standup-10:30", "Text.", indexed=False)
    assert "LIGHT PASS" in shop.run("dream", "--yes").out
    assert shop.findings() == []


@pytest.mark.parametrize(("lines", "cue"), [(201, "short"), (100, "x" * 280)], ids=["many lines", "long lines"])
def test_after_an_overflow_is_repaired_the_last_line_loads_and_no_fact_is_lost(shop, lines, cue):
    for number in range(lines):
        shop.fact(f"f{number}", "Text.", type="feedback", description=cue)
    [proposal] = shop.json("dream", "--yes")["proposed"]
    shop.json("review", "accept", proposal["id"])
    assert f"f{lines - 1}.md" in shop.index.read_text()
    assert shop.findings() == []
    assert shop.json("status")["facts"] == lines


def test_a_fact_with_true_rules_beside_a_false_claim_is_not_offered_for_the_archive(shop):
    shop.fact("billing", "Never bill on weekends. See `src/billing.py`.")
    shop.commit("Drop", {"src/billing.py": None})
    shop.json("dream")
    assert shop.proposals()[0]["diff"] == ""


def test_a_file_name_that_is_not_text_is_skipped(shop):
    write(shop.memory / os.fsdecode(b"caf\xe9.md"), "Text.")
    assert "not valid UTF-8" in shop.json("dream")["notices"][0]
