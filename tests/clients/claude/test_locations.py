"""Finding the store of a project whose path is long or not ASCII."""

import sys

import pytest
from support.sandbox import project, snapshot

from dreamcheck.clients.claude.locations import slug


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_project_at_a_path_of_320_characters(home):
    box = project(home / ("a" * 160) / ("b" * 160))
    box.sessions = box.config / "projects" / slug(box.root)
    box.say("Never push to main.")
    box.json("dream", "--yes")
    assert (box.sessions / "memory/never-push-main.md").exists()


def test_two_chinese_names_of_one_length_share_a_store_and_lose_nothing(home):
    one, other = project(home / "商店", {"a.py": "a = 1\n"}), project(home / "网站", {"a.py": "b = 2\n"})
    for box in (one, other):
        box.say("Look around")
    one.fact("a", "It starts in `a.py`.")
    other.move("a.py", "b.py")
    before = snapshot(one.memory)
    assert "商店" in str(other.json("dream", "--yes")["notices"])
    assert snapshot(one.memory) == before
