"""The table registry agrees with the schema, and with the SQL in the source."""

import ast
import re
from pathlib import Path

import pytest

import dreamcheck
from dreamcheck.db import database
from dreamcheck.db.tables import COPIES, DERIVED, HISTORY, TABLES

SOURCE = Path(dreamcheck.__file__).parent
# The search index is a database of its own, whose tables have these names too.
SAME_NAME = {("search.index", "turns"), ("search.index", "projects")}


@pytest.fixture
def db():
    with database.temporary(copied=False) as empty:
        yield empty


def statements():
    """Yields the module, verb and table of each piece of SQL outside the `db` package."""
    for path in SOURCE.rglob("*.py"):
        module = ".".join(path.relative_to(SOURCE).with_suffix("").parts)
        if module.startswith("db."):
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                for verb, name in re.findall(r"\b(DELETE FROM|FROM|JOIN|INTO|UPDATE)\s+(?:main\.)?(\w+)", node.value):
                    yield module, verb, name
            elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "insert" and node.args:
                yield module, "INTO", getattr(node.args[0], "value", None)


def test_every_table_and_text_column_is_registered(db):
    sql = """SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
             WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND c.type IN ('TEXT', 'BLOB')"""
    registered = [(name, column) for name, table in TABLES.items() for column in f"{table.text} {table.own}".split()]
    assert sorted(db.run(sql)) == sorted(registered)
    assert {name for (name,) in db.run("SELECT name FROM sqlite_schema WHERE type = 'table'")} == {
        *TABLES,
        "sqlite_sequence",
    }


@pytest.mark.parametrize("name", TABLES)
def test_purge_reaches_every_table_with_users_text(db, name):
    table = TABLES[name]
    assert bool(table.text) == (table.purge != "keep")
    assert (name in HISTORY | DERIVED | COPIES) == (table.purge in ("delete", "block", "blank")) == bool(table.noun)
    cascades = db.one("SELECT 1 FROM pragma_foreign_key_list(:name) WHERE on_delete = 'CASCADE'", name=name)
    assert bool(cascades) == (table.purge == "parent")


def test_only_owners_write_a_table_and_only_listed_modules_read_it():
    used = {(module, verb, name) for module, verb, name in statements() if name in TABLES}
    assert {name for _, _, name in used} == {name for name, table in TABLES.items() if table.owners}
    strays = []
    for module, verb, name in used:
        table = TABLES[name]
        allowed = f"{table.owners} {table.readers}" if verb in ("FROM", "JOIN") else table.owners
        if module not in allowed.split() and (module, name) not in SAME_NAME:
            strays.append((module, verb, name))
    assert strays == []


def test_the_listed_modules_exist():
    modules = {module for table in TABLES.values() for module in f"{table.owners} {table.readers}".split()}
    assert [module for module in modules if not (SOURCE / f"{module.replace('.', '/')}.py").exists()] == []
