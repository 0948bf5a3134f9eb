"""Which notes a plain `check` reads, and which of their claims it holds against the repo."""

import json
import os
from pathlib import Path

import pytest
from support.sandbox import write

CITES = "Release with `scripts/ship.sh`.\n"


@pytest.fixture
def shipped(shop):
    shop.commit("Script", {"scripts/ship.sh": "echo ship\n", "scripts/other.sh": "echo other\n"}, days_ago=20)
    return shop


def drop_script(box):
    box.commit("Drop the script", {"scripts/ship.sh": None})


def files(box, *args):
    return sorted(os.path.relpath(finding["file"], box.root).replace(os.sep, "/") for finding in box.findings(*args))


def test_every_note_that_a_client_loads_is_read(shipped):
    loaded = """.claude/skills/x/SKILL.md .claude/skills/x/references/steps.md .claude/commands/ops/ship.md
        .claude/agents/releaser.md .claude/memory/MEMORY.md .claude/memory/release.md memory-bank/techContext.md
        web/.claude/skills/y/SKILL.md web/memory-bank/progress.md .agents/skills/z/SKILL.md .cursor/commands/ship.md
        .github/prompts/ship.prompt.md .github/agents/ship.agent.md .windsurf/rules/ship.md .clinerules
        .windsurf/workflows/ship.md .kiro/steering/tech.md .roo/rules-code/ship.md .opencode/command/ship.md""".split()
    others = """docs/skills/x.md .claude/plans/old.md .github/workflows/README.md memory-bank/archive/task.md
        templates/app/.claude/commands/ship.md .claude/skills/x/node_modules/lib/README.md""".split()
    shipped.commit("Notes", dict.fromkeys([*loaded, *others], CITES), days_ago=10)
    drop_script(shipped)
    assert files(shipped) == sorted(loaded)
    assert shipped.json("status")["always_loaded"] == []


def test_ignored_and_linked_notes_are_read_once(shipped, home):
    shipped.commit("Skill", {".gitignore": ".claude\n", "kit/x/SKILL.md": CITES}, days_ago=10)
    shipped.write({".claude/commands/ship.md": CITES, ".claude/memory/MEMORY.md": CITES})
    write(home / "everywhere/SKILL.md", CITES)
    links = {".claude/skills/x": "../../kit/x", ".agents/skills/x": "../../kit/x", shipped.memory: ".claude/memory"}
    for link, target in {**links, ".claude/skills/mine": home / "everywhere"}.items():
        link = shipped.root / link
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(shipped.root / target if link == shipped.memory else target)
    drop_script(shipped)
    assert sorted(Path(file).name for file in files(shipped)) == ["MEMORY.md", "SKILL.md", "ship.md"]


def test_a_skills_table_of_keywords_names_no_dependency(shop):
    skill = "| Topic | Queries |\n|-|-|\n| Web | react, tailwind |\n\nStyle it with `tailwind`.\n"
    manifest = '{"dependencies": {"tailwind": "4.0.0"}}'
    shop.commit("Skill", {".claude/skills/x/SKILL.md": skill, "package.json": manifest}, days_ago=20)
    shop.commit("Drop it", {"package.json": "{}"}, days_ago=10)
    assert [finding["line"] for finding in shop.findings()] == [5]


def test_a_skills_paths_may_start_from_its_own_folder(shipped):
    skill = {"SKILL.md": CITES, "references/steps.md": CITES + "Or `scripts/pack.sh`.\n"}
    skill |= {"scripts/ship.sh": "echo mine\n", "scripts/pack.sh": "echo pack\n"}
    shipped.commit("Skill", {f".claude/skills/x/{name}": text for name, text in skill.items()}, days_ago=10)
    shipped.commit("Drop", {"scripts/ship.sh": None, ".claude/skills/x/scripts/pack.sh": None})
    assert shipped.flagged() == [("stale_path", "scripts/pack.sh")]


def test_a_procedure_for_any_project_gives_no_false_alarm(shop):
    shop.commit("Old", {"tools/a.py": "class Widget: ...\n", ".planning/next.md": "Next.\n"}, days_ago=30)
    licensed = "---\nname: ui\nlicense: MIT\n---\nWrap each `Widget`.\n"
    shop.commit("Copy", {".claude/skills/ui/SKILL.md": licensed}, days_ago=25)
    shop.commit("Drop", {"tools/a.py": None}, days_ago=20)
    generic = "---\nargument-hint: [a] [b]\npaths: '**/*.vue'\n---\nRun `make bundle`. Helpers are in `tools/`.\n"
    generic += "Read `.planning/next.md` and [the brief](src/brief.md).\n"
    shop.commit("Copy", {".claude/commands/a.md": generic, ".cursor/commands/a.md": generic}, days_ago=15)
    shop.commit("Done", {".planning/next.md": None})
    assert shop.findings() == []


def test_a_procedure_that_was_true_here_is_reported(shop):
    shop.commit("Start", {"Makefile": "ship:\n\ttrue\n", ".claude/commands/a.md": "Run `make ship`.\n"}, days_ago=9)
    shop.commit("Drop", {"Makefile": "test:\n\ttrue\n"})
    assert shop.flagged() == [("stale_command", "make ship")]


def test_a_note_over_the_size_limit_is_named(shop):
    shop.configure("[limits]\nnote_bytes = 2000\n")
    shop.write({".claude/skills/x/SKILL.md": "Words. " * 400})
    assert any("SKILL.md" in notice and "note_bytes" in notice for notice in shop.json("check")["notices"])


def test_other_clients_memory_is_read_where_it_is_about_this_repo(shipped, home):
    elsewhere = write(home / "elsewhere/README.md", "").parent
    scopes = [f"cwd={elsewhere}", f"cwd={shipped.root}, /gone/tree", f"cwd={shipped.root} and cwd={elsewhere}", ""]
    groups = [f"# Task Group: x\napplies_to: {scope}; reuse_rule=any\n## Knowledge\n- {CITES}" for scope in scopes]
    codex = write(home / ".codex/memories/MEMORY.md", "".join(groups))
    write(home / ".gemini/projects.json", json.dumps({"projects": {str(shipped.root): "a", str(elsewhere): "b"}}))
    gemini, _ = (write(home / f".gemini/tmp/{id}/memory/MEMORY.md", f"- [More](more.md)\n- {CITES}") for id in "ab")
    write(gemini.with_name("more.md"), "Be kind.\n")
    drop_script(shipped)
    assert {(f["file"], f["line"]) for f in shipped.findings()} == {(str(codex), 8), (str(gemini), 2)}
    assert shipped.findings("--repo-only") == []
    assert all("writes this memory itself" in finding["message"] for finding in shipped.findings())
    assert shipped.json("check", "--fix", status=1)["queued"] == 0
