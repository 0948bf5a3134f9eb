"""Rules for the source as a whole that neither the linter nor the import contract can hold."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

import dreamcheck

ROOT = Path(dreamcheck.__file__).parent
SOURCES = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in ROOT.rglob("*.py")}

MESSAGE = r"(?:notice|str\(error\)|\w+\.(?:summary|reason|detail|what))"
PARSES_A_MESSAGE = re.compile(
    rf"{MESSAGE}\.(?:startswith|endswith|r?partition|r?split)\(\S|\" (?:not )?in {MESSAGE}\b|{MESSAGE} [=!]= f?\""
)
GUESSES_AN_ENCODING = re.compile(r"BOM_|cp125|latin-?1|import chardet|except UnicodeDecodeError")


def lines_matching(pattern, allowed=()):
    return [
        f"{name}: {line.strip()}"
        for name, source in SOURCES.items()
        for line in source.splitlines()
        if name not in allowed and pattern.search(line)
    ]


def test_public_class_names_are_unique():
    modules = defaultdict(list)
    for name, source in SOURCES.items():
        if not name.startswith("dream/tasks/"):  # The names of answer classes are part of the released task schemas.
            for node in ast.parse(source).body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    modules[node.name].append(name)
    assert {name: where for name, where in modules.items() if len(where) > 1} == {}


@pytest.mark.parametrize(
    "line", ['change.summary.startswith("removed ")', 'if "history" not in notice:', 'entry.what == "a link"']
)
def test_the_search_for_parsed_messages_finds_them(line):
    assert PARSES_A_MESSAGE.search(line)


def test_no_message_is_parsed_as_data():
    assert lines_matching(PARSES_A_MESSAGE) == []


def test_only_one_module_works_out_an_encoding():
    assert lines_matching(GUESSES_AN_ENCODING, allowed=["text.py"]) == []


def test_text_files_are_never_opened_in_the_systems_own_encoding():
    assert lines_matching(re.compile(r"\.read_text\(\)|\.write_text\((?!.*utf-8)|text=True")) == []


def test_no_group_in_a_pattern_is_possessive():
    """Python before 3.11.5, such as Debian 12's, matches those wrongly and so kept passwords. `(?>...)` works there."""
    assert lines_matching(re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")) == []


def test_no_program_is_looked_for_in_the_current_folder():
    assert lines_matching(re.compile(r"shutil\.which|shell=True")) == []


def test_no_module_hides_a_public_function():
    assert {name.partition("/")[0].removesuffix(".py") for name in SOURCES}.isdisjoint(dreamcheck.__all__)


def test_nothing_hides_from_the_memo_what_it_read():
    """An answer that is cached by the tree or the history would reach a second note without what it rests on."""
    hidden = re.compile(r"@(?:lru_)?cache\b.*\n *def \w+\([^)]*: (?:WorkTree|GitHistory|PathSet)\b")
    assert [name for name, source in SOURCES.items() if hidden.search(source)] == []
    assert "cached_property" not in SOURCES["repo/history.py"]
