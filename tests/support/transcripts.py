"""Puts a sample session of Codex, Gemini CLI, Copilot CLI or OpenCode where that client keeps it."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from support.sandbox import SAMPLES, write

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PLACES = {
    "codex": ".codex/sessions/rollout-a.jsonl",
    "codex-0.145.0": ".codex/archived_sessions/rollout-b.jsonl.zst",
    "gemini-compressed": ".gemini/tmp/shop/chats/session-a.jsonl",
    "copilot": ".copilot/session-state/a/events.jsonl",
    "opencode": ".local/share/opencode/opencode.db",
}
TRANSCRIPTS = {client: next((SAMPLES / client).glob("*.*")) for client in _PLACES}


def lay_out(box, client, data):
    """Stores the bytes of a sample as a session in this project, and returns the file."""
    path, data = Path.home() / _PLACES[client], data.replace(b"/home/dev/shop", box.root.as_posix().encode())
    write(Path.home() / ".gemini/projects.json", json.dumps({"projects": {str(box.root): "shop"}}))
    if path.suffix != ".db":
        return write(path, zstd.compress(data) if path.suffix == ".zst" else data)
    with closing(sqlite3.connect(write(path, b""))) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {data.decode()}")
    return path
