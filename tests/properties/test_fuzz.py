"""Each parser on damaged copies of good input: it gives a value or one of its own errors, and keeps its promises."""

import contextlib
import copy
import gc
import io
import json
import random
import secrets
import sqlite3
import sys
from pathlib import Path

import msgspec
import pytest
from support.dreams import some_answer
from support.effort import EFFORT
from support.hooks import settle
from support.sandbox import SAMPLES, age, snapshot, write
from support.saved_forms import CLIENT_SETTINGS
from support.transcripts import TRANSCRIPTS, lay_out

from dreamcheck import clock, redact
from dreamcheck.clients import codex, copilot, gemini, opencode
from dreamcheck.clients.base import BadRow
from dreamcheck.clients.claude import transcript
from dreamcheck.db import database
from dreamcheck.dream import record
from dreamcheck.dream.record import Record
from dreamcheck.errors import DreamcheckError
from dreamcheck.history.batch import EventBatch
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.hooks.entry import run as run_hook
from dreamcheck.notes import fact, frontmatter, index, markdown, shared_fields
from dreamcheck.notes.note import Note
from dreamcheck.repo import manifests, shell, tasks
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.textfile import TextFile
from dreamcheck.vault import formats, scan
from dreamcheck.verify.rules import deadline

FACT = b"""---
name: port
description: "The port: 8080"
tags: [a, b]
metadata:
  type: project
  modified: 2025-03-02T10:00:00Z
  projects: [shop, web]
  evidence:
    - kind: user
      at: 2025-03-02
      quote: 'PORT = 8080'
---

# Port #ops

Freeze until 2 March 2025, and never `make fw`. See [it](a%20b.md "x") and [[other|this]].

- [A](<./a.md>) \xe2\x80\x94 cue
  wrapped

| a | b |
|---|---|
| `x` | y |

```sh
cd fw && make fw || echo "$(date)"
```
"""
VAULT = b"""---
project: Site
status: active
updated: 2025-03-02
entry_count: 1
---

## Status

active

## Blockers

- [ ] Waiting
  on legal

## Tags

### Frequent tag: #docker
- **Observation:** Often.
- **Confidence:** 0.5 (observed 2 times, last seen: 2025-03-02)
- **Observations:** 2
"""
MANIFESTS = {
    "package.json": b'{"name": "a", "bin": "x", "scripts": {"t": "x"}, /* c */ "dependencies": {"b": "^1"},}',
    "pyproject.toml": b'[project]\nrequires-python = ">=3"\ndependencies = ["a[b]>=1"]\n[tool.poe.tasks]\nt = "x"\n'
    b'[tool.tox]\nenv_list = ["a"]\n',
    "mise.toml": b'[tools]\n"npm:a" = {version = "1"}\n[tasks.t]\nalias = ["u"]\n',
    "Taskfile.yml": b"tasks:\n  t: &t\n    aliases: [u]\n  v: *t\n",
    "tox.ini": b"[tox]\nenvlist = py{311,312}-a\n[testenv:lint]\n",
    "Makefile": b"A := b\n.PHONY: t\nt u: v\n\techo\n",
    "justfile": b"alias u := t\nt a='b':\n  echo\n",
    "go.mod": b"go 1.22\nrequire (\n\ta.org/b/v2 v2.0.0\n)\n",
    "requirements.txt": b"a[b]>=1 ; x\n",
    "Gemfile": b"gem 'a', '~> 1'\n",
}
PIECES = [
    *(bytes([byte]) for byte in b"\n\r\t \0\xff\xe9\x0c:-#[]{}()\"'`|>&*!?\\<%,"),
    *(text.encode() for text in ("\x85", "\u2028", "\xa0", "\ufeff", "²", "٣", "İ", "ſ", "😀", "9" * 5000)),
    *(b"\n---\n", b"\n...\n", b"\n  ", b"\n- ", b"&a ", b"*a", b"```", b"<!--", b"\\ud83d", b"\nmetadata:", b"0000"),
]
VALUES = [None, True, 0, -1, 10**30, 1e308, "", "x", "\ud83d", "\0", [], [None], [[]], ["a", "-c", 1], {}, {"type": 1}]


