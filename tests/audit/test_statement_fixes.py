"""A false statement is repaired by itself, and the rest of its note stays."""

from pathlib import Path

import pytest
from support.fleet import RULE, share
from support.sandbox import age, made_up_password, project

GONE = "See `src/billing.py`."
TREE = "```\nshop/\n├── Makefile\n{}└── src/\n    └── app.py\n```\n"
REMOVALS = {
    "first on a line": (f"{GONE} Be kind.\n", "Be kind.\n"),
    "middle of a line": (f"- Be kind. {GONE} Be brief.\n", "- Be kind. Be brief.\n"),
    "in brackets": (f"Be kind. ({GONE}) Be brief.\n", "Be kind. Be brief.\n"),
    "one of two clauses": ("See `src/billing.py`;\nnever push.\n", "See ~~`src/billing.py`~~;\nnever push.\n"),
    "wrapped": ("> Be kind. Invoices come\n> from `src/billing.py`\n> each day. Be brief.\n", "> Be kind. Be brief.\n"),
    "item that goes on": (f"1. {GONE}\n   Be brief.\n", "1. Be brief.\n"),
    "first step": (f"Steps:\n1. {GONE}\n2. Be brief.\n", "Steps:\n1. Be brief.\n"),
    "paragraph": (f"Be kind.\n\n{GONE}\n\nBe brief.\n", "Be kind.\n\nBe brief.\n"),
    "last paragraph": (f"Be kind.\r\n\r\n{GONE}\r\n", "Be kind.\r\n"),
    "parent": (
        f"- One\n- {GONE}\n  - Two\n    - Three\n- Four\n",
        "- One\n- See ~~`src/billing.py`~~.\n  - Two\n    - Three\n- Four\n",
    ),
    "row": ("| A | B |\n|-|-|\n| `src/billing.py` | x |\n| y | z |\n", "| A | B |\n|-|-|\n| y | z |\n"),
    "command": ("```sh\nmake check\npython src/billing.py\n```\n", "```sh\nmake check\n```\n"),
    "long command": ("```sh\npython \\\n  src/billing.py \\\n  -v\nmake check\n```\n", "```sh\nmake check\n```\n"),
    "folder of a tree": (TREE.format("├── jobs/\n│   ├── a.py\n│   └── b.py\n"), TREE.format("")),
    "answer to a question": (f"- Be kind.\n- Billing? {GONE}\n", "- Be kind.\n"),
    "last item under a label": (f"Be kind.\n\n**Key files:**\n- {GONE}\n\nBe brief.\n", "Be kind.\n\nBe brief.\n"),
    "one of several": ("See `src/app.py` and `src/billing.py`.\n", "See `src/app.py` and ~~`src/billing.py`~~.\n"),
    "one of several links": ("See [a](src/app.py), [b](src/billing.py).\n", "See [a](src/app.py), ~~b~~.\n"),
    "label of a list": ("**Pay (`src/billing.py`):**\n- Be kind.\n", "**Pay (~~`src/billing.py`~~):**\n- Be kind.\n"),
    "cited commit": ("Run it again, as commit 9f8e7d6 does.\n", "Run it again, as commit ~~9f8e7d6~~ does.\n"),
    "chinese": ("先运行测试。账单在 `src/billing.py`。不要推送。\n", "先运行测试。不要推送。\n"),
}


@pytest.fixture
def box(shop):
    shop.commit("Jobs", {"jobs/a.py": "a = 1\n", "jobs/b.py": "b = 2\n"}, days_ago=5)
    return shop


def break_and_fix(box, files=None, *flags):
    if files:
        box.commit("Notes", files, days_ago=3)
    box.commit("Drop", dict.fromkeys(["src/billing.py", "jobs/a.py", "jobs/b.py"]))
    box.run("check", "--fix", *flags)
    return box.proposals("--limit", 50)


def accept(box, proposals):
    box.json("review", "accept", *(proposal["id"] for proposal in proposals))


