"""Picks out the sentences of a turn that its speaker wrote, as opposed to pasted."""

import re
from functools import lru_cache
from itertools import islice

from dreamcheck.notes import markdown

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```.*?```|^\"\"\".*?^\"\"\"", re.S | re.M)
# Quotations, prompts, log lines and indented code: "> said", "$ make", "ERROR ...", "app.py:12".
_NOT_PROSE = re.compile(
    r"\s*(?:[>❯⏺⎿│|$#]|//|\[?\d{2,4}[-:/]\d\d|\[[\w:. -]{1,30}\]|(?:ERROR|WARN\w*|INFO|DEBUG|FATAL|FAIL\w*|npm ERR!)\b"
    r"|(?:error|warning|fatal|hint|note|remote|panic):|[\w./-]{1,200}:\d+)|\t| {4}"
)
_OPENER = re.compile(
    r"(?:(?:no+|nope|yes|ok(?:ay)?|also|and|but|oh|hey|wait|actually|btw|by the way|fyi|again|note|important|correction"
    r"|one more thing|thanks|in general|as a rule|nein|übrigens|und)(?:\s*[,:;.!—–-]+\s*|\s+(?=\w))|please,? )*",
    re.I,
)
# Words that tie a sentence to its moment: "for now", "fix that test", "move it", or a question.
_TEMPORARY = re.compile(
    r"\b(?:for now|for today|this time|right now|today|yet|until|maybe|perhaps|i (?:think|guess)|option|above|below)\b"
    r"|\b(?:this|that|these|those) (?!repo|project|codebase|team|machine)\w+"
    r"|\b(?:this|that|these|those|the (?:first|second|latter|former))\W*$"
    r"|^(?:\S+ ){1,3}(?:it|them)\b|[?？]\W*$|:$",
    re.I,
)
_BREAK = re.compile(r"(?<=[.!?])(?<!\b\d\.)(?<!e\.g\.)(?<!i\.e\.)\s|(?<=[。！？])|\n")
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")


def without_opener(sentence: str) -> str:
    """Strips the words that only lead up to a sentence, such as "no," or "also, please"."""
    return _OPENER.sub("", sentence, 1)


def is_temporary(sentence: str) -> bool:
    """Tells whether a sentence depends on the conversation or the task, and so means nothing next month."""
    return bool(_TEMPORARY.search(sentence))


@lru_cache(maxsize=8)  # Ranking and rules each ask about the same turn.
def own_lines(text: str) -> tuple[str, ...]:
    """Returns the lines outside code blocks, quotations and what looks like program output."""
    return tuple(line for line in _FENCED.sub("", text).splitlines() if line.strip() and not _NOT_PROSE.match(line))


def own_sentences(text: str, limit: int | None = None) -> list[str]:
    lines = (_LIST_MARK.sub("", line) for line in own_lines(text))
    return list(islice((sentence.strip() for line in lines for _, sentence in markdown.sentences(line)), limit))


def shortened(text: str, limit: int) -> str:
    """Returns the whole sentences or lines that fit the limit. If they fill too little of it, the cut is at a word."""
    if len(text) <= limit:
        return text
    end = max((match.start() for match in _BREAK.finditer(text, 0, limit + 1)), default=0)
    if end > limit // 3:
        return text[:end].rstrip()
    space = text.rfind(" ", limit // 2, limit)
    return f"{text[: space if space > 0 else limit - 1]}…"
