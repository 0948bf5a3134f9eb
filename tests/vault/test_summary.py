"""What `vault insights` and `status` show of a vault."""

from support.vault import DOCKER


def test_only_a_confident_insight_gets_a_callout(vault):
    (callout,) = vault.json("vault", "insights")["callouts"]
    assert callout.startswith("> **Pattern noticed:** You use #docker")
    assert callout.endswith("?")
    vault.distill_unrelated_notes(1)
    shown = vault.run("vault", "insights").out
    assert DOCKER in shown
    assert "Pattern noticed" not in shown


def test_status_shows_the_four_layers(empty):
    empty.add("#docker", 3)
    empty.write_project()
    empty.write({"MEMORY.md": "line\n" * 50, empty.folder / "garden.md": "Topic"})
    assert empty.json("status")["vault"] is None
    empty.distill()
    empty.projects("update", "web")
    layers = empty.json("status")["vault"]
    assert layers["working"]["topic_files"] == [str(empty.folder / "garden.md")]
    assert (layers["insights"]["count"], layers["projects"]["active"][0]["name"]) == (1, "Website Relaunch")
    assert "over 50 lines" not in empty.run("status").out
    empty.append(empty.root / "MEMORY.md", "one more\n")
    assert "over 50 lines" in empty.run("status").out
