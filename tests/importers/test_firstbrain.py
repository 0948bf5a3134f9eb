"""Importing a Firstbrain vault."""

from support.other_tools import firstbrain, texts
from support.sandbox import write


def test_another_vault_gives_only_this_projects_part(shop, home):
    firstbrain(home / "vault")
    assert "belongs here: garden" in shop.run("import", home / "vault").out
    assert texts(shop) == ["Prices are stored in cents", "Refunds need a second approver"]


def test_a_project_that_is_a_vault_gets_its_confident_insights_once(shop):
    firstbrain(shop.root)
    assert "working in place" in shop.run("import").out
    assert len(texts(shop)) == 5
    path = shop.root / ".claude/memory/insights.md"
    write(path, path.read_text().replace("6 notes", "7 notes"))
    assert shop.json("import")["sources"][0]["proposals"] == []
