"""Other tools' data as they write it, and what each importer makes of it."""

import contextlib
import json
import re

import pytest
from support.other_tools import (
    THEN,
    ULID,
    Onlooker,
    canonical,
    enrol,
    firstbrain,
    insert,
    left_out,
    memory,
    mirror,
    registry,
    texts,
)
from support.sandbox import made_up_password, snapshot, write

from dreamcheck import clock


def test_our_own_store_is_nothing_to_import(shop):
    shop.json("dream")
    assert "Found nothing to import" in shop.run("import").out


def test_a_store_of_the_first_generation_works_in_place(shop):
    shop.fact("cents", "Prices are stored in cents.")
    write(shop.memory / ".consolidation-state.json", "{}")
    before = snapshot(shop.memory)
    assert "works in place, with its 1 fact" in shop.run("import").out
    assert (texts(shop), snapshot(shop.memory)) == ([], before)


def test_a_store_under_an_early_folder_name_is_brought_over(shop, home):
    shop.root = shop.root.rename(home / "my_shop.v2")
    old = shop.config / "projects" / re.sub(r"[^\w.]", "-", str(shop.root)) / "memory"
    write(old / "cents.md", "---\nname: cents\nscope: user-global\n  projects: [x]\ntype: feedback\n---\nUse cents.\n")
    write(old / "copy.md", "---\n# global_ref: copy\nname: copy\n---\nA shared thing.\n")
    assert sum(left_out(shop.json("import")).values()) == 1
    assert texts(shop) == ["Use cents."]


def test_the_store_of_another_project_is_refused(shop, home):
    write(home / "other/memory/a.md", "---\nname: a\n---\nThe garden has beds.\n")
    write(home / "other/memory/.consolidation-state.json", json.dumps({"project_path": str(home / "other")}))
    assert "import it there" in shop.run("import", home / "other/memory").err
    assert texts(shop) == []


def test_domain_sensitivity_status_and_stacks_are_respected(shop):
    canonical(shop, "reviews", "Reviews take two people.")
    canonical(shop, "client", "The client is a bank.", sensitivity="confidential")
    canonical(shop, "py", "Python code gets type hints.", scope="stack-general", applies_any="[python]")
    canonical(shop, "rust", "LEAK one.", scope="stack-general", applies_any="[rust]")
    canonical(shop, "nopy", "LEAK two.", applies_exclude="[python]")
    canonical(shop, "diary", "LEAK three.", folder="personal")
    canonical(shop, "misfiled", "LEAK four.", domain="personal")
    canonical(shop, "vault", "LEAK five.", sensitivity="secret")
    canonical(shop, "odd", "LEAK six.", sensitivity="restricted")
    canonical(shop, "raised", "LEAK seven.")
    canonical(shop, "newer", "LEAK eight.", schema_version=4)
    for status in ("superseded", "tombstoned", "expired"):
        canonical(shop, status, f"Once {status}, never again.", status=status)
    canonical(shop, "deleted", "Deploys happen on Fridays.")
    with registry(shop) as db:
        enrol(db, shop)
        insert(db, "facts", fact_id="f_raised", stem="raised", domain_id="work", status="active", sensitivity="secret")
        insert(db, "tombstones", fact_id="f_deleted", stem="deleted", domain_id="work")
    result = shop.json("import", "--domain", "personal")
    assert texts(shop) == ["Python code gets type hints.", "Reviews take two people.", "The client is a bank."]
    assert "has format 4" in " ".join(result["notices"])
    shop.json("import", "--accept")
    assert b"LEAK" not in shop.stored_bytes()
    kept = (shop.memory / "client.md").read_text()
    assert all(line in kept for line in ("sensitivity: confidential", "domain: work", "scope: project-local"))
    assert not (shop.config / "memory").exists()


def test_a_project_in_no_domain_gets_nothing_until_one_is_named(shop):
    canonical(shop, "reviews", "Reviews take two people.")
    assert "--domain chooses one of: work" in shop.run("import").out
    assert texts(shop) == []
    shop.json("import", shop.config / "consolidate-memory/domains", "--domain", "work")
    assert texts(shop) == ["Reviews take two people."]


