"""Promoting and demoting facts, on request and in a dream."""

import json

import pytest
from support.fleet import RULE, edit, kinds, needs, share
from support.sandbox import made_up_password, project, snapshot, write


def test_a_promotion_undoes_to_the_byte(shop):
    shop.fact("commits", RULE, "feedback")
    before = snapshot(shop.config)
    shop.json("promote", "commits", "--scope", "user-global")
    assert shop.json("promote", "commits", "--scope", "user-global")["change"] is None
    shop.json("undo")
    assert snapshot(shop.config) == before


def test_sharing_with_a_stack_that_the_project_lacks_is_pointed_out(shop):
    shop.fact("commits", RULE, "feedback")
    assert "does not use rust" in shop.run("promote", "commits", "--scope", "stack-general", "--stack", "rust").err


def test_a_stack_must_be_a_real_one(shop):
    for args in (["--stack", "pyhton"], []):
        assert "python" in shop.json("remember", RULE, "--scope", "stack-general", *args, status=2)["error"]["message"]
    assert shop.facts() == []


@pytest.mark.parametrize(
    ("text", "where"), [("Keep replies short.", "every project"), ("Run mypy in strict mode.", "that use mypy")]
)
def test_a_fact_learned_twice_is_offered_for_promotion(home, text, where):
    first, second = (project(home / name, needs("mypy")) for name in ("first", "second"))
    first.json("remember", text, "--name", "rule")
    assert first.json("dream")["pending"] == 0
    second.json("remember", text.replace(".", ", please."), "--name", "mine")
    second.json("dream", "--yes")
    [offer] = second.proposals()
    assert (offer["kind"], offer["safe"], where in offer["reason"]) == ("promote", False, True)
    second.json("review", "accept", offer["id"])
    assert (first.json("dream")["pending"], first.facts()) == (0, ["rule"])


def test_a_fact_of_a_domain_is_not_offered_to_every_project(home):
    for box in (project(home / name) for name in ("first", "second")):
        edit(box.fact("rule", RULE, "feedback"), "metadata:\n", "metadata:\n  domain: work\n")
        assert box.json("dream")["pending"] == 0


def test_a_scope_that_a_model_chose_is_only_proposed(shop):
    turn = shop.say("i am colour blind, mind that")
    [task] = shop.json("dream", "begin")["tasks"]
    said = [{"kind": "user", "turn": turn, "quote": "i am colour blind, mind that"}]
    fact = {"text": "I am colour blind, mind that.", "type": "user", "scope": "user-global", "evidence": said}
    answers = write(shop.data / "a.json", json.dumps({"answers": [{"task": task["id"], "answer": {"facts": [fact]}}]}))
    shop.json("dream", "submit", answers)
    shop.json("review", "accept", shop.proposals()[0]["id"])
    shop.json("dream", "finish", "--yes")
    assert ([kind for kind, _ in kinds(shop)], (shop.config / "memory").exists()) == (["promote"], False)


def test_promoting_an_edited_mirror_overwrites_no_newer_shared_text(web):
    edit(web.mirror, f"\n{RULE}", "\nMine.")
    edit(web.canonical, f"\n{RULE}", "\nTheirs.")
    assert "pull" in web.json("promote", "commits", "--scope", "user-global", status=1)["error"]["message"]
    assert "Theirs." in web.canonical.read_text()


def test_demotion_leaves_orphans_that_only_gc_takes(shop, web):
    web.fact("own", "Mine.")
    shop.json("demote", "commits")
    assert ("global_ref" in (shop.memory / "commits.md").read_text(), web.canonical.exists()) == (False, False)
    assert (web.json("gc")["removed"], web.json("dream")["pending"]) == ([], 0)
    web.json("dream", "--rigor", "substantial", "--reason", "test", "--yes")
    assert kinds(web) == [("gc", "commits")]
    assert web.json("gc", "--apply")["removed"] == ["commits"]
    assert (web.facts(), web.findings(), web.proposals()) == (["own"], [], [])


