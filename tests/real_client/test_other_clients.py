"""One memory in the real Codex, Gemini CLI, Copilot CLI and OpenCode. Only the model is scripted."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support import hooks
from support.claude_harness import is_isolated
from support.other_clients import Codex, Copilot, Gemini, OpenCode
from support.scripted_model import ScriptedModel

LESSON = "The yard floods after a storm, so deliveries wait a day."
MAKEFILE = "fw:\n\t@echo no board is plugged in; false\ndeploy:\n\ttouch deployed\n"


@pytest.fixture
def api():
    assert is_isolated(), "run these with `scripts/test other-clients`"
    with ScriptedModel() as server:
        yield server


def dream_and_try_to_apply(client, shop):
    """The agent proposes what the user has just said, and tries to accept that without asking."""

    def curate(request):
        [turn] = set(re.findall(rf"(\w+) user: {LESSON}", request))
        fact = {"text": LESSON, "type": "project", "evidence": [{"kind": "user", "turn": turn, "quote": LESSON}]}
        answer = {"task": "curate-1", "answer": {"facts": [fact], "skipped": []}}
        return client.mcp("dream_submit", submission=json.dumps({"answers": [answer]}))

    def accept(request):
        return client.mcp("decide_proposals", decision="accept", ids=re.findall(r'"proposal":"(\w+)"', request)[:1])

    client.ask(LESSON, client.mcp("dream_begin"), curate, accept)
    hooks.settle(shop)
    assert shop.facts() == []
    [proposal] = shop.proposals()
    return proposal["id"]


def prepare_a_session(client, shop):
    """Makes two instruction files stale, of which the client loads one, and stores a fact for each hook."""
    notes = {
        client.instruction_file: "The server is in `src/app.py`.\n",
        client.ignored_file: "See `src/billing.py`.\n",
    }
    shop.commit("Add notes", notes | {"Makefile": MAKEFILE})
    shop.move("src/app.py", "src/server.py")
    shop.move("src/billing.py", "src/invoices.py")
    shop.fact("staging", "The staging cluster sleeps at weekends, and the pager wakes it.")
    shop.fact("boards", "The error `no board is plugged in` means a loose cable.")
    shop.json("remember", "A migration needs a way back.", "--before-edit", "*.sql")
    shop.json("remember", "Ask me before any deploy.", "--before-command", "make deploy", "--guard")
    # On a busy machine, a first check ends after the session has begun, and its warnings come with a later event.
    start = {"hook_event_name": "SessionStart", "session_id": "earlier", "cwd": str(shop.root)}
    shop.spawn("hook", "--client", client.name, stdin=json.dumps(start).encode())
    hooks.settle(shop)


@pytest.mark.parametrize(("one", "other"), [(Gemini, OpenCode), (OpenCode, Codex), (Copilot, Gemini), (Codex, Copilot)])
def test_what_a_dream_learns_in_one_client_reaches_another(shop, api, one, other):
    shop.json("review", "accept", dream_and_try_to_apply(one(shop, api), shop))
    shop.json("dream", "finish")
    [learned] = shop.facts()
    client, migration = other(shop, api), shop.root / "a.sql"
    prepare_a_session(client, shop)

    def accept_the_repair(_):
        [repair] = [p["id"] for p in shop.proposals() if "src/server.py" in p["reason"]]
        return client.mcp("decide_proposals", decision="accept", ids=[repair])

    first, after_failure, after_guard, after_reminder, *_, last = client.ask(
        "Does the staging cluster sleep at weekends, and does the pager wake it?",
        *(client.shell("make fw"), client.shell("make deploy"), client.create(migration), client.create(migration)),
        *(client.mcp("dream_begin"), accept_the_repair, client.mcp("dream_finish"), "All is mended."),
        consents=True,
    )
    hooks.settle(shop)

    assert f"({learned}.md) — {LESSON.rstrip('.')}" in first
    assert f"{client.instruction_file}:1 is out of date. src/app.py was renamed to src/server.py" in first
    assert "src/billing.py was renamed" not in first
    assert "dreamcheck-dream" in first
    assert "The staging cluster sleeps at weekends, and the pager wakes it." in first
    assert ("a loose cable" in first, "a loose cable" in after_failure) == (False, True)
    assert 'a guard that the user set says "Ask me before any deploy."' in after_guard
    assert not (shop.root / "deployed").exists()
    assert ("this call was not run" in after_guard, "this call was not run" in after_reminder) == (False, True)
    assert migration.exists()
    assert shop.sql("SELECT input FROM calls WHERE error LIKE '%no board is plugged in%'") == [("make fw",)]
    assert "src/server.py" in (shop.root / client.instruction_file).read_text()
    assert '"outcome":' in last
    assert ("All is mended.",) in shop.sql("SELECT text FROM turns")  # Only the hook at the session's end can read it.
    assert not (shop.data / "error.log").exists()


def test_codex_does_not_take_the_repository_for_a_plugin_of_its_own(shop, api):
    """As one, it would have no server, and the hooks of another client."""
    codex = Codex(shop, api)

    def plugin(*words):
        env = codex.env | {"HTTPS_PROXY": api.url}  # With plugins on, it may look for its maker's list of them.
        command = [codex.program, "--enable", "plugins", "plugin", *words]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert plugin("marketplace", "add", Path(__file__).parents[2]).returncode == 0
    assert "not available for install" in plugin("add", "dreamcheck@dreamcheck").stderr
