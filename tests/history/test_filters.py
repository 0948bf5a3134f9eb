"""What is never stored: marked exchanges and listed paths."""

import pytest
from support.sessions import is_kept


def test_a_marked_exchange_and_listed_paths_are_never_kept(shop):
    shop.configure('[history]\nnever_paths = ["~/clients/*/notes"]\n')
    shop.say("about alpha [dreamcheck:skip]")
    shop.json("extract")
    shop.row("assistant", "about bravo")
    shop.call("Bash", command="make charlie")
    shop.say("about delta")
    shop.say("read clients/echo/notes.md")
    shop.call("Read", file_path="/home/me/clients/foxtrot/notes/a.md")
    shop.json("extract")
    assert [word for word in ("alpha", "bravo", "charlie", "delta", "echo/", "foxtrot") if is_kept(shop, word)] == [
        "delta"
    ]


def test_speaking_up_while_the_agent_works_does_not_end_a_marked_exchange(shop):
    shop.say("about alpha [dreamcheck:skip]")
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "about bravo", "origin": {"kind": "human"}}
    shop.row("attachment", "", attachment=queued)
    shop.row("assistant", "about charlie")
    shop.say("about delta")
    shop.row("attachment", "", attachment=queued | {"prompt": "about golf"})
    shop.json("extract")
    assert shop.sql("SELECT text FROM turns") == [("about delta",), ("about golf",)]


@pytest.mark.parametrize("is_read_between", [True, False])
def test_a_subagents_calls_in_a_marked_exchange_are_not_kept(shop, is_read_between):
    where = {"session": "s1/subagents/agent-1", "sessionId": "s1", "isSidechain": True}
    for word, marker in (("alpha", ""), ("bravo", " [dreamcheck:skip]"), ("charlie", "")):
        shop.say(f"go on{marker}")
        if is_read_between:
            shop.json("extract")
        shop.row("assistant", [{"type": "tool_use", "id": word, "name": "Bash", "input": {"command": word}}], **where)
        shop.row("user", [{"type": "tool_result", "tool_use_id": word, "content": "ok"}], **where)
    shop.json("extract")
    assert (shop.sql("SELECT input FROM calls"), is_kept(shop, "bravo")) == ([("alpha",), ("charlie",)], False)


def test_a_listed_path_is_matched_by_whole_names(shop, home):
    shop.configure(f'[history]\nnever_paths = [".env", "*.key", "{home.as_posix()}/tax"]\n')
    kept = ["use os.environ", "use process.env", "loop over d.keys()", "fix the syntax"]
    for text in (*kept, "cat app/.env.local", "看.env文件", "load tls.key", "open ~/tax/2025.md"):
        shop.say(text)
    shop.json("extract")
    assert [text for (text,) in shop.sql("SELECT text FROM turns")] == kept