def test_no_domain_is_read_while_the_registry_is_damaged(shop):
    canonical(shop, "reviews", "Reviews take two people.")
    write(shop.config / "plugins/data/consolidate-memory/control.sqlite", "no database" * 100)
    assert "no domain is read" in shop.run("import", "--domain", "work").err
    assert texts(shop) == []


def test_what_was_deleted_does_not_come_back_from_a_copy(shop):
    header = "---\nname: {0}\ndescription: On {0}\nscope: user-global\n{1}---\n\n{2}\n"
    mark = "canonical_domain: work\nmetadata:\n  global_ref: {}\n"
    for name, body in (("fridays", "Deploys happen on Fridays."), ("reviews", "Reviews take two people.")):
        canonical(shop, name, body, status="tombstoned" if name == "fridays" else "active")
        write(shop.memory / f"{name}.md", header.format(name, mark.format(name), body))
    write(shop.memory / "gone.md", header.format("gone", "status: expired\n", "The freeze is on."))
    write(shop.config / "memory/fridays.md", header.format("fridays", "", "Deploys happen on Fridays."))
    with registry(shop) as db:
        enrol(db, shop)
    shop.json("import")
    assert len(shop.json("import", "--accept")["decided"]) == 3
    assert shop.json("pull")["pulled"] == []
    assert shop.json("gc")["orphans"] == []
    assert shop.facts() == ["reviews"]


def test_cycle_logs_come_once_and_before_our_own(shop):
    secret = made_up_password()
    shop.say("Always run make check before committing.")
    ours = shop.json("dream", "--yes")["cycle_id"]
    record = {"marker": {"commit": "abc", "timestamp": THEN}, "entries": [{"reason": f"password={secret}"}]}
    ops = shop.config / "plugins/data/consolidate-memory/ops"
    write(ops / "p_1/.consolidation-log.jsonl", f"{json.dumps(record)}\n{{broken\n")
    write(ops / shop.sessions.name / ".consolidation-log.jsonl", json.dumps(record))
    write(ops / "p_2/.consolidation-log.jsonl", json.dumps({"project": "elsewhere"}))
    with registry(shop) as db:
        enrol(db, shop)
    for args, expected in ((["--dry-run"], 1), ([], 1), ([], 0)):
        result = shop.json("import", *args)
        assert sum(source["cycles"] for source in result["sources"]) == expected
        assert "jsonl:2: is not a cycle record" in " ".join(result["notices"])
    first, last = map(json.loads, (shop.memory / ".consolidation-log.jsonl").read_text().splitlines())
    assert (first["marker"]["commit"], last["cycle_id"]) == ("abc", ours)
    assert secret.encode() not in shop.stored_bytes()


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


def test_a_promoted_file_gets_a_cue(shop, home):
    Onlooker(shop, home).proposal("Keep replies short.", "accepted")
    header = f"name: Short replies\ndescription: Promoted from {ULID}\ntype: feedback\nsource: librarian"
    write(shop.memory / "feedback_short.md", f"---\n{header}\n---\n\nKeep replies short.\n")
    write(shop.index, "- [Short replies](feedback_short.md) — feedback\n")
    shop.json("import")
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


def test_mirror_keeps_journey_layer_and_state(shop, home):
    with mirror(home) as db:
        memory(
            db, "I put off hard talks.", id="a1", title="Avoiding conflict", layer="shadow", readiness_state="candidate"
        )
        memory(db, "An old half.", readiness_state="integrated")
        memory(db, "Prices are in cents.", title="[merged] Money units", context="a1, b2")
        memory(db, "The novel has three parts.", id="n1", journey="novel")
        memory(db, "Sleep matters.", journey=None)
        insert(db, "identity", layer="self", key="soul", content="# Soul\n\nI value candour.")
        insert(db, "identity", layer="journey", key="novel", content="A book about whales.")
        for status, ids, text in (
            ("pending", '["a1"]', "Name a conflict early."),
            ("pending", '["n1"]', "Write daily."),
            ("rejected", '["a1"]', "Hide."),
        ):
            insert(db, "consolidations", action="identity_update", proposal=text, source_memory_ids=ids, status=status)
    assert "novel (3), none (1)" in shop.run("import").out
    shop.json("import", "--accept")
    assert shop.facts() == ["avoiding-conflict", "money-units", "name-conflict-early", "self-soul"]
    kept = (shop.memory / "avoiding-conflict.md").read_text()
    assert all(line in kept for line in ("journey: shop", "layer: shadow", "state: candidate", "2026-03-04"))
    assert "(self-soul.md) — I value candour. (unverified)" in shop.index.read_text()
    shop.json("import", "--journey", "none")
    assert texts(shop) == ["Sleep matters."]


