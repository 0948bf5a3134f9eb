"""The self-test, and the ways back from damage."""

import json

import pytest
from support.hooks import start
from support.sandbox import made_up_password, snapshot, write

from dreamcheck.changes import undo
from dreamcheck.history import ingest


@pytest.fixture
def lived(shop):
    shop.commit("Docs", {"CLAUDE.md": "See `src/billing.py`.\n"})
    shop.fact("invoice-rules", "Invoices for the northern warehouse leave from `src/billing.py`.")
    shop.fact("gone", "Run `make test`.")
    write(shop.memory / "odd.md", "---\r\ndescription: Build: twice\r\n---\r\nCaf\xe9.".encode("latin-1"))
    shop.move("src/billing.py", "src/pay.py")
    return shop


def problems(box, *args, status=1):
    return [
        check["name"] for check in box.json("doctor", *args, status=status)["checks"] if check["state"] == "problem"
    ]


@pytest.mark.parametrize("moved", [False, True])
def test_the_self_test_passes_touches_nothing_and_quotes_nothing(lived, home, moved):
    if moved:
        elsewhere = lived.memory.rename(home / "elsewhere")
        lived.write({".claude/settings.local.json": json.dumps({"autoMemoryDirectory": str(elsewhere)})})
    before = snapshot(home)
    done = lived.run("doctor", "--self-test")
    assert (done.status, "all 3 facts" in done.out, "0 changes" in done.out, snapshot(home)) == (0, True, False, before)
    assert problems(lived, "--shareable", write(home / "r.md", done.out), status=0) == []


def test_the_self_test_can_fail(lived, monkeypatch):
    monkeypatch.setattr(undo, "undo", lambda *_: None)
    monkeypatch.setattr(ingest, "redact", lambda text: text)
    assert problems(lived, "--self-test") == ["secrecy", "undoing"]


def test_a_report_is_screened(lived, home):
    lines = [
        "Two of three findings were right.",
        f"password={made_up_password()}",
        "see /home/me/x",
        "in src/pay.py:3",
        "invoice-rules is stale",
        "It says invoices for the",
        "northern warehouse do.",
    ]
    assert problems(lived, "--shareable", write(home / "r.md", "\n".join(lines))) == [
        f"line {n}" for n in (2, 3, 4, 5, 7)
    ]


@pytest.mark.parametrize("damage", ["the header", "a table"])
def test_a_damaged_database_is_repaired_with_its_queue_journal_and_history(lived, damage):
    lived.say("the kestrel cache is flaky")
    notes = snapshot(lived.memory)
    lived.json("dream", "--yes")
    waiting, path = lived.proposals(), lived.data / "state.db"
    (lived.sessions / "s1.jsonl").unlink()
    [(page,)] = lived.sql("SELECT rootpage FROM sqlite_schema WHERE name = 'steps'")
    with path.open("r+b") as file:
        file.seek(0 if damage == "the header" else (page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "doctor --repair" in lived.run("doctor").out
    lived.json("doctor", "--repair")
    assert (problems(lived, status=0), lived.proposals()) == ([], waiting)
    assert lived.json("recall", "kestrel")["results"]
    lived.json("undo")
    assert snapshot(lived.memory) == notes
    lived.json("purge", "--pattern", "kestrel", "--force")
    assert b"kestrel" not in lived.stored_bytes()


def test_damaged_caches_are_made_again(lived):
    lived.say("the kestrel cache is flaky")
    lived.json("recall", "kestrel")
    start(lived)
    for path in (path for path in lived.data.rglob("*.db") if not path.name.startswith("state")):
        path.write_bytes(b"garbage" * 999)
    assert lived.json("recall", "kestrel")["results"]
    start(lived, "second")
    assert "out of date" in start(lived, "third")


def test_what_is_said_after_a_repair_is_gathered_though_later_turns_were_gone(shop):
    for number in range(3):
        shop.say(f"about kestrel {number}")
    shop.json("extract")
    shop.json("sessions", "show")
    shop.json("purge", "--pattern", "kestrel", "--force")
    [(page,)] = shop.sql("SELECT rootpage FROM sqlite_schema WHERE name = 'steps'")
    with (shop.data / "state.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    shop.json("doctor", "--repair")
    shop.say("We decided to use one table for invoices.")
    assert any("invoices" in signal["text"] for signal in shop.json("extract")["signals"])
    assert len(shop.json("sessions", "show")["takeaways"]) == 1


@pytest.mark.parametrize("path", ["./src/app.py", "/work/shop/src/app.py", "src\\app.py", "shop/api"])
def test_a_file_or_the_project_is_found_inside_a_longer_path(shop, path):
    report = shop.data.parent / "report.md"
    report.write_text(f"It failed on {path} today.\n")
    assert "names the project" in shop.run("doctor", "--shareable", report).out
