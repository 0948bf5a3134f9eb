import json
import re
import tomllib
from pathlib import Path

import pytest
from sandbox import write

import dreamcheck
from dreamcheck.agents.registration import CLAUDE_EVENTS

ROOT = Path(__file__).parent.parent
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
    assert with_any_arguments == {"dream submit", "review list", "review show", "why", "log"}
    assert approved - {f"{rule} *" for rule in with_any_arguments} == {
        "dream begin",
        "dream finish",
        "review list",
        "status",
        "check",
        "log",
        "doctor",
    }
