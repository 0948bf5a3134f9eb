"""`fleet.group` keeps one customer's facts from another's projects."""

import json

import pytest
from support.fleet import kinds, share
from support.hooks import start
from support.sandbox import Sandbox, project, write

from dreamcheck.fleet.remote import Clone

FACT = "Always ask Zanzibar before a release."


@pytest.fixture
def boxes(home, shop):
    """Two projects of the customer acme, of which the first shares a fact; one of globex; and one in no group."""
    made = [project(home / name) for name in ("acme/vault", "acme/site", "globex/app")]
    for name in ("acme", "globex"):
        Sandbox(home / name).json("config", "fleet.group", name)
    for box, text in zip((*made, shop), ("Keys rotate.", "Pages load.", "Users churn.", "Carts expire."), strict=True):
        box.fact("own", text)
        box.json("dream")
    share(made[0], "approval", FACT)
    return (*made, shop)


def test_a_shared_fact_reaches_its_group_alone(boxes):
    vault, site, app, shop = boxes
    share(shop, "short", "Keep replies short.")
    assert [box.json("pull")["pulled"] for box in (site, app, shop)] == [["approval"], [], []]
    assert [p["project"] for p in site.json("pull", "--all")["projects"]] == [str(site.root), str(vault.root)]
    assert "left out 2 projects outside the group acme" in site.run("status", "--all").err


def test_no_command_elsewhere_shows_the_groups_facts_sessions_or_projects(boxes, home):
    vault, site, app, shop = boxes
    vault.say("Zanzibar wants the release on Tuesday.")
    vault.json("dream")
    vault.git("init", "-q", "--bare", home / "acme.git")
    (home / "clone").mkdir()
    incoming = {"groups/acme/new": "---\nscope: user-global\n---\nZanzibar pays late.\n"}
    Clone(str(home / "acme.git"), home / "clone").push(incoming, "By hand")
    assert vault.json("sync", "--remote", home / "acme.git")["queued"] == ["new"]
    assert ("sync", "new") in kinds(site)
    assert {hit["kind"] for hit in site.json("recall", "release", "--all")["results"]} == {"fact", "turn"}
    commands = ["recall release --all", "review list --all", "status --all", "check --all", "pull --all", "promote"]
    commands += ["distill --all", "tokens", "network", "gc", "brief", "dream --yes", "dream begin", "list", "log"]
    for box in (app, shop, project(home / "globex/never-opened")):
        shown = [box.run(*command.split(), "--json").out for command in commands]
        box.json("report", "--output", home / "report.html")
        shown.append((home / "report.html").read_text())
        assert [text for text in shown if "Zanzibar" in text or "acme-vault" in text or "acme/vault" in text] == []
        assert "vault" not in json.dumps(box.json("tokens"))


def test_hooks_remind_only_the_groups_own_projects(boxes, home):
    vault, site, app, shop = boxes
    vault.git("init", "-q", "--bare", home / "acme.git")
    (home / "clone").mkdir()
    Clone(str(home / "acme.git"), home / "clone").push(
        {"groups/acme/new": "---\nscope: user-global\n---\nHi.\n"}, "Add"
    )
    vault.json("sync", "--remote", home / "acme.git")
    told = start(site)
    assert ("1 shared fact behind" in told, "awaits review" in told) == (True, True)
    assert (start(app, "s2"), start(shop, "s3")) == ("", "")


def test_what_another_group_has_learned_is_no_reason_to_promote(boxes):
    vault, site, app, _ = boxes
    for box in (vault, app):
        box.fact("ticket", "Every change needs a ticket in the tracker.")
    assert app.json("promote")["candidates"] == []
    site.fact("ticket", "Every change needs a ticket in the tracker.")
    assert [item["reason"] for item in site.json("promote")["candidates"]] == ["vault has learned the same"]


def test_a_group_needs_its_own_remote_and_keeps_apart_on_a_common_one(boxes, home):
    vault, _, app, shop = boxes
    shop.git("init", "-q", "--bare", home / "all.git")
    shop.json("sync", "--own", "--remote", home / "all.git")
    assert "the group acme has no remote" in vault.json("sync", status=2)["error"]["message"]
    assert vault.json("sync", "--project", "--remote", home / "all.git")["sent"] == ["approval"]
    assert vault.json("sync")["project"]["sent"] == []
    for box in (app, shop):
        result = box.json("sync", "--remote", home / "all.git")
        assert (result["received"], result["queued"], box.json("pull")["pulled"]) == ([], [], [])


@pytest.mark.parametrize("value", ['"acme"', '{"/" = "acme"}', "{}"])
def test_a_repo_cannot_choose_its_group(boxes, value):
    _, _, app, _ = boxes
    app.commit("Join", {".dreamcheck.toml": f"[fleet]\ngroup = {value}\n"})
    result = app.json("pull")
    assert (result["pulled"], "ignored fleet.group" in result["notices"][0]) == ([], True)


def test_the_innermost_folder_decides_and_a_worktree_follows_its_checkout(boxes, home):
    _, site, app, _ = boxes
    app.git("worktree", "add", "-q", home / "acme/borrowed")
    assert Sandbox(home / "acme/borrowed").json("pull")["pulled"] == []
    site.json("config", "fleet.group", "inner")
    assert site.json("pull")["pulled"] == []
    site.json("config", "fleet.group", "")
    assert site.json("pull")["pulled"] == ["approval"]
    assert "cannot be named" in site.json("config", "fleet.group", "../x", status=2)["error"]["message"]


def test_mirrors_from_before_the_group_are_orphans_until_they_are_promoted_in_it(web, shop):
    share(shop, "short", "Keep replies short.")
    web.json("pull")
    web.json("config", "fleet.group", "acme")
    assert [orphan["name"] for orphan in web.json("gc")["orphans"]] == ["commits", "short"]
    web.json("promote", "short", "--scope", "user-global")
    assert (web.json("gc", "--apply")["removed"], web.facts()) == (["commits"], ["short"])


def test_a_store_that_all_projects_use_gets_no_groups_facts(boxes, home):
    _, site, _, _ = boxes
    write(site.config / "settings.json", json.dumps({"autoMemoryDirectory": str(home / "one-store")}))
    assert (site.json("pull")["pulled"], list(home.glob("one-store/*.md"))) == ([], [])
