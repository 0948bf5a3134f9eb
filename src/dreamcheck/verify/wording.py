"""Reads the words around a reference, for what its line's date cannot tell."""

import re
from typing import Literal

# asserted: it is there. loose: it may be something to add. example: it only illustrates. denied: it is
# named in order to forbid it. planned: the reader is to make it.
Stance = Literal["asserted", "loose", "example", "denied", "planned"]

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
    r"|例[:：えば如]|比如|예[:：]|\bz\. ?B\.|\bpor e[jx]empl[oe]|\bpar exemple|например"
    r"|\b(?:naming|conventions?|patterns?)\b.{0,30}\blike)[^()]{0,80}$",
    re.I,
)
# "Add a handler such as `on_save`" may name something that does not exist yet.
_LOOSE = re.compile(
    r"\b(?:such as|like|create|add|new|generat\w+|writ\w+|optional\w*|if|would|could|will|planned|todo|call it|named?"
    r"|your|override\w*)\b",
    re.I,
)
_TENTATIVE = re.compile(
    r"\b(?:plan|propos|target|future|suggest|recommend|ideal|example|e\.g|after|phase|later|not|to be|tbd|wip)", re.I
)
_EXAMPLE_TOPIC = re.compile(r"\b(?:examples?|naming)\b[\w ]{0,20}\W*:\W*$", re.I)
_DENIED_TOPIC = re.compile(
    r"^\W*(?:(?:do not|don['’]t|never)(?: use| do)?|avoid|forbidden|banned|anti-?patterns?)\W*$", re.I
)
# "Removed", "renamed" and the like. "Removes" is left out, since that says what code does.
_REMOVED = (
    r"(?:\b(?:removed|deleted|renamed|moved|replaced|retired|superseded|deprecated|dropped|gone|obsolete"
    r"|entfern(?:t|en)|gelöscht|löschen|umbenannt|ersetzt|verwijderd|dihapus|usunięt\w+|rimoss[oa]|silindi|kaldırıldı"
    r"|(?:supprim|renomm|remplac|retir)(?:ée?s?|er)|(?:elimin|borr|renombr|renome|remov)(?:[ai][dt][oa]s?|ar|ó|amos)"
    r"|xóa|(?:удал|переимен|видал)\w+)\b|[删刪移削]除|删掉|废弃|廢棄|弃用|并入|重命名|廃止|リネーム|삭제|제거|폐기)"
)
# "Remove the old `a.py`" and "ported from `a.py`", but not "moved to `a.py`" or "removed the cache from `a.py`".
_GONE_BEFORE = re.compile(
    rf"(?:(?<!-){_REMOVED}(?:了|旧的)?|\b(?:(?:remov|delet|renam|mov|replac|retir|deprecat)(?:e|ing)|drop|rid of"
    r"|formerly|previously|no longer \w+|replaces|supersedes|there (?:is|are) no|(?:was|were)(?: in| at)?"
    r"|(?:migrat|switch|port|mov|renam|extract)(?:ed|ing) (?:away |over )?(?:from|off)))"
    r"(?>(?:[\s*:：,、_|]|\b(?:the|old|legacy|unused|dead|files?|folder|script|class|and|or|el|l[ae]|die|das)\b)*)$",
    re.I,
)
# "`a.py` will be deleted", "`a.py` 삭제" and "`a.py` → `b.py`", but not "`tmp/` is deleted on exit".
_GONE_AFTER = re.compile(
    r"(?>(?:[\s,、*]*+(?:and |or )?_++)*)"
    rf"(?:\W*(?:[\wé]+ ){{0,2}}[^\W_a-z]{{0,3}} ?{_REMOVED}[^\W_a-z]{{0,5}}(?:\s*$|\s*[^\w\s])"
    rf"|(?: \w+)? (?:(?:is|are|was|were|be|been|got|has|have|will|should|can|to|\w+ly|since|now) )+{_REMOVED}"
    r"(?! (?:when|on|at|after|automatically|if|per)\b)"
    r"|\W*(?:(?:is |are )?no longer|became|used to|(?:renamed|moved) to|(?:removed|deleted) in|(?:is )?going away"
    r"|(?:as|is) an? (?:dangling|dead|broken|stale) \w+"
    r"|(?:does|do|did)(?: not|n['’]t) exist)\b|[*\s]*(?:→|->)\s*_)",
    re.I,
)
_GONE_TOPIC = re.compile(  # A heading or the line before a list: "Removed files", "These were dropped:".
    rf"^\W*(?:\w+ ){{0,2}}[^\W_a-z]{{0,2}}(?:{_REMOVED}|changelog\b|to (?:remove|delete)\b)(?! (?:when|if|by)\b)"
    r"|^\W*(?:history|before|old \w+|previous \w+|what was \w+)\W*$",
    re.I,
)
# These say nothing of the reference's past: "(renamed from Old)", "are merged in", "if it was", "was moved to".
_BESIDE_THE_POINT = re.compile(
    r"\((?:[^()\0#]|#\D)*\)|\b(?:is|are|be)(?: \w+ly)? \w+ed (?:in|by|from|with|on|at|when|as|to|under)\b"
    r"|\b(?:if|when|unless)\b[^,;\0]*|^[^\0]*\b(?:now(?: \w+){0,2}|(?:moved|renamed) (?:in)?to)\W*(?=\0)",
    re.I,
)
_ENDED = re.compile(  # Something in the sentence has come to an end.
    rf"{_REMOVED}|\b(?:no longer|no more|any ?(?:more|longer)|used to|(?:went|did) away|is history"
    r"|is dead|killed|ditched|scrapped|nicht mehr|ya no|n['’]\w+ plus|больше не)\b|不再|不存在|더 이상",
    re.I,
)
# A story or a warning: "was in `a.py` (#123)", "`a.py` rejected it", "Do not bring back `a.py`".
_LOOKS_BACK = re.compile(
    r"\b(?:was|were|had|did|went|took|came|became|broke|lived|earlier|old|legacy|former(?:ly)?|previously|früher"
    r"|originally|v\d|instead(?! of))\b|#\d{2,}|\b20\d\d-\d\d|^\W*(?:do not|don['’]t|never|avoid)\b|以前|[旧舊]|이전"
    r"|(?:\bno|\bwithout|(?:^\W*|\b(?:we|I) (?:\w+ )?)(?:\w+ed|cut|threw|tore)(?: out| the)?) \0"
    r"|\0[\s*]*(?:\w+ly |(?:has|have) been |got )?(?!(?:us|bas|defin|locat|stor|nam|call)ed\b)[a-z]+[a-df-z]ed\b",
    re.I,
)
# "Add `x`" as a task, "there is no `x`" and "`x` does not exist yet", but not the ban "no `x` in handlers".
_AWAITED = re.compile(
    r"^[\s*]*(?:\[ \] |todo\W*)?(?:add|implement|create|write)(?: an?| the)?(?: new)?[\s*]*\0"
    r"|\b(?:(?:there is|there's|has|have) (?:still )?no|lacks|is missing|not (?:yet )?have(?: an?)?)[\s*:]*\0"
    r"|^\W*no \0(?: \w+)? (?:exists|yet)|(?:还没有|缺少)\W*\0"
    r"|\0[\s*]*(?:\w+ )?(?:does(?: not|n't) exist|is (?:still )?missing|not (?:yet )?implemented|未実装|未实现|미구현)",
    re.I | re.A,
)
_DONE = re.compile(r"[✅✓✔]|\b(?:done|completed?|implemented|finished|shipped|fixed|resolved)\b", re.I)
_POINTS = re.compile(  # "See `a.py`" and "the code is in `src/`" send the reader there.
    r"\b(?:see|run|use|read|edit|call|(?:is|are|lives?|starts?)(?: \w+ed| kept)? (?:in|at|under))[\s*:]*$", re.I
)
_NOT_ENGLISH = re.compile(  # A letter that English lacks, or a small word of a language that can do without those.
    r"[^\W\x00-\x7f]|\b(?:d[ea]r|das|den|und|ist|wir|wird|wurde|nicht|mehr|el|la|l[eo]s|le|se|de|en|ya|que|est|une|foi"
    r"|em|il|di|non(?!-)|het|een|niet|sudah|telah|yang|nie|jest)\b(?![./-]\w)"
)


