"""The MCP server, and the script that stands in for it during set-up."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client
from support.sandbox import write

STANDBY = Path(__file__).parent.parent / "scripts/mcp_standby.py"


def converse(box, *calls):
    async def talk():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "dreamcheck", "mcp"], cwd=box.root, env=dict(os.environ)
        )
        async with stdio_client(server, errlog=subprocess.DEVNULL) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return (await session.list_tools()).tools, [await session.call_tool(*call) for call in calls]

    return asyncio.run(talk())


def test_the_tools(shop):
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
    )
    hints = {tool.name: tool.annotations.read_only_hint for tool in tools}
    assert hints == {"status": True, "check": True, "recall": True, "list_proposals": True, "remember": False}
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
        assert len(send("tools/list", id=3)["result"]["tools"]) == 5
