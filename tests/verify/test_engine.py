import json
import os

import pytest
from support.sandbox import Sandbox, made_up_password, snapshot, write


def test_a_rename_is_found_with_its_commit_and_successor(shop):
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


def test_the_teams_files_are_checked_too(shop):
    shop.write(dict.fromkeys(("CLAUDE.md", "AGENTS.md", "MEMORY.md"), "See src/billing.py for that."))
    shop.commit("Drop billing", {"src/billing.py": None})
    assert sorted(os.path.basename(f["file"]) for f in shop.findings()) == ["AGENTS.md", "CLAUDE.md", "MEMORY.md"]  # noqa: PTH119


@pytest.mark.parametrize(
    "text",
    [
        "`10.1.0.0/16`, `example.org/owner`, `text/html`, `HTTP/1.1`, Node/Next.js, `*.tmp`,"
        " `123e4567-e89b-12d3-a456-426614174000`",
        "Overrides go in `conf/local.toml`.",
        "Write the log to `out/run.log`.",
        "We removed\n`lib/old.py` in May.",
        "`lib/old.py` was deleted in May.",
        "Fixed on 2025-03-02; API version `2023-06-01`.",
        "Use `useMemo()` and `os.path.join`.",
        "Never run `make deploy`.",
        "Run `npm install` and `make check`.",
        "```python\nopen('lib/old.py')\n```",
    ],
)
def test_no_false_alarm(shop, text):
    once_there = ("lib/old.py", "conf/local.toml", "out/run.log")
    shop.commit("Add", dict.fromkeys(once_there, "x = 1\n") | {"package.json": "{}"})
    shop.commit("Drop", dict.fromkeys(once_there) | {".gitignore": "conf/local.toml\n"})
    shop.fact("note", text)
    shop.write({"GEMINI.md": text})
    assert shop.findings() == []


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


def test_a_symbol_that_survives_only_in_comments_is_gone(shop):
    shop.fact("server", "Call `start_server()` and `send_invoice`.")
    gone = shop.commit(
        "Drop", {"src/app.py": '# start_server is gone\n"""start_server"""\n', "README.md": "start_server"}
    )
    shop.commit("Later")
    assert [(f["kind"], f["text"], f["commit"]) for f in shop.findings()] == [("stale_symbol", "start_server()", gone)]


def test_commands(shop):
    def scripts(*names):
        return json.dumps({"scripts": dict.fromkeys(names, "true")})

    shop.commit("Add", {"package.json": scripts("lint", "build"), "web/package.json": scripts("dev")})
    shop.commit("Drop", {"package.json": scripts("build")})
    shop.write(
        {
            "CLAUDE.md": (
                "Run `make test`.\n```sh\nmake check && pnpm lint\nnpm run build\ncd web && pnpm dev\npnpm tsc\n```\n"
            )
        }
    )
    assert [(f["line"], f["text"]) for f in shop.findings()] == [(1, "make test"), (3, "pnpm lint")]


def test_a_break_off_the_default_branch_is_said_and_not_repaired(shop):
    shop.fact("billing", "Invoices go out from `src/billing.py`.")
    shop.git("checkout", "-q", "-b", "feature")
    shop.move("src/billing.py", "src/pay.py")
    assert shop.findings()[0]["message"].startswith("differs on this branch")
    assert shop.json("dream", "--yes")["pending"] == 0
    shop.git("checkout", "-q", "main")
    assert shop.findings() == []
    shop.git("merge", "-q", "feature")
    assert [entry["action"] for entry in shop.json("dream", "--yes")["entries"]] == ["corrected"]


def test_an_uncommitted_deletion_is_not_repaired(shop):
    shop.fact("billing", "Invoices go out from `src/billing.py`.")
    shop.write({"src/billing.py": None})
    assert "an uncommitted change" in shop.findings()[0]["message"]
    assert shop.json("dream")["pending"] == 0


