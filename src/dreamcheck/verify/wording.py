"""Tells from the words around a reference whether the note says that the thing is there now."""

import re
from typing import Literal

# asserted: it is there. loose: it may be something to add. example: it only illustrates. denied: it is
# named in order to forbid it. planned: the reader is to make it. past: the note itself says that it is gone.
Stance = Literal["asserted", "loose", "example", "denied", "planned", "past"]

_GONE = r"(?:removed|deleted|dropped|renamed|moved|replaced|retired|superseded|deprecated|merged|split|folded|killed)"
# "We removed `a.py`" and "the old `a.py`", but not "moved to `a.py`" or "removed the cache from `a.py`".
_PAST_BEFORE = re.compile(
    rf"(?<!-)\b(?:{_GONE}(?!.*(?:\b(?:to|into|by|with|in favou?r of|is|are)\b|→|->)| .+ from\W*$)|formerly"
    r"|previously|originally|historically|(?<!is )(?<!are )(?<!be )used to|no longer|no more"
    r"|replaces|replacing|supersedes|there (?:is|are) no"
    r"|(?:migrat|switch|port|mov)(?:ed|ing|ion) (?:away |over )?(?:from|off)(?!.*\bto\b))\b(?!.*\bnow\b)"
    r"|\b(?:old|former|legacy|obsolete|earlier|prior|previous)\W+(?:(?!is\b|are\b)\w+\W+){0,2}$"
    r"|\b(?:was|were|no)[\s*:]+(?:in |at )?$",
    re.I,
)
# "`a.py` was deleted" and "`a.py` → `b.py`", but not "`tmp/` is deleted on exit".
_PAST_AFTER = re.compile(
    rf"^[^.;]{{0,60}}?(?:\b(?:was|were|been|got|is|are)(?: \w+ly| since| all| now| both)? (?:{_GONE}|gone"
    r"|obsolete|dead)(?! (?:with|when|on|at|after|automatically|if|per)\b)"
    r"|\bno longer\b|\b(?:does|do|did)(?: not|n['’]t) exist|\bstop(?:s|ped)? being\b)"
    rf"|^\W*(?:now )?(?:{_GONE}|became|gone|used to|legacy\))(?!\w)|^[*\s]*(?:→|->)\s*_",
    re.I,
)
# "Create `a.py`" and "writes its log to `run.log`"; after the reference, "`a.py`, if it exists".
_PLANNED_BEFORE = re.compile(
    r"\b(?:create|creates|creating|recreate|reintroduce|generates?|produces?|emits?"
    r"|scaffolds?)\b:?(?: (?:an?|the|new|file|folder|directory|\W*_+\W*|and|or))*\W*$"
    r"|\b(?:write|writes|written|save|saves|saved|output|outputs|dump|dumps)\b[^,;]{0,40}\bto\W*$",
    re.I,
)
_PLANNED_AFTER = re.compile(
    r"^[^.;]{0,30}?\b(?:if (?:it |one )?(?:exists|(?:is )?present|available|any)"
    r"|(?:will|to) be (?:created|added|written))\b",
    re.I,
)
# "Never run `make deploy`", but not "never commit without `make lint`".
_DENIED = re.compile(
    r"(?:\b(?:never|not|avoid|instead of|rather than|unlike)|n['’]t"
    r"|❌)(?!\w)(?!.*\b(?:without|until|before|unless|forget|skip)\b)[^,;:—]{0,40}$"
    r"|\b(?:bad|wrong):\W*$",
    re.I,
)
_EXAMPLE = re.compile(  # "Name it well, e.g. `user_test.py`".
    r"(?:\be\.g\.|\bfor (?:example|instance)|\bexamples?(?: \w+)?\W*:|\bsay,"
    r"|\b(?:naming|conventions?|patterns?)\b.{0,30}\blike)[^()]{0,80}$",
    re.I,
)
# "Add a handler such as `on_save`" may name something that does not exist yet.
_LOOSE = re.compile(
    r"\b(?:such as|like|create|add|new|generat\w+|writ\w+|optional\w*|if|would|could|will|planned|todo|call it|named?"
    r"|your|override\w*)\b",
    re.I,
)
# These three mark a story or a warning: "was in `a.py` (#123)", "`a.py` rejected it", "Do not bring back `a.py`".
_LOOKS_BACK = re.compile(
    rf"\b(?:was|were|had|did|{_GONE}|lived|came|arrived|became|broke|earlier|old|legacy|former|v\d"
    r"|instead(?! of))\b"
    r"|#\d{2,}|\b20\d\d-\d\d",
    re.I,
)
_PAST_TENSE = re.compile(
    r"[\s*]*(?:\w+ly )?(?!used |based |defined |located |stored |named |called )[a-z]+[a-df-z]ed\b"
)
_FORBIDS = re.compile(r"\W*(?:do not|don['’]t|never|avoid)\b", re.I)
# These three match a heading or the line before a list: "Removed files", "Examples:", "Avoid".
_PAST_TOPIC = re.compile(
    r"^\W*(?:\w+ ){0,2}(?:removed|deleted|dropped|retired|deprecated|obsolete|changelog)\b(?! (?:when|if|by)\b)"
    r"|^\W*(?:history|before|old \w+|previous \w+|what was \w+)\W*$",
    re.I,
)
_EXAMPLE_TOPIC = re.compile(r"\b(?:examples?|naming)\b[\w ]{0,20}\W*:\W*$", re.I)
_DENIED_TOPIC = re.compile(
    r"^\W*(?:(?:do not|don['’]t|never)(?: use| do)?|avoid|forbidden|banned|anti-?patterns?)\W*$", re.I
)


def stance(before: str, after: str, topics: tuple[str, ...] = ()) -> Stance:
    """Classifies a reference by the rest of its sentence, and by the heading and lead-in line above it."""
    before = before.rpartition(";")[2]
    is_struck_out = before.count("~~") % 2
    is_under_past_topic = any(map(_PAST_TOPIC.search, topics))
    if is_struck_out or is_under_past_topic or _PAST_BEFORE.search(before) or _PAST_AFTER.search(after):
        return "past"
    if _PLANNED_BEFORE.search(before) or _PLANNED_AFTER.search(after):
        return "planned"
    if _DENIED.search(before) or any(map(_DENIED_TOPIC.search, topics)):
        return "denied"
    if _EXAMPLE.search(before) or any(map(_EXAMPLE_TOPIC.search, topics[1:])):
        return "example"
    return "loose" if _LOOSE.search(before) else "asserted"


def is_narrative(before: str, after: str) -> bool:
    """Tells whether a sentence looks back or warns, which may be why it names something that was already gone."""
    return bool(_LOOKS_BACK.search(f"{before} {after}") or _PAST_TENSE.match(after) or _FORBIDS.match(before))
