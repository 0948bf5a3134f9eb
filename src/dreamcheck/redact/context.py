"""Finds the value that belongs to a label such as `DB_PASSWORD`, whatever the syntax.

Each search looks at a bounded stretch of text, or at a table once, so the time is linear in the text.
"""

import re
from collections.abc import Iterator
from itertools import islice

from dreamcheck.redact.labels import LABELS, PUBLIC, Label, label_at, names_public_value
from dreamcheck.redact.values import (
    BARE,
    Form,
    Span,
    form_of,
    is_passphrase,
    is_plain_password,
    is_typical,
    lazy_pattern,
)

_QUOTE = r"""\\?["'`]"""
# What stands between a label and its value in code: `"] = `, `', `, `>`, `: str = `, `\n  value: `.
_LINK = lazy_pattern(
    rf"""(?:{_QUOTE})?[\]*)]{{0,2}}(?::[ ]?&?\w+(?=[ ]=[ ])|["']?,?\s{{1,40}}["']?value["']?)?"""
    rf"""(?P<sign>[ \t]{{0,40}}(?::=|=>|:-|\?=|[:=：](?![:=])|>(?=\S+</)|\|(?=[ ])|\?\?"""
    rf"""|[,(](?=[ ]?b?{_QUOTE}))|[ \t](?![(\[]|[\w-]{{1,30}}=\w)|(?=[^ -~\n]))"""
    rf"""(?:[ \t*]|[^\x00-\u024f]){{0,40}}(?:[bur@]?(?P<quote>{_QUOTE})(?P<quoted>[^\n]{{0,200}}?)(?P=quote)(?!\w)"""
    rf"""|(?:{_QUOTE})?(?P<bare>{BARE}))"""
)
_WORD = lazy_pattern(
    r"(?>(?:[-/<]{0,2}[A-Za-z_.]{1,30}[:=(\[>](?![/=])){0,9})"
    rf"(?![(\[{{<>*|,;:=])(?P<value>{BARE})|\[REDACTED"
)
# A sentence, a line or an entry ends, unless what follows goes on to give the value.
_END = lazy_pattern(
    r"""[.!?] |。|&&|(?:[,&] ?|;)["']?(?!\w{0,20}[vV]alue|default|data)[\w-]+["']? ?[:=]"""
    r"""|(?<![:=|>(\\\r\n`-])(?<! is)(?<! to)\r?\n(?!\s*(?:["'<]?(?:value|default|string)\b|\S+\s*(?:\n|$)))"""
)
_SAYS_VALUE = lazy_pattern(
    rf"(?:\b(?:is|was|to|now|ist|lautet|es|est|be|é)\s|[:→—=]|->|[^ -\u2fff])\s*(?:{_QUOTE}|\*\*)?$"
)
# An option or a header's scheme introduces the value: `--body ...`, `Authorization: Splunk ...`.
_OPENS_VALUE = lazy_pattern(rf"(?:--(?:value|body)[ =]|^:\s[A-Z]\w+\s)(?:{_QUOTE})?$")
# The value comes first: "use ... as the password", `echo ... | docker login --password-stdin`.
_BEFORE = lazy_pattern(
    r"""["'`)\];,]{0,3}(?:(?P<said> (?:as|is|was|for) (?:[\w'-]+ ){0,3})| for\w{0,30}: ["'][\w-]{0,20}"""
    r"""| ?(?:[|#>]|//) [\w ,./~-]{0,60}| \()"""
)
# Most labels have no such word near them, and are in no table, so these save the slower searches.
_ODD_WORD = lazy_pattern(r"[0-9A-Z](?:(?<=[A-Za-z]\d)|(?<=\d)[A-Za-z]|(?<=[a-z].)[a-z]{0,2}[A-Z])")
_CELL_END = lazy_pattern(r"""[`*"]{0,2}(?: [\w()]{1,12})?(?: {0,60}[|│\t]|\r?\n|[,;]\S|  )""")
# After these, a word with a number is a name: "reset it on Build2024".
_NAMES_A_THING = lazy_pattern(r"\b(?:on|at|in|of|for|from|host|user|name|class|new)\W{1,3}$|(?:/| -[a-z] )$")
# Past the label's sentence, a value needs one of these before it: "the right one is", `default =`, or a question.
_GIVES_VALUE = lazy_pattern(
    r"(?:\b(?:is|it's|try|use)|(?:[vV]alue|default|body|send)\W{0,3}|\?|\|\||\w \w+:|\?\n.{1,20}:)"
    rf"\s*(?:{_QUOTE})?$"
)
_LATER_ARGUMENT = lazy_pattern(r"""[\w.]{0,30}\([^()\n]{1,120}, ?(["'])(?P<value>[^"'\n]{7,80})\1(?=\)|, ?[{\["])""")
_SAID_WORDS = lazy_pattern(
    r"""(?:[:=→\\]|\b(?:is|ist|est|es|är|è))\s{1,4}["'`]?"""
    r"""(?P<value>[a-z]{3,}(?:[-_ ][a-z]{3,}){3,23}|[a-z]{8,20})(?=["'`]|[.\\ ]*(?:\n|$))"""
)
_REACH, _MAX_WORDS, _MAX_HEADER_CHARS = 160, 9, 400