def damaged(chance, data):
    for _ in range(chance.randint(1, 4)):
        at, lines = chance.randrange(len(data) + 1), data.splitlines(keepends=True) or [b""]
        line = chance.randrange(len(lines))
        data = chance.choice(
            [
                data[:at] + chance.choice(PIECES) + data[at:],
                data[:at] + chance.choice(PIECES) + data[at + chance.randint(1, 9) :],
                b"".join([*lines[:line], chance.choice(lines), *lines[line:]]),
                b"".join([*lines[:line], *lines[line + 1 :]]),
            ]
        )
    return data


def retyped(chance, value):
    """With one value somewhere inside it replaced by one of another shape."""
    if not value or not isinstance(value, dict | list) or chance.random() < 0.1:
        return chance.choice(VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = retyped(chance, value[key])
    return value


def read_note(data):
    file = TextFile.decode(data)
    assert file.encode() == data
    note = Note.parse(Path("n.md"), file, 0)
    found = fact.Fact(note)
    msgspec.json.encode([found.description, found.type, found.statement, found.main_sentences, found.evidence])
    clock.iso(found.stated_at or found.written_at)
    shared_fields.revision(found), shared_fields.holders(found), scan.tags_of(note.lines, note.frontmatter)
    numbers = [item.line for item in (*note.blocks, *index.pointers(note), *deadline.passed_deadlines(note, 0))]
    assert all(1 <= number <= len(note.lines) + 1 for number in numbers)


def edit_header(data):
    """An edit sets its field, and leaves every other field and the body."""
    file = TextFile.decode(data)
    before = frontmatter.parse(file.lines)
    for key in ("type", "verdict"):
        with contextlib.suppress(DreamcheckError):
            edited = TextFile.decode(frontmatter.set_metadata(file, key, "new").encode())
            after = frontmatter.parse(edited.lines)
            assert not after.problem
            assert fact.Fact(Note.parse(Path("n.md"), edited, 0)).get(key) == "new"
            assert all(after.fields[k] == v for k, v in before.fields.items() if k not in (key, "metadata"))
            assert edited.lines[after.end + (not before.end) :] == file.lines[before.end :]


def read_prose(data):
    text = redact.redact(TextFile.decode(data).text)
    assert text.count("\n") == TextFile.decode(data).text.count("\n")
    assert all(text.startswith(sentence, at) for at, sentence in markdown.sentences(text))
    (
        parse_statement(text).opposes(parse_statement(text[::2]), as_rules=True),
        parse_statement(text).resembles(parse_statement(text[1:])),
    )
    shell.commands(text), shell.command_sequences(text)
    name = fact.name_for(text)
    assert fact.is_name(name)
    line = index.pointer_line(f"{name}.md", text[:20], fact.description_for(text))
    assert [pointer.target for pointer in index.pointers(Note.parse(Path("n.md"), TextFile(line), 0))][:1] == [
        index.normalize_target(f"{name}.md")
    ]


def hide_secret(data):
    """Whatever stands around a token, it goes, and nothing more goes in a second pass."""
    text, token = TextFile.decode(data).text, "gh" + "p_" + secrets.token_hex(18)
    hidden = redact.redact(f"{text} {token} {text}")
    assert (token[-12:] in hidden, redact.redact(hidden)) == (False, hidden)


def read_vault_file(data):
    file = TextFile.decode(data)
    for entry in formats.read_insights(file):
        entry.seen_again().with_confidence(50).as_written()
    with contextlib.suppress(DreamcheckError):
        formats.add_insights(file, [formats.NewInsight("k", "Tags", "New", "Seen.", 30)]).encode()
    with contextlib.suppress(DreamcheckError):
        memory = formats.ProjectMemoryFile("site", Path("site.md"), file)
        memory.with_item(formats.BLOCKERS, "New").with_status("paused").without_item("New").file.encode()


def read_manifest(name, data):
    if manifests.is_manifest(name):
        assert all(isinstance(v, str) for versions in manifests.declared(name, data).values() for v in versions)
    for runner in (*tasks.RUNNERS.values(), tasks.PROGRAM):
        if name in runner.manifests:
            assert all(isinstance(task, str) for task in runner.tasks(name, data))


def read_record(data):
    with contextlib.suppress(DreamcheckError):
        msgspec.json.encode(record.parse_record(TextFile.decode(data).text, "log"))


TARGETS = {
    "note": (read_note, FACT),
    "header": (edit_header, FACT[: FACT.index(b"Freeze")]),
    "prose": (read_prose, FACT[FACT.index(b"Freeze") :]),
    "secret": (hide_secret, b'curl -u a:b "https://x.org/?token=$T" -H "Key: <k>"\n| password | x |\npwd = "a b"\n'),
    "vault": (read_vault_file, VAULT),
    **{name: (lambda data, name=name: read_manifest(name, data), data) for name, data in MANIFESTS.items()},
}
ROUNDS = 100 * EFFORT


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_text(name):
    chance, (target, sample) = random.Random(name), TARGETS[name]
    for _ in range(ROUNDS):
        target(damaged(chance, sample))


def rows(chance, lines):
    for _ in range(ROUNDS * 3):
        line = chance.choice(lines)
        yield damaged(chance, line) if chance.random() < 0.3 else json.dumps(retyped(chance, json.loads(line))).encode()


def opencode_rows(dump, file):
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.executescript(dump.read_text("utf-8"))
        [(session,)] = db.execute("SELECT id FROM session")
    return opencode.OpenCode().open(file / session).read()


@pytest.mark.parametrize(
    ("folder", "parser"),
    [
        ("01-tools-errors-resume", lambda _: transcript.Reader().parse),
        ("codex", codex.Codex().parser),
        ("codex-0.145.0", codex.Codex().parser),
        ("gemini", gemini.GeminiCli().parser),
        ("gemini-compressed", gemini.GeminiCli().parser),
        ("copilot", copilot.Copilot().parser),
        ("opencode", opencode.OpenCode().parser),
    ],
    ids=["claude", "codex", "older codex", "gemini", "compressed gemini", "copilot", "opencode"],
)
def test_a_damaged_transcript_row_is_stored_or_refused(folder, parser, tmp_path):
    [path] = (SAMPLES / folder).glob("*.*")
    parse = parser(path)
    data = opencode_rows(path, tmp_path / "opencode.db") if path.suffix == ".sql" else path.read_bytes()
    lines = [line for line in data.splitlines() if parse(line)]
    with database.temporary(copied=False) as db:
        batch = EventBatch(HistoryFilter(db, ["secret/**"]), {})
        for position, line in enumerate(rows(random.Random(folder), lines)):
            with contextlib.suppress(BadRow):
                for event in parse(line):
                    batch.add(event, position)
        batch.store(db)
        assert db.one("SELECT count(*) FROM turns")


def spoiled(chance, value):
    """A copy of a JSON value with one part of another shape, or with one of its texts damaged."""
    value = copy.deepcopy(value)
    if chance.random() < 0.5:
        return retyped(chance, value)
    parent, key = [value], 0
    while parent[key] and isinstance(parent[key], dict | list):
        parent = parent[key]
        key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    parent[key] = damaged(chance, str(parent[key]).encode()).decode(errors="replace")
    return value


def test_sessions_that_are_read_in_pieces_give_the_same_episodes_and_damage_stops_nothing(shop, home, monkeypatch):
    def learned():
        """Each episode's count, and the history. The order of reading decides which of two like excerpts is shown."""
        episodes = sorted((episode["kind"], episode["sessions"]) for episode in shop.json("extract")["episodes"])
        # If it is read in the midst of Gemini's compression, the copies that this makes count as turns.
        turns = set(shop.sql("SELECT session, form, text FROM turns WHERE form != 'assistant' AND NOT withdrawn"))
        return episodes, turns, shop.sql("SELECT session, input, error FROM calls ORDER BY session, at, input")

    chance, pieces = random.Random(0), ROUNDS // 25
    whole = {path: path.read_bytes() for path in (lay_out(shop, c, s.read_bytes()) for c, s in TRANSCRIPTS.items())}
    at_once = learned()
    assert ("request", len(whole)) in at_once[0]
    shop.data = home / "in-pieces"
    monkeypatch.setenv("DREAMCHECK_HOME", str(shop.data))
    for piece in range(pieces):
        for path, data in whole.items():
            if path.suffix != ".db":  # A database does not grow at its end.
                write(path, data[: int(len(data) * (piece + chance.random()) / pieces)])
        learned()
    for path, data in whole.items():
        write(path, data)
    assert learned() == at_once
    for _ in range(pieces):
        for path, data in whole.items():
            write(path, damaged(chance, data))
        learned()


def test_a_damaged_answer_is_taken_or_refused_and_changes_no_note(shop):
    shop.configure("[budget]\nindex = 40\n")
    shop.move("src/app.py", "src/main.py")
    for name, text in {
        "a": "Database backups of the shop run nightly.",
        "b": "Database backups of the shop run weekly.",
    }.items():
        age(shop.fact(name, text, description=f"When {name} backup fails. {'It takes more words. ' * 12}"), 9)
    for name in ("retries stop after three tries", "retries stop after 3 tries at most"):
        shop.fact(name.replace(" ", "-"), f"The {name}.")
    shop.say("We decided to keep one port, because the firewall allows no more.")
    shop.json("consolidate", "scan")
    chance, before, kinds = random.Random(0), snapshot(shop.memory), set()
    while tasks := [task for task in shop.json("dream", "begin")["tasks"] if task["kind"] not in kinds]:
        task = tasks[0]
        kinds.add(task["kind"])
        answer = some_answer(chance, task)
        answers = [*(spoiled(chance, answer) for _ in range(ROUNDS // 12)), answer]
        # An answer that is no object, or half an emoji, would have the whole submission refused.
        given = [{"task": task["id"], "answer": answer} for answer in answers if isinstance(answer, dict)]
        file = write(
            shop.data / "answers.json", json.dumps({"answers": given}, ensure_ascii=False).encode(errors="replace")
        )
        assert shop.run("dream", "submit", file).json["verdicts"]
    shop.json("dream", "finish")
    assert kinds >= {"curate", "verify", "statements", "reword", "pair", "cluster"}
    assert snapshot(shop.memory) == before
    for command in (["check"], ["fix"], *(["review", "show", found["id"]] for found in shop.proposals("--limit", 99))):
        assert shop.run(*command).status < 2


TOOL_CALLS = {
    "check": {"files": ["CLAUDE.md"]},
    "recall": {"query": 'the "port"', "all_projects": False, "limit": 5},
    "remember": {"text": "The port is fixed.", "description": "Port", "cite": ["src/app.py:1"], "user_said": "port"},
    "show_proposal": {"id": "a1b2"},
    "decide_proposals": {"decision": "defer", "ids": ["a1b2"], "content": "x"},
    "dream_begin": {"check": True, "files": ["CLAUDE.md"]},
    "dream_submit": {"submission": '{"answers": [{"task": "curate-1", "answer": {}}]}'},
    "dream_around": {"turns": ["a1b2"]},
}


def test_the_mcp_server_answers_each_damaged_request_once_and_changes_no_note(shop):
    shop.commit("Docs", {"CLAUDE.md": "The port is random.\n"})
    shop.fact("port", "It is 8080.")
    chance, before = random.Random(0), snapshot(shop.memory)
    requests = [{"id": "dream", "method": "tools/call", "params": {"name": "dream_begin"}}]
    for id in range(ROUNDS // 3):
        name = chance.choice(list(TOOL_CALLS))
        call = {"method": "tools/call", "params": {"name": name, "arguments": spoiled(chance, TOOL_CALLS[name])}}
        meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
        other = {"method": chance.choice(["initialize", "ping"]), "params": {"protocolVersion": "x", "_meta": meta}}
        requests += [call | {"id": id}, other | {"id": f"{id}", "params": spoiled(chance, other["params"])}]
    lines = [json.dumps(request).encode() for request in requests]
    noise = [damaged(chance, b'{"method": "notifications/cancelled", "params": {}}') for _ in lines]
    done = shop.spawn("mcp", stdin=b"\n".join(line for pair in zip(noise, lines, strict=True) for line in pair))
    answered = [id for id in (json.loads(line)["id"] for line in done.out.splitlines()) if id is not None]
    assert (done.status, sorted(answered, key=repr)) == (0, sorted((r["id"] for r in requests), key=repr))
    log = shop.data / "error.log"
    assert not log.exists(), log.read_text()
    assert snapshot(shop.memory) == before


# Each client's names for the events before a tool, after it, and at a prompt.
HOOK_EVENTS = dict.fromkeys(
    ["claude", "codex", "copilot", "opencode"], ("PreToolUse", "PostToolUse", "UserPromptSubmit")
) | {
    "gemini": ("BeforeTool", "AfterTool", "BeforeAgent"),
    "cursor": ("preToolUse", "postToolUseFailure", "sessionStart"),
}
TOOL_USES = [
    {"tool_name": "Bash", "tool_input": {"command": "cat CLAUDE.md && git push -f 'a b'"}, "error": "Exit code 2"},
    {"tool_name": "Bash", "tool_input": {"command": "make fw"}, "tool_response": {"llmContent": "Exit Code: 2"}},
    {"tool_name": "Read", "tool_input": {"file_path": "CLAUDE.md"}, "prompt": "How is the port set in src/app.py?"},
    {"tool_name": "MultiEdit", "tool_input": {"file_path": "src/app.py", "edits": [{"old_string": "PORT = 8080"}]}},
    {"tool_name": "apply_patch", "tool_input": {"command": "*** Update File: src/app.py\n-PORT = 8080\n"}},
]


@pytest.mark.filterwarnings("ignore:unclosed database")  # A hook leaves that to the end of its process.
def test_a_hook_survives_a_damaged_event_and_a_guard_still_stops_its_command(shop, monkeypatch, capsys):
    def fire(client, event, fields):
        payload = fields | {"hook_event_name": event, "cwd": str(shop.root)}
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
        run_hook(["--client", client])
        return capsys.readouterr().out

    shop.commit("Docs", {"CLAUDE.md": "Run `make gone`.\n"})
    shop.json("remember", "The port is fixed.", "--cite", "src/app.py:1", "--before-edit", "src/*.py")
    shop.json("remember", "Ask me first.", "--before-command", "make deploy", "--guard")
    chance = random.Random(0)
    for client, events in HOOK_EVENTS.items():
        fire(client, events[1], TOOL_USES[0])
    settle(shop)
    for _ in range(ROUNDS * 2):
        client, session = chance.choice(list(HOOK_EVENTS)), {"session_id": "s", "agent_id": "a", "source": "compact"}
        fields = spoiled(chance, chance.choice([session, *TOOL_USES]))
        fields = session | (fields if isinstance(fields, dict) else {})
        assert '"allow"' not in fire(client, chance.choice(HOOK_EVENTS[client]), fields)
        deploy = {"tool_name": "Bash", "tool_input": {"command": "make deploy"}}
        assert "Ask me first." in fire(client, HOOK_EVENTS[client][0], fields | deploy), fields
    settle(shop)
    gc.collect()
    log = shop.data / "error.log"
    assert not log.exists(), log.read_text()


def test_damaged_settings_of_a_client_are_left_alone_or_come_back_byte_for_byte(shop, home):
    chance = random.Random(0)
    for number in range(ROUNDS // 20):  # In the first round, all are empty.
        before = {home / name: damaged(chance, text.encode()) * bool(number) for name, text in CLIENT_SETTINGS.items()}
        for path, data in before.items():
            write(path, data)
        assert (shop.run("install", "--yes").status, shop.run("uninstall", "--yes").status) == (0, 0)
        assert {path: path.read_bytes() for path in before} == before


def test_a_damaged_cycle_record_is_drawn_or_refused(shop):
    shop.say("Never push to main.")
    record = shop.json("dream", "--yes")
    lines = [json.dumps({key: record[key] for key in Record.__struct_fields__ if key in record}).encode()]
    for number, line in enumerate(rows(random.Random(0), lines)):
        read_record(line)
        if number % 10 == 0:
            (shop.data / "record.json").write_bytes(line)
            assert shop.run("render", shop.data / "record.json").status in (0, 2)


@pytest.mark.parametrize(
    "header", ["type: a\ntype: b", "metadata:\n  type: a\n  type: b", "metadata: x\nmetadata:\n  type: b"]
)
def test_a_key_that_is_there_twice_can_be_set_and_removed(header):
    file, under = TextFile(f"---\n{header}\n---\n"), "metadata" * header.startswith("metadata")
    for value in ("new", None):
        edited = frontmatter.set_field(file, "type", value, under)
        assert fact.Fact(Note.parse(Path("n.md"), edited, 0)).type == (value or "")


@pytest.mark.parametrize("header", ["metadata:\n  projects: [s\np, web]", "metadata:\n  a: b\n\xa0c:\n    - d"])
def test_an_edit_that_would_damage_a_header_is_refused(header):
    with pytest.raises(DreamcheckError, match="too unusual"):
        frontmatter.set_metadata(TextFile(f"---\n{header}\n---\n"), "verdict", "confirmed")
