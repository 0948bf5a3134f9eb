"""Importing Onlooker's artifacts, proposals, tombstones and chunks."""

import re

from support.other_tools import ULID, Onlooker, left_out, texts
from support.sandbox import made_up_password, write


def test_artifacts_become_takeaways_and_the_durable_ones_proposals(shop, home):
    tool, why = Onlooker(shop, home), "We keep it so because the auditors read the raw tables."
    pinned = tool.artifact("Invoices are append-only", why, files=["src/billing.py", "/etc/passwd"])
    tool.artifact("Renamed a variable", "Short.")
    tool.artifact("Who pays for refunds?", why, kind="open_question")
    tool.proposal("Queues are too slow for us.", "rejected", artifacts=[tool.artifact("No queues", why)])
    tool.proposal("Use tabs in the Makefile.", "accepted")
    tool.proposal("Keep replies short.")
    tool.put("archivist", "pinned.json", {"ids": [pinned]})
    Onlooker(shop, home, "root:/elsewhere").artifact("LEAK of another project", why)
    shop.json("import")
    assert texts(shop) == [f"Invoices are append-only. {why}", "Keep replies short."]
    found = shop.json("sessions", "show", "old-1")["takeaways"]
    assert [one["files"] for one in found if one["pinned"]] == [["src/billing.py"]]
    assert len(found) == 4
    assert b"LEAK" not in shop.stored_bytes()


def test_the_key_is_found_under_another_spelling_of_the_remote(shop, home, monkeypatch):
    shop.git("remote", "add", "origin", "git@example.com:acme/shop.git")
    Onlooker(shop, home / "far", "remote:https://example.com/acme/shop").proposal("Keep replies short.")
    monkeypatch.setenv("ONLOOKER_DIR", str(home / "far/.onlooker"))
    shop.json("import")
    assert texts(shop) == ["Keep replies short."]


def test_the_gate_honours_a_hash_until_the_user_asks(shop, home):
    Onlooker(shop, home).tombstone("always  squash commits\nbefore merging.")
    shop.json("import")
    shop.say("Always squash commits before merging.")
    shop.json("dream", "--yes")
    assert (shop.facts(), shop.proposals()) == ([], [])
    assert "you rejected this on 2026-03-04" in shop.run("remember", "Always squash commits before merging.").err
    shop.json("import")
    assert shop.sql("SELECT * FROM tombstones") == []


def test_a_promoted_file_gets_a_description(shop, home):
    Onlooker(shop, home).proposal("Keep replies short.", "accepted")
    header = f"name: Short replies\ndescription: Promoted from {ULID}\ntype: feedback\nsource: librarian"
    write(shop.memory / "feedback_short.md", f"---\n{header}\n---\n\nKeep replies short.\n")
    write(shop.index, "- [Short replies](feedback_short.md) — feedback\n")
    (proposal,) = shop.json("import")["sources"][0]["proposals"]
    assert "its description does not say" in proposal["text"]
    shop.json("import", "--accept")
    assert shop.index.read_text() == "- [Short replies](feedback_short.md) — Keep replies short.\n"


def test_chunks_are_recallable_once_and_never_the_users_words(shop, home):
    secret = made_up_password()
    talk = f"user: Always deploy from the zeppelin branch.\nassistant: I set password={secret} for the quokka host.\nOK"
    start = talk.index(secret) + 3
    Onlooker(shop, home).chunks("old-1", talk[: start + 25], talk[start:], "user: [historian:skip] my salary")
    shop.json("import")
    assert [r["kind"] for r in shop.json("recall", "quokka")["results"] if "quokka" in r["text"]] == ["turn"]
    shop.json("dream", "--yes")
    assert shop.facts() == []
    assert not any(word.encode() in shop.stored_bytes() for word in (secret[3:], "salary"))


def test_what_was_purged_stays_out(shop, home):
    tool = Onlooker(shop, home)
    shop.say("The walrus plan is private.", session="read")
    shop.say("Hello there.", session="gone")
    shop.json("purge", "--pattern", "walrus", "--force")
    shop.json("purge", "--session", "gone", "--force")
    tool.chunks("read", "user: The walrus plan is private.")
    tool.artifact("The walrus is off", "We dropped it because it cost far too much to feed.", session="gone")
    tool.chunks("old-1", "user: The narwhal plan.")
    tool.artifact("The narwhal is on", "We chose it because it costs very little to feed.")
    shop.json("import")
    assert b"narwhal" in shop.stored_bytes()
    shop.json("purge", "--pattern", "narwhal", "--force")
    shop.json("import")
    assert not re.search(rb"walrus|narwhal", shop.stored_bytes())


def test_with_history_off_no_history_is_imported(shop, home):
    shop.configure("[history]\nenabled = false\n")
    Onlooker(shop, home).chunks("old-1", "user: The narwhal plan.")
    assert left_out(shop.json("import")) == {"takeaways and chunks, since history is turned off": 1}
    assert b"narwhal" not in shop.stored_bytes()
