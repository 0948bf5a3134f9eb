"""Every imported fact goes through the gate, and is offered once."""

from support.other_tools import RULES, Onlooker, canonical, insert, memory, mirror, texts
from support.sandbox import made_up_password, write

from dreamcheck.notes import shared_fields
from dreamcheck.project import Project
from dreamcheck.text import digest


def id_of(box, words):
    return box.json("import", "--list", "--match", words)["proposals"][0]["id"]


def test_nothing_imported_is_safe_or_confirmed_or_expires(shop, tool):
    tool.proposal("`MAX_RETRIES` is 3 in `src/app.py`.", type="project")
    shop.json("import")
    shop.sql("UPDATE proposals SET since = '2020-01-01', data = json_set(data, '$.since', '2020-01-01')")
    shop.json("dream", "--yes")
    assert [p["safe"] for p in shop.proposals()] == [False] * 4
    shop.json("import", "--accept")
    assert shop.index.read_text().count("(unverified)") == 4
    assert not any("checked_by" in path.read_text() for path in shop.memory.glob("*.md"))


def test_an_import_does_not_vouch_for_a_headless_prompt(shop, home):
    shop.say("Always squash commits before merging.", origin=None, promptSource="sdk", entrypoint="sdk-cli")
    shop.json("dream")
    Onlooker(shop, home).proposal("Always squash commits before merging.")
    shop.json("import")
    assert [p["safe"] for p in shop.proposals()] == [False]


def test_a_second_import_adds_nothing_whatever_was_decided(shop, tool):
    shop.json("import")
    shop.json("review", "accept", id_of(shop, "replies"))
    shop.json("review", "edit", id_of(shop, "branches"), "--content", "A ticket number starts each ref.")
    shop.json("import", "--reject")
    source = shop.json("import")["sources"][0]
    assert (source["proposals"], source["known"], shop.proposals()) == ([], 3, [])
    tool.proposal("Pin every dependency.")
    shop.json("import")
    assert texts(shop) == ["Pin every dependency."]


def test_the_gate_rejects_what_is_false_or_known(shop, tool):
    shop.fact("short", RULES[0], type="feedback")
    shop.move("src/billing.py", "src/invoices.py")
    tool.proposal("Invoices are sent from `src/billing.py`.", type="project")
    assert [r["check"] for r in shop.json("import")["sources"][0]["refused"]] == ["duplicate", "claims"]


def test_no_secret_gets_in(shop, home, tool):
    secret = made_up_password()
    said = f"The staging database takes password={secret} because the proxy insists on one."
    tool.proposal(said, title=f"Login {secret}")
    tool.proposal(f"Log in with password={secret} by hand.", "rejected")
    tool.artifact("Staging has a login", said)
    tool.chunks("old-1", said)
    with mirror(home) as db:
        memory(db, f"Backups use password={secret} each night.", title=f"Backups with {secret}", context=said)
        insert(db, "identity", layer="user", key="access", content=f"My mail has password={secret} for now.")
        insert(db, "consolidations", action="shadow_candidate", proposal=f"I reuse password={secret}", status="pending")
    shown = [shop.run("import", "--journey", "none"), shop.run("import", "--list"), shop.run("import", "--accept")]
    assert "Backups use password=[REDACTED" in shown[1].out
    assert secret.lower() not in str(shown).lower()
    assert secret.lower().encode() not in shop.stored_bytes().lower()


def test_clean_up_proposals_keep_their_released_ids(shop, tool):
    canonical(shop, "copy", "Reviews take two people.")
    cases = {
        "bare": ("source: librarian", 'its cue says nothing of it; make that "Reviews take two people."'),
        "copy": (
            "canonical_domain: work\nmetadata:\n  global_ref: copy",
            "a copy from the domain work; make it this project's own",
        ),
        "old": (
            "status: expired",
            "consolidate-memory has it as expired, and its file is still in the store; archive it",
        ),
    }
    for name, (fields, _) in cases.items():
        write(shop.memory / f"{name}.md", f"---\ndescription: feedback\n{fields}\n---\n\nReviews take two people.\n")
    shop.json("import", "--domain", "work")
    expected = {
        digest(shop.root, shop.memory, "tidy", fact.path, shared_fields.revision(fact), cases[fact.name][1], length=8)
        for fact in Project(shop.root).store.facts
    }
    assert {proposal["id"] for proposal in shop.proposals() if proposal["kind"] == "tidy"} == expected


def test_a_secret_in_a_long_text_is_not_dropped_silently(shop, home):
    with mirror(home) as db:
        memory(db, f"Backups use password={made_up_password()} each night.\n\n" + "They take an hour.\n\n" * 500)
    assert "withheld a secret (password)" in str(shop.json("import", "--journey", "none"))


def test_a_fact_stays_known_if_an_earlier_release_redacted_less_of_it(shop, tool, monkeypatch):
    tool.proposal(f"Staging needs define('DB_PASSWORD', '{made_up_password()}') to start.", type="project")
    with monkeypatch.context() as earlier:
        earlier.setattr("dreamcheck.importers.apply.redact", lambda text: text)
        shop.json("import")
    known = shop.sql("SELECT key FROM imported")
    shop.json("import")
    assert shop.sql("SELECT key FROM imported") == known
