import os
from pathlib import Path

import pytest
from hypothesis import settings
from support.sandbox import Sandbox

from dreamcheck import config
from dreamcheck.similarity import embeddings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the real home, client or git settings."""
    for name in list(os.environ):
        if name.startswith(
            ("CLAUDE", "CODEX", "GEMINI", "COPILOT", "OPENCODE", "ANTHROPIC", "OPENAI", "GIT_", "XDG_", "DREAMCHECK_")
        ) or name in ("FORCE_COLOR", "COLUMNS", "VISUAL"):
            monkeypatch.delenv(name)
    home = tmp_path.resolve() / "home"
    home.mkdir()
    values = {
        "HOME": home,
        "USERPROFILE": home,
        "CLAUDE_CONFIG_DIR": home / ".claude",
        "DREAMCHECK_HOME": home / "dreamcheck",
        "GIT_CONFIG_NOSYSTEM": 1,
    }
    for role in ("AUTHOR", "COMMITTER"):
        values |= {f"GIT_{role}_NAME": "Dev", f"GIT_{role}_EMAIL": "dev@example.com"}
    for name, value in values.items():
        monkeypatch.setenv(name, str(value))
    return home


@pytest.fixture(autouse=os.name == "nt")
def on_windows(monkeypatch):
    """Skips a test that makes a link or a named pipe, and has the others write and read text as on POSIX.

    The product always names its encoding, which a source rule holds.
    """
    monkeypatch.setattr(Path, "symlink_to", lambda *_, **__: pytest.skip("needs symbolic links"))
    monkeypatch.setattr(os, "mkfifo", lambda *_: pytest.skip("needs named pipes"), raising=False)
    read, write = Path.read_text, Path.write_text
    monkeypatch.setattr(Path, "read_text", lambda path, encoding="utf-8", **more: read(path, encoding, **more))

    def write_text(path, text, encoding=None, **more):
        return write(path, text, encoding, **more) if encoding else write(path, text, "utf-8", newline="\n")

    monkeypatch.setattr(Path, "write_text", write_text)


@pytest.fixture
def model():
    """The folder of the real embedding model. A test gets to use it only by naming it in `semantic.model`."""
    folder = Path(__file__).parents[1].resolve() / ".cache/embedder/models/Xenova--all-MiniLM-L6-v2"
    if embeddings.model_state(config.from_values({"semantic.model": str(folder)})) != "ready":
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the embedding model, which scripts/test fetches")
    return folder


@pytest.fixture
def shop(home):
    """A repo with one commit, and no memory yet."""
    box = Sandbox(home / "shop")
    box.git("init", "-q", "-b", "main")
    box.commit(
        "Start",
        {
            "Makefile": "check:\n\techo ok\n",
            "src/app.py": "PORT = 8080\nMAX_RETRIES = 3\n\n\ndef start_server():\n    return PORT\n",
            "src/billing.py": "def send_invoice(order):\n    return order.total\n",
        },
    )
    return box