@pytest.mark.parametrize("is_running", [True, False])
def test_a_database_is_read_with_its_log_and_left_as_it_is(shop, home, is_running):
    with contextlib.ExitStack() as stack:
        memory(stack.enter_context(mirror(home)), "Prices are in cents.")
        if not is_running:
            stack.close()
        before = snapshot(home / ".mirror-minds")
        assert ("ana/memory.db-wal" in before) == is_running
        shop.json("import")
        assert snapshot(home / ".mirror-minds") == before
    assert texts(shop) == ["Prices are in cents."]


def test_several_users_of_mirror_are_not_mixed(shop, home):
    for user in ("ana", "ben"):
        with mirror(home, user) as db:
            memory(db, f"This is what {user} thinks.")
    assert "several users" in shop.run("import").err
    shop.json("import", home / ".mirror-minds/ben")
    assert texts(shop) == ["This is what ben thinks."]


def test_a_long_identity_comes_in_parts(shop, home):
    paragraphs = [f"Principle {n} holds. " + f"It has reason{n} behind it. " * 40 for n in range(12)]
    with mirror(home) as db:
        insert(db, "identity", layer="ego", key="behavior", content="\n\n".join(paragraphs))
    shop.json("import")
    shop.json("import", "--accept")
    assert shop.facts() == ["ego-behavior", "ego-behavior-2"]
    assert "Principle 11 holds" in (shop.memory / "ego-behavior-2.md").read_text()


def test_of_another_vault_only_this_projects_part_comes(shop, home):
    firstbrain(home / "vault")
    assert "belongs here: garden" in shop.run("import", home / "vault").out
    assert texts(shop) == ["Prices are stored in cents", "Refunds need a second approver"]


def test_a_project_that_is_a_vault_gets_its_sure_insights_once(shop):
    firstbrain(shop.root)
    assert "working in place" in shop.run("import").out
    assert len(texts(shop)) == 5
    path = shop.root / ".claude/memory/insights.md"
    write(path, path.read_text().replace("6 notes", "7 notes"))
    assert shop.json("import")["sources"][0]["proposals"] == []


def test_damaged_newer_and_huge_sources_do_not_stop_the_rest(shop, home):
    tool = Onlooker(shop, home)
    tool.proposal("Keep replies short.")
    write(tool.proposal("Cut short."), '{"proposed": {"bo')
    write(tool.proposal("Deep."), '{"x":' + "[" * 100_000)
    tool.proposal("Huge. " * 1_000_000)
    tool.put("archivist", "decisions/new.json", {"headline": "Another shape"})
    shop.append(tool.chunks("old-1", "user: The narwhal plan."), "{oops\n")
    with mirror(home) as db:
        db.execute("ALTER TABLE memories RENAME COLUMN content TO body")
        insert(db, "identity", layer="self", key="soul", content="I value candour.", updated_at=clock.now(900))
    notices = "\n".join(shop.json("import")["notices"])
    assert notices.count("is damaged, or from a newer version") == 3
    assert all(words in notices for words in ("over the limit", "skipped 1 line", "has no column content"))
    assert texts(shop) == ["I value candour.", "Keep replies short."]
    write(home / ".mirror-minds/ana/memory.db", "not a database " * 100)
    assert "file is not a database" in shop.run("import").err
