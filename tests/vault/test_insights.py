"""How insights are added, reinforced and pruned, and how the user's edits to them are kept."""

import pytest
from support.sandbox import snapshot
from support.vault import DOCKER, edit


def test_each_kind_of_pattern(empty):
    empty.add("---\ntype: Recipe\ntags: [soup]\n---\n#winter", 5, "Kitchen/Soups")
    empty.add("#rare", 2, "Other")
    assert empty.distill() == (5, 0, 0, 0)
    assert set(empty.confidences()) == {
        "Frequent tag: #soup",
        "Frequent tag: #winter",
        "Heavy folder: Kitchen",
        "Common note type: recipe",
        "Tag pair: #soup + #winter",
    }
    assert "entry_count: 5\n" in empty.file.read_text()
    empty.add("#rare", 5)
    empty.distill()
    assert "Growing topic: #rare" in empty.confidences()


def test_three_unrelated_tags_are_three_insights(empty):
    for tag in ("go", "golang", "yoga"):
        empty.add(f"#{tag}", 3)
    assert empty.distill() == (3, 0, 0, 0)


def test_unchanged_notes_change_nothing(vault):
    before = snapshot(vault.folder)
    for _ in range(6):
        (vault.root / "n1.md").touch()
        assert vault.distill() == (0, 0, 0, 0)
    assert snapshot(vault.folder) == before
    assert len(vault.json("log")["changes"]) == 1


def test_activity_that_does_not_reinforce_decays_and_prunes(vault):
    vault.distill_unrelated_notes(4)
    assert vault.confidences() == {DOCKER: 0.3}
    vault.add()
    assert vault.distill() == (0, 0, 0, 1)
    vault.distill_unrelated_notes(45)
    assert vault.confidences() == {}
    vault.add("#docker")
    assert vault.distill() == (1, 0, 0, 0)


def test_new_evidence_reinforces_up_to_one(vault):
    for _ in range(6):
        vault.add("#docker")
        assert vault.distill() == (0, 1, 0, 0)
    assert "on 9 notes.\n- **Confidence:** 1.0 (observed 7 times" in vault.file.read_text()


@pytest.mark.parametrize("whole_file", [False, True])
def test_a_deleted_insight_does_not_return_in_any_wording(vault, whole_file):
    text = vault.file.read_text()
    vault.write({vault.file: None if whole_file else text.partition("###")[0]})
    for _ in range(2):
        vault.add("#docker", 6)
        assert vault.distill() == (0, 0, 0, 0)
    vault.write({vault.file: text})
    vault.distill()
    vault.add("#docker")
    assert vault.distill()[1] == 1


def test_a_renamed_insight_is_still_the_same(vault):
    edit(vault.file, DOCKER, "Containers")
    vault.add("#docker")
    vault.distill()
    assert vault.confidences() == {"Containers": 0.6}


def test_limits_are_reported_and_a_full_file_is_stable(empty):
    for n in range(60):
        empty.add(f"#a{n} #b{n}", 3)
    empty.add(" ".join(f"#a{n} #b{n}" for n in range(60)))
    result = empty.json("vault", "insights", "--distill")
    assert result["total"] == 100
    assert "no pair" in result["notices"][0]
    assert "80 weaker patterns" in result["notices"][1]
    assert empty.distill() == (0, 0, 0, 0)
