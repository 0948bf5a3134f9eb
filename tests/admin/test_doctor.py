"""`doctor` and `doctor --repair`."""

import pytest
from support.doctor import checks, problems, with_stale_notes
from support.hooks import start
from support.platforms import posix_only
from support.sandbox import Sandbox, snapshot, write


@pytest.mark.parametrize("damage", ["the header", "a table"])
def test_a_damaged_database_is_repaired_with_its_queue_journal_and_history(shop, damage):
    with_stale_notes(shop)
    shop.say("the kestrel cache is flaky")
    notes = snapshot(shop.memory)
    shop.json("dream", "--yes")
    waiting, path = shop.proposals(), shop.data / "state.db"
    (shop.sessions / "s1.jsonl").unlink()
    [(page,)] = shop.sql("SELECT rootpage FROM sqlite_schema WHERE name = 'steps'")
    with path.open("r+b") as file:
        file.seek(0 if damage == "the header" else (page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "doctor --repair" in shop.run("doctor").out
    shop.json("doctor", "--repair")
    assert (problems(shop, status=0), shop.proposals()) == ([], waiting)
    assert shop.json("recall", "kestrel")["results"]
    shop.json("undo")
    assert snapshot(shop.memory) == notes
    shop.json("purge", "--pattern", "kestrel", "--force")
    assert b"kestrel" not in shop.stored_bytes()


def test_damaged_caches_are_made_again(shop):
    with_stale_notes(shop)
    shop.say("the kestrel cache is flaky")
    shop.json("recall", "kestrel")
    start(shop)
    for path in (path for path in shop.data.rglob("*.db") if not path.name.startswith("state")):
        path.write_bytes(b"garbage" * 999)
    assert shop.json("recall", "kestrel")["results"]
    start(shop, "second")
    assert "out of date" in start(shop, "third")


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


@posix_only("a program with no suffix")
def test_the_doctor_names_what_is_missing(shop, home, monkeypatch):
    write(home / "tools/claude", "").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home / 'tools'}:/usr/bin:/bin")
    results = checks(shop)
    assert str(shop.memory) in results["store"]["detail"]
    assert "spends your Claude quota" in results["back end"]["remedy"]
    shop.json("install", "cursor")
    (home / ".cursor/mcp.json").write_text("{}")
    shop.configure('[backend]\nname = "anthropic"')
    results = checks(shop, status=1)
    assert (results["cursor"]["detail"], results["back end"]["detail"]) == (
        "missing: the MCP server",
        "anthropic needs the variable ANTHROPIC_API_KEY",
    )
    shop.configure("[backend")
    assert "config.toml" in checks(shop, status=1)["settings"]["detail"]


def test_the_doctor_sees_a_plugin_that_is_set_for_one_project(shop):
    shop.write({".claude/settings.json": '{"enabledPlugins": {"dreamcheck@dreamcheck": true}}'})
    assert checks(shop)["hooks"]["state"] == "ok"
    shop.write({".claude/settings.local.json": '{"enabledPlugins": {"dreamcheck@dreamcheck": false}}'})
    assert checks(shop)["hooks"]["state"] == "note"


@pytest.mark.parametrize("has_git", [False, True])
def test_a_missing_history_is_reported_once_and_other_notices_are_kept(home, has_git):
    box = Sandbox(home / "plain")
    if has_git:
        box.git("init", "-q")
    box.write({".claude/settings.json": "{,"})
    results = box.json("doctor")["checks"]
    assert "no full history" in results[0]["detail"]
    assert ["not valid JSON" in check["detail"] for check in results if check["name"] == "notice"] == [True]
