"""The one gate. Each new or edited fact passes the same checks, whatever proposed it.

`screen` asks whether it is true: secrets, evidence, claims. `place` asks whether it is wanted:
duplicates, earlier rejections, budget. Both run again when the user accepts.
"""

import re

from msgspec.structs import replace

from dreamcheck import redact
from dreamcheck.changes import citations, overlap, placement, tombstones
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Candidate, Proposal, Rigor, Turned
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries
from dreamcheck.history.own_words import is_passing, without_opener
from dreamcheck.notes import fact
from dreamcheck.notes.fact import Checker, Evidence
from dreamcheck.search.gist import gist
from dreamcheck.verify import quotes
from dreamcheck.verify.outcome import Outcome

_LONGEST = 10_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LONG_WORD = re.compile(r"(?<!\w)(?=[A-Za-z_]*\d)\w{8,}")
_REASON = re.compile(r"\b(?:because|since|so that|otherwise|to avoid|due to|why)\b", re.I)


def cleaned(context: Context, text: str) -> str:
    text, secrets = redact.scan(_CONTROL.sub("", text))
    for secret in secrets:
        context.notices.add(f"withheld a secret ({secret.kind}); the words around it are kept")
    return text.strip()


def screened_text(context: Context, text: str) -> str:
    """The checks that need no repo."""
    text = cleaned(context, text)
    _require_substance(text)
    if len(text) > _LONGEST:
        raise Turned("form", f"a fact holds at most {_LONGEST:,} characters")
    return text


def _require_substance(text: str) -> None:
    if not re.search(r"\w", redact.WITHHELD.sub("", text)):
        raise Turned("secrets" if redact.MARK in text else "form", "there is nothing in it that can be kept")


def require_true(context: Context, text: str) -> list[Outcome]:
    outcomes = context.verifier.test_text(text)
    for outcome in outcomes:
        if outcome.state == "false":
            raise Turned("claims", f"it is not true of the repo: {outcome.message}")
    return outcomes


def screen(context: Context, candidate: Candidate) -> Candidate:
    """The candidate without secrets, with its evidence checked and with who confirmed it."""
    withheld = set(_LONG_WORD.findall(candidate.text)) - set(_LONG_WORD.findall(redact.redact(candidate.text)))
    labels = ("title", "description", "why", "section", "journey")
    one_line = {k: redact.joined(cleaned(context, getattr(candidate, k))) for k in labels}
    candidate = replace(candidate, text=cleaned(context, candidate.text), **one_line)
    if candidate.by == "import":  # Another tool's word proves nothing, and it kept no quote of the user's.
        carried = {key: redact.joined(cleaned(context, value)) for key, value in candidate.carried.items()}
        candidate = replace(candidate, unverified=True, carried=carried)
    # A secret is told by its label, which a name or a cue that repeats it does not have.
    beside = f"{candidate.name} {candidate.title} {candidate.description} {candidate.why}".lower()
    if any(word.lower() in beside for word in withheld):
        raise Turned("secrets", "its name, cue or reason repeats a secret from its text")
    _require_substance(candidate.text)
    if len(candidate.body) > _LONGEST and not candidate.revises:
        raise Turned("form", f"a fact holds at most {_LONGEST:,} characters")
    if candidate.name and (not fact.is_name(candidate.name) or redact.redact(candidate.name) != candidate.name):
        raise Turned("form", "a name takes letters, digits, dots, dashes and underscores, and is no secret or MEMORY")
    try:
        evidence = list(dict.fromkeys(citations.checked(context, item) for item in candidate.evidence))
    except DreamcheckError as error:
        raise Turned("evidence", str(error)) from error
    candidate = replace(candidate, evidence=evidence)
    if candidate.by not in ("user", "import") and candidate.type in fact.PREFERENCES and not _user_quotes(candidate):
        raise Turned("evidence", "a preference needs a quote of the user's own words")
    outcomes = _test_claims(context, candidate)
    if candidate.by == "model":
        _require_more_than_its_source(candidate)
    return replace(
        candidate, checked_by=_checker(context, candidate, outcomes), needs_review=_needs_review(context, candidate)
    )


