"""The `check` command: its options and its output formats."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from support.platforms import posix_only
from support.sandbox import made_up_password, write

ROOT = Path(__file__).parents[2]
STALE = "See `src/billing.py`.\n"


@pytest.fixture
def moved(shop):
    shop.move("src/billing.py", "src/pay.py")
    return shop


def places(box, *args):
    return [(Path(f["file"]).relative_to(box.root).as_posix(), f["line"]) for f in box.findings(*args)]


def test_every_clients_files_are_found(moved):
    names = [
        *(
            ".claude/agent-memory-local/qa/a.md",
            ".claude/agent-memory/qa/a.md",
            ".claude/rules/a.md",
            ".cursor/rules/a.mdc",
        ),
        *(
            ".cursorrules",
            ".github/copilot-instructions.md",
            ".github/instructions/a.instructions.md",
            ".serena/memories/a.md",
        ),
        *("AGENTS.md", "AGENTS.override.md", "GEMINI.md", "svc/CLAUDE.md"),
    ]
    moved.write(
        dict.fromkeys([*names, "README.md", "vendor/x/AGENTS.md"], STALE) | {".gitignore": ".serena\n*-local\n"}
    )
    moved.write({f".claude/agent-memory{suffix}/qa/MEMORY.md": "- [A](a.md)\n" for suffix in ("", "-local")})
    (moved.root / "CLAUDE.md").symlink_to("AGENTS.md")
    assert [name for name, _ in places(moved)] == names


def test_text_reads_like_a_linters(moved):
    moved.write({"CLAUDE.md": f"# Shop\n\n{STALE}"})
    commit = moved.git("rev-parse", "--short=7", "HEAD")
    assert moved.run("check").out.splitlines() == [
        f'CLAUDE.md:3:6: stale_path [*] src/billing.py was renamed to src/pay.py in {commit} "Move src/billing.py"',
        "  |",
        "3 | See `src/billing.py`.",
        "  |      ^^^^^^^^^^^^^^",
        "  = help: write src/pay.py",
        "",
        "Found 1 problem (1 claim tested in 1 note).",
        "[*] 1 with a known fix. Run `dreamcheck fix`.",
    ]


def test_sarif_and_github(moved):
    moved.commit("100% gone", {"a,b/AGENTS.md": "See `src/app.py`.\n", "src/app.py": None})
    [result] = moved.run("check", "--format", "sarif").json["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2Cb/AGENTS.md", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 1, "startColumn": 6, "endColumn": 16},
    }
    done = moved.run("check", "--format", "github")
    assert done.status == 1
    assert done.out.startswith(
        "::error title=dreamcheck (stale_path),file=a%2Cb/AGENTS.md,line=1,col=6::src/app.py was"
    )
    assert done.out.endswith('"100%25 gone"\n')


def test_fix_queues_and_yes_takes_only_the_safe(moved):
    fact = moved.fact("billing", STALE)
    moved.write({"docs/guide.md": STALE})
    assert moved.json("check", "--fix", status=1)["queued"] == 1
    assert STALE in fact.read_text()
    result = moved.json("check", "--fix", "--yes", fact, "docs/guide.md", status=1)
    assert (result["fixed"], result["queued"], len(result["findings"])) == (1, 1, 1)
    moved.json("dream")
    [waiting] = moved.proposals()
    moved.json("review", "accept", waiting["id"])
    assert moved.findings(fact, "docs/guide.md") == []
    moved.json("undo")
    moved.json("undo")
    assert STALE in fact.read_text()


def test_a_value_and_a_symbol_are_repaired_after_review(shop):
    fact = shop.fact("app", "`MAX_RETRIES` is 3 when `start_server()` runs.")
    shop.commit("Edit", {"src/app.py": "PORT = 8080\nMAX_RETRIES = 5\n\n\ndef run_server():\n    return PORT\n"})
    assert shop.json("check", "--fix", "--yes", status=1)["fixed"] == 0
    shop.json("review", "accept", shop.proposals()[0]["id"])
    assert fact.read_text().endswith("`MAX_RETRIES` is 5 when `run_server()` runs.\n")


def test_a_subagents_store_is_fixed_in_place(shop):
    shop.commit(
        "Add", {".claude/agent-memory/qa/MEMORY.md": "- [Gone](gone.md)\n", ".claude/agent-memory/qa/a.md": "Text.\n"}
    )
    assert shop.json("check", "--fix", "--yes", status=1)["queued"] == 2
    shop.json("review", "accept", *(proposal["id"] for proposal in shop.proposals()))
    assert (shop.root / ".claude/agent-memory/qa/MEMORY.md").read_text() == "- [A](a.md) — Text.\n"


def test_since_reports_only_what_a_branch_breaks(moved):
    moved.commit("Docs", {"CLAUDE.md": f"{STALE}See `src/app.py`.\nRun `make check`.\n"})
    moved.git("checkout", "-q", "-b", "feature")
    assert moved.findings("--since", "main") == []
    moved.commit("Drop", {"src/app.py": None})
    moved.write({"Makefile": "other:\n", "AGENTS.md": STALE})
    assert places(moved, "--since", "main") == [("AGENTS.md", 1), ("CLAUDE.md", 2), ("CLAUDE.md", 3)]
    for revision in ("nope", "--all", ""):
        assert "is not a commit" in moved.json("check", f"--since={revision}", status=2)["error"]["message"]


@pytest.mark.parametrize(
    ("note", "lines"),
    [
        (f"{STALE[:-1]} <!-- dreamcheck: ignore -->\n{STALE}", [2]),
        (f"<!-- dreamcheck: ignore -->\n{STALE}{STALE}\n{STALE}", [5]),
        (f"<!-- dreamcheck: ignore -->\n```sh\ncat src/billing.py\n```\n{STALE}", [5]),
        ("```sh\n# dreamcheck: ignore\ncat src/billing.py\ncat src/billing.py\n```\n", [4]),
        (f"<!-- dreamcheck: ignore-start -->\n\n{STALE}\n<!-- dreamcheck: ignore-end -->\n\n{STALE}", [7]),
        (f"{STALE}\n<!-- dreamcheck: ignore-file stale_path, secret -->\n", []),
        (f"{STALE[:-1]} <!-- dreamcheck: ignore stale_symbol -->\n", [1]),
        (f"{STALE[:-1]} `<!-- dreamcheck: ignore -->`\n", [1]),
    ],
)
def test_ignore_comments(moved, note, lines):
    moved.write({"CLAUDE.md": note})
    assert [finding["line"] for finding in moved.findings()] == lines


def test_a_baseline_lets_only_new_findings_fail(moved):
    password = made_up_password()
    moved.write({"CLAUDE.md": f"{STALE}The password is {password} there.\n", "GEMINI.md": STALE})
    moved.fact("private", STALE)
    assert len(moved.findings("--write-baseline")) == 1
    moved.json("check", "--write-baseline", "GEMINI.md")
    stored = (moved.root / ".dreamcheck-baseline.json").read_text()
    assert [entry["file"] for entry in json.loads(stored)["findings"]] == ["CLAUDE.md", "CLAUDE.md", "GEMINI.md"]
    assert password not in stored
    moved.commit("Drop", {"CLAUDE.md": f"See `src/app.py`.\n{STALE}", "src/app.py": None})
    assert places(moved, "--repo-only") == [("CLAUDE.md", 1)]
    assert len(moved.findings("--repo-only", "--no-baseline")) == 3


@pytest.mark.parametrize(
    ("text", "kind"), [("[]", "input"), ('{"dreamcheck_format": 2}', "newer_format"), (None, "input")]
)
def test_a_bad_baseline(shop, text, kind):
    if text:
        shop.write({"b.json": text})
    error = shop.json("check", "--baseline", "b.json", status=2)["error"]
    assert (error["kind"], "b.json" in error["message"]) == (kind, True)


@pytest.fixture
def site(monkeypatch):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.headers["Host"].partition(":")[0], self.path))
            away = f"http://localhost:{self.server.server_port}/gone"
            status = {"/ok": 200, "/gone": 404, "/busy": 503, "/moved": 301, "/away": 301}[self.path]
            self.send_response(status)
            self.send_header("Location", away if self.path == "/away" else "/gone")
            self.end_headers()

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port, asked
        server.shutdown()


def test_urls_on_listed_hosts_only(shop, site):
    port, asked = site
    links = [f"http://127.0.0.1:{port}/{page}" for page in ("ok#top", "gone", "moved", "busy", "away")]
    shop.write({"CLAUDE.md": "".join(f"- See [it]({link}).\n" for link in [*links, f"http://localhost:{port}/gone"])})
    shop.write({".dreamcheck.toml": '[check]\nurl_hosts = ["localhost"]'})
    assert "only hosts that you list" in shop.json("check", "--urls", status=2)["error"]["message"]
    shop.configure('[check]\nurl_hosts = ["127.0.0.1"]')
    assert shop.findings() == asked == []
    result = shop.json("check", "--urls", status=1)
    assert [(f["kind"], f["text"]) for f in result["findings"]] == [("dead_url", link) for link in links[1:3]]
    assert {host for host, _ in asked} == {"127.0.0.1"}
    assert sum("could not tell" in notice for notice in result["notices"]) == 2


def test_samples_of_secrets_are_no_finding(shop):
    shop.write(
        {"CLAUDE.md": "API_TOKEN=sk-abc1...\npostgres://postgres:postgres@localhost/db\nKEY_SECRET=your-key-2\n"}
    )
    assert shop.findings() == []


@posix_only("shell scripts")
def test_the_commit_hook_stops_a_commit_that_breaks_a_note(shop):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    shop.commit("Docs", {"CLAUDE.md": STALE})
    write(shop.root / ".git/hooks/pre-commit", f"#!/bin/sh\n'{sys.executable}' -m {hook['entry']}\n").chmod(0o755)
    shop.fact("orphan", "Private findings stop no commit.", indexed=False)
    shop.commit("Harmless")
    shop.git("mv", "src/billing.py", "src/pay.py")
    with pytest.raises(AssertionError, match=r"help: write src/pay\.py"):
        shop.commit("Move")


@posix_only("shell scripts")
def test_the_action_annotates_what_a_pull_request_breaks(shop, home):
    [step] = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    write(home / "action/bin/dreamcheck", f"#!/bin/sh\nexec '{sys.executable}' -m dreamcheck \"$@\"\n").chmod(0o755)
    shop.commit("Docs", {"CLAUDE.md": f"{STALE}See `src/app.py`.\n"})
    base = shop.commit("Drop", {"src/app.py": None})
    shop.move("src/billing.py", "src/pay.py")
    for since, annotations in ((base, 1), ("", 2)):
        env = os.environ | {"SINCE": since, "GITHUB_ACTION_PATH": str(home / "action"), "RUNNER_TEMP": str(home)}
        done = subprocess.run(["bash", "-e", "-c", step["run"]], cwd=shop.root, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stdout.count("::error ")) == (1, annotations)


def test_since_knows_a_renamed_note(moved):
    base = moved.commit("Docs", {"CLAUDE.md": STALE})
    moved.move("CLAUDE.md", "AGENTS.md")
    assert moved.findings("--since", base) == []
