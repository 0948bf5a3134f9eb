"""Bringing an index under its budget and the client's cut-off."""

import itertools
import random
import re

import pytest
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


def words_in(folder):
    return {word for path in folder.rglob("*.md") for word in re.findall(r"\w+", path.read_text("utf-8"))}


def random_index(box, chance):
    """Writes an index of blocks of every shape. Each line has a word that no other has."""
    numbers = itertools.count()

    def word():
        return f"w{next(numbers)}"

    def link(type="project"):
        name = f"f{next(numbers)}"
        box.fact(name, f"Thing {name} matters.", type, indexed=False)
        return f"[{word()}]({name}.md)"

    shapes = [
        lambda: [f"- {link()} — On {chance.choice(WORDS)} {word()}"],
        lambda: [f"- {link('feedback')} — A rule {word()}"],
        lambda: [f"- {link()} — {'word ' * 70}{word()}"],
        lambda: [f"* {link()}: {word()}", ""],
        lambda: [f"- {link()}", f"    - {link()} — {word()}"],
        lambda: [f"- {link()} — one", f"  and {word()}"],
        lambda: [f"| {link()} | {word()} |"],
        lambda: [f"- See {link()} and {link()}."],
        lambda: [f"- [{word()}]({word()}.md) — {chance.choice(['Never', 'On'])} {word()}"],
        lambda: [f"{'#' * chance.randint(1, 3)} Part {word()}", f"- {word()} is here"],
        lambda: [f"## Session 2020-01-{chance.randint(10, 28)} {word()}", f"Did {word()}.", ""],
        lambda: [f"My line {word()}.", ""],
        lambda: [f"Steps for {word()}:", f"1. {word()}", f"2. {word()}", ""],
        lambda: [f"- Never touch {word()}."],
        lambda: [f"- **{word()}**: 支付{word()} {'text ' * 20}"],
        lambda: ["```", f"# {word()}", "```"],
    ]
    lines = []
    for _ in range(chance.randint(2, 7)):
        shape = chance.choice(shapes)
        lines += chance.choice([[], [f"## {word()}"], [word(), "---"]])
        lines += [*(line for _ in range(chance.randint(1, 25)) for line in shape()), ""]
    write(box.index, chance.choice(["\n", "\r\n"]).join(lines))


@pytest.mark.parametrize("seed", range(25))
def test_no_word_leaves_the_store_nothing_is_cut_and_a_second_run_proposes_nothing(shop, seed):
    shop.configure("[cutoff]\nlines = 40\nunits = 4000\n[budget]\nindex = 500\n")
    random_index(shop, random.Random(seed))
    words = words_in(shop.memory) - set(re.findall(r"\((w\d+)\.md\)", shop.index.read_text("utf-8")))
    words.discard("md")  # Only the names of files that were gone may leave.
    if found := plan(shop):
        shop.json("review", "accept", found["id"])
    assert plan(shop) is None
    for found in shop.proposals("--limit", 999):
        if found["kind"] == "broken_index":
            shop.json("review", "accept", found["id"])
    assert words <= words_in(shop.memory)
    assert shop.findings() == []


def notes_on(subject, number=6):
    return "".join(f"- **{subject} {n}**: {'some detail of it, ' * 4}and the end.\n" for n in range(number))


