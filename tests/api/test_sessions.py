"""Takeaways, accounts of sessions, the brief, and erasing."""

import json
import uuid
import zlib
from pathlib import Path

import pytest
from support.claude_harness import MockAPI
from support.hooks import fire, settle, start
from support.sandbox import age, project

from dreamcheck import clock

DECISION = "We decided on SQLite in src/app.py and src/gone.py because the hosts have no server."


def talk(box, session="s1", days_ago=0):
    when = {"session": session, "timestamp": clock.now(-days_ago)}
    box.say("Why is checkout slow? The API must stay as it is.", **when)
    box.row("assistant", "I tried a cache, but it didn't help. Should we go with Redis?", **when)
    box.say(DECISION, **when)
    box.row("assistant", "The trade-off is one writer. It is still unclear whether refunds are affected.", **when)


def end(box, event="SessionEnd"):
    fire(box, event)
    settle(box)


def test_an_account_of_a_session(shop):
    talk(shop)
    shop.call("Edit", file_path=str(shop.root / "src/billing.py"))
    account = shop.json("sessions", "show")
    assert [one["kind"] for one in account["takeaways"]] == [
        "constraint",
        "dead_end",
        "decision",
        "trade_off",
        "open_question",
    ]
    assert (account["takeaways"][2]["files"], account["files"]) == (["src/app.py"], ["src/billing.py"])
    assert all(title in shop.run("sessions", "show", "s").out for title in ("PROBLEM", "TRADE-OFFS", "OPEN"))
    assert "Why is checkout slow?" in shop.run("sessions").out


def test_pinned_and_then_recent_takeaways_come_back_after_a_compaction(shop):
    shop.say("Let's go with plain SQL for reports.", session="old", timestamp=clock.now(-30))
    shop.say("Let's go with weekly releases from here.", session="older", timestamp=clock.now(-31))
    shop.json("sessions", "pin", "old")
    talk(shop)
    fire(shop, "PreCompact")
    told = start(shop, "s1", source="compact")
    assert told.index("plain SQL") < told.index("SQLite")
    assert ("refunds" in told, "weekly" in told, "must stay" in told) == (True, False, False)
    shop.json("sessions", "pin", "old", "--remove")
    assert "plain SQL" not in start(shop, "next")


def test_a_durable_decision_is_offered_once_and_is_never_safe(shop):
    shop.say("We chose Postgres because compliance needs audit logs.", timestamp=clock.now())
    shop.row("assistant", "I went with a mutex because the driver is not thread-safe.", timestamp=clock.now())
    shop.say("Let's go with that one because it is shorter than the other.", timestamp=clock.now())
    end(shop)
    end(shop)
    assert [(p["safe"], "unverified" in p["reason"]) for p in shop.proposals()] == [(False, False), (False, True)]
    assert "originSessionId: s1" in shop.proposals()[1]["diff"]


