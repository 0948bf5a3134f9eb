"""Writes down everything that this version stores, for every later one to open.

    pytest tests/formats/make.py

That adds `VERSION.json` here, and never replaces one. Paths in it are placeholders.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from support.dreams import begin, statement_ids, submit
from support.formats import ANSWERS, answers, places
from support.sandbox import age, project, write

from dreamcheck import __version__, clock


def _share(shop, home):
    shop.json("remember", "Prefer conventional commits.", "--name", "commits", "--scope", "user-global")
    shop.git("init", "-q", "--bare", home / "remote.git")
    shop.json("sync", "--remote", home / "remote.git", "--own")
    project(home / "web").json(
        "remember", "Pin Python packages.", "--name", "pins", "--scope", "stack-general", "--stack", "python"
    )
    shop.json("snooze")


def _consolidate(shop):
    for number, thing in enumerate(("bug", "crash", "defect")):
        shop.fact(f"habit{number}", f"The user wants a failing test written before the {thing} is fixed.", "feedback")
    [found] = shop.json("consolidate", "scan")["proposals"]
    shop.json("consolidate", "apply", found["id"], "--content", "Test first.", "--as", "ego/behavior")
    for name in ("refund-a", "refund-b"):
        shop.fact(name, "Refunds need an approval.")
    shop.json("consolidate", "scan")


def _talk(shop):
    shop.say("Never push to main.")
    shop.say("Always indent with tabs.")
    shop.say("We decided on kestrel queues because mail may be late.")
    shop.say("forget about this", session="gone")
    shop.call("Bash", error="Exit code 2", command="make check && make docs")
    shop.json("sessions", "pin", "s1")
    shop.json("purge", "--session", "gone", "--force")


def _work_for_a_customer(home):
    """Makes a project in a group, with a guard, a reminder, a model's verdict and a synced store."""
    site = project(home / "acme/site", {"retry.py": "TRIES = 5\n", "CLAUDE.md": "A failed call is given up at once.\n"})
    site.json("config", "fleet.group", "acme")
    [task] = begin(site, "--check")["tasks"]
    ruling = {"verdict": "false", "reason": "it tries again", "proof": [{"path": "retry.py", "quote": "TRIES = 5"}]}
    submit(site, task["id"], {"statements": [ruling | {"ids": list(statement_ids(task).values()), "correction": ""}]})
    assert site.findings()
    site.json("remember", "Ask me before a release.", "--before-command", "git tag", "--guard")
    site.json("remember", "Others push to our branches.", "--before-command", "git push --force")
    site.json("remember", "Invoices go out monthly.", "--name", "monthly", "--scope", "user-global")
    site.git("init", "-q", "--bare", home / "acme.git")
    site.json("sync", "--project", "--remote", home / "acme.git", "--own")


def test_make(shop, home):
    shop.configure("[history]\nkeep_days = 36500\n[review]\nexpire_days = 36500\n[budget]\nindex = 250\n")
    note = "---\ntags: [tools, cli]\n---\nText.\n"
    vault = {f"notes/n{n}.md": note for n in range(4)} | {
        "01 - Projects/Relaunch.md": "---\ntype: project\n---\nPlan.\n"
    }
    shop.commit("Docs", vault | {"CLAUDE.md": "Run `make docs`.\n"})
    shop.json("check", "--write-baseline")
    shop.json(
        "remember", "The bank allows three tries.", "--name", "retries", "--cite", "src/app.py:2", "--journey", "pay"
    )
    shop.json("forget", shop.json("remember", "Keep replies short.")["name"])
    for step in (_talk, lambda box: _share(box, home), _consolidate):
        step(shop)
    for n in range(12):
        age(shop.fact(f"cold{n}", f"Thing c{n} matters.", description=f"When the billing step c{n} fails"), 5)
    shop.json("dream")
    waiting = {found["kind"]: found["id"] for found in shop.proposals("--limit", 99)}
    shop.json("review", "accept", waiting["index_overflow"])
    shop.json("review", "reject", waiting["new_fact"])
    (shop.memory / "cold0.md").unlink()
    shop.json("vault", "insights", "--distill")
    shop.json("vault", "projects", "update", "Relaunch", "--decision", "Ship in spring.")
    shop.json("import", "--from", "firstbrain")
    write(home / ".cursor/mcp.json", '{"mcpServers": {}}\n')
    shop.json("install", "cursor")
    _work_for_a_customer(home)
    shop.json("dream", "begin")
    shop.sql(
        "INSERT INTO model_calls VALUES (NULL, 1, ?, 'claude', 'sonnet', 'curate-1', 900, 40, 0.01, 2.5, 'ok')",
        clock.now(),
    )

    expected = answers(shop)
    assert all(expected[name] for name in ANSWERS)
    is_stored = {".md", ".json", ".jsonl", ".toml", ".py", ""}
    paths = (
        p for p in sorted(home.rglob("*")) if p.is_file() and p.suffix in is_stored and ".git" not in str(p.parent)
    )
    files = {p.relative_to(home).as_posix(): p.read_text("utf-8") for p in paths if p.parent != shop.sessions}
    with closing(sqlite3.connect(shop.data / "state.db")) as db:
        database = [*db.iterdump(), f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]};"]
    text = json.dumps({"expected": expected, "files": files, "database": database}, indent=1, ensure_ascii=False)
    for placeholder, value in (places(home) | {"@PYTHON@": str(Path(sys.executable).parent)}).items():
        text = text.replace(value, placeholder)
    with Path(__file__).with_name(f"{__version__}.json").open("x", encoding="utf-8") as file:
        file.write(f"{text}\n")
