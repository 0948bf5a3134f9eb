"""Recurring commands, and the skills that a dream makes of them."""

import json
import shutil
import uuid

import pytest
import yaml
from hypothesis import given, strategies
from support.claude_harness import MockAPI
from support.sandbox import made_up_password, snapshot, write

from dreamcheck import clock
from dreamcheck.changes.draft import Draft
from dreamcheck.errors import Refused
from dreamcheck.project import Project
from dreamcheck.repo import shell
from dreamcheck.textfile import TextFile
from dreamcheck.workflows import templates

MIDNIGHT = 20_700 * clock.DAY
CHAIN = "ruff check . && pytest -q"
NAME = "shop-ruff-check-pytest"


def ran(box, command, days=(0, 1, 2), hour=12, error=None, session="s1"):
    for day in days:
        id, when = f"toolu_{uuid.uuid4().hex}", {"timestamp": clock.iso(MIDNIGHT + day * clock.DAY + hour * 3600)}
        use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": id, "content": error or "ok", "is_error": bool(error)}
        box.row("assistant", [use], session, **when)
        box.row("user", [result], session, **when)


def recurring(box, *args):
    return [(one["template"], one["count"], one["days"]) for one in box.json("distill", *args)["recurring"]]


def disposition(box):
    return box.json("dream")["distill"]["verdict"]


def skill(box, name=NAME):
    return box.config / "skills" / name / "SKILL.md"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pytest -q tests/test_a.py -k login 2>&1 | tail -5", [["pytest -k"]]),
        ("cd /a/b && FOO=1 timeout 60 .venv/bin/pytest tests/", [["pytest"]]),
        ("uv run --frozen python -m pytest -x", [["uv run python -m pytest -x"]]),
        ("python3 scripts/gen.py --out a.json", [["python3 scripts/gen.py --out"]]),
        ("pnpm -r build; pnpm -r test\nmake -C docs html", [["pnpm build -r", "pnpm test -r", "make html"]]),
        ("git fetch origin && git status && git rebase origin/main", [["git fetch", "git rebase"]]),
        ("make a || make b", [["make a"], ["make b"]]),
        ("for f in *.tf; do terraform fmt $f; done", [["terraform fmt"]]),
        ("tool a b c d --one --two --three", [["tool a b c --one"]]),
        ("unknown-db -phunter --host db", [["unknown-db --host"]]),
        ("echo 'make a && make b' $(make c)", []),
        ("cat > x.sh <<'EOF'\nmake a\nEOF", []),
        ("python -c 'print(1)'; docker ps; gh pr view 3; cargo --version", []),
        ("dreamcheck dream; uvx dreamcheck check; python -m dreamcheck; /x/bin/dreamcheck log; uv run dreamcheck", []),
        ("make a && make b && mak\n[…]\ne c", [["make a", "make b"]]),
    ],
)
def test_a_template_keeps_the_job_and_drops_what_varies(line, expected):
    assert templates.of_line(line) == expected


@given(
    strategies.lists(strategies.sampled_from([*"&|;\n'\"`$(){}<>#=\0é ", "&&", "git", "uv run", "sudo", "-u", " a"]))
)
def test_any_text_gives_templates_that_can_be_stored(pieces):
    found = [template for run in templates.of_line("".join(pieces)) for template in run]
    assert all(template and template.isprintable() for template in found)


@pytest.mark.parametrize("line", ["make a && go test -tags=x ./...", "A=1 make a", "npm run a:b --to @x/y,z"])
def test_a_plain_line_reads_as_the_parser_reads_it(line):
    assert shell.runs(line) == shell.runs(f"{line} # for the parser")


def test_days_outrank_runs(shop):
    ran(shop, "cargo build", days=[0, 1] * 10)
    ran(shop, "mypy src/", days=[0, 1, 2])
    ran(shop, "tsc", days=[0, 1, 2, 2])
    assert recurring(shop) == [("tsc", 4, 3), ("mypy", 3, 3), ("cargo build", 20, 2)]
    assert recurring(shop, "--limit", 1) == [("tsc", 4, 3)]
    assert "the first 1 of 3" in shop.run("distill", "--limit", 1).out


