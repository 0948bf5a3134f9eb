"""Each form in which Codex, Gemini CLI, Copilot CLI and OpenCode keep a session, mostly as they wrote it."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest
from support.sandbox import SAMPLES, write

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RULE = "No, never use make test here."
[LEGACY_ROLLOUT] = (SAMPLES / "codex-0.145.0").iterdir()


def sample(box, path):
    return (SAMPLES / path).read_text("utf-8").replace("/home/dev/shop", box.root.as_posix())


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def turns(box):
    assert not [notice for notice in box.json("extract")["notices"] if "skipped" in notice]
    return box.sql("SELECT form, text FROM turns WHERE NOT withdrawn ORDER BY seq")


def calls(box):
    """Returns each call's tool and input, and whether it failed."""
    rows = box.sql("SELECT tool, input, error IS NOT NULL FROM calls ORDER BY at")
    return [(tool, given.removeprefix(f"{box.root.as_posix()}/"), bool(failed)) for tool, given, failed in rows]


@pytest.mark.parametrize("name", ["sessions/2026/12/31/rollout-a.jsonl", "archived_sessions/rollout-a.jsonl.zst"])
def test_a_session_of_an_older_codex_even_if_archived_and_packed(shop, home, name):
    data = sample(shop, LEGACY_ROLLOUT).encode()
    write(home / ".codex" / name, zstd.compress(data) if name.endswith(".zst") else data)
    assert turns(shop) == [("headless", RULE), ("assistant", "It passes.")]
    assert calls(shop) == [("edit", "a.sql", False)]


def test_a_codex_session_counts_once_after_it_is_packed(shop, home):
    plain = write(home / ".codex/sessions/2026/12/31/rollout-a.jsonl", sample(shop, LEGACY_ROLLOUT))
    before = turns(shop)
    write(plain.with_suffix(".jsonl.zst"), zstd.compress(plain.read_bytes()))
    plain.unlink()
    assert turns(shop) == before


def test_an_edit_and_a_rollback_in_codex(shop, home):
    def event(**payload):
        return {"timestamp": "2026-12-31T01:00:00Z", "type": "event_msg", "payload": payload}

    def said(id, text):
        item = {"type": "UserMessage", "id": id, "content": [{"type": "text", "text": text}]}
        return event(type="item_completed", item=item)

    header = {"id": "s", "cwd": str(shop.root), "source": "cli", "history_mode": "paginated"}
    change = {"type": "FileChange", "id": "c", "status": "completed", "changes": {"src/app.py": {}}}
    rows = [event(**header), said("a", RULE), event(type="item_completed", item=change), said("b", "Use yarn.")]
    write(home / ".codex/sessions/rollout-a.jsonl", lines(*rows, event(type="thread_rolled_back", num_turns=1)))
    assert (turns(shop), calls(shop)) == ([("typed", RULE)], [("edit", "src/app.py", False)])


def test_a_codex_session_that_cannot_be_read_is_reported(shop, home):
    text = sample(shop, LEGACY_ROLLOUT)
    write(home / ".codex/sessions/rollout-new.jsonl", text.replace('"legacy"', '"novel"'))
    write(home / ".codex/sessions/rollout-cut.jsonl.zst", zstd.compress(text.encode()) + zstd.compress(b"{}\n")[:-2])
    notices = " ".join(shop.json("extract")["notices"])
    assert "cannot read Codex's history mode 'novel'" in notices
    assert "rollout-cut.jsonl.zst: cannot be unpacked" in notices


@pytest.fixture
def chats(shop, home):
    write(home / ".gemini/projects.json", json.dumps({"projects": {str(shop.root): "shop"}}))
    return home / ".gemini/tmp/shop/chats"


def test_only_what_was_typed_into_gemini_is_the_users(shop, chats):
    """The session has a hook's answer, a compression that keeps two prompts, a `!` command and a subagent."""
    folder = SAMPLES / "gemini-compressed"
    for path in folder.rglob("*.jsonl"):
        write(chats / path.relative_to(folder), sample(shop, path))
    assert [text for form, text in turns(shop) if form != "assistant"] == [
        *("Where is the port set", RULE, "How are invoices sent", "What is the retry limit"),
        "Ask a helper for the port.",
    ]
    [(summary,)] = shop.sql("SELECT text FROM reports WHERE form = 'summary'")
    assert "Use bun, not node." in summary
    assert ("read", "src/app.py", False) in calls(shop)


def gemini_prompt(id, text):
    return {"id": id, "timestamp": "2026-12-31T01:00:00Z", "type": "user", "content": [{"text": text}]}


def test_a_prompt_that_gemini_took_back_and_sent_again_counts_once(shop, chats):
    rows = [{"sessionId": "s"}, gemini_prompt("a", RULE), {"$rewindTo": "a"}, gemini_prompt("b", RULE)]
    write(chats / "session-a.jsonl", lines(*rows))
    assert turns(shop) == [("typed", RULE)]


def test_a_chat_of_an_older_gemini(shop, chats):
    write(chats / "session-a.json", json.dumps({"sessionId": "s", "messages": [gemini_prompt("a", RULE)]}, indent=2))
    assert turns(shop) == [("typed", RULE)]


def test_a_copilot_session_without_what_others_said_in_the_users_role(shop, home):
    text = sample(shop, "copilot/events.jsonl")
    said = {"type": "user.message", "timestamp": "2026-12-31T02:00:00Z"}
    by_a_subagent = said | {"id": "a", "agentId": "x", "data": {"content": "Always use tabs."}}
    by_a_skill = said | {"id": "b", "data": {"content": "Always use tabs.", "source": "skill-x"}}
    write(home / ".copilot/session-state/one/events.jsonl", text + lines(by_a_subagent, by_a_skill))
    write(home / ".copilot/session-state/elsewhere/events.jsonl", (SAMPLES / "copilot/events.jsonl").read_bytes())
    assert turns(shop) == [("typed", RULE), ("assistant", "It passes.")]
    assert calls(shop) == [("shell", "make test", True), ("shell", "make check", False), ("edit", "a.sql", False)]


def test_an_opencode_session_is_read_as_it_grows(shop, home):
    path = write(home / ".local/share/opencode/opencode.db", "")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(sample(shop, "opencode/opencode.sql"))
        last = db.execute("SELECT id, data, time_updated FROM message ORDER BY time_created DESC").fetchone()
        db.execute("UPDATE message SET data = json_remove(data, '$.time.completed') WHERE id = ?", last[:1])
        assert turns(shop) == [("headless", RULE)]
        db.execute("UPDATE message SET data = ?2, time_updated = ?3 + 5000 WHERE id = ?1", last)
    assert turns(shop) == [("headless", RULE), ("assistant", "It passes.")]
    assert calls(shop) == [("shell", "make test", True), ("shell", "make check", False), ("edit", "a.sql", False)]


def test_an_opencode_database_that_cannot_be_read_is_reported(shop, home):
    path = write(home / ".local/share/opencode/opencode.db", "not a database " * 100)
    assert f"skipped {path}: file is not a database" in shop.json("extract")["notices"]