@pytest.mark.parametrize(("before", "after"), REMOVALS.values(), ids=REMOVALS)
def test_only_the_statement_is_removed(box, before, after):
    fact = age(box.fact("notes", f"Ask first.\n\n{before}"), 3)
    proposals = break_and_fix(box, {"CLAUDE.md": before})
    assert [proposal["safe"] for proposal in proposals] == [False, False]
    accept(box, proposals)
    assert (box.root / "CLAUDE.md").read_bytes() == after.encode()
    assert fact.read_bytes().rstrip().endswith(f"Ask first.\n\n{after}".rstrip().encode())


def test_statements_on_one_line_are_decided_apart(box):
    fact = box.fact("notes", f"{GONE} Be kind. Jobs start in `jobs/a.py`. They end in `jobs/b.py`.")
    by_text = {proposal["text"]: proposal["id"] for proposal in break_and_fix(box)}
    box.json("review", "reject", by_text["They end in `jobs/b.py`."])
    box.json("review", "edit", by_text["Jobs start in `jobs/a.py`."], "--content", "Jobs start in `src/app.py`.")
    box.json("review", "accept", by_text[GONE])
    assert fact.read_text().endswith("\nBe kind. Jobs start in `src/app.py`. They end in `jobs/b.py`.\n")
    assert box.json("dream")["pending"] == 0


def test_an_entry_is_not_taken_for_its_namesake_in_another_folder(box):
    box.commit("More", {"jobs/c.py": "c = 3\n", "src/a.py": "d = 4\n"}, days_ago=4)
    tree = "```\njobs/\n{}src/\n  a.py\n  app.py\n```\n"
    proposals = break_and_fix(box, {"CLAUDE.md": tree.format("  b.py\n  a.py\n")})
    accept(box, sorted(proposals, key=lambda proposal: proposal["name"]))
    assert (box.root / "CLAUDE.md").read_text() == tree.format("")


def test_new_wording_is_checked_and_a_secret_beside_it_stays(box):
    beside = f"The password: {made_up_password()} opens it."
    fact = box.fact("notes", f"- {beside} {GONE}")
    [id] = [proposal["id"] for proposal in break_and_fix(box) if proposal["kind"] == "stale_path"]
    box.json("review", "edit", id, "--content", "See `jobs/a.py`.", status=1)
    box.json("review", "edit", id, "--content", f"Use password: {made_up_password()} there.")
    assert fact.read_text().endswith(f"- {beside} Use password: [REDACTED:password] there.\n")


def test_a_description_and_index_line_go_with_the_statement_that_they_repeat(box):
    fact = box.fact("notes", f"{GONE} Invoices go out monthly.", description=GONE)
    [proposal] = break_and_fix(box)
    accept(box, [proposal])
    assert box.index.read_text() == "- [notes](notes.md) — Invoices go out monthly.\n"
    assert fact.read_text().count("Invoices go out monthly.") == 2
    assert box.findings() == []


def test_the_label_of_a_list_is_no_description(box):
    age(box.fact("pay", f"{GONE}\n\n**Traps:**\n- Refunds take a week.", description=GONE), 3)
    accept(box, break_and_fix(box))
    assert "— Refunds take a week" in box.index.read_text()


def test_a_fact_is_archived_only_if_every_statement_is_false(box):
    box.fact("all", f"# Billing\n\n{GONE} Jobs start in `jobs/a.py`.")
    box.fact("some", f"{GONE}\n\n```python\nprint(1)\n```")
    accept(box, break_and_fix(box))
    assert box.facts() == ["some"]


def test_a_statement_that_holds_others_together_needs_wording(box):
    text = "## The `jobs/a.py` job\n\n| `jobs/b.py` | B |\n|-|-|\n| x | y |\n"
    proposals = break_and_fix(box, {"CLAUDE.md": text})
    assert [proposal["diff"] for proposal in proposals] == ["", ""]
    box.json("review", "edit", next(p["id"] for p in proposals if p["name"] == "CLAUDE.md:1"), "--content", "Jobs")
    assert (box.root / "CLAUDE.md").read_text().startswith("## Jobs\n\n| ")


