"""The backend that runs `claude -p` as a plain model call, on the user's own subscription or key."""

import json
import os
import subprocess
import tempfile
from typing import Any

from dreamcheck import config, system
from dreamcheck.llm.base import SYSTEM, Backend, BackendFailure, Reply, classify_status, timed_out
from dreamcheck.text import decode, load_json

# These turn off hooks, instructions, memory, tools and the transcript. `--bare` would lock subscribers out, and
# older clients have no `--safe-mode`. Without the attachments switch, `@path` in a quoted turn inlines that file.
_FLAGS = (
    *("-p", "--output-format", "json", "--no-session-persistence", "--tools", ""),
    *("--strict-mcp-config", "--disable-slash-commands", "--settings", '{"disableAllHooks": true}'),
)
_SWITCHES = {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in ("ATTACHMENTS", "AUTO_MEMORY", "CLAUDE_MDS")}


def _run(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> subprocess.CompletedProcess[bytes]:
    program = system.find_program("claude", or_script=True)
    assert program
    options = ["--json-schema", json.dumps(schema), "--system-prompt", SYSTEM, "--model", settings.model]
    environment = os.environ | _SWITCHES | {"CLAUDE_CODE_MAX_RETRIES": "0"}
    try:
        # It runs outside the project, whose settings the client would otherwise read.
        with tempfile.TemporaryDirectory() as folder:
            return subprocess.run(
                [program, *_FLAGS, *options],
                input=prompt.encode(),
                capture_output=True,
                cwd=folder,
                env=environment,
                timeout=settings.timeout,
            )
    except subprocess.TimeoutExpired as error:
        raise timed_out(settings) from error
    except OSError as error:
        raise BackendFailure("setup", f"{program}: {error.strerror}") from error


def _complete(settings: config.BackendSettings, prompt: str, schema: dict[str, Any]) -> Reply:
    process = _run(settings, prompt, schema)
    try:
        result = load_json(process.stdout.decode())
        result = result[-1] if isinstance(result, list) else result  # It is a list if the user set `verbose`.
        usage = result.get("usage") or {}
    except (ValueError, IndexError, AttributeError) as error:
        raise BackendFailure("setup", decode(process.stderr).strip()[-200:] or "it printed no JSON") from error
    input_tokens = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_"))
    text = json.dumps(result.get("structured_output"))
    reply = Reply(text, input_tokens, usage.get("output_tokens") or 0, result.get("total_cost_usd"))
    if not result.get("is_error"):
        return reply
    detail = str(result.get("result") or result.get("subtype"))
    if status := result.get("api_error_status"):
        raise BackendFailure(classify_status(status), detail, reply)
    if "structured_output" in str(result.get("subtype")):
        raise BackendFailure("invalid_reply", detail, reply)
    # With no status to go by, "Please run /login" tells a missing login from a network that is down.
    raise BackendFailure("auth" if "log" in detail.lower() else "connection", detail, reply)


BACKEND = Backend("sonnet", "", _complete, program="claude")
