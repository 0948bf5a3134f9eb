"""Builds other memory tools' data in the formats that they write."""

import contextlib
import hashlib
import json
import sqlite3

from support.sandbox import write

THEN = "2026-03-04T05:06:07Z"
ULID = "01JNQ4Z8K3T9V2W6X7Y8Z9A0BC"
RULES = ("Keep replies short.", "Name branches after tickets.", "Write commit subjects in lower case.")


def key_of(name):
    return hashlib.sha256(name.encode()).hexdigest()[:12]


class Onlooker:
    """Writes Onlooker's files for one project, which is the sandbox unless `name` says otherwise."""

    def __init__(self, box, home, name=None):
        self.root, self.key, self._count = home / ".onlooker", key_of(name or f"root:{box.root}"), 0

    def put(self, plugin, name, value):
        return write(self.root / plugin / self.key / name, json.dumps(value, indent=2))

    def _id(self):
        self._count += 1
        return f"{ULID[:22]}{self._count:04}"

    def artifact(self, summary, detail=None, kind="decision", session="old-1", files=()):
        id = self._id()
        fields = {"id": id, "kind": kind, "summary": summary, "detail": detail, "files": list(files)}
        self.put("archivist", f"{kind}s/{id}.json", fields | {"session_id": session, "created_at": THEN})
        return id

    def proposal(self, body, status="pending", type="feedback", artifacts=(), title="A proposal"):
        id, proposed = self._id(), {"type": type, "filename": "x.md", "title": title, "body": body}
        fields = {"id": id, "created_at": THEN, "proposed": proposed, "status": status}
        sources = {"source_artifact_ids": list(artifacts), "source_session_ids": ["old-1"]}
        return self.put("librarian", f"proposals/{id}.json", fields | sources)

    def tombstone(self, body):
        hashed = hashlib.sha256(" ".join(body.lower().split()).encode()).hexdigest()[:16]
        self.put("librarian", f"tombstones/{hashed}.json", {"body_hash": hashed, "created_at": THEN})

    def chunks(self, session, *bodies):
        rows = (
            {"session_id": session, "chunk_index": n, "body_redacted": body, "created_at": THEN, "embedding": [0.1]}
            for n, body in enumerate(bodies)
        )
        text = "".join(json.dumps(row) + "\n" for row in rows)
        return write(self.root / "historian" / self.key / f"sessions/{session}.jsonl", text)


MIRROR = """
CREATE TABLE memories (id TEXT, conversation_id TEXT, memory_type TEXT, layer TEXT DEFAULT 'ego', title TEXT,
    content TEXT, context TEXT, journey TEXT, created_at TEXT, embedding BLOB, readiness_state TEXT DEFAULT 'observed',
    tags TEXT);
CREATE TABLE tasks (id TEXT, journey TEXT, title TEXT);
CREATE TABLE conversations (id TEXT, journey TEXT, title TEXT);
CREATE TABLE identity (id TEXT, layer TEXT, key TEXT, content TEXT, version TEXT, updated_at TEXT, metadata TEXT);
CREATE TABLE consolidations (id TEXT, action TEXT, proposal TEXT, source_memory_ids TEXT, target_layer TEXT,
    target_key TEXT, status TEXT, created_at TEXT);
"""


def insert(db, table, **row):
    db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values()))


def memory(db, content, **row):
    usual = {"id": "m0", "memory_type": "decision", "journey": "shop", "created_at": THEN}
    insert(db, "memories", content=content, **usual | row)


@contextlib.contextmanager
def database(path, schema):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; {schema}")
        yield db


def mirror(home, user="ana"):
    return database(home / ".mirror-minds" / user / "memory.db", MIRROR)


REGISTRY = """
CREATE TABLE projects (project_id, display_name, current_root, git_common_dir, domain_id, native_memory_dir, status);
CREATE TABLE facts (fact_id, stem, domain_id, canonical_path, revision, status, sensitivity);
CREATE TABLE holders (fact_id, project_id);
CREATE TABLE tombstones (fact_id, stem, domain_id);
"""


def registry(box):
    return database(box.config / "plugins/data/consolidate-memory/control.sqlite", REGISTRY)


def enrol(db, box):
    insert(db, "projects", project_id="p_1", current_root=str(box.root), domain_id="work", status="active")


def canonical(box, name, body, folder="work", **fields):
    """Writes a shared fact into a domain of consolidate-memory."""
    usual = {"schema_version": 3, "fact_id": f"f_{name}", "name": name, "description": f"All about {name}"}
    usual |= {"domain": folder, "sensitivity": "internal", "scope": "user-global", "status": "active"}
    header = "".join(f"{key}: {value}\n" for key, value in (usual | fields).items())
    return write(box.config / f"consolidate-memory/domains/{folder}/facts/{name}.md", f"---\n{header}---\n\n{body}\n")


def firstbrain(root):
    write(
        root / ".claude/memory/insights.md",
        "---\nupdated: 2026-03-04\nentry_count: 4\n---\n\n# Insights\n\n## Thematic Patterns\n\n"
        "### Frequent tag: docker\n- **Observation:** The tag docker is on 6 notes\n- **Confidence:** 0.7\n\n"
        "### Frequent tag: tea\n- **Observation:** Tea comes up often\n- **Confidence:** 0.35\n\n"
        "## Project Lessons\n\n### Lesson from Shop\n- **Observation:** Refunds need a second approver\n\n"
        "### Lesson from Garden\n- **Observation:** Tomatoes want more sun\n",
    )
    for name, decision in (("Shop", "Prices are stored in cents"), ("Garden", "Beds run north to south")):
        write(
            root / f".claude/memory/project-{name.lower()}.md",
            f"---\nproject: {name}\nstatus: active\nupdated: 2026-03-04\n---\n\n# Project Memory: {name}\n\n"
            f"## Key Decisions\n- {decision}\n\n## Blockers\n- Waiting for the bank\n\n## Context\n(none yet)\n",
        )


def texts(box):
    """Returns the texts of the pending imported proposals."""
    return sorted(entry["text"] for entry in box.json("import", "--list")["proposals"])


def left_out(result):
    return {reason: n for source in result["sources"] for reason, n in source["left_out"].items()}
