import json
import re
import tomllib
from pathlib import Path

import pytest
from support.sandbox import made_up_password, write

import dreamcheck
from dreamcheck.admin.client_config import CLAUDE_EVENTS

ROOT = Path(__file__).parents[2]
THEIRS = {
    ".claude/settings.json": '{\r\n\t"model":"x", "hooks": {"SessionStart": [{"hooks": []}], "Stop": []}\r\n}',
    ".claude/.claude.json": '{"mcpServers":{},"n":1.10}',
    ".codex/config.toml": '# mine\nmodel = "x"',
    ".gemini/settings.json": "{}\n",
}


def contents(home):
    return {p: p.read_bytes() for p in home.glob(".[cg]*/**/*") if p.is_file()}


def checks(box, status=0):
    return {check["name"]: check for check in box.json("doctor", status=status)["checks"]}


def test_uninstall_takes_back_every_byte(shop, home):
    for name, text in THEIRS.items():
        write(home / name, text)
    (home / ".cursor").mkdir()
    before = contents(home)
    assert "+ the SessionStart hook" in shop.run("install", "--dry-run").out
    assert contents(home) == before
    assert {item["client"] for item in shop.json("install")["changes"]} == {"claude", "codex", "gemini", "cursor"}
    assert shop.json("install")["changes"] == []
    hooks = json.loads((home / ".claude/settings.json").read_text())["hooks"]
    assert (hooks.keys(), len(hooks["SessionStart"])) == ({*CLAUDE_EVENTS, "Stop"}, 2)
    assert tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["dreamcheck"]["args"][-1] == "mcp"
    assert checks(shop)["cursor"]["state"] == "ok"
    shop.json("uninstall")
    assert contents(home) == before


def test_uninstall_after_the_client_rewrote_its_settings(shop):
    shop.json("install", "claude")
    path = shop.config / "settings.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["SessionEnd"].append({"hooks": ["theirs"]})
    path.write_text(json.dumps(settings | {"model": "x"}, indent=2))
    shop.json("uninstall", "claude")
    assert json.loads(path.read_text()) == {"hooks": {"SessionEnd": [{"hooks": ["theirs"]}]}, "model": "x"}


@pytest.mark.parametrize("text", ["{ // a comment\n}", '{"hooks": []}', '{"mcpServers": {"dreamcheck": {}}}', "[]"])
def test_settings_that_cannot_be_added_to_are_left_alone(shop, home, text):
    path = write(home / ".gemini/settings.json", text)
    assert shop.json("install", "gemini", status=2)["error"]["message"].startswith(str(path))
    assert path.read_text() == text


def test_the_plugin_is_not_installed_twice(shop):
    write(shop.config / "settings.json", '{"enabledPlugins": {"dreamcheck@dreamcheck": true}}')
    assert shop.json("install", "claude")["changes"] == []
    assert checks(shop)["hooks"]["state"] == "ok"


def test_the_link_on_the_path(shop, home):
    assert "not on your PATH" in shop.json("install", "path")["notices"][0]
    assert (home / ".local/bin/dreamcheck").resolve() == (ROOT / "bin/dreamcheck").resolve()
    shop.json("uninstall")
    assert list((home / ".local/bin").iterdir()) == []


def test_the_doctor(shop, home, monkeypatch):
    write(home / "tools/claude", "").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home / 'tools'}:/usr/bin:/bin")
    found = checks(shop)
    assert str(shop.memory) in found["store"]["detail"]
    assert "spends your Claude quota" in found["back end"]["remedy"]
    shop.json("install", "cursor")
    (home / ".cursor/mcp.json").write_text("{}")
    shop.configure('[backend]\nname = "anthropic"')
    found = checks(shop, status=1)
    assert (found["cursor"]["detail"], found["back end"]["detail"]) == (
        "missing: the MCP server",
        "anthropic needs the variable ANTHROPIC_API_KEY",
    )
    shop.configure("[backend")
    assert "config.toml" in checks(shop, status=1)["settings"]["detail"]