def test_an_unsafe_repair_does_not_hold_back_the_safe_ones(box):
    fact = box.fact("notes", "`MAX_RETRIES` is 3 in `src/app.py`.\n\n`src/app.py` calls `jobs/a.py`. Be kind.")
    box.move("src/app.py", "src/main.py")
    box.commit("Raise", {"src/main.py": (box.root / "src/main.py").read_text().replace("= 3", "= 5")})
    waiting = break_and_fix(box, None, "--yes")
    assert fact.read_text().count("src/main.py") == 2
    accept(box, waiting)
    assert fact.read_text().endswith("`MAX_RETRIES` is 5 in `src/main.py`.\n\nBe kind.\n")


@pytest.mark.parametrize(
    "block",
    [
        "<!-- BEGIN FILES -->\n{}\n<!-- END FILES -->",
        "<!-- files:start -->\n## Files\n{}\n## Others\n<!-- files:end -->",
        "## Files (generated, do not edit)\n### Code\n{}",
        "<!-- Generated by a script. -->\n## Files\n{}",
        "## Files\n> This section is generated from the code. Do not edit it.\n\n{}",
    ],
)
def test_a_generated_block_is_reported_and_not_edited(box, block):
    by_hand = "`api.ts` is generated, so do not edit it. See `src/app.py`. Skip ids (auto-generated)"
    text = f"# Shop\n{by_hand}\n\n{block.format('See `src/app.py`.')}\n\n## More\n- {by_hand}\n"
    box.commit("Notes", {"CLAUDE.md": text}, days_ago=3)
    box.move("src/app.py", "src/main.py")
    assert ["generated" in finding["message"] for finding in box.findings()] == [False, True, False]
    box.run("check", "--fix")
    accept(box, box.proposals())
    assert (box.root / "CLAUDE.md").read_text() == text.replace("it. See `src/app", "it. See `src/main")


def test_why_recall_and_the_report_count_statements(box):
    box.fact("notes", f"Invoices go out monthly. {GONE} Be kind.")
    break_and_fix(box)
    for shown in (box.json("why", "notes"), box.json("recall", "invoices monthly")["results"][0]):
        assert (shown["verdict"], shown["statements"], shown["false_statements"]) == ("stale", 3, [GONE])
    page = Path(box.json("report")["file"]).read_text()
    for text in (box.run("why", "notes").out, box.run("recall", "invoices monthly").out, page):
        assert "1 of 3 statements is false" in text


def test_a_mirror_keeps_its_other_statements_and_the_shared_fact_is_left_alone(box, home):
    share(project(home / "web", {"README.md": "Web\n"}), "commits", f"{RULE} Run `make check` first.")
    assert box.json("pull")["pulled"] == ["commits"]
    box.commit("Rename the task", {"Makefile": "other:\n\ttrue\n"})
    box.run("check", "--fix")
    accept(box, box.proposals())
    box.json("dream", "--yes")
    assert (box.memory / "commits.md").read_text().endswith(f"\n{RULE}\n")
    assert "make check" in (box.config / "memory/commits.md").read_text()


@pytest.mark.parametrize("route", ["statement", "whole fact", "instruction file"])
def test_new_words_are_refused_only_for_what_they_make_false(box, route):
    text = "Since commit 9f8e7d6, see `{}`."
    old = text.format("src/billing.py")
    if route == "instruction file":
        note = box.root / "CLAUDE.md"
    else:
        note = box.fact("notes", f"{old} Be kind." if route == "statement" else old)
    [proposal] = break_and_fix(box, {"CLAUDE.md": old} if route == "instruction file" else None)
    for refused in (old, text.format("jobs/a.py")):
        assert "not true of the repo" in box.run("review", "edit", proposal["id"], "--content", refused).err
    box.json("review", "edit", proposal["id"], "--content", text.format("src/app.py"))
    assert text.format("src/app.py") in note.read_text()
    assert box.flagged() == [("stale_commit", "9f8e7d6")]


def test_a_name_is_struck_out_beside_a_false_claim_that_has_its_own_repair(box):
    fact = box.fact("notes", "Be kind. See `src/app.py`, `Makefile` and `src/billing.py`.")
    box.move("src/app.py", "src/main.py")
    accept(box, [proposal for proposal in break_and_fix(box) if not proposal["safe"]])
    assert fact.read_text().endswith("See `src/app.py`, `Makefile` and ~~`src/billing.py`~~.\n")