def test_a_back_end_captures_only_if_asked_and_its_quotes_are_checked(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    with MockAPI(default="{}", is_side=lambda _: False) as api:
        backend = f'[backend]\nname = "anthropic"\nbase_url = "{api.url}"\n'
        shop.configure(backend)
        turn = shop.say("ok, queue it is")
        end(shop)
        assert api.turns == []
        shop.configure(f"{backend}[hooks]\nuse_backend = true\n")
        shop.say("carry on")
        found = {"kind": "decision", "turn": turn, "files": ["src/app.py", "/etc/hosts"]}
        answers = [
            found | {"text": "Mail goes by queue.", "quote": "queue it is"},
            found | {"text": "Something else.", "quote": "never said"},
        ]
        api.script = [json.dumps({"takeaways": answers})]
        end(shop)
    assert [(t["text"], t["files"]) for t in shop.json("sessions", "show")["takeaways"]] == [
        ("Mail goes by queue.", ["src/app.py"])
    ]


def test_the_brief(shop):
    assert "nothing" in shop.run("brief").out
    talk(shop)
    shop.json("remember", "Keep replies short.", "--name", "short")
    age(shop.fact("idle", "Run `make test`."), 20)
    week = shop.json("brief")
    assert [[item["name"] for item in week[key]] for key in ("learned", "rotting", "never_used")] == [
        ["short"],
        ["memory/idle.md:8"],
        ["idle"],
    ]
    assert week["cost"]["tokens_per_session"] == shop.json("status")["index"]["tokens"]
    assert "1. Mend 1 finding" in shop.run("brief").out


def is_kept(box, word):
    return word.encode() in box.stored_bytes().lower()


@pytest.mark.parametrize("how", ["--session", "--before", "--pattern", "--all"])
def test_a_purge_erases_the_bytes_and_they_are_not_read_again(shop, how):
    word, when = f"zq{uuid.uuid4().hex[:8]}", {"session": "bad", "timestamp": clock.now(-3)}
    shop.say(f"Never deploy {word} on Fridays.", **when)
    shop.say(f"Always ask before touching {word.upper()}.", **when)
    shop.row("assistant", f"We decided to keep {word} because it is a legal requirement.", **when)
    shop.row(
        "assistant", [{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": f"make {word}"}}], **when
    )
    shop.row(
        "user", [{"type": "tool_result", "tool_use_id": "t", "content": f"No rule {word}", "is_error": True}], **when
    )
    shop.say("an innocent remark", session="good", timestamp=clock.now(-1))
    end(shop)
    shop.json("dream", "--rigor", "heavy", "--reason", "test")
    shop.json("review", "reject", shop.proposals()[0]["id"])
    shop.json("dream", "begin")
    start(shop)
    args = {"--session": ["bad"], "--before": [clock.now(-2)[:10]], "--pattern": [word], "--all": []}[how]
    assert (shop.json("purge", how, *args, status=1)["erased"], is_kept(shop, word)) == (False, True)
    assert shop.json("purge", how, *args, "--force")["erased"]
    assert not is_kept(shop, word)
    transcript = shop.sessions / "bad.jsonl"
    transcript.with_name("fork.jsonl").write_text(transcript.read_text().replace('"bad"', '"fork"'))
    shop.json("dream")
    assert (is_kept(shop, word), is_kept(shop, "innocent")) == (False, how != "--all")


def test_a_purge_lists_facts_and_erases_them_once_they_are_forgotten(shop):
    shop.commit("Mention Kestrel")
    shop.json("remember", "The client is called Kestrel.", "--name", "client")
    shop.json("dream")
    result = shop.json("purge", "--pattern", "kestrel", "--force")
    assert (result["facts"], shop.facts()) == ([str(shop.index), str(shop.memory / "client.md")], ["client"])
    assert b"kestrel" not in (shop.data / "state.db").read_bytes().lower()
    shop.json("forget", "client")
    asked = shop.spawn("purge", "--pattern", "kestrel", stdin=b"y\n")
    assert ("the archived fact" in asked.out, "Erased" in asked.out) == (True, True)
    shop.json("dream")
    assert not is_kept(shop, "kestrel")


@pytest.mark.parametrize(
    "args", [[], ["--all", "--pattern", "abc"], ["--pattern", " "], ["--before", "soon"], ["--session", ""]]
)
def test_a_vague_purge_is_refused(shop, args):
    shop.say("hello there")
    assert shop.json("purge", *args, "--force", status=2)["error"]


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


def test_a_listed_path_is_matched_by_whole_names(shop, home):
    shop.configure(f'[history]\nnever_paths = [".env", "*.key", "{home}/tax"]\n')
    kept = ["use os.environ", "use process.env", "loop over d.keys()", "fix the syntax"]
    for text in (*kept, "cat app/.env.local", "看.env文件", "load tls.key", "open ~/tax/2025.md"):
        shop.say(text)
    shop.json("extract")
    assert [text for (text,) in shop.sql("SELECT text FROM turns")] == kept


@pytest.mark.parametrize("pattern", ["4242", "human", "shop/", "light", "added"])
def test_a_pattern_does_not_match_our_own_ids_labels_and_folders(shop, pattern):
    session = f"4242{str(uuid.uuid4())[4:]}"
    shop.say("We decided to use one table for invoices.", session=session)
    shop.say("Never deploy on Fridays.", session=session)
    shop.json("dream", "--yes", "--rigor", "light", "--reason", "test")
    shop.json("sessions", "pin", session)
    assert shop.json("purge", "--pattern", pattern.replace("shop/", str(shop.root.parent)))["found"] == {}


@pytest.mark.parametrize("has_transcript", [True, False])
def test_a_session_goes_with_its_unfinished_call_and_its_forgotten_fact(shop, has_transcript):
    bad, good = str(uuid.uuid4()), str(uuid.uuid4())
    for session, word in ((bad, "kestrel"), (good, "osprey")):
        shop.say(f"Never deploy {word} on Fridays." if session == bad else "Always lint osprey first.", session=session)
        use = {"type": "tool_use", "id": f"toolu_{session[:8]}", "name": "Bash", "input": {"command": f"make {word}"}}
        shop.row("assistant", [use], session=session)
        shop.json("dream", "--yes")
    if not has_transcript:
        (shop.sessions / f"{bad}.jsonl").unlink()
    [fact] = shop.json("purge", "--session", bad, "--force")["facts"]
    shop.json("forget", Path(fact).stem)
    shop.json("purge", "--session", bad, "--force")
    assert not is_kept(shop, "kestrel")
    assert (len(shop.facts()), shop.sql("SELECT input FROM open_calls")) == (1, [("make osprey",)])


def test_purging_all_takes_the_archive_and_what_is_dated_ahead(shop):
    shop.say("Never deploy kestrel on Fridays.")
    shop.say("Always ask about kestrel first.", timestamp=clock.now(1))
    shop.json("remember", "The client is called Kestrel.", "--name", "client")
    shop.json("forget", "client")
    shop.json("dream")
    shop.json("review", "defer", shop.proposals()[0]["id"])
    shop.json("purge", "--all", "--force")
    assert not is_kept(shop, "kestrel")


def test_a_purge_that_finds_nothing_still_clears_the_backup_and_caches(shop):
    shop.say("about kestrel")
    note = shop.fact("client", "The client is called Kestrel.")
    shop.json("purge", "--pattern", "client is called", "--force")
    end(shop)
    assert (shop.data / "state.backup.db").exists()
    shop.sql("UPDATE turns SET read_at = '2000'")
    shop.sql("UPDATE signals SET read_at = '2000'")
    note.write_text(note.read_text().replace("Kestrel", "something"))
    assert shop.json("purge", "--pattern", "kestrel", "--force")["found"] == {}
    assert (is_kept(shop, "kestrel"), (shop.data / "state.backup.db").exists()) == (False, True)


def test_a_purge_names_the_other_projects_and_instruction_files_that_match(shop, home):
    other = project(home / "other")
    shop.write({"CLAUDE.md": "Mind the 秘密 计划.\n"})
    for box in (shop, other):
        box.say("我们的秘密\n计划")
        box.json("extract")
    result = shop.json("purge", "--pattern", "秘密 计划", "--force")
    assert (result["facts"], len(shop.sql("SELECT text FROM turns"))) == ([str(shop.root / "CLAUDE.md")], 1)
    assert f"{other.root} matches too" in result["notices"][-1]
    assert other.json("purge", "--pattern", "秘密 计划", "--force")["notices"] == []
    assert not is_kept(shop, "秘密")


def test_a_purge_reaches_a_vaults_compressed_records(shop):
    def records():
        return b"".join(zlib.decompress(data) for (data,) in shop.sql("SELECT data FROM vault_records"))

    shop.write({f"kestrel/n{n}.md": f"Note {n} #kestrel #osprey\n" for n in range(5)})
    shop.write({"Kestrel Launch.md": "---\ntype: project\n---\nGo.\n"})
    shop.json("vault", "insights", "--distill")
    shop.json("vault", "projects", "update", "Kestrel Launch")
    result = shop.json("purge", "--pattern", "kestrel", "--force")
    assert (b"kestrel" in records().lower(), b"osprey" in records(), is_kept(shop, "kestrel")) == (False, True, False)
    assert str(shop.root / ".claude/memory/insights.md") in result["facts"]
    shop.json("vault", "insights", "--distill")
    assert len(shop.json("vault", "projects", "update")["projects"]) == 1


def test_takeaways_that_do_not_fit_the_budget_are_not_called_stale_notes(shop):
    shop.configure("[hooks]\nstart_characters = 300\n")
    talk(shop)
    end(shop)
    told = start(shop)
    assert (len(told) <= 300, "`dreamcheck sessions show`" in told, "stale" in told) == (True, True, False)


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
