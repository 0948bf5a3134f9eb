"""The schema, as steps that are only ever appended. A database's version is the number of steps it has run."""

_FIRST = """
CREATE TABLE projects (
    id INTEGER PRIMARY KEY,
    root TEXT NOT NULL,
    memory_dir TEXT NOT NULL,
    gathered_turn INTEGER NOT NULL DEFAULT 0,
    gathered_call INTEGER NOT NULL DEFAULT 0,
    UNIQUE (root, memory_dir)
);

CREATE TABLE transcripts (
    project INTEGER NOT NULL,
    path TEXT NOT NULL,
    position INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (project, path)
);
CREATE TABLE turns (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    session TEXT NOT NULL,
    at TEXT NOT NULL,
    form TEXT NOT NULL,
    text TEXT NOT NULL,
    read_at TEXT NOT NULL,
    UNIQUE (project, uuid)
);
CREATE INDEX turns_by_session ON turns (project, session, seq);
CREATE INDEX turns_by_age ON turns (read_at);
CREATE TABLE open_calls (
    project INTEGER NOT NULL,
    id TEXT NOT NULL,
    tool TEXT NOT NULL,
    input TEXT NOT NULL,
    read_at TEXT NOT NULL,
    PRIMARY KEY (project, id)
) WITHOUT ROWID;
CREATE TABLE calls (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL,
    id TEXT NOT NULL,
    uuid TEXT NOT NULL,
    session TEXT NOT NULL,
    at TEXT NOT NULL,
    tool TEXT NOT NULL,
    input TEXT NOT NULL,
    error TEXT,
    read_at TEXT NOT NULL,
    UNIQUE (project, id)
);
CREATE INDEX calls_by_session ON calls (project, session, seq);
CREATE INDEX calls_by_age ON calls (read_at);

CREATE TABLE signals (
    project INTEGER NOT NULL,
    id TEXT NOT NULL,
    source TEXT NOT NULL,
    score REAL NOT NULL,
    at TEXT NOT NULL,
    state TEXT NOT NULL,
    data TEXT NOT NULL,
    read_at TEXT NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    project INTEGER NOT NULL,
    status TEXT NOT NULL,
    since TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE TABLE tombstones (
    project INTEGER NOT NULL,
    text TEXT NOT NULL,
    cause TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (project, text)
);
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project INTEGER NOT NULL,
    batch TEXT NOT NULL,
    proposal TEXT NOT NULL,
    summary TEXT NOT NULL,
    at TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE steps (
    change TEXT NOT NULL REFERENCES changes (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    before BLOB,
    after BLOB,
    before_mtime INTEGER,
    after_mtime INTEGER,
    mode INTEGER,
    new_folders INTEGER NOT NULL
);
CREATE INDEX steps_by_change ON steps (change);
CREATE TABLE open_cycles (project INTEGER PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE rechecks (
    project INTEGER NOT NULL,
    path TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (project, path)
)
"""

_LEDGER = """
CREATE TABLE model_calls (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL,
    at TEXT NOT NULL,
    backend TEXT NOT NULL,
    model TEXT NOT NULL,
    task TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd REAL,
    seconds REAL NOT NULL,
    outcome TEXT NOT NULL
)
"""

_FLEET = """
ALTER TABLE projects ADD COLUMN identity TEXT NOT NULL DEFAULT '';
ALTER TABLE projects ADD COLUMN remote TEXT NOT NULL DEFAULT '';
ALTER TABLE projects ADD COLUMN landmark TEXT NOT NULL DEFAULT '';
CREATE TABLE synced (
    remote TEXT NOT NULL,
    name TEXT NOT NULL,
    agreed TEXT NOT NULL,
    offered TEXT NOT NULL,
    proposal TEXT NOT NULL,
    PRIMARY KEY (remote, name)
)
"""

_AUDIT = """
CREATE TABLE sweeps (project INTEGER NOT NULL, at TEXT NOT NULL, by_model INTEGER NOT NULL);
CREATE TABLE judged (project INTEGER NOT NULL, key TEXT NOT NULL, at TEXT NOT NULL, PRIMARY KEY (project, key));
CREATE TABLE snapshots (
    project INTEGER NOT NULL,
    path TEXT NOT NULL,
    mtime INTEGER NOT NULL,
    size INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (project, path)
)
"""

