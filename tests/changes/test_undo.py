"""Undoing changes, also after others have edited the same files."""

from pathlib import Path

import pytest
from support.sandbox import snapshot, write


def test_undo_steps_back_one_change_at_a_time(shop):
    shop.fact("port", "It is 8080.")
    states = []
    for command in (["remember", "Indent with tabs."], ["remember", "Indent with spaces."], ["forget", "port"]):
        states.append(snapshot(shop.memory))
        shop.json(*command)
    for state in reversed(states):
        shop.json("undo")
        assert snapshot(shop.memory) == state
    assert shop.json("undo", status=1)["error"]["message"] == "there is nothing to undo"


@pytest.mark.parametrize(
    "start", [None, b"# Mine\r\n- a line", "# Mine\n".encode("utf-16")], ids=["none", "crlf", "utf-16"]
)
def test_undo_of_an_earlier_change_keeps_later_ones(shop, start):
    if start:
        write(shop.index, start)
    first, second = (shop.json("remember", text)["change"] for text in ("Keep replies short.", "Never push to main."))
    shop.json("undo", first[:5])
    assert shop.facts() == ["never-push-main"]
    assert shop.findings() == []
    shop.json("undo", second)
    assert shop.index.read_bytes() == (start or b"# Memory Index\n\n")


def test_undo_puts_a_line_back_among_later_ones(shop):
    for name in "abc":
        shop.fact(name, "Text.")
    before = shop.index.read_text()
    shop.json("forget", "b")
    shop.append(shop.index, "Their line.\n")
    shop.json("undo")
    assert shop.index.read_text() == f"{before}Their line.\n"


def test_undo_refuses_to_lose_an_edit(shop):
    shop.say("Keep replies short. Never push to main.")
    shop.json("dream", "--yes")
    shop.append(shop.memory / "never-push-main.md", "Mine.\n")
    before = snapshot(shop.memory)
    assert "never-push-main.md: has been edited" in shop.json("undo", status=1)["error"]["message"]
    assert snapshot(shop.memory) == before


def test_undo_of_the_first_index_hides_no_fact(shop):
    shop.fact("port", "It is 8080.", indexed=False)
    shop.json("remember", "Keep replies short.")
    shop.fact("theirs", "Text.")
    shop.json("undo")
    assert shop.findings() == []


@pytest.mark.parametrize("names", [["brief"], ["brief", "terse"]], ids=str)
def test_undo_names_a_rename_and_works_once_that_is_taken_back(shop, names):
    path = first = Path(shop.json("remember", "Keep replies short.")["file"])
    for name in names:
        path = path.rename(path.with_stem(name))
        before = snapshot(shop.memory)
        assert f"has been renamed to {name}.md" in shop.json("undo", status=1)["error"]["message"]
        assert snapshot(shop.memory) == before
    path.rename(first)
    shop.json("undo")
    assert shop.facts() == []


@pytest.mark.parametrize("cause", ["removed or renamed", "the same lines"])
def test_undo_of_a_repair_refuses_and_says_what_became_of_the_file(shop, cause):
    shop.commit("Notes", {"CLAUDE.md": "See `src/billing.py`. Be kind.\n"})
    shop.commit("Drop", {"src/billing.py": None})
    shop.run("check", "--fix")
    shop.json("review", "accept", shop.proposals()[0]["id"])
    shop.write({"CLAUDE.md": "Be very kind.\n"}) if cause == "the same lines" else shop.move("CLAUDE.md", "AGENTS.md")
    before = snapshot(shop.root)
    assert cause in shop.json("undo", status=1)["error"]["message"]
    assert snapshot(shop.root) == before
