"""`fix`: from a messy store to a clean one in one sitting."""

import re

import pytest
from support.sample_project import neglected
from support.sandbox import age, made_up_password, snapshot, write
from support.terminal import in_terminal


@pytest.fixture
def messy(home):
    return neglected(home)


def sitting(box, keys, *args, **env):
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\r", "", in_terminal(box, args or ["fix"], keys, {"TERM": "dumb"} | env))


def asked(screen):
    return re.findall(r"^\[\d+/\d+\] (.*?)(?:  | since|$)", screen, re.M)


def contents(box):
    return {path.name: path.read_bytes() for path in box.memory.glob("*.md")}


def test_each_cause_is_one_question_in_order_and_one_undo_takes_the_sitting_back(messy):
    before = contents(messy)
    screen = sitting(messy, "?\na\na\na\na\n")
    assert asked(screen) == [
        "2 dead links in the index",
        "2 outdated references",
        "stale command: demo-data",
        "orphaned memory: freeze",
    ]
    assert "[-shop/cart.py-]{+store/cart.py+}" in screen
    assert "decide on each of these alone" in screen
    assert re.search(r"dead links +2 +0", screen)
    assert max(map(len, screen.splitlines())) <= 80
    assert messy.findings() == []
    assert "The demo catalog has no real prices.\n" in (messy.memory / "demo-data.md").read_text()
    messy.json("undo")
    assert contents(messy) == before


def test_undoing_many_repairs_is_reported_in_one_line(shop):
    for number in range(11):
        shop.fact(f"topic-{number}", f"Topic {number} matters.")
    shop.index.write_text("")
    assert len(shop.json("fix", "--yes")["fixed"]) == 11
    assert shop.run("undo").out == "Undid 11 changes. `dreamcheck log` lists them.\n"
    assert shop.index.read_text() == ""


def test_outside_a_terminal_it_only_shows_the_plan(messy):
    before = snapshot(messy.memory)
    steps = [question["step"] for question in messy.json("fix")["waiting"]]
    assert steps == ["dead links", "renames", "false statements", "orphans"]
    assert "4 decisions left" in messy.run("fix").out
    assert snapshot(messy.memory) == before


def test_yes_takes_the_safe_repairs_and_unsafe_the_other_known_ones(messy):
    assert [question["step"] for question in messy.json("fix", "--yes")["waiting"]] == [
        "dead links",
        "false statements",
    ]
    assert messy.run("fix", "--unsafe").status == 2
    assert messy.json("fix", "--yes", "--unsafe")["waiting"] == []
    assert messy.findings() == []


def test_unsafe_leaves_a_secret_a_whole_fact_and_the_repo_to_the_user(shop):
    shop.commit("Notes", {"CLAUDE.md": "Billing is in `src/billing.py`.\n"})
    age(shop.fact("gone", "Invoices go out from `src/billing.py`."), 1)
    shop.fact("database", f"The database password is {made_up_password()}")
    shop.commit("Drop billing", {"src/billing.py": None})
    before = contents(shop)
    result = shop.json("fix", "--yes", "--unsafe")
    assert (result["fixed"], len(result["waiting"])) == ([], 3)
    assert contents(shop) == before
    assert shop.git("status", "--short") == ""


def test_a_group_can_be_split_and_a_rejected_repair_is_not_offered_again(messy):
    assert asked(sitting(messy, "s\ni\na\nr\nq\n"))[2:4] == ["stale path: invoices", "stale path: prices"]
    assert ("stale_path", "shop/cart.py") in messy.flagged()
    assert ("stale_path", "shop/billing.py") not in messy.flagged()
    assert "renames" not in [question["step"] for question in messy.json("fix")["waiting"]]


def test_editing_opens_the_note_at_the_line(messy, home):
    script = f'#!/bin/sh\necho "$1" > "{home}/line"\nsed "s/make seed/make check/" "$2" > "$2.new"\nmv "$2.new" "$2"\n'
    editor = write(home / "editor", script)
    editor.chmod(0o755)
    sitting(messy, "s\ns\ne\nq\n", EDITOR=str(editor), VISUAL="")
    assert (home / "line").read_text() == "+8\n"
    assert "Fill it with `make check`." in (messy.memory / "demo-data.md").read_text()


