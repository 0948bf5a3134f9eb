"""What is learned from the other clients' sessions, and what each of them loads."""

import json
from pathlib import Path

from support.sandbox import SAMPLES, write


def signals(box):
    return sorted(signal["text"] for signal in box.json("extract")["signals"] if signal["source"] != "commit")


def loaded(box, name):
    client = next(client for client in box.json("status")["other_clients"] if client["name"] == name)
    return [(Path(f["path"]).relative_to(box.root.parent).as_posix(), f["tokens"]) for f in client["always_loaded"]]


def test_codex_sessions_of_this_project_are_signals(shop, home):
    [sample] = (SAMPLES / "codex").iterdir()
    day = home / ".codex/sessions/2026/12/25"
    write(day / "rollout-other.jsonl", sample.read_text().replace("Run the tests.", "Another project."))
    write(day / sample.name, sample.read_text().replace("/home/dev/shop", (shop.root / "src").as_posix()))
    assert signals(shop) == [
        "No, never use make test here.",
        "Run the tests.",
        "`make test` failed: make: *** No rule to make target 'test'. Stop.\nThen `make check` worked.",
    ]
    assert [(p["name"], p["safe"]) for p in shop.json("dream")["proposed"]] == [("never-use-make-test", False)]


def test_gemini_sessions_without_what_was_injected(shop, home):
    [sample] = (SAMPLES / "gemini").iterdir()
    write(home / ".gemini/projects.json", json.dumps({"projects": {str(shop.root): "shop"}}))
    result = [{"functionResponse": {"response": {"output": "Output: no such board\nExit Code: 2"}}}]
    call = {
        "id": "c",
        "name": "run_shell_command",
        "args": {"command": "make fw"},
        "status": "success",
        "result": result,
    }
    failed = json.dumps(
        {"id": "x", "timestamp": "2026-12-25T09:00:00Z", "type": "gemini", "content": "", "toolCalls": [call]}
    )
    write(home / ".gemini/tmp/shop/chats" / sample.name, f"{sample.read_text()}{failed}\n{failed}\n")
    assert signals(shop) == ["Read it.", "`make fw` failed: Output: no such board"]


def test_what_codex_loads_and_where_it_cuts(shop, home):
    write(home / ".codex/AGENTS.md", "x" * 40)
    shop.write({"AGENTS.md": "ignored", "AGENTS.override.md": "x" * 40_000, "src/AGENTS.md": "x"})
    assert loaded(shop, "codex") == [(".codex/AGENTS.md", 10), ("shop/AGENTS.override.md", 8192)]
    assert "Codex cuts" in shop.json("status")["notices"][0]


def test_what_gemini_loads(shop, home):
    write(home / ".gemini/projects.json", json.dumps({"projects": {str(shop.root): "shop"}}))
    write(home / ".gemini/tmp/shop/memory/MEMORY.md", "x")
    shop.write({"GEMINI.md": "@./a.md", "a.md": "@./GEMINI.md", "AGENTS.md": "x"})
    assert [path for path, _ in loaded(shop, "gemini")] == [
        "shop/GEMINI.md",
        ".gemini/tmp/shop/memory/MEMORY.md",
        "shop/a.md",
    ]
    write(home / ".gemini/settings.json", '{"context": { // Ours.\n"fileName": "AGENTS.md"}}')
    assert loaded(shop, "gemini")[0][0] == "shop/AGENTS.md"
    assert "GEMINI" in shop.run("status", "--verbose").out


def test_what_copilot_loads(shop, home):
    write(home / ".copilot/copilot-instructions.md", "x")
    rules = {"all": '---\napplyTo: "**"\n---\nx', "some": '---\napplyTo: "*.py"\n---\nx'}
    shop.write({f".github/instructions/{name}.instructions.md": text for name, text in rules.items()})
    shop.write({"AGENTS.md": "x", "CLAUDE.md": "x", ".cursorrules": "x"})
    assert [path for path, _ in loaded(shop, "copilot")] == [
        *(".copilot/copilot-instructions.md", "shop/AGENTS.md", "shop/CLAUDE.md"),
        "shop/.github/instructions/all.instructions.md",
    ]


def test_what_opencode_loads(shop, home):
    write(home / ".config/opencode/AGENTS.md", "x")
    shop.write({"CLAUDE.md": "x", "docs/style.md": "x"})
    assert [path for path, _ in loaded(shop, "opencode")] == [".config/opencode/AGENTS.md", "shop/CLAUDE.md"]
    shop.write({"AGENTS.md": "x", "opencode.jsonc": '{"instructions": ["docs/*.md",]} // Ours.'})
    assert [path for path, _ in loaded(shop, "opencode")][1:] == ["shop/AGENTS.md", "shop/docs/style.md"]


def test_what_cursor_loads(shop, home):
    (home / ".cursor").mkdir()
    shop.write(
        {".cursor/rules/a.mdc": "---\nalwaysApply: true\n---\nx", ".cursor/rules/b.mdc": "---\nglobs: a\n---\nx"}
    )
    assert [path for path, _ in loaded(shop, "cursor")] == ["shop/.cursor/rules/a.mdc"]
