"""Finds deadlines that have passed. A date that only records when something happened is left alone."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from dreamcheck import clock
from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.text import count
from dreamcheck.verify.rules.base import Kind, Problem, Rule

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DEADLINE = re.compile(  # "Frozen until 2025-03-01", "must ship by Friday, 3 March 2025".
    r"(?<!-)\b(?:until|till|no later than|deadline|due|expires?|ends|end date|(?:scheduled|planned|set) for"
    r"|(?:valid|freeze|frozen|blocked|paused|hold|away|leave) through"
    r"|(?:must|should|needs? to|has to|will|finish|ship|submit|complete)\b[^.,;]{0,80}? (?:by|before|on))"
    r"(?:\s+(?:is|on|by|date|the|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?)|[:,])*[\s*]+"
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}"
    rf"|{_MONTH}\s{_DAY},?\s\d{{4}}|{_DAY}(?:[\s-]|\sof\s){_MONTH},?[\s-]\d{{4}})(?![\d-])",
    re.I,
)
_LOOKS_BACK = re.compile(  # "The freeze lasted until …", "[x] due …", "keep logs until …".
    r"\b(?:was|were|had|did|used|ran|lasted|happened|missed|worked|lived|wrote|kept|took|passed|expired|ended"
    r"|previously|formerly|since then|e\.g\.|example|data|logs?|records?|rows)\b"
    r"|(?<!be )\b(?:decided|agreed|done|completed|shipped|submitted|resolved|lifted)\b|\d, when\b|\[x\]|~~|✅",
    re.I,
)


def _end_of(written: str) -> float | None:
    """Returns when a day ends. 01/02/2025 may be in January or in February, so the later reading counts."""
    numbers = [int(number) for number in re.findall(r"\d+", written)]
    if len(numbers) == 2:
        readings = [(numbers[1], n, numbers[0]) for n, name in enumerate(_MONTHS, 1) if name in written.lower()]
    else:
        first, second, last = numbers
        readings = [(first, second, last)] if first > 31 else [(last, first, second), (last, second, first)]
    ends = []
    for year, month, day in readings:
        with suppress(ValueError):
            ends.append(datetime(year, month, day, tzinfo=UTC).timestamp() + clock.DAY)
    return max(ends, default=None)


def passed_deadlines(note: Note, grace_days: int) -> Iterator[Problem]:
    if not re.search(r"\b20\d\d\b", note.body):
        return
    for line, sentence in note.sentences:
        prose = markdown.without_code(sentence)
        if _LOOKS_BACK.search(prose):
            continue
        for date in _DEADLINE.findall(prose):
            end = _end_of(date)
            if end and (days := int((time.time() - end) // clock.DAY) + 1) > grace_days:
                at = next((n for n, text in enumerate(note.lines[line - 1 :], line) if date in text), line)
                yield Problem("date_decayed", note.path, at, date, f"{date} passed {count(days, 'day')} ago")


_KINDS = (Kind("date_decayed", "A deadline has passed"),)
RULE = Rule(_KINDS, check_note=lambda note, view: passed_deadlines(note, view.settings.audit.grace_days))
