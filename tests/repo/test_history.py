"""What history proves across reverts, merges, partial clones and limits."""

import pytest
from support.markdown_cases import drift
from support.sandbox import Sandbox

BODY = "def work():\n    return [1, 2, 3]\n"


def test_a_revert_heals(shop):
    drift(shop, {"CLAUDE.md": "Call `work()` in `lib/old.py`.", "lib/old.py": BODY}, {"lib/old.py": None})
    assert len(shop.findings()) == 2
    shop.git("revert", "--no-edit", "HEAD")
    assert shop.findings() == []


def test_the_commit_on_a_merged_branch_is_named(shop):
    drift(shop, {"CLAUDE.md": "Call `work()`.", "a.py": BODY}, {})
    shop.git("checkout", "-q", "-b", "side")
    broke = shop.commit("Drop", {"a.py": ""})
    shop.git("checkout", "-q", "main")
    shop.commit("Other", {"b.py": "b = 1\n"})
    shop.git("merge", "-q", "--no-edit", "side")
    assert [(f["commit"], "branch_only" in f) for f in shop.findings()] == [(broke, False)]


@pytest.mark.parametrize(
    ("option", "notice", "texts"),
    [("--depth=1", "shallow", []), ("--filter=blob:none", "lacks", ["lib/old.py"]), ("--filter=tree:0", "lacks", [])],
)
def test_a_clone_with_less_history_finds_less_and_says_so(shop, home, option, notice, texts):
    drift(
        shop,
        {"CLAUDE.md": "Call `work()` in `lib/old.py`.", "lib/old.py": BODY},
        {"lib/old.py": None, "lib/other.py": "x = 1\n"},
    )
    shop.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", "-q", option, shop.root.as_uri(), home / "clone")
    clone = Sandbox(home / "clone")
    objects = clone.git("count-objects", "-v")
    result = clone.run("check", "--json").json
    assert [finding["text"] for finding in result["findings"]] == texts
    assert notice in " ".join(result["notices"])
    assert clone.git("count-objects", "-v") == objects


@pytest.mark.parametrize("setting", ["commits = 1", "search_bytes = 1"])
def test_a_cap_on_history_is_reported(shop, setting):
    before = {"CLAUDE.md": "Call `work()` and `theirs()`.", "a.py": BODY, "b.py": "b = 1\n"}
    drift(shop, before, {"a.py": "", "b.py": ""})
    shop.configure(f"[check]\n{setting}")
    assert f"check.{setting.split()[0]}" in " ".join(shop.run("check", "--json").json["notices"])
