"""Checks claims that a name or file is missing or still to be made. One is false once the thing has been added."""

from collections.abc import Iterator

from dreamcheck.repo import endings
from dreamcheck.repo.history import CommitRef
from dreamcheck.repo.symbols import is_compound, is_test
from dreamcheck.repo.view import RepoView
from dreamcheck.verify import members, procedures, wording
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.references import references
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_absence"


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    awaited = [m for m in extracted.mentions if m.form == "code" and wording.awaits(m.before, m.after, m.topics)]
    # A skill's "Create `a.py`" is a step to take each time.
    awaited = [m for m in awaited if not procedures.is_procedure(m.source.note.path, view.tree.root)]
    for mention in (mention for mention in awaited if mention.text in view.tree.paths.files):
        by = next((edit.by for edit in reversed(view.history.revisions_of(mention.text)) if not edit.before), None)
        if by and by.time > mention.written_at(view):
            yield _ended(mention, f"{mention.text} was added in {by}", by, mention.text, view)
    for mention, name, owner, *_ in (reference for reference in references(awaited) if is_compound(reference.name)):
        paths = [f.path for f, item in view.code.definitions(name) if owner in ("", item.owner) and not is_test(f.path)]
        if paths and (by := _defining_commit(name, paths[0], mention.written_at(view), view)):
            result = _ended(mention, f"{name} was added to {paths[0]} in {by}", by, paths[0], view)
            # "`Cart` has no `add_item()`" stays true when another class gains one.
            places = members.places(mention.statement, view)
            yield result.proved_if(paths[0] in places or not places)


def _defining_commit(name: str, path: str, time: float, view: RepoView) -> CommitRef | None:
    """Returns the commit that defined a name in a file, unless the name was there, or in its forerunner, at a time."""
    history = view.history
    if endings.change_since(time, path, lambda content: name.encode() in content, history):
        return None
    later = (edit for edit in reversed(history.revisions_of(path)) if edit.by.commit and edit.by.time > time)
    return next((edit.by for edit in later if endings.content_defines(name, path, history.read(edit.after))), None)


def _ended(mention: Mention, message: str, by: CommitRef, path: str, view: RepoView) -> ClaimResult:
    breakage = view.history.breakage(by, path, lambda _: False)
    result = ClaimResult(mention, KIND, "false", f"{message}, after this was written", breakage, found_in=(path,))
    return result.proved_if(mention.is_older_than(by, view))


_KINDS = (Kind(KIND, "Something that is said to be missing has been added", "stale"),)
RULE = Rule(_KINDS, check_claims=_check)
