"""The report on a store with much wrong in it: what it marks, how it groups, and whether its commands work."""

import re
import shlex

import pytest
from playwright.sync_api import expect
from support.sandbox import Sandbox, age, snapshot

INSTRUCTIONS = """# Depot

**Keep it small. Routes are in `src/routes.py`.** Be kind.

| Part | File |
|:--|--:|
| Queue | `src/queue.py` |
| Server | `src/app.py` |

1. Read the [guide](#depot).
2. Jobs are started by
   `src/jobs.py` each night.

```sh
python src/seed.py
python src/app.py
```
"""
SOURCES = ("routes", "queue", "jobs", "seed", "app", "labels", "legacy")


@pytest.fixture
def depot(home):
    code = {f"src/{name}.py": f"def {name}():\n    return '{name * 20}'\n" for name in SOURCES}
    box = Sandbox(home / "depot")
    box.git("init", "-q", "-b", "main")
    box.commit("Start", {**code, "CLAUDE.md": INSTRUCTIONS}, days_ago=9)
    box.fact("printing", "Printers are on floor two. Labels come from `src/labels.py`.")
    box.fact("old-way", "Never edit `src/legacy.py`.", type="feedback")
    box.fact("couriers", "Couriers call at noon.", indexed=False)
    box.fact("pallets", "Pallets go back on Fridays.", indexed=False)
    box.append(box.memory / "MEMORY.md", "".join(f"- [Lost {n}](lost-{n}.md) — a note that went\n" for n in range(12)))
    for file in box.memory.iterdir():
        age(file, 5)
    box.configure("[cutoff]\nlines = 10\n")
    box.move("src/routes.py", "src/paths.py")
    box.git("rm", "-q", *(f"src/{name}.py" for name in ("queue", "jobs", "seed", "labels", "legacy")))
    box.commit("Drop the old parts", {})
    return box


def number(text):
    return int(re.search(r"\d[\d,]*", text)[0].replace(",", ""))


def numbers(page, selector):
    return [number(text) for text in page.locator(selector).all_text_contents()]


def commands(page, within="body"):
    return [shlex.split(text)[1:] for text in page.locator(f"{within} .command code").all_text_contents()]


def test_the_top_names_always_loaded_files_first_and_its_figures_add_up(depot, visit):
    page = visit(depot)
    wrong = page.locator("#wrong p").all_inner_texts()
    assert wrong[:2] == [
        "4 false in CLAUDE.md, which loads in every session",
        "2 false in notes that are read on demand",
    ]
    assert numbers(page, "#wrong p")[2:] == [12, 2, 1]
    statements, tokens = numbers(page, ".figure b")
    assert sum(numbers(page, ".verdicts b")) == statements
    assert sum(numbers(page, "#notes .tag.false")) == numbers(page, ".verdicts b")[0] == 6
    assert sum(numbers(page, ".gauge .dim")) == tokens
    page.click("#wrong a")
    expect(page.locator("#notes .row[open] .gist")).to_have_text("CLAUDE.md")


def test_each_false_statement_is_marked_in_its_rendered_note(depot, visit):
    note = visit(depot).locator("#note-1 .note")
    marked = ("Routes are in src/routes.py. Be kind.", "Queue", "src/queue.py", "Jobs are started by", "src/jobs.py")
    assert "".join(note.locator("mark.false").all_text_contents()) == "".join(marked) + " each night.python src/seed.py"
    assert note.locator("strong").all_text_contents() == ["Keep it small. Routes are in src/routes.py."]
    assert note.locator("td").count() == 4
    expect(note.locator("li").first).to_have_text("Read the guide #depot.")
    expect(note.locator("li .remark.false")).to_contain_text(re.compile("src/jobs.py was deleted.*review accept", re.S))
    assert note.locator(".remark.false .command").count() == 4


def test_a_long_note_opens_with_its_marked_parts(depot, visit):
    depot.fact("long", "Nothing to see.\n\n" * 40 + "It is in `src/app.py`.")
    depot.move("src/app.py", "src/main.py")
    page = visit(depot)
    page.fill("#search", "nothing to see")
    page.click("#notes .row:visible summary")
    paragraphs = page.locator(".row[open] .note > p:visible")
    assert paragraphs.all_inner_texts() == ["It is in src/app.py."]
    page.uncheck(".row[open] .brief")
    assert paragraphs.count() == 41


def test_proposals_are_grouped_and_can_be_accepted_in_the_order_listed(depot, visit):
    before = snapshot(depot.root), snapshot(depot.memory)
    page = visit(depot)
    assert (snapshot(depot.root), snapshot(depot.memory)) == before
    steps = [text.partition(" ")[2] for text in page.locator("#proposals .kind").all_text_contents()]
    assert list(dict.fromkeys(steps)) == ["dead links", "renames", "false statements", "orphans", "size"]
    expect(page.locator("#decision-1 .gist")).to_have_text("12 dead links in the index")
    assert page.locator("#decision-2 :is(del, ins)").all_text_contents() == ["src/routes.py", "src/paths.py"]
    expect(page.locator("#proposals .row").last).to_contain_text("It overlaps decision")

    for arguments in commands(page, "#proposals .commands"):
        if arguments[:2] == ["review", "accept"]:
            depot.json(*arguments)
    assert [finding["text"] for finding in depot.findings()] == ["src/legacy.py"]
    promised = number(page.locator(".intro").inner_text().partition(" to ≈")[2])
    assert sum(item["tokens"] for item in depot.json("status")["always_loaded"]) == promised


def test_a_decision_can_be_accepted_whole(depot, visit):
    for arguments in commands(visit(depot), ".together"):
        depot.json(*arguments)
    assert [finding["kind"] for finding in depot.findings() if not finding["kind"].startswith("stale")] == []


def test_each_kind_of_command_on_the_page_works(depot, visit):
    depot.json("dream")
    depot.json("remember", "Never ship on a Sunday.")
    by_kind = {}
    for arguments in commands(visit(depot)):
        by_kind.setdefault(" ".join(arguments[: 2 if arguments[0] == "review" else 1]), []).append(arguments)
    assert sorted(by_kind) == ["fix", "log", "promote", "review accept", "review edit", "review reject", "undo", "why"]
    for kind in ("why", "log", "promote", "undo", "review accept"):
        assert depot.run(*by_kind[kind][0]).status == 0
    depot.json(*by_kind["review edit"][-1], "Never edit code that is on its way out.")
    depot.json(*by_kind["review reject"][-1])
