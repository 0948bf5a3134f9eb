"""Finding quoted lines again after a file was formatted or edited."""

import pytest

from dreamcheck import quotes


@pytest.mark.parametrize(
    ("quote", "text", "lines"),
    [
        ("f('a', b)", 'x = 1\nf(\n    "a",\n    b,\n);\n', "2-5"),
        ("X = 3", "X = 3 // why\n", "1"),
        ("X = 3", "# X = 3\nX = 3\n", "2"),
        ("X = 3", "X = 30\n", None),
        ("X = 3", "X = 3 * 60\n", None),
        ("X = 3", "// X = 3\n", None),
        (" ;", "X = 3;\n", None),
    ],
)
def test_formatting_is_no_edit_but_a_change_of_meaning_is(quote, text, lines):
    assert quotes.locate(quote, text) == lines


@pytest.mark.parametrize(
    ("replaced", "overlaps"), [("30", True), ("a()\nN = 30", True), ("b({\n})", False), ("", False)]
)
def test_which_replaced_texts_overlap_a_quote(replaced, overlaps):
    assert quotes.overlaps("N = 30\n})", replaced) == overlaps
