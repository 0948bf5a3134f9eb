"""Runs the rules over what notes claim, and settles on one result for each claim."""

from dreamcheck.repo.view import RepoView
from dreamcheck.verify import procedures, rules
from dreamcheck.verify.extract import NoteSource, extract
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.wording import is_narrative


def check_claims(sources: list[NoteSource], view: RepoView) -> list[ClaimResult]:
    extracted = extract(sources)
    if not extracted.passages and not extracted.mentions:
        return []
    view.history  # noqa: B018 - starts git reading its history
    decided: dict[tuple[NoteSource, int, str], ClaimResult] = {}
    for rule in sorted(rules.RULES, key=lambda rule: rule.priority):
        for result in rule.check_claims(extracted, view):
            key = (result.mention.source, result.mention.line, result.text)
            if not _is_hindsight(result, view) and (key not in decided or _overrules(result, decided[key])):
                decided[key] = result
    # A fact that says in one place that a thing is gone is not wrong to speak of it in another.
    stored = [result for result in decided.values() if result.mention.source.in_store]
    false = {(result.mention.source, result.text) for result in stored if result.state == "false"}
    excused = {(m.source, m.text) for m in extracted.mentions if (m.source, m.text) in false and m.stance == "past"}
    results = [result for result in decided.values() if (result.mention.source, result.text) not in excused]
    return [result for result in results if procedures.is_about_this_repo(result, view)]


def _is_hindsight(result: ClaimResult, view: RepoView) -> bool:
    """Tells whether the author seems to have known that the thing was gone: "`old.py` rejected bad input"."""
    mention, by = result.mention, result.breakage.by
    if by is None or not is_narrative(mention.before, mention.after):
        return False
    # The commit that removes a thing often also writes the line that says so.
    written_at = mention.written_at(view)
    return by.time < written_at or (by.time == written_at and mention.is_dated(view))


def _overrules(later: ClaimResult, earlier: ClaimResult) -> bool:
    """Tells whether a later result for the same words replaces an earlier one."""
    if not earlier.is_decided:
        return True
    if rules.KINDS[later.kind].is_specific:
        return later.state == "false" or earlier.state == "holds"
    # A word that is alive as one kind of thing is not gone as another. But a live `a.py` does not save `a.py::name`.
    return later.state == "holds" and later.kind != earlier.kind and ":" not in later.text
