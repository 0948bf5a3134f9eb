"""Tells what a note or an index line is for, from how its writer labelled it: a rule, a log, or work that is over.

These word lists only choose what is proposed. The user sees the words that matched, and decides.
"""

import re

from dreamcheck.notes import markdown
from dreamcheck.notes.fact import Fact

# "It is never created" and "it always follows" describe, and give no order.
_RULE = re.compile(
    r"(?<!\bis )(?<!\bare )(?<!\bwas )\b(?:never|always)\b(?!-| \w+[^\Wsu]s\b)"
    r"|\b(?:do not|don['’]t|warning|critical|important|danger|niemals|nie|immer|achtung|jamais|toujours"
    r"|nunca|siempre|sempre|никогда|всегда|нельзя)\b(?!-)|(?-i:\bMUST\b)|^\W*(?:must|avoid|prefers?)\b"
    r"|⚠|禁止|必须|不要|严禁|切勿|务必|絶対|必ず|절대|반드시",
    re.I,
)
_RULE_HEADING = re.compile(
    r"\b(?:rules?|preferences?|prefs|feedback|conventions?|warnings?|constraints|guidelines|principles|user(?=\W*$)"
    r"|regeln|règles|reglas|regras|préférences|preferencias|правила|предпочтения)\b|规则|规范|偏好|约定|ルール|규칙",
    re.I,
)
_DAY = r"(?<!\d)(20\d\d)[-_./年]?(0[1-9]|1[0-2])[-_./月]?([0-3]\d)(?!\d)"
_LOG_WORD = (
    r"(?:sessions?|log|worklog|journal|diary|daily|standup|hand-?off|sitzung|sesi[oó]n|sess[aã]o|сессия|会话|日志)"
)
# The word must stand beside the date: "session cache design 2026-03-01" is no log.
_LOG = re.compile(
    rf"(?<![a-z])(?:{_LOG_WORD}(?:[\W_](?:notes?|summary|\d{{1,3}}))?[\W_]+{_DAY}|{_DAY}[\W_]+{_LOG_WORD}(?![a-z]))"
    rf"|^\W*{_DAY}\W*$|^{_DAY}\s*[:—–]|^\W*(?:(?:session|work|daily) (?:logs?|history)|recent sessions)\W*$",
    re.I,
)
_DONE_WORD = (
    r"(?:done|completed?|finished|resolved|shipped|erledigt|terminé|completado|concluído|готово|已完成|已解决|完了)"
)
# The label must be about the whole: "phase 1 done" is not.
_DONE = re.compile(
    rf"^\W*{_DONE_WORD}(?: (?:work|projects|tasks))?\s*(?:$|[^\w\s]|\d{{4}})"
    rf"|(?:[(\[（:—–]|\s-)\s*(?:✅ ?)?{_DONE_WORD}(?: [\d-]+)?\s*(?:[)\]）]|\.?$)",
    re.I,
)
_OPEN_WORK = re.compile(
    r"\b(?:todo|pending|next|remain\w*|await\w*|blocked|deferred|open|not|phase|step)\b|待|未", re.I
)
_OLD_WORD = r"(?:superseded|obsolete|outdated|historical|veraltet|obsolète|obsolet[oa]|устарело|已废弃|已过时|廃止)"
# "Obsolete flags to avoid" and "Webpack was superseded by Vite" are about the code, and not about the note.
_SUPERSEDED = re.compile(
    rf"^\W*(?:status\W+)?(?:this (?:\w+ )?(?:is|was|has been) (?:now )?)?{_OLD_WORD}(?: by\b|\W*$|\s*[^\w\s]| \d{{4}})"
    r"|[(\[—–;]\s*(?-i:SUPERSEDED|OBSOLETE)(?: by\b|\W*$|[)\]]| \d{4})|[(\[]superseded(?:[)\]]| by\b)",
    re.I,
)


def is_rule(text: str) -> bool:
    """Tells whether a text orders or warns, so that it works only if it is loaded."""
    return bool(_RULE.search(markdown.without_code(markdown.LINK.sub(r"\1", text))))


def heads_rules(heading: str) -> bool:
    return bool(_RULE_HEADING.search(heading)) or is_rule(heading)


def says_log(label: str) -> bool:
    return bool(_LOG.search(label))


def says_finished(label: str) -> bool:
    return bool(_DONE.search(label)) and not _OPEN_WORK.search(label)


def says_superseded(label: str) -> bool:
    return bool(_SUPERSEDED.search(label))


def titles(fact: Fact) -> list[str]:
    """Returns what a fact is called: its file's name, its `name` and the heading that it opens with."""
    heading = [block.text for block in fact.note.blocks[:1] if block.kind == "heading"]
    return [fact.name, fact.get("name"), *heading]


def is_log(fact: Fact) -> bool:
    return not fact.is_preference and any(map(says_log, titles(fact)))


def day_of(fact: Fact) -> str:
    """Returns the day that a fact is named after, as 2026-03-01, or "". A preference holds on any day."""
    day = None if fact.is_preference else re.search(_DAY, " ".join(titles(fact)))
    return "-".join(day.groups()) if day else ""


def are_of_different_days(a: Fact | None, b: Fact | None) -> bool:
    """Tells whether two facts record different days. However alike they are, neither repeats or refutes the other."""
    return bool(a and b and day_of(a) and day_of(b) and day_of(a) != day_of(b))
