"""Claims that a file or folder exists.

Claims that a Python module exists, as in `shop.billing` or `python -m shop.server`.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote

from dreamcheck.notes import markdown
from dreamcheck.repo import shell
from dreamcheck.repo.history import GitHistory
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import PathSet, is_vendored, join
from dreamcheck.text import count
from dreamcheck.verify import extract
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.findings import ClaimResult

KIND = "stale_path"

_POSITION = re.compile(r"(?::+[\w,:.–()-]+|#[\w-]*|/\.\.\.)$")
_SHAPE = re.compile(r"[\w.@+-]+(?:/[\w.@+$\[\]()-]+)*/?")
_SPACED = re.compile(r"\w[\w-]*/(?:[\w-]+/)*\w+(?: \w+)+\.\w{1,5}")
_SUFFIX = re.compile(
    r"\.[A-Za-z][A-Za-z0-9]{0,9}$|^(?:Makefile|Dockerfile|Justfile|justfile|Rakefile|Gemfile|Procfile)$"
)
_MAKES_ITS_ARGUMENTS = ("mkdir", "touch", "tee", "rm", "mv", "git", "echo", "curl", "wget", "docker", "kubectl", "gh")


class PathReference(NamedTuple):
    mention: Mention
    path: str
    places: tuple[str, ...]  # Where it would be, from the root, likeliest first.

    @property
    def is_bare(self) -> bool:
        """A name with no stated location, which is live while it exists anywhere."""
        return "/" not in self.path and self.mention.form not in ("link", "tree")


def test(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    references = [*_in_text(scan.mentions, view), *_in_trees(scan.mentions, view)]
    tested = [(reference, outcome) for reference in references if (outcome := _test(reference, view))]
    # What git ignores is made on each machine, so its absence says nothing.
    missing = {r: _expected(r, view) for r, outcome in tested if outcome.state != "holds"}
    asked = {form for places in missing.values() for place in places for form in (place, f"{place}/")}
    ignored = {path.rstrip("/") for path in view.past.repo.ignored(asked)} if view.past else set()
    # A bare name that the code spells out, written after its file went, is a file that the program handles.
    doubtful = {
        r
        for r, o in tested
        if o.cause and r.is_bare and _SUFFIX.search(r.path) and o.cause.time < r.mention.written(view)
    }
    handled = view.code.presence({reference.path for reference in doubtful})
    for reference, outcome in tested:
        is_handled = reference in doubtful and handled[reference.path].in_strings
        if outcome.state == "holds" or (ignored.isdisjoint(missing[reference]) and not is_handled):
            yield outcome


def _expected(reference: PathReference, view: RepoView) -> list[str]:
    """Where a missing path was, or else where it would most likely be."""
    gone = [place for place in reference.places if view.past and place in view.past.gone]
    return [place for place in gone or reference.places[:1] if place not in view.tree.paths]


def _arguments(mention: Mention) -> Iterator[Mention]:
    for words, _ in shell.commands(mention.text):
        for previous, word in zip(("", *words), words, strict=False):
            word = word.rpartition("=")[2]
            is_output = re.fullmatch(r"-o|--out\w*", previous) or (words[0] == "cp" and word == words[-1])
            if words[0] not in _MAKES_ITS_ARGUMENTS and not is_output and ("/" in word or _SUFFIX.search(word)):
                yield replace(mention, text=word, form="shell")


def _in_text(mentions: list[Mention], view: RepoView) -> Iterator[PathReference]:
    folders = extract.Folders()
    for whole in mentions:
        is_a_stores_link = (
            whole.form == "link"
            and whole.source.in_store
            and markdown.is_within_store(whole.text, whole.source.note.path)
        )
        if whole.form == "tree" or is_a_stores_link:  # The store's health covers its links.
            continue
        is_spaced_path = whole.form == "code" and _SPACED.fullmatch(whole.text)
        is_command = whole.form == "shell" or (whole.form == "code" and " " in whole.text and not is_spaced_path)
        bases = folders.bases(whole) if is_command else whole.source.bases
        if is_command and whole.text.startswith("cd "):
            bases = (*bases, *whole.source.bases)  # For the argument of `cd` itself.
        for mention in _arguments(whole) if is_command else [whole]:
            path = _POSITION.sub(
                "", unquote(mention.text) if mention.form == "link" else mention.text.replace("\\", "/")
            )
            path = path.removeprefix(f"{view.tree.root.as_posix()}/").removeprefix(
                "@" if mention.form == "prose" else "@/"
            )
            if mention.form == "link" or (path.startswith("/") and path.count("/") > 1 and _SUFFIX.search(path)):
                path, bases = path.lstrip("/"), ("" if path.startswith("/") else mention.source.folder, *bases)
            shaped = (
                mention.form == "link"
                or is_spaced_path
                or (_SHAPE.fullmatch(path) and ("/" in path or _SUFFIX.search(path)))
            )
            places = [place for base in dict.fromkeys(bases) if (place := join(base, path))] if shaped else []
            if places and re.search(r"\w", path):
                yield PathReference(mention, path.rstrip("/"), tuple(places))


def _in_trees(mentions: list[Mention], view: RepoView) -> Iterator[PathReference]:
    drawings = defaultdict(list)
    for mention in mentions:
        if mention.form == "tree" and _SHAPE.fullmatch(mention.path):
            drawings[mention.source, mention.block].append(mention)
    for entries in drawings.values():
        for mention, place in zip(entries, _anchored(entries, view), strict=True):
            if place:
                yield PathReference(mention, mention.text.rstrip("/"), (place,))


def _anchored(entries: list[Mention], view: RepoView) -> list[str | None]:
    """Where a tree's entries would be. Its top line may be the repo, or a folder anywhere in it."""

    def known(places: list[str | None]) -> int:
        return sum(bool(p and (p in view.tree.paths or (view.past and p in view.past.gone))) for p in places)

    top, bases = entries[0].path.rstrip("/"), entries[0].source.bases
    options = [[join(base, entry.path) for entry in entries] for base in bases]
    if all(entry.path.startswith(f"{top}/") for entry in entries[1:]):
        options += ([join(base, entry.path[len(top) + 1 :]) for entry in entries] for base in bases)
    if max(map(known, options)) < len(entries):
        homes = view.tree.paths.ending_in(top) + (view.past.gone.ending_in(top) if view.past else [])
        options += (
            [join(home.removesuffix(top), entry.path) for entry in entries]
            for home in homes[:50]
            if not is_vendored(f"{home}/")
        )
    best = max(options, key=known)
    # A tree that mostly never was is an illustration.
    return best if 2 * known(best) > len(entries) else [None] * len(entries)


