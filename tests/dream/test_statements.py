"""A model judges statements, and its verdicts last until the statement or its code changes."""

import json
from pathlib import Path

import pytest
from support.claude_harness import MockAPI
from support.dreams import begin, statement_ids, submit
from support.hooks import start
from support.sandbox import age, made_up_password

from dreamcheck import clock

RETRY = """def retry(call):
    for attempt in range(5):
        if call():
            return True


def other():
    return 1
"""
CLAIM = "A failed call is tried three times."
QUOTE = {"path": "src/retry.py", "quote": "range(5)"}
FALSE = {
    "verdict": "false",
    "reason": "it tries five",
    "correction": "A failed call is tried five times.",
    "proof": [QUOTE],
}


@pytest.fixture
def shop(shop):
    shop.commit("Retry", {"src/retry.py": RETRY}, days_ago=None)
    shop.commit("Notes", {"CLAUDE.md": f"# Shop\n\nBe brief. {CLAIM}\n"})
    return shop


def page(box, *files):
    [task] = begin(box, "--check", *files)["tasks"]
    return task


def asked(box):
    return [text for task in begin(box, "--check")["tasks"] for text in statement_ids(task)]


def judge(box, text, ruling):
    """Gives one statement a ruling, and calls the others on the page history."""
    task = page(box)
    ids = statement_ids(task)
    own = ids.pop(text)
    return submit(
        box, task["id"], {"statements": [ruling | {"ids": [own]}, {"ids": [*ids.values()], "verdict": "history"}]}
    )


def test_a_false_statement_is_reported_as_a_models_and_repaired_alone(shop):
    packet = judge(shop, CLAIM, FALSE)
    assert (packet["tasks"], packet["statements"]) == ([], {"total": 2, "unjudged": 0})
    [finding] = shop.findings()
    assert (finding["kind"], finding["line"], finding["checked_by"]) == ("stale_statement", 3, "model")
    assert finding["message"] == "a model judged this false: it tries five (src/retry.py:2)"
    shop.json("check", "--fix", "--yes", status=1)
    [proposal] = shop.proposals()
    assert not proposal["safe"]
    shop.json("review", "accept", proposal["id"])
    assert (shop.root / "CLAUDE.md").read_text() == "# Shop\n\nBe brief. A failed call is tried five times.\n"
    assert shop.findings() == []


def test_a_models_repair_is_refused_once_its_verdict_has_lapsed(shop):
    judge(shop, CLAIM, FALSE)
    shop.run("check", "--fix")
    shop.commit("Back", {"src/retry.py": RETRY.replace("5", "3")})
    shop.json("review", "accept", shop.proposals()[0]["id"], status=1)
    assert CLAIM in (shop.root / "CLAUDE.md").read_text()


def test_hooks_and_the_report_mark_a_models_finding(shop):
    assert "out of date" not in start(shop, "before")
    judge(shop, CLAIM, FALSE)
    told = f'"{CLAIM}": a model judged this false: it tries five (src/retry.py:2). In that note, 1 of 2 statements is'
    assert told in start(shop)
    page = Path(shop.json("report")["file"]).read_text()
    assert '<mark class="model">' in page
    assert "False, says a model" in page


def test_a_page_shows_the_code_and_what_left_it(shop):
    shop.commit("Timeout", {"src/net.py": "SOCKET_TIMEOUT = 30\n"}, days_ago=9)
    age(shop.fact("net", "The socket timeout is thirty seconds."), 8)
    shop.commit("Wait longer", {"src/net.py": "SOCKET_TIMEOUT = 60\n"})
    task = page(shop)
    first = task["input"]["notes"][0]
    [shown] = [item for item in first["statements"] if "socket" in item["text"]]
    assert first["note"] == str(shop.memory / "net.md")
    alias = next(alias for alias, path in task["input"]["files"].items() if path == "src/net.py")
    assert shown["code"] == [f"{alias}:1 + SOCKET_TIMEOUT = 60", f"{alias} - SOCKET_TIMEOUT = 30"]


