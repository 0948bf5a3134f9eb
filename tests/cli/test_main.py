"""The command group, its help, and the errors that every command shares."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import click
import pytest
from support.sandbox import Sandbox, snapshot, write

from dreamcheck.cli.main import SECTIONS, main

DOCS = Path(__file__).parents[2] / "docs"
PRINT_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def all_commands():
    commands = [main]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
    assert {"status", "begin", "archive"} <= {command.name for command in commands}
    return commands


def imported_modules(box, *args, **options):
    done = box.spawn(*args, prelude=PRINT_MODULES, **options)
    return done, set(done.err.splitlines()[-1].split())


def test_the_demo_touches_nothing_of_the_users(shop, home):
    before = snapshot(home)
    result = shop.json("demo")
    assert sorted(entry["action"] for entry in result["record"]["entries"]) == ["added", "corrected"]
    assert (result["record"]["scope"]["secrets_withheld"], result["secret_copies"], result["undo_restored"]) == (
        1,
        0,
        True,
    )
    assert "✗" not in shop.run("demo").out
    assert snapshot(home) == before


@pytest.mark.parametrize("state", ["no repository", "no commits", "no git program"])
def test_a_project_without_history(home, state, monkeypatch):
    box = Sandbox(home / "plain")
    if state != "no repository":
        box.git("init", "-q")
    if state == "no git program":
        monkeypatch.setenv("PATH", str(home))
    done = box.run("dream")
    assert "NOTHING TO CONSOLIDATE" in done.out
    assert done.err.count("\n") == 1
    assert not box.memory.exists()
    box.say("Never push to main.")
    box.json("dream", "--yes")
    assert box.facts() == ["never-push-main"]
    assert box.findings() == []


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["nope"], "nope"),
        (["status", "--nope"], "--nope"),
        (["status", "missing"], "missing: no such folder"),
        (["check", "missing.md"], "missing.md: no such file"),
        (["render", "missing.json"], "missing.json: no such file"),
        (["render", "Makefile"], "Makefile: is not a cycle record"),
        (["why", "missing"], "no fact named missing"),
        (["undo", "abc"], "unknown change id: abc"),
        (["review", "accept", "abc"], "unknown proposal id: abc"),
        (["remember", " "], "no text"),
        (["remember", "Text.", "--cite", "Makefile"], "PATH:12"),
        (["dream", "finish"], "no dream is open"),
        (["dream", "--dry-run", "begin"], "whole dream"),
        (["dream", "--rigor", "heavy"], "--rigor and --reason must be given together"),
    ],
)
def test_wrong_input_gets_one_line(shop, args, named):
    done = shop.run(*args)
    assert done.status == 2
    assert re.fullmatch(rf".*{re.escape(named)}.*\n", done.err or done.out)
    assert named in shop.json(*args, status=2)["error"]["message"]


def test_the_project_as_an_argument(shop, home):
    outside = Sandbox(home)
    assert outside.json("dream", "shop")["project"] == outside.json("status", "shop")["project"] == "shop"


def test_an_internal_error_goes_to_a_log(shop):
    done = shop.spawn("status", prelude="import dreamcheck.changes.marker as m; m.read = None")
    assert (done.status, done.err.count("\n")) == (3, 1)
    assert "Traceback" in (shop.data / "error.log").read_text()


def test_output_in_a_narrow_encoding(shop):
    shop.fact("arrow", "a → b")
    narrow = {"PYTHONIOENCODING": "cp1252"}
    assert "a -> b" in shop.spawn("why", "arrow", env=narrow).out
    assert shop.spawn("why", "arrow", "--json", env=narrow).json["text"] == "a → b"


def test_settings(shop):
    shop.configure("[budget]\nindx = 1\nindex = 900\n")
    shop.write({".dreamcheck.toml": "[budget]\nclaude_md = 700\n[history]\nkeep_days = 1\n"})
    status = shop.json("status")
    assert status["budgets"] == {"index": 900, "project": 700, "user": 4000}
    assert "budget.indx; the nearest is budget.index" in status["notices"][0]
    assert "ignored history.keep_days" in status["notices"][1]


@pytest.mark.parametrize("text", ["[budget", "[budget]\nindex = 'many'", "[review]\nlimit = 0"])
def test_bad_settings_name_their_file(shop, text):
    shop.configure(text)
    assert shop.json("status", status=2)["error"]["message"].startswith(str(shop.data / "config.toml"))


def test_data_from_a_newer_release_is_left_alone(shop):
    shop.json("extract")
    fact = write(shop.memory / "new.md", "---\nmetadata:\n  dreamcheck_format: 2\n---\nText.\n")
    assert str(fact) in shop.json("check")["notices"][0]
    marker = write(shop.memory / ".consolidation-state.json", json.dumps({"dreamcheck_format": 2}))
    assert shop.json("dream", status=2)["error"]["kind"] == "newer_format"
    marker.unlink()
    with closing(sqlite3.connect(shop.data / "state.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert shop.json("dream", status=2)["error"]["kind"] == "newer_format"


def test_a_damaged_database_stops_work_and_not_looking(shop):
    write(shop.data / "state.db", b"not a database" * 100)
    assert "doctor --repair" in shop.json("dream", status=2)["error"]["message"]
    assert "going on without" in shop.json("check")["notices"][0]


@pytest.mark.parametrize(
    ("args", "env", "expected"),
    [
        (["--help"], {}, "Start here:"),
        (["--version"], {}, "dreamcheck "),
        (["--nope"], {}, "--nope"),
        (["stauts"], {}, "Did you mean 'status'?"),
        (["nope", "--json"], {}, '"usage"'),
        (
            [],
            {"_DREAMCHECK_COMPLETE": "zsh_complete", "COMP_WORDS": "dreamcheck rec", "COMP_CWORD": "1"},
            "Search facts",
        ),
    ],
)
def test_help_loads_nothing_heavy(shop, args, env, expected):
    done, modules = imported_modules(shop, *args, env=env)
    assert expected in done.out + done.err
    assert not modules & {"rich", "yaml", "tree_sitter", "sqlite3", "msgspec", "dreamcheck.api"}


@pytest.mark.parametrize("command", ["status", "check", "recall port", "why port", "log", "review list"])
def test_json_output_does_not_load_rich(shop, command):
    shop.fact("port", "The port is fixed.")
    done, modules = imported_modules(shop, *command.split(), "--json")
    assert done.status == 0
    assert "rich" not in modules


@pytest.mark.parametrize(("words", "expected"), [("review ac", "accept"), ("check --fi", "--fix"), ("--js", "--json")])
def test_shell_completion(shop, words, expected):
    env = {"COMP_WORDS": f"dreamcheck {words}", "COMP_CWORD": str(len(words.split()))}
    assert f"plain,{expected}\n" in shop.spawn(env=env | {"_DREAMCHECK_COMPLETE": "bash_complete"}).out


def test_each_summary_is_the_first_line_of_its_commands_help():
    summaries = {name: summary for section in SECTIONS.values() for name, (_, summary) in section.items()}
    assert summaries == {name: command.help.splitlines()[0] for name, command in main.commands.items()}


def test_every_command_takes_the_shared_options():
    lacking = [c.name for c in all_commands() if not {"json", "directory"} <= {param.name for param in c.params}]
    assert lacking == ["mcp", "hook"]  # A client starts these, with no options.


def test_every_command_and_option_has_help():
    for command in all_commands():
        assert command.help
        assert all(option.help for option in command.params if option.param_type_name == "option")


@pytest.mark.parametrize(
    "args",
    [
        ["why", "the dream begin step"],
        ["why", "use --json here"],
        ["why", "--", "--json"],
        ["why", "dream", "begin"],
        ["why", "a --format json b"],
        ["remember", "use --json here", "--cite", "Makefile"],
        ["remember", " ", "--description", "--json"],
        ["check", "--since", "--format=json"],
        ["check", "--format", "json", "--format", "text", "missing.md"],
        ["nope", "--", "--json"],
    ],
    ids=" ".join,
)
def test_an_argument_that_mentions_json_gets_a_text_error(shop, args):
    done = shop.run(*args)
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith("dreamcheck: ")


@pytest.mark.parametrize(
    "line",
    [
        "--json why missing",
        "--nope status --json",
        "status --nope --json",
        "status --json -C",
        "check --fix=yes --json",
        "check --format json missing.md",
        "check --nope --format=json",
        "review nope --json",
        "review list --limit many --json",
        "mcp --json",
        "dream begin --nope",
        "dream next",
        "dream around",
        "dream --yes begin",
        "dream -C missing begin",
        "dream src submit missing.json",
    ],
)
def test_a_request_for_json_gets_a_json_error(shop, line):
    done = shop.run(*line.split())
    assert (done.status, done.err) == (2, "")
    assert done.json["error"]["message"]


def test_a_command_that_cannot_be_imported_is_an_internal_error(shop):
    done = shop.spawn("status", "--json", prelude="import sys; sys.modules['dreamcheck.api.status'] = None")
    assert (done.status, done.json["error"]["kind"]) == (3, "internal")


def test_links_in_the_docs_lead_somewhere():
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )


def test_the_manual_gives_each_option_its_whole_help():
    manual = (DOCS / "commands.md").read_text("utf-8")
    for command in all_commands():
        own = (p for p in command.params if p.name not in ("json", "directory", "version"))
        assert [p.help for p in own if isinstance(p, click.Option) and p.help not in manual] == []


@pytest.mark.parametrize(
    ("word", "meant"),
    [("prune", "fix"), ("prun", "fix"), ("Clean", "fix"), ("repair", "fix"), ("verify", "check"), ("ls", "list")],
)
def test_another_word_for_a_command_leads_to_it(shop, word, meant):
    assert f"Did you mean '{meant}'?" in shop.run(word).err


@pytest.mark.parametrize("line", ["purg", "pure", "merge", "forge", "uninstal", "g", "remote", "review rejcet"])
def test_no_mistyped_command_leads_to_one_that_removes(shop, line):
    done = shop.run(*line.split())
    assert done.status == 2
    assert not re.search(r"'(purge|forget|uninstall|gc|demote|reject)'", done.err)


def test_help_leads_with_six_commands(shop):
    first = shop.run("--help").out.partition("Start here:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^  (\w+)", first, re.M) == ["status", "check", "fix", "dream", "review", "undo"]
