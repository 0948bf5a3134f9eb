"""Helpers for tests that share facts between projects."""

import json

RULE = "Prefer conventional commits."


def needs(*packages):
    """Returns the files of a Python project that depends on these packages."""
    return {"pyproject.toml": f'[project]\nname = "x"\ndependencies = {json.dumps(packages)}\n'}


def share(box, name="commits", text=RULE, *stacks):
    """Remembers a fact for every project, or for those that use one of the stacks."""
    scope = ["stack-general", *(part for tag in stacks for part in ("--stack", tag))] if stacks else ["user-global"]
    return box.json("remember", text, "--name", name, "--scope", *scope)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def kinds(box):
    """Returns the kind and name of each waiting proposal."""
    return sorted((proposal["kind"], proposal["name"]) for proposal in box.proposals("--limit", 99))