@pytest.mark.parametrize(
    ("change", "is_asked_again"),
    [
        ({"src/billing.py": "x = 1\n"}, False),
        ({"src/retry.py": "import os\n\n\n" + RETRY.replace("return 1", "return 2")}, False),
        ({"src/retry.py": RETRY.replace("range(5)", "range( 5 )")}, False),
        ({"CLAUDE.md": "# Shop\n\n\nBe brief.\nA failed call is tried\nthree times.\n"}, False),
        ({"src/retry.py": RETRY.replace("range(5)", "range(3)")}, True),
        ({"src/retry.py": RETRY.replace("if call():", "if attempt > 1 and call():")}, True),
        ({"src/retry.py": None}, True),
        ({"CLAUDE.md": f"# Shop\n\nBe brief.\n\n## Earlier\n\n{CLAIM}\n"}, True),
    ],
)
def test_a_verdict_is_kept_until_its_statement_or_code_changes(shop, change, is_asked_again):
    judge(shop, CLAIM, FALSE)
    shop.commit("Change", change)
    assert asked(shop) == [CLAIM] * is_asked_again
    assert len(shop.findings()) == (not is_asked_again)


def test_each_branch_keeps_its_own_verdict_and_only_the_default_one_repairs_memory(shop):
    text = "Retries are tried five times over."
    shop.fact("retries", text)
    judge(shop, text, {"verdict": "holds", "proof": [QUOTE]})
    shop.git("switch", "-qc", "feature")
    shop.commit("More", {"src/retry.py": RETRY.replace("range(5)", "range(9)")})
    judge(shop, text, FALSE | {"proof": [QUOTE | {"quote": "range(9)"}]})
    assert [finding["branch_only"] for finding in shop.findings()] == [True]
    assert shop.proposals() == []
    shop.git("switch", "-q", "main")
    assert (asked(shop), shop.findings()) == ([], [])


def test_a_verdict_carries_over_to_another_note(shop):
    shop.commit("Copy", {"AGENTS.md": f"## Calls\n\n- {CLAIM}\n"})
    assert asked(shop).count(CLAIM) == 1
    judge(shop, CLAIM, FALSE)
    shop.fact("calls", CLAIM, description=CLAIM)
    assert CLAIM not in asked(shop)
    assert len([f for f in shop.findings() if f["kind"] == "stale_statement"]) == 4


@pytest.mark.parametrize(
    ("proof", "change"),
    [
        ({"no_text": "backoff"}, {"src/wait.py": "backoff = 2\n"}),
        ({"no_text": "PORT", "path": "src/retry.py"}, {"src/retry.py": "PORT = 1\n"}),
        ({"no_path": "tests"}, {"tests/test_a.py": ""}),
        ({"path": "src"}, {"src/more.py": ""}),
    ],
)
def test_a_search_is_run_again(shop, proof, change):
    judge(shop, CLAIM, {"verdict": "holds", "proof": [proof]})
    shop.commit("Unrelated", {"README.md": "backoff PORT"})
    assert asked(shop) == []
    shop.write(change)
    assert asked(shop) == [CLAIM]


@pytest.mark.parametrize(
    ("ruling", "reason"),
    [
        ({"proof": []}, "false needs proof"),
        ({"correction": None}, "needs a reason and a correction"),
        ({"correction": CLAIM}, "the same as the statement"),
        ({"proof": [QUOTE | {"quote": "range(3)"}]}, "src/retry.py does not hold the quote"),
        ({"proof": [QUOTE, {"no_text": "attempt"}]}, "src/retry.py holds attempt"),
        ({"proof": [{"no_path": "src"}]}, "src exists"),
        ({"proof": [{"path": "lib"}]}, "not a file or folder"),
        ({"proof": [{"path": "../secret", "quote": "a"}]}, "outside the project"),
        ({"proof": [{"path": "CLAUDE.md", "quote": "Be brief"}]}, "other than the note's own"),
        ({"proof": [{"commit": "0" * 40}]}, "not a commit of this branch"),
        ({"proof": [{}]}, "needs a path"),
    ],
)
def test_proof_is_not_taken_on_trust(shop, ruling, reason):
    [refused] = [v for v in judge(shop, CLAIM, FALSE | ruling)["verdicts"] if v["verdict"] == "refused"]
    assert reason in refused["reason"]
    assert (shop.findings(), asked(shop)) == ([], [CLAIM])