def test_daily_trivia_a_retry_loop_and_failures_are_not_workflows(shop):
    for command in ("git status", "git diff", "ls", "git status && git diff", "dreamcheck dream && dreamcheck log"):
        ran(shop, command, days=range(9))
    for attempt in range(27):
        ran(shop, CHAIN, days=[3], hour=23.5 + attempt / 27)
    ran(shop, "cargo fmt && cargo test", error="Exit code 1")
    found = shop.json("distill")
    assert (found["recurring"], found["chains"]) == ([], [])
    assert (disposition(shop), shop.proposals()) == ("create nothing: no command recurs across days", [])


def test_a_chain_is_listed_whole_and_its_parts_only_if_they_also_run_alone(shop):
    ran(shop, "cargo fmt && cargo clippy && cargo test")
    ran(shop, "cargo fmt; cargo clippy", days=[3])
    assert [(chain["templates"], chain["count"], chain["days"]) for chain in shop.json("distill")["chains"]] == [
        (["cargo fmt", "cargo clippy"], 4, 4),
        (["cargo fmt", "cargo clippy", "cargo test"], 3, 3),
    ]


def test_a_call_counts_once_and_goes_with_its_history(shop):
    ran(shop, "tsc && tsc")
    assert recurring(shop) == [("tsc", 3, 3)]
    shutil.copy(shop.sessions / "s1.jsonl", shop.sessions / "fork.jsonl")
    assert recurring(shop) == [("tsc", 3, 3)]
    ran(shop, "tsc", days=[4])
    assert recurring(shop) == [("tsc", 4, 4)]
    shop.sql("UPDATE calls SET read_at = '2000'")
    assert (recurring(shop), shop.sql("SELECT * FROM call_steps")) == ([], [])


def test_the_window_ends_at_the_latest_command_with_a_real_time(shop):
    ran(shop, "tsc", days=[-50, -49])
    ran(shop, "mypy", days=[0, 1, 90_000])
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
    ran(shop, f"{command.format(password)} && pytest")
    found, packet = shop.json("distill"), shop.json("dream", "begin")
    assert (len(found["chains"]), found["secrets_omitted"], shop.proposals()) == (1, 3, [])
    assert "workflow" not in packet["kinds"]
    assert "REDACTED" not in json.dumps(found)
    assert password.encode() not in shop.stored_bytes() + json.dumps([found, packet]).encode()


def test_a_skill_is_proposed_accepted_and_undone_without_running_anything(shop):
    ran(shop, f"cd {shop.root} && touch ran && {CHAIN} 2>&1 | tail -20")
    repo = snapshot(shop.root)
    record = shop.json("dream", "--yes")["distill"]
    assert record["top_chains"] == [{"t": ["ruff check", "pytest"], "n": 3, "d": 3}]
    assert (record["proposed"], record["created"], skill(shop).exists()) == ([NAME], [], False)
    (proposal,) = shop.proposals()
    assert (proposal["kind"], proposal["safe"], proposal["files"]) == ("skill", False, [str(skill(shop))])
    assert f"waits for review as {proposal['id']}" in shop.run("distill").out
    shop.json("review", "accept", proposal["id"])
    _, header, body = skill(shop).read_text().split("---\n")
    assert yaml.safe_load(header) == {
        "name": NAME,
        "description": "Run ruff check, then pytest in shop.",
        "disable-model-invocation": True,
        "metadata": {"distilled_in": str(shop.root)},
    }
    assert f"```sh\ntouch ran && {CHAIN}\n```" in body
    assert disposition(shop).endswith(f"is covered by the skill {NAME}")
    shop.json("undo")
    assert not (shop.config / "skills").exists()
    assert snapshot(shop.root) == repo


def test_a_second_dream_changes_nothing_and_a_dry_run_queues_nothing(shop):
    ran(shop, CHAIN)
    ran(shop, "cargo fmt && cargo test")
    assert shop.json("dream", "--dry-run")["distill"]["proposed"]
    assert shop.proposals() == []
    assert "DISTILL   proposed shop-" in shop.run("dream").out

    def state():
        return shop.sql("SELECT * FROM proposals"), [path.read_bytes() for path in sorted(shop.memory.iterdir())]

    before = state()
    assert disposition(shop).endswith("still waits for review")
    assert (state(), len(shop.proposals())) == (before, 1)