def test_config_keeps_the_users_file(shop):
    shop.configure("# mine\n[budget]\nindex = 900\n")
    assert shop.run("dream", "begin").json["narrate"] is True
    assert shop.run("config", "dream.narrate", "false").out == "dream.narrate = false\n"
    assert shop.run("dream", "begin").json["narrate"] is False
    assert (shop.data / "config.toml").read_text().startswith("# mine\n[budget]\nindex = 900\n")
    for args, cause in (
        (["budget.indx"], "nearest is budget.index"),
        (["backend.name", "gpt"], "cannot be gpt"),
        (["budget.index", "x"], "cannot be x"),
    ):
        assert cause in shop.json("config", *args, status=2)["error"]["message"]


def test_the_plugins_files_agree_with_the_package():
    assert json.loads((ROOT / ".claude-plugin/plugin.json").read_text())["version"] == dreamcheck.__version__
    hooks = json.loads((ROOT / "hooks/hooks.json").read_text())["hooks"]
    assert {event: groups[0].get("matcher") for event, groups in hooks.items()} == CLAUDE_EVENTS
    assert (ROOT / "skills/dream/SKILL.md").stat().st_size < 8000


def test_no_skill_approves_a_command_that_changes_a_note():
    approved = {
        rule
        for skill in ROOT.glob("skills/*/SKILL.md")
        for rule in re.findall(r"Bash\(dreamcheck (.*?)\)", skill.read_text())
    }
    with_any_arguments = {rule.removesuffix(" *") for rule in approved if "*" in rule}
    assert with_any_arguments == {"dream submit", "review list", "review show", "why", "log", "recall"}
    assert approved - {f"{rule} *" for rule in with_any_arguments} == {
        "dream begin",
        "dream finish",
        "review list",
        "status",
        "check",
        "log",
        "doctor",
        "distill",
        "network",
        "tokens",
        "vault insights",
        "vault projects list",
    }


@pytest.mark.parametrize("text", ["mcp_servers = {}\n", '[mcp_servers."dreamcheck"]\ncommand = "x"\n', "[model\n"])
def test_codex_is_never_left_with_a_config_that_it_cannot_read(shop, home, text):
    path = write(home / ".codex/config.toml", text)
    assert shop.json("install", "codex", status=2)["error"]["message"].startswith(str(path))
    assert path.read_text() == text


def test_codex_keeps_its_line_ends_and_later_tables(shop, home):
    path = write(home / ".codex/config.toml", "")
    path.write_bytes(b"# mine\r\na = 1")
    shop.json("install", "codex")
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    path.write_bytes(path.read_bytes() + b"[later]\r\nb = 2\r\n")
    shop.json("uninstall")
    assert tomllib.loads(path.read_text()) == {"a": 1, "later": {"b": 2}}


def test_what_the_user_added_to_is_not_missing_doubled_or_cut_apart(shop, home):
    for client in ("claude", "codex", "cursor"):
        shop.json("install", client)
    edits = {
        ".codex/config.toml": lambda text: f"{text}startup_timeout_sec = 30\n",
        ".cursor/mcp.json": lambda text: text.replace('"args"', '"env": {}, "args"'),
        ".claude/settings.json": lambda text: text.replace('"type"', '"timeout": 5, "type"'),
        ".claude/skills/dreamcheck-dream/SKILL.md": lambda text: f"{text}Mine.\n",
    }
    edited = {name: edit((home / name).read_text()) for name, edit in edits.items()}
    for name, text in edited.items():
        write(home / name, text)
    assert checks(shop)["cursor"]["state"] == "ok"
    assert shop.json("install")["changes"] == []
    assert "left as it is" in shop.json("uninstall")["notices"][0]
    assert {name: (home / name).read_text() for name in edits} == edited