def test_evidence_follows_its_lines_until_they_are_edited(shop):
    shop.json("remember", "The bank allows three tries.", "--cite", "src/app.py:2")
    shop.commit("Reformat", {"src/app.py": "import os\n\nPORT = 1\nMAX_RETRIES=3\n"})
    assert shop.findings() == []
    edit = shop.commit("Raise", {"src/app.py": "MAX_RETRIES = 30\n"})
    [finding] = shop.findings()
    assert (finding["kind"], finding["commit"]) == ("evidence_changed", edit)
    assert "MAX_RETRIES = 30" in finding["message"]
    assert shop.json("why", "bank")["verdict"] == "changed"


def test_the_stores_health(shop):
    password = made_up_password()
    shop.fact("good", "See [[Other_Fact]], [[nowhere]] and `[[tool.mypy]]`.")
    shop.fact("other-fact", f"The password is {password} there.")
    shop.fact("orphan", "Alone.", indexed=False)
    write(shop.memory / "bad.md", "---\nname: [x\n---\nText")
    shop.append(shop.index, "- [Bad](bad.md)\n- [Gone](gone.md) — x\n")
    assert sorted(shop.flagged()) == [
        ("bad_frontmatter", "name: [x"),
        ("broken_index", "gone.md"),
        ("dangling_link", "[[nowhere]]"),
        ("orphaned_memory", "orphan.md"),
        ("secret", "The password is [REDACTED:password] there."),
    ]


def test_links_as_people_write_them(shop):
    for name in ("a", "sub/n", "café", "a b"):
        shop.fact(name, "Text.", indexed=False)
    links = ("./a.md", "sub/n.md#top", "cafe\u0301.md", "a%20b.md", "https://example.org/x.md")
    write(shop.index, "".join(f"- [x]({link})\n" for link in links))
    assert shop.findings() == []


def test_cut_lines_are_named(shop):
    for number in range(201):
        shop.fact(f"f{number}", "Text.")
    [finding] = shop.findings()
    assert (finding["kind"], finding["line"]) == ("index_overflow", 201)
    assert finding["message"].endswith("cuts line 201: f200.md")


def test_an_unreadable_note_is_said_and_the_rest_is_checked(shop):
    shop.configure("[limits]\nnote_bytes = 1000")
    shop.fact("huge", "x" * 2000)
    shop.fact("orphan", "Alone.", indexed=False)
    write(shop.memory / "binary.md", b"\x89PNG\0\0\0")
    result = shop.json("check", status=1)
    assert [finding["text"] for finding in result["findings"]] == ["orphan.md"]
    assert [notice.split(": ", 1)[1][:12] for notice in result["notices"]] == ["holds binary", "is 2,071 byt"]


def test_a_finding_keeps_its_id_when_lines_move(shop):
    shop.commit("Drop", {"src/billing.py": None, "CLAUDE.md": "See `src/billing.py`.\n"})
    [before] = shop.findings()
    shop.write({"CLAUDE.md": "# Shop\n\nSee `src/billing.py`.\n"})
    [after] = shop.findings()
    assert (after["id"], after["line"]) == (before["id"], 3)


def test_looking_writes_nothing(shop, home):
    shop.fact("billing", "See `src/billing.py`.")
    shop.move("src/billing.py", "src/pay.py")
    before = snapshot(home)
    for command in (["check"], ["status"], ["why", "billing"], ["log"], ["review", "list"]):
        assert shop.run(*command).out
    assert snapshot(home) == before


def test_nothing_that_the_repo_configures_is_run(shop, home):
    trap = write(home / "trap", f"#!/bin/sh\ntouch {home}/ran\n")
    trap.chmod(0o755)
    shop.fact("billing", f"See `src/billing.py`, `start_server()` and `{trap} now`.")
    shop.commit("Drop", {"src/billing.py": None, "src/app.py": "", ".gitattributes": "* filter=x diff=x\n"})
    for key in (
        "core.fsmonitor",
        "core.pager",
        "filter.x.clean",
        "filter.x.smudge",
        "diff.x.textconv",
        "diff.external",
        "gpg.program",
    ):
        shop.git("config", key, trap)
    shop.write({"Makefile": "edited:\n"})
    assert len(shop.findings()) == 2
    shop.json("dream")
    assert not (home / "ran").exists()
