"""Clusters of facts, from scan to undo."""

import json

import pytest
from support.claude_harness import MockAPI
from support.sandbox import snapshot

from dreamcheck import clock

HABIT = [f"The user wants a failing test written before the {thing} is fixed." for thing in ("bug", "crash", "defect")]


@pytest.fixture
def habit(shop):
    for number, text in enumerate(HABIT):
        shop.fact(f"habit{number}", text, "feedback")
    shop.fact("port", "Staging listens on 8443.")
    shop.before = snapshot(shop.memory)
    [found] = scan(shop)
    assert [source["name"] for source in found["sources"]] == ["habit0", "habit1", "habit2"]
    return found["id"]


def scan(box, *args):
    return box.json("consolidate", "scan", *args)["proposals"]


def judge(box, **answer):
    [task] = box.tasks("cluster")
    verdicts = box.answer(task, **answer)
    box.json("dream", "finish", "--yes")
    return verdicts


def assert_undoes(box):
    box.json("undo")
    assert snapshot(box.memory) == box.before


def test_plain_duplicates_merge_with_all_evidence_and_links(shop):
    shop.json(
        "remember", "Retries stop after three tries.", "--name", "a", "--cite", "src/app.py:2", "--journey", "pay"
    )
    shop.fact("b", "Retries stop after 3 tries.\n\n**Why:** The bank, see [[bank]].")
    shop.fact("bank", "It locks accounts; see [[b]] and [that](a.md).")
    shop.before = snapshot(shop.memory)
    [found] = scan(shop)
    shop.json("consolidate", "apply", found["id"], "--content", "Three retries at most.")
    merged = shop.json("why", found["target"])
    assert (merged["text"], merged["evidence"][0]["quote"]) == (
        "Three retries at most.\n\nRelated: [[bank]]",
        "MAX_RETRIES = 3",
    )
    assert "journey: pay" in (shop.memory / f"{found['target']}.md").read_text()
    assert (shop.facts(), shop.findings(), scan(shop)) == (["bank", found["target"]], [], [])
    assert "state: integrated" in (shop.memory / ".archive/b.md").read_text()
    assert_undoes(shop)


def test_with_no_model_a_cluster_needs_the_users_words(shop, habit):
    assert "--content" in shop.json("consolidate", "apply", habit, status=1)["error"]["message"]
    assert all(
        part in shop.run("consolidate", "list").out for part in ("habit1", "feedback", clock.now()[:10], HABIT[2])
    )
    shop.json("consolidate", "apply", habit, "--content", "Test first.", "--as", "ego/behavior")
    assert "— Test first." in shop.index.read_text()
    assert_undoes(shop)


def test_a_models_merge(shop, habit):
    judge(shop, action="merge", text="Write a failing test before any fix.", rationale="one habit")
    assert snapshot(shop.memory) == shop.before
    shop.json("consolidate", "apply", habit)
    assert (len(shop.facts()), "habit" in shop.index.read_text()) == (2, False)
    assert_undoes(shop)


def test_an_identity_update_loads_and_acknowledges_its_sources(shop, habit):
    judge(shop, action="identity_update", text="They work test first.", target="ego/behavior")
    shop.json("consolidate", "apply", habit)
    assert "(identity-ego-behavior.md) — They work test first." in shop.index.read_text()
    assert "state: acknowledged" in (shop.memory / "habit0.md").read_text()
    assert (shop.memory / "habit0.md").stat().st_mtime_ns == shop.before["habit0.md"][1]
    assert (scan(shop), shop.findings()) == ([], [])
    assert_undoes(shop)


def test_a_tension_becomes_a_candidate_and_then_an_observation(shop, habit):
    judge(shop, action="shadow_candidate", text="Tests get skipped in a hurry.")
    shop.json("consolidate", "apply", habit, "--content", "Haste beats tests.")
    assert "state: candidate" in (shop.memory / "habit0.md").read_text()
    [found] = shop.json("consolidate", "shadow")["proposals"]
    shop.json("consolidate", "apply", found["id"])
    assert "(identity-shadow-observations.md) — Haste beats tests." in shop.index.read_text()
    assert shop.json("consolidate", "shadow")["proposals"] == []
    shop.json("undo")
    assert_undoes(shop)


