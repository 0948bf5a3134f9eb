"""Sharing facts between the projects of one machine."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml
from support.sandbox import Sandbox, made_up_password, project, snapshot, write

from dreamcheck.notes.shared_fields import text_hash

RULE = "Prefer conventional commits."


def needs(*packages):
    return {"pyproject.toml": f'[project]\nname = "x"\ndependencies = {json.dumps(packages)}\n'}


def share(box, name="commits", text=RULE, *stacks):
    scope = ["stack-general", *(part for tag in stacks for part in ("--stack", tag))] if stacks else ["user-global"]
    return box.json("remember", text, "--name", name, "--scope", *scope)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def kinds(box):
    return sorted((found["kind"], found["name"]) for found in box.proposals("--limit", 99))


@pytest.fixture
def web(home, shop):
    """A second project, which has pulled the one fact that `shop` shares."""
    share(shop)
    box = project(home / "web", {"package.json": "{}"})
    assert box.json("pull")["pulled"] == ["commits"]
    box.canonical, box.mirror = box.config / "memory/commits.md", box.memory / "commits.md"
    return box


def test_five_projects_form_the_network_and_nothing_leaks(home):
    packages = {
        "api-gateway": ["playwright"],
        "web-scraper": ["playwright"],
        "doc-search": ["lancedb", "pymupdf"],
        "ml-trainer": ["lancedb", "torch"],
        "rag-pipeline": ["chromadb", "torch", "pdfplumber"],
    }
    boxes = {
        name: project(home / name, needs(*used) | {"README.md": "torch, lancedb"}) for name, used in packages.items()
    }
    for name, text in enumerate((RULE, "Keep replies short.", "Never force-push.", "The user lives in Oslo.")):
        share(boxes["doc-search"], f"base{name}", text)
    share(boxes["rag-pipeline"], "rerank", "Rerank after retrieval.", "rag")
    share(boxes["rag-pipeline"], "vram", "Free VRAM between models.", "gpu")
    share(boxes["rag-pipeline"], "scans", "Scanned pages need OCR.", "pdf")
    share(boxes["web-scraper"], "waits", "Wait for selectors.", "playwright")
    assert len(boxes["doc-search"].json("pull", "--all")["projects"]) == 3
    for box in boxes.values():
        box.json("pull")
    graph = box.json("network")
    assert (len(graph["projects"]), len(graph["universal"]), len(graph["differential"])) == (5, 4, 4)
    assert [tuple(edge.values()) for edge in graph["edges"]] == [
        ("doc-search", "rag-pipeline", 2),
        ("ml-trainer", "rag-pipeline", 2),
        ("api-gateway", "web-scraper", 1),
        ("doc-search", "ml-trainer", 1),
    ]
    assert boxes["api-gateway"].facts() == ["base0", "base1", "base2", "base3", "waits"]
    assert "doc-search ━━ rag-pipeline  2 shared" in box.run("network").out
    costs = box.json("tokens")
    assert (costs["totals"]["nodes"], costs["lever"][:7]) == (5, "mirrors")
    assert "rag-pipeline (here)" in box.run("tokens").out
    record = box.json("dream")
    assert (record["cross_project"]["edges"], record["network"]["totals"]) == (4, costs["totals"])
    assert all(box.findings() == [] for box in boxes.values())


@pytest.mark.parametrize(
    ("files", "tags"),
    [
        ({"svc/go.mod": "module x\nrequire github.com/spf13/cobra v1.8.0\n"}, {"go", "cobra"}),
        ({"Cargo.toml": "[dependencies]\nserde_json = '1'\n", "Dockerfile": ""}, {"rust", "serde-json", "docker"}),
        ({"pom.xml": "", "A.csproj": "", "Gemfile": "", "composer.json": "{}"}, {"jvm", "dotnet", "ruby", "php"}),
        (
            {"main.tf": "", ".github/workflows/ci.yml": "", ".claude/settings.json": "{}"},
            {"terraform", "ci", "claude-code"},
        ),
        ({"a.py": "import fitz\n", "setup.cfg": "[mypy]\n"}, {"python", "pdf", "mypy"}),
        ({"README.md": "import torch; Docker", "examples/x/package.json": "{}", "vendor/a.py": ""}, set()),
    ],
)
def test_stacks_come_from_real_use(home, files, tags):
    found = set(project(home / "p", files).json("pull")["stacks"])
    assert {tag for tag in found if "/" not in tag} - {"linux", "macos", "windows"} == tags


def test_a_pull_is_idempotent_writes_no_other_store_and_undoes(shop, web):
    assert f"(commits.md) — {RULE} [user-global]" in web.index.read_text()
    assert "projects: [shop, web]" in web.canonical.read_text()
    before = snapshot(web.config)
    assert "Nothing to pull" in web.run("pull").out
    assert snapshot(web.config) == before
    project(shop.root.with_name("third")).json("pull")
    web.json("undo")
    assert (web.facts(), shop.facts()) == ([], ["commits"])
    assert "projects: [shop, third]" in web.canonical.read_text()


def test_a_promotion_undoes_to_the_byte(shop):
    shop.fact("commits", RULE, "feedback")
    before = snapshot(shop.config)
    shop.json("promote", "commits", "--scope", "user-global")
    assert shop.json("promote", "commits", "--scope", "user-global")["change"] is None
    shop.json("undo")
    assert snapshot(shop.config) == before


def test_restamping_is_no_change_and_a_new_canonical_refreshes(web):
    edit(web.mirror, "metadata:\n", "metadata:\n  node_type: memory\n  originSessionId: abc\n")
    assert web.json("pull")["change"] is None
    edit(web.canonical, "conventional", "signed")
    assert web.json("pull")["refreshed"] == ["commits"]
    assert "signed" in web.index.read_text()
    assert "originSessionId: abc" in web.mirror.read_text()


def test_a_mirror_edited_here_is_kept_and_can_be_shared(shop, web):
    edit(web.mirror, f"\n{RULE}", f"\n{RULE} Use scopes.")
    [conflict] = web.json("pull")["conflicts"]
    assert "Use scopes" in web.mirror.read_text()
    assert web.json("dream", "--yes")["entries"] == []
    web.json("review", "accept", conflict["proposal"])
    assert shop.json("pull")["refreshed"] == ["commits"]
    assert "Use scopes" in (shop.memory / "commits.md").read_text()


def test_two_edits_are_a_conflict_that_the_user_words(web):
    edit(web.mirror, f"\n{RULE}", "\nMine.")
    edit(web.canonical, f"\n{RULE}", "\nTheirs.")
    [conflict] = web.json("pull")["conflicts"]
    web.json("review", "accept", conflict["proposal"], "--content", "Both.")
    assert all(path.read_text().endswith("\nBoth.\n") for path in (web.mirror, web.canonical))
    assert web.json("pull")["conflicts"] == []


def test_a_store_from_another_tool_works_as_it_is(shop):
    folder, body = shop.config / "memory", "Old words."
    write(
        folder / "a.md",
        "---\nname: a\ndescription: Build: twice\nscope: user-global\n  projects: [x]\n---\nNew words.\n",
    )
    write(folder / "b.md", "---\nname: b\nmetadata:\n  scope: stack-general\n  stacks: [python]\n---\nBe kind.\n")
    write(folder / "unscoped.md", "---\nname: unscoped\n---\nStays.\n")
    marks = f"  global_ref: a\n  global_ref_body: {text_hash(body)}\n"
    write(shop.memory / "a.md", f"---\nname: a\nmetadata:\n{marks}---\n{body}\n")
    write(shop.memory / "gone.md", "---\n# global_ref: gone\nname: gone\n---\nText.\n")
    write(shop.memory / "own.md", "---\nname: own\nglobal_ref: own\n---\nMine.\n")
    result = shop.json("pull")
    assert (result["pulled"], result["refreshed"]) == (["b"], ["a"])
    assert "description: Build: twice\nscope: user-global\n  projects: [shop, x]\n" in (folder / "a.md").read_text()
    collected = shop.json("gc", "--apply")
    assert (collected["removed"], collected["dead_edges"]) == (["gone"], [{"fact": "a", "project": "x"}])
    assert shop.facts() == ["a", "b", "own"]


def test_a_fact_is_checked_where_it_lands(shop, home):
    share(shop, "gate", "Always run `make check` before pushing.")
    other = project(home / "other", {"Makefile": "test:\n"})
    [held] = other.json("pull")["held"]
    assert (held["cause"], "no target check" in held["reason"], other.facts()) == ("false", True, [])
    other.commit("Add it", {"Makefile": "check:\n"})
    assert other.json("pull")["pulled"] == ["gate"]
    other.commit("Rename it", {"Makefile": "checks:\n"})
    other.json("dream", "--yes")
    [repair] = [found for found in other.proposals() if found["kind"] == "stale_command"]
    other.json("review", "accept", repair["id"])
    assert (other.json("pull")["pulled"], shop.findings()) == ([], [])


@pytest.mark.parametrize(
    ("local", "cause"), [("Never use conventional commits.", "clash"), ("Use conventional commits.", "known")]
)
def test_what_a_project_says_itself_wins(shop, home, local, cause):
    share(shop)
    other = project(home / "other")
    other.fact("mine", local, "feedback")
    assert [held["cause"] for held in other.json("pull")["held"]] == [cause]


def test_a_forgotten_mirror_stays_away(web):
    web.json("forget", "commits")
    assert web.json("pull")["held"][0]["cause"] == "declined"
    assert web.json("gc")["dead_edges"] == []


def test_pulls_stop_short_of_the_cut_off(shop, home):
    share(shop)
    share(shop, "short", "Keep replies short.")
    full = project(home / "full")
    write(full.index, "line\n" * 118)
    result = full.json("pull")
    assert len(result["pulled"]) == 2
    share(shop, "third", "Never force-push.")
    assert [(held["name"], held["cause"]) for held in full.json("pull")["held"]] == [("third", "ceiling")]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Invoices go out from `src/billing.py`.", "a file of this project"),
        ("Call `send_invoice()` once.", "this project's own"),
        ("The password is {secret}", "secret"),
        ("Work in {root}.", "this project's folder"),
    ],
)
def test_a_fact_tied_to_one_project_is_stopped(shop, text, reason):
    shop.fact("tied", text.format(secret=made_up_password(), root=shop.root))
    assert reason in shop.json("promote", "tied", "--scope", "user-global", status=1)["error"]["message"]
    assert not (shop.config / "memory").exists()


def test_a_stack_must_be_a_real_one(shop):
    for args in (["--stack", "pyhton"], []):
        assert "python" in shop.json("remember", RULE, "--scope", "stack-general", *args, status=2)["error"]["message"]
    assert shop.facts() == []


def test_a_project_can_opt_out(shop, web):
    web.commit("Opt out", {".dreamcheck.toml": "[fleet]\ngive = false\ntake = false\n"})
    share(shop, "short", "Keep replies short.")
    assert web.json("pull")["pulled"] == []
    assert web.json("remember", "Be brief.", "--scope", "user-global", status=1)
    assert web.json("gc", "--apply")["removed"] == ["commits"]
    assert "projects: [shop]" in web.canonical.read_text()


def test_demotion_leaves_orphans_that_only_gc_takes(shop, web):
    web.fact("own", "Mine.")
    shop.json("demote", "commits")
    assert ("global_ref" in (shop.memory / "commits.md").read_text(), web.canonical.exists()) == (False, False)
    assert (web.json("gc")["removed"], web.json("dream")["pending"]) == ([], 0)
    web.json("dream", "--rigor", "substantial", "--reason", "test", "--yes")
    assert kinds(web) == [("gc", "commits")]
    assert web.json("gc", "--apply")["removed"] == ["commits"]
    assert (web.facts(), web.findings(), web.proposals()) == (["own"], [], [])


def test_an_edited_orphan_and_a_missing_global_store_lose_nothing(shop, web):
    edit(web.mirror, f"\n{RULE}", "\nMine.")
    web.canonical.unlink()
    [conflict] = web.json("gc", "--apply")["conflicts"]
    web.json("review", "accept", conflict["proposal"])
    assert "global_ref" not in web.mirror.read_text()
    shutil.rmtree(web.canonical.parent)
    assert shop.json("gc", "--apply")["removed"] == []


def test_a_dream_pulls_first_and_does_not_learn_it_again(shop, home):
    share(shop, "main", "Never push to main.")
    other = project(home / "other")
    other.say("Never push to main.")
    other.json("dream", "begin")
    assert (kinds(other), other.facts()) == ([("pull", "main")], [])
    record = other.json("dream", "finish", "--yes")
    assert record["cross_project"]["pulled"] == [{"name": "main", "scope": "user-global"}]
    assert other.json("dream")["pending"] == 0


@pytest.mark.parametrize(
    ("text", "where"), [("Keep replies short.", "every project"), ("Run mypy in strict mode.", "that use mypy")]
)
def test_a_fact_learned_twice_is_offered_for_promotion(home, text, where):
    first, second = (project(home / name, needs("mypy")) for name in ("first", "second"))
    first.json("remember", text, "--name", "rule")
    assert first.json("dream")["pending"] == 0
    second.json("remember", text.replace(".", ", please."), "--name", "mine")
    second.json("dream", "--yes")
    [offer] = second.proposals()
    assert (offer["kind"], offer["safe"], where in offer["reason"]) == ("promote", False, True)
    second.json("review", "accept", offer["id"])
    assert (first.json("dream")["pending"], first.facts()) == (0, ["rule"])


def test_a_fact_of_a_domain_is_not_offered_to_every_project(home):
    for box in (project(home / name) for name in ("first", "second")):
        edit(box.fact("rule", RULE, "feedback"), "metadata:\n", "metadata:\n  domain: work\n")
        assert box.json("dream")["pending"] == 0


def test_a_models_scope_is_only_a_wish(shop):
    turn = shop.say("i am colour blind, mind that")
    [task] = shop.json("dream", "begin")["tasks"]
    said = [{"kind": "user", "turn": turn, "quote": "i am colour blind, mind that"}]
    fact = {"text": "I am colour blind, mind that.", "type": "user", "scope": "user-global", "evidence": said}
    answers = write(shop.data / "a.json", json.dumps({"answers": [{"task": task["id"], "answer": {"facts": [fact]}}]}))
    shop.json("dream", "submit", answers)
    shop.json("review", "accept", shop.proposals()[0]["id"])
    shop.json("dream", "finish", "--yes")
    assert ([kind for kind, _ in kinds(shop)], (shop.config / "memory").exists()) == (["promote"], False)


def test_an_over_promoted_fact_is_offered_for_demotion_once(home, shop):
    typed, other = (project(home / name, needs("mypy")) for name in ("typed", "other"))
    share(typed, "stubs", "Prefer stubs to mypy ignores.")
    typed.json("dream", "--yes")
    [offer] = typed.proposals()
    assert (offer["kind"], offer["safe"]) == ("demote", False)
    typed.json("review", "reject", offer["id"])
    assert other.json("dream", "--yes")["pending"] == 0
    shop.json("pull")
    typed.json("review", "accept", offer["id"])
    assert (shop.json("gc")["orphans"][0]["name"], other.json("gc")["orphans"]) == ("stubs", [])


def test_namesakes_are_two_projects_and_clones_are_one(home):
    one, two, clone = (project(home / folder) for folder in ("a/api", "b/api", "c/copy"))
    one.git("remote", "add", "origin", "git@example.org:Team/api.git")
    clone.git("remote", "add", "origin", "https://example.org/team/api")
    for box in (one, clone):
        box.json("remember", "Keep replies short.")
    assert (clone.json("dream")["pending"], one.json("status")["kin"]) == (0, [str(clone.root)])
    share(one)
    for box in (two, clone):
        box.json("pull")
    assert len(one.json("network")["projects"]) == 2
    before = snapshot(one.config)
    one.json("pull")
    assert snapshot(one.config) == before


@pytest.mark.parametrize("with_git", [True, False])
def test_memory_survives_a_rename(shop, home, with_git):
    if not with_git:
        shutil.rmtree(shop.root / ".git")
    share(shop)
    shop.fact("port", "It is 8080.")
    shop.json("forget", shop.json("remember", "Indent with tabs.")["name"])
    moved = Sandbox(shop.root.rename(home / "store"))
    assert str(shop.memory) in " ".join(moved.json("status")["notices"])
    moved.fact("port", "Another fact.")
    moved.say("Always indent with tabs.")
    moved.json("dream", "--yes")
    before = snapshot(moved.config / "projects")
    [offer] = moved.proposals()
    moved.json("review", "accept", offer["id"])
    assert ({"commits", "port", "port-2"} <= set(moved.facts()), shop.facts(), moved.findings()) == (True, [], [])
    assert "commits-2" not in moved.facts()
    moved.json("undo")
    assert snapshot(moved.config / "projects") == before


def test_two_projects_with_one_store_are_pointed_out(home):
    one, two = project(home / "a_b"), project(home / "a-b")
    one.json("remember", RULE)
    assert str(one.root) in two.json("status")["notices"][0]


_WORKER = """
import sys
from dreamcheck.cli.boundary import run
for round in range(20):
    name = f"{sys.argv[1]}r{round}"
    assert run(["remember", f"Codeword {name}.", "--name", name, "--json"]) == 0
    assert run(["promote", name, "--scope", "stack-general", "--stack", sys.argv[2], "--json"]) == 0
    assert run(["pull", "--json"]) == 0