def test_the_record_says_what_became_of_the_proposal(shop):
    ran(shop, CHAIN)
    shop.json("review", "accept", shop.json("dream", "begin")["proposals"][0]["id"])
    record = shop.json("dream", "finish")
    assert (record["distill"]["created"], record["distill"]["verdict"]) == ([NAME], f"created {NAME}")
    assert [(entry["action"], entry["store"]) for entry in record["entries"]] == [("added", "skills")]
    shutil.rmtree(skill(shop).parent)
    assert disposition(shop).endswith(f"was packaged before, as {NAME}")


def test_a_rejection_holds_for_variants_too(shop):
    ran(shop, CHAIN)
    shop.json("review", "reject", shop.json("dream", "begin")["proposals"][0]["id"])
    assert shop.json("dream", "finish")["distill"]["verdict"] == f"create nothing: you declined {NAME}"
    ran(shop, f"{CHAIN} -x && mypy", days=range(9))
    ran(shop, "tsc && pytest")
    assert (disposition(shop).endswith("was declined before"), shop.proposals()) == (True, [])


@pytest.mark.parametrize(
    ("path", "text", "cover"),
    [
        ("Makefile", "PY = python\nci: lint\n\t$(PY) -m pytest\n\nlint:\n\t@ruff check .\n", "make target ci"),
        ("justfile", "ci:\n    uv run ruff check\n    uv run pytest\n", "recipe ci"),
        ("package.json", '{"scripts": {"l": "ruff check .", "ci": "npm run l && pytest"}}', "script ci"),
        ("mise.toml", '[tasks.l]\nrun = "ruff check"\n[tasks.ci]\ndepends = ["l"]\nrun = "pytest"\n', "task ci"),
        ("scripts/ci", "#!/bin/sh\nruff check .\npytest\n", "script scripts/ci"),
        (".claude/commands/ci.md", "Run ruff check, and then pytest.", "command /ci"),
        ("../.claude/skills/ci/SKILL.md", "```sh\nruff check src\npython -m pytest\n```", "skill ci"),
    ],
)
def test_what_is_covered_is_not_proposed_or_is_withdrawn(shop, path, text, cover):
    ran(shop, CHAIN)
    assert disposition(shop).startswith("proposed")
    shop.write({path: text})
    assert f"is covered by the {cover}" in disposition(shop)
    assert shop.proposals() == []


def test_half_of_a_chain_or_another_projects_skill_covers_nothing(shop):
    shop.write({"Makefile": "lint:\n\truff check .\ntest:\n\tpytest\n"})
    theirs = write(skill(shop), f"---\nmetadata:\n  distilled_in: /elsewhere\n---\n`{CHAIN}`\n")
    ran(shop, CHAIN)
    shop.json("dream")
    shop.json("review", "accept", shop.proposals()[0]["id"])
    assert "/elsewhere" in theirs.read_text()
    assert len(list(shop.config.glob(f"skills/{NAME}*/SKILL.md"))) == 2


@pytest.mark.parametrize(
    ("command", "days", "why"),
    [
        (CHAIN, 2, "ran on only 2 days"),
        ("make check", 3, "is covered by the make target check"),
        ("cargo test", 3, "is one short command"),
        ("ruff check . && pytest tests/test_{}.py", 3, "its arguments vary"),
        ("gh api repos/shop/shop/pulls/{}/comments --paginate", 3, "other arguments every day"),
        ("tsc && git push --force", 3, "reaches other machines"),
        ("tsc && pytest `cat list`", 3, "inline text"),
        ("tsc && python src/billing.py", 3, "no longer has"),
    ],
)
def test_the_disposition_names_what_stopped_the_top_candidate(shop, command, days, why):
    shop.commit("Drop billing", {"src/billing.py": None})
    for day in range(days):
        ran(shop, command.format(day), days=[day])
    assert why in disposition(shop)
    assert shop.proposals() == []


def test_rules_take_one_long_command_and_the_days_can_be_set(shop):
    ran(shop, "go test -race -tags=integration -count=1 ./internal/...", days=[0, 1])
    shop.configure("[distill]\ndays = 2")
    assert disposition(shop).startswith("proposed shop-go-test:")