def stance(before: str, after: str, topics: tuple[str, ...] = ()) -> Stance:
    """Classifies a reference by the rest of its sentence, and by the heading and lead-in line above it."""
    before = before.rpartition(";")[2]
    if _PLANNED_BEFORE.search(before) or _PLANNED_AFTER.search(after):
        return "planned"
    if _DENIED.search(before) or any(map(_DENIED_TOPIC.search, topics)):
        return "denied"
    if _EXAMPLE.search(before) or any(map(_EXAMPLE_TOPIC.search, topics[1:])):
        return "example"
    return "loose" if _LOOSE.search(before) else "asserted"


def says_it_goes(before: str, after: str, topics: tuple[str, ...] = ()) -> bool:
    """Tells whether a sentence says that this very thing has gone, or is to go."""
    is_struck_out = before.count("~~") % 2
    is_log_entry = re.match(r"\W*20\d\d-\d\d-\d\d", before)  # It stays true of its day.
    is_listed_as_gone = any(map(_GONE_TOPIC.search, topics))
    rests = [after.replace("*", "")]
    if before.count("(") > before.count(")"):  # "The old walker (`Loader`, `Parser`) is gone."
        rests.append(rests[0].partition(")")[2])
    is_said = _GONE_BEFORE.search(before) or any(map(_GONE_AFTER.match, rests))
    return bool(is_struck_out or is_log_entry or is_listed_as_gone or is_said)


