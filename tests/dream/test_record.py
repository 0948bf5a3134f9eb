"""Reading and writing the log of dreams."""

import json

import pytest
from support.dreams import begin
from support.sandbox import write


def test_a_record_from_another_tool_is_rendered(shop):
    record = {
        "project": "other",
        "outcome": "MADE UP",
        "scope": {"git_commits": 0, "session_candidates": 2},
        "entries": [{"action": "added", "name": "x\x1b[2J[bold]", "citation": None}],
        "cross_project": {"global_store_facts": 4, "promoted": [{"name": "x", "scope": "user-global"}]},
        "network": {"totals": {"always_loaded_tokens": 3200, "mirror_index_tokens": 280}},
    }
    output = shop.run("render", write(shop.root / "r.json", json.dumps(record, indent=1))).out
    for expected in ("LIGHT PASS", "magnitude 2", "[2J[bold]", "promoted  <global> x", "≈280 (9%)"):
        assert expected in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("last_line", "is_replaced"),
    [
        ('{"cycle_id":"ID"}', True),
        ('{"cycle_id": "ID"}', True),
        ('{"cycle_id":"other","follows":{"cycle_id":"ID"}}', False),
        ("[" * 100_000, False),
    ],
    ids=["its own", "its own, reformatted", "one that mentions it", "unreadable"],
)
def test_a_dream_that_finishes_again_replaces_only_its_own_line(shop, last_line, is_replaced):
    cycle_id = begin(shop)["cycle_id"]
    last_line = last_line.replace("ID", cycle_id)
    log = write(shop.memory / ".consolidation-log.jsonl", f"{last_line}\n")
    shop.json("dream", "finish")
    *earlier, written = log.read_text().splitlines()
    assert json.loads(written)["cycle_id"] == cycle_id
    assert earlier == ([] if is_replaced else [last_line])
