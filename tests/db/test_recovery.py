"""What a repair does with a table that it cannot read whole."""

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