"""


def test_eight_processes_pulling_and_promoting_lose_nothing(home):
    boxes = [project(home / f"p{n}", needs(f"lib{n // 2}")) for n in range(8)]
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", _WORKER, f"p{n}", f"lib{n // 2}"], cwd=box.root, stdout=subprocess.DEVNULL
        )
        for n, box in enumerate(boxes)
    ]
    assert [worker.wait() for worker in workers] == [0] * 8
    for box in boxes:
        box.json("pull")
        assert (len(box.facts()), box.index.read_text().count(".md)"), box.findings()) == (40, 40, [])
    assert [fact["holders"] for fact in box.json("network")["differential"]] == [2] * 160
    assert (box.config / "memory/MEMORY.md").read_text().count(".md)") == 160


def test_four_pulls_at_once_on_one_store(shop, home):
    for n in range(5):
        share(shop, f"w{n}", f"Codeword w{n}.")
    box = project(home / "other")
    command = [sys.executable, "-m", "dreamcheck", "pull"]
    pulls = [subprocess.Popen(command, cwd=box.root, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert ([pull.wait() for pull in pulls], box.index.read_text().count(".md)")) == ([0] * 4, 5)


def test_stacks_that_are_required_or_excluded_count(home):
    plain, trainer = project(home / "plain", needs()), project(home / "trainer", needs("torch"))
    folder = plain.config / "memory"
    write(folder / "vram.md", "---\nscope: stack-general\napplies_any: [python]\napplies_all: [gpu]\n---\nFree VRAM.\n")
    write(folder / "light.md", "---\nscope: user-global\napplies_exclude: [gpu]\n---\nKeep images small.\n")
    assert (plain.json("pull")["pulled"], trainer.json("pull")["pulled"]) == (["light"], ["vram"])
    assert (plain.json("pull")["change"], trainer.json("pull")["change"]) == (None, None)


def test_promoting_an_edited_mirror_overwrites_no_newer_shared_words(web):
    edit(web.mirror, f"\n{RULE}", "\nMine.")
    edit(web.canonical, f"\n{RULE}", "\nTheirs.")
    assert "pull" in web.json("promote", "commits", "--scope", "user-global", status=1)["error"]["message"]
    assert "Theirs." in web.canonical.read_text()


def test_a_demotion_with_nowhere_to_keep_the_fact_is_refused(shop, home):
    share(shop)
    other = project(home / "other")
    other.fact("commits", "The bot squashes them at night.")
    assert other.json("demote", "commits", status=1)
    assert (shop.config / "memory/commits.md").exists()


def test_narrowing_twice_changes_nothing(shop):
    share(shop)
    changes = [shop.json("demote", "commits", "--scope", "stack-general", "--stack", "python")["change"] for _ in "12"]
    assert list(map(bool, changes)) == [True, False]


def test_the_projects_folder_is_known_by_its_short_form(shop):
    shop.fact("tied", "Work in ~/shop.")
    assert "folder" in shop.json("promote", "tied", "--scope", "user-global", status=1)["error"]["message"]


def test_a_renamed_project_is_one_holder_under_its_new_name(shop, home):
    share(shop)
    moved = Sandbox(shop.root.rename(home / "store"))
    moved.json("pull")
    moved.json("review", "accept", moved.proposals()[0]["id"])
    moved.json("pull")
    assert moved.json("network")["projects"] == ["store"]
    before = snapshot(moved.config)
    moved.json("pull")
    assert snapshot(moved.config) == before


def test_a_mirrors_edit_that_names_this_projects_files_is_not_shared(shop, web):
    edit(shop.memory / "commits.md", f"\n{RULE}", f"\n{RULE} Mind `src/billing.py`.")
    [conflict] = shop.json("pull")["conflicts"]
    assert "a file of this project" in conflict["reason"]
    shop.json("review", "accept", conflict["proposal"])
    assert "billing" not in web.canonical.read_text()


@pytest.mark.parametrize("style", [{"default_style": '"'}, {"default_flow_style": None, "width": 999}])
def test_a_mirror_is_known_however_its_header_is_written_again(web, style):
    _, header, body = web.mirror.read_text().split("---\n", 2)
    header = yaml.dump(yaml.load(header, yaml.BaseLoader), **style)
    write(web.mirror, f"---\n{header}---\n{body}".replace("\n", "\r\n"))
    assert web.json("pull")["change"] is None
    edit(web.canonical, "conventional", "signed")
    assert (web.json("pull")["refreshed"], web.json("pull")["change"]) == (["commits"], None)


def test_one_broken_mirror_stops_no_other_pull(shop, web):
    edit(web.mirror, "metadata:\n", "oops [\nmetadata:\n")
    edit(web.canonical, "conventional", "signed")
    share(shop, "short", "Keep replies short.")
    result = web.json("pull")
    assert (result["pulled"], result["refreshed"]) == (["short"], [])
    assert any(notice.startswith("skipped commits") for notice in result["notices"])