_SESSIONS = """
ALTER TABLE projects ADD COLUMN noted_turn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE transcripts ADD COLUMN skipping INTEGER NOT NULL DEFAULT 0;
CREATE TABLE takeaways (
    project INTEGER NOT NULL,
    id TEXT NOT NULL,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    files TEXT NOT NULL,
    speaker TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    offered INTEGER NOT NULL,
    read_at TEXT NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX takeaways_by_time ON takeaways (project, pinned, at);
CREATE TABLE purged (
    project INTEGER NOT NULL,
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (project, kind, value)
) WITHOUT ROWID
"""

_WORKFLOWS = """
CREATE TABLE call_steps (
    call INTEGER PRIMARY KEY REFERENCES calls (seq) ON DELETE CASCADE,
    project INTEGER NOT NULL,
    second INTEGER,
    shape TEXT NOT NULL,
    withheld INTEGER NOT NULL
);
CREATE INDEX call_steps_by_shape ON call_steps (project, shape, second)
"""

_VAULTS = """
CREATE TABLE vault_records (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL,
    part TEXT NOT NULL,
    change TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE TRIGGER vault_record_undone AFTER UPDATE OF status ON changes WHEN new.status = 'undone'
BEGIN DELETE FROM vault_records WHERE change = new.id; END
"""

_IMPORTS = """
CREATE TABLE imported (
    project INTEGER NOT NULL,
    key TEXT NOT NULL,
    system TEXT NOT NULL,
    proposal TEXT NOT NULL,
    PRIMARY KEY (project, key)
) WITHOUT ROWID
"""

_VERDICTS = """
CREATE TABLE verdicts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL,
    key TEXT NOT NULL,
    at TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX verdicts_by_key ON verdicts (project, key);
CREATE TABLE open_checks (project INTEGER PRIMARY KEY, data TEXT NOT NULL)
"""

_GUARDS = """
CREATE TABLE guards (
    project INTEGER NOT NULL,
    id TEXT NOT NULL,
    file TEXT NOT NULL,
    reason TEXT NOT NULL,
    patterns TEXT NOT NULL
)
"""

# Transcripts are read again, for what release 0.1 left out. That could bring back words which a user has purged, so in
# such a project the `reread` row keeps those additions out. `turns.withdrawn` is the position of the rewind, or 0.
# Signals are scored again from the stored turns and calls, and one that no longer counts as a signal ranks last.
_EPISODES = """
ALTER TABLE projects ADD COLUMN gathered_report INTEGER NOT NULL DEFAULT 0;
ALTER TABLE transcripts ADD COLUMN expired_at TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN position INTEGER;
ALTER TABLE turns ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;
CREATE INDEX turns_by_parent ON turns (project, session, parent) WHERE parent != '';
ALTER TABLE calls ADD COLUMN position INTEGER;
ALTER TABLE calls ADD COLUMN output TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN rejected INTEGER NOT NULL DEFAULT 0;
CREATE TABLE reports (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    session TEXT NOT NULL,
    at TEXT NOT NULL,
    form TEXT NOT NULL,
    text TEXT NOT NULL,
    position INTEGER NOT NULL,
    read_at TEXT NOT NULL,
    UNIQUE (project, uuid)
);
CREATE INDEX reports_by_session ON reports (project, session);
CREATE INDEX reports_by_age ON reports (read_at);
ALTER TABLE signals ADD COLUMN session TEXT;
ALTER TABLE signals ADD COLUMN episode TEXT NOT NULL DEFAULT '';
CREATE INDEX signals_by_episode ON signals (project, episode);
UPDATE signals SET episode = id, session = json_extract(data, '$.session_id');
UPDATE signals SET score = -10 WHERE source != 'commit';
UPDATE turns SET withdrawn = 1
    WHERE text GLOB 'Another Claude session sent a message:*' OR text GLOB '<state_snapshot>*';
UPDATE transcripts SET position = 0, fingerprint = '';
UPDATE projects SET gathered_turn = 0, gathered_call = 0;
INSERT OR IGNORE INTO purged SELECT project, 'reread', strftime('%Y-%m-%dT%H:%M:%SZ') FROM purged WHERE kind = 'id'
"""

_ECHOES = "ALTER TABLE transcripts ADD COLUMN secret_rows TEXT NOT NULL DEFAULT ''"

STEPS = (
    _FIRST,
    _LEDGER,
    _FLEET,
    _AUDIT,
    _SESSIONS,
    _WORKFLOWS,
    _VAULTS,
    _IMPORTS,
    _VERDICTS,
    _GUARDS,
    _EPISODES,
    _ECHOES,
)