def test_duplicates_are_merged_though_a_reason_of_theirs_is_false(box):
    for name in "ab":
        box.fact(name, "Invoices go out monthly by post.\n\n**Why:** Commit 9f8e7d6 made it so.")
    accept(box, [proposal for proposal in break_and_fix(box) if proposal["kind"] == "duplicate"])
    assert box.facts() == ["invoices-go-out-monthly-by-post"]


@pytest.mark.parametrize("verb", [["accept"], ["prune"], ["edit", "--content", "See `src/app.py`."]], ids=str)
def test_a_repair_of_a_renamed_note_says_so_and_is_proposed_anew(box, verb):
    fact = box.fact("notes", f"{GONE} Be kind.")
    [proposal] = break_and_fix(box)
    before = fact.read_bytes()
    renamed = fact.rename(box.memory / "other.md")
    assert "notes.md: has been renamed or removed" in box.run("review", *verb, proposal["id"]).err
    assert renamed.read_bytes() == before
    assert [p["name"] for p in box.proposals() if p["kind"] == "stale_path"] == ["other"]


def test_a_refusal_among_accepted_repairs_is_reported(box):
    renamed, _ = (box.fact(name, f"{GONE} Ask {name}.") for name in ("ana", "bob"))
    ids = [proposal["id"] for proposal in break_and_fix(box)]
    renamed.rename(box.memory / "other.md")
    decided = box.run("review", "accept", *ids, "--json").json["proposals"]
    assert {d["name"]: "renamed" in d.get("refused", "") for d in decided} == {"ana": True, "bob": False}


def test_striking_out_the_end_of_a_range_is_not_refused_for_its_start(box):
    box.git("checkout", "-q", "-b", "work")
    first, last = (box.commit(message) for message in ("One", "Two"))
    box.git("checkout", "-q", "main")
    box.git("branch", "-D", "work")
    fact = box.fact("notes", f"Be kind. It took two commits, `{first}` → `{last}`.")
    accept(box, break_and_fix(box))
    assert f"~~`{last}`~~" in fact.read_text()


def test_repairs_that_overlap_on_a_line_are_both_made(box):
    fact = box.fact("notes", f"`MAX_RETRIES` is 3 in `src/app.py`. {GONE} Be kind.")
    box.commit("Raise", {"src/app.py": (box.root / "src/app.py").read_text().replace("= 3", "= 5")})
    accept(box, sorted(break_and_fix(box), key=lambda proposal: proposal["kind"] != "stale_path"))
    assert fact.read_text().endswith("\n`MAX_RETRIES` is 5 in `src/app.py`. Be kind.\n")


def test_a_line_of_an_instruction_file_takes_new_words_and_may_keep_a_false_claim(box):
    text = "- The freeze lasts until {}. It began with commit 9f8e7d6.\n"
    proposals = break_and_fix(box, {"CLAUDE.md": text.format("2020-03-01")})
    [id] = [proposal["id"] for proposal in proposals if proposal["kind"] == "date_decayed"]
    box.json("review", "edit", id, "--content", text.format("`jobs/a.py` is ready, as commit 1a2b3c4 says"), status=1)
    box.json("review", "edit", id, "--content", text.format("the release"))
    assert (box.root / "CLAUDE.md").read_text() == text.format("the release")


def test_a_list_or_signature_that_grew_costs_its_statement_no_other_words(shop):
    code = "type Area = {};\nfunction sunHeight({}) {{}}\n"
    note = "- `Area` is {}; extend it for a new system.\n- `sunHeight({})` peaks at noon.\n"
    areas = "`sky`, `road` or `cars`"
    files = {"a.ts": code.format("'sky' | 'road' | 'cars'", "hour"), "CLAUDE.md": note.format(areas, "hour")}
    shop.commit("Add", files, days_ago=3)
    shop.commit("Grow", {"a.ts": code.format("'sky' | 'road' | 'cars' | 'time'", "hour, day")})
    shop.run("check", "--fix")
    accept(shop, shop.proposals())
    assert (shop.root / "CLAUDE.md").read_text() == note.format(f"~~{areas}~~", "...")
    assert shop.findings() == []
