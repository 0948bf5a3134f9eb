"""Reads and runs the verifier's Markdown cases. tests/verify/cases/README.md describes their format."""

import shlex
from pathlib import Path
from typing import NamedTuple

import yaml
from markdown_it import MarkdownIt

from support.sandbox import write

FOLDER = Path(__file__).parents[1] / "verify/cases"


class Case(NamedTuple):
    id: str
    before: dict
    after: dict
    memory: dict
    findings: list


def read_cases():
    return [case for file in sorted(FOLDER.glob("*/*.md")) for case in _cases_in(file)]


def _cases_in(file):
    shared, sections = [], []
    tokens = MarkdownIt().parse(file.read_text(encoding="utf-8"))
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.tag == "h2":
            sections.append((tokens[number + 1].content, list(shared)))
        elif token.type == "fence":
            (sections[-1][1] if sections else shared).append(token)
    name = f"{file.parent.name}/{file.stem}"
    return [_case(f"{name}: {title}", blocks) for title, blocks in sections] or [_case(name, shared)]


def _case(id, blocks):
    files = {"before": {}, "after": {}, "memory": {}}
    findings = None
    for block in blocks:
        match shlex.split(block.info):
            case ["note", *path]:
                files["before"][path[0] if path else "CLAUDE.md"] = block.content
            case ["before" | "after" | "memory" as part, path, *encoding]:
                files[part][path] = block.content.encode(*encoding)
            case ["deleted"]:
                files["after"] |= dict.fromkeys(block.content.splitlines())
            case ["findings"]:
                findings = yaml.safe_load(block.content) or []
            case _:
                raise ValueError(f"{id}: unknown block: {block.info}")
    if findings is None:
        raise ValueError(f"{id}: has no findings block")
    return Case(id, findings=findings, **files)


def drift(box, before, after):
    """Commits files that give no finding, and then the edits that may break them. Returns the second commit."""
    box.git("commit", "-q", "--amend", "--no-edit", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"})
    box.commit("Then", before, days_ago=20)
    if not after:
        return None
    assert box.findings() == []
    return box.commit("Now", after, days_ago=10)


def run_case(box, case):
    """Returns the findings of `dreamcheck check`, each with only the fields that the case expects of it."""
    for name, content in case.memory.items():
        write(box.memory / name, content)
    commit = drift(box, case.before, case.after)
    findings = [
        finding | {"commit": "after"} if commit and finding.get("commit") == commit else finding
        for finding in box.findings()
    ]
    compared = [
        {field: finding.get(field) for field in expected}
        for finding, expected in zip(findings, case.findings, strict=False)
    ]
    return compared + findings[len(compared) :]
