"""Finds the values that a statement gives, each with the name that it may belong to, without looking at the code."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from dreamcheck.redact import MARK
from dreamcheck.repo.literals import NUMBER, Stated, normalized, spellings
from dreamcheck.verify.extract import Mention, Passage

KEY = r"[A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)*"
LITERAL = rf"""{NUMBER}|"[^"`\n]{{0,100}}"|'[^'`\n]{{0,100}}'|[Tt]rue|[Ff]alse"""

_DEFAULT = (
    r"(?i:defaults?(?: to| is)?|standard|défaut|defecto|padrão|умолчанию|默认[值为]*|デフォルト値?|既定値?|기본값?)"
)
_IN_ONE_SPAN = re.compile(rf"""`"?(?P<key>{KEY})"?(?P<verb> = |: |=)(?P<value>{LITERAL})`""")
_NAME = re.compile(rf"`(?P<key>(?:--)?{KEY})`|(?<![\w`])(?P<bare>[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b", re.A)
_VALUE = re.compile(  # A code span, a literal that is not part of a date, path or range, or "(default: info)".
    rf"(?P<value>`[^`\s]{{1,100}}`|(?<![\w./#–-])(?<!\w:)(?>{LITERAL})(?![%/x–-]|\.?\d))|`[^`]*`"
    rf"|{_DEFAULT}[:：] ?(?P<word>[A-Za-z][\w.-]*)(?=[)）])",
    re.A,
)
# What joins a name to its own value: "is", "in `a.py` defaults to", "(default: ", or a table's bar.
_VERB = re.compile(
    r"(?: (?:in|of) `?[\w./-]+`?)?"
    r"(?:(?P<stated> (?:is|equals|defaults to|=)(?: (?:set to|currently|now|still))? | \(default:? )|: | \| | \()\**"
)
_PORT = re.compile(
    r"(?:\b(?:port|puerto|porta)|localhost|端口|ポート|포트|порт)[\s*`:：(|]*(?P<value>\d{4,5})(?!\d)", re.I | re.A
)
_PORT_NAMES = (*spellings(["port"]), *spellings(["server", "port"]), "ports", "localhost", "EXPOSE", "listen")
_LABELLED = re.compile(  # "Session timeout: 30 minutes", "batch size is 100".
    rf"(?<![\w`])(?P<words>[A-Za-z]+(?: [A-Za-z]+){{1,2}}?)\**(?::|：| \|| =| is| of| \()\** ?\**(?P<value>{NUMBER})"
    r"(?![%/x–-]|\.?\d)"
)
_UNIT = re.compile(
    r"\** ?(?:(?:[mµn]?s|sec\w*|min\w*|h|hours?|days?|[kmg]i?b?|milli\w+|percent)\b|毫?秒|分|小时|時間|초|분)",
    re.I | re.A,
)
_TELLS_TO_SET = re.compile(  # "Set `PORT = 0` to debug" does not say what the value is.
    r"\b(?:set|sets|setting|use|using|pass|passing|with|when|if|unless|until|try|add|enable|export|via|once)\b", re.I
)
# These two mark a value for one environment, or another value's effect: "is 1 in CI", "`PORT = 0` disables it".
_QUALIFIED = re.compile(
    r"\** (?:per|times|to \d|or\b|(?:in|on|for|under|during) (?!_|[\w./-]+\.\w)"
    r"|(?:disables|enables|means|makes|turns|gives|would|will)\b)"
)
_SCOPED = re.compile(r"\b(?:in|on|for|under|during) (?!_|[\w./-]+\.\w)[\w-]+,? (?:the )?$", re.I)
# The statement ends with the value, unlike "`LIMIT` is 3 requests".
_NOTHING_MORE = re.compile(r"\**(?:\s*$|[.,;)]| \(| in _| in [\w./-]+\.\w| (?:because|so|and|by default)\b)")
_IS_CODE = re.compile(r"`(?![\d\"'])")
_MAX_PER_STATEMENT = 8

