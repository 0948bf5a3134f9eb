"""Bringing an index under its budget and the client's cut-off."""

import itertools
import re
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.sandbox import age, snapshot, write

WORDS = ["billing", "deploy", "cache", "login", "search", "export", "queue"]
LONG = f"How to reset the database. It takes {'many more words and ' * 15}then some."
MIGRATIONS = "On the legacy cluster, never run migrations. On the new cluster they are run by hand."


def plan(box):
    box.json("dream")
    found = [p for p in box.proposals("--limit", 999) if p["kind"] == "index_overflow"]
    assert len(found) <= 1
    return found[0] if found else None


def fill(box, number, type="project", prefix="f"):
    for n in range(number):
        box.fact(f"{prefix}{n}", f"Thing {prefix}{n} matters.", type, f"When {WORDS[n % 7]} step {prefix}{n} fails")


def test_a_large_store_fits_with_its_preferences_and_correction_loaded(shop):
    write(shop.index, "# Mine\n\nRead this first.\n\n")
    fill(shop, 5, "feedback", "rule")
    fill(shop, 400)
    before, found = snapshot(shop.memory), plan(shop)
    shop.json("review", "accept", found["id"])
    status, text = shop.json("status")["index"], shop.index.read_text()
    assert (status["cut_lines"], status["tokens"] <= 1500, shop.findings(), plan(shop)) == (0, True, [], None)
    assert all(part in text for part in ("Read this first.", "(rule0.md)", "(f399.md)", "(index-billing.md)"))
    shop.json("undo")
    assert snapshot(shop.memory) == before


def test_a_long_description_that_its_fact_holds_is_cut_to_its_first_sentence(shop):
    shop.configure("[budget]\nindex = 50\n")
    shop.fact("reset", "Resets.", "feedback", LONG)
    shop.json("review", "accept", plan(shop)["id"])
    assert shop.index.read_text() == "- [Reset](reset.md) — How to reset the database. …\n"


@pytest.mark.parametrize(
    ("in_fact", "in_index"),
    [
        ("Resets.", LONG),
        (LONG, f"{LONG} Ask Dana first."),
        (LONG, f"{LONG} {MIGRATIONS}"),
        (f"{LONG} {MIGRATIONS}", f"{LONG} {MIGRATIONS}"),
    ],
    ids=["only in the index", "its end only in the index", "a warning only in the index", "a warning in both"],
)
@pytest.mark.parametrize("type", ["feedback", "project"])
def test_a_line_stays_whole_if_it_warns_or_says_more_than_its_fact(shop, type, in_fact, in_index):
    shop.configure("[budget]\nindex = 200\n")
    fill(shop, 20)
    shop.fact("reset", in_fact, type, indexed=False)
    line = f"- [Reset](reset.md) — {in_index}\n"
    write(shop.index, shop.index.read_text() + line)
    shop.json("review", "accept", plan(shop)["id"])
    assert any(line in path.read_text() for path in (shop.index, *shop.memory.glob("index-*.md")))


def add_dead_links(box, number):
    """Puts the dead links above the index's lines, and returns the index as it was."""
    alive = box.index.read_text()
    write(box.index, "".join(f"- [Gone {n}](gone{n}.md) — On {WORDS[n % 7]}\n" for n in range(number)) + alive)
    return alive


@pytest.mark.parametrize("command", [["dream"], ["check", "--fix"]])
def test_dropping_dead_links_is_enough_for_an_index_that_they_overflow(shop, command):
    fill(shop, 1)
    alive = add_dead_links(shop, 205)
    shop.run(*command)
    first = shop.proposals()[0]
    assert "drop 205 dead links:" in first["reason"]
    shop.json("review", "accept", first["id"])
    assert (shop.index.read_text(), list(shop.memory.glob("index-*"))) == (alive, [])
    assert (plan(shop), shop.proposals(), shop.findings()) == (None, [], [])


def test_a_dead_link_stays_if_the_user_kept_it_or_its_file_is_back(shop):
    shop.configure("[budget]\nindex = 100\n")
    fill(shop, 1)
    add_dead_links(shop, 30)
    plan(shop)
    shop.json("review", "reject", next(p["id"] for p in shop.proposals("--limit", 99) if "gone3.md" in p["reason"]))
    found = plan(shop)
    shop.fact("gone5", "It is back.", indexed=False)
    shop.json("review", "accept", found["id"])
    assert re.findall(r"\((\w+)\.md\)", shop.index.read_text()) == ["gone3", "gone5", "f0"]


