"""A model's wording for index lines and for an over-budget instruction file."""

import json

import pytest
from support.sandbox import write

CUE = f"Resets the database. {'It takes many more words. ' * 10}Never on Fridays."
WORDY = "- Please make very sure that you always run the linter before each and every commit."


def accept_only(box, verdicts):
    [verdict] = verdicts
    assert not box.json("review", "show", verdict["proposal"])["safe"]
    box.json("review", "accept", verdict["proposal"])


@pytest.fixture
def cue_task(shop):
    shop.configure("[budget]\nindex = 50\n")
    shop.fact("reset", "Resets.", "feedback", indexed=False)
    write(shop.index, f"- [Reset](reset.md) — {CUE}\n")
    [task] = shop.tasks("reword")
    return task


def test_a_reworded_cue_leaves_its_old_words_in_the_fact(shop, cue_task):
    line = "- [Reset](reset.md) — Before a reset; never on Fridays"
    verdicts = shop.answer(cue_task, edits=[{"line": 1, "text": line}])
    shop.json("dream", "finish")
    shop.json("dream", "--yes")
    assert CUE in shop.index.read_text()
    accept_only(shop, verdicts)
    assert (shop.index.read_text(), CUE in (shop.memory / "reset.md").read_text()) == (f"{line}\n", True)
    assert shop.tasks("reword") == []


@pytest.mark.parametrize(
    ("line", "text"),
    [(1, "- [Reset](reset.md) — Resets"), (1, "- [Reset](b.md) — Never"), (1, ""), (2, "- [Reset](reset.md) — Never")],
)
def test_a_cue_keeps_its_link_and_its_warning(shop, cue_task, line, text):
    assert shop.answer(cue_task, 1, edits=[{"line": line, "text": text}])[0]["verdict"] == "refused"


def test_a_rewording_may_keep_a_false_claim_but_brings_none(shop):
    shop.configure("[budget]\nindex = 50\n")
    shop.fact("reset", "Resets.", "feedback", indexed=False)
    write(shop.index, f"- [Reset](reset.md) — Run `make reset`. {CUE}\n")
    [task] = shop.tasks("reword")
    line = "- [Reset](reset.md) — Run `make {}`; never on Fridays"
    assert shop.answer(task, 1, edits=[{"line": 1, "text": line.format("wipe")}])[0]["check"] == "claims"
    accept_only(shop, shop.answer(task, edits=[{"line": 1, "text": line.format("reset")}]))
    assert shop.index.read_text() == f"{line.format('reset')}\n"


def test_a_rewording_closes_once_its_line_is_edited(shop, cue_task):
    shop.answer(cue_task, edits=[{"line": 1, "text": "- [Reset](reset.md) — Never on Fridays"}])
    write(shop.index, "- [Reset](reset.md) — Mine\n")
    assert shop.json("dream", "finish")["pending"] == 0


def test_a_topic_gets_a_name(shop):
    write(shop.index, "- [More](index-more.md) — open for bank, card\n")
    write(shop.memory / "index-more.md", "# More\n\nCards are charged by the bank.\n")
    [task] = shop.tasks("reword")
    accept_only(shop, shop.answer(task, edits=[{"line": 1, "text": "- [Payments](index-more.md) — Before billing"}]))
    assert shop.index.read_text().startswith("- [Payments]")


def test_rules_that_share_no_words_go_on_to_a_merge(shop):
    shop.fact("a", "Keep replies short.", "feedback")
    shop.fact("b", "Be terse when you answer.", "feedback")
    [task] = shop.tasks("reword")
    shop.answer(task, same=[[1, 2]])
    [cluster] = shop.tasks("cluster")
    accept_only(shop, shop.answer(cluster, action="merge", text="Keep replies terse."))
    assert shop.facts() == ["keep-replies-terse"]


def test_only_an_instruction_file_over_its_budget_is_trimmed(shop):
    filler = "".join(f"- Line {n} says {'a little ' * 5}more.\n" for n in range(150))
    shop.commit("Add rules", {"CLAUDE.md": f"# Shop\n\n{WORDY}\n{filler}"})
    assert shop.tasks("reword") == []
    shop.json("dream", "finish")
    shop.configure("[budget]\nclaude_md = 100\n")
    shop.answer(*shop.tasks("curate"))
    [task] = shop.tasks("reword")
    assert len(json.dumps(task["input"])) < 10_000
    for text in ("- Always lint all 412 files.", f"{WORDY} Always.", "- Always read @secrets.md"):
        assert shop.answer(task, 1, edits=[{"line": 3, "text": text}])[0]["verdict"] == "refused"
    accept_only(shop, shop.answer(task, edits=[{"line": 3, "text": "- Always lint before a commit."}]))
    assert (shop.root / "CLAUDE.md").read_text() == f"# Shop\n\n- Always lint before a commit.\n{filler}"
