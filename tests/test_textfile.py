"""An edit of a text file keeps every byte that it did not mean to change."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.saved_forms import SENTENCES

from dreamcheck.text import digest
from dreamcheck.textfile import TextFile


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE, b"\x1b$B"]), st.binary())
def test_any_bytes_round_trip(start, rest):
    file = TextFile.decode(start + rest)
    assert file.encode() == start + rest
    assert file.splice(0, 0, []).encode() == start + rest


@pytest.mark.parametrize(
    "rest",
    [
        SENTENCES["cp932"].encode("cp932") + b"\x87\x9a\r\n\xfa\x5b",
        "one — dash\r\n".encode() + b"caf\xe9 \x81\x8d",
        "cut short — ".encode() + b"\xe2\x80",
    ],
    ids=["characters with two codes", "stray bytes", "half a character"],
)
def test_lines_that_were_not_edited_keep_their_bytes(rest):
    assert TextFile.decode(b"old\n" + rest).splice(0, 1, ["new"]).encode() == b"new\n" + rest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_an_edit_keeps_the_byte_order_mark(encoding):
    file = TextFile.decode("\ufeffold\nline\n".encode(encoding))
    assert file.splice(0, 1, ["né"]).encode() == "\ufeffné\nline\n".encode(encoding)


@pytest.mark.parametrize("note", ["Plain.\n", '<meta charset="shift_jis">\n'])
def test_an_ascii_file_takes_new_text_as_utf_8(note):
    assert TextFile.decode(note.encode()).splice(1, 1, ["é — 日本"]).encode() == f"{note}é — 日本\n".encode()


@pytest.mark.parametrize(
    ("data", "hashed"),
    [
        ("café\r\n".encode("utf-8-sig"), "café\r\n"),
        ("café\n".encode("utf-16"), "café\n"),
        (b"the caf\xe9\n", "the caf\udce9\n"),
        (codecs.BOM_UTF8 + b"the caf\xe9\n", "the caf\udce9\n"),
    ],
)
def test_the_digest_that_stored_proposals_hold(data, hashed):
    assert TextFile.decode(data).digest == digest(hashed)


def test_a_stored_text_with_its_encoding_and_mark_is_written_as_it_was():
    assert TextFile("é\r\n", "utf-16-be", codecs.BOM_UTF16_BE).encode() == "\ufeffé\r\n".encode("utf-16-be")
