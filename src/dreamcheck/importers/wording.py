"""Another tool's words as a candidate, with a name and a cue that are of use in an index."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dreamcheck import redact
from dreamcheck.changes.proposal import Candidate
from dreamcheck.notes import fact
from dreamcheck.notes.fact import FactType

_PART = 9_000  # The gate takes 10,000 characters.
_LONGEST_CUE, _LONGEST_TITLE = 300, 60
_ID = re.compile(r"\b[0-9A-HJKMNP-TV-Z]{26}\b", re.I)
_HEADING = re.compile(r"^ {0,3}#{1,6} .*\n?", re.M)


def fact_type(text: str) -> FactType:
    return next((known for known in fact.TYPES if known == text.strip().lower()), "project")


def is_useful_cue(cue: str) -> bool:
    """An id or a bare type tells the agent nothing about when to open the fact."""
    is_terse = len(cue.split()) < 2 and cue.isascii()
    return not is_terse and len(cue) <= _LONGEST_CUE and not _ID.search(cue)


def cue_for(text: str) -> str:
    """From the first prose. A sentence that is too long to load is not cut, since its end may reverse it."""
    prose = _HEADING.sub("", redact.redact(text)).strip()
    first = re.split(r"\n\s*(?:[-*+] |\*\*)", prose)[0]
    cue = fact.cue_for(re.sub(r"^[-*+] ", "", first)) if first else ""
    return cue if len(cue) <= _LONGEST_CUE else ""


def candidate(text: str, type: str, *, name: str = "", title: str = "", cue: str = "", **carried: str) -> Candidate:
    title = " ".join(title.split())
    if not fact.is_name(name) or redact.redact(name) != name:
        name = fact.name_for(redact.redact(title)) if is_useful_cue(title) else ""
    if not is_useful_cue(cue):
        cue = cue_for(text) or (title if is_useful_cue(title) else f"About {fact.name_for(redact.redact(text))}")
    return Candidate(
        text=text.strip(),
        type=fact_type(type),
        by="import",
        name=name,
        title=title if len(title) <= _LONGEST_TITLE and is_useful_cue(title) and title not in cue else "",
        description=cue,
        carried={key: value for key, value in carried.items() if value},
    )


def parts(whole: Candidate) -> Iterator[Candidate]:
    """A long text as several facts, parted between paragraphs. It is redacted first, so that no secret is parted."""
    if len(whole.text) <= _PART:
        yield whole
        return
    texts = [""]
    for paragraph in redact.redact(whole.text).split("\n\n"):
        if texts[-1] and len(texts[-1]) + len(paragraph) > _PART:
            texts.append("")
        texts[-1] += f"{paragraph}\n\n"
    yield replace(whole, text=texts[0].strip())
    for number, text in enumerate(texts[1:], 2):
        name, cue = whole.name and f"{whole.name}-{number}", cue_for(text) or whole.description
        yield replace(whole, text=text.strip(), name=name, description=cue)
