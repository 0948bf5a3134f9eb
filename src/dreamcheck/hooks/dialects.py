"""Reads each client's hook payload as one kind of event, and words the answer as that client expects it."""

import os
import re

from dreamcheck.text import without_tags

Payload = dict[str, object]

CLIENTS = ("claude", "codex", "gemini", "copilot", "opencode", "cursor")
# These put a hook's question to the user, as Cursor does for a command. Gemini CLI can too, but run from a script it
# waits for the answer forever, and a hook cannot tell how it was run.
_ASKS = ("claude", "copilot")
# Events go by Claude Code's names. Gemini's PreCompress is left out, since it comes before every request.
_EVENTS = {
    "gemini": {"BeforeAgent": "UserPromptSubmit", "BeforeTool": "PreToolUse", "AfterTool": "PostToolUse"},
    "cursor": {
        "sessionStart": "SessionStart",
        "beforeShellExecution": "PreToolUse",
        "preToolUse": "PreToolUse",
        "postToolUse": "PostToolUse",
        "postToolUseFailure": "PostToolUseFailure",
        "preCompact": "PreCompact",
        "sessionEnd": "SessionEnd",
    },
}
_SHELL_TOOLS = ("bash", "shell", "powershell", "run_shell_command")
_READ_TOOLS = ("read", "view", "read_file")
_EDIT_TOOLS = ("edit", "multiedit", "write", "notebookedit", "create", "replace", "write_file", "apply_patch")
_FAILED = r"(?im)(?:^Exit Code:|exited with exit code|completed with exit code) [1-9]"  # Gemini's words, and Copilot's.


def _text(values: object, *keys: str) -> str:
    """Returns the first text that an object has under one of the keys."""
    found = (values.get(key) for key in keys) if isinstance(values, dict) else ()
    return next((value for value in found if isinstance(value, str) and value), "")


class HookEvent:
    """What a client has sent. The fields for a tool call are empty unless the call does that."""

    def __init__(self, client: str, payload: Payload) -> None:
        self.client, self._own_name = client, _text(payload, "hook_event_name")
        self.name = _EVENTS.get(client, {}).get(self._own_name, self._own_name)
        self.session = _text(payload, "session_id", "conversation_id")
        self.scope = f"{self.session}/{_text(payload, 'agent_id')}"  # A subagent is told things on its own.
        self.source = _text(payload, "source")
        # Run from a script, Gemini CLI puts our answer at the session's start in front of the prompt.
        self.prompt = re.sub(r"(?s)\A<hook_context>.*?</hook_context>\s*", "", _text(payload, "prompt"))
        self.can_ask = client in _ASKS or self._own_name == "beforeShellExecution"
        # The payload's folder follows the agent's `cd`, while memory is that of the folder where it started.
        roots = payload.get("workspace_roots")
        started_in = os.environ.get("CLAUDE_PROJECT_DIR") if client in ("claude", "gemini") else None
        self.cwd = str(roots[0]) if roots and isinstance(roots, list) else started_in or _text(payload, "cwd")
        self.command = _text(payload, "command")
        self.read: list[str] = []
        self.edited: list[str] = []
        self.replaced: list[str] = []  # The old text of each edit. A tool that writes a whole file gives none.
        self.output, self.has_failed = "", False  # The output is kept only if the command may have failed.
        self._read_call(payload)

    def _read_call(self, payload: Payload) -> None:
        tool, given = _text(payload, "tool_name").lower(), payload.get("tool_input")
        files = [_text(given, "file_path", "notebook_path", "path")]
        if tool in _SHELL_TOOLS:
            self.command = _text(given, "command")
            self._read_result(payload)
            # Codex has no tool for reading, and other clients' agents often do without theirs.
            files = re.findall(r"""(?:^|[;&] *)(?:cat|head|sed -n \S+) +["']?([^"';&|<>\n]+\.md)\b""", self.command)
        elif tool == "apply_patch":
            patch = given if isinstance(given, str) else _text(given, "command", "input")
            files = re.findall(r"^\*\*\* (?:\w+ File|Move to): (.+)", patch, re.M)
            self.replaced = re.findall(r"^-(.+)", patch, re.M)
        elif tool in _EDIT_TOOLS:
            edits = given.get("edits") if isinstance(given, dict) else None
            every = [given, *(edits if isinstance(edits, list) else [])]
            self.replaced = [_text(edit, "old_string", "old_str") for edit in every]
        folder = _text(payload, "cwd") or self.cwd
        paths = [os.path.join(folder, os.path.expanduser(file)) for file in files if file]
        if tool in _EDIT_TOOLS:
            self.edited = paths
        elif tool in _READ_TOOLS or tool in _SHELL_TOOLS:
            self.read = paths

    def _read_result(self, payload: Payload) -> None:
        result = payload.get("tool_response") or payload.get("tool_result")
        output = _text(result, "llmContent", "text_result_for_llm")
        if self.name == "PostToolUseFailure" and not payload.get("is_interrupt"):
            self.output, self.has_failed = _text(payload, "error", "error_message"), True
        elif output and re.search(_FAILED, output):
            self.output, self.has_failed = output, True
        elif self.client == "codex" and isinstance(result, str):
            self.output = result  # Codex gives no exit code.

    def telling(self, lines: list[str], messages: list[str]) -> Payload:
        """Returns the answer that gives lines to the model, and messages to the user."""
        answer: Payload = {"systemMessage": "\n".join(messages)} if messages else {}
        if not lines:
            return answer
        context = without_tags("\n".join(lines))
        if self.client in ("copilot", "cursor"):
            return answer | {"additionalContext" if self.client == "copilot" else "additional_context": context}
        return answer | {"hookSpecificOutput": {"hookEventName": self._own_name, "additionalContext": context}}

    def stopping(self, lines: list[str], *, asks: bool) -> Payload:
        """Returns the answer that keeps a tool from running, or asks the user first. No answer ever allows one."""
        decision, reason = "ask" if asks else "deny", without_tags("\n".join(lines))
        if self.client == "gemini":
            return {"decision": decision, "reason": reason}
        if self.client == "cursor":
            return {"permission": decision, "user_message": reason, "agent_message": reason}
        answer: Payload = {"permissionDecision": decision, "permissionDecisionReason": reason}
        return answer if self.client == "copilot" else {"hookSpecificOutput": {"hookEventName": self.name} | answer}