def test_it_says_when_mirrors_are_the_cause(shop):
    for n in range(30):
        shop.json(
            "remember", f"Codeword w{n} opens the gate of the tower.", "--type", "project", "--scope", "user-global"
        )
    shop.configure("[budget]\nindex = 200\n")
    assert "mirrors cause most" in plan(shop)["details"][0]


BLOCKS = st.tuples(
    st.sampled_from(
        ["fact", "fact", "rule", "long", "loose", "nested", "wrapped", "two", "heading", "prose", "code", "table"]
    ),
    st.integers(1, 25),
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(blocks=st.lists(BLOCKS, min_size=1, max_size=7), newline=st.sampled_from(["\n", "\r\n"]))
def test_every_fact_stays_reachable_the_users_lines_survive_and_nothing_is_cut(shop, blocks, newline):
    for folder in (shop.memory, shop.data):
        shutil.rmtree(folder, ignore_errors=True)
    shop.configure("[cutoff]\nlines = 40\nunits = 4000\n[budget]\nindex = 500\n")
    numbers, lines, own = itertools.count(), [], []

    def link(type="project"):
        name = f"f{next(numbers)}"
        shop.fact(name, f"Thing {name} matters.", type, indexed=False)
        return f"[{name}]({name}.md)"

    for kind, times in blocks:
        for _ in range(times):
            n = next(numbers)
            mine = {"heading": [f"## Part {n}"], "prose": [f"My line {n}."], "code": ["```", f"code {n}", "```"]}.get(
                kind
            )
            mine = [f"- See {link()} and {link()}."] if kind == "two" else mine
            own += mine or []
            lines += (
                mine
                or {
                    "fact": lambda: [f"- {link()} — On {WORDS[n % 7]}"],  # noqa: B023
                    "rule": lambda: [f"- {link('feedback')} — A rule"],
                    "long": lambda: [f"- {link()} — {'word ' * 70}"],
                    "loose": lambda: [f"* {link()}: cue", ""],
                    "nested": lambda: [f"- {link()}", f"    - {link()} — child"],
                    "wrapped": lambda: [f"- {link()} — one", "  and more"],
                    "table": lambda: [f"| {link()} | cue |"],
                }[kind]()
            )
        lines.append("")
    write(shop.index, newline.join(lines))
    if found := plan(shop):
        shop.json("review", "accept", found["id"])
    indexes = "\n".join(path.read_text() for path in (shop.index, *shop.memory.glob("index-*.md"))).split("\n")
    assert (shop.json("status")["index"]["cut_lines"], shop.findings()) == (0, [])
    assert set(own) <= set(indexes)
    assert all(f"({name}.md)" in "".join(indexes) for name in shop.facts() if name[0] == "f")


def test_a_description_that_the_client_rewrote_meanwhile_is_left(shop):
    shop.configure("[budget]\nindex = 100\n")
    for name in ("a", "b"):
        shop.fact(name, f"Thing {name} matters.", "feedback", LONG)
    found = plan(shop)
    write(shop.index, "- [a](a.md) — Ask Dana first\n" + shop.index.read_text().partition("\n")[2])
    shop.json("review", "accept", found["id"])
    assert shop.index.read_text() == "- [a](a.md) — Ask Dana first\n- [B](b.md) — How to reset the database. …\n"


def test_a_month_is_no_topic(shop):
    shop.configure("[budget]\nindex = 100\n")
    for n in range(40):
        shop.fact(f"f{n}", f"Thing f{n} matters.", description=f"{WORDS[n % 3]}, {['Apr', 'May'][n % 2]} {n}")
    shop.json("review", "accept", plan(shop)["id"])
    assert {path.stem for path in shop.memory.glob("index-*")} == {f"index-{word}" for word in WORDS[:3]}


def test_an_old_preference_that_cites_no_code_survives_every_cleanup(shop):
    shop.configure("[prune]\nfacts = 1\n[budget]\nindex = 1\n")
    path = age(shop.fact("short", "Keep replies short.", type="feedback"), 900)
    before = path.read_bytes()
    for command in (["dream", "--yes"], ["check", "--fix", "--yes"], ["consolidate", "scan"], ["gc", "--apply"]):
        shop.run(*command)
        for proposal in shop.proposals():
            shop.run("review", "accept", proposal["id"])
    assert (path.read_bytes(), "(short.md)" in shop.index.read_text("utf-8")) == (before, True)
