"""Picks out the sentences of a turn that its speaker wrote, as opposed to pasted."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from dreamcheck.notes import markdown

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```.*?```|\"\"\".*?\"\"\"", re.S | re.M)
# What an app that wraps the client adds to a prompt: "<system_instruction>…</system_instruction>".
_ADDED_BY_AN_APP = re.compile(r"<(system[-_]\w+|\w+[-_]context)\b[^<>]*>.*?(?:</\1>|\Z)", re.S)
_QUOTATION = re.compile(r'"[^"]*"|“[^“”]*”')
# A line after which someone else speaks: "The reviewer wrote:", "Comment on the PR:", or a review tool's heading.
_INTRODUCTION = re.compile(
    r"(?!.*\b(?:my|i|we)(?: \w+)? (?:said|say|wrote|feedback|review|comments?)\b)(?P<own>.{0,200}?\b(?:says|said|wrote"
    r"|writes|commented|feedback|review(?:er)?|comments? (?:from|by|on)|(?:pr|this) comments?|coderabbit\w*|copilot"
    r"|bugbot)\b[^:.]{0,40}:)\s*$"
    r"|(?P<inline>(?:the |a |from )?(?:reviewer|review comment|pr comment|coderabbit\w*|copilot)\b[^:.]{0,30}:) "
    r"|\W*(?:(?:low|medium|high|critical) severity\W*$|potential issue|refactor suggestion|nitpick|prompt for ai agents"
    r"|verify each finding against|@?[\w-]+(?:\[bot\])?\W* (?:commented|reviewed|left a comment)\b)",
    re.I,
)
# A paragraph in which the user speaks again after a paste: "can you fix that?", "I disagree."
_RESUMES = re.compile(r"[a-z]+,? [a-z]|(?:I|Please|Can|Could|Let'?s|OK|No|From now on)\b")
# The advice that ends a review comment which was pasted with no introduction.
_ADVICE = re.compile(r"\. Consider \w+ing ")
_MAX_QUOTED_CHARS = 100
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
    r"\b(?:for now|this time|right now|today|tonight|yet|until|maybe|perhaps|i (?:think|guess)|option|above|below"
    r"|for the (?:moment|time being|rest of|next \w+)|at the moment|temporarily|just once|while (?:i|we)"
    r"|heute|vorerst|erstmal|diesmal|aujourd'hui|pour (?:l'instant|le moment)|hoy|hoje|por (?:ahora|enquanto)"
    r"|сегодня|пока)\b|今日|今回|とりあえず|今天|暂时|这次|[かの吗呢]。?$"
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


def _unless_a_passage(quotation: re.Match[str]) -> str:
    """Keeps a quoted name or phrase, and leaves out quoted sentences."""
    return "…" if len(quotation[0]) > _MAX_QUOTED_CHARS or re.search(r"\w[.!]\s", quotation[0]) else quotation[0]


def _without_reviews(text: str) -> Iterator[str]:
    """Yields the lines that are not part of a comment by someone else."""
    in_paste = has_body = False
    for paragraph in re.split(r"\n\s*\n", text):
        in_paste = in_paste and not (has_body and _RESUMES.match(paragraph))
        if _ADVICE.search(paragraph) and not _RESUMES.match(paragraph):
            continue
        for line in paragraph.splitlines():
            if in_paste:
                has_body = True
            elif match := _INTRODUCTION.match(line):
                in_paste, has_body = True, bool(match["inline"])
                yield match["own"] or ""
            else:
                yield line


@lru_cache(maxsize=8)  # Ranking and rules each ask about the same turn.
def own_lines(text: str) -> tuple[str, ...]:
    """Returns the lines outside code blocks, quotations, review comments and what looks like program output."""
    text = _QUOTATION.sub(_unless_a_passage, _FENCED.sub("", _ADDED_BY_AN_APP.sub("", text)))
    return tuple(line for line in _without_reviews(text) if line.strip() and not _NOT_PROSE.match(line))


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
