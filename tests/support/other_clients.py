"""Drives Codex, Gemini CLI, Copilot CLI and OpenCode, each as a user would run it from a script."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.sandbox import write
from support.scripted_model import Use

DUMMY_KEY = "dummy-key-for-the-loopback-mock"
# The user has allowed these, and not `decide_proposals`.
HARMLESS_TOOLS = ("recall", "dream_begin", "dream_submit", "dream_finish")
_INHERITED = ("HOME", "CLAUDE_CONFIG_DIR", "DREAMCHECK_HOME", "PYTHONPATH", "GIT_CONFIG_NOSYSTEM")


class RealClient:
    """A client in a scratch home, with dreamcheck installed. Its user has allowed `make` and edits in the project."""

    name: str
    instruction_file: str  # A file that it loads.
    ignored_file: str  # An instruction file that it does not load.

    def __init__(self, project, model):
        self.project, self.model, self.home = project, model, Path.home()
        self.program = Path(os.environ["TEST_CLIENTS"], "node_modules/.bin", self.name)
        path = os.pathsep.join([str(Path(shutil.which("node")).parent), "/usr/bin", "/bin"])
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.env |= {"PATH": path, "SHELL": "/bin/bash", "LANG": "C.UTF-8", "TMPDIR": str(self.home.parent / "tmp")}
        Path(self.env["TMPDIR"]).mkdir(exist_ok=True)
        self.configure()
        project.json("install", self.name)

    def ask(self, prompt, *steps, consents=False):
        """Runs one session, and returns the text of each request to the model. `consents` allows applying."""
        self.model.steps, self.model.requests = list(steps), []
        command = [self.program, *self.arguments(prompt, consents)]
        with tempfile.TemporaryFile("w+") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            with subprocess.Popen(
                command, cwd=self.project.root, env=self.env, start_new_session=True, **streams
            ) as run:
                try:
                    run.wait(300)
                except subprocess.TimeoutExpired:
                    os.killpg(run.pid, signal.SIGKILL)
            log.seek(0)
            self.output = log.read()
        assert (run.returncode, self.model.steps) == (0, []), self.output
        return self.model.requests


class Codex(RealClient):
    name, instruction_file, ignored_file = "codex", "AGENTS.md", "CLAUDE.md"

    def __init__(self, project, model):
        super().__init__(project, model)
        self._trust_hooks()

    def configure(self):
        self.env["MOCK_KEY"] = DUMMY_KEY
        provider = f'name = "mock"\nbase_url = "{self.model.url}/v1"\nwire_api = "responses"\nenv_key = "MOCK_KEY"\n'
        # By default Codex waits a second for the server's tools, which would make these tests depend on timing.
        settings = 'model_provider = "mock"\nmcp_optional_startup_grace_ms = 60000\n'
        settings += "[analytics]\nenabled = false\n[features]\nplugins = false\n"
        write(self.home / ".codex/config.toml", f"{settings}[model_providers.mock]\n{provider}")

    def _trust_hooks(self):
        """Records what the dialog at start-up records when the user says yes."""
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project.root)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([self.program, "app-server"], env=self.env, text=True, **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
            server.communicate()
        for hook in reply["result"]["data"][0]["hooks"]:
            table = f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
            self.project.append(self.home / ".codex/config.toml", table)

    def arguments(self, prompt, consents):
        allowed = ["-c", 'mcp_servers.dreamcheck.tools.decide_proposals.approval_mode="approve"'] if consents else []
        return ["exec", "--sandbox", "workspace-write", *allowed, prompt]

    def shell(self, command):
        return Use("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")

    def create(self, path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch"
        return Use("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")

    def mcp(self, tool, **given):
        return Use("exec", f"text(await tools.mcp__dreamcheck__{tool}({json.dumps(given)}))")


class Gemini(RealClient):
    name, instruction_file, ignored_file = "gemini", "GEMINI.md", "AGENTS.md"

    def configure(self):
        self.env |= {
            "GEMINI_API_KEY": DUMMY_KEY,
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_CLI_NO_RELAUNCH": "1",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        write(self.home / ".gemini/settings.json", f"// Settings may have comments.\n{json.dumps(settings)}")
        write(self.home / ".gemini/trustedFolders.json", json.dumps({str(self.project.root): "TRUST_FOLDER"}))

    def arguments(self, prompt, consents):
        tools = [f"mcp_dreamcheck_{tool}" for tool in (*HARMLESS_TOOLS, *["decide_proposals"] * consents)]
        return ["--allowed-tools", ",".join(["run_shell_command(make)", "write_file", *tools]), "-p", prompt]

    def shell(self, command):
        return Use("run_shell_command", {"command": command})

    def create(self, path):
        return Use("write_file", {"file_path": str(path), "content": "new\n"})

    def mcp(self, tool, **given):
        return Use(f"mcp_dreamcheck_{tool}", given)


class Copilot(RealClient):
    name, instruction_file, ignored_file = "copilot", ".github/copilot-instructions.md", ".cursorrules"

    def configure(self):
        self.env |= {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "scripted"}
        self.env["COPILOT_PKG_CACHE_HOME"] = f"{os.environ['TEST_CLIENTS']}/copilot"  # Where it unpacks itself, once.
        self.env["COPILOT_PROVIDER_BASE_URL"] = f"{self.model.url}/v1"

    def arguments(self, prompt, consents):
        tools = [f"dreamcheck({tool})" for tool in (*HARMLESS_TOOLS, *["decide_proposals"] * consents)]
        return [
            "--no-auto-update",
            *(f"--allow-tool={tool}" for tool in ("shell(make:*)", "write", *tools)),
            "-p",
            prompt,
        ]

    def shell(self, command):
        return Use("bash", {"command": command, "description": "Run it"})

    def create(self, path):
        return Use("create", {"path": str(path), "file_text": "new\n"})

    def mcp(self, tool, **given):
        return Use(f"dreamcheck-{tool}", given)


class OpenCode(RealClient):
    name, instruction_file, ignored_file = "opencode", "AGENTS.md", "CLAUDE.md"

    def configure(self):
        features = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in features}
        self.env["npm_config_registry"] = self.model.url
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": DUMMY_KEY}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
        settings = {"provider": {"mock": provider}, "model": "mock/scripted", "snapshot": False, "permission": "allow"}
        write(self.home / ".config/opencode/opencode.json", json.dumps(settings))

    def arguments(self, prompt, consents):
        return ["run", "--title", "Test", *["--auto"] * consents, prompt]

    def shell(self, command):
        return Use("bash", {"command": command, "description": "Run it"})

    def create(self, path):
        return Use("write", {"filePath": str(path), "content": "new\n"})

    def mcp(self, tool, **given):
        return Use(f"dreamcheck_{tool}", given)