def test_a_proof_of_several_lines_rests_on_all_of_them(shop):
    table = "".join(f"step {n}: wait {n} seconds\n" for n in range(1, 31))
    shop.commit("List the waits", {"waits.txt": table})
    judge(shop, CLAIM, FALSE | {"proof": [{"path": "waits.txt:2-28"}]})
    assert len(shop.findings()) == 1
    shop.commit("Wait less", {"waits.txt": table.replace("wait 27 seconds", "give up")})
    assert shop.findings() == []


def test_a_correction_that_code_proves_false_is_dropped(shop):
    packet = judge(shop, CLAIM, FALSE | {"correction": "`MAX_RETRIES` is 9."})
    assert "was dropped" in packet["notices"][0]
    assert "correction" not in shop.findings()[0]


def test_no_secret_is_shown_or_kept(shop):
    secret = made_up_password()
    shop.commit("Call", {"src/call.py": f'failed_call_password = "{secret}"  # tried three times\n'})
    assert "src/call.py" in json.dumps(page(shop))
    assert secret not in json.dumps(page(shop))
    words = f'password = "{secret}"'
    judge(shop, CLAIM, {"verdict": "false", "reason": words, "correction": words, "proof": [{"path": "src/call.py:1"}]})
    (shop.data / "answers.json").unlink()
    assert len(shop.findings()) == 1
    assert secret.encode() not in shop.stored_bytes()


def test_a_long_note_is_paged_and_can_be_left_and_resumed(shop):
    shop.fact("long", "\n".join(f"- 仕事{n}は毎晩 `start_server` が実行する。{'あ' * 200}。" for n in range(90)))
    seen = []
    done = shop.run("dream", "begin", "--check")
    while tasks := done.json["tasks"]:
        assert len(done.out) < 25_000
        seen += statement_ids(tasks[0])
        left = submit(
            shop,
            tasks[0]["id"],
            {"statements": [{"ids": list(statement_ids(tasks[0]).values()), "verdict": "history"}]},
        )
        done = shop.run("dream", "begin", "--check")
        assert done.json["statements"] == left["statements"]
    assert len(seen) == len(set(seen))
    assert sum("start_server" in text for text in seen) == 90
    assert shop.json("check")["unjudged"] == 0


def test_a_dream_takes_a_few_pages_and_leaves_a_check_alone(shop):
    shop.configure("[dream]\npacket_facts = 2\n")
    shop.fact("long", "\n".join(f"- Job {n} runs nightly." for n in range(200)))
    check, packet, pages = page(shop, "CLAUDE.md"), begin(shop), 0
    while tasks := [task for task in packet["tasks"] if task["kind"] == "statements"]:
        ids = list(statement_ids(tasks[0]).values())
        packet, pages = submit(shop, tasks[0]["id"], {"statements": [{"ids": ids, "verdict": "unsure"}]}), pages + 1
    assert pages == 2
    assert 0 < packet["statements"]["unjudged"] < 200
    submit(shop, check["id"], {"statements": [FALSE | {"ids": [statement_ids(check)[CLAIM]]}]})
    assert [p["kind"] for p in shop.json("dream", "finish")["proposed"]] in ([], ["stale_statement"])
    assert [p["kind"] for p in shop.proposals()] == ["stale_statement"]


def test_what_a_model_leaves_out_comes_back_once(shop):
    task = page(shop)
    wrong = FALSE | {"ids": [statement_ids(task)[CLAIM]], "proof": [{"no_text": "attempt"}]}
    [again] = submit(shop, task["id"], {"statements": [wrong]})["tasks"]
    assert [shown["refused"] for shown in again["input"]["notes"][0]["statements"]] == [
        "no answer",
        "src/retry.py holds attempt",
    ]
    packet = submit(shop, again["id"], {"statements": []})
    assert (packet["tasks"], packet["statements"]["unjudged"]) == ([], 2)


def test_what_rules_can_repair_is_listed_and_not_asked(shop):
    shop.commit("Notes", {"CLAUDE.md": "Invoices go out from `src/billing.py`.\n"}, days_ago=1)
    shop.move("src/billing.py", "src/pay.py")
    packet = begin(shop, "--check")
    assert packet["tasks"] == []
    assert packet["found_by_rules"][0].startswith("CLAUDE.md:1: src/billing.py was renamed to src/pay.py")


