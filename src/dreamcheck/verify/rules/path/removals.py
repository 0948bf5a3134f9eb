"""Says what became of a path that is gone, and writes its new name in the form that the note used."""

import posixpath
from pathlib import PurePosixPath

from dreamcheck.repo.history import GitHistory
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import join
from dreamcheck.verify.extract import Mention
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.rules.path.references import KIND, PathReference

_SPLIT_SHARE = 0.2  # A file was split, not renamed, if this much of it went to a second new file.
_MAX_NEW_FILES = 30


def removed(mention: Mention, old: str, view: RepoView, is_renamed: bool = True) -> ClaimResult:
    """Returns the result for a path that is gone, with the one path that took its place if there is one."""
    history = view.history
    by, new = history.removal(old), history.renamed_to(old) if is_renamed else None
    message = history.describe_removal(old, new)
    if new and (other := _split_off(old, new, history)):
        message, new = f"{old} was split into {new} and {other} in {by}", None
    elif new and _has_likelier_successor(old, new, view):
        message, new = f"{old} was moved in {by}", None
    elif new and new in view.tree.paths.folders and _was_there_before(new, old, history):
        message, new = f"what was in {old} moved to {new} in {by}", None
    return ClaimResult(mention, KIND, "false", message, history.breakage(by, old), new)


def _has_likelier_successor(old: str, new: str, view: RepoView) -> bool:
    """Tells whether git paired a file with one of another name, though the commit also added one of the same name."""
    name, edits = posixpath.basename(old), view.history.edited_by(view.history.removal(old))
    added = (path for path in view.tree.paths.ending_in(name) if path in edits and not edits[path].before)
    return posixpath.basename(new) != name and any(added)


def _was_there_before(folder: str, old: str, history: GitHistory) -> bool:
    """Tells whether files joined another folder, as when the last job in `parked/` moves to `active/`."""
    commit = history.removal(old).commit
    listing = ("--literal-pathspecs", "ls-tree", f"{commit}^" if commit else history.head, "--", folder)
    return bool(history.repo and history.repo.text(*listing, ok=(0, 128)))


def _split_off(old: str, new: str, history: GitHistory) -> str | None:
    """Returns a second new file that got a good part of an old one. git calls the larger part a rename."""
    edits = history.edited_by(history.removal(old))
    if old not in edits or new not in edits or edits[old].before == edits[new].after:
        return None

    def lines(blob: str) -> set[bytes]:
        return {line for line in map(bytes.strip, (history.read(blob) or b"").splitlines()) if len(line) > 8}

    had = lines(edits[old].before)
    lost, enough = had - lines(edits[new].after), max(2, _SPLIT_SHARE * len(had))
    added = [p for p, edit in edits.items() if not edit.before and PurePosixPath(p).suffix == PurePosixPath(old).suffix]
    added.sort(key=lambda path: -len(posixpath.commonpath([path, new])))
    shares = {path: lost & lines(edits[path].after) for path in added[:_MAX_NEW_FILES] if len(lost) >= enough}
    return max(shares, key=lambda path: len(shares[path])) if len(set().union(*shares.values())) >= enough else None


def rewritten(reference: PathReference, old: str, new: str) -> str | None:
    """Returns the new path in the form that the note used for the old one, or None if it cannot take that form."""
    mention, path, _, implied = reference
    bases = (mention.source.folder, *mention.source.bases) if mention.form == "link" else mention.source.bases
    base = "" if mention.text.startswith("/") else next((base for base in bases if join(base, path) == old), None)
    if base is None or mention.form == "tree":
        omitted = old.removesuffix(posixpath.normpath(path))
        # The part that the note leaves out may be given by a parent in a tree or list, by `cd` or by an alias.
        is_relative = mention.form in ("tree", "shell") or reference.is_bare or mention.text[0] in "@~$#"
        if not new.startswith(omitted) and is_relative:
            return None
        new = new.removeprefix(omitted)
    elif base:
        new = posixpath.relpath(new, base)
    if path.startswith("./") and not new.startswith("../"):
        new = f"./{new}"
    if implied:
        path, new = path.removesuffix(implied), posixpath.splitext(new)[0]
    if mention.form == "link":
        new = new.replace(" ", "%20")
    elif " " in new and mention.form != "code":
        return None
    return mention.text.replace(path, new, 1) if path in mention.text else _before_braces(mention.text, path, new)


def _before_braces(text: str, path: str, new: str) -> str | None:
    """Returns `src/{a,b}.ts` with a new folder, if that is all in which one of its paths differs from the new one."""
    start, has_braces, _ = text.partition("{")
    folder = start[: start.rfind("/") + 1]
    rest = path.removeprefix(folder)
    if has_braces and rest != path and new.endswith(f"/{rest}"):
        return text.replace(folder, new.removesuffix(rest), 1)
    return None
