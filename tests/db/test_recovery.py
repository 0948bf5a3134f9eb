"""Repairs of the database, and the care of its backup."""

import pytest

from dreamcheck import clock
from dreamcheck.db import database, recovery


def test_commands_are_parsed_again_if_their_table_was_damaged(shop):
    for n in range(3):
        use = {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": "make test"}}
        shop.row("assistant", [use], timestamp=clock.now(-n))
        shop.row("user", [{"type": "tool_result", "tool_use_id": f"t{n}", "content": "ok"}], timestamp=clock.now(-n))
    assert shop.json("distill")["commands"] == 3
    shop.sql("DELETE FROM call_steps WHERE call = 1")
    with database.connect() as db:
        recovery.back_up(db)
    shop.sql("DROP TABLE call_steps")
    assert recovery.repair() == ["call_steps"]
    assert shop.json("distill")["commands"] == 3


@pytest.mark.parametrize("repairs", [True, False], ids=["by doctor", "by the next command"])
@pytest.mark.parametrize("kept", [None, 0, 1])
def test_a_database_that_is_gone_or_cut_to_nothing_is_restored(shop, kept, repairs):
    shop.json("remember", "Keep replies short.")
    shop.say("Never use tabs.")
    shop.json("dream")
    waiting, path = shop.proposals(), database.location()
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    assert "doctor --repair" in shop.run("doctor").out
    said = shop.run("doctor", "--repair").out if repairs else shop.run("dream").err
    assert "the backup of" in " ".join(said.split())
    shop.json("dream")
    assert (len(waiting), shop.proposals(), shop.json("log", "--external")["changes"]) == (1, waiting, [])
    shop.json("undo")
    assert shop.facts() == []


def test_a_backup_is_not_replaced_by_a_database_that_holds_less(shop):
    shop.json("dream")
    earlier = database.location().read_bytes()
    shop.json("remember", "Keep replies short.")
    shop.say("Never use tabs.")
    shop.json("dream")
    backup = database.backup_location().read_bytes()
    database.location().write_bytes(earlier)
    shop.say("Never use emoji.")
    shop.json("dream")
    assert database.backup_location().read_bytes() == backup
    assert "holds less than the backup" in str(shop.json("doctor", status=1))