def test_a_model_picks_the_command_and_words_the_skill(shop):
    ran(shop, CHAIN)
    ran(shop, "tsc && git push")
    (task,) = shop.tasks("workflow")
    chosen = next(item["id"] for item in task["input"]["workflows"] if item["templates"] == ["tsc", "git push"])
    password, words = made_up_password(), 'Ship it: "now"\n---\nallowed-tools: Bash'
    answer = {"name": "../Ship It", "description": words, "notes": f"The password is {password}"}
    assert shop.answer(task, verdict="create", workflow=chosen, **answer)[0]["verdict"] == "proposed"
    assert shop.json("dream", "finish", "--yes")["distill"]["proposed"] == ["shop-ship-it"]
    assert shop.tasks("workflow") == []
    (proposal,) = shop.proposals()
    shop.json("review", "accept", proposal["id"])
    text = skill(shop, "shop-ship-it").read_text()
    assert "allowed-tools" not in yaml.safe_load(text.split("\n---\n")[0])
    assert "tsc && git push" in text
    assert password not in text


@pytest.mark.parametrize(
    "mistake", [{"workflow": "other"}, {"command": 0}, {"command": 2}, {"notes": "See !`id`"}, {"notes": "Read @~/x"}]
)
def test_a_bad_answer_is_refused(shop, mistake):
    ran(shop, "tsc && git push")
    (task,) = shop.tasks("workflow")
    answer = {"verdict": "create", "workflow": task["input"]["workflows"][0]["id"]} | mistake
    assert (shop.answer(task, status=1, **answer)[0]["check"], shop.proposals()) == ("form", [])


def test_a_model_may_change_its_mind_but_not_the_users(shop):
    ran(shop, CHAIN)
    (task,) = shop.tasks("workflow")
    id = task["input"]["workflows"][0]["id"]
    shop.answer(task, verdict="nothing")
    assert shop.proposals() == []
    assert shop.answer(task, verdict="create", workflow=id)[0]["proposal"] == id
    shop.json("review", "reject", id)
    assert (shop.answer(task, verdict="create", workflow=id)[0]["verdict"], shop.proposals()) == ("skipped", [])


def test_a_back_ends_create_nothing_is_remembered_and_can_be_overruled(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    shop.json("dream")
    shop.sql("DELETE FROM signals")  # So that the first commit is no task.
    ran(shop, CHAIN)
    with MockAPI(default='{"verdict": "nothing", "reason": "quick to type"}', is_side=lambda _: False) as api:
        shop.configure(f'[backend]\nname = "anthropic"\nbase_url = "{api.url}"')
        assert disposition(shop) == "create nothing: a model judged so (quick to type)"
        assert disposition(shop).endswith("was declined before")
        assert (len(api.turns), shop.proposals()) == (1, [])
    shop.json("review", "accept", shop.proposals("--status", "rejected")[0]["id"])
    assert CHAIN in skill(shop).read_text()


@pytest.mark.parametrize("choice", [("--session", "s1"), ("--pattern", "frobnicate"), ("--all",)])
def test_a_purge_erases_the_templates_and_the_proposal(shop, choice):
    ran(shop, "frobnicate && pytest")
    assert disposition(shop).startswith("proposed")
    shop.json("purge", *choice, "--force")
    assert (recurring(shop), shop.proposals()) == ([], [])
    assert b"frobnicate" not in b"".join(path.read_bytes() for path in shop.data.glob("state.db*"))


def test_the_writer_may_create_a_skill_and_nothing_else_there(shop):
    draft, existing = Draft(Project(shop.root)), write(skill(shop, "mine"), "Mine.")
    (shop.config / "skills/linked").symlink_to(shop.root / "src")
    others = (existing, existing.with_name("run.sh"), skill(shop, "a/b"), skill(shop, ".."), skill(shop, "linked"))
    for path in (*others, shop.root / ".claude/skills/new/SKILL.md"):
        with pytest.raises(Refused):
            draft.write(path, TextFile("Ours."))
    draft.write(skill(shop), TextFile("Ours."))
    assert [step.path for step in draft.steps()] == [skill(shop)]
