"""Finds quoted lines in a file again, however they are formatted now. Hooks use this too: standard library only."""

import re
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import accumulate

# Formatters add and remove spaces, commas and semicolons, so those are not tokens: `f(a,b,);` equals `f(a, b)`.
_TOKEN = r"\w+|[^\w\s,;]"
# An operator after the quote changes its meaning: `X = 3` became `X = 3 * 60`.
_OPERATORS = frozenset("+-*/%.|&?")
# A comment before the quote means that it was commented out: `# X = 3`. One after it changes nothing: `X = 3 // why`.
_LEADING_COMMENTS = (" #", " / /", " - -")
_TRAILING_COMMENTS = (" / /", " / *")


def tokens(text: str) -> str:
    """Returns the text's tokens, each after a space. Single and double quotes count as the same."""
    return "".join(f" {token}" for token in re.findall(_TOKEN, text.replace("'", '"')))


@lru_cache(maxsize=64)
def _tokenised(text: str) -> tuple[str, list[int]]:
    """Returns the tokens of a whole file, and the offset in them at which each line starts or the last one ends."""
    lines = [tokens(line) for line in text.split("\n")]
    return "".join(lines) + " ", [0, *accumulate(map(len, lines))]


def line_range(first: int, last: int) -> str:
    """Returns "12" or "12-20", as evidence stores it."""
    return str(first) if first == last else f"{first}-{last}"


def locate(quote: str, text: str, partly: bool = False) -> str | None:
    """Returns the range of the first lines of `text` that hold the quote, or None if it was edited or removed."""
    places = locate_all(quote, text, partly)
    return line_range(*places[0]) if places else None


def locate_all(quote: str, text: str, partly: bool = False) -> list[tuple[int, int]]:
    """Returns the first and last line of each place that holds the quote.

    With `partly`, the quote may be part of a comment or of a longer expression.
    """
    wanted, places = tokens(quote), []
    if not wanted:
        return []
    all_tokens, starts = _tokenised(text)
    for match in re.finditer(re.escape(wanted) + "(?= )", all_tokens):
        first = bisect_right(starts, match.start())
        last = bisect_left(starts, match.end())
        before = all_tokens[starts[first - 1] : match.start()]
        after = all_tokens[match.end() : starts[last]]
        is_continued = after[1:2] in _OPERATORS and not after.startswith(_TRAILING_COMMENTS)
        if partly or not (is_continued or before.startswith(_LEADING_COMMENTS)):
            places.append((first, last))
    return places


def as_written(quote: str, text: str) -> str:
    """Returns the lines of a text that a quote was made from, with a value in the place of each redaction mark.

    Another release may have redacted more or less of them than this one does.
    """
    first, *rest = (
        r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in re.split(r"\[REDACTED:[\w-]+\]", quote)
    )
    if not rest:
        return quote
    rest[-1] += r"[ \t]*$"
    lines = re.search(rf"^[ \t]*+{first}" + "".join(rf"(?>(?!\$)[^\n({{]+?{part})" for part in rest), text, re.M)
    return lines[0] if lines else quote


def overlaps(quote: str, replaced: str) -> bool:
    """Tells whether the text that an edit replaced is part of the quote, or holds one of its lines."""
    lines = [line for line in quote.split("\n") if len("".join(line.split())) > 3]  # A lone `});` is in any edit.
    return bool(locate(replaced, quote, partly=True)) or any(locate(line, replaced, partly=True) for line in lines)
