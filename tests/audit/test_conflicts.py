"""Duplicates and contradictions among facts and instruction files."""

import pytest
from support.sandbox import age, write


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("Always squash commits.", "Never squash commits.", "contradiction"),
        ("Indent with tabs.", "Indent with spaces.", "contradiction"),
        ("The upload timeout is 30 seconds.", "The upload timeout is 60 seconds.", "contradiction"),
        ("`LOG_LEVEL` is set to `debug`.", "`LOG_LEVEL` is set to `info`.", "contradiction"),
        ("Keep replies short.", "Please keep replies short.", "duplicate"),
        ("Keep replies short.", "Please keep your replies brief.", None),
        ("The frontend uses pnpm.", "The backend uses uv.", None),
        ("Worker 1 is slow.", "Worker 2 is slow.", None),
        ("The upload timeout is 30 seconds.", "The download timeout is 60 seconds.", None),
        ("Postgres holds orders. The port is 5432.", "Redis holds the queue. The port is 6379.", None),
        ("# Go\n\nIndent with tabs.", "# Python\n\nIndent with spaces.", None),
        ("Mistakes to avoid:\n\n- Squash commits.", "Never squash commits.", None),
        ("Always squash commits. Unless it is a release.", "Never squash commits.", None),
        ("Never commit `.env`.", "Never commit `env`.", None),
        ("Never push to main. Always squash commits.", "Never squash commits.", "contradiction"),
        ("Never deploy on Fridays.", "Deploy from main.", None),
    ],
)
def test_what_rules_can_prove(shop, old, new, kind):
    age(shop.fact("old", old), 3)
    shop.fact("new", new)
    assert [(f["kind"], f["file"][-6:]) for f in shop.findings()] == [(kind, "old.md")] * bool(kind)


def test_instruction_files_against_each_other_and_the_repo(shop):
    write(shop.config / "CLAUDE.md", "- Indent with tabs.\n- Never force-push to main.\n")
    own = (
        "# Shop\n\n- Indent with spaces.\n- Never force-push to main.\n- Always sign commits.\n- Always sign commits.\n"
    )
    sections = "## Web\nUse pnpm.\n## Tools\nUse npm.\n## Don't\n- Indent with tabs.\n"
    rules = {f".claude/rules/{name}.md": f"---\npaths: {name}/**/*.py\n---\nBe careful.\n" for name in ("src", "gone")}
    settings = {
        ".dreamcheck.toml": '[audit]\ndocumented = ["src/*.py"]\n',
        "README.md": "See billing.\n\nInvoices go out daily.\n",
    }
    shop.commit("Docs", {"CLAUDE.md": own + sections} | rules | settings)
    shop.fact("daily", "Invoices go out daily.")
    found = {(f["kind"], f["text"]): f["message"] for f in shop.findings()}
    assert found.keys() == {
        ("contradiction", "Indent with spaces."),
        ("duplicate", "Never force-push to main."),
        ("duplicate", "Always sign commits."),
        ("duplicate", "Invoices go out daily."),
        ("dead_rule", "gone/**/*.py"),
        ("undocumented", "src/app.py"),
    }
    assert "overrides your global rule" in found["contradiction", "Indent with spaces."]
    assert len(shop.findings("--repo-only")) == 3
    shop.json("dream", "--yes")
    assert shop.git("status", "--short") == ""
    [trim] = [p for p in shop.proposals("--limit", 99) if p["diff"] and p["name"].startswith("CLAUDE.md")]
    shop.json("review", "accept", trim["id"])
    assert shop.git("diff", "--numstat") == "0\t1\tCLAUDE.md"


@pytest.mark.parametrize(
    "text",
    [
        "## Web\n### Conventions\n- Use pnpm.\n## Tools\n### Conventions\n- Use npm.",
        "- Go:\n  - Indent with tabs.\n- Python:\n  - Indent with spaces.",
        "**Go**\n- Indent with tabs.\n\n**Python**\n- Indent with spaces.",
        "- The API is in Go. The port is 3000.\n- The site is in React. The port is 8000.",
        "- ✅ Use pnpm\n- ❌ Use npm",
        "- Never use `!=` in tests\n- Never use `===` in tests",
        "- Always use exceptions in C#\n- Never use exceptions in C++",
    ],
)
def test_rules_about_different_things_do_not_clash(shop, text):
    shop.commit("Docs", {"CLAUDE.md": text})
    assert shop.findings() == []


def test_a_file_of_rules_is_about_its_title_or_name(shop):
    rules = {"go": "# Go\nIndent with tabs.", "python": "Indent with spaces.", "code-style": "Always sign commits."}
    shop.commit("Docs", {f".claude/rules/{name}.md": text for name, text in rules.items()})
    shop.commit("More", {"CLAUDE.md": "Never sign commits."})
    assert shop.flagged() == [("contradiction", "Always sign commits.")]


CORRECTIONS = [
    ("Use Redis for sessions and Postgres for the cache.", "Use Postgres for sessions and Redis for the cache."),
    ("Staging mirrors production.", "Production mirrors staging."),
    ("Copy the dump from staging.", "Copy the dump to staging."),
    ("Search logs with grep -f.", "Search logs with grep -F."),
]


@pytest.mark.parametrize(("first", "second"), CORRECTIONS)
def test_a_different_statement_is_remembered_but_a_repeat_is_refused(shop, first, second):
    shop.json("remember", first, "--name", "a")
    shop.json("remember", second, "--name", "b")
    assert shop.json("remember", f"{second[:-1]}, please", status=1)["error"]["message"] == "already remembered as b"
    assert shop.facts() == ["a", "b"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *CORRECTIONS,
        ("Upgrade in order. Stop workers. Migrate tables.", "Upgrade in order. Migrate tables. Stop workers."),
        ("Deploy with this script.\n\n```\nship --fast\n```", "Deploy with this script.\n\n```\nship --safe\n```"),
        ("# Billing\n\nRetry failed calls twice.", "# Search\n\nRetry failed calls twice."),
        ("Keep replies short.", "Please keep your replies brief."),
    ],
)
def test_similar_facts_are_not_duplicates_and_merge_only_with_new_wording(shop, first, second):
    shop.fact("a", first)
    shop.fact("b", second)
    assert shop.findings() == []
    [cluster] = shop.json("consolidate", "scan")["proposals"]
    assert cluster["needs_wording"]


def test_forgetting_a_statement_blocks_its_rewording_but_not_its_reverse(shop):
    shop.json("remember", "Staging mirrors production.", "--name", "a")
    shop.json("forget", "a")
    assert "overrides" not in str(shop.json("remember", "Production mirrors staging.")["notices"])
    assert "overrides" in str(shop.json("remember", "Our staging mirrors production.")["notices"])
