"""Splitting text into words."""

from hypothesis import given
from hypothesis import strategies as st

from dreamcheck.similarity import tokens


@given(st.text())
def test_no_word_can_leave_its_quotation_marks(text):
    assert not any(set(word) & set('"\0 ') for word in tokens.split(text))