def test_an_over_promoted_fact_is_offered_for_demotion_once(home, shop):
    typed, other = (project(home / name, needs("mypy")) for name in ("typed", "other"))
    share(typed, "stubs", "Prefer stubs to mypy ignores.")
    typed.json("dream", "--yes")
    [offer] = typed.proposals()
    assert (offer["kind"], offer["safe"]) == ("demote", False)
    typed.json("review", "reject", offer["id"])
    assert other.json("dream", "--yes")["pending"] == 0
    shop.json("pull")
    typed.json("review", "accept", offer["id"])
    assert (shop.json("gc")["orphans"][0]["name"], other.json("gc")["orphans"]) == ("stubs", [])


def test_a_demotion_with_nowhere_to_keep_the_fact_is_refused(shop, home):
    share(shop)
    other = project(home / "other")
    other.fact("commits", "The bot squashes them at night.")
    assert other.json("demote", "commits", status=1)
    assert (shop.config / "memory/commits.md").exists()


def test_narrowing_twice_changes_nothing(shop):
    share(shop)
    changes = [shop.json("demote", "commits", "--scope", "stack-general", "--stack", "python")["change"] for _ in "12"]
    assert list(map(bool, changes)) == [True, False]


def test_the_opposite_of_a_shared_fact_is_refused_with_what_to_do(shop, home):
    share(shop)
    other = project(home / "other")
    other.fact("mine", "Never use conventional commits.", "feedback")
    error = other.json("promote", "mine", "--scope", "user-global", status=1)["error"]
    assert "commits says otherwise; demote that first" in error["message"]


@pytest.mark.parametrize(
    "text",
    [
        "Re-read before editing. Why: once `CartService` had changed.",
        "Vor dem Bearbeiten neu lesen, zum Beispiel `src/basket.py`.",
    ],
)
def test_a_fact_with_an_example_from_this_project_is_shared_by_force(shop, home, text):
    shop.commit("Basket", {"src/basket.py": "class CartService:\n    pass\n"})
    shop.fact("reread", text, "feedback")
    promote = ("promote", "reread", "--scope", "user-global")
    assert "--force" in shop.json(*promote, status=1)["error"]["message"]
    assert shop.json(*promote, "--force")["change"]
    assert (shop.json(*promote)["change"], shop.json("dream")["pending"]) == (None, 0)
    other = project(home / "other")
    assert (other.json("pull")["pulled"], other.findings()) == (["reread"], [])


def test_force_shares_no_secret_and_no_path_to_the_project(shop):
    for name, text in (("key", f"Log in with password={made_up_password()}"), ("place", f"Work in {shop.root}.")):
        shop.fact(name, text, "feedback")
        assert shop.json("promote", name, "--scope", "user-global", "--force", status=1)
    assert not (shop.config / "memory").exists()


def test_promote_without_a_name_suggests_what_could_be_shared_and_changes_nothing(shop):
    shop.commit("Add typing", needs("mypy"))
    shop.fact("short", "Keep replies short.", type="feedback")
    shop.fact("stubs", "mypy ignores untyped packages unless their stubs are installed.", type="reference")
    shop.fact("entry", "Always edit `src/app.py` last.", type="feedback")
    shop.fact("bank", "The bank allows three tries.")
    found = [(item["name"], item["scope"], item["stacks"]) for item in shop.json("promote")["candidates"]]
    assert found == [("short", "user-global", []), ("stubs", "stack-general", ["mypy"])]
    assert not (shop.config / "memory").exists()
    for command in [line.split()[1:] for line in shop.run("promote").out.splitlines() if "dreamcheck promote" in line]:
        shop.json(*command)
    assert (shop.json("promote")["candidates"], len(list(shop.config.glob("memory/s*.md")))) == ([], 2)
    assert shop.run("promote", "bank").status == shop.run("promote", "--scope", "user-global").status == 2
