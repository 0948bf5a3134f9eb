"""Fixtures for the importers' tests."""

import pytest
from support.other_tools import RULES, Onlooker


@pytest.fixture(autouse=True)
def usual_places(monkeypatch):
    monkeypatch.delenv("ONLOOKER_DIR", raising=False)


@pytest.fixture
def tool(shop, home):
    """Onlooker's data, with three pending proposals."""
    onlooker = Onlooker(shop, home)
    for rule in RULES:
        onlooker.proposal(rule, title="")
    return onlooker
