"""A program that was written against a release works with this version. Additions and new wording are allowed."""

import json

import pytest
from compatibility import surface, tour

from dreamcheck import __version__

RELEASES = surface.recordings("surface")
PARTS = ("commands", "settings", "python", "mcp", "tasks", "sarif", "hooks", "json", "stored")
_described = {}


@pytest.fixture
def current(home, monkeypatch):
    """The tour takes some seconds, so the tests share one."""
    if not _described:
        _described.update(tour.describe(home, monkeypatch))
    return _described


@pytest.mark.parametrize("name", ["surface", "home"])
def test_this_release_is_recorded(name):
    assert __version__ in [path.parent.name for path in surface.recordings(name)], "run tests/compatibility/record.py"


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.parent.name)
def test_nothing_released_is_lost(release, part, current):
    problems = surface.broken(json.loads(release.read_text("utf-8"))[part], current[part])
    assert not problems, "\n".join(problems)


def test_the_tour_runs_every_command_that_has_json(current):
    known = {path: command for path, command, _ in surface.commands()}
    exercised = set()
    for line, statements in current["json"].items():
        if any(statement.startswith(".") and not statement.startswith(".error") for statement in statements):
            exercised.add(max((path for path in known if tuple(line.split()[: len(path)]) == path), key=len))
    wanted = {path for path, command in known.items() if any("--json" in option.opts for option in command.params)}
    assert not wanted - exercised, "add a step for each of these to tests/compatibility/tour.py"


@pytest.mark.parametrize(
    ("now", "is_broken"),
    [
        (["type string", "max 5", "requires a"], False),
        (["type string", "type null", "max 9"], False),
        (["max 5", "requires a"], True),
        (["type string", "max 4"], True),
        (["type string", "min 1"], True),
        (["type string", "requires b"], True),
    ],
)
def test_only_a_loss_or_a_new_restriction_counts(now, is_broken):
    recorded = {"old": ["type string", "max 5", "requires a"]}
    assert bool(surface.broken(recorded, {"old": now, "new": ["requires c"]})) == is_broken