# plain: it can only be read as the value in the code. joined: the value follows its name, as in a table.
# near: the two are only in one statement, or the name is guessed from words.
Link = Literal["plain", "joined", "near"]


class ValueClaim(NamedTuple):
    mention: Mention
    key: str
    names: tuple[str, ...]  # The ways in which code may spell it.
    value: Stated
    link: Link


def _names(key: str) -> tuple[str, ...]:
    if key.startswith("--"):
        return spellings(key[2:].split("-"))
    name = key.rpartition(".")[2]
    # A settings class reads `MAX_SIZE` into the field `max_size`.
    return (name, name.lower()) if name.isupper() and "_" in name else (name,)


def _claim(mention: Mention, key: str, value: str, link: Link, names: tuple[str, ...] = ()) -> ValueClaim:
    is_plain = re.fullmatch(LITERAL, value.strip("`")) and _NOTHING_MORE.match(mention.after)
    link = "joined" if link == "plain" and not is_plain else link
    return ValueClaim(mention, key, names or _names(key), Stated(value, bool(_UNIT.match(mention.after))), link)


def _beside_names(passage: Passage) -> Iterator[ValueClaim]:
    """Pairs each name with each value of its statement. Only the code can tell which belong together."""
    text = passage.text
    values = list(islice((match for match in _VALUE.finditer(text) if match.lastgroup), _MAX_PER_STATEMENT))
    for name in islice(_NAME.finditer(text), _MAX_PER_STATEMENT):
        if name["bare"] and passage.words[name.start()] == "_":
            continue
        for match in values:
            value, start = match["value"] or match["word"], match.start(str(match.lastgroup))
            between = text[name.end() : start]
            verb = _VERB.fullmatch(between) if start > name.end() else None
            is_default = start > name.end() and re.search(rf"{_DEFAULT}\W*$", between)
            is_cell = re.fullmatch(r" *\|(?:.*\|)? *", between) and re.match(r" *\|", text[match.end() :])
            # Any line may have a 1 or a `true`, and another code span is more often a name than a value.
            is_distinctive = normalized(value) not in ("0", "1", "2", "true", "false") and not _IS_CODE.match(value)
            if not (verb or is_default or is_distinctive or is_cell):
                continue
            mention = passage.mention(min(name.start(), start), max(name.end(), match.end()), "code")
            link: Link = "plain" if verb and verb["stated"] else "joined" if verb or is_default else "near"
            yield _claim(mention, name["key"] or name["bare"], value, link)


def _in_words(passage: Passage) -> Iterator[ValueClaim]:
    for match in _PORT.finditer(passage.text):
        yield _claim(passage.mention(*match.span(), "prose"), "the port", match["value"], "near", _PORT_NAMES)
    for match in _LABELLED.finditer(passage.words):
        if match["value"].count(".") > 1:
            continue  # A version has a rule of its own.
        words = match["words"].split()
        names = (*spellings(words), *spellings(words[-2:]))
        yield _claim(passage.mention(*match.span(), "prose"), match["words"], match["value"], "near", names)


def stated_values(passage: Passage) -> Iterator[ValueClaim]:
    claims = [*_beside_names(passage), *_in_words(passage)]
    for match in _IN_ONE_SPAN.finditer(passage.text):
        mention = passage.mention(*match.span(), "code", match[0].strip("`"))
        claims.append(_claim(mention, match["key"], match["value"], "joined" if match["verb"] == "=" else "plain"))
    for claim in claims:
        mention = claim.mention
        is_conditional = _TELLS_TO_SET.search(mention.before[-40:]) or _SCOPED.search(mention.before)
        if (is_conditional and not re.search(_DEFAULT, mention.text)) or _QUALIFIED.match(mention.after):
            continue
        if MARK not in claim.value.text and mention.stance == "asserted":
            yield claim
