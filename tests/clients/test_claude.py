"""Where Claude Code keeps a project's files and what it loads, as `status` shows them."""

import json
import shutil
from pathlib import Path, PurePosixPath

import pytest
from support.sandbox import Sandbox, write

from dreamcheck.clients.claude.locations import slug


def loaded(box):
    return [
        Path(item["path"]).relative_to(box.config.parent).as_posix() for item in box.json("status")["always_loaded"]
    ]


@pytest.mark.parametrize(
    ("name", "tail"), [("a.b_c d", "a-b-c-d"), ("Café-日本", "Caf----"), ("e😀x", "e--x"), ("nfde\u0301", "nfde-")]
)
def test_slug(name, tail):
    assert slug(Path("/w") / name) == f"-w-{tail}"


def test_a_long_slug_is_cut_and_hashed():
    assert slug(Path("/" + "a" * 199)) == "-" + "a" * 199
    assert slug(PurePosixPath("/w/" + "é😀" * 110)) == "-w" + "-" * 198 + "-59t2d5"


def test_subdirectories_and_worktrees_share_the_store_and_pool_their_sessions(shop, home):
    shop.git("worktree", "add", "-q", home / "feature")
    (home / "link").symlink_to(shop.root)
    places = [shop, Sandbox(shop.root / "src"), Sandbox(home / "feature"), Sandbox(home / "feature/src")]
    for number, place in enumerate(places):
        place.say(f"Look at part {number}")
    for place in (*places, Sandbox(home / "link")):
        status = place.json("status")
        assert status["memory_dir"] == str(shop.memory)
        assert sorted(status["transcript_dirs"]) == sorted(str(other.sessions) for other in places)


def test_a_sibling_and_a_nested_repo_are_other_projects(shop, home):
    nested = Sandbox(shop.root / "vendor")
    nested.git("init", "-q")
    for other in (nested, Sandbox(home / "shop-api")):
        other.say("Never push to main.")
        assert other.json("status")["memory_dir"] == str(other.memory)
    assert shop.json("status")["transcript_dirs"] == []


def test_sessions_of_a_removed_subdirectory_still_count(shop):
    gone = Sandbox(shop.root / ".claude/worktrees/feat")
    gone.say("Never push to main.")
    shutil.rmtree(gone.root)
    assert shop.json("status")["transcript_dirs"] == [str(gone.sessions)]


def test_a_bare_repo_names_the_store(shop, home):
    shop.git("clone", "-q", "--bare", ".", home / "x.git")
    bare = Sandbox(home / "x.git")
    bare.git("worktree", "add", "-q", home / "tree", "main")
    assert Sandbox(home / "tree").json("status")["memory_dir"] == str(bare.memory)


