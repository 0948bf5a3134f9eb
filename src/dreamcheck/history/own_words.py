"""The part of a human's turn that they wrote themselves, as far as its form can tell."""

import re

from dreamcheck.notes import markdown

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```.*?```|^\"\"\".*?^\"\"\"", re.S | re.M)
_NOT_PROSE = re.compile(
    r"\s*(?:[>❯⏺⎿│|$#]|//|\[?\d{2,4}[-:/]\d\d|\[[\w:. -]{1,30}\]|(?:ERROR|WARN\w*|INFO|DEBUG|FATAL|FAIL\w*|npm ERR!)\b"
    r"|(?:error|warning|fatal|hint|note|remote|panic):|[\w./-]{1,200}:\d+)|\t| {4}"
)
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")


def own_lines(text: str) -> list[str]:
    """The lines outside code blocks, quotations and what looks like program output."""
    return [line for line in _FENCED.sub("", text).splitlines() if line.strip() and not _NOT_PROSE.match(line)]


def own_sentences(text: str) -> list[str]:
    return [
        sentence.strip() for line in own_lines(text) for _, sentence in markdown.sentences(_LIST_MARK.sub("", line))
    ]
