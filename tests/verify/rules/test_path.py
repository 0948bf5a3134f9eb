"""The path rule, where a case needs more than two commits or a command other than `check`."""

import pytest
from support.markdown_cases import drift
from support.sandbox import Sandbox

BODY = "def work():\n    return [1, 2, 3]\n"


def test_a_rename_is_found_with_its_commit_and_new_name(shop):
    path = shop.fact("billing", "First line.\nInvoices go out from `src/billing.py:1-2`.")
    shop.move("src/billing.py", "src/pay.py")
    last = shop.git("rev-parse", "HEAD")
    shop.move("src/pay.py", "lib/invoices.py")
    [finding] = shop.findings()
    assert (finding["kind"], finding["file"], finding["line"]) == ("stale_path", str(path), 9)
    assert (finding["text"], finding["replacement"], finding["commit"]) == (
        "src/billing.py:1-2",
        "lib/invoices.py",
        last,
    )
    assert finding["rewrite"] == "lib/invoices.py:1-2"


def test_a_folder_that_moved(shop):
    shop.write({"AGENTS.md": "The code is in `src/`."})
    shop.move("src", "lib/shop")
    assert [finding["replacement"] for finding in shop.findings()] == ["lib/shop"]


def test_a_nested_note_speaks_from_its_own_folder(shop):
    shop.commit("Add", {"tools/gen/a.py": "a = 1\n"})
    shop.commit("Move", {"tools/gen/a.py": None, "svc/tools/gen/b.py": "b = 2\n", "svc/CLAUDE.md": "See `tools/gen/`."})
    assert shop.findings("svc/CLAUDE.md") == []


def test_a_file_that_exists_only_in_this_worktree(shop, home):
    shop.git("worktree", "add", "-q", home / "feature")
    feature = Sandbox(home / "feature")
    feature.commit("Add", {"src/new.py": "x = 1\n"})
    shop.fact("new", "It starts in `src/new.py`.")
    assert feature.findings() == shop.findings() == []


def test_a_line_written_in_hindsight(shop):
    drift(
        shop,
        {"CLAUDE.md": "Nothing.", "lib/old.py": BODY, "tool.toml": "a = 1"},
        {"lib/old.py": None, "tool.toml": None},
    )
    note = "`lib/old.py` rejected bad input.\n\nIt reads `tool.toml`.\n\nStart at `lib/old.py`.\n"
    shop.commit("Later", {"CLAUDE.md": note, "src/config.py": 'NAME = "tool.toml"\n'})
    assert [finding["line"] for finding in shop.findings()] == [5]


def test_a_file_that_was_renamed_and_then_deleted(shop):
    broke = drift(
        shop, {"CLAUDE.md": "See `lib/old.py`.", "lib/old.py": BODY}, {"lib/old.py": None, "lib/new.py": BODY}
    )
    last = shop.commit("Drop", {"lib/new.py": None})
    assert f"renamed in {broke[:7]}, and deleted in {last[:7]}" in shop.findings()[0]["message"]


def test_a_facts_link_to_a_page_of_the_repo_is_fixed_label_and_all(shop):
    shop.commit("Add", {"docs/guide.md": "Text.\n"})
    fact = shop.fact("guide", "Read [docs/guide.md](docs/guide.md#top).")
    shop.move("docs/guide.md", "docs/manual.md")
    shop.json("check", "--fix", "--yes")
    assert fact.read_text().endswith("Read [docs/manual.md](docs/manual.md#top).\n")


def test_a_renamed_entry_of_a_tree_keeps_its_comment_in_line(shop):
    shop.commit("Add", {"src/worker.py": BODY})
    fact = shop.fact("layout", "```\nsrc/\n├── app.py       # Starts\n└── worker.py    # Works\n```")
    shop.move("src/worker.py", "src/jobs.py")
    shop.json("check", "--fix", "--yes")
    assert "├── app.py       # Starts\n└── jobs.py      # Works\n" in fact.read_text()


@pytest.mark.parametrize(
    ("heading", "entry", "is_reported"),
    [
        ("Layout", "router.py", True),
        ("Layout", "router/", False),
        ("Layout", "router.py  # planned", False),
        ("Proposed layout", "router.py", False),
        ("構成", "router.py", False),
    ],
)
def test_an_entry_that_never_existed_in_a_tree_that_is_otherwise_right(shop, heading, entry, is_reported):
    real = [f"part{number}.py" for number in range(8)]
    tree = "".join(f"├── {name}\n" for name in (*real, entry))
    shop.commit("Add", {"CLAUDE.md": f"# {heading}\n\n```\nlib/\n{tree}```\n"} | {f"lib/{n}": BODY for n in real})
    assert bool(shop.findings()) == is_reported
    suspects = [] if is_reported else shop.json("check", "--suspects")["suspects"]
    assert is_reported or any("lib/router" in suspect["reason"] for suspect in suspects)


def test_a_folder_that_became_a_submodule(shop):
    broke = drift(shop, {"CLAUDE.md": "See `lib/` and `lib/old.py`.", "lib/old.py": BODY}, {"lib/old.py": None})
    assert len(shop.findings()) == 2
    shop.git("update-index", "--add", "--cacheinfo", f"160000,{broke},lib")
    shop.git("commit", "-qm", "Make it a submodule")
    assert shop.findings() == []


