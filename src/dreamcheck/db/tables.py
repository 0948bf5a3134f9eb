"""The table registry: who owns each table, and what purge, ageing, adoption and recovery do with it.

A new table or text column needs an entry here. Tests compare the registry with the schema, and with the SQL in the
source: outside this package, only a table's owners and readers may name it.
"""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from dreamcheck.db.database import Database, among


class Table(NamedTuple):
    """One table. Lists of modules, columns and tables are separated by spaces."""

    owners: str
    readers: str = ""  # Other modules that read it, because they join it or cannot import an owner.
    text: str = ""  # The columns that can hold users' text. Purge searches them.
    own: str = ""  # The other text columns: ids, digests, times, labels, and the paths and names of things in use.
    scope: Literal["project", "root", ""] = "project"  # The column that says which project a row belongs to.
    key: str = "rowid"

    # What purge does with a matching row. `parent` rows go with the row that they refer to, and `owner` rows are
    # compressed, so their owner rewrites them. `block` deletes, and keeps the ids from being read again.
    purge: Literal["delete", "block", "blank", "parent", "owner", "keep"] = "keep"
    noun: str = ""  # What a purge's summary calls a row.
    origin: str = ""  # The columns that name the session or row that a row stems from.
    ids: str = ""  # The columns by which the rows of later tables refer to a row.
    time: str = ""  # The column that `purge --before` compares.

    expires: str = ""  # The condition under which a row ages out; `:limit` is the oldest time to keep.
    # What a renamed project does with its old rows. Rows `stay` if they name files in the old folders.
    adoption: Literal["move", "rebuild", "stay"] = "move"
    adopt_if: str = "1"
    positions: str = ""  # The columns of `projects` that record how far this table's `seq` has been read.
    cleared_with: str = ""  # Recovery empties this table if it could not read all of one of these.


_OLD = "read_at < :limit"
_HISTORY = "history.ingest history.batch history.queries history.timeline"
_PROPOSAL_IS_SETTLED = "proposal NOT IN (SELECT id FROM proposals WHERE status IN ('pending', 'deferred'))"