def rescreen(context: Context, candidate: Candidate) -> None:
    """The repo may have moved while a proposal waited. What the user said, and commits, cannot have."""
    _test_claims(context, candidate)
    for item in candidate.evidence:
        if item.kind == "file" and not quotes.followed(item, context.verifier.world):
            raise Turned("evidence", f"the lines quoted from {item.path} have changed")


def _user_quotes(candidate: Candidate) -> list[Evidence]:
    return [item for item in candidate.evidence if item.kind == "user"]


def _test_claims(context: Context, candidate: Candidate) -> list[Outcome]:
    outcomes = require_true(context, f"{candidate.body}\n\n{candidate.description}")
    absent = [outcome for outcome in outcomes if outcome.state == "absent"]
    # A preference may well name a library's function, but a path that it names should be there.
    if candidate.type in fact.PREFERENCES or candidate.revises:
        absent = [outcome for outcome in absent if outcome.kind == "stale_path"]
    if absent and not candidate.unverified and candidate.by != "rules":
        hint = "; --unverified keeps it anyway" if candidate.by == "user" and not candidate.revises else ""
        raise Turned("claims", f"{absent[0].message}{hint}")
    return outcomes


def _require_more_than_its_source(candidate: Candidate) -> None:
    if candidate.why or _REASON.search(candidate.text) or candidate.revises:
        return
    for item in candidate.evidence:
        if item.kind in ("commit", "file") and gist(item.quote).covers(gist(candidate.text)):
            raise Turned("recorded", f"{item.citation} already says this; a fact about it should add the reason why")


def _says_the_same(quote: str, text: str) -> bool:
    """Word for word. The least rewording can turn "push to main for now" into a rule."""
    said, written = (re.findall(r"\w+", without_opener(words).lower()) for words in (quote, text))
    return said == written and not quote.endswith("?")


def _checker(context: Context, candidate: Candidate, outcomes: list[Outcome]) -> Checker | None:
    if candidate.unverified:
        return None
    if context.verifier.proves(candidate.body, [outcome for outcome in outcomes if outcome.text in candidate.body]):
        return "code"
    spoken = f"{candidate.text} {candidate.why}"
    if candidate.by != "model" or any(_says_the_same(item.quote, spoken) for item in _user_quotes(candidate)):
        return "user"
    return None


def _needs_review(context: Context, candidate: Candidate) -> bool:
    """Whether some of what would load may not be the human's, however well the statement is proved."""
    turns = [queries.human_turn(context.db, item.turn) for item in _user_quotes(candidate)]
    if turns and all(turn and turn.form == "headless" for turn in turns):
        return True
    added = gist(f"{candidate.description}, {candidate.name.replace('-', ' ')}").words - gist(candidate.text).words
    return candidate.by == "model" and (bool(added) or any(is_passing(item.quote) for item in _user_quotes(candidate)))


def place(context: Context, candidate: Candidate, rigor: Rigor | None = None) -> Proposal:
    """The proposal that would put a screened candidate where it belongs."""
    project = context.project
    if candidate.revises:
        return placement.revision(context, candidate)
    for item in project.instructions:
        if line := overlap.line_saying(candidate.text, item.note):
            raise Turned("duplicate", f"{project.shown(item.note.path)}:{line} already says this, and is always loaded")
    clashes = overlap.clashes(project, candidate)
    for old in project.store.facts if candidate.target == "memory" else ():
        if overlap.fact_says(candidate.text, old) and old not in clashes.replaced:
            raise Turned("duplicate", f"already remembered as {old.name}")
    for stone in tombstones.matching(context.db, candidate.text):
        if candidate.by != "user":
            raise Turned("rejected", f'you {stone.cause} "{stone.text}" on {stone.at[:10]}')
        context.notices.add(f"you {stone.cause} this on {stone.at[:10]}; asking for it now overrides that")
    documented = (f"`{project.shown(n.path)}`" for n in project.team_docs if overlap.line_saying(candidate.text, n))
    where = next(documented, None)
    if candidate.target == "memory":
        return placement.fact_file(context, candidate, clashes, where)
    if where:
        raise Turned("duplicate", f"{where} already says this")
    return placement.team_line(context, candidate, rigor)
