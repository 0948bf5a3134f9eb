"""A project with real git, a real store and real transcripts, driven through the real command line."""

import contextlib
import io
import json
import os
import re
import secrets
import sqlite3
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.cli.main import run

SAMPLES = Path(__file__).parents[1] / "samples"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def snapshot(folder):
    """Every file's bytes and mtime, and every folder, apart from the record of dreams."""
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_mtime_ns) if path.is_file() else None
        for path in folder.rglob("*")
        if not path.name.startswith(".consolidation-")
    }


def made_up_password():
    return f"Zq9x7K{secrets.token_hex(5)}w"  # It looks random even if chance gives only digits.


class Sandbox:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.config = Path(os.environ["CLAUDE_CONFIG_DIR"])
        self.data = Path(os.environ["DREAMCHECK_HOME"])
        self.sessions = self.config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(root))
        self.memory = self.sessions / "memory"
        self.index = self.memory / "MEMORY.md"
        self._rows = 0

    def git(self, *args, env=None):
        command = ["git", *map(str, args)]
        done = subprocess.run(command, cwd=self.root, env=os.environ | (env or {}), capture_output=True)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        """None removes a file."""
        for name, content in files.items():
            if content is None:
                (self.root / name).unlink()
            else:
                write(self.root / name, content)

    def commit(self, message, files=None, days_ago=None):
        self.write(files or {})
        self.git("add", "-A")
        when = {f"GIT_{role}_DATE": clock.now(-days_ago) for role in ("AUTHOR", "COMMITTER")} if days_ago else None
        self.git("commit", "-q", "--allow-empty", "-m", message, env=when)
        return self.git("rev-parse", "HEAD")

    def move(self, old, new, days_ago=None):
        (self.root / new).parent.mkdir(parents=True, exist_ok=True)
        self.git("mv", old, new)
        return self.commit(f"Move {old}", days_ago=days_ago)

    def configure(self, text):
        write(self.data / "config.toml", text)

    def fact(self, name, body, type="project", description=None, indexed=True):
        cue = description or f"About {name}"
        path = write(
            self.memory / f"{name}.md",
            f"---\nname: {name}\ndescription: {cue}\nmetadata:\n  type: {type}\n---\n\n{body}\n",
        )
        if indexed:
            self.append(self.index, f"- [{name}]({name}.md) — {cue}\n")
        return path

    def append(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(text.encode())

    def row(self, type, content, session="s1", **fields):
        self._rows += 1
        row = {
            "type": type,
            "uuid": str(uuid.uuid4()),
            "sessionId": session,
            "cwd": str(self.root),
            "timestamp": clock.iso(1_790_000_000 + self._rows),
            "message": {"role": type, "content": content},
        } | fields
        self.append(self.sessions / f"{session}.jsonl", json.dumps(row) + "\n")
        return row["uuid"]

    def say(self, text, **fields):
        return self.row("user", text, **{"origin": {"kind": "human"}, "promptSource": "typed"} | fields)

    def call(self, tool, error=None, output="ok", session="s1", **given):
        id = f"toolu_{uuid.uuid4().hex}"
        self.row("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": given}], session)
        result = {"type": "tool_result", "tool_use_id": id, "content": error or output, "is_error": bool(error)}
        return self.row("user", [result], session)

    def run(self, *args):
        """In this process, from the boundary inward."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = run(["-C", str(self.root), *map(str, args)])
        assert status != 3, (self.data / "error.log").read_text()[-900:]
        return Run(status, out.getvalue(), err.getvalue())

    def spawn(self, *args, prelude="", env=None, stdin=b"", **options):
        """As a process of its own, after some Python that can make things go wrong."""
        command = [sys.executable, "-c", f"{prelude}\nfrom dreamcheck.__main__ import main\nmain()", *map(str, args)]
        done = subprocess.run(
            command, cwd=self.root, env=os.environ | (env or {}), input=stdin, capture_output=True, **options
        )
        return Run(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))

    def json(self, *args, status=0):
        done = self.run(*args, "--json")
        assert done.status == status, done
        return done.json

    def findings(self, *args):
        done = self.run("check", *args, "--json")
        assert done.status == bool(done.json["findings"])
        return done.json["findings"]

    def flagged(self, *args):
        return [(finding["kind"], finding["text"]) for finding in self.findings(*args)]

    def proposals(self, *args):
        return self.json("review", "list", *args)["proposals"]

    def tasks(self, kind):
        return [task for task in self.json("dream", "begin")["tasks"] if task["kind"] == kind]

    def answer(self, task, status=0, **answer):
        file = write(self.data / "answers.json", json.dumps({"answers": [{"task": task["id"], "answer": answer}]}))
        return self.json("dream", "submit", file, status=status)["verdicts"]

    def sql(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.data / "state.db")) as db, db:
            return db.execute(statement, values).fetchall()

    def facts(self):
        return sorted(path.stem for path in self.memory.glob("*.md") if path != self.index)

    def stored_bytes(self):
        """Everything that dreamcheck may have written."""
        return b"".join(p.read_bytes() for folder in (self.memory, self.data) for p in folder.rglob("*") if p.is_file())


def project(root, files=None):
    """A repo with one commit."""
    box = Sandbox(root)
    box.git("init", "-q", "-b", "main")
    box.commit("Start", files)
    return box


def age(path, days):
    then = time.time() - days * clock.DAY
    os.utime(path, (then, then))
    return path
