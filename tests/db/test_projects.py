"""A renamed project takes over what was kept for its old folder."""

from support.sandbox import Sandbox
from support.sessions import signals, use_every_feature

from dreamcheck.db.tables import TABLES


def test_everything_that_should_follow_a_renamed_project_does(shop, home):
    use_every_feature(shop, "kestrel")
    shop.json("sessions", "pin", "s1")
    shop.say("Always run the linter first.")
    commands = shop.json("distill")["commands"]
    [(old,)] = shop.sql("SELECT id FROM projects")
    shop.sql("INSERT INTO model_calls VALUES (1, ?, '2026', 'claude', 'sonnet', 'pair', 1, 1, 0, 1, 'ok')", old)
    waiting = shop.proposals()[0]["id"]
    shop.sql("INSERT INTO imported VALUES (?, 'a', 'onlooker', ''), (?, 'b', 'onlooker', ?)", old, old, waiting)
    moving = [name for name, table in TABLES.items() if table.adoption == "move" and table.scope == "project"]
    shop.sql("INSERT INTO purged VALUES (?, 'id', 'gone')", old)
    before = {name: shop.sql(f"SELECT count(*) FROM {name}")[0][0] for name in moving}
    assert all(before.values()), before

    moved = Sandbox(shop.root.rename(home / "store"))
    moved.say("hello from the new folder", session="s2")
    moved.call("Bash", command="make check")
    moved.json("extract")
    moved.json("distill")
    moved.json("pull")
    moved.json("review", "accept", moved.proposals()[0]["id"])

    for name in set(moving) - {"imported"}:
        assert moved.sql(f"SELECT count(*) FROM {name} WHERE project != ?", old)[0][0] >= before[name], name
    assert moved.sql("SELECT key, project = ? FROM imported WHERE key IN ('a', 'b')", old) == [("a", 0)]
    assert moved.sql("SELECT DISTINCT root FROM vault_records") == [(str(moved.root),)]
    assert moved.json("distill")["commands"] >= commands > 0
    assert moved.json("sessions", "show", "s1")["takeaways"][0]["pinned"]
    assert "Always run the linter first." in signals(moved)