def _test(reference: PathReference, view: RepoView) -> ClaimResult | None:
    (mention, path, places), tree = reference, view.tree
    tail = posixpath.normpath(path)
    found = [place for place in places if _exists(place, view)] or (
        tree.paths.ending_in(tail) if reference.is_bare else []
    )
    past = view.past
    # `client/` is that folder and no namesake, if it was there when the line was written.
    is_folder = mention.text.endswith("/") and found and found[0] not in places
    if found and not (
        is_folder and past and any(p in past.gone and past.existed(p, mention.written(view)) for p in places)
    ):
        return _within_file(reference, found, view)
    if mention.stance in ("past", "planned") or any(
        parent in tree.paths.files for p in places for parent in _parents(p)
    ):
        return None  # Below a file of the listing is a submodule or a link, which git cannot see into.
    gone = [place for place in places if past and place in past.gone]
    if mention.form not in ("link", "tree"):
        # A path can be the end of a longer one. A namesake elsewhere does not save one that was meant in full.
        found = tree.paths.ending_in(tail)
        if found and not (past and gone and _is_meant_in_full(mention, gone[0], found, view, past)):
            return ClaimResult(mention, KIND, "holds", found_in=tuple(found))
        if past and not gone and ("/" in tail or _SUFFIX.search(tail) or not path.startswith("./")):
            gone = [place for place in past.gone.ending_in(tail) if not is_vendored(place)]
    if past and gone:
        return _stale(reference, gone, view, past)
    names_a_file = "/" in path and _SUFFIX.search(path) and "." not in path.lstrip("./").partition("/")[0]
    if (
        mention.stance == "asserted"
        and names_a_file
        and mention.text[0] != "/"
        and (mention.form != "prose" or path.islower())
    ):
        return ClaimResult(mention, KIND, "absent", f"{path} is not in the project")
    return None


def _is_meant_in_full(mention: Mention, gone: str, namesakes: list[str], view: RepoView, past: GitHistory) -> bool:
    """Not if it was gone when the line was written, nor if a namesake lies below the note and it did not."""
    home = f"{mention.source.bases[0]}/"
    is_nearer = not gone.startswith(home) and any(path.startswith(home) for path in namesakes)
    return not is_nearer and not (mention.is_dated(view) and past.removal(gone).time < mention.written(view))


def _exists(place: str, view: RepoView) -> bool:
    """A folder that moved often leaves itself behind, empty or with caches in it."""
    if place in view.tree.paths or not view.tree.exists(place):
        return place in view.tree.paths
    return not (view.past and place in view.past.gone.folders and view.tree.holds_only_caches(place))


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _within_file(reference: PathReference, found: list[str], view: RepoView) -> ClaimResult:
    """Lines shift all the time, and a reader allows for that. Lines past the end of the file are another matter."""
    mention, holds = reference.mention, ClaimResult(reference.mention, KIND, "holds", found_in=tuple(found))
    position = re.search(r"(?::|#L)(\d{1,7})(?:[-–]L?\d+)?$", mention.text)
    content = view.tree.read(found[0]) if position and len(found) == 1 else None
    if not position or not content or not mention.is_claim:
        return holds

    def reaches(content: bytes) -> bool:
        return len(content.splitlines()) >= int(position[1])

    edit = view.past.last_held(found[0], reaches, mention.written(view)) if not reaches(content) and view.past else None
    if not edit or not view.past:
        return holds
    message = f"{found[0]} has only {count(len(content.splitlines()), 'line')} since {edit.by}"
    return ClaimResult(
        mention,
        KIND,
        "false",
        message,
        cause=edit.by,
        branch_only=view.past.differs_on_default(edit.by, found[0], reaches),
    )


