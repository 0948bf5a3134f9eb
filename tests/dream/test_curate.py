"""What a model is shown of past sessions, what it may cite, and what becomes of a fact that comes up again."""

import pytest
from support.dreams import begin, submit
from support.sandbox import age

from dreamcheck import clock

CAUSE = "Root cause: the formatter deletes pragma comments, because `strip_pragmas()` runs first."
RULE = "Never deploy on Fridays."


def shown(box):
    """Opens a terse dream, and returns the lines of each episode."""
    tasks = [task for task in begin(box, "--terse")["tasks"] if task["kind"] == "curate"]
    return [lines for task in tasks for lines in task["input"]["episodes"].values()]


def propose(box, text, *evidence, type="project", **fields):
    cited = [dict(zip(("kind", "turn", "quote"), item, strict=True)) for item in evidence]
    return submit(box, "curate-1", {"facts": [{"text": text, "type": type, "evidence": cited, **fields}]})


def run(box, command, output, is_error, session):
    use = {"type": "tool_use", "id": f"{session}-{command}", "name": "Bash", "input": {"command": command}}
    box.row("assistant", [use], session)
    result = {"type": "tool_result", "tool_use_id": use["id"], "content": output, "is_error": is_error}
    return box.row("user", [result], session)


@pytest.fixture
def trap(shop):
    """Makes three sessions hit one error, and returns the short turns of the last failure and of its cure."""
    shop.commit("Build docs", {"Makefile": "docs:\n\ttrue\n"})
    for session in "abc":
        failure = run(shop, "make docs --fast", "Exit code 2\nmake: unrecognized option --fast", True, session)
        cure = run(shop, "make docs FAST=1", "done", False, session)
    return failure[:8], cure[:8]


def test_a_trap_comes_first_with_its_count_and_its_cure_can_be_cited(shop, trap):
    failure, cure = trap
    shop.say("the bank is slow on Mondays")
    first = shown(shop)[0]
    assert first[0].startswith("3 sessions, ")
    assert f"{cure} tool: $ make docs FAST=1\nIt worked." in first
    evidence = [("error", failure, "$ make docs --fast\nmake: unrecognized"), ("error", cure, first[-1][15:])]
    [task] = propose(shop, "Pass FAST=1 to make, and not --fast.", *evidence, name="fast")["tasks"]
    assert task["input"]["quotes"] == [
        {"kind": "error", "quote": "make docs --fast … make: unrecognized"},
        {"kind": "call", "quote": "make docs FAST=1"},
    ]
    [entry] = submit(shop, task["id"], {"supported": True})["proposals"]
    assert "the agent's finding; checked by a model; the like came up in 3 sessions" in entry["reason"]
    shop.json("dream", "finish", "--yes")
    assert shop.facts() == []
    assert shown(shop) == []


def test_the_turns_around_an_excerpt_can_be_opened(shop, trap):
    failure, cure = trap
    begin(shop)
    [lines] = shop.run("dream", "around", cure).json["turns"].values()
    assert lines == [
        f"{failure} tool: $ make docs --fast\nExit code 2\nmake: unrecognized option --fast",
        f"{cure} tool: $ make docs FAST=1",
    ]
    assert "no turn nowhere" in shop.run("dream", "around", "nowhere").json["error"]["message"]
    turns = [shop.say(f"{number} " + "слово " * 300) for number in range(40)]
    begin(shop)
    assert len(shop.run("dream", "around", *turns).out) < 25_000


def test_the_agents_finding_supports_a_project_fact_and_never_a_preference(shop):
    said, found = shop.say("why is the build red?"), shop.row("assistant", CAUSE)
    assert f"{found[:8]} agent: {CAUSE}" in [line for lines in shown(shop) for line in lines]
    text, cited = "The formatter's `strip_pragmas()` deletes pragma comments.", ("agent", found, CAUSE)
    refused = [
        propose(shop, text, ("user", found, CAUSE)),
        propose(shop, text, ("agent", said, "why is the build red?")),
        propose(shop, text, cited, type="feedback"),
    ]
    assert [packet["verdicts"][0]["check"] for packet in refused] == ["evidence"] * 3
    assert propose(shop, text, ("agent", found, "Root cause"))["verdicts"][0]["check"] == "claims"
    proposal = propose(shop, text, cited, name="pragmas")["verdicts"][0]["proposal"]
    submit(shop, "verify-1", {"supported": True})
    assert not shop.proposals()[0]["safe"]
    shop.json("review", "accept", proposal)
    assert "the agent said" in shop.run("why", "pragmas").out


