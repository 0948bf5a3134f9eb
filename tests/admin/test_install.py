"""`install` and `uninstall`, and the plugin's own files."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from support.doctor import checks
from support.platforms import posix_only
from support.sandbox import write

import dreamcheck
from dreamcheck.clients import registry
from dreamcheck.clients.claude import HOOK_EVENTS

ROOT = Path(__file__).parents[2]
THEIRS = {
    ".claude/settings.json": '{\r\n\t"model":"x", "hooks": {"SessionStart": [{"hooks": []}], "Stop": []}\r\n}',
    ".claude/.claude.json": '{"mcpServers":{},"n":1.10}',
    ".codex/config.toml": '# mine\nmodel = "x"',
    ".gemini/settings.json": '// mine\n{ /* "hooks": { */ "url": "http://a" // }\n}\n',
    ".cursor/hooks.json": '{"version": 1, "hooks": {"stop": []}}',
    ".copilot/config.json": "{}",
    ".config/opencode/opencode.jsonc": "{}",
}


def contents(home):
    return {p: p.read_bytes() for p in home.glob(".[cg]*/**/*") if p.is_file()}


def test_uninstall_takes_back_every_byte(shop, home):
    for name, text in THEIRS.items():
        write(home / name, text)
    before = contents(home)
    assert "+ the SessionStart hook" in shop.run("install", "--dry-run").out
    assert contents(home) == before
    clients = {item["client"] for item in shop.json("install")["changes"]}
    assert clients == {"claude", "codex", "gemini", "cursor", "copilot", "opencode"}
    assert shop.json("install")["changes"] == []
    hooks = json.loads((home / ".claude/settings.json").read_text())["hooks"]
    assert (hooks.keys(), len(hooks["SessionStart"])) == ({*HOOK_EVENTS, "Stop"}, 2)
    assert tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["dreamcheck"]["args"][-1] == "mcp"
    assert {check["state"] for name, check in checks(shop).items() if name in clients} == {"ok"}
    skill = (home / ".copilot/skills/dreamcheck-dream/SKILL.md").read_text()
    assert ("allowed-tools" in skill, "`dream_submit`" in skill) == (False, True)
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


def test_comments_stay_when_uninstall_cuts_reformatted_settings(shop, home):
    shop.json("install", "gemini")
    path = home / ".gemini/settings.json"
    ours = json.dumps(json.loads(path.read_text()), indent=2)[1:-2].replace('"hooks": {', '// why\n"hooks": {')
    path.write_text(f'{{\n  "a": 1, // first{ours} /* , */,\n  "z": 2 // last\n}}\n')
    shop.json("uninstall")
    assert path.read_text().split() == '{ "a": 1, // first // why /* , */ "z": 2 // last }'.split()


def test_a_version_stays_with_the_hooks_that_the_user_added(shop, home):
    shop.json("install", "cursor")
    path = home / ".cursor/hooks.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["stop"] = [{"command": "mine"}]
    path.write_text(json.dumps(settings))
    shop.json("uninstall")
    assert json.loads(path.read_text()) == {"version": 1, "hooks": {"stop": [{"command": "mine"}]}}


def test_the_server_that_cursor_starts_in_the_home_folder_finds_the_project(shop, home):
    shop.fact("port", "The port is 8080.")
    shop.json("install", "cursor")
    text = (home / ".cursor/mcp.json").read_text().replace("${workspaceFolder}", shop.root.as_posix())
    server = json.loads(text)["mcpServers"]["dreamcheck"]
    call = {"id": 1, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "port"}}}
    command, env = [server["command"], *server["args"]], os.environ | server["env"]
    done = subprocess.run(
        command, input=json.dumps(call), cwd=home, env=env, capture_output=True, text=True, check=True
    )
    assert "The port is 8080." in done.stdout


def test_hooks_on_windows_need_no_posix_shell(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    python = "C:\\O'Hara’s $x\\python.exe"
    hooks = {
        name: next(entry.value for entry in registry.installable()[name].config_entries([python]) if entry.is_item)
        for name in ("claude", "gemini", "copilot")
    }
    assert hooks["claude"]["hooks"] == [{"type": "command", "command": python, "args": ["hook"]}]
    start = "& 'C:\\O''Hara’’s $x\\python.exe' 'hook' '--client'"
    assert hooks["gemini"]["hooks"][0]["command"] == f"{start} 'gemini'"
    assert hooks["copilot"]["powershell"] == f"{start} 'copilot'"


def test_a_plain_hook_command_suits_both_shells_that_codex_may_use_on_windows(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    entries = registry.installable()["codex"].config_entries(["C:\\py-3.11\\python.exe", "-P"])
    commands = {entry.value["hooks"][0]["command"] for entry in entries if entry.is_item}
    assert commands == {"C:\\py-3.11\\python.exe -P hook --client codex"}


@pytest.mark.parametrize("text", ["{ # a comment\n}", '{"hooks": []}', '{"mcpServers": {"dreamcheck": {}}}', "[]"])
def test_settings_that_cannot_be_added_to_are_left_alone(shop, home, text):
    path = write(home / ".gemini/settings.json", text)
    assert shop.json("install", "gemini", status=2)["error"]["message"].startswith(str(path))
    assert path.read_text() == text


def test_the_plugin_is_not_installed_twice(shop):
    write(shop.config / "settings.json", '{"enabledPlugins": {"dreamcheck@dreamcheck": true}}')
    assert shop.json("install", "claude")["changes"] == []
    assert checks(shop)["hooks"]["state"] == "ok"


@posix_only("symbolic links")
def test_the_link_on_the_path(shop, home):
    assert "not on your PATH" in shop.json("install", "path")["notices"][0]
    assert (home / ".local/bin/dreamcheck").resolve() == (ROOT / "bin/dreamcheck").resolve()
    shop.json("uninstall")
    assert list((home / ".local/bin").iterdir()) == []


def test_the_plugins_files_agree_with_the_package():
    assert json.loads((ROOT / ".claude-plugin/plugin.json").read_text())["version"] == dreamcheck.__version__
    hooks = json.loads((ROOT / "hooks/hooks.json").read_text())["hooks"]
    assert {event: groups[0].get("matcher") for event, groups in hooks.items()} == HOOK_EVENTS
    assert {groups[0]["hooks"][0]["shell"] for groups in hooks.values()} == {"bash"}  # PowerShell cannot run them.
    assert (ROOT / "skills/dream/SKILL.md").stat().st_size < 8000


def test_no_skill_approves_a_command_that_changes_a_note():
    approved = {
        rule
        for skill in ROOT.glob("skills/*/SKILL.md")
        for rule in re.findall(r"Bash\(dreamcheck (.*?)\)", skill.read_text())
    }
    with_any_arguments = {rule.removesuffix(" *") for rule in approved if "*" in rule}
    assert with_any_arguments == {
        "dream begin --check",
        "dream around",
        "dream submit",
        "review list",
        "review show",
        "why",
        "log",
        "recall",
    }
    assert approved - {f"{rule} *" for rule in with_any_arguments} == {
        "dream begin",
        "dream begin --terse",
        "dream next",
        "dream begin --check",
        "dream finish",
        "review list",
        "status",
        "status --verbose",
        "list",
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


def test_a_hook_whose_timeout_was_changed_is_not_added_again(shop, home):
    shop.json("install", "gemini")
    settings = home / ".gemini/settings.json"
    write(settings, re.sub(r'"timeout": \d+', '"timeout": 99999', settings.read_text()))
    assert "99999" in settings.read_text()
    assert shop.json("install", "gemini")["changes"] == []


def test_what_the_user_added_to_is_not_missing_doubled_or_cut_apart(shop, home):
    for client in ("claude", "codex", "cursor"):
        shop.json("install", client)
    edits = {
        ".codex/config.toml": lambda text: f"{text}startup_timeout_sec = 30\n",
        ".cursor/mcp.json": lambda text: text.replace('"args"', '"cwd": "/", "args"'),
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
        earlier.setattr("dreamcheck.clients.entries._bundled_skills", lambda: [skill])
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


@posix_only("file modes")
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


@posix_only("symbolic links")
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


@pytest.mark.parametrize("what", ["a link", "any other words"])
def test_a_link_is_removed_whatever_its_receipt_calls_it(shop, home, what):
    link = home / "dreamcheck-link"
    link.symlink_to(ROOT / "bin/dreamcheck")
    entry = {"file": str(link), "what": what, "text": str(link.readlink()), "made_file": True}
    write(shop.data / "installed.json", json.dumps({"dreamcheck_format": 1, "clients": {"path": [entry]}}))
    shop.json("uninstall")
    assert not link.is_symlink()


def test_settings_that_are_too_large_blame_no_setting_of_ours(shop, home):
    write(home / ".gemini/settings.json", "")
    os.truncate(home / ".gemini/settings.json", 2**30)
    error = shop.run("install", "gemini").err
    assert ("over the limit" in error, "limits.note_bytes" in error) == (True, False)


def test_settings_that_nest_too_deep_are_left_alone(shop, home):
    path = write(home / ".cursor/mcp.json", '{"a":' * 5000 + "1" + "}" * 5000)
    assert shop.json("install", "cursor", status=2)["error"]["message"].startswith(f"{path}: is not valid JSON")


def test_a_built_wheel_finds_its_skills_and_its_script(shop, home):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home], cwd=ROOT, check=True)
    [wheel] = home.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(home / "lib/python/site-packages")

    def planned(client):
        env = {"PYTHONPATH": str(home / "lib/python/site-packages")}
        return shop.spawn("install", client, "--dry-run", "--json", env=env).json["changes"]

    skills = {f"the {path.parent.name} skill" for path in ROOT.glob("skills/*/SKILL.md")}
    assert skills
    assert skills < {change["what"] for change in planned("claude")}
    assert "a plugin with the hooks and the MCP server" in {change["what"] for change in planned("opencode")}
    if os.name != "nt":  # There it copies the program that pip builds, which an unpacked wheel lacks.
        assert planned("path")[0]["text"] == str(Path(sys.executable).with_name("dreamcheck"))