def tells_of_an_end(before: str, after: str) -> bool:
    """Tells whether a sentence says that something has gone, which may be this thing."""
    return bool(_ENDED.search(_BESIDE_THE_POINT.sub("", f"{before}\0{after}")))


def is_narrative(before: str, after: str) -> bool:
    """Tells whether a sentence looks back or warns, which may be why it names something that was already gone."""
    return tells_of_an_end(before, after) or bool(_LOOKS_BACK.search(_BESIDE_THE_POINT.sub("", f"{before}\0{after}")))


def awaits(before: str, after: str, topics: tuple[str, ...]) -> bool:
    """Tells whether a sentence plainly has this very thing as missing, or as a task that is still open."""
    sentence = f"{before}\0{after}"
    is_conditional = re.search(r"\b(?:if|when|unless|each|every)\b", sentence, re.I)  # "If `a.py` is missing, …".
    is_done = _DONE.search(" ".join((_AWAITED.sub("", sentence), *topics)))
    return bool(_AWAITED.search(sentence)) and not is_conditional and not is_done


def points_to_it(before: str) -> bool:
    """Tells whether a sentence sends the reader to the thing, which nobody does who knows that it is gone."""
    return bool(_POINTS.search(before))


def is_plain(text: str) -> bool:
    """Tells whether a heading or remark is readable, and has no word of a plan, an example or a choice."""
    return is_english(text) and not _LOOSE.search(text) and not _TENTATIVE.search(text)


def is_prose(text: str) -> bool:
    """Tells whether a text has running words. After a value, they may say what is not so of another value."""
    return bool(re.search(r"\b[a-z]{2,} [a-z]+ \w|(?:[^\x00-\x7f] ?){8}", text))


def is_english(text: str) -> bool:
    """Tells whether the word lists can read a text well enough to say that it does not look back."""
    return not _NOT_ENGLISH.search(text)
