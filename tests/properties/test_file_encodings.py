"""Notes, settings and transcripts as people and their editors save them."""

import json
import re

import pytest
from support.dreams import statement_ids
from support.effort import EFFORT
from support.hooks import fire, settle, warm
from support.sandbox import snapshot, write
from support.saved_forms import CLIENT_SETTINGS, FORMS, SENTENCES
from support.vault import VaultBox

from dreamcheck import clock


@pytest.mark.parametrize("form", FORMS)
def test_a_store_and_its_settings(shop, form):
    fact = "---\nname: café\nmetadata:\n  type: project\n---\n\nThe café starts in `src/app.py`.\n"
    path = write(shop.memory / "a.md", FORMS[form](fact))
    write(shop.index, FORMS[form]("# Index\n\n- [Café](a.md) - the café\n"))
    write(shop.data / "config.toml", FORMS[form]('[history]\nskip = ["~/café"]\n'))
    write(shop.memory / ".consolidation-state.json", FORMS[form]('{\n"by": "café", "timestamp": "2025-03-02"\n}\n'))
    shop.move("src/app.py", "src/main.py")
    assert shop.flagged() == [("stale_path", "src/app.py")]
    assert "~/café" in shop.run("config", "history.skip").out
    assert shop.json("status")["marker"]["timestamp"] == "2025-03-02"
    shop.json("check", "--fix", "--yes")
    assert path.read_bytes() == FORMS[form](fact.replace("app.py", "main.py"))


# The forms that differ most from the plain one. A harder search takes them all.
UNUSUAL = list(FORMS) if EFFORT > 1 else ["bom", "latin-1", "cr", "utf-32 crlf"]
CODE = {
    "cart.py": "MAX_ITEMS = 8\n# Für das Café\n\ndef add_item(item):\n    return item\n\ndef keep_item():\n    pass\n",
    "Makefile": "seed:\n\techo café\n\nlint:\n\techo ok\n",
    "package.json": '{\n"scripts": {"watch": "café", "build": "x"}\n}\n',
    "requirements.txt": "quillo==1.0\n# Für das Café\nother==2.0\n",
    "docs/guide.md": "# Setup\n\nFür das Café.\n\n# Usage\n",
}
CHANGES = {"= 8": "= 16", "add_": "put_", "seed": "fill", "watch": "serve", "quillo": "inkpot", "Setup": "Start"}
# Each note has a claim that those changes make false, and one that stays true.
NOTES = {
    "CLAUDE.md": "`MAX_ITEMS` is 8.\n\nRun `make lint`.\n",
    "AGENTS.md": "Call `add_item()` first.\n\nCall `keep_item()` last.\n",
    ".claude/rules/data.md": "---\npaths: '*.py'\n---\nRun `make seed`.\n\nRun `npm run build`.\n",
    ".claude/skills/go/SKILL.md": "---\nname: go\n---\n```sh\nnpm run watch\nmake lint\n```\n",
    ".cursor/rules/style.mdc": "We format with `quillo`.\n\nWe test with `other`.\n",
    "GEMINI.md": "Read [the setup](docs/guide.md#setup).\n\nRead [the usage](docs/guide.md#usage).\n",
}


def changed(text):
    return re.sub("|".join(CHANGES), lambda match: CHANGES[match[0]], text)


@pytest.mark.parametrize("form", UNUSUAL)
def test_a_repo_and_the_answers_about_it(shop, form):
    def saved(files):
        return {name: FORMS[form](text) for name, text in files.items()}

    shop.commit("Then", saved(CODE | NOTES), days_ago=20)
    shop.commit("Now", saved({name: changed(text) for name, text in CODE.items()}), days_ago=10)
    assert sorted((found["text"], found.get("replacement")) for found in shop.findings()) == [
        ("`MAX_ITEMS` is 8", "16"),
        ("add_item()", "put_item"),
        ("docs/guide.md#setup", None),
        ("make seed", None),
        ("npm run watch", None),
        ("quillo", None),
    ]
    shop.json("check", "--write-baseline")
    baseline = shop.root / ".dreamcheck-baseline.json"
    shop.write(saved({baseline.name: baseline.read_text(), ".dreamcheck.toml": "# Café\n[budget]\nindex = 77\n"}))
    assert (shop.findings(), "77" in shop.run("config", "budget.index").out) == ([], True)

    shop.write(saved({"CLAUDE.md": "# Rules\n\nThe café's cart holds eight items.\n"}))
    [page] = shop.json("dream", "begin", "--check", "CLAUDE.md")["tasks"]
    ruling = {"ids": [statement_ids(page)["The café's cart holds eight items."]], "verdict": "false"}
    proof = [{"path": "cart.py", "quote": "MAX_ITEMS = 16\n# Für das Café"}]
    ruling |= {"reason": "it holds 16", "correction": "The café's cart holds 16 items.", "proof": proof}
    answers = {"answers": [{"task": page["id"], "answer": {"statements": [ruling]}}]}
    shop.write(saved({"answers.json": json.dumps(answers, indent=1, ensure_ascii=False)}))
    shop.json("dream", "submit", "answers.json")
    shop.json("review", "accept", "--kind", "stale_statement")
    assert (shop.root / "CLAUDE.md").read_bytes() == FORMS[form]("# Rules\n\nThe café's cart holds 16 items.\n")


