"""Runs the rules over what a note claims, and settles on one result for each claim.

A rule says that a thing is gone, and in which commit. Whether that makes the line false is settled here, for every rule
alike: by the line's date where that can tell, and only otherwise by its words.
"""

import posixpath
import re

from dreamcheck.notes.note import Note
from dreamcheck.repo.history import CommitRef
from dreamcheck.repo.view import RepoView
from dreamcheck.textfile import TextFile
from dreamcheck.verify import procedures, rules, wording
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.rules import absence
from dreamcheck.verify.rules.base import ClaimResult

_SHORT_NOTE = 10  # A note with no more statements than this was most likely written for the commit that adds it.


def check_claims(extracted: Extracted, view: RepoView) -> list[ClaimResult]:
    if not extracted.passages and not extracted.mentions:
        return []
    view.history  # noqa: B018 - starts git reading its history
    decided: dict[tuple[int, str], ClaimResult] = {}
    for rule in rules.RULES:
        for result in filter(None, (_settled(found, view) for found in rule.check_claims(extracted, view))):
            key = (result.mention.line, result.text)
            if key not in decided or _overrules(result, decided[key]):
                decided[key] = result
    # A fact or section that says in one place that a thing goes is not wrong to speak of it in another.
    false = {_subject(result.mention) for result in decided.values() if result.state == "false"}
    excused = {_subject(m) for m in extracted.mentions if _subject(m) in false and m.is_said_to_go}
    results = (result for result in decided.values() if procedures.is_about_this_repo(result, view))
    return [r.proved_if(r.kind == absence.KIND or _subject(r.mention) not in excused) for r in results]


def _subject(mention: Mention) -> tuple[str | int, str]:
    """Returns a key that is the same for each mention of one thing in a fact, or in one section of another note."""
    statement = mention.statement
    return "" if mention.source.in_store else statement.heading or statement.block, mention.text


def _settled(result: ClaimResult, view: RepoView) -> ClaimResult | None:
    """Returns a rule's result as it stands, or as a doubt if the line may be telling of the removal."""
    if result.state == "holds" or result.kind == absence.KIND:
        return result
    if result.mention.is_said_to_go or _names_its_successor(result):
        return result.proved_if(False) if result.breakage.by else None
    if result.state != "false" or result.breakage.by is None:
        return result
    return result.proved_if(_presents_it_as_there(result, result.breakage.by, view))


def _names_its_successor(result: ClaimResult) -> bool:
    """Tells whether a statement has both the old name and the new, as a plan to rename has in any language."""
    new = re.escape(result.rewrite or "")
    return bool(new and re.search(rf"(?<![\w./-]){new}(?![\w/-]|\.\w)", result.mention.statement.text))


def _presents_it_as_there(result: ClaimResult, removal: CommitRef, view: RepoView) -> bool:
    """Tells whether a line is wrong about a thing that is gone, and not written in the knowledge that it went."""
    mention = result.mention
    if mention.form in ("link", "tree", "shell") or mention.is_older_than(removal, view):
        return True
    earlier = _note_before(removal, mention, view)
    if _words(mention.statement.text) in _words(earlier):  # It has only been wrapped, formatted or moved since.
        return True
    commit = view.line_commit(mention.source.note, mention.line)
    if commit is None and mention.written_at(view) <= removal.time:
        return not wording.tells_of_an_end(mention.before, mention.after)
    if wording.is_narrative(mention.before, mention.after):
        return False
    is_same_commit = commit is not None and commit.commit == removal.commit
    is_readable = wording.is_english(" ".join((mention.before, mention.after, *mention.topics)))
    if rules.KINDS[result.kind].is_specific or mention.is_label or wording.points_to_it(mention.before):
        return is_readable or not is_same_commit  # The commit that removes things often lists them, too.
    # An mtime, a line that was reworded, and a store committed in one go say only how late the words can have been.
    is_old_store = commit and not is_same_commit and _came_in_bulk(mention.source.note, commit, view)
    return is_readable and (commit is None or mention.text in earlier or bool(is_old_store))


def _note_before(removal: CommitRef, mention: Mention, view: RepoView) -> str:
    """Returns the mention's note as git had it just before a commit, or "" if it did not."""
    repo, path = view.history.repo, view.tree.listed_path(mention.source.note.path)
    content = repo.blobs.read(f"{removal.commit}^:{path}") if repo and path and removal.commit else None
    return TextFile.decode(content or b"").text


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def _came_in_bulk(note: Note, commit: CommitRef, view: RepoView) -> bool:
    """Tells whether a commit added a note that was long or one of several, and so had been written over time."""
    path = view.tree.listed_path(note.path) or ""
    added = [other for other, edit in view.history.edited_by(commit).items() if not edit.before]
    beside = [other for other in added if posixpath.dirname(other) == posixpath.dirname(path) and ".md" in other]
    return path in added and (len(beside) > 1 or len(note.statements) > _SHORT_NOTE)


def _overrules(later: ClaimResult, earlier: ClaimResult) -> bool:
    """Tells whether a later result for the same words replaces an earlier one."""
    if later.kind == absence.KIND:
        return earlier.state == "holds"
    if not earlier.is_decided:
        return later.is_decided or earlier.state == "absent"
    if rules.KINDS[later.kind].is_specific:
        return later.state == "false" or earlier.state == "holds"
    # A word that is alive as one kind of thing is not gone as another. But a live `a.py` does not save `a.py::name`.
    return later.state == "holds" and later.kind != earlier.kind and ":" not in later.text
