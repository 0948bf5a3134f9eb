"""Decoding bytes, and parsing JSON from outside."""

import pytest
from support.saved_forms import SENTENCES

from dreamcheck.text import decode, load_json


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_sentence_in_a_legacy_encoding(encoding):
    assert decode(SENTENCES[encoding].encode(encoding)) == SENTENCES[encoding]


@pytest.mark.parametrize(
    "note",
    [
        "",
        "é",
        "One — dash",
        "Plain words.\n" * 40_000 + "Then → this",
        "BM25 ranks them — well",
        "Colour is \x1b[0m — reset",
        "Use a ~{brace~} and +AGE- here",
        '<meta charset="iso-8859-1"> is wrong — fix it',
    ],
    ids=["empty", "one letter", "one dash", "late", "like a bitmap", "escape", "like HZ or UTF-7", "declaration"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_something_else(note, encoding):
    assert decode(note.encode(encoding)) == note


def test_json_may_nest_up_to_the_limit():
    assert load_json('{"a": [1]}', nesting=2) == {"a": [1]}


@pytest.mark.parametrize("source", ['{"a": [[]]}', "[" * 100_000, "{"], ids=["deep", "endless", "invalid"])
def test_other_json_is_a_value_error(source):
    with pytest.raises(ValueError, match=r"nests|Expecting"):
        load_json(source, nesting=2)
