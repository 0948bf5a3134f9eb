"""Counting the commands and chains that recur across days."""

import json
import shutil

import pytest
from support.sandbox import made_up_password
from support.workflows import CHAIN, dream_verdict, record_runs, recurring


def test_days_outrank_runs(shop):
    record_runs(shop, "cargo build", days=[0, 1] * 10)
    record_runs(shop, "mypy src/", days=[0, 1, 2])
    record_runs(shop, "tsc", days=[0, 1, 2, 2])
    assert recurring(shop) == [("tsc", 4, 3), ("mypy", 3, 3), ("cargo build", 20, 2)]
    assert recurring(shop, "--limit", 1) == [("tsc", 4, 3)]
    assert "the first 1 of 3" in shop.run("distill", "--limit", 1).out


def test_trivial_commands_retries_and_failures_are_not_workflows(shop):
    for command in ("git status", "git diff", "ls", "git status && git diff", "dreamcheck dream && dreamcheck log"):
        record_runs(shop, command, days=range(9))
    for attempt in range(27):
        record_runs(shop, CHAIN, days=[3], hour=23.5 + attempt / 27)
    record_runs(shop, "cargo fmt && cargo test", error="Exit code 1")
    result = shop.json("distill")
    assert (result["recurring"], result["chains"]) == ([], [])
    assert (dream_verdict(shop), shop.proposals()) == ("create nothing: no command recurs across days", [])


def test_a_chain_is_listed_whole_and_its_parts_only_if_they_also_run_alone(shop):
    record_runs(shop, "cargo fmt && cargo clippy && cargo test")
    record_runs(shop, "cargo fmt; cargo clippy", days=[3])
    assert [(chain["templates"], chain["count"], chain["days"]) for chain in shop.json("distill")["chains"]] == [
        (["cargo fmt", "cargo clippy"], 4, 4),
        (["cargo fmt", "cargo clippy", "cargo test"], 3, 3),
    ]


def test_a_call_counts_once_and_goes_with_its_history(shop):
    record_runs(shop, "tsc && tsc")
    assert recurring(shop) == [("tsc", 3, 3)]
    shutil.copy(shop.sessions / "s1.jsonl", shop.sessions / "fork.jsonl")
    assert recurring(shop) == [("tsc", 3, 3)]
    record_runs(shop, "tsc", days=[4])
    assert recurring(shop) == [("tsc", 4, 4)]
    shop.sql("UPDATE calls SET read_at = '2000'")
    assert (recurring(shop), shop.sql("SELECT * FROM call_steps")) == ([], [])


def test_the_window_ends_at_the_latest_command_with_a_real_time(shop):
    record_runs(shop, "tsc", days=[-50, -49])
    record_runs(shop, "mypy", days=[0, 1, 90_000])
    assert recurring(shop) == [("mypy", 2, 2)]
    assert len(recurring(shop, "--window", 60)) == 2
    shop.configure("[distill]\nwindow_days = 60")
    assert len(recurring(shop)) == 2
    assert shop.json("distill", "--window", 0, status=2)["error"]["kind"] == "usage"


@pytest.mark.parametrize(
    "command", ["mysql -p{} shop", "curl -u a:{} https://x.test/", "sshpass -p {} ssh box", "API_TOKEN={} tsc"]
)
def test_a_secret_reaches_no_template_task_or_skill(shop, command):
    password = made_up_password()
    record_runs(shop, f"{command.format(password)} && pytest")
    result, packet = shop.json("distill"), shop.json("dream", "begin")
    assert (len(result["chains"]), result["secrets_omitted"], shop.proposals()) == (1, 3, [])
    assert "workflow" not in packet["kinds"]
    assert "REDACTED" not in json.dumps(result)
    assert password.encode() not in shop.stored_bytes() + json.dumps([result, packet]).encode()


@pytest.mark.parametrize("choice", [("--session", "s1"), ("--pattern", "frobnicate"), ("--all",)])
def test_a_purge_erases_the_templates_and_the_proposal(shop, choice):
    record_runs(shop, "frobnicate && pytest")
    assert dream_verdict(shop).startswith("proposed")
    shop.json("purge", *choice, "--force")
    assert (recurring(shop), shop.proposals()) == ([], [])
    assert b"frobnicate" not in b"".join(path.read_bytes() for path in shop.data.glob("state.db*"))