def test_install_replaces_what_an_earlier_version_registered(shop, home, monkeypatch):
    for name, text in THEIRS.items():
        write(home / name, text)
    before = contents(home)
    with monkeypatch.context() as earlier:
        skill = write(home / "old/dream/SKILL.md", "name: dream\nOld.\n")
        earlier.setattr("dreamcheck.admin.client_config._skills", lambda: [skill])
        shop.json("install")
    assert "another version" in checks(shop, status=1)["claude"]["detail"]
    with monkeypatch.context() as moved:
        moved.setattr("sys.executable", "/gone/python")
        shop.json("install")
    shop.json("install")
    assert not any(b"/gone/" in data or b"Old." in data for data in contents(home).values())
    assert checks(shop)["claude"]["state"] == "ok"
    assert len(shop.json("uninstall")["notices"]) == 1
    assert contents(home) == before


def test_one_clients_broken_file_does_not_hold_up_the_others(shop, home):
    write(home / ".gemini/settings.json", "{,")
    (home / ".cursor").mkdir()
    (home / ".codex").mkdir()
    assert "skipped gemini" in shop.json("install")["notices"][0]
    path = home / ".cursor/mcp.json"
    assert path.stat().st_mode & 0o077 == 0
    good = path.read_text()
    path.write_text("{,")
    assert checks(shop, status=1)["cursor"]["state"] == "problem"
    shop.json("uninstall", status=2)
    assert not (home / ".codex/config.toml").exists()
    path.write_text(good)
    assert [item["client"] for item in shop.json("uninstall")["changes"]] == ["cursor"]
    assert not path.exists()


def test_a_link_that_another_installer_has_taken_over_stays(shop, home):
    shop.json("install", "path")
    link = home / ".local/bin/dreamcheck"
    link.unlink()
    link.symlink_to(home / "pipx/bin/dreamcheck")
    shop.json("uninstall")
    assert link.is_symlink()


def test_install_says_when_the_skills_would_not_find_the_command(shop, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert "install path" in shop.json("install", "claude")["notices"][0]


def test_the_doctor_sees_a_plugin_that_is_set_for_one_project(shop):
    shop.write({".claude/settings.json": '{"enabledPlugins": {"dreamcheck@dreamcheck": true}}'})
    assert checks(shop)["hooks"]["state"] == "ok"
    shop.write({".claude/settings.local.json": '{"enabledPlugins": {"dreamcheck@dreamcheck": false}}'})
    assert checks(shop)["hooks"]["state"] == "note"


def test_config_mends_a_bad_value_and_keeps_the_files_form(shop):
    path = write(shop.data / "config.toml", "")
    path.write_bytes(b"\xef\xbb\xbf[budget]\r\nindex = -1\r\n")
    path.chmod(0o640)
    shop.json("config", "budget.index", "5")
    shop.json("config", "budget.claude_md", "6")
    assert path.read_bytes() == b"\xef\xbb\xbf[budget]\r\nindex = 5\r\nclaude_md = 6\r\n"
    assert path.stat().st_mode & 0o777 == 0o640
    assert "true or false" in shop.json("config", "dream.narrate", "off", status=2)["error"]["message"]
    for text in ("[budget", "budget = 1"):
        path.write_text(text)
        assert "config.toml" in shop.json("config", "budget.index", "5", status=2)["error"]["message"]


def test_config_and_the_doctor_show_no_secret(shop):
    password = made_up_password()
    key = f"sk-{'aB3' * 10}"
    assert key not in str(shop.json("config", "backend.api_key_env", key, status=2))
    for backend in (f'base_url = "http://me:{password}@127.0.0.1/v1"', f'api_key_env = "{key}"'):
        shop.configure(f'[backend]\nname = "openai"\nmodel = "m"\n{backend}')
        shown = shop.run("config").out + shop.run("doctor", "--json").out
        assert password not in shown
        assert key not in shown


def test_changing_the_back_end_points_out_what_is_left_of_the_old_one(shop):
    shop.configure('[backend]\nname = "openai"\nmodel = "local"')
    assert "backend.model is still local" in shop.json("config", "backend.name", "claude")["notices"][0]
