"""Saves a whole home as JSON, and brings it back in another folder at the time when it was saved.

Many ids are digests of absolute paths. While a home is saved or in use, `portable_digests` hashes a fixed word in
place of the folder's name, so the same ids come out wherever the home is.
"""

import hashlib
import json
import os
import re
import sqlite3
import subprocess
import time
import zlib
from contextlib import closing

from compatibility.busy_project import import_everything
from support.formats import places
from support.sandbox import Sandbox, write

_REPOS = ("shop", "web")
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT")


def portable(text, home):
    for placeholder, value in places(home).items():
        text = text.replace(json.dumps(value)[1:-1], placeholder)
    return text


def portable_digests(home, monkeypatch):
    real, names = hashlib.sha256, places(home)

    def sha256(data=b"", **options):
        for placeholder, value in names.items():
            data = bytes(data).replace(value.encode(), placeholder.encode())
        return real(data, **options)

    monkeypatch.setattr(hashlib, "sha256", sha256)


def dump(box):
    with closing(sqlite3.connect(box.data / "state.db")) as db:
        return [*db.iterdump(), f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]};"]


def execute(box, statements):
    with closing(sqlite3.connect(box.data / "state.db")) as db:
        db.executescript("\n".join(["PRAGMA synchronous = OFF;", *statements]))


def notes(home):
    found = []
    for folder, below, names in os.walk(home):
        below[:] = [name for name in below if not name.startswith(".git")]
        found += [home / folder / name for name in names if name.endswith(".md")]
    return {path.relative_to(home).as_posix(): path.read_text("utf-8") for path in sorted(found)}


def save(box, home):
    """Leaves out transcripts, as the client deletes those in time. Each repo is kept as a stream with its dates."""
    folders = (box.config, home / ".onlooker", box.root / ".claude")
    paths = {path for folder in folders for path in folder.rglob("*") if path.is_file() and path.parent != box.sessions}
    paths |= {box.data / "config.toml", *(home / name for name in notes(home))}
    return {
        "time": time.time(),
        "repos": {name: Sandbox(home / name).git("fast-export", "main") + "\n" for name in _REPOS},
        "files": {p.relative_to(home).as_posix(): [p.stat().st_mtime_ns, p.read_text("utf-8")] for p in sorted(paths)},
        "database": dump(box),
    }


def restore(text, home, monkeypatch):
    """Returns the project, with the whole recording as its `saved`."""
    for placeholder, value in places(home).items():
        text = text.replace(placeholder, json.dumps(value)[1:-1])
    saved = json.loads(text)
    for name, stream in saved["repos"].items():
        repo = Sandbox(home / name)
        repo.git("init", "-q", "-b", "main")
        subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.root, input=stream.encode(), check=True)
        repo.git("reset", "-q", "--hard")
    for name, (mtime, content) in saved["files"].items():
        os.utime(write(home / name, content), ns=(mtime, mtime))
    box = Sandbox(home / "shop")
    execute(box, saved["database"])
    real, offset = time.time, saved["time"] - time.time()
    monkeypatch.setattr(time, "time", lambda: real() + offset)
    portable_digests(home, monkeypatch)
    box.saved = saved
    return box


def effect(box, home, *command):
    """Runs a command, and returns its result with the lines that it added to notes or took out, apart from times."""

    def lines():
        return {(name, line) for name, text in notes(home).items() for line in text.splitlines() if line.strip()}

    before, result = lines(), box.json(*command)
    after, changed = lines(), {}
    for sign, found in (("-", before - after), ("+", after - before)):
        for name, line in sorted(found):
            if not _STAMP.search(line):
                changed.setdefault(name, []).append(sign + line)
    return result, changed


def propose_again(box):
    """Runs everything that queues proposals without a model, and returns the ids that are new."""
    known = set(box.sql("SELECT id FROM proposals"))
    box.json("consolidate", "scan")
    box.run("check", "--deep", "--fix", "--json")
    box.json("pull")
    import_everything(box)
    box.json("dream")
    return sorted(id for (id,) in set(box.sql("SELECT id FROM proposals")) - known)


def finding_ids(box):
    results = box.run("check", "--format", "sarif").json["runs"][0]["results"]
    return [f["id"] for f in box.findings()] + [r["partialFingerprints"]["dreamcheck/v1"] for r in results]


def vault_digests(box):
    """Reads the vault again, and returns how its ledger then knows each note and insight."""
    box.json("vault", "insights", "--distill")
    box.json("vault", "projects", "update")
    rows = box.sql("SELECT part, data FROM vault_records ORDER BY seq")
    latest = {part: json.loads(zlib.decompress(data)) for part, data in rows}
    return {
        "notes": {id: seen[1:3] for id, seen in latest["Insights"]["notes"].items()},
        "insights": sorted(latest["Insights"]["written"]),
        "projects": {id: seen[0] for id, seen in latest["Projects"]["notes"].items()},
        "parts": sorted(latest),
    }
