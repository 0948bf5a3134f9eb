"""What each release stored opens, whole, in this one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.formats import answers, places
from support.hooks import fire, settle
from support.platforms import posix_only
from support.sandbox import Sandbox, write

from dreamcheck import __version__

RELEASES = sorted(Path(__file__).parents[1].joinpath("formats").glob("*.json"))

pytestmark = posix_only("the paths that were recorded")


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def stored(request, home):
    text = request.param.read_text("utf-8")
    for placeholder, value in places(home).items():
        text = text.replace(placeholder, json.dumps(value)[1:-1])
    release = json.loads(text)
    for name, content in release["files"].items():
        write(home / name, content)
    box = Sandbox(home / "shop")
    with closing(sqlite3.connect(box.data / "state.db")) as db:
        db.executescript("\n".join(release["database"]))
    box.git("init", "-q", "-b", "main")
    box.commit("Start")
    box.expected = release["expected"]
    return box


def test_this_release_is_among_them():
    assert __version__ in [path.stem for path in RELEASES]


def test_it_all_reads_as_it_did(stored):
    assert answers(stored) == stored.expected
    stored.json("import", "--from", "firstbrain")
    assert answers(stored)["queue"] == stored.expected["queue"]
    assert stored.json("check", "--repo-only")["baselined"] == 1


def test_work_goes_on_where_it_stopped(stored, home):
    for found in stored.proposals("--limit", 99):
        if found["kind"] in ("pull", "merge", "new_fact", "removed"):
            stored.json("review", "accept", found["id"])
    assert stored.json("dream", "finish")["entries"]
    assert {"pins", "cold0", "identity-ego-behavior"} <= set(stored.facts())
    stored.json("uninstall", "cursor")
    assert (home / ".cursor/mcp.json").read_text() == '{"mcpServers": {}}\n'


@pytest.mark.parametrize("stored", RELEASES[1:], ids=lambda path: path.stem, indirect=True)
def test_groups_guards_and_verdicts_hold_from_release_0_2(stored, home):
    site = Sandbox(home / "acme/site")
    site.git("init", "-q", "-b", "main")
    site.commit("Start")
    assert [(finding["kind"], finding["checked_by"]) for finding in site.findings()] == [("stale_statement", "model")]
    shared = [[fact["name"] for fact in box.json("network")["universal"]] for box in (site, stored)]
    assert shared == [["monthly"], ["commits"]]
    for command, decision in (("git tag v2", "ask"), ("git push --force", "deny")):
        answer = fire(site, "PreToolUse", "s", tool_name="Bash", tool_input={"command": command})
        assert answer["hookSpecificOutput"]["permissionDecision"] == decision
    settle(site)


def test_every_change_can_still_be_undone(stored):
    for id, _ in stored.expected["changes"]:
        stored.json("undo", id)
    assert {"retries", "commits", "identity-ego-behavior"}.isdisjoint(stored.facts())
