"""What holds for a check as a whole, whichever rule reports."""

import os
import shutil

import pytest
from support.sandbox import snapshot, write


@pytest.mark.parametrize(
    "note",
    [
        "`PORT = 0` disables the server.",
        "`MAX_RETRIES` is 1 in CI.",
        "`MAX_RETRIES` is 2 per core.",
        "In production `MAX_RETRIES` is 32.",
        "`MAX_RETRIES` is 1 to 16.",
        "In the infra repo, run `make plan`.",
        "```sh\ncd other-lib\nmake install\n```",
    ],
)
def test_what_history_never_had_must_be_plainly_stated(shop, note):
    shop.write({"CLAUDE.md": note})
    assert shop.findings() == []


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


def test_a_break_off_the_default_branch_is_reported_and_not_repaired(shop):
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


def test_an_unreadable_note_is_reported_and_the_rest_is_checked(shop):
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


def test_looking_writes_nothing_but_the_cache(shop, home):
    shop.fact("billing", "See `src/billing.py`.")
    shop.move("src/billing.py", "src/pay.py")
    before = snapshot(home)
    for command in (["check"], ["status"], ["why", "billing"], ["log"], ["review", "list"]):
        assert shop.run(*command).out
    shutil.rmtree(shop.data / "cache")
    shop.data.rmdir()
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