# Purge goes through these in order, since a row's ids lead to the rows of later tables that stem from it.
# fmt: off
HISTORY = {
    "turns": Table(_HISTORY, "search.index search.ranking hooks.prompt", "text", "uuid session at form parent read_at",
        purge="block", noun="turn", origin="session", ids="uuid", time="at", expires=_OLD,
        positions="gathered_turn noted_turn"),
    "calls": Table(_HISTORY, "workflows.counts", "tool input error output", "id uuid session at read_at", purge="block",
        noun="tool call", origin="session", ids="uuid id", time="at", expires=_OLD, positions="gathered_call"),
    "reports": Table(_HISTORY, text="text", own="uuid session at form read_at", purge="block", noun="turn",
        origin="session", ids="uuid", time="at", expires=_OLD, positions="gathered_report"),
    "open_calls": Table(_HISTORY, text="tool input", own="id read_at", key="id", purge="block", noun="tool call",
        origin="id", ids="id", time="read_at", expires=_OLD),
    "takeaways": Table("history.takeaways history.queries", "", "text files", "id session turn at kind speaker read_at",
        purge="delete", noun="takeaway", origin="session turn", ids="id", time="at", expires=f"{_OLD} AND NOT pinned"),
    "signals": Table("learn.signals", text="data", own="id source at state session episode read_at", purge="block",
        noun="signal", ids="id", time="at", expires=_OLD),
}
DERIVED = {
    "proposals": Table("changes.queue", "hooks.cache", "data", "id status since", purge="delete", noun="proposal",
        ids="id", time="since", adoption="stay"),
    "tombstones": Table("changes.queue", text="text", own="cause at", purge="delete", noun="rejection", time="at"),
    "open_cycles": Table("dream.cycle", "changes.journal", "data", purge="delete", noun="open dream", adoption="stay"),
    "open_checks": Table("dream.cycle", text="data", purge="delete", noun="open check", adoption="stay"),
    "verdicts": Table("verify.verdicts", text="data", own="key at", purge="delete", noun="check record", time="at"),
    # Only release 0.1 wrote these rows.
    "rechecks": Table("", text="path", own="fingerprint at", purge="delete", noun="check record",
        adoption="stay"),
    "guards": Table("changes.guards", text="file reason patterns", own="id", purge="delete", noun="guard"),
    "judged": Table("dream.cycle", text="key", own="at", purge="delete", noun="check record"),
    "changes": Table("changes.journal", text="summary", own="id batch proposal at status", purge="delete",
        noun="undo step", origin="proposal", ids="id", time="at", adoption="stay"),
}
# Copies of notes, which only a match erases. A snapshot's row stays, or its note would count as new and be copied
# again. A snapshot from a backup would make dreamcheck's own changes look like those of another program.
COPIES = {
    "snapshots": Table("changes.external", text="content", own="path", purge="blank", noun="snapshot",
        adoption="stay", cleared_with="snapshots"),
    "synced": Table("fleet.sync", text="name agreed offered", own="remote proposal", scope="", purge="delete",
        noun="sync record", adoption="stay"),
}
TABLES = HISTORY | DERIVED | COPIES | {
    "projects": Table("db.projects", "history.queries search.index search.ranking hooks.prompt",
        own="root memory_dir identity remote landmark", scope="", adoption="stay"),
    "transcripts": Table(_HISTORY, own="path fingerprint expired_at secret_rows", cleared_with="turns calls reports"),
    "purged": Table("history.filters", "history.queries", own="kind value"),
    "steps": Table("changes.journal", text="path before after", own="change", scope="", purge="parent",
        adoption="stay"),
    # Calls are parsed in order from the last one that has a row here, so a gap would never be filled.
    "call_steps": Table("workflows.counts", text="shape", purge="parent", adoption="rebuild",
        cleared_with="call_steps"),
    "vault_records": Table("vault.records", text="data", own="root part change", scope="root", purge="owner"),
    # An open proposal stays behind, so the next import has to offer its fact again.
    "imported": Table("importers.apply", own="key system proposal", adopt_if=_PROPOSAL_IS_SETTLED),
    "model_calls": Table("llm.client", own="at backend model task outcome"),
    "sweeps": Table("dream.cycle", own="at"),
}
# fmt: on


def delete_expired(db: Database, limit: str) -> None:
    """Deletes every project's history that was read before the time `limit`."""
    for name, table in TABLES.items():
        if table.expires:
            db.run(f"DELETE FROM {name} WHERE {table.expires}", limit=limit)


def read_rows(db: Database, name: str, projects: list[int]) -> Iterator[dict[str, Any]]:
    """Yields the columns that purge needs of these projects' rows. A change has its file steps under `steps`."""
    table = TABLES[name]
    columns = f"{table.key} {table.text} {table.origin} {table.ids} {table.time}".split()
    where = f"project {among(projects)}" if table.scope else "1"
    steps = f"SELECT {', '.join(TABLES['steps'].text.split())} FROM steps WHERE change = :id"
    for values in db.run(f"SELECT {', '.join(columns)} FROM {name} WHERE {where}"):
        row = dict(zip(columns, values, strict=True))
        if name == "changes":
            row["steps"] = db.run(steps, id=row["id"]).fetchall()
        yield row


def erase_rows(db: Database, name: str, keys: list[int | str]) -> None:
    table = TABLES[name]
    verb = f"UPDATE {name} SET {table.text} = x''" if table.purge == "blank" else f"DELETE FROM {name}"
    scope = "1" if table.key == "rowid" else "project = :project"
    db.run(f"{verb} WHERE {scope} AND {table.key} IN (SELECT value FROM json_each(:keys))", keys=json.dumps(keys))
