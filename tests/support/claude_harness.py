"""Drive the real Claude Code client offline, against a scripted Messages API.

Standard library only (run on Python 3.11, Linux). No account, key or network is used.

    npm install --prefix .cache/claude @anthropic-ai/claude-code@2.1.358
    export CLAUDE_BIN=$PWD/.cache/claude/node_modules/.bin/claude
    python claude_harness.py selftest                 # isolates itself
    python claude_harness.py isolate pytest tests/e2e # any command, loopback only

Where there are no network namespaces, `selftest --no-netns` goes without one.

In a test:

    with MockAPI([tool("Bash", command="echo hi"), "done"]) as api:
        box = Sandbox(tmp_path, api)
        run = box.ask("say hi", "--allowedTools", "Bash", cwd=box.project("demo"))
    assert run.json["result"] == "done"
    assert "hi" in api.turns[-1].tool_results()[0]["content"]

Keep the sandbox root outside your checkout and your home directory: the client
reads CLAUDE.md from every ancestor of its working directory.
"""

from __future__ import annotations

import json
import os
import re
import select
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

if sys.platform != "win32":  # The scripted API needs none of these.
    import fcntl
    import pty
    import termios
from pathlib import Path

TESTED_WITH = "2.1.358"
DUMMY_KEY = "dummy-key-for-the-loopback-mock"

# `claude -p` as a plain LLM call: no hooks, instructions, memory, tools or transcript.
BACKEND_FLAGS = (
    "--safe-mode",
    "--no-session-persistence",
    "--tools",
    "",
    "--strict-mcp-config",
    "--disable-slash-commands",
)
BACKEND_ENV = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}  # else "@path" in a prompt inlines that file


# --- Scripted replies ---------------------------------------------------------


def text(value: str) -> dict:
    """A text content block."""
    return {"type": "text", "text": value}


def tool(name: str, /, **arguments) -> dict:
    """A tool_use content block. The client really runs the tool."""
    return {"type": "tool_use", "name": name, "input": arguments}


@dataclass
class HTTPError:
    """Script entry that makes the mock answer with an API error."""

    status: int = 400
    kind: str = "invalid_request_error"
    message: str = "scripted error"


@dataclass
class Request:
    """One request the client sent."""

    path: str
    headers: dict
    body: dict

    @property
    def tools(self) -> list[str]:
        return [t.get("name", "") for t in self.body.get("tools", [])]

    @property
    def system(self) -> str:
        return _flatten(self.body.get("system", ""))

    @property
    def conversation(self) -> str:
        return "\n".join(_flatten(m["content"]) for m in self.body.get("messages", []))

    @property
    def text(self) -> str:
        """Everything the model would read, tool definitions aside."""
        return self.system + "\n" + self.conversation

    def tool_results(self) -> list[dict]:
        lists = (m["content"] for m in self.body.get("messages", []))
        return [b for c in lists if isinstance(c, list) for b in c if b["type"] == "tool_result"]


def _flatten(content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(b.get("text") or _flatten(b.get("content") or "") for b in content)


class MockAPI:
    """A Messages API on 127.0.0.1 that plays a script and records requests.

    A script entry is a string, a block, a list of blocks, an HTTPError, or a
    callable taking the Request and returning one of those. Each turn consumes
    one entry; when none is left the answer is `default` (same forms). Requests
    for which `is_side` is true (session titles and the like) get a stock
    answer and leave the script alone.
    """

    def __init__(self, script=(), default="ok", is_side=None):
        self.script = list(script)
        self.default = default
        self.is_side = is_side or _is_side_request
        self.requests: list[Request] = []  # everything
        self.turns: list[Request] = []  # only those answered from the script
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self._server.shutdown()
        self._server.server_close()

    def _reply(self, request: Request):
        if self.is_side(request):
            return '{"title": "Test session"}'
        with self._lock:
            self.turns.append(request)
            entry = self.script.pop(0) if self.script else self.default
        return entry(request) if callable(entry) else entry


def _is_side_request(request: Request) -> bool:
    """Title requests carry no tools and ask for a JSON output format."""
    return not request.tools and "format" in request.body.get("output_config", {})


def _message(reply, model: str) -> dict:
    blocks = [text(b) if isinstance(b, str) else dict(b) for b in (reply if isinstance(reply, list) else [reply])]
    calls = [b for b in blocks if b["type"] == "tool_use"]
    for call in calls:
        call.setdefault("id", "toolu_" + uuid.uuid4().hex[:24])
    return {
        "id": "msg_" + uuid.uuid4().hex[:24],
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": 100,
            "output_tokens": 20,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
        },
    }