@pytest.mark.parametrize("form", UNUSUAL)
def test_the_settings_of_each_client(shop, home, form):
    before = {write(home / name, FORMS[form](text)): FORMS[form](text) for name, text in CLIENT_SETTINGS.items()}
    shop.write({"RULES.md": "Keep replies short.\n"})
    result = shop.json("install", "--yes")
    refused = ["codex"] * (form == "cr")  # TOML allows no such line end.
    assert [notice.split()[1].rstrip(":") for notice in result["notices"] if "is not valid" in notice] == refused
    assert len({change["client"] for change in result["changes"]}) == len(CLIENT_SETTINGS) - len(refused)
    assert shop.json("install", "--yes")["changes"] == []
    assert "RULES.md" in shop.run("status", "--verbose").out
    shop.json("uninstall", "--yes")
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("form", UNUSUAL)
def test_a_vault(home, form):
    vault = VaultBox(home / "vault")
    notes = {f"n{n}.md": f"---\ntags:\n  - docker\n---\nDas Café öffnet früh, {n}.\n\n#tools\n" for n in range(3)}
    notes |= {"Forms/t.md": "#docker\n", ".obsidian/templates.json": '{\n"folder": "Forms"\n}\n'}
    notes["Site.md"] = "---\ntype: project\nstatus: active\n---\nThe plan.\n"
    vault.write({name: FORMS[form](text) for name, text in notes.items()})
    vault.distill()
    vault.projects("update", "site", "--decision", "Host it as static pages")
    for path in vault.folder.glob("*.md"):
        write(path, FORMS[form](path.read_text("utf-8").replace("—", "-")))
    vault.projects("update", "site", "--blocker", "Waiting for DNS")
    found = vault.json("vault", "insights")["insights"]
    assert [re.findall(r"#\w+|\d+", insight["observation"]) for insight in found] == [
        ["#docker", "3"],
        ["#tools", "3"],
        ["#docker", "#tools", "3"],
    ]
    listed = str(vault.projects("list", "site"))
    assert ("static pages" in listed, "Waiting for DNS" in listed) == (True, True)


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_fact_in_a_legacy_encoding_gets_a_correct_index_line(shop, encoding):
    shop.fact("port", "It is 8080.")
    saved = f"---\nname: tests\ndescription: {SENTENCES[encoding]}\n---\n\n{SENTENCES[encoding]}\n".encode(encoding)
    path = write(shop.memory / "tests.md", saved)
    shop.json("check", "--fix", "--yes")
    assert shop.index.read_text("utf-8").endswith(f"(tests.md) — {SENTENCES[encoding]}\n")
    assert path.read_bytes() == saved


def test_text_that_the_index_cannot_hold_is_refused_and_nothing_is_written(shop):
    shop.fact("cafe", "Text.", indexed=False)
    write(shop.index, FORMS["latin-1"]("# Index\n\n- [Café](cafe.md) - the café\n"))
    before = snapshot(shop.memory)
    message = shop.json("remember", SENTENCES["cp932"], "--type", "feedback", status=1)["error"]["message"]
    assert "MEMORY.md: is saved as cp1252" in message
    assert "save it as UTF-8" in message
    assert snapshot(shop.memory) == before


