"""Finds the literals that code puts beside a name, in any language, and what took the place of one.

`os.environ.get("RETRIES", 3)`, `${RETRIES:-3}` and `retries ?? 3` are all a name and then a literal, on one line.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from dreamcheck.repo.syntax import SourceFile

NUMBER = r"-?\d[\d_]*(?:,\d{3})*(?:\.\d+)*"

_CODE_NUMBER = re.compile(r"(?<![\w.])(?:(?<![:\w)])-)?\d(?:[\d_]*\d)?(?:\.\d+)*")
_BOOLEAN = re.compile(r"\b(?:[Tt]rue|[Ff]alse)\b")
# A string is in quotes, or is the bare value of a setting: `${LEVEL:-info}`, `LEVEL=info`, `level: info`.
_STRING = re.compile(r"""(?<=["'])[^"'\n]+(?=["'])|(?<=:-)[^}\n]+|(?<=\w=)[\w./:-]+$|(?<=\w: )[a-z][\w./-]*$""")
_UNIT_FACTORS = (60, 1000, 1024, 3600, 60_000, 86_400, 10**6, 2**20, 100)
_COMMENT = re.compile(r"(?:^|\s)(?:#(?![\[\w])|//|/\*|<!--).*|^\s*\* .*")
_QUOTED = re.compile(r"""(["'`]).*?\1""")
_SENTENCE = re.compile(r"[A-Za-z]{2}[:,]? [\w(]+[:,]? ")  # In a string, this is a message or help text.
_LOGGING = re.compile(r"\s*(?:(?:console|log\w*|tracing)(?:\.|::)\w+|e?print\w*|echo|puts|info|warn|debug)\b *[!(\"']")
_MAX_LINES, _MAX_PLACES = 6, 50


@lru_cache(maxsize=4096)
def normalized(value: str) -> str:
    value = value.strip("`").strip("\"'")
    if re.fullmatch(NUMBER, value):
        return re.sub(r"(?<=\d)[_,]|^([^.]*)\.0$", lambda match: match[1] or "", value)
    return value.lower() if value.lower() in ("true", "false") else value


class Stated(NamedTuple):
    """A value as a note gives it."""

    text: str
    has_unit: bool

    def agrees(self, actual: str) -> bool:
        stated, actual = normalized(self.text), normalized(actual)
        # "30 seconds" may be 30000.
        if self.has_unit and all(re.fullmatch(r"\d{1,18}", number) for number in (stated, actual)):
            low, high = sorted((int(stated), int(actual)))
            return high in (low, *(low * factor for factor in _UNIT_FACTORS))
        return stated == actual

    @property
    def pattern(self) -> re.Pattern[str]:
        """Matches any literal of its type."""
        value = normalized(self.text)
        if re.fullmatch(NUMBER, value):
            return _CODE_NUMBER
        return _BOOLEAN if value in ("true", "false") else _STRING

    def may_be_in(self, content: bytes) -> bool:
        """Tells cheaply whether a file is worth a closer look. 1,000 may be `1_000`, and a unit may be another."""
        value = normalized(self.text)
        return self.has_unit or (value[:-3] if value[3:].isdecimal() else value[1:]).encode() in content

    def found(self, place: str) -> Iterator[re.Match[str]]:
        pattern = self.pattern
        if pattern is _STRING:  # A search would take what lies between two strings for a string.
            starts = (match.start() for match in re.finditer(re.escape(normalized(self.text)), place))
            matches = filter(None, (pattern.match(place, start) for start in starts))
            return (match for match in matches if self.agrees(match[0]))
        return (match for match in pattern.finditer(place) if self.agrees(match[0]))


def _without_words(line: str) -> str:
    """Returns a line without its comment and its messages, where an old value may linger."""
    line = _QUOTED.sub(
        lambda string: '""' if _SENTENCE.search(string[0]) and "${" not in string[0] else string[0], line
    )
    return "" if _LOGGING.match(line) else _COMMENT.sub("", line).strip()


def _continuation(line: str, below: list[str]) -> Iterator[str]:
    """Yields the lines that are indented further, or after a lone `"--port",` the other arguments of its call."""
    indent = line[: len(line) - len(line.lstrip())]
    pattern = indent if re.fullmatch(r"""\s*["'][\w-]+["'],\s*""", line) else rf"{indent}\s"
    return takewhile(re.compile(pattern).match, below)


@lru_cache(maxsize=512)
def places(file: SourceFile, names: tuple[str, ...]) -> list[str]:
    """Returns each line of code that has one of the names, with the lines that continue it and an attribute above."""
    found = []
    for name in names:
        for offset in file.offsets(name)[:_MAX_PLACES]:
            start = offset - len(file.before(offset))
            line, *below = file.content[start : offset + 600].decode(errors="replace").split("\n")
            is_in_docstring = file.path.endswith(".py") and file.content.count(b'"""', 0, offset) % 2
            if is_in_docstring or name not in _without_words(line):
                continue
            above = file.before(max(0, start - 1)).decode(errors="replace")
            attribute = [above] if above.lstrip().startswith(("#[", "@")) else []
            found.append("\n".join(map(_without_words, (*attribute, line, *_continuation(line, below[:_MAX_LINES])))))
    return found


def _shape(rest: str) -> str:
    """Returns what follows a literal on its line, without its numbers: `15 * 2` is not another plain `30`."""
    return re.sub(r"[\d\s,;]", "", rest.partition("\n")[0])


def successor(stated: Stated, old: list[str], new: list[str]) -> str | None:
    """Returns the literal that stands in a new place just where the stated one stood in an old place."""
    for place in old:
        for was in stated.found(place):
            lead = place[: was.start()]
            before, after = ([item for item in items if item.startswith(lead)] for items in (old, new))
            if len(before) != len(after):
                continue  # One of several like lines was added or removed, so they cannot be told apart.
            other = after[before.index(place)]
            now = stated.pattern.match(other, len(lead))
            if now and other not in before and _shape(other[now.end() :]) == _shape(place[was.end() :]):
                return now[0]
    return None


def spellings(words: Sequence[str]) -> tuple[str, ...]:
    """Returns the ways in which code may join some words: `max_size`, `MAX_SIZE`, `max-size`, `maxSize`, `MaxSize`."""
    snake, pascal = "_".join(words).lower(), "".join(word.capitalize() for word in words)
    camel = pascal[:1].lower() + pascal[1:]
    return tuple(dict.fromkeys((snake, snake.upper(), snake.replace("_", "-"), camel, pascal)))
