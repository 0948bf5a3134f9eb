"""What each release stored opens, whole, in this one."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.sandbox import Sandbox, write

from dreamcheck import __version__

RELEASES = sorted(Path(__file__).with_name("formats").glob("*.json"))

# A command, the list in its result, and the fields of each item that must stay the same.
ANSWERS = {
    "queue": (["review", "list", "--limit", 99], "proposals", ["id", "kind", "reason"]),
    "rejected": (["review", "list", "--status", "rejected"], "proposals", ["id"]),
    "dreams": (["log"], "cycles", ["cycle_id"]),
    "changes": (["log"], "changes", ["id", "status"]),
    "external": (["log", "--external", "--limit", 99], "changes", ["summary"]),
    "ledger": (["log", "--llm"], "calls", ["input_tokens"]),
    "evidence": (["why", "retries"], "evidence", ["quote"]),
    "takeaways": (["sessions", "show", "s1"], "takeaways", ["text", "pinned"]),
    "recall": (["recall", "kestrel", "--limit", 1], "results", ["id"]),
    "network": (["network"], "differential", ["name", "holders"]),
    "insights": (["vault", "insights"], "insights", ["title", "confidence"]),
    "projects": (["vault", "projects", "list"], "projects", ["decisions"]),
}


def places(home):
    return {"@HOME@": str(home), "@SLUG@": re.sub(r"[^A-Za-z0-9]", "-", str(home))}


def answers(box):
    return {
        name: [[item[field] for field in fields] for item in box.json(*command)[key]]
        for name, (command, key, fields) in ANSWERS.items()
    }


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


def test_every_change_can_still_be_undone(stored):
    for id, _ in stored.expected["changes"]:
        stored.json("undo", id)
    assert {"retries", "commits", "identity-ego-behavior"}.isdisjoint(stored.facts())