def test_the_variable_that_names_the_folder(shop, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_PROJECT_DIR_NAME", "x")
    assert shop.json("status")["memory_dir"] == str(shop.config / "projects/x/memory")


def test_layers_of_the_memory_directory_setting(shop, home):
    def choose(path, value):
        write(path, json.dumps({"autoMemoryDirectory": value}))

    below = Sandbox(shop.root / "src")
    choose(shop.config / "settings.json", "~/user")
    choose(shop.root / ".claude/settings.json", "~/team")
    assert [box.json("status")["memory_dir"] for box in (shop, below)] == [str(home / "team"), str(home / "user")]
    choose(shop.root / ".claude/settings.local.json", str(home / "local"))
    assert below.json("status")["memory_dir"] == str(home / "local")
    choose(shop.root / ".claude/settings.local.json", "relative")
    assert shop.json("status")["memory_dir"] == str(shop.memory)


def test_everything_that_loads_in_the_clients_order(shop, home):
    write(shop.config / "CLAUDE.md", "Mine. @~/mine.md")
    write(home / "mine.md", "x")
    write(shop.config / "rules/r.md", "x")
    write(home / "CLAUDE.md", "Above the repo.")
    hops = {f"docs/{n}.md": f"@{n + 1}.md" for n in range(1, 6)}
    shop.write(
        hops
        | {
            "CLAUDE.md": "See @docs/1.md. Not `@docs/no.md`, a@b.md or @missing.md\n@my\\ notes.txt#top",
            "docs/no.md": "x",
        }
    )
    shop.write({"my notes.txt": "x", "CLAUDE.local.md": "x" * 120_000, "AGENTS.md": "x", ".claude/CLAUDE.md": "x"})
    shop.write(
        {
            ".claude/rules/a/always.md": "---\nglobs: '*.py'\n---\nx",
            ".claude/rules/scoped.md": "---\npaths: src/**\n---\nx",
        }
    )
    shop.fact("port", "It is 8080.")
    assert loaded(shop)[:-1] == [
        *(".claude/CLAUDE.md", "mine.md", ".claude/rules/r.md", "CLAUDE.md", "shop/CLAUDE.md"),
        *(f"shop/docs/{n}.md" for n in range(1, 5)),
        *("shop/my notes.txt", "shop/.claude/CLAUDE.md", "shop/.claude/rules/a/always.md", "shop/CLAUDE.local.md"),
    ]
    status = shop.json("status")
    assert status["always_loaded"][-2]["tokens"] == 30_000
    assert status["always_loaded"][-1]["path"] == str(shop.index)
    assert status["on_demand"] == [str(shop.root / "AGENTS.md")]


def test_agents_md_is_a_fallback(shop):
    write(shop.config / "CLAUDE.md", "Mine.")
    shop.write({"AGENTS.md": "Team.", "CLAUDE.md": ""})
    assert "shop/AGENTS.md" in loaded(shop)
    shop.write({"CLAUDE.local.md": "Local."})
    assert "shop/AGENTS.md" not in loaded(shop)
    both = {"pluginConfigs": {"agents-md@builtin": {"options": {"instructionFiles": "claude-md-and-agents-md"}}}}
    write(shop.config / "settings.json", json.dumps(both))
    assert "shop/AGENTS.md" in loaded(shop)


def test_excluded_files_and_disabled_memory_do_not_load(shop):
    shop.write({"CLAUDE.md": "x"})
    shop.fact("port", "It is 8080.")
    write(
        shop.config / "settings.json",
        json.dumps({"claudeMdExcludes": ["**/shop/CLAUDE.md"], "autoMemoryEnabled": False}),
    )
    assert loaded(shop) == []


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("- x\n" * 200, 0),
        ("- x\n" * 201, 1),
        ("---\na: b\n---\n<!-- one\ntwo -->\n\n" + "- x\n" * 200 + "\n\n", 0),
        ("- x\n  <!-- kept -->\n" + "- x\n" * 199, 1),
        (("x" * 299 + "\n") * 100, 17),
        ("x" * 24_998 + "\ny", 0),
        ("x" * 24_998 + "\r\ny", 1),
        ("x" * 24_998 + "\n😀", 1),
        (("記" * 190 + "\n") * 100, 0),
    ],
    ids=["200", "201", "frontmatter and comment", "comment in a list", "long lines", "25000", "CR", "emoji", "CJK"],
)
def test_the_clients_cut(shop, text, cut):
    write(shop.index, text)
    assert shop.json("status")["index"]["cut_lines"] == cut


def test_the_marker_and_what_is_due(shop):
    shop.fact("port", "The server has one port.")
    shop.fact("short", "Keep replies short.", type="feedback")
    assert shop.json("status")["dream_due"] == "1 commit to read, and no dream yet"
    shop.json("dream")
    for number in range(3):
        shop.commit(f"Work {number}")
    status = shop.json("status")
    assert (status["commits_since"], status["rigor"], status["reverify"], status["dream_due"]) == (
        3,
        "SUBSTANTIAL",
        ["port"],
        None,
    )
    shop.configure("[dream]\ndue_commits = 3")
    assert "A dream is due: 3 commits since the last dream" in shop.run().out


def test_imports_and_rules_as_the_client_reads_them(shop, home):
    shop.write(dict.fromkeys(("a.md", "b.md", "c.md", "d.png", ".claude/rules/.hidden.md"), "x"))
    shop.write({"CLAUDE.md": "<!-- only a comment -->\n", "AGENTS.md": "@a.md, **@b.md** [@c.md](x) @d.png"})
    (shop.root / ".claude/rules/outside.md").symlink_to(write(home / "outside.md", "x"))
    assert loaded(shop) == [
        f"shop/{name}" for name in ("CLAUDE.md", "AGENTS.md", "a.md", "b.md", "c.md", ".claude/rules/.hidden.md")
    ]


def test_a_worktree_inside_the_checkout_loads_only_its_own_copy(shop):
    shop.commit("Docs", {"CLAUDE.md": "x"})
    shop.git("worktree", "add", "-q", ".claude/worktrees/f")
    assert loaded(Sandbox(shop.root / ".claude/worktrees/f")) == ["shop/.claude/worktrees/f/CLAUDE.md"]


def test_a_missing_index_costs_what_the_client_would_write(shop):
    shop.fact("port", "It is 8080.", indexed=False)
    assert shop.json("status")["index"]["lines"] == 3


def test_memory_left_behind_by_a_rename_is_found_by_its_marker_alone(shop, home):
    shop.fact("port", "It is 8080.")
    shop.json("dream")
    for path in shop.data.glob("state.*"):
        path.unlink()
    renamed = Sandbox(shop.root.rename(home / "store"))
    assert str(shop.memory) in renamed.json("status")["notices"][0]
