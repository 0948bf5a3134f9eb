"""A dream's rigor, and when it offers a prune."""

import json
import os

from support.dreams import make_heavy

from dreamcheck import clock


def test_rigor_is_derived_and_an_override_is_recorded(shop):
    make_heavy(shop)
    assert shop.json("dream", "--rigor", "light", status=2)["error"]["kind"] == "usage"
    record = shop.json("dream", "--rigor", "light", "--reason", "only typos")
    assert (record["rigor"]["applied"], record["rigor"]["override_reason"]) == ("LIGHT", "only typos")
    stored = (shop.memory / ".consolidation-log.jsonl").read_text()
    assert "HEAVY" not in stored
    assert "PASS" not in stored
    output = shop.run("render", shop.memory / ".consolidation-log.jsonl").out
    assert "HEAVY · final · magnitude 9" in output
    assert "applied LIGHT · only typos" in output
    assert shop.run("log", record["cycle_id"][:4]).out == output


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
    for name in ("session-2020-01-01", "session-2020-01-02"):
        shop.fact(name, f"Text {name}.", description="A description that uses up much of the budget.")
    make_heavy(shop)
    shop.say("Never push to main.")
    assert shop.json("dream", "--yes")["entries"] == []
    prune, new = shop.proposals()
    assert "over its budget" in shop.json("review", "accept", new["id"], status=1)["error"]["message"]
    shop.json("review", "accept", prune["id"], new["id"])
    assert "never-push-main" in shop.facts()
    assert shop.json("status")["index"]["tokens"] <= 40


def test_a_prune_spares_a_preference_and_a_log_that_was_just_read(shop):
    shop.configure("[prune]\nfacts = 3")
    for day, kind in enumerate(("feedback", "project", "project"), 1):
        shop.fact(f"session-2020-01-0{day}", f"Text {day}.", type=kind)
    read = {
        "type": "tool_use",
        "id": "t1",
        "name": "Read",
        "input": {"file_path": str(shop.memory / "session-2020-01-02.md")},
    }
    shop.row("assistant", [read], timestamp=clock.now())
    shop.row("user", [{"type": "tool_result", "tool_use_id": "t1", "content": "ok"}], timestamp=clock.now())
    assert shop.json("dream", "--yes")["rigor"]["prune_reason"] == "many-facts"
    [prune] = shop.proposals()
    shop.json("review", "accept", prune["id"])
    assert shop.facts() == ["session-2020-01-01", "session-2020-01-02"]


def test_the_record_names_each_pruned_fact_once_with_its_reason(shop):
    shop.configure("[prune]\nfacts = 2")
    for age, name in enumerate(("session-2020-01-01", "new")):
        os.utime(shop.fact(name, f"Text {name}."), (1e9 + age, 1e9 + age))
    [prune] = shop.json("dream", "begin")["proposals"]
    shop.json("review", "accept", prune["id"])
    entry = shop.json("dream", "finish")["entries"][0]
    assert (entry["action"], entry["name"]) == ("deleted", "session-2020-01-01")
    assert entry["reason"] == "pruned: a session log of 2020-01-01"


def test_keep_them_all_holds_until_ten_more(shop):
    shop.fact("session-2020-01-01", "Worked on login.")
    for number in range(39):
        shop.fact(f"f{number}", f"Text {number}.")
    shop.json("review", "reject", shop.json("dream")["proposed"][0]["id"])
    assert json.loads((shop.memory / ".consolidation-state.json").read_text())["standing_justify"]["facts"] == 40
    for number in range(40, 49):
        shop.fact(f"f{number}", f"Text {number}.")
    assert shop.json("dream")["pending"] == 0
    shop.fact("f49", "Text 49.")
    assert [p["kind"] for p in shop.json("dream")["proposed"]] == ["prune"]
