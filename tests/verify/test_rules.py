"""Runs every Markdown case, and checks the contract that each registered rule must keep."""

import ast
import importlib
import pkgutil
import re
from pathlib import Path

import pytest
from support.markdown_cases import FOLDER, read_cases, run_case

import dreamcheck
from dreamcheck.verify import engine, findings, rules, suppress
from dreamcheck.verify.findings import KIND_TITLES
from dreamcheck.verify.rules.base import Kind, Problem, Rule

CASES = read_cases()
MODULES = [module.name for module in pkgutil.iter_modules(rules.__path__) if module.name != "base"]


def rule_in(name):
    return importlib.import_module(f"{rules.__name__}.{name}").RULE


@pytest.mark.parametrize("case", CASES, ids=[case.id for case in CASES])
def test_case(shop, case):
    assert run_case(shop, case) == case.findings


def test_each_module_is_registered_once():
    assert sorted(map(id, rules.RULES)) == sorted(id(rule_in(name)) for name in MODULES)


def test_each_folder_of_cases_is_named_for_a_rule():
    assert {folder.name for folder in FOLDER.iterdir() if folder.is_dir()} <= set(MODULES)


@pytest.mark.parametrize("name", MODULES)
def test_each_rule_has_a_case_that_it_reports(name):
    rule = rule_in(name)
    reported = {finding.get("kind") for case in CASES if case.id.startswith(f"{name}/") for finding in case.findings}
    needs_a_server = rule.check_online is not Rule(()).check_online
    assert needs_a_server or reported & {kind.name for kind in rule.kinds or rules.KINDS.values()}


def test_each_kind_has_one_owner_a_plain_name_and_a_title():
    kinds = [*(kind for rule in rules.RULES for kind in rule.kinds), *rules.AUDIT_KINDS]
    assert [kind.name for kind in kinds] == list(KIND_TITLES)
    assert all(re.fullmatch(r"[a-z]+(_[a-z]+)*", kind.name) and kind.title[0].isupper() for kind in kinds)


def test_every_kind_that_the_source_reports_is_registered():
    source = "".join(file.read_text(encoding="utf-8") for file in Path(dreamcheck.__file__).parent.rglob("*.py"))
    reported = set(re.findall(r'\b(?:Finding\.at|Problem)\(\s*"(\w+)"', source))
    assert {"secret", "unused"} <= reported <= set(KIND_TITLES)


@pytest.mark.parametrize("module", [engine, findings, suppress])
def test_only_the_rules_name_a_kind(module):
    tree = ast.parse(Path(module.__file__).read_text(encoding="utf-8"))
    assert not {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)} & set(KIND_TITLES)


def test_a_registered_rule_needs_nothing_else(shop, monkeypatch):
    def check(note, view):
        lines = enumerate(note.lines, 1)
        return [Problem("leftover", note.path, n, "FIXME", "is unfinished") for n, line in lines if "FIXME" in line]

    kind = Kind("leftover", "A note is unfinished", "stale")
    monkeypatch.setattr(rules, "RULES", (*rules.RULES, Rule((kind,), check_note=check)))
    monkeypatch.setitem(rules.KINDS, kind.name, kind)
    monkeypatch.setitem(KIND_TITLES, kind.name, kind.title)
    shop.fact("draft", "FIXME\n\nFIXME <!-- dreamcheck: ignore leftover -->")
    assert shop.flagged() == [("leftover", "FIXME")]
    assert shop.json("why", "draft")["verdict"] == "stale"
    assert kind.title in shop.run("check", "--format", "sarif").out
    assert shop.json("dream")["pending"] == 1