def _events(message: dict):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = text(""), {"type": "text_delta", "text": block["text"]}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
    }
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def _send(self, status: int, payload, content_type="application/json"):
        data = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        try:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(data)))
            self.send_header("request-id", "req_" + uuid.uuid4().hex[:24])
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # the client was interrupted mid-request

    def _error(self, error: HTTPError):
        self._send(error.status, {"type": "error", "error": {"type": error.kind, "message": error.message}})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.path.split("?")[0], dict(self.headers), json.loads(raw or "{}"))
        self.server.mock.requests.append(request)
        if request.path == "/v1/messages/count_tokens":
            return self._send(200, {"input_tokens": len(raw) // 4})
        if request.path != "/v1/messages":
            return self._error(HTTPError(404, "not_found_error", "not mocked"))
        reply = self.server.mock._reply(request)
        if isinstance(reply, HTTPError):
            return self._error(reply)
        message = _message(reply, request.body.get("model", "mock"))
        if not request.body.get("stream"):
            return self._send(200, message)
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message))
        self._send(200, stream, "text/event-stream")

    do_GET = do_HEAD = do_POST


# --- The client in a sandbox --------------------------------------------------


def find_claude() -> str | None:
    """$CLAUDE_BIN or None. Never PATH, so that tests opt in to a pinned client."""
    path = os.environ.get("CLAUDE_BIN")
    return os.path.abspath(path) if path and os.access(path, os.X_OK) else None


def project_slug(path) -> str:
    """The client's folder name under projects/ for a resolved absolute path."""
    data = str(path).encode("utf-16-le", "surrogatepass")
    units = struct.unpack(f"<{len(data) // 2}H", data)
    slug = "".join(chr(u) if u < 128 and chr(u).isalnum() else "-" for u in units)
    if len(slug) <= 200:
        return slug
    value = 0
    for unit in units:  # the classic 31-multiplier string hash, as a signed int32
        value = (value * 31 + unit) % 2**32
    value, suffix = min(value, 2**32 - value), ""
    while value or not suffix:
        value, digit = divmod(value, 36)
        suffix = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + suffix
    return f"{slug[:200]}-{suffix}"


def read_jsonl(path) -> list[dict]:
    # Split on \n only: str.splitlines() would also split on U+2028 inside strings.
    return [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line]