def _stale(reference: PathReference, gone: list[str], view: RepoView, past: GitHistory) -> ClaimResult | None:
    mention, path, places = reference
    written = mention.written(view)
    then = [place for place in gone if past.existed(place, written)]
    is_located = gone[0] in places and (not reference.is_bare or mention.text.endswith("/"))
    looks_like_a_path = _SUFFIX.search(path) or mention.text.endswith("/") or mention.form != "prose"
    if not looks_like_a_path or (mention.stance == "example" and not (then and is_located and path.count("/") > 2)):
        return None
    if mention.stance == "denied" and not then:
        return None
    # Without a date to tie it to the file, a loose or partial reference may be a coincidence.
    if (
        not then
        and not is_located
        and (mention.stance != "asserted" or mention.form == "shell" or not _SUFFIX.search(path))
    ):
        return None
    if not then and reference.is_bare and not is_located and mention.is_dated(view) and gone[0] not in places:
        return None
    meant = sorted(then or gone, key=lambda place: (place not in places, -past.removal(place).time, len(place)))
    old, cause = meant[0], past.removal(meant[0])
    successors = {view.successor(place) for place in (meant[:1] if old in places else meant[:5])}
    new = successors.pop() if len(successors) == 1 else None
    return ClaimResult(
        mention,
        KIND,
        "false",
        view.describe_removal(old, new),
        cause=cause,
        branch_only=past.differs_on_default(cause, old),
        replacement=new,
        rewrite=new and _rewritten(reference, old, new),
    )


def _rewritten(reference: PathReference, old: str, new: str) -> str | None:
    """The new path in the form that the note used for the old one, if it can take that form."""
    mention, path, _ = reference
    bases = (mention.source.folder, *mention.source.bases) if mention.form == "link" else mention.source.bases
    base = "" if mention.text.startswith("/") else next((base for base in bases if join(base, path) == old), None)
    if base is None or mention.form == "tree":
        omitted = old.removesuffix(posixpath.normpath(path))
        # The part that the note leaves out may be given by a parent in a tree or list, or by `cd`.
        if not new.startswith(omitted) and (mention.form in ("tree", "shell") or reference.is_bare):
            return None
        new = new.removeprefix(omitted)
    elif base:
        new = posixpath.relpath(new, base)
    if path.startswith("./") and not new.startswith("../"):
        new = f"./{new}"
    if mention.form == "link":
        new = new.replace(" ", "%20")
    elif " " in new and mention.form != "code":
        return None
    return mention.text.replace(path, new, 1) if path in mention.text else None


MODULE_KIND = "stale_path"

_DOTTED = re.compile(r"(?:^|\bpython[\d.]* -m )([a-z_]\w*(?:\.[a-z_]\w*)+)(?:$| |:)", re.A)


def _files(module: str, paths: PathSet) -> list[str]:
    path = module.replace(".", "/")
    return [
        file
        for tail in (f"{path}.py", f"{path}/__init__.py")
        for file in paths.ending_in(tail)
        if not is_vendored(file)
    ]


def _dotted(new: str, old: str, module: str) -> str | None:
    root = old.rpartition(module.replace(".", "/"))[0]
    name = re.sub(r"(?:/__init__)?\.py$", "", new.removeprefix(root)).replace("/", ".")
    return name if new.startswith(root) and re.fullmatch(r"[\w.]+", name) else None


def test_modules(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    tree, past = view.tree, view.past
    for whole in scan.mentions if past else ():
        match = _DOTTED.search(whole.text) if whole.form in ("code", "shell") else None
        if past is None or match is None or not whole.is_claim:
            continue
        mention, module = replace(whole, text=match[1]), match[1]
        if _files(module, tree.paths) or tree.paths.ending_in(module.replace(".", "/")):
            continue
        # With only two parts it may be an attribute, as `config.settings` is, while that name is still in use.
        package, _, name = module.rpartition(".")
        gone = _files(module, past.gone)
        if gone and ("." in package or match.start(1) or not view.code.presence([name])[name].in_code):
            cause, new = past.removal(gone[0]), view.successor(gone[0])
            message = view.describe_removal(gone[0], new)
            yield ClaimResult(
                mention,
                MODULE_KIND,
                "false",
                message,
                cause=cause,
                branch_only=past.differs_on_default(cause, gone[0]),
                replacement=new,
                rewrite=new and _dotted(new, gone[0], module),
            )
