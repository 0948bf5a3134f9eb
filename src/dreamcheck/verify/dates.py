"""Deadlines that have passed. A date that only records when something happened is history, and is left alone."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from dreamcheck import clock
from dreamcheck.errors import count
from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.verify.finding import Finding

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DEADLINE = re.compile(
    r"(?<!-)\b(?:until|till|no later than|deadline|due|expires?|ends|end date|(?:scheduled|planned|set) for"
    r"|(?:valid|freeze|frozen|blocked|paused|hold|away|leave) through"
    r"|(?:must|should|needs? to|has to|will|finish|ship|submit|complete)\b[^.,;]{0,80}? (?:by|before|on))"
    r"(?:\s+(?:is|on|by|date|the|(?:mon|tues|wednes|thurs|fri|satur|sun)day)|[:,])*[\s*]+"
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_MONTH} {_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}})(?![\d-])",
    re.I,
)
_LOOKS_BACK = re.compile(
    r"\b(?:was|were|had|did|used|ran|lasted|happened|missed|worked|lived|wrote|kept|took|passed|expired|ended"
    r"|previously|formerly|since then|e\.g\.|example|data|logs?|records?|rows)\b"
    r"|(?<!be )\b(?:decided|agreed|done|completed|shipped|submitted|resolved|lifted)\b|\d, when\b|\[x\]|~~|✅",
    re.I,
)


def _end_of(written: str) -> float | None:
    numbers = [int(number) for number in re.findall(r"\d+", written)]
    if name := re.search(_MONTH, written, re.I):
        numbers = [numbers[1], _MONTHS.index(name[0][:3].lower()) + 1, numbers[0]]
    try:
        return datetime(numbers[0], numbers[1], numbers[2], tzinfo=UTC).timestamp() + clock.DAY
    except ValueError:
        return None


def findings(note: Note, grace_days: int) -> Iterator[Finding]:
    for line, sentence in note.sentences if re.search(r"\b20\d\d\b", note.body) else ():
        prose = markdown.without_code(sentence)
        for match in () if _LOOKS_BACK.search(prose) else _DEADLINE.finditer(prose):
            end = _end_of(match[1])
            if end and (days := int((time.time() - end) // clock.DAY) + 1) > grace_days:
                at = next((n for n, text in enumerate(note.lines[line - 1 :], line) if match[1] in text), line)
                yield Finding.at("date_decayed", note.path, at, match[1], f"{match[1]} passed {count(days, 'day')} ago")
