"""`Project`: which store it may write to, and when it reads its notes."""

import json

import pytest
from support.sandbox import Sandbox, write

from dreamcheck.project import Project


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
def test_committed_settings_cannot_aim_a_write(shop, home, name):
    shop.commit("Settings", {f".claude/{name}": json.dumps({"autoMemoryDirectory": str(home / "elsewhere")})})
    for command in (["remember", "Keep replies short."], ["dream"]):
        assert "may not aim writes" in shop.json(*command, status=2)["error"]["message"]
    assert not (home / "elsewhere").exists()


def test_the_users_own_local_settings_can_aim_a_write(shop, home):
    shop.write({".claude/settings.local.json": json.dumps({"autoMemoryDirectory": "~/elsewhere"})})
    shop.json("remember", "Keep replies short.")
    assert (home / "elsewhere/keep-replies-short.md").exists()


def test_two_projects_with_one_slug_are_told_and_nothing_is_repaired(home):
    one, other = Sandbox(home / "a_b"), Sandbox(home / "a-b")
    one.git("init", "-q", "-b", "main")
    one.commit("Start", {"old.py": "x = 1\n"})
    one.commit("Drop", {"old.py": None})
    other.say("Never push to main.")
    other.fact("old", "It starts in `old.py`.")
    assert any(str(other.root) in notice for notice in one.json("status")["notices"])
    assert one.json("dream")["proposed"] == []


def test_notes_are_read_once_until_reread(shop):
    project = Project(shop.root)

    def counts():
        groups = project.store.facts, project.global_store.facts, project.instructions, project.team_notes
        return [len(group) for group in (*groups, project.team_docs)]

    assert counts() == [0, 0, 0, 0, 0]
    fact = shop.fact("port", "It is 8080.")
    write(shop.config / "memory/port.md", fact.read_text())
    shop.write({"AGENTS.md": "Team.", "README.md": "Shop."})
    assert counts() == [0, 0, 0, 0, 0]
    project.reread()
    assert counts() == [1, 1, 1, 1, 2]
