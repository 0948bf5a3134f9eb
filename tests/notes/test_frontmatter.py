"""Reading frontmatter tolerantly, and editing it without touching other bytes."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dreamcheck.notes import fact, frontmatter
from dreamcheck.textfile import TextFile

NOTE = "---\nname: café\n# why\ncommit: 0123456\nmetadata:\n    type: project\n---\n\nBody\n"
SAVED = {
    "lf": NOTE.encode(),
    "crlf": NOTE.replace("\n", "\r\n").encode(),
    "bom": codecs.BOM_UTF8 + NOTE.encode(),
    "utf-16": NOTE.encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + NOTE.encode("utf-16-be"),
    "utf-16 without a mark": NOTE.encode("utf-16-le"),
    "latin-1": NOTE.encode("latin-1"),
    "no final newline": NOTE.rstrip().encode(),
    "blank lines first": f"\n\n{NOTE}".encode(),
}


def fields(text):
    return frontmatter.parse(text.split("\n")).fields


@pytest.mark.parametrize("form", SAVED)
def test_read_alike_and_written_back_alike(form):
    file = TextFile.decode(SAVED[form])
    assert fields(file.text) == {"name": "café", "commit": "0123456", "metadata": {"type": "project"}}
    edited = frontmatter.set_field(file, "verdict", "confirmed", "metadata")
    assert "    type: project\n    verdict: confirmed\n---" in TextFile.decode(edited.encode()).text
    assert frontmatter.set_field(edited, "verdict", None, "metadata").encode() == SAVED[form]


def test_scalars_stay_strings():
    assert fields("---\ncommit: 0123456\nversion: 3.10\nenabled: no\n---") == {
        "commit": "0123456",
        "version": "3.10",
        "enabled": "no",
    }


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('description: "use "fast" mode"', 'use "fast" mode'),
        ("description: Build: run it twice", "Build: run it twice"),
    ],
)
def test_invalid_yaml_is_read_and_survives_two_edits(line, value):
    file = TextFile(f"---\n{line}\nmetadata:\n  type: user\n---\nBody\n")
    for key in ("a", "b"):
        file = frontmatter.set_field(file, key, "x", "metadata")
    assert file.raw == f"---\n{line}\nmetadata:\n  type: user\n  a: x\n  b: x\n---\nBody\n"
    assert frontmatter.parse(file.lines) == frontmatter.Frontmatter(
        {"description": value, "metadata": {"type": "user", "a": "x", "b": "x"}}, 7
    )


def test_a_key_indented_under_a_scalar_is_read():
    assert fields("---\nscope: user-global\n  projects: [a]\n---") == {"scope": "user-global", "projects": ["a"]}


def test_one_line_metadata_becomes_a_block_with_its_fields():
    edited = frontmatter.set_field(TextFile("---\nmetadata: {type: user}\n---\n"), "a", "b", "metadata")
    assert edited.raw == "---\nmetadata:\n  type: user\n  a: b\n---\n"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("---\nname: x\n\nBody", "no closing"),
        ("---\nname: [x\n---", "not valid YAML"),
        (f"---\nname: {'[' * 101}{']' * 101}\n---", "nests more than 100"),
        (f"---\nname: {'[' * 50_000}\n---", "frontmatter"),
    ],
    ids=["unclosed", "invalid", "deep", "endless"],
)
def test_damaged_frontmatter_is_named(text, problem):
    assert problem in frontmatter.parse(text.split("\n")).problem


@given(st.text(min_size=1))
def test_any_text_stays_text_in_frontmatter(text):
    composed = TextFile(fact.new_fact_text("x", text, {"type": "user"}, "Body"))
    assert frontmatter.parse(composed.lines).fields == {"name": "x", "description": text, "metadata": {"type": "user"}}


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("metadata:\n  type: user\n  ref: a-b", "a-b"),
        ("metadata: {type: user, ref: 'a'}", "a"),
        ("# ref: a\nname: x", "a"),
        ("ref: a", ""),
        ("metadata:\n  type: user\nother:\n  ref: a", ""),
    ],
)
def test_a_field_is_read_without_the_parser(lines, name):
    text = f"---\n{lines}\n---\n\nmetadata:\n  ref: body\n"
    assert frontmatter.peek_name(text, "ref") == name
    assert frontmatter.body_of(text) == "metadata:\n  ref: body"
