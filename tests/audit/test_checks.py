"""What rules and a model's sweep find in notes taken together."""

import json

import pytest
from support.claude_harness import HTTPError, MockAPI
from support.sandbox import age, write

from dreamcheck import clock


def kinds(box, *args):
    return [finding["kind"] for finding in box.findings(*args)]


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("Freeze until 2025-03-02.", "2025-03-02"),
        ("The deadline is March 2nd, 2025.", "March 2nd, 2025"),
        ("We must migrate by 2 Mar 2025.", "2 Mar 2025"),
        ("The certificate expires on 2025/03/02", "2025/03/02"),
        ("Freeze through 2025-03-02.", "2025-03-02"),
        ("It must be done by 2025-03-02.", "2025-03-02"),
        ("Status as of session-end 2025-03-02: fine.", None),
        ("Sprint 3, 2025-03-01 through 2025-03-09.", None),
        ("We will keep uv, as of the call on 2025-03-02.", None),
        ("Stuck on v2 until 2025-03-02, when Dana upgraded it.", None),
        ("Shipped the fix (due 2025-03-02).", None),
        ("- [x] Audit, due 2025-03-02", None),
        ("~~Freeze until 2025-03-02~~", None),
        ("Until 2025-03-02 we used Jenkins.", None),
        ("Fixed on 2025-03-02, due to a leak.", None),
        ("Pass `--until 2025-03-02`.", None),
        ("Freeze until 2025-13-45.", None),
        (f"Freeze until {clock.now(-10)[:10]}.", None),
    ],
)
def test_deadlines_decay_and_history_does_not(shop, text, date):
    shop.fact("freeze", text)
    assert shop.flagged() == [("date_decayed", date)] * bool(date)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("Always squash commits.", "Never squash commits.", "contradiction"),
        ("Indent with tabs.", "Indent with spaces.", "contradiction"),
        ("The upload timeout is 30 seconds.", "The upload timeout is 60 seconds.", "contradiction"),
        ("`LOG_LEVEL` is set to `debug`.", "`LOG_LEVEL` is set to `info`.", "contradiction"),
        ("Keep replies short.", "Please keep your replies brief.", "duplicate"),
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


@pytest.fixture
def clash(shop):
    age(shop.fact("old", "Always squash commits.", "feedback"), 3)
    shop.fact("new", "Never squash commits.", "feedback")
    shop.json("dream", "--yes")
    [found] = shop.proposals()
    return found["id"]


def test_a_superseded_fact_is_archived_with_a_link(shop, clash):
    shop.json("review", "accept", clash)
    assert (shop.facts(), shop.json("why", "old")["superseded_by"], shop.findings()) == (["new"], "new", [])


def test_a_finding_stays_one_closes_itself_and_reopens(shop, clash):
    shop.json("dream")
    assert [found["id"] for found in shop.proposals()] == [clash]
    shop.json("review", "acknowledge", clash)
    assert (shop.json("dream")["pending"], shop.findings()) == (0, [])
    shop.append(shop.memory / "new.md", "\n**Why:** Bisecting.\n")
    shop.json("dream")
    assert ([found["id"] for found in shop.proposals()], kinds(shop)) == ([clash], ["contradiction"])
    shop.json("forget", "new")
    assert shop.json("dream")["pending"] == 0


@pytest.mark.parametrize(
    ("args", "left"),
    [
        (["prune"], None),
        (["edit", "--content", "Squash only typos."], "only typos"),
        (["reclassify", "--type", "user"], "type: user"),
    ],
)
def test_other_ways_to_decide_a_finding(shop, clash, args, left):
    old = shop.memory / "old.md"
    before = old.read_bytes()
    shop.json("review", *args, clash)
    assert left in old.read_text() if left else not old.exists()
    shop.json("undo")
    assert old.read_bytes() == before


def test_a_finding_left_for_two_sweeps_is_pointed_out(shop, clash):
    shop.sql("UPDATE proposals SET data = json_set(data, '$.since', ?)", clock.now(-15))
    shop.sql("UPDATE sweeps SET at = ?", clock.now(-15))
    assert shop.json("dream")["health"]["left_waiting"] == []
    shop.sql("UPDATE sweeps SET at = ? WHERE at > ?", clock.now(-8), clock.now(-1))
    assert f"left for two sweeps: {clash}" in shop.run("dream").out


def test_unused_facts_are_counted_without_our_own_reads(shop):
    facts = {
        name: age(shop.fact(name, f"The {name} thing matters."), 40) for name in ("read", "named", "dreamt", "cold")
    }
    age(shop.fact("short", "Keep replies short.", "feedback"), 40)
    shop.say("hello")
    shop.json("extract")
    assert shop.findings() == []
    for session in "abc":
        shop.say("what of named.md?", session=session, timestamp=clock.now(-2))
    shop.call("Read", file_path=str(facts["read"]))
    shop.call("Bash", command="dreamcheck dream begin")
    shop.call("Read", file_path=str(facts["dreamt"]))
    shop.json("extract")
    shop.sql("UPDATE calls SET at = replace(at, substr(at, 1, 10), ?)", clock.now(-2)[:10])
    assert shop.flagged() == [("unused", "cold"), ("unused", "dreamt")]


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