def test_a_statement_that_was_edited_meanwhile_gets_no_verdict(shop):
    task = page(shop)
    shop.write({"CLAUDE.md": "# Shop\n\nBe brief. A failed call is tried often.\n"})
    packet = submit(shop, task["id"], {"statements": [FALSE | {"ids": [statement_ids(task)[CLAIM]]}]})
    assert packet["verdicts"][0]["reason"] == "the statement has changed since"
    assert shop.findings() == []


def test_a_preference_and_an_ignored_line_are_not_asked_about(shop):
    shop.fact(
        "tone", "Keep replies short. Run `make check` first.\n\n**Why:** reviews are slow.", "feedback", indexed=False
    )
    shop.write({"CLAUDE.md": f"{CLAIM} <!-- dreamcheck: ignore -->\n"})
    assert asked(shop) == ["Run `make check` first.", "**Why:** reviews are slow."]


def test_an_old_reason_is_asked_about_again_and_a_commit_can_end_it(shop):
    why = "**Why:** Legal is reviewing the auth code."
    age(shop.fact("freeze", f"Leave auth alone.\n\n{why}"), 20)
    judge(shop, why, {"verdict": "unsure"})
    sha = shop.commit("Legal has finished reviewing auth", {"NOTICE": "ok"})
    assert asked(shop) == []
    shop.sql("UPDATE verdicts SET data = json_set(data, '$.at', ?)", clock.now(-8))
    [shown] = page(shop)["input"]["notes"][0]["statements"]
    assert shown["commit"].startswith(sha[:7])
    judge(shop, why, {"verdict": "false", "reason": "the review is over", "correction": "", "proof": [{"commit": sha}]})
    assert shop.flagged() == [("stale_statement", why)]


def test_a_fact_whose_evidence_was_edited_is_confirmed_again_if_all_of_it_holds(shop):
    shop.json("remember", "Calls are retried in a loop.", "--name", "loop", "--cite", "src/retry.py:2")
    shop.commit("Rename", {"src/retry.py": RETRY.replace("attempt", "_")})
    [task] = [task for task in begin(shop)["tasks"] if task["kind"] == "statements"]
    ids = [shown["id"] for note in task["input"]["notes"] for shown in note["statements"]]
    submit(shop, task["id"], {"statements": [{"ids": ids, "verdict": "holds", "proof": [QUOTE]}]})
    shop.json("review", "accept", submit(shop, "verify-1", {"supported": True})["verdicts"][0]["proposal"])
    assert shop.findings() == []


def test_a_backend_may_ask_for_more_twice(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    inputs = []

    def curious(request):
        inputs.append(json.loads(request.body["messages"][0]["content"].rpartition("Input: ")[2]))
        more = [{"search": "attempt"}, {"path": "src/retry.py:2"}, {"path": "src"}, {"path": "../state.db"}]
        return json.dumps({"statements": [], "more": more})

    def decided(request):
        shown = json.loads(request.body["messages"][0]["content"].rpartition("Input: ")[2])
        return json.dumps({"statements": [FALSE | {"ids": [statement_ids({"input": shown})[CLAIM]]}]})

    with MockAPI(default="{}", is_side=lambda _: False) as api:
        shop.configure(f'[backend]\nname = "anthropic"\nbase_url = "{api.url}"\n')
        api.script = [curious] * 5
        assert shop.json("check", "--deep")["unjudged"] == 2
        api.script = [curious, decided]
        result = shop.json("check", "--deep", status=1)
    assert len(inputs) == 4
    replies = inputs[1]["more"]
    assert replies["attempt"] == "src/retry.py:2 for attempt in range(5):"
    assert replies["src/retry.py:2"].startswith("1 def retry(call):\n2 for attempt")
    assert replies["src"] == "app.py billing.py retry.py"
    assert replies["../state.db"] == "../state.db is outside the project"
    assert ([finding["kind"] for finding in result["findings"]], result["unjudged"]) == (["stale_statement"], 1)


@pytest.mark.parametrize("path", [".", "./src", "src/", "src/retry.py"])
def test_a_search_below_a_path_however_it_is_written(shop, path):
    packet = submit(shop, page(shop)["id"], {"statements": [], "more": [{"search": "attempt", "path": path}]})
    assert packet["tasks"][0]["input"]["more"] == {f"attempt {path}": "src/retry.py:2 for attempt in range(5):"}
