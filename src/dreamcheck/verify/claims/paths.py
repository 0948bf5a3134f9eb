"""Claims that a file or folder exists."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from dreamcheck.verify import shell
from dreamcheck.verify.mentions import Mention
from dreamcheck.verify.outcome import Outcome, World
from dreamcheck.verify.past import Past
from dreamcheck.verify.worktree import join

KIND = "stale_path"

_POSITION = re.compile(r"(?::[\w,:-]+|#[\w-]*)$")
_SHAPE = re.compile(r"[\w.@+-]+(?:/[\w.@+\[\]()-]+)*/?")
_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,9}$")


def test(mentions: list[Mention], world: World) -> Iterator[Outcome]:
    outcomes = [
        (path, outcome)
        for mention in mentions
        for written in _candidates(mention)
        if (path := _path_in(written, mention, world)) and (outcome := _test(mention, written, path, world))
    ]
    # What git ignores is made on each machine, so its absence says nothing.
    missing = {p for path, o in outcomes if o.state != "holds" for p in _places(path, o.mention)}
    ignored = world.past.repo.ignored(missing | {f"{p}/" for p in missing}) if world.past else set()
    for path, outcome in outcomes:
        is_ignored = any(p in ignored or f"{p}/" in ignored for p in _places(path, outcome.mention))
        if outcome.state == "holds" or not is_ignored:
            yield outcome


def _candidates(mention: Mention) -> Iterator[str]:
    if mention.form == "link":
        if not (mention.source.in_store and ".md" in mention.text):  # The store's health covers those.
            yield mention.text
    elif mention.form == "shell" or " " in mention.text:
        yield from (word for command in shell.commands(mention.text) for word in command.words if "/" in word)
    else:
        yield mention.text


def _path_in(written: str, mention: Mention, world: World) -> str | None:
    path = _POSITION.sub("", unquote(written) if mention.form == "link" else written)
    path = path.removeprefix(f"{world.tree.root.as_posix()}/").removeprefix("@" if mention.form == "prose" else "")
    shaped = _SHAPE.fullmatch(path) and ("/" in path or _SUFFIX.search(path)) and re.search(r"\w", path)
    return path.rstrip("/") if shaped else None


def _places(path: str, mention: Mention) -> list[str]:
    return [place for base in mention.source.bases if (place := join(base, path))]


def _test(mention: Mention, written: str, path: str, world: World) -> Outcome | None:
    tree, past = world.tree, world.past
    places = _places(path, mention)
    if not places or mention.stance == "past":
        return None
    tail = posixpath.normpath(path)
    is_bare = "/" not in path and mention.form != "link"
    found = [place for place in places if tree.exists(place)] or (tree.paths.ending_in(tail) if is_bare else [])
    gone = [place for place in places if past and place in past.gone]
    if not found and not gone:
        # A path can be the end of a longer one.
        found = tree.paths.ending_in(tail)
        gone = past.gone.ending_in(tail) if past and _SUFFIX.search(path) else []
    if found:
        return Outcome(mention, KIND, "holds", written, found_in=tuple(found))
    if past and gone and (mention.form != "prose" or _SUFFIX.search(path) or written.endswith("/")):
        return _stale(mention, written, path, gone, past)
    names_a_file = "/" in path and _SUFFIX.search(path) and "." not in path.lstrip("./").partition("/")[0]
    if mention.stance == "asserted" and names_a_file and (mention.form != "prose" or path.islower()):
        return Outcome(mention, KIND, "absent", written, f"{path} is not in the project")
    return None


def _stale(mention: Mention, written: str, path: str, gone: list[str], past: Past) -> Outcome:
    cause = past.removal(gone[0])
    successors = {past.successor(place) for place in gone}
    successor = successors.pop() if len(successors) == 1 else None
    happened = f"was renamed to {successor}" if successor else "was deleted"
    return Outcome(
        mention,
        KIND,
        "false",
        written,
        f"{gone[0]} {happened} in {past.describe(cause)}",
        cause=cause,
        branch_only=not past.is_on_default(cause) or past.holds_on_default(gone[0], lambda _: True),
        replacement=successor,
        rewrite=successor and _rewritten(written, path, gone[0], successor, mention),
    )


def _rewritten(written: str, path: str, old: str, new: str, mention: Mention) -> str | None:
    """The new path in the form that the note used for the old one."""
    base = next((base for base in mention.source.bases if join(base, path) == old), None)
    if base is None:
        omitted = old.removesuffix(posixpath.normpath(path))
        new = new.removeprefix(omitted)
    elif base:
        new = posixpath.relpath(new, base)
    if path.startswith("./") and not new.startswith("../"):
        new = f"./{new}"
    if mention.form == "link":
        new = new.replace(" ", "%20")
    return written.replace(path, new, 1) if path in written else None
