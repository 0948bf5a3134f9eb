"""Purge erases what it is asked to, with all that stems from it, and nothing else."""

import uuid
import zlib
from pathlib import Path

import pytest
from support.hooks import start
from support.sandbox import Sandbox, project, write
from support.sessions import end, is_kept, use_every_feature

from dreamcheck import clock
from dreamcheck.notes.store import ARCHIVE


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


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_sessions_archived_fact_goes_whatever_its_line_ends(shop, line_end):
    session = str(uuid.uuid4())
    shop.say("an innocent remark", session=session)
    lines = ["---", "metadata:", f"  originSessionId: {session}", "---", "The client is called Kestrel.", ""]
    archived = write(shop.memory / ARCHIVE / "client.md", line_end.join(lines).encode())
    assert shop.json("purge", "--session", session, "--force")["archived_facts"] == [str(archived)]
    assert not archived.exists()


def test_a_pattern_is_in_no_file_after_every_feature_was_used(shop):
    use_every_feature(shop, "zebracorp")
    assert shop.sql("SELECT key FROM verdicts WHERE data LIKE '%zebracorp%'")
    assert shop.sql("SELECT project FROM open_checks WHERE data LIKE '%zebracorp%'")
    assert shop.sql("SELECT name FROM synced WHERE offered LIKE '%zebracorp%'")
    assert shop.sql("SELECT key FROM imported")
    shop.json("forget", "zebracorp-freeze")
    shop.json("dream", "begin")
    shop.json("purge", "--pattern", "zebracorp", "--force")
    folders = (shop.data, shop.memory, shop.config / "memory")
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert shop.data / "state.backup.db" in files
    assert [path for path in files if b"zebracorp" in path.read_bytes().lower()] == []


def test_a_purge_reaches_what_stayed_behind_when_the_project_was_renamed(shop, home):
    shop.fact("office", "The office closes at six.")
    shop.say("Never deploy kestrel on Fridays.")
    shop.commit("Mention Kestrel")
    shop.json("dream")
    moved = Sandbox(shop.root.rename(home / "store"))
    moved.json("pull")
    moved.json("review", "accept", moved.proposals()[0]["id"])
    assert moved.json("purge", "--pattern", "kestrel", "--force")["notices"] == []
    assert b"kestrel" not in (moved.data / "state.db").read_bytes().lower()
