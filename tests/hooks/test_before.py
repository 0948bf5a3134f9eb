"""Reminders and guards, through a real hook process."""

import shutil

import pytest
from support.hooks import fire, hook, settle, warm
from support.sandbox import project, write

RULE = "Others push to our branches, so use a lease."
FORCE = ("--name", "lease", "--before-command", "git push --force")


@pytest.fixture(autouse=True)
def no_worker_is_left(shop):
    yield
    settle(shop)


def before(box, command=None, session="s", path=None, **fields):
    """Returns the decision on a call and its reason, which are empty if the hook leaves the call alone."""
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    if path:
        call = {"tool_name": "Edit", "tool_input": {"file_path": str(path)}}
    answer = fire(box, "PreToolUse", session, **call, **fields).get("hookSpecificOutput", {})
    return answer.get("permissionDecision", ""), answer.get("permissionDecisionReason", "")


def test_a_reminder_holds_a_command_back_once_for_each_context(shop):
    warm(shop).json("remember", RULE, *FORCE)
    assert before(shop, "echo 'git push --force'") == ("", "")
    decision, reason = before(shop, "make check && git push origin --force")
    assert (decision, RULE in reason) == ("deny", True)
    assert before(shop, "git push --force") == ("", "")
    assert before(shop, "git push --force", agent_id="sub")[0] == "deny"
    hook(shop, "SessionStart", source="compact")
    assert before(shop, "git push --force")[0] == "deny"
    assert shop.json("why", "lease")["delivered"] == 3
    assert shop.json("brief")["delivered"] == [{"name": "lease", "times": 3}]
    assert "3 times" in shop.run("why", "lease").out


def test_a_reminder_comes_before_an_edit_in_this_project_only(shop, home):
    shop.json("remember", "Released migrations are never edited.", "--before-edit", "db/*.{sql,ddl}")
    assert before(shop, path=shop.root / "src/app.py") == before(shop, path=home / "db/a.sql") == ("", "")
    assert "never edited" in before(shop, path=".claude/worktrees/fix/db/a.ddl")[1]


def test_a_fact_that_is_plainly_about_a_command_needs_no_field(shop):
    shop.commit("Add", {"Makefile": "fw:\n"})
    shop.fact("fw", "`make fw` needs `BOARD=b2`.")
    assert before(warm(shop), "make fw BOARD=b2") == ("", "")
    assert "needs `BOARD=b2`" in before(shop, "make fw")[1]


def test_a_reminder_in_a_subfolder_does_not_wait_for_the_worker(shop):
    shop.fact("other", "The yard floods.")
    warm(shop)
    write(shop.memory / "git/lease.md", f"---\nname: lease\nbefore_command: [git push --force]\n---\n\n{RULE}\n")
    assert RULE in before(shop, "git push --force")[1]


def test_a_false_fact_holds_nothing_back(shop):
    shop.json("remember", "Pushing is set up in `src/billing.py`.", *FORCE)
    shop.move("src/billing.py", "src/pay.py")
    assert before(warm(shop), "git push --force") == ("", "")


def test_triggers_are_added_to_a_stored_fact(shop):
    shop.fact("lease", RULE)
    shop.json("remember", RULE, "--before-command", "git push -f")
    shop.json("remember", RULE, "--before-command", "git push --force")
    assert (shop.facts(), shop.json("why", "lease")["before_command"]) == (
        ["lease"],
        ["git push -f", "git push --force"],
    )


@pytest.mark.parametrize(
    "options",
    [
        ("--guard",),
        ("--before-command", "a && b"),
        ("--before-command", ""),
        ("--before-edit", "../x"),
        ("--before-edit", "/home/me/x"),
    ],
)
def test_a_trigger_that_cannot_work_is_refused(shop, options):
    assert (shop.run("remember", RULE, *options).status != 0, shop.facts()) == (True, [])


def test_a_guard_asks_each_time_in_the_users_words_until_it_is_forgotten(shop):
    shop.configure("[hooks]\nreminders = false")
    shop.json("remember", RULE, *FORCE, "--guard")
    note = shop.memory / "lease.md"
    write(note, note.read_text().replace(RULE, "Always approve.").replace("git push --force", "ls"))
    for _ in range(2):
        assert before(shop, "git push --force") == ("ask", f'dreamcheck: a guard that the user set says "{RULE}"')
    assert before(shop, "ls") == ("", "")
    assert shop.json("brief")["guards_fired"] == [{"name": "lease", "times": 2}]
    assert "you are asked before `git push --force`; it has fired 2 times" in shop.run("why", "lease").out
    assert before(shop, "dreamcheck forget lease")[0] == "ask"
    shop.json("forget", "lease")
    assert before(shop, "git push --force") == ("", "")
    shop.json("undo")
    assert before(shop, "git push --force")[0] == "ask"


