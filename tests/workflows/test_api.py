"""Which workflow a dream proposes as a skill, and how earlier decisions hold."""

import shutil

import pytest
from support.claude_harness import MockAPI
from support.sandbox import project
from support.workflows import CHAIN, NAME, dream_verdict, record_runs, skill_path


def test_a_second_dream_changes_nothing_and_a_dry_run_queues_nothing(shop):
    record_runs(shop, CHAIN)
    record_runs(shop, "cargo fmt && cargo test")
    assert shop.json("dream", "--dry-run")["distill"]["proposed"]
    assert shop.proposals() == []
    assert "DISTILL   proposed shop-" in shop.run("dream").out

    def state():
        return shop.sql("SELECT * FROM proposals"), [path.read_bytes() for path in sorted(shop.memory.iterdir())]

    before = state()
    assert dream_verdict(shop).endswith("still waits for review")
    assert (state(), len(shop.proposals())) == (before, 1)


def test_the_record_says_what_became_of_the_proposal(shop):
    record_runs(shop, CHAIN)
    shop.json("review", "accept", shop.json("dream", "begin")["proposals"][0]["id"])
    record = shop.json("dream", "finish")
    assert (record["distill"]["created"], record["distill"]["verdict"]) == ([NAME], f"created {NAME}")
    assert [(entry["action"], entry["store"]) for entry in record["entries"]] == [("added", "skills")]
    shutil.rmtree(skill_path(shop).parent)
    assert dream_verdict(shop).endswith(f"was packaged before, as {NAME}")


def test_a_rejection_holds_for_variants_too(shop):
    record_runs(shop, CHAIN)
    shop.json("review", "reject", shop.json("dream", "begin")["proposals"][0]["id"])
    assert shop.json("dream", "finish")["distill"]["verdict"] == f"create nothing: you declined {NAME}"
    record_runs(shop, f"{CHAIN} -x && mypy", days=range(9))
    record_runs(shop, "tsc && pytest")
    assert (dream_verdict(shop).endswith("was declined before"), shop.proposals()) == (True, [])


@pytest.mark.parametrize(
    ("command", "days", "why"),
    [
        (CHAIN, 2, "ran on only 2 days"),
        ("make check", 3, "is covered by the make target check"),
        ("cargo test", 3, "is one short command"),
        ("ruff check . && pytest --basetemp /tmp/runs", 3, "its arguments vary"),
        ("gh api repos/shop{0}/app{0}/pulls/{0}/comments/{0} --paginate", 3, "other arguments every day"),
        ("tsc && git push --force", 3, "reaches other machines"),
        ("tsc && pytest `cat list`", 3, "inline text"),
        ("tsc && python src/billing.py", 3, "no longer has"),
    ],
)
def test_the_verdict_names_what_stopped_the_top_candidate(shop, command, days, why):
    shop.commit("Drop billing", {"src/billing.py": None})
    for day in range(days):
        record_runs(shop, command.format(day), days=[day])
    assert why in dream_verdict(shop)
    assert shop.proposals() == []


def test_rules_take_one_long_command_and_the_days_can_be_set(shop):
    record_runs(shop, "go test -race -tags=integration -count=1 ./internal/...", days=[0, 1])
    shop.configure("[distill]\ndays = 2")
    assert dream_verdict(shop).startswith("proposed shop-go-test:")


def test_a_model_may_change_its_mind_but_not_the_users(shop):
    record_runs(shop, CHAIN)
    (task,) = shop.tasks("workflow")
    id = task["input"]["workflows"][0]["id"]
    shop.answer(task, verdict="nothing")
    assert shop.proposals() == []
    assert shop.answer(task, verdict="create", workflow=id)[0]["proposal"] == id
    shop.json("review", "reject", id)
    assert (shop.answer(task, verdict="create", workflow=id)[0]["verdict"], shop.proposals()) == ("skipped", [])


def test_a_backends_create_nothing_is_remembered_and_can_be_overruled(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    shop.json("dream")
    shop.sql("DELETE FROM signals")  # So that the first commit is no task.
    record_runs(shop, CHAIN)
    with MockAPI(default='{"verdict": "nothing", "reason": "quick to type"}', is_side=lambda _: False) as api:
        shop.configure(f'[backend]\nname = "anthropic"\nbase_url = "{api.url}"')
        assert dream_verdict(shop) == "create nothing: a model judged so (quick to type)"
        assert dream_verdict(shop).endswith("was declined before")
        assert (len(api.turns), shop.proposals()) == (1, [])
    shop.json("review", "accept", shop.proposals("--status", "rejected")[0]["id"])
    assert CHAIN in skill_path(shop).read_text()


def test_an_argument_that_varies_becomes_a_placeholder(shop):
    line = "gh api repos/shop/shop/pulls/{}/comments --paginate && pytest -k {}"
    for day, (number, name) in enumerate([(12, "login"), (12, "'cart and tax'"), (31, "refund"), (40, "logout")]):
        record_runs(shop, line.format(number, name), days=[day])
    [chain] = shop.json("distill")["chains"]
    assert (chain["command"], chain["standing"]) == (line.format("<number>", "<value>"), "could be a skill")
    shop.json("review", "accept", shop.json("dream")["proposed"][0]["id"])
    [skill] = (shop.config / "skills").glob("*/SKILL.md")
    assert chain["command"] in skill.read_text()
    assert line.format(40, "logout") in skill.read_text()


@pytest.mark.parametrize(
    ("text", "is_covered"),
    [
        (f"## Before a commit\n\n```sh\n{CHAIN}\n```\n", True),
        ("## Before a commit\n\nRun `ruff check .`.\nThen run `pytest`.\n", True),
        ("## Style\n\nRun `ruff check .`.\n\n## Tests\n\nRun `pytest`.\n", False),
    ],
)
def test_what_one_section_of_an_instruction_file_says_needs_no_skill(shop, text, is_covered):
    shop.commit("Instructions", {"CLAUDE.md": text})
    record_runs(shop, CHAIN)
    assert ("is covered by CLAUDE.md:" in dream_verdict(shop)) == is_covered


def test_all_lists_only_what_recurs_across_projects(shop, home):
    web = project(home / "web")
    web.json("dream")
    record_runs(web, CHAIN, days=[0])
    record_runs(shop, CHAIN, days=[1])
    record_runs(shop, "cargo fmt && cargo test")
    [chain] = shop.json("distill", "--all")["chains"]
    assert (chain["templates"], chain["projects"], chain["days"]) == (["ruff check", "pytest"], 2, 2)
