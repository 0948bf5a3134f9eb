"""Importing a Firstbrain vault."""

from support.other_tools import firstbrain, left_out, texts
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


def test_preferences_are_proposed_and_every_other_file_is_named(shop, home):
    items = "Observed during sessions.\n\n## Style\n\n- Prefers tables to prose\n- (none yet)\n"
    for root in (shop.root, home / "vault"):
        write(root / ".claude/memory/preferences.md", f"---\nupdated: 2026-03-04\n---\n\n# User Preferences\n\n{items}")
        write(root / ".claude/memory/projects.md", "# Project Context\n\n## Shop\n\n- **Status:** active\n")
    named = ["preferences.md, which stays in the vault", "projects.md, which stays in the vault"]
    assert (list(left_out(shop.json("import", home / "vault"))), texts(shop)) == (named, [])
    assert (list(left_out(shop.json("import"))), texts(shop)) == (named[1:], ["Prefers tables to prose"])
