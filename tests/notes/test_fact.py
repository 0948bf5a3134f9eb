"""The descriptions and file names that facts get."""

import pytest

from dreamcheck.notes import fact


def test_a_long_description_keeps_its_warning():
    text = f"Reset the database with the seed script. {'It takes a while to finish. ' * 8}NEVER on prod."
    assert fact.description_for(text) == "Reset the database with the seed script. NEVER on prod."


@pytest.mark.parametrize(
    ("text", "name"),
    [("Memory", "memory-fact"), ("../../x", "x"), ("发布之前先备份", "发布之前先备份"), ("!!", "fact")],
)
def test_names_are_safe(text, name):
    assert fact.name_for(text) == name
