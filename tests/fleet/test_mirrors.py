"""Pulling shared facts into a project, and keeping its mirrors up to date."""

import shutil
import subprocess
import sys

import pytest
import yaml
from support.fleet import RULE, edit, kinds, needs, share
from support.sandbox import project, snapshot, write

from dreamcheck.notes.shared_fields import text_hash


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


def test_the_clients_own_fields_are_no_change_and_new_shared_text_refreshes(web):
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


def test_two_edits_are_a_conflict_that_the_user_can_reword(web):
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
    [repair] = [proposal for proposal in other.proposals() if proposal["kind"] == "stale_command"]
    other.json("review", "accept", repair["id"])
    assert (other.json("pull")["pulled"], shop.findings()) == ([], [])


@pytest.mark.parametrize(
    ("local", "cause"), [("Never use conventional commits.", "clash"), ("prefer conventional commits", "known")]
)
def test_what_a_project_says_itself_wins(shop, home, local, cause):
    share(shop)
    other = project(home / "other")
    other.fact("mine", local, "feedback")
    assert [held["cause"] for held in other.json("pull")["held"]] == [cause]


def test_a_forgotten_mirror_is_not_pulled_again(web):
    web.json("forget", "commits")
    assert web.json("pull")["held"][0]["cause"] == "declined"
    assert web.json("gc")["dead_edges"] == []


def test_a_forgotten_mirror_is_no_clash_with_what_replaced_it(web):
    web.json("forget", "commits")
    web.fact("mine", "Never use conventional commits.", "feedback")
    assert [held["cause"] for held in web.json("pull")["held"]] == ["declined"]
    assert web.json("dream")["cross_project"]["held"] == 0


def test_pulls_stop_short_of_the_cut_off(shop, home):
    share(shop)
    share(shop, "short", "Keep replies short.")
    full = project(home / "full")
    write(full.index, "line\n" * 118)
    result = full.json("pull")
    assert len(result["pulled"]) == 2
    share(shop, "third", "Never force-push.")
    assert [(held["name"], held["cause"]) for held in full.json("pull")["held"]] == [("third", "ceiling")]


def test_a_project_can_opt_out(shop, web):
    web.commit("Opt out", {".dreamcheck.toml": "[fleet]\ngive = false\ntake = false\n"})
    share(shop, "short", "Keep replies short.")
    assert web.json("pull")["pulled"] == []
    assert web.json("remember", "Be brief.", "--scope", "user-global", status=1)
    assert web.json("gc", "--apply")["removed"] == ["commits"]
    assert "projects: [shop]" in web.canonical.read_text()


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


_WORKER = """
import sys
from dreamcheck.cli.main import run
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


def test_a_mirrors_edit_that_names_this_projects_files_is_not_shared(shop, web):
    edit(shop.memory / "commits.md", f"\n{RULE}", f"\n{RULE} Mind `src/billing.py`.")
    [conflict] = shop.json("pull")["conflicts"]
    assert "a file of this project" in conflict["reason"]
    shop.json("review", "accept", conflict["proposal"])
    assert "billing" not in web.canonical.read_text()


@pytest.mark.parametrize("style", [{"default_style": '"'}, {"default_flow_style": None, "width": 999}])
def test_a_mirror_is_known_however_its_frontmatter_is_written_again(web, style):
    _, frontmatter, body = web.mirror.read_text().split("---\n", 2)
    frontmatter = yaml.dump(yaml.load(frontmatter, yaml.BaseLoader), **style)
    write(web.mirror, f"---\n{frontmatter}---\n{body}".replace("\n", "\r\n"))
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
