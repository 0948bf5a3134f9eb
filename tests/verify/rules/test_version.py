"""The version rule, on a sentence about how one release behaves."""


def test_a_blamed_release_is_a_suspect_and_is_never_rewritten(shop):
    note = "The leftlib 6.0.3 SDK ignores the endpoint.\n"
    shop.commit("Add", {"requirements.txt": "leftlib==6.0.3\n", "CLAUDE.md": note})
    shop.commit("Bump", {"requirements.txt": "leftlib==6.0.5\n"})
    result = shop.json("check", "--suspects")
    assert result["findings"] == []
    assert "had 6.0.3 until" in result["suspects"][0]["reason"]


def test_a_version_that_never_held_is_named_beside_the_declared_one(shop):
    shop.commit("Add", {"requirements.txt": "leftlib==6.0.5\n", "CLAUDE.md": "## Stack\n\n- leftlib 5.1\n"})
    assert "requirements.txt has leftlib ==6.0.5, and not 5.1" in shop.run("check", "--suspects").out