def test_one_fix_that_cannot_be_written_does_not_stop_the_others(shop):
    shop.fact("app", "See `src/app.py`.", indexed=False)
    write(shop.index, FORMS["latin-1"]("# Index\n\n- [Café](app.md) - the café\n"))
    shop.fact("tests", "Text.", description=SENTENCES["cp932"], indexed=False)
    shop.move("src/app.py", "src/main.py")
    done = shop.run("check", "--fix", "--yes")
    assert "save it as UTF-8" in " ".join((done.out + done.err).split())
    assert shop.flagged() == [("orphaned_memory", "tests.md")]


@pytest.mark.parametrize("fields", ["Type: Feedback", "Metadata:\n  TYPE: feedback", "metadata:\n\ttype: feedback"])
def test_frontmatter_in_any_letter_case(shop, fields):
    write(shop.memory / "short.md", f"---\n{fields}\n---\nKeep replies short.\n")
    assert shop.json("why", "short")["type"] == "feedback"


def test_an_instruction_file_in_another_letter_case_is_checked_or_named(shop):
    names = ["CLAUDE.MD", "Agents.md", ".claude/rules/a.MD", ".claude/commands/go.MD", ".cursor/rules/b.MDC"]
    shop.commit("Docs", {name: f"Start in `src/app.py`, says {n}.\n" for n, name in enumerate([*names, "a/agents.md"])})
    shop.move("src/app.py", "src/main.py")
    result = shop.run("check", "--json").json
    told = [*(found["file"] for found in result["findings"]), *result["notices"]]
    assert [sum(str(shop.root / name).lower() in line.lower() for line in told) for name in names] == [1] * len(names)
    assert len(told) == len(names)


def test_a_linked_page_a_manifest_a_new_reminder_and_a_setting_in_capitals(shop):
    files = {"GUIDE.MD": "# Setup\n", "Requirements.TXT": "quillo==1.0\n"}
    shop.commit("Docs", files | {"CLAUDE.md": "Read [it](GUIDE.MD#setup).\n\nWe format with `quillo`.\n"}, days_ago=1)
    shop.commit("Change", {name: changed(text) for name, text in files.items()})
    assert shop.flagged() == [("stale_path", "GUIDE.MD#setup"), ("stale_dependency", "quillo")]
    write(warm(shop).memory / "UP.MD", "---\nBefore_Command: [make up]\n---\nMind the port.\n")
    assert "Mind the port." in str(fire(shop, "PreToolUse", tool_name="Bash", tool_input={"command": "make up"}))
    settle(shop)
    shop.configure("[HISTORY]\nENABLED = false\n")
    assert "the nearest is history.enabled" in shop.run("status").err


def test_deadlines_in_any_spelling(shop):
    passed = [
        *("2025-03-25", "2025/3/25", "25.03.2025", "03/25/2025", "01/02/2025", "25-Mar-2025"),
        *("March 25th, 2025", "MAR 25 2025", "25th of March, 2025", "25 March 2025", "Sept. 3, 2024"),
    ]
    others = ["01/02/2099", "31/31/2025", "2025-02-30", "3 ſep 2025"]
    lines = [*(f"- Freeze until {date}." for date in passed + others), "- Freeze until Tue, 25 Mar 2025."]
    shop.fact("freeze", "\n".join(lines))
    assert sorted(shop.flagged()) == sorted(("date_decayed", date) for date in [*passed, "25 Mar 2025"])


@pytest.mark.parametrize("form", list(FORMS)[:5])
def test_transcripts_of_each_client(shop, home, form):
    row, cwd = {"timestamp": clock.now(), "id": "1"}, str(shop.root)
    item = {"id": "1", "type": "UserMessage", "content": [{"type": "text", "text": "From Codex"}]}
    sessions = {
        shop.sessions / "s.jsonl": [row | {"type": "user", "uuid": "1", "message": {"content": "From Claude"}}],
        home / ".codex/sessions/2026/01/01/rollout-s.jsonl": [
            {"type": "session_meta", "payload": {"id": "c", "cwd": cwd}},
            row | {"type": "event_msg", "payload": {"type": "item_completed", "item": item}},
        ],
        home / ".gemini/tmp/shop/chats/session-s.jsonl": [row | {"type": "user", "content": "From Gemini"}],
    }
    write(home / ".gemini/projects.json", json.dumps({"projects": {cwd: "shop"}}))
    for path, rows in sessions.items():
        write(path, FORMS[form]("".join(json.dumps(r | {"at": "café"}, ensure_ascii=False) + "\n" for r in rows)))
    shop.json("extract")
    assert sorted(shop.sql("SELECT text FROM turns")) == [("From Claude",), ("From Codex",), ("From Gemini",)]