@pytest.mark.parametrize(
    "answer",
    [
        {"action": "merge", "text": "Pools handle uploads."},
        {"action": "identity_update", "text": "Hm.", "target": "ego/x"},
    ],
)
def test_code_overrules_a_model(shop, answer):
    shop.fact("a", "Worker pool 1 handles slow uploads from phones.")
    shop.fact("b", "Worker pool 2 handles slow uploads from phones.")
    assert scan(shop)[0]["needs_wording"]
    assert judge(shop, status=1, **answer)[0]["verdict"] == "refused"


def test_a_rejection_changes_nothing_and_outlasts_a_rewording(shop, habit):
    shop.json("consolidate", "reject", habit)
    assert snapshot(shop.memory) == shop.before
    shop.fact("habit0", HABIT[0].replace("wants", "likes"), "feedback", indexed=False)
    assert scan(shop) == []
    assert [found["status"] for found in shop.json("consolidate", "list", "--status", "rejected")["proposals"]] == [
        "rejected"
    ]


def test_waiting_clusters_crowd_out_no_new_one_and_filters_hold(shop, habit):
    for name in ("x", "y"):
        shop.json(
            "remember",
            f"Refunds of card payments need a manual {name} approval step.",
            "--name",
            name,
            "--journey",
            "pay",
        )
    assert scan(shop, "--journey", "other") == scan(shop, "--layer", "self") == []
    assert [s["name"] for s in scan(shop, "--limit", 1, "--journey", "pay")[0]["sources"]] == ["x", "y"]


def test_an_edited_source_stops_a_merge(shop, habit):
    shop.append(shop.memory / "habit1.md", "Except in spikes.\n")
    assert (
        "has changed"
        in shop.json("consolidate", "apply", habit, "--content", "Test first.", status=1)["error"]["message"]
    )
    assert "Except in spikes" in scan(shop)[0]["text"]


def test_a_backend_judges_each_cluster_once(shop, habit, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    with MockAPI(default=json.dumps({"action": "merge", "text": "Test first."}), is_side=lambda _: False) as api:
        shop.configure(f'[backend]\nname = "anthropic"\nbase_url = "{api.url}"\n')
        assert ([found["text"] for found in scan(shop)], scan(shop), len(api.turns)) == (["Test first."], [], 1)


def test_the_real_embedder_finds_what_words_miss(shop, model):
    shop.fact("a", "Automobiles must be parked behind the building.")
    shop.fact("b", "Cars have to be parked at the back of the building.")
    shop.configure(f"[semantic]\nmodel = {json.dumps(str(model))}\n")
    result = shop.json("consolidate", "scan")
    assert (result["method"], len(result["proposals"])) == ("meaning", 1)


def test_a_contradiction_is_not_offered_as_a_merge(shop):
    shop.fact("old", "Always squash commits.")
    shop.fact("new", "Never squash commits.")
    shop.json("dream")
    assert scan(shop) == []


def test_a_merged_correction_is_still_one(shop):
    shop.fact("wrong", "Invoices go out weekly.")
    first = shop.fact("a", "Invoices go out daily.")
    first.write_text(first.read_text().replace("metadata:\n", "metadata:\n  supersedes: [wrong]\n"))
    shop.fact("b", "Invoices go out daily.")
    (shop.memory / "wrong.md").unlink()
    [found] = scan(shop)
    shop.json("consolidate", "apply", found["id"])
    assert "supersedes: [wrong]" in (shop.memory / f"{found['target']}.md").read_text()


def test_a_list_shows_the_start_of_a_long_text_and_no_price_for_unknown_words(shop):
    for number, text in enumerate(HABIT):
        shop.fact(f"habit{number}", text + "".join(f"\n\nStep {number}.{n}." for n in range(40)))
    listed = shop.run("consolidate", "scan").out
    assert ("more lines" in listed, "needs wording" in listed, "Step 1.39" in listed) == (True, True, False)
    whole = shop.run("review", "show", shop.proposals()[0]["id"]).out
    assert (whole.count("Step 1.39"), "+++" in whole) == (1, False)


@pytest.mark.parametrize(
    "other", ["The nightly export job does retry 5 times.", "The nightly export job does not retry 3 times."]
)
def test_facts_that_differ_in_a_number_or_a_negation_are_not_duplicates(shop, other):
    shop.fact("a", "The nightly export job does retry 3 times.")
    shop.fact("b", other)
    before = snapshot(shop.memory)
    shop.json("dream", "--yes")
    shop.json("consolidate", "scan")
    for proposal in shop.proposals():
        assert proposal["kind"] != "duplicate"
        if proposal["kind"] == "merge":
            assert shop.run("consolidate", "apply", proposal["id"]).status
    assert snapshot(shop.memory) == before