def test_weak_cues_are_flagged_and_mended_on_request(shop):
    shop.fact("misc", "The bank locks us out after three tries.", description="Some notes")
    shop.fact("sharp", "Invoices are final.", description="Before editing a sent invoice")
    assert (kinds(shop), kinds(shop, "--deep", "--fix")) == ([], ["weak_cue"])
    shop.json("dream")
    shop.json("review", "accept", shop.proposals()[0]["id"])
    assert ("locks us out" in shop.index.read_text(), kinds(shop, "--deep")) == (True, [])


@pytest.fixture
def alike(shop):
    shop.fact("nightly", "Database backups of the shop run nightly.")
    shop.fact("weekly", "Database backups of the shop run weekly.")


def test_the_agent_sweeps_weekly_and_judges_a_pair_once(shop, alike):
    [task] = shop.tasks("pair")
    [pair] = task["input"]["pairs"]
    keep = "a" if "nightly" in pair["a"]["text"] else "b"
    shop.answer(task, pairs=[{"pair": pair["pair"], "verdict": "contradict", "keep": keep, "reason": "two schedules"}])
    shop.json("dream", "finish", "--yes")
    [finding] = shop.findings()
    assert (finding["file"].endswith("weekly.md"), "two schedules" in finding["message"]) == (True, True)
    shop.fact("hourly", "Database backups of the shop run hourly.")
    assert shop.tasks("pair") == []
    shop.json("dream", "finish")
    assert "next say dream" in " ".join(shop.json("check", "--deep", status=1)["notices"])
    assert len(shop.tasks("pair")[0]["input"]["pairs"]) == 2
    shop.fact("weekly", "Restores are tested weekly.", indexed=False)
    assert shop.json("dream", "finish")["pending"] == 0


def test_a_denial_is_never_redundant(shop):
    shop.fact("a", "Worker pool 1 handles slow uploads.")
    shop.fact("b", "Worker pool 2 handles slow uploads.")
    [task] = shop.tasks("pair")
    shop.answer(task, status=1, pairs=[{"pair": task["input"]["pairs"][0]["pair"], "verdict": "redundant"}])
    assert shop.proposals() == []


def test_a_lapsed_reason_needs_real_evidence(shop):
    age(shop.fact("freeze", "Leave auth alone.\n\n**Why:** Legal is reviewing it."), 9)
    sha = shop.commit("Legal has signed off")
    [task] = shop.tasks("reason")
    for commit, status in (("0" * 40, 1), (sha, 0)):
        cited = [{"kind": "commit", "commit": commit}]
        shop.answer(task, status=status, facts=[{"fact": "freeze.md", "verdict": "lapsed", "evidence": cited}])
    assert kinds(shop) == ["lapsed_reason"]


def test_a_back_end_sweeps_within_its_cap_and_a_failure_still_sets_the_watermark(shop, alike, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    shop.fact("hourly", "Database backups of the shop run hourly.")

    def judge(request):
        pairs = json.loads(request.body["messages"][0]["content"].rpartition("Input: ")[2])["pairs"]
        return json.dumps({"pairs": [{"pair": pair["pair"], "verdict": "contradict"} for pair in pairs]})

    with MockAPI(default="{}", is_side=lambda _: False) as api:
        shop.configure(f'[backend]\nname = "anthropic"\nbase_url = "{api.url}"\n[audit]\npairs = 1\n')
        api.script = [HTTPError(401)]
        assert "auth" in " ".join(shop.json("check", "--deep", status=1)["notices"])
        assert shop.tasks("pair") == []
        api.script = [judge]
        result = shop.json("check", "--deep", status=1)
    assert [finding["kind"] for finding in result["findings"]].count("contradiction") == 1
    assert "leaves 2 pairs" in " ".join(result["notices"])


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


@pytest.mark.parametrize("glob", ["**/*.log", "**/.env*", "dist/**", "!vendor/**"])
def test_a_rule_for_ignored_files_is_not_dead(shop, glob):
    shop.commit("Rule", {".gitignore": "dist/\n.env\n*.log\n", ".claude/rules/a.md": f'---\npaths: "{glob}"\n---\nHm.'})
    assert shop.findings() == []


def test_a_repair_takes_nothing_else_with_it(shop):
    shop.commit(
        "Docs", {"CLAUDE.md": "- Always sign commits.\n- Be kind.\n- Always sign commits.\n  - With the work key\n"}
    )
    shop.fact("more", "Review until 2025-03-02. This needs Dana to sign each release.")
    shop.fact("only", "Freeze until 2025-03-02.\n\n**Why:** The audit.")
    shop.json("dream")
    assert {p["name"]: bool(p["diff"]) for p in shop.proposals()} == {"CLAUDE.md:3": False, "more": False, "only": True}
