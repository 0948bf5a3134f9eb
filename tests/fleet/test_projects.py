"""Recognising a project in a clone or a renamed folder."""

import pytest
from support.fleet import RULE, share
from support.platforms import remove_tree
from support.sandbox import Sandbox, project, snapshot, write


def test_two_folders_of_one_name_are_two_projects_and_clones_are_one(home):
    one, two, clone = (project(home / folder) for folder in ("a/api", "b/api", "c/copy"))
    one.git("remote", "add", "origin", "git@example.org:Team/api.git")
    clone.git("remote", "add", "origin", "https://example.org/team/api")
    for box in (one, clone):
        box.json("remember", "Keep replies short.")
    assert (clone.json("dream")["pending"], one.json("status")["kin"]) == (0, [str(clone.root)])
    share(one)
    for box in (two, clone):
        box.json("pull")
    assert len(one.json("network")["projects"]) == 2
    before = snapshot(one.config)
    one.json("pull")
    assert snapshot(one.config) == before


@pytest.mark.parametrize("with_git", [True, False])
def test_memory_survives_a_rename(shop, home, with_git):
    if not with_git:
        remove_tree(shop.root / ".git")
    share(shop)
    shop.fact("port", "It is 8080.")
    shop.json("forget", shop.json("remember", "Indent with tabs.")["name"])
    moved = Sandbox(shop.root.rename(home / "store"))
    assert str(shop.memory) in " ".join(moved.json("status")["notices"])
    moved.fact("port", "Another fact.")
    moved.say("Always indent with tabs.")
    moved.json("dream", "--yes")
    before = snapshot(moved.config / "projects")
    [offer] = moved.proposals()
    moved.json("review", "accept", offer["id"])
    assert ({"commits", "port", "port-2"} <= set(moved.facts()), shop.facts(), moved.findings()) == (True, [], [])
    assert "commits-2" not in moved.facts()
    moved.json("undo")
    assert snapshot(moved.config / "projects") == before


def test_two_projects_with_one_store_are_pointed_out(home):
    one, two = project(home / "a_b"), project(home / "a-b")
    one.json("remember", RULE)
    assert str(one.root) in two.json("status")["notices"][0]


def test_a_renamed_project_is_one_holder_under_its_new_name(shop, home):
    share(shop)
    moved = Sandbox(shop.root.rename(home / "store"))
    moved.json("pull")
    moved.json("review", "accept", moved.proposals()[0]["id"])
    moved.json("pull")
    assert moved.json("network")["projects"] == ["store"]
    before = snapshot(moved.config)
    moved.json("pull")
    assert snapshot(moved.config) == before


@pytest.mark.parametrize("marker", ["[" * 100_000, "[]", '{"project_path": 7}'], ids=["deep", "list", "number"])
def test_another_stores_damaged_marker_is_ignored(shop, marker):
    store = shop.config / "projects/other/memory"
    write(store / "port.md", "It is 8080.\n")
    write(store / ".consolidation-state.json", marker)
    assert [node["node"] for node in shop.json("tokens")["nodes"]] == ["other"]


@pytest.mark.parametrize("command", ["check", "status"])
def test_pull_all_includes_a_project_that_was_only_checked(shop, home, command):
    checked, stray = project(home / "checked"), Sandbox(home / "downloads")
    for box in (checked, stray):
        box.json(command)
    assert not (shop.data / "state.db").exists()
    share(shop)
    shop.json("pull", "--all")
    assert (checked.facts(), stray.memory.exists()) == (["commits"], False)