def test_a_preference_keeps_the_users_quotes_and_the_plan_shows_all_of_it(shop):
    words, reply = "also add a line to the changelog", "I will update the changelog too."
    cited = ("user", shop.say(words), words), ("agent", shop.row("assistant", reply), reply)
    text = f"Add a changelog line with each change. {'Support reads it to answer customers. ' * 4}Put it at the top."
    begin(shop, "--terse")
    [task] = propose(shop, text, *cited, type="feedback")["tasks"]
    assert [quote["kind"] for quote in task["input"]["quotes"]] == ["user"]
    packet = submit(shop, task["id"], {"supported": True})
    [entry] = packet["proposals"]
    assert entry["reason"] == f'"{text}" (from what you said; checked by a model)'
    assert f"add about {entry['tokens']} tokens" in packet["next"]


def test_the_plan_says_when_a_fact_rests_on_the_agents_words_too(shop):
    words, reply = "the worker ignores my template", "The worker caches templates at startup."
    cited = ("user", shop.say(words), words), ("agent", shop.row("assistant", reply), reply)
    begin(shop, "--terse")
    [task] = propose(shop, "Restart the worker after a template is edited.", *cited)["tasks"]
    [entry] = submit(shop, task["id"], {"supported": True})["proposals"]
    assert "from what you said and the agent found" in entry["reason"]


def test_an_unknown_stack_is_reported_at_once(shop, trap):
    schema = begin(shop)["kinds"]["curate"]["answer_schema"]
    assert "terraform" in schema["$defs"]["NewFact"]["properties"]["stacks"]["description"]
    cited = ("error", trap[0], "unrecognized option")
    packet = propose(shop, "Pass FAST=1 to make, and not --fast.", cited, scope="stack-general", stacks=["gnu"])
    assert "a fact for the unknown stack gnu stays in this project" in packet["notices"]
    shop.json("review", "accept", packet["verdicts"][0]["proposal"])
    assert "unknown stack" not in shop.run("dream", "finish").err


def test_a_fact_counts_the_sessions_of_its_own_error_in_a_shared_output(shop):
    common, rare = "app.go:1:1: value is not checked (errcheck)", "app.go:2:1: file inclusion via variable (gosec)"
    for session, output in zip("abcd", (common, common, f"{common}\n{rare}", f"{common}\n{rare}"), strict=True):
        turn = run(shop, "golangci-lint run", f"Exit code 1\n{output}", True, session)
    begin(shop, "--terse")
    [task] = propose(shop, "The linter rejects opening a variable path.", ("error", turn, rare))["tasks"]
    assert task["input"]["sessions"] == 2


def test_the_rest_is_left_once_it_shows_little_sign_of_a_lesson(shop):
    shop.configure("[dream]\npacket_signals = 2\n")
    for text in ("tabs are our convention", "in general the bank is slow", "refunds usually take a week"):
        shop.say(text)
    for text in ("open the billing page", "show me yesterday's orders"):
        shop.say(text)
    assert len(shown(shop)) == 3
    assert "3 episodes with little sign of a lesson" in submit(shop, "curate-1", {})["next"]


def test_a_rule_that_is_said_again_is_reported_and_gets_a_clearer_index_line(shop):
    path = shop.fact("deploys", RULE, "feedback", description="Notes on releases")
    age(path, 9)
    before = path.read_text()
    shop.say(RULE, session="earlier", timestamp=clock.now(-20))
    assert shop.json("dream")["proposed"] == []
    shop.say(RULE, session="later", timestamp=clock.now(-1))
    [proposal] = shop.json("dream", "--yes")["proposed"]
    assert "deploys is not working: you had to say it again" in proposal["reason"]
    assert path.read_text() == before
    shop.json("review", "accept", proposal["id"])
    assert RULE in (shop.memory / "MEMORY.md").read_text()
    assert [item["session"] for item in shop.json("why", "deploys")["evidence"]] == ["later"]
    assert shop.json("dream")["proposed"] == []