def write(path, content) -> Path:
    """Write text (or JSON for a dict), making parents; a #! line makes it executable."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
    path.write_bytes(content.encode())
    if content.startswith("#!"):
        path.chmod(0o755)
    return path


@dataclass
class Run:
    returncode: int
    stdout: str
    stderr: str
    seconds: float

    @property
    def json(self) -> dict:
        return json.loads(self.stdout)


class Sandbox:
    """A scratch HOME and config directory. The client inherits no variable of ours."""

    def __init__(self, root, api: MockAPI, claude=None, path=(), env=None):
        self.claude = claude or find_claude()
        if not self.claude:
            raise RuntimeError("set CLAUDE_BIN to the Claude Code executable")
        self.root = Path(root).resolve()
        self.home = self.root / "home"
        self.config = self.home / ".claude"
        for folder in (self.config, self.root / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(self.home),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "TMPDIR": str(self.root / "tmp"),
            "CLAUDE_CODE_TMPDIR": str(self.root / "tmp"),
            "PATH": os.pathsep.join([*map(str, path), "/usr/bin", "/bin"]),
            "SHELL": shutil.which("bash", path="/usr/bin:/bin") or "/bin/sh",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            **(env or {}),
        }

    def git(self, cwd, *args) -> str:
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        return subprocess.run(
            ["git", *identity, *map(str, args)], cwd=cwd, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def project(self, name="demo", files=None, git=True) -> Path:
        """Make HOME/name with the given {relative path: content}, committed if git."""
        folder = self.home / name
        folder.mkdir(parents=True, exist_ok=True)
        for relative, content in (files or {}).items():
            write(folder / relative, content)
        if git:
            self.git(folder, "init", "-q", "-b", "main")
            self.git(folder, "add", "-A")
            self.git(folder, "commit", "-q", "--allow-empty", "-m", "init")
        return folder

    def settings(self, **values) -> None:
        """Merge top-level keys into the user settings file."""
        path = self.config / "settings.json"
        write(path, {**(json.loads(path.read_text()) if path.exists() else {}), **values})

    def memory_dir(self, project_root) -> Path:
        return self.config / "projects" / project_slug(Path(project_root).resolve()) / "memory"

    def transcripts(self) -> list[Path]:
        """Main-session transcripts, oldest first."""
        return sorted(self.config.glob("projects/*/*.jsonl"), key=lambda p: p.stat().st_mtime)

    def record_hooks(self, *events) -> None:
        """Set user hooks (replacing any) that log their stdin; see hook_payloads()."""
        log = shlex.quote(str(self.root / "hooks.jsonl"))
        hook = {"type": "command", "command": f"printf '%s\\n' \"$(cat)\" >> {log}"}
        self.settings(hooks={event: [{"hooks": [hook]}] for event in events})

    def hook_payloads(self) -> list[dict]:
        log = self.root / "hooks.jsonl"
        return read_jsonl(log) if log.exists() else []

    def run(self, *args, cwd=None, stdin="", env=None, timeout=90) -> Run:
        """Run `claude ARGS`. A None in env removes that variable."""
        merged = {k: str(v) for k, v in {**self.env, **(env or {})}.items() if v is not None}
        start = time.monotonic()
        with subprocess.Popen(
            [self.claude, *map(str, args)],
            cwd=cwd or self.home,
            env=merged,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(stdin, timeout=timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return Run(process.returncode, out, err, time.monotonic() - start)

    def ask(self, prompt: str, *args, **options) -> Run:
        """One headless turn. The prompt goes on stdin, out of reach of variadic flags."""
        return self.run("-p", "--output-format", "json", *args, stdin=prompt, **options)

    def terminal(self, *args, cwd) -> Terminal:
        """The interactive client on a pty, with first-run and trust dialogs pre-answered."""
        path = self.config / ".claude.json"
        state = json.loads(path.read_text()) if path.exists() else {}
        state.update(
            hasCompletedOnboarding=True,
            theme="dark",
            customApiKeyResponses={"approved": [DUMMY_KEY[-20:]], "rejected": []},
        )
        state.setdefault("projects", {}).setdefault(str(cwd), {})["hasTrustDialogAccepted"] = True
        write(path, state)
        return Terminal([self.claude, *map(str, args)], cwd, self.env)


class Terminal:
    """Just enough of a terminal to type at the client and wait for words."""

    _ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()].|.)")

    def __init__(self, argv, cwd, env):
        self._fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
        self.process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=child, stdout=child, stderr=child, start_new_session=True
        )
        os.close(child)
        self._raw = b""

    def __enter__(self):
        return self

    def __exit__(self, *exc):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._fd)

    @property
    def output(self) -> str:
        """All that was drawn so far, without escape sequences."""
        return self._ESCAPES.sub("", self._raw.decode(errors="replace"))

    def pump(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if select.select([self._fd], [], [], 0.05)[0]:
                try:
                    self._raw += os.read(self._fd, 65536)
                except OSError:  # the client has exited
                    time.sleep(0.05)

    def wait(self, until, timeout=30) -> None:
        """Wait for a string (whitespace is ignored) or for a callable to be true."""

        def squeeze(value):
            return re.sub(r"\s", "", value)

        deadline = time.monotonic() + timeout
        while not (until() if callable(until) else squeeze(until) in squeeze(self.output)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited for {until!r}; last output:\n{self.output[-2000:]}")
            self.pump(0.1)

    def keys(self, data: str) -> None:
        os.write(self._fd, data.encode())
        self.pump(0.4)

    def submit(self, line: str) -> None:
        self.keys(line)
        self.keys("\r")  # sent apart, or it is taken as part of a paste

    def exit(self) -> None:
        self.submit("/exit")
        self.wait(lambda: self.process.poll() is not None)


# --- Network isolation --------------------------------------------------------


def is_isolated() -> bool:
    """True when loopback is the only interface that is up (Linux only)."""
    if sys.platform != "linux":
        return False
    up = []
    with socket.socket() as sock:
        for _, name in socket.if_nameindex():
            reply = fcntl.ioctl(sock, 0x8913, struct.pack("40s", name.encode()))  # SIOCGIFFLAGS
            if struct.unpack_from("16sH", reply)[1] & 1:  # IFF_UP
                up.append(name)
    return up == ["lo"]


def isolate(argv) -> int:
    """Run argv in a new network namespace with only loopback up; fail if there is none."""
    if shutil.which("unshare"):
        for flags in ("-n", "-rn"):  # as root, else through a user namespace
            if subprocess.run(["unshare", flags, "true"], capture_output=True).returncode == 0:
                return subprocess.call(["unshare", flags, sys.executable, __file__, "_inside", *argv])
    raise SystemExit("no network namespace available; run the command directly to go without one")


def _inside(argv) -> None:
    with socket.socket() as sock:  # SIOCSIFFLAGS with IFF_UP | IFF_LOOPBACK | IFF_RUNNING
        fcntl.ioctl(sock, 0x8914, struct.pack("16sH22x", b"lo", 0x49))
    os.execvp(argv[0], argv)


# --- Self-test, doubling as a worked example ----------------------------------


def _example_marketplace(root: Path) -> Path:
    write(
        root / ".claude-plugin/marketplace.json",
        {
            "name": "local",
            "description": "Test marketplace",
            "owner": {"name": "Dev"},
            "plugins": [{"name": "demo", "source": "./plugin"}],
        },
    )
    write(
        root / "plugin/.claude-plugin/plugin.json",
        {"name": "demo", "version": "0.1.0", "description": "Demo", "author": {"name": "Dev"}},
    )
    write(root / "plugin/bin/demo", '#!/bin/sh\necho "via-$1"\n')
    write(
        root / "plugin/hooks/hooks.json",
        {
            "hooks": {
                "SessionStart": [{"hooks": [{"type": "command", "command": '"${CLAUDE_PLUGIN_ROOT}/bin/demo" hook'}]}]
            }
        },
    )
    write(
        root / "plugin/skills/check/SKILL.md",
        "---\nname: check\ndescription: Demo\nallowed-tools: Bash(demo *)\n---\n!`demo skill`\n",
    )
    return root


def selftest() -> None:
    with tempfile.TemporaryDirectory() as root, MockAPI() as api:
        box = Sandbox(root, api)
        print(f"client {box.run('--version').stdout.strip()}; written against {TESTED_WITH}")
        project = box.project("my app_v1.0 é😀" + "x" * 200, {"CLAUDE.md": "RULE-CANARY\n"})
        write(box.memory_dir(project) / "MEMORY.md", "".join(f"- note{n}.\n" for n in range(1, 251)))
        box.record_hooks("SessionStart", "PostToolUse", "SessionEnd")

        api.script = [tool("Bash", command="echo $((6 * 7))"), "done"]
        run = box.ask("multiply", "--allowedTools", "Bash", cwd=project)
        assert run.json["result"] == "done", run
        first, second = api.turns
        assert "RULE-CANARY" in first.text
        assert "- note200." in first.text and "- note250." not in first.text
        assert second.tool_results()[0]["content"] == "42"
        assert [p["hook_event_name"] for p in box.hook_payloads()] == ["SessionStart", "PostToolUse", "SessionEnd"]
        assert [p.stem for p in box.transcripts()] == [run.json["session_id"]]
        print("ok: instructions, memory cap, tool call, hooks, transcript")

        api.script = [tool("StructuredOutput", verdict="stale")]
        schema = {"type": "object", "properties": {"verdict": {"type": "string"}}, "required": ["verdict"]}
        run = box.ask(
            "judge @CLAUDE.md", *BACKEND_FLAGS, "--json-schema", json.dumps(schema), cwd=project, env=BACKEND_ENV
        )
        assert run.json["structured_output"] == {"verdict": "stale"}, run
        assert "RULE-CANARY" not in api.turns[-1].text and "note1." not in api.turns[-1].text
        assert len(box.hook_payloads()) == 3 and len(box.transcripts()) == 1
        print("ok: structured back end without hooks, memory or transcript")

        market = _example_marketplace(box.root / "market")
        for args in (
            ("validate", "--strict", market),
            ("validate", "--strict", market / "plugin"),
            ("marketplace", "add", market),
            ("install", "demo@local"),
        ):
            run = box.run("plugin", *args)
            assert run.returncode == 0, run
        box.ask("/demo:check", cwd=project)
        assert "via-hook" in api.turns[-1].text and "via-skill" in api.turns[-1].text
        print("ok: plugin validates, installs and runs")

        api.script = ["TERMINAL-REPLY"]
        with box.terminal(cwd=project) as terminal:
            terminal.wait("❯")
            terminal.submit("hello")
            terminal.wait("TERMINAL-REPLY")
            terminal.exit()
        assert box.hook_payloads()[-1]["reason"] == "prompt_input_exit"
        print("ok: interactive session")


def main(argv) -> int:
    if argv[:1] == ["_inside"]:
        _inside(argv[1:])
    if argv[:1] == ["isolate"] and argv[1:]:
        return isolate(argv[1:])
    if argv[:1] == ["selftest"]:
        if not is_isolated() and "--no-netns" not in argv:
            return isolate([sys.executable, __file__, "selftest", "--no-netns"])
        selftest()
        return 0
    print(__doc__)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