def labelled(text: str, start: int, end: int) -> Iterator[Span]:
    """Yields the values of the label whose keyword is at this place."""
    if not (found := label_at(text, start, end)):
        return
    label, start, end = found
    if value := _linked(text, end, label):
        yield value
        return
    if _ODD_WORD.search(text, end, end + (_REACH if label.nearby is Form.RANDOM else _REACH // 4)):
        yield from _following(text, end, label)
    if label.nearby is Form.RANDOM:
        yield from _placed(text, end, label)
        if _ODD_WORD.search(text, max(0, start - _REACH // 2), end + _REACH):
            yield from _around(text, start, end, label)
    if _CELL_END.match(text, end):
        yield from _column(text, start, end, label)


def _linked(text: str, at: int, label: Label) -> Span | None:
    """Returns the secret that only punctuation parts from its label."""
    if not (link := _LINK.match(text, at)):
        return None
    group = "bare" if link["bare"] else "quoted"
    value, sign, lowest = link[group], link["sign"].strip(), label.adjacent
    if link["sign"] == "=" or (group == "quoted" and sign not in ("", ",", "(", "|")):
        lowest = label.assigned
    elif sign == ":":  # Prose has colons too, so a plain word is not enough.
        lowest = max(label.assigned, Form.CHOSEN)
    is_count = value.isdigit() and (label.kind != "password" or not sign)
    is_sample = label.kind != "password" and len(value) < 20 and text.startswith("...", link.end(group))
    is_harmless = is_count or is_sample or (value.istitle() and value.lower() in LABELS)  # The last is a translation.
    return Span(*link.span(group), label.kind) if form_of(value) >= lowest and not is_harmless else None


def _following(text: str, at: int, label: Label) -> Iterator[Span]:
    """Yields the secrets among the next words of the label's sentence or call."""
    stop = end.start() if (end := _END.search(text, at, at + _REACH)) else at + _REACH
    for number, word in enumerate(islice(_WORD.finditer(text, at, stop + 250), _MAX_WORDS)):
        value, start = word["value"], word.start("value")
        if word.start() > stop or not value or (number == 0 and value.lower() in PUBLIC):  # "The token id is ..."
            return
        if len(value) < 7 or value.isdigit() or (form := form_of(value)) < Form.CHOSEN:
            continue
        before = text[max(at, start - 30) : start]
        is_said = (_SAYS_VALUE.search(before) or _OPENS_VALUE.search(before)) and (
            label.kind == "password" or len(value) > 12
        )
        if is_typical(value):
            form = Form.RANDOM
        if form >= (label.adjacent if is_said else label.nearby) and not names_public_value(before):
            yield Span(start, word.end(), label.kind)


def _around(text: str, start: int, end: int, label: Label) -> Iterator[Span]:
    """Yields the values before a label, or past its sentence, whose form leaves little doubt."""
    reach = _REACH if label.kind == "password" else _REACH // 3
    first = text.rfind(" ", max(0, start - _REACH), max(0, start - _REACH // 2)) + 1 or max(0, start - _REACH)
    for word in _WORD.finditer(text, first, end + reach + 250):
        value, at = word["value"] or "", word.start("value")
        if at > end + reach:
            return
        if len(value) < 7 or (value.isalpha() and value[1:].islower()) or start <= at < end:
            continue
        before = text[max(0, at - 40) : at]
        if is_typical(value):
            is_secret = start - word.end() < reach // 2 and not _NAMES_A_THING.search(before)
        elif at < start:
            link = _BEFORE.fullmatch(text, word.end(), start)
            is_said = link and link["said"] and len(value) > 12 and not names_public_value(before)
            is_secret = bool(link) and form_of(value) >= (Form.ID if is_said else Form.RANDOM)
        else:
            is_secret = (
                form_of(value) is Form.RANDOM and bool(_GIVES_VALUE.search(before)) and not names_public_value(before)
            )
        if is_secret:
            yield Span(at, word.end(), label.kind)


def _placed(text: str, at: int, label: Label) -> Iterator[Span]:
    """Yields the secrets that only their place gives away: a call's later argument, or words said to be a password."""
    call = _LATER_ARGUMENT.match(text, at, at + _REACH)
    if call and form_of(call["value"]) >= Form.CHOSEN:
        yield Span(*call.span("value"), label.kind)
    said = _SAID_WORDS.search(text, at, at + 2 * _REACH) if label.kind == "password" else None
    if said and said.start() < at + _REACH // 4 and not _END.search(text, at, said.start()):
        is_setting = said.start() <= at + 1 and said[0][0] in ":="
        if is_passphrase(said["value"]) or (is_setting and is_plain_password(said["value"])):
            yield Span(*said.span("value"), label.kind)


def _column(text: str, start: int, end: int, label: Label) -> Iterator[Span]:
    """Yields the secrets below a label that heads a column of a table."""
    first = max(0, start - _MAX_HEADER_CHARS)
    line_start, line_end = text.rfind("\n", first, start) + 1, text.find("\n", end, end + _MAX_HEADER_CHARS)
    if line_end < 0 or line_start < first:
        return
    header = text[line_start:line_end]
    if not (sign := re.search(r"[|│\t]", header) or re.search(r"[,;](?=[\w\"])|(?<=\w)  (?= *\w)", header)):
        return
    cell = re.compile(r"\S+(?: \S+)*" if sign[0] == "  " else rf"(?:^|(?<=[{sign[0]}]))[^{sign[0]}]*")
    titles = list(cell.finditer(header))
    column = sum(title.start() <= start - line_start for title in titles) - 1
    above = text[max(0, line_start - _MAX_HEADER_CHARS) : line_start].split("\n")[-2:][0]
    if len(titles[column][0].split()) > 3 or (len(cell.findall(above)) == len(titles) and re.search(r"\w", above)):
        return
    for row in re.compile(r"[^\n]*\n?").finditer(text, line_end + 1):
        cells = list(cell.finditer(row[0]))
        if not re.search(r"\w", row[0]) and row.start() == line_end + 1 and row[0].strip():
            continue  # The rule under the header.
        if len(cells) != len(titles) or not re.search(r"\w", row[0]):
            return
        value = cells[column][0].strip(" \r\n`*\"'")
        if form_of(value) >= label.adjacent:
            at = row.start() + row[0].index(value, cells[column].start())
            yield Span(at, at + len(value), label.kind)