def test_review_accepts_one_kind(messy):
    messy.json("fix")
    messy.json("review", "accept", "--kind", "broken_index")
    assert {kind for kind, _ in messy.flagged()} == {"stale_path", "stale_command", "orphaned_memory"}
    again = messy.json("review", "accept", "--kind", "broken_index")
    assert again["notices"] == ["no proposal of the kind broken_index waits"]


def test_a_second_review_starts_with_what_was_not_skipped(shop):
    for word in "alpha bravo charlie delta echo foxtrot golf hotel india".split():
        shop.say(f"Never deploy the {word} service on Fridays.")
    shop.json("dream")
    first, second = (asked(sitting(shop, keys, "review")) for keys in ("s\n" * 7 + "q\n", "s\nq\n"))
    assert len(first) == 8
    assert set(second).isdisjoint(first[:7])


def test_on_a_feature_branch_the_repos_own_notes_are_mended_and_the_store_is_not(shop):
    shop.commit("Notes", {"CLAUDE.md": "Billing is in `src/billing.py`.\n"})
    age(shop.fact("billing", "Invoices go out from `src/billing.py`."), 1)
    shop.git("switch", "-qc", "feature")
    shop.git("mv", "src/billing.py", "src/pay.py")
    assert len(asked(sitting(shop, "a\n"))) == 1
    assert (shop.root / "CLAUDE.md").read_text() == "Billing is in `src/pay.py`.\n"
    assert "src/billing.py" in (shop.memory / "billing.md").read_text()


def test_a_rename_that_is_not_safe_does_not_hold_back_the_safe_ones_beside_it(shop):
    files = {f"old/{name}.py": f"{name} = {name * 30!r}\n" for name in "abcde"}
    shop.commit("Files", files)
    lines = [f"Part {name[4]} is in `{name}`." for name in files]
    note = shop.fact("parts", "\n".join([*lines, "Call `send_invoice` last."]))
    age(note, 1)
    shop.git("mv", "old", "new")
    shop.commit("Rename", {"src/billing.py": "def mail_invoice(order):\n    return order.total\n"})
    shop.json("fix", "--yes")
    assert (note.read_text().count("`new/"), shop.flagged()) == (5, [("stale_symbol", "send_invoice")])


def test_only_the_gone_name_in_a_long_statement_is_struck_out_and_then_it_is_settled(shop):
    filler = "and the totals are rounded once, after tax, " * 6
    note = shop.fact("flow", f"Orders pass through `src/billing.py` {filler}until `src/billing.py` mails them.")
    age(note, 1)
    shop.commit("Drop billing", {"src/billing.py": None})
    assert len(asked(sitting(shop, "a\n"))) == 1
    assert note.read_text().count("~~`src/billing.py`~~") == 2
    assert shop.findings() == []


def test_it_says_why_a_generated_block_is_left(shop):
    block = "<!-- generated, do not edit -->\nBilling is in `src/billing.py`.\n"
    shop.commit("Notes", {"CLAUDE.md": block})
    shop.move("src/billing.py", "src/pay.py")
    assert "1 line must be mended at the source: this block is marked as generated." in shop.run("fix").out


def test_no_repair_waits_for_a_file_that_an_undo_removed(shop):
    shop.configure("[budget]\nindex = 100\n")
    lines = "".join(f"- Step {number} of the flow is in `src/billing.py`, with the others.\n" for number in range(20))
    age(write(shop.index, f"# Memory\n\n## Flow\n{lines}"), 1)
    split = shop.json("fix", "--yes", "--unsafe")["undo"]
    age(shop.memory / "flow.md", 1)
    shop.move("src/billing.py", "src/pay.py")
    shop.run("check", "--fix")
    assert "flow" in [proposal["name"] for proposal in shop.proposals()]
    shop.json("undo", split)
    shop.run("check", "--fix")
    assert "flow" not in [proposal["name"] for proposal in shop.proposals("--limit", 99)]


def test_check_in_a_terminal_has_one_entry_for_each_cause(messy):
    def shown(*args):
        return in_terminal(messy, ["check", *args], "", {"TERM": "dumb"}, status=1)

    assert "2 dead links in the index" in shown()
    assert shown().count("stale_path") < shown("--verbose").count("stale_path") == 2
