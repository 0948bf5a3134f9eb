"""What rules and a model's sweep find in notes taken together."""

import json

import pytest
from support.claude_harness import HTTPError, MockAPI
from support.dreams import leave_retired_task
from support.sandbox import age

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


def test_weak_descriptions_are_flagged_and_fixed_on_request(shop):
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
    assert "to your agent" in " ".join(shop.json("check", "--deep", status=1)["notices"])
    assert len(shop.tasks("pair")[0]["input"]["pairs"]) == 2
    shop.fact("weekly", "Restores are tested weekly.", indexed=False)
    assert shop.json("dream", "finish")["pending"] == 0


def test_a_denial_is_never_redundant(shop):
    shop.fact("a", "Worker pool 1 handles slow uploads.")
    shop.fact("b", "Worker pool 2 handles slow uploads.")
    [task] = shop.tasks("pair")
    shop.answer(task, status=1, pairs=[{"pair": task["input"]["pairs"][0]["pair"], "verdict": "redundant"}])
    assert shop.proposals() == []


def test_a_lapsed_reason_that_release_0_1_asked_about_needs_real_evidence(shop):
    age(shop.fact("freeze", "Leave auth alone.\n\n**Why:** Legal is reviewing it."), 9)
    sha = shop.commit("Legal has signed off")
    shop.json("dream", "begin")
    task = leave_retired_task(shop, "reason", facts=[{"fact": "freeze.md", "text": "Leave auth alone."}])
    for commit, status in (("0" * 40, 1), (sha, 0)):
        cited = [{"kind": "commit", "commit": commit}]
        shop.answer(task, status=status, facts=[{"fact": "freeze.md", "verdict": "lapsed", "evidence": cited}])
    assert kinds(shop) == ["lapsed_reason"]


def test_a_backend_sweeps_within_its_cap_and_a_failure_still_sets_the_watermark(shop, alike, monkeypatch):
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


@pytest.mark.parametrize("glob", ["**/*.log", "**/.env*", "dist/**", "!vendor/**"])
def test_a_rule_for_ignored_files_is_not_dead(shop, glob):
    shop.commit("Rule", {".gitignore": "dist/\n.env\n*.log\n", ".claude/rules/a.md": f'---\npaths: "{glob}"\n---\nHm.'})
    assert shop.findings() == []
