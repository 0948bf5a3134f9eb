"""Each client is understood in its own payloads, and answered in its own shape."""

import json

import pytest
from support.hooks import settle

FACT = "Stripe webhook signature verification needs the raw body."
EVENTS = {
    "gemini": {"UserPromptSubmit": "BeforeAgent", "PreToolUse": "BeforeTool", "PostToolUse": "AfterTool"},
    "cursor": {"SessionStart": "sessionStart", "PreToolUse": "preToolUse", "PostToolUse": "postToolUse"},
}


def send(box, client, event, **fields):
    payload = {"hook_event_name": EVENTS.get(client, {}).get(event, event), "session_id": "s", "cwd": str(box.root)}
    if client == "cursor":
        payload |= {"conversation_id": payload.pop("session_id"), "workspace_roots": [payload.pop("cwd")]}
    done = box.spawn("hook", "--client", client, stdin=json.dumps(payload | fields).encode())
    assert (done.status, done.err) == (0, "")
    return done.json if done.out else {}


def told(box, client, event, **fields):
    answer = send(box, client, event, **fields)
    if client in ("copilot", "cursor"):
        return answer.get({"copilot": "additionalContext", "cursor": "additional_context"}[client], "")
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.mark.parametrize(("client", "own"), [("codex", "AGENTS.md"), ("gemini", "GEMINI.md")])
def test_a_cold_start_gives_the_index_and_then_warns_of_the_clients_own_file(shop, client, own):
    shop.configure("[hooks]\nindex_characters = 60")
    shop.commit("Docs", {"CLAUDE.md": f"Run `make lost`.\n\n{FACT}\n", own: "Run `make gone`.\n"})
    shop.fact("webhooks", FACT)
    shop.fact("other", "Text.")
    context = told(shop, client, "SessionStart")
    assert "- [webhooks](webhooks.md) — About webhooks\n(1 more line did not fit" in context
    assert str(shop.memory) in context
    settle(shop)
    context += told(shop, client, "UserPromptSubmit", prompt="the stripe webhook signature verification fails")
    assert f"{own}:1 is out of date" in context
    assert "CLAUDE.md" not in context
    assert FACT in context


@pytest.mark.parametrize(
    ("client", "event", "tool", "result"),
    [
        ("codex", "PostToolUse", "Bash", {"tool_response": "error: address already in use"}),
        ("gemini", "PostToolUse", "run_shell_command", {"tool_response": {"llmContent": "Output: \nExit Code: 2"}}),
        ("copilot", "PostToolUse", "Bash", {"tool_result": {"text_result_for_llm": "<exited with exit code 2>"}}),
        ("opencode", "PostToolUseFailure", "Bash", {"error": "Exit code 2"}),
        ("cursor", "postToolUseFailure", "Shell", {"error_message": "Exit code 2"}),
    ],
)
def test_a_failed_command_is_recognised(shop, client, event, tool, result):
    shop.fact("port", "If `./serve.sh dev` says `address already in use`, kill the old server.")
    assert "port.md" in told(shop, client, "SessionStart")
    settle(shop)
    call = {"tool_name": tool, "tool_input": {"command": "./serve.sh dev"}}
    assert told(shop, client, "PostToolUse", tool_response="ok", **call) == ""
    assert "kill the old server" in told(shop, client, event, **call, **result)


def test_a_guard_asks_where_the_client_can_and_refuses_elsewhere(shop):
    shop.json("remember", "Ask me first.", "--before-command", "git push", "--before-edit", "src/", "--guard")
    edit = {"file_path": "src/app.py"}

    def before(client, tool, given):
        answer = send(shop, client, "PreToolUse", tool_name=tool, tool_input=given)
        assert "Ask me first." in str(answer)
        return answer

    patch = {"command": "*** Begin Patch\n*** Update File: src/app.py\n@@\n-PORT = 8080\n*** End Patch"}
    assert before("codex", "apply_patch", patch)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert before("opencode", "Edit", edit)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert before("gemini", "replace", edit)["decision"] == "deny"
    assert before("copilot", "Edit", {"path": "src/app.py"})["permissionDecision"] == "ask"
    assert before("cursor", "Write", edit)["permission"] == "deny"
    assert send(shop, "cursor", "beforeShellExecution", command="git push")["permission"] == "ask"
    settle(shop)


def test_what_gemini_puts_before_a_prompt_is_not_taken_for_it(shop):
    shop.fact("staging", "The staging cluster sleeps at weekends, and the pager wakes it.")
    question = "Does the staging cluster sleep at weekends, and does the pager wake it?"
    send(shop, "gemini", "SessionStart")
    settle(shop)
    assert "wakes it" not in str(
        send(shop, "gemini", "UserPromptSubmit", prompt=f"<hook_context>{question}</hook_context>")
    )
    prompt = f"<hook_context>{' '.join(f'word{n}x' for n in range(300))}</hook_context>\n\n{question}"
    assert "wakes it" in str(send(shop, "gemini", "UserPromptSubmit", prompt=prompt))


def test_an_unknown_client_is_an_error_that_blocks_nothing(shop):
    done = shop.spawn("hook", "--client", "nano")
    assert (done.status, done.out, "one of claude, codex" in done.err) == (1, "", True)