def test_content_moves_under_its_own_heading_and_rules_stay(shop):
    shop.configure("[budget]\nindex = 200\n")
    shop.fact("maps", "Another note has this name.", indexed=False)
    rules = "## 用户偏好\n- 回复要简短\n\n## See also\n- [Maps](maps.md) — On tiles\n"
    warning = "- NEVER bake on the server.\n  - It runs out of memory.\n"
    maps = f"## Maps\n{notes_on('Tile')}{warning}\n### Baking\nRun these:\n1. export\n2. bake\n\n"
    write(shop.index, f"# Game\n\n## About\nA small game.\n\n{maps}## Réseau\n{notes_on('Port')}\n{rules}")
    age(shop.index, 50)
    before = snapshot(shop.memory)
    shop.json("review", "accept", plan(shop)["id"])
    tiles, ports = (", ".join(f"{subject} {n}" for n in range(6)) for subject in ("Tile", "Port"))
    assert shop.index.read_text("utf-8") == (
        f"# Game\n\n## About\nA small game.\n\n## Maps\n- [Maps](maps-2.md) — open for Baking, {tiles}\n{warning}\n"
        f"## Réseau\n- [Réseau](réseau.md) — open for {ports}\n\n{rules}"
    )
    topic = shop.memory / "maps-2.md"
    assert topic.read_text().endswith(f"# Maps\n\n{notes_on('Tile')}\n### Baking\n\nRun these:\n1. export\n2. bake\n")
    assert (topic.stat().st_mtime, shop.findings(), plan(shop)) == (shop.index.stat().st_mtime, [], None)
    shop.json("undo")
    assert snapshot(shop.memory) == before


def test_a_section_that_grows_again_joins_its_topic_note(shop):
    shop.configure("[budget]\nindex = 100\n")
    write(shop.index, "## Maps\n")
    for subject in ("Tile", "Wall"):
        shop.append(shop.index, notes_on(subject))
        shop.json("review", "accept", plan(shop)["id"])
    assert (shop.facts(), len(shop.index.read_text().splitlines())) == (["maps"], 2)
    assert (notes_on("Tile") + notes_on("Wall")) in (shop.memory / "maps.md").read_text()


def test_logs_and_finished_work_leave_the_index_first(shop):
    shop.configure("[budget]\nindex = 250\n")
    logs = "".join(f"## Session 2020-03-1{n}\n{notes_on('Did', 2)}\n" for n in range(4))
    write(shop.index, f"{logs}## Login rewrite (DONE)\n{notes_on('Step')}\n## Maps\n{notes_on('Tile')}")
    shop.json("review", "accept", plan(shop)["id"])
    assert shop.facts() == ["index-finished-work", "index-session-logs"]
    assert re.findall(r"^#.*", shop.index.read_text(), re.M) == ["## Maps"]
    assert "## Session 2020-03-13" in (shop.memory / "index-session-logs.md").read_text()


def test_a_line_that_the_client_rewrote_meanwhile_is_left(shop):
    shop.configure("[budget]\nindex = 100\n")
    write(shop.index, f"## Maps\n{notes_on('Tile')}")
    found = plan(shop)
    write(shop.index, shop.index.read_text().replace("Tile 3", "Ask Dana"))
    shop.json("review", "accept", found["id"])
    assert "Ask Dana" in shop.index.read_text()


def prune(box):
    box.json("dream")
    return next((found for found in box.proposals("--limit", 99) if found["kind"] == "prune"), None)


def test_only_evidence_prunes_a_fact(shop):
    shop.configure("[prune]\nfacts = 2\n")
    for name, description in {
        "architecture": "How it all fits",
        "session-cache-2020-01-05": "Why sessions are cached",
        "search": "Phase 1 done",
        "fog": "Plan 24 (DONE)",
        "weather": "Done: rain; snow is next",
    }.items():
        age(shop.fact(name, f"On {name}, see [[fog]].", description=description), 400)
    shop.fact("just-finished", "It went well.", description="Login rewrite (DONE)")
    assert prune(shop) is None
    age(shop.fact("project_session_2020-01-05_login", "Worked on login."), 400)
    age(shop.fact("umzug", "Alles ist umgezogen.", description="Erledigt: Umzug der Datenbank"), 400)
    assert prune(shop)["details"] == [
        "project_session_2020-01-05_login: a session log of 2020-01-05",
        'umzug: finished work ("Erledigt: Umzug der Datenbank") that no note links to',
    ]


def test_nothing_is_pruned_to_save_a_few_tokens(shop):
    shop.configure("[budget]\nindex = 100\n")
    fill(shop, 35, "feedback")
    age(shop.fact("session-2020-01-05", "Worked on login.", description="Login"), 400)
    assert prune(shop) is None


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
