"""The MCP server, and the script that stands in for it during set-up."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from support.fleet import share
from support.platforms import any_bytes_in_names, posix_only
from support.sandbox import Sandbox, made_up_password, project, write

STANDBY = Path(__file__).parent.parent / "scripts/mcp_standby.py"


def converse(box, *calls, mode="legacy"):
    """Calls the tools with the SDK's client, which checks each reply against the protocol's schema."""

    async def talk():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "dreamcheck", "mcp"], cwd=box.root, env=dict(os.environ)
        )
        async with Client(server, mode=mode) as client:
            assert client.protocol_version == {"legacy": "2025-11-25", "auto": "2026-07-28"}[mode]
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return asyncio.run(talk())


def call(box, name, **arguments):
    [result] = converse(box, (name, arguments))[1]
    assert not result.is_error, result
    return json.loads(result.content[0].text)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_tools(shop, mode):
    shop.write({"CLAUDE.md": "".join(f"- Run `make task{n}`.\n" for n in range(50))})
    shop.say("hm, keep commits tiny")
    tools, results = converse(
        shop,
        ("status", {}),
        ("check", {}),
        ("remember", {"text": "Keep commits tiny.", "type": "feedback", "user_said": "keep commits tiny"}),
        ("list_proposals", {}),
        ("remember", {"text": "Always use yarn.", "type": "feedback"}),
        ("check", {"files": ["missing.md"]}),
        ("recall", {"query": "tiny commit", "limit": 500}),
        mode=mode,
    )
    reading = {tool.name for tool in tools if tool.annotations.read_only_hint}
    assert reading == {"status", "check", "recall", "list_proposals", "show_proposal"}
    assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["decide_proposals"]
    status, check, queued, listed = (json.loads(result.content[0].text) for result in results[:4])
    assert status["memory_dir"] == str(shop.memory)
    assert (len(check["findings"]), check["findings_left_out"]) == (20, 30)
    assert [proposal["id"] for proposal in listed["proposals"]] == [queued["proposal"]]
    assert "evidence" not in listed["proposals"][0]
    recalled = json.loads(results[6].content[0].text)
    assert [hit["text"] for hit in recalled["results"]] == ["hm, keep commits tiny"]
    assert "at most 20 results are given" in recalled["notices"]
    assert shop.facts() == []
    for result, cause in zip(results[4:6], ("user's own words", "missing.md: no such file"), strict=True):
        assert result.is_error
        assert cause in result.content[0].text


def test_recall_across_projects_stays_in_the_group(shop, home):
    vault, site, app = (project(home / name) for name in ("acme/vault", "acme/site", "globex/app"))
    for group in ("acme", "globex"):
        Sandbox(home / group).json("config", "fleet.group", group)
    share(vault, "approval", "Always ask Zanzibar before a release.")
    vault.say("Zanzibar wants the release on Tuesday.")
    for box, name in ((vault, "keys"), (site, "pages"), (app, "users"), (shop, "carts")):
        box.fact(name, f"The {name} are checked at each release.")
        box.json("dream")

    def recalled(box):
        hits = call(box, "recall", query="release", all_projects=True, limit=20)["results"]
        return sorted(hit["id"] if hit["kind"] == "fact" else "a turn" for hit in hits)

    assert recalled(site) == ["a turn", "approval", "keys", "pages"]
    assert (recalled(app), recalled(shop)) == (["users"], ["carts"])


def test_remember_withholds_a_secret_and_says_so(shop):
    password = made_up_password()
    queued = call(shop, "remember", text=f"The nightly job signs in to staging with DB_PASSWORD={password} set.")
    assert "withheld" in " ".join(queued["notices"])
    shown = call(shop, "show_proposal", id=queued["proposal"])
    assert "DB_PASSWORD=[REDACTED:" in shown["diff"]
    assert password not in json.dumps([queued, shown])
    call(shop, "decide_proposals", decision="accept", ids=[queued["proposal"]])
    assert len(shop.facts()) == 1
    assert password.encode() not in shop.stored_bytes()


@any_bytes_in_names
def test_a_folder_whose_name_is_not_utf8(home):
    box = project(home / os.fsdecode(b"caf\xe9"))
    assert call(box, "status")["project"] == "caf\ufffd"


def test_a_dream_changes_no_note_until_a_proposal_is_decided(shop):
    shop.say("hm, the yard floods after a storm, so deliveries wait a day")
    [task] = [task for task in call(shop, "dream_begin")["tasks"] if task["kind"] == "curate"]
    [turn] = [lines[-1].split()[0] for lines in task["input"]["episodes"].values() if "yard" in lines[-1]]
    assert "deliveries wait" in call(shop, "dream_around", turns=[turn])["turns"][turn][0]
    evidence = [{"kind": "user", "turn": turn, "quote": "the yard floods after a storm"}]
    fact = {"text": "The yard floods after a storm.", "type": "project", "evidence": evidence}
    answers = {"answers": [{"task": task["id"], "answer": {"facts": [fact], "skipped": []}}]}
    [task] = call(shop, "dream_submit", submission=json.dumps(answers))["tasks"]
    answers = {"answers": [{"task": task["id"], "answer": {"supported": True}}]}
    [proposal] = call(shop, "dream_submit", submission=json.dumps(answers))["proposals"]
    assert "+The yard floods after a storm." in call(shop, "show_proposal", id=proposal["id"])["diff"]
    assert shop.facts() == []
    call(shop, "decide_proposals", decision="accept", ids=[proposal["id"]])
    assert [entry["action"] for entry in call(shop, "dream_finish")["entries"]] == ["added"]
    assert shop.facts() == ["yard-floods-after-storm"]
    assert "floods" in str(call(shop, "dream_begin", check=True)["tasks"])


def test_the_server_outlives_bad_requests_and_lists_its_tools_without_loading_a_feature(shop):
    def request(method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params})

    lines = [
        *("{", "[" * 100_000, "[]", ""),
        request("resources/list"),
        request("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2040-01-01"}),
        request("initialize", protocolVersion="1999-01-01"),
        request("server/discover"),
        request("tools/list"),
        request("tools/call", name="recall", arguments={"query": 3}),
        request("tools/call", name="delete"),
    ]
    prelude = "import sys\nsys.modules.update(dict.fromkeys(['mcp', 'dreamcheck.api', 'dreamcheck.project']))"
    done = shop.spawn("mcp", prelude=prelude, stdin="\n".join(lines).encode())
    replies = [json.loads(line) for line in done.out.splitlines()]
    assert [reply["error"]["code"] for reply in replies[:5]] == [-32700, -32700, -32600, -32601, -32022]
    hello, discovered, listed, *failures = (reply["result"] for reply in replies[5:])
    assert (hello["protocolVersion"], discovered["supportedVersions"]) == ("2025-11-25", ["2026-07-28"])
    assert listed["tools"][0]["name"] == "status"
    assert [failure["content"][0]["text"] for failure in failures if failure["isError"]] == [
        "Expected `str`, got `int` - at `$.query`",
        "there is no tool called delete",
    ]


@posix_only("a shell script as the launcher")
def test_the_stand_in_answers_during_a_slow_set_up_and_then_hands_over(shop, home):
    waits = f"until [ -e {home}/done ]; do sleep 0.05; done"
    launcher = write(home / "launcher", f"#!/bin/sh\n{waits}\nexec '{sys.executable}' -m dreamcheck \"$@\"\n")
    launcher.chmod(0o755)
    standby = write(home / "standby.py", STANDBY.read_text().replace("DELAY_S = 20", "DELAY_S = 0"))
    with subprocess.Popen(
        [sys.executable, standby, launcher], cwd=shop.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as server:

        def send(method, **fields):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode() + b"\n")
            return json.loads(server.stdout.readline()) if "id" in fields else None

        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        assert send("server/discover", id=0)["error"]["code"] == -32601
        assert send("initialize", id=1, params=hello)["result"]["capabilities"]["tools"]["listChanged"]
        send("notifications/initialized")
        assert send("tools/list", id=2)["result"]["tools"] == []
        (home / "done").touch()
        assert json.loads(server.stdout.readline())["method"] == "notifications/tools/list_changed"
        assert "recall" in [tool["name"] for tool in send("tools/list", id=3)["result"]["tools"]]
