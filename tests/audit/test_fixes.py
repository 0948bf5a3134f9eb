"""The proposals that fix findings, and what deciding them does."""

import pytest
from support.sandbox import age

from dreamcheck import clock


def kinds(box, *args):
    return [finding["kind"] for finding in box.findings(*args)]


@pytest.fixture
def clash(shop):
    age(shop.fact("old", "Always squash commits.", "feedback"), 3)
    shop.fact("new", "Never squash commits.", "feedback")
    shop.json("dream", "--yes")
    [found] = shop.proposals()
    return found["id"]


def test_a_superseded_fact_is_archived_with_a_link(shop, clash):
    shop.json("review", "accept", clash)
    assert (shop.facts(), shop.json("why", "old")["superseded_by"], shop.findings()) == (["new"], "new", [])


def test_a_finding_stays_one_closes_itself_and_reopens(shop, clash):
    shop.json("dream")
    assert [found["id"] for found in shop.proposals()] == [clash]
    shop.json("review", "acknowledge", clash)
    assert (shop.json("dream")["pending"], shop.findings()) == (0, [])
    shop.append(shop.memory / "new.md", "\n**Why:** Bisecting.\n")
    shop.json("dream")
    assert ([found["id"] for found in shop.proposals()], kinds(shop)) == ([clash], ["contradiction"])
    shop.json("forget", "new")
    assert shop.json("dream")["pending"] == 0


@pytest.mark.parametrize(
    ("args", "left"),
    [
        (["prune"], None),
        (["edit", "--content", "Squash only typos."], "only typos"),
        (["reclassify", "--type", "user"], "type: user"),
    ],
)
def test_other_ways_to_decide_a_finding(shop, clash, args, left):
    old = shop.memory / "old.md"
    before = old.read_bytes()
    shop.json("review", *args, clash)
    assert left in old.read_text() if left else not old.exists()
    shop.json("undo")
    assert old.read_bytes() == before


def test_a_finding_left_for_two_sweeps_is_pointed_out(shop, clash):
    shop.sql("UPDATE proposals SET data = json_set(data, '$.since', ?)", clock.now(-15))
    shop.sql("UPDATE sweeps SET at = ?", clock.now(-15))
    assert shop.json("dream")["health"]["left_waiting"] == []
    shop.sql("UPDATE sweeps SET at = ? WHERE at > ?", clock.now(-8), clock.now(-1))
    assert f"undecided after two full checks: {clash}" in shop.run("dream").out


def test_a_repair_takes_nothing_else_with_it(shop):
    shop.commit(
        "Docs", {"CLAUDE.md": "- Always sign commits.\n- Be kind.\n- Always sign commits.\n  - With the work key\n"}
    )
    shop.fact("more", "Review until 2025-03-02. This needs Dana to sign each release.")
    shop.fact("only", "Freeze until 2025-03-02.\n\n**Why:** The audit.")
    shop.json("dream")
    assert {p["name"]: bool(p["diff"]) for p in shop.proposals()} == {"CLAUDE.md:3": False, "more": False, "only": True}