def test_a_facts_body_and_index_line_are_mended_together(shop):
    shop.commit("Add", {"src/shop/a.py": BODY})
    fact = shop.fact("layout", "It is all in `src/shop/`.", description="code is in src/shop")
    shop.move("src/shop", "lib/store")
    assert {finding["file"] for finding in shop.findings()} == {str(fact), str(shop.index)}
    shop.json("check", "--fix", "--yes")
    assert "src/shop" not in fact.read_text() + shop.index.read_text()


TITLES = "import re\n\ndef parse_titles(page):\n    return re.findall('<h1>', page)\n"


def padded(lines):
    return "".join(f"step_{n} = {n}\n" for n in range(lines)) + TITLES


@pytest.mark.parametrize(
    ("note", "rewrite"),
    [
        ("`parse_titles` is at `src/work.py:3`.", "src/work.py:43"),
        ("标题在 `work.py:3-4` 解析。", "work.py:43-44"),
        ("See [the parser](src/work.py#L3-L4).", "src/work.py#L43-L44"),
        ("See [work.py:3](src/work.py#L3).", "work.py:43](src/work.py#L43"),
        ("Titles are read in `src/work.py` (line 3).", "line 43"),
    ],
)
def test_cited_lines_that_moved_far(shop, note, rewrite):
    shop.commit("Add", {"src/work.py": TITLES, "CLAUDE.md": note}, days_ago=20)
    shop.commit("Grow a little", {"src/work.py": padded(4)}, days_ago=15)
    assert shop.findings() == []
    moved = shop.commit("Grow", {"src/work.py": padded(40)}, days_ago=10)
    assert [(f["kind"], f["rewrite"], f["commit"]) for f in shop.findings()] == [("stale_line", rewrite, moved)]
    shop.json("check", "--fix", status=1)
    shop.json("review", "accept", *(proposal["id"] for proposal in shop.proposals()))
    assert rewrite in (shop.root / "CLAUDE.md").read_text()
    assert shop.findings() == []


def test_of_several_cited_lines_none_is_guessed(shop):
    shop.commit("Add", {"src/work.py": TITLES, "CLAUDE.md": "See `src/work.py` lines 3 and 4."}, days_ago=20)
    shop.commit("Grow", {"src/work.py": padded(40)}, days_ago=10)
    assert [(f["text"], f.get("rewrite")) for f in shop.findings()] == [("lines 3 and 4", None)]


def test_a_note_that_is_saved_in_another_encoding_keeps_its_dates(shop):
    note = "Titles are read in `src/work.py` (line 3).\n"
    shop.commit("Add", {"src/work.py": TITLES, "CLAUDE.md": note}, days_ago=20)
    shop.commit("Grow", {"src/work.py": padded(40)}, days_ago=10)
    shop.write({"CLAUDE.md": note.encode("utf-16")})
    assert shop.flagged() == [("stale_line", "line 3")]


def test_a_folder_that_was_split_over_two_commits_was_not_renamed(shop):
    files = {f"lib/{name}.py": f"{name} = {name!r} * 100\n" for name in ("alpha", "beta", "gamma")}
    shop.commit("Add", files | {"CLAUDE.md": "The code is in `lib/`."}, days_ago=20)
    for days, moves in ((10, {"alpha": "core", "beta": "tools"}), (9, {"gamma": "web"})):
        moved = {f"{folder}/{name}.py": files[f"lib/{name}.py"] for name, folder in moves.items()}
        shop.commit("Move", moved | {f"lib/{name}.py": None for name in moves}, days_ago=days)
    assert [(f["text"], f.get("replacement")) for f in shop.findings()] == [("lib/", None)]


def test_a_name_at_the_cited_line_dates_a_fact(shop):
    shop.commit("Add", {"src/work.py": TITLES})
    shop.commit("Grow", {"src/work.py": padded(40)})
    shop.fact("titles", "`parse_titles` is at `src/work.py:3`.")
    shop.fact("steps", "The steps start at `src/work.py:1`.")
    assert [finding["rewrite"] for finding in shop.findings()] == ["src/work.py:43"]


def test_since_reports_a_new_reference_to_a_file_that_never_existed(shop):
    shop.commit("Docs", {"CLAUDE.md": "Test with `scripts/try.sh`.\n"})
    shop.git("checkout", "-q", "-b", "feature")
    added = "Release with `scripts/ship.sh`.\n\nCreate `scripts/new.sh` for it.\n"
    shop.commit("More", {"CLAUDE.md": f"Test with `scripts/try.sh`.\n\n{added}"})
    assert shop.findings() == []
    assert [finding["text"] for finding in shop.findings("--since", "main")] == ["scripts/ship.sh"]


def test_braces_get_no_rewrite_that_drops_a_folder_and_a_variable_is_no_braces(shop):
    note = "See `/lib/{a,b}.ts`.\n\nSee `lib/{a,b}.ts`.\n\nRun `${CLAUDE_PROJECT_DIR}/lib/a.ts`.\n"
    files = {"lib/a.ts": "export const a = 1\n", "lib/b.ts": "export const b = 2\n"}
    shop.commit("Add", files | {"CLAUDE.md": note}, days_ago=5)
    shop.commit("Move", dict.fromkeys(files) | {f"web/{name}": text for name, text in files.items()})
    rewrites = [finding.get("rewrite") for finding in shop.findings()]
    assert rewrites == [None, "web/lib/{a,b}.ts", "${CLAUDE_PROJECT_DIR}/web/lib/a.ts"]
