"""The version rule, on a sentence about how one release behaves."""


def test_a_blamed_release_is_a_suspect_and_is_never_rewritten(shop):
    note = "The leftlib 6.0.3 SDK ignores the endpoint.\n"
    shop.commit("Add", {"requirements.txt": "leftlib==6.0.3\n", "CLAUDE.md": note})
    shop.commit("Bump", {"requirements.txt": "leftlib==6.0.5\n"})
    result = shop.json("check", "--suspects")
    assert result["findings"] == []
    assert "moved on from 6.0.3" in result["suspects"][0]["reason"]
