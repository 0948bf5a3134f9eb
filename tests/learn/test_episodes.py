"""What a model is shown of past sessions: turns that belong together, counted across sessions."""

from support.sandbox import made_up_password
from support.sessions import episodes, is_kept

REFUSAL = "The user doesn't want to proceed with this tool use."
LINT = "src/{}.go:{}:2: Error return value is not checked (errcheck)"


def test_a_failure_comes_with_its_diagnosis_and_its_cure(shop):
    shop.call("Bash", command="make docs --fast", error="Exit code 2\nmake: unrecognized option '--fast'")
    shop.row("assistant", "The --fast option is unrecognized, since make takes variables. Let me try that.")
    shop.call("Bash", command="make docs FAST=1")
    assert episodes(shop)[0][1] == [
        ("tool", "$ make docs --fast\nmake: unrecognized option '--fast'"),
        ("agent", "The --fast option is unrecognized, since make takes variables."),
        ("tool", "$ make docs FAST=1\nIt worked."),
    ]


def test_neither_another_subject_nor_a_filtered_rerun_belongs_to_a_failure(shop):
    shop.call("Bash", command="bun test tests/unit/", error="Exit code 1\nerror: LOG_LEVEL is required")
    shop.row("assistant", "The banner is blue because the theme overrides the colour of every heading.")
    shop.call("Bash", command="bun test tests/unit/ | tail -1")
    shop.call("Bash", command="bun test tests/unit/cart.test.ts")
    assert episodes(shop) == [(1, [("tool", "$ bun test tests/unit/\nerror: LOG_LEVEL is required")])]


def test_an_error_in_several_sessions_ranks_first_even_if_the_client_did_not_flag_it(shop):
    shop.say("we usually keep migrations small")
    for number, name in enumerate(("cart", "tax", "user")):
        for _ in range(2):
            output = f"linting\n{LINT.format(name, number)}\nERROR: task failed"
            shop.call("Bash", command="make lint | tail", output=output, session=name)
    (sessions, excerpts), request = episodes(shop)
    assert (sessions, request[0]) == (3, 1)
    assert excerpts[-1] == ("tool", f"$ make lint | tail\n{LINT.format('user', 2)}")
    assert len(excerpts) <= 3


def test_recurrence_is_counted_across_separate_readings(shop):
    wordings = ("open a draft PR please", "push it and raise a draft PR", "draft PR please")
    for number, text in enumerate(wordings, 1):
        shop.say(text, session=f"s{number}")
        assert [sessions for sessions, _ in episodes(shop)] == [number]


def test_one_common_word_is_no_recurrence(shop):
    shop.say("check out the billing branch")
    shop.say("don't check this in", session="s2")
    assert [sessions for sessions, _ in episodes(shop)] == [1, 1]


def test_a_rejected_call_comes_with_the_users_words(shop):
    shop.call("Bash", command="git push --force", error=f"{REFUSAL} the user said:\nno, never do that here")
    shop.call("Bash", command="git stash", error=REFUSAL, session="s2")
    shop.say("leave my changes where they are", session="s2")
    shown = [excerpts for _, excerpts in episodes(shop)]
    rejected = "\nThe user rejected this call."
    assert [("tool", f"$ git push --force{rejected}"), ("user", "no, never do that here")] in shown
    assert [("tool", f"$ git stash{rejected}"), ("user", "leave my changes where they are")] in shown


def test_a_reversal_comes_with_what_it_reversed(shop):
    shop.say("Put the invoices in Redis.")
    shop.say("ok")
    shop.say("Scratch that, Postgres is enough.")
    both = [("user", "Put the invoices in Redis."), ("user", "Scratch that, Postgres is enough.")]
    assert (1, both) in episodes(shop)


def test_the_last_word_on_a_subject_is_never_hidden_by_an_earlier_one(shop):
    shop.say("we should always squash release commits, because reverts are easier")
    shop.say("do not squash release commits")
    [(_, excerpts)] = episodes(shop)
    assert excerpts[-1] == ("user", "do not squash release commits")
    assert len(excerpts) == 2


def test_a_long_turn_is_cut_at_sentence_ends_around_what_matters(shop):
    rule = "In general we never round cents, because the bank does."
    sentences = [f"The page for part {n} of the report looks odd to me." for n in range(8)]
    shop.say(" ".join([*sentences, rule, *sentences]))
    [(_, [(_, text)])] = episodes(shop)
    assert text.startswith("The page")
    assert text.endswith(rule)


def test_findings_are_the_agents_whoever_wrote_them_down(shop):
    cause = "Root cause: the formatter deletes pragma comments."
    report = "The problem is that the sandbox silently drops large webhooks."
    fix = "The seed script failed because the driver rejects empty arrays."
    shop.row("assistant", cause)
    shop.call("Task", output=report)
    summary = f"1. Intent:\nSeed it.\n\n4. Errors and fixes:\n- {fix}\n\n5. Problem Solving:\nDone."
    shop.row("user", summary, isCompactSummary=True)
    shown = sorted(excerpt for _, excerpts in episodes(shop) for excerpt in excerpts)
    assert shown == [("agent", cause), ("report", report), ("summary", fix)]


def test_routine_makes_no_episode(shop):
    shop.say("ok, go ahead")
    shop.row("assistant", "Now I will add the field to the form, and then run the tests.")
    shop.call("Edit", file_path="src/app.py", error="String to replace not found in file.")
    shop.call("Grep", pattern="x", error="InputValidationError: Grep failed due to the following issue")
    shop.call("Bash", command="cat build.log", output="error: this is from last week")
    assert episodes(shop) == []


def test_of_a_commands_output_only_the_failure_is_kept_and_it_is_redacted(shop):
    password = made_up_password()
    shop.call("Bash", command="./sync", output=f"customer zanzibar\nerror: cannot reach mysql://a:{password}@db")
    assert "cannot reach" in episodes(shop)[0][1][0][1]
    assert not is_kept(shop, "zanzibar")
    assert password.encode() not in shop.stored_bytes()


def test_purging_a_session_erases_its_excerpts_and_lowers_the_count(shop):
    for name in ("cart", "zanzibar"):
        shop.call("Bash", command="make lint", output=LINT.format(name, 1), session=name[0])
    shop.row("assistant", "Root cause: the zanzibar formatter deletes pragma comments.", "z")
    assert episodes(shop)[0][0] == 2
    shop.json("purge", "--session", "z", "--force")
    assert [sessions for sessions, _ in episodes(shop)] == [1]
    assert not is_kept(shop, "zanzibar")
