"""Vaults for the tests."""

import pytest
from support.vault import VaultBox


@pytest.fixture
def empty(home):
    return VaultBox(home / "vault")


@pytest.fixture
def vault(empty):
    """A vault with one insight."""
    empty.add("About #docker", 3)
    assert empty.distill() == (1, 0, 0, 0)
    return empty
