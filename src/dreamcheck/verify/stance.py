"""Whether the words around a reference say that the thing is there now."""

import re
from typing import Literal

# asserted: it is there. loose: it may be an example, or something to make. denied: it is named in order
# to forbid it. past: the sentence itself says that it is gone, or yet to be made.
Stance = Literal["asserted", "loose", "denied", "past"]

_GONE = r"(?:removed|deleted|dropped|renamed|moved|replaced|retired|superseded|deprecated|merged|split|folded)"
_PAST_BEFORE = re.compile(
    rf"\b(?:{_GONE}(?!.*(?:\b(?:to|into|by|with)\b|→|->))|formerly|previously|originally|used to|no longer|no more"
    r"|replaces|supersedes|migrated (?:away )?from|there (?:is|are) no)\b(?!.*\bnow\b)"
    r"|\b(?:old|former|legacy|was|were|obsolete|create|creates|recreate|reintroduce|no)\W+(?:\w+\W+)?$"
    r"|\b(?:write|writes|written|save|saves|saved|output|outputs|dump|dumps)\b[^,;]{0,40}\bto\W*$",
    re.I,
)
_PAST_AFTER = re.compile(
    rf"^[^.;]{{0,60}}?(?:\b(?:was|were|been|got)(?: \w+ly| since| all)? {_GONE}"
    r"|\b(?:is|are)(?: now)? (?:gone|obsolete|dead)"
    r"|\bno longer\b|\bused to\b|\b(?:does|do|did)(?: not|n['’]t) exist|\bif (?:it )?(?:exists|present))"
    rf"|^\W*(?:(?:is|are) )?(?:now )?(?:{_GONE}|became|gone)\b|^[`*\s]*(?:→|->)",
    re.I,
)
_DENIED = re.compile(r"(?:\b(?:never|not|avoid|instead of|rather than)|n['’]t)\b[^,;:—]{0,40}$", re.I)
_LOOSE = re.compile(
    r"\b(?:e\.g|example|such as|like|create|add|new|generat\w+|writ\w+|output|optional\w*|if|would|could|will"
    r"|plan\w*|todo|call it|named?|your|override\w*)\b",
    re.I,
)


def stance(before: str, after: str) -> Stance:
    """`before` and `after` are the rest of the reference's sentence."""
    before = before.rpartition(";")[2]
    if _PAST_BEFORE.search(before) or _PAST_AFTER.search(after):
        return "past"
    if _DENIED.search(before):
        return "denied"
    return "loose" if _LOOSE.search(before) else "asserted"