def test_a_model_is_shown_the_fact_that_an_episode_repeats(shop):
    age(shop.fact("deploys", RULE, "feedback", description=RULE), 9)
    words = "ugh, a deploy on a Friday again, roll it back"
    cited = ("user", shop.say(words, timestamp=clock.now(-1)), words)
    assert begin(shop)["tasks"][0]["input"]["known"] == {"deploys": RULE}
    assert propose(shop, "No.", cited, repeats="nothing")["verdicts"][0]["check"] == "form"
    cue = {"repeats": "deploys", "description": "No deploys on Fridays", "before_command": ["make deploy"]}
    task = propose(shop, "Fridays are off limits.", cited, **cue)["tasks"][0]
    assert task["input"]["statement"] == RULE
    [verdict] = submit(shop, task["id"], {"supported": True})["verdicts"]
    shop.json("review", "accept", verdict["proposal"])
    assert shop.facts() == ["deploys"]
    stored = (shop.memory / "deploys.md").read_text()
    assert all(part in stored for part in ("No deploys on Fridays", "make deploy", words, f"\n{RULE}\n"))


def test_a_dream_may_propose_a_reminder_and_never_a_guard(shop, trap):
    begin(shop)
    fact = ("Pass FAST=1 to make, and not --fast.", ("error", trap[0], "unrecognized option"))
    assert "unknown field `guard`" in propose(shop, *fact, guard=True)["verdicts"][0]["reason"]
    assert propose(shop, *fact, before_command=["a && b"])["verdicts"][0]["check"] == "form"
    [verdict] = propose(shop, *fact, name="fast", before_command=["make docs --fast"])["verdicts"]
    assert "reminds the agent before `make docs --fast`" in shop.proposals()[0]["reason"]
    notices = shop.json("review", "accept", verdict["proposal"])["notices"]
    assert notices == ["fast: reminds the agent before `make docs --fast`"]
    assert "before_command" in (shop.memory / "fast.md").read_text()


def test_the_plan_says_when_it_would_not_fit_the_index(shop):
    shop.configure("[budget]\nindex = 10\n")
    shop.say(RULE)
    begin(shop, "--terse")
    assert "over its budget of 10" in submit(shop, "curate-1", {})["next"]


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_rule_that_was_repeated_reaches_the_model_for_a_trigger(shop, is_stored):
    if is_stored:
        age(shop.fact("deploys", RULE, "feedback", description=RULE), 9)
    turns = [shop.say(RULE, session=session, timestamp=clock.now(-1)) for session in "ab"]
    given = begin(shop)["tasks"][0]["input"]
    assert [*given.get("known", {}).values(), *given.get("proposed", ())] == [RULE]
    named = {"repeats": "deploys"} if is_stored else {}
    propose(shop, RULE, ("user", turns[1], RULE), type="feedback", before_command=["make deploy"], **named)
    [proposal] = shop.proposals()
    assert "before `make deploy`" in proposal["reason"]
    assert not proposal["safe"]


def test_the_plan_and_the_record_agree_on_what_is_left(shop):
    shop.configure("[dream]\npacket_signals = 1\n")
    for subject in ("tabs", "refunds", "invoices", "banks", "queues", "emails"):
        shop.say(f"usually {subject}", session=subject)
    shop.say("open the billing page")
    begin(shop, "--terse", "--rigor", "heavy", "--reason", "a test")
    packet = submit(shop, "curate-1", {})
    record = shop.json("dream", "finish")
    assert "goes on with 2 episodes" in packet["next"]
    assert packet["signals_waiting"] == record["scope"]["signals_waiting"] == 2
    assert record["uncovered_total"] == 4


def test_a_failed_hook_is_shown_by_the_rule_that_it_names(shop):
    rule = "docs/a.md:12 MD040/fenced-code-language Fenced code blocks should have a language specified"
    run(shop, "git commit -m docs", f"Exit code 1\n✖ markdownlint --fix:\n{rule}", True, "a")
    [line] = [line for lines in shown(shop) for line in lines if "git commit" in line]
    assert line.endswith(rule)


def test_a_dream_judges_the_notes_that_always_load_first(shop):
    shop.configure("[dream]\npacket_facts = 1\n")
    others = "".join(f"- `src/app.py` retries {number} times by default.\n" for number in range(70))
    shop.commit("Add notes", {".github/copilot-instructions.md": others, "CLAUDE.md": "Refunds are sent in batches.\n"})
    [task] = shop.tasks("statements")
    assert task["input"]["notes"][0]["note"] == "CLAUDE.md"
