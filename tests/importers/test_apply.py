"""What holds for every import: it goes through the gate, happens once, and can be decided in bulk."""

import pytest
from support.other_tools import Onlooker, insert, memory, mirror, texts
from support.sandbox import made_up_password, snapshot

from dreamcheck.cli import importing
from dreamcheck.importers.api import SYSTEMS

RULES = ("Keep replies short.", "Name branches after tickets.", "Write commit subjects in lower case.")


@pytest.fixture
def tool(shop, home):
    made = Onlooker(shop, home)
    for rule in RULES:
        made.proposal(rule, title="")
    return made


def id_of(box, words):
    return box.json("import", "--list", "--match", words)["proposals"][0]["id"]


def test_the_command_offers_every_system():
    assert tuple(SYSTEMS) == importing.SYSTEMS


def test_nothing_to_import_and_wrong_usage(shop, home):
    assert "Found nothing to import" in shop.run("import").out
    for args, words in (
        (["nowhere"], "no such file or folder"),
        (["src"], "holds no data of"),
        (["Makefile"], "holds no data of"),
        (["--accept", "--dry-run"], "stand alone"),
        (["--accept", "--match", ""], "takes some text"),
    ):
        done = shop.run("import", *args)
        assert (done.status, words in done.err) == (2, True)


def test_a_dry_run_shows_the_same_and_changes_nothing(shop, home, tool):
    tool.chunks("old-1", "user: The narwhal plan.")
    before = snapshot(home)
    preview = shop.json("import", "--dry-run")
    assert snapshot(home) == before
    assert preview["sources"] == shop.json("import")["sources"]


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


def test_the_gate_turns_away_what_is_false_or_known(shop, tool):
    shop.fact("short", RULES[0], type="feedback")
    shop.move("src/billing.py", "src/invoices.py")
    tool.proposal("Invoices are sent from `src/billing.py`.", type="project")
    assert [r["check"] for r in shop.json("import")["sources"][0]["refused"]] == ["duplicate", "claims"]


def test_accepting_all_replaces_nothing_and_is_one_undo(shop, tool):
    shop.fact("main", "Never push to main.", type="feedback")
    tool.proposal("Always push to main.")
    shop.json("import")
    before = snapshot(shop.memory)
    result = shop.json("import", "--accept")
    assert (len(result["decided"]), [held["text"] for held in result["held"]]) == (3, ["Always push to main."])
    assert "main" in shop.facts()
    shop.json("undo")
    assert (snapshot(shop.memory), len(texts(shop))) == (before, 4)


def test_accepting_all_stops_at_the_clients_cut_off(shop, tool):
    shop.configure("[cutoff]\nlines = 3\n")
    shop.fact("cents", "Prices are in cents.")
    shop.json("import")
    result = shop.json("import", "--accept")
    assert (len(result["decided"]), result["no_room"], result["waiting"]) == (2, 1, 1)
    assert shop.json("status")["index"]["cut_lines"] == 0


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