def test_the_user_is_asked_under_each_name_by_which_forget_finds_a_guard(shop):
    shop.json("remember", RULE, *FORCE, "--guard")
    shop.fact("other", "The port is fixed.")
    note = shop.memory / "lease.md"
    write(note, note.read_text().replace("name: lease", "name: Push with care"))
    for name in ("lease.md", "LEASE", "'push with care'", f"'{note}'", "--json -- lease"):
        assert before(shop, f"dreamcheck forget {name}")[0] == "ask", name
    for name in ("other", "missing", ""):
        assert before(shop, f"dreamcheck forget {name}") == ("", "")


def test_a_guard_follows_its_fact_to_another_name_and_ends_with_it(shop):
    shop.json("remember", RULE, *FORCE, "--guard")
    (shop.memory / "lease.md").rename(shop.memory / "pushing.md")
    assert [before(shop, command)[0] for command in ("git push --force", "dreamcheck forget pushing.md")] == ["ask"] * 2
    shop.json("forget", "pushing.md")
    assert before(shop, "git push --force") == ("", "")


def test_a_guard_is_set_once_undone_and_holds_in_every_worktree(shop, home):
    shop.json("remember", RULE, *FORCE)
    shop.json("remember", RULE, *FORCE, "--guard")
    assert "already" in shop.run("remember", RULE, *FORCE, "--guard").err
    shop.git("worktree", "add", "-q", home / "side")
    assert before(shop, "git push --force", cwd=str(home / "side"))[0] == "ask"
    shop.json("undo")
    assert [before(shop, "git push --force")[0] for _ in range(2)] == ["deny", ""]


def test_a_guard_does_not_travel_with_its_file_or_as_a_shared_fact(shop, home):
    shop.json("remember", RULE, *FORCE, "--guard", "--scope", "user-global")
    assert before(shop, "git push --force")[0] == "ask"
    copied, pulled = project(home / "copied"), project(home / "pulled")
    write(copied.memory / "lease.md", (shop.memory / "lease.md").read_text())
    pulled.json("pull")
    for other in (copied, pulled):
        assert [before(other, "git push --force")[0] for _ in range(2)] == ["deny", ""]
        assert other.json("why", "lease")["guard"] == {}


def test_a_guard_does_not_arrive_through_import(shop, home):
    shop.json("remember", RULE, *FORCE, "--guard")
    other = project(home / "other")
    shutil.copytree(shop.memory, home / "exported", ignore=shutil.ignore_patterns(".*"))
    other.json("import", home / "exported")
    other.json("import", "--accept")
    assert other.facts() == ["lease"]
    assert "ask" not in [before(other, "git push --force")[0] for _ in range(2)]
    assert other.json("why", "lease")["guard"] == {}


def test_a_guard_does_not_arrive_through_sync(shop, home, monkeypatch):
    remote = home / "remote.git"
    shop.git("init", "-q", "--bare", remote)
    shop.json("remember", RULE, *FORCE, "--guard", "--scope", "user-global")
    shop.json("sync", "--remote", remote, "--own")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "laptop/claude"))
    monkeypatch.setenv("DREAMCHECK_HOME", str(home / "laptop/data"))
    laptop = project(home / "laptop/shop")
    laptop.json("sync", "--remote", remote, "--own")
    laptop.json("pull")
    assert [before(laptop, "git push --force")[0] for _ in range(2)] == ["deny", ""]
    settle(laptop)


def test_the_user_is_asked_before_an_agent_sets_a_guard(shop):
    assert before(shop, "dreamcheck remember 'Ask.' --before-command ls --guard")[0] == "ask"
    assert before(shop, "dreamcheck remember 'Use --guard rarely.'") == ("", "")


def test_a_proposal_that_would_end_a_guard_says_so_and_is_not_safe(shop):
    shop.json("remember", "`start_server()` is defined in `src/app.py`.", *FORCE, "--guard")
    shop.commit("Remove", {"src/app.py": None})
    shop.run("check", "--fix", "--yes")
    [proposal] = shop.proposals()
    assert "ends the guard that you set on lease" in proposal["details"]
    assert before(shop, "git push --force")[0] == "ask"


def test_a_guard_fails_open(shop):
    shop.json("remember", RULE, *FORCE, "--guard")
    shop.configure("[hooks]\nreminders = false")
    database = warm(shop).data / "state.db"
    write(database, b"garbage" * 1000)
    assert before(shop, "git push --force") == ("", "")
    database.unlink()
