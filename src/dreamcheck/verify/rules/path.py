"""Checks claims that a file, folder or Python module exists. One is false only if history shows that it once did."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from dreamcheck.notes import markdown
from dreamcheck.repo import shell
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import PathSet, is_vendored, join
from dreamcheck.text import count
from dreamcheck.verify.extract import Extracted, Mention, ShellFolders
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_path"

_POSITION = re.compile(r"(?::+[\w,:.–()-]+|#[\w-]*|/\.\.\.)$")  # `a.py:12`, `a.py::name`, `a.md#top`, `pkg/...`
_SHAPE = re.compile(r"[\w.@+-]+(?:/[\w.@+$\[\]()-]+)*/?")
_SPACED = re.compile(r"\w[\w-]*/(?:[\w-]+/)*\w+(?: \w+)+\.\w{1,5}")  # `docs/My Guide.md` is not a command.
_SUFFIX = re.compile(
    r"\.[A-Za-z][A-Za-z0-9]{0,9}$|^(?:Makefile|Dockerfile|Justfile|justfile|Rakefile|Gemfile|Procfile)$"
)
# The arguments of these need not exist: `touch lib/new.py`, `docker pull owner/image`.
_MAKES_ITS_ARGUMENTS = ("mkdir", "touch", "tee", "rm", "mv", "git", "echo", "curl", "wget", "docker", "kubectl", "gh")
_MODULE = re.compile(r"(?:^|\bpython[\d.]* -m )([a-z_]\w*(?:\.[a-z_]\w*)+)(?:$| |:)", re.A)  # `shop.billing`
_TEMPLATE = re.compile(  # "The file `src/app.py` exists", "`src/` is a directory".
    r"(?:The (?P<noun>file|folder|directory) )?`?(?P<path>[\w./@+-]+)`?"
    r" (?:exists|is a (?P<predicate>file|folder|directory))(?: in (?:the|this) (?:repo|project))?"
)


class PathReference(NamedTuple):
    mention: Mention
    path: str
    places: tuple[str, ...]  # Where it would be, from the root, likeliest first.

    @property
    def is_bare(self) -> bool:
        """Whether it is a name with no stated location, which is alive while it exists anywhere."""
        return "/" not in self.path and self.mention.form not in ("link", "tree")


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    history, mentions = view.history, extracted.mentions
    references = [*_in_text(mentions, view), *_in_trees(mentions, view)]
    results = [(reference, result) for reference in references if (result := _decide(reference, view))]
    # What git ignores is made on each machine, so its absence says nothing.
    missing = {reference: _expected(reference, view) for reference, result in results if result.state != "holds"}
    asked = {form for places in missing.values() for place in places for form in (place, f"{place}/")}
    ignored = {path.rstrip("/") for path in history.repo.ignored(asked)} if history.repo else set()
    # A bare name that was written after its file went, and that the code spells out, is a file that the program reads.
    late = {r for r, result in results if r.is_bare and _SUFFIX.search(r.path) and _broke_earlier(result, view)}
    presence = view.code.presence({reference.path for reference in late})
    for reference, result in results:
        is_read_by_code = reference in late and presence[reference.path].in_strings
        if result.state == "holds" or (ignored.isdisjoint(missing[reference]) and not is_read_by_code):
            yield result
    yield from filter(None, (_decide_module(mention, view) for mention in mentions))


def _broke_earlier(result: ClaimResult, view: RepoView) -> bool:
    return bool(result.breakage.by and result.breakage.by.time < result.mention.written_at(view))


def _expected(reference: PathReference, view: RepoView) -> list[str]:
    """Returns where a missing path was, or else where it would most likely be."""
    gone = [place for place in reference.places if place in view.history.gone]
    return [place for place in gone or reference.places[:1] if place not in view.tree.paths]


def _in_text(mentions: list[Mention], view: RepoView) -> Iterator[PathReference]:
    folders = ShellFolders()
    for mention in mentions:
        source, form, text = mention.source, mention.form, mention.text
        if form == "tree" or (form == "link" and source.in_store and markdown.is_within_store(text, source.note.path)):
            continue  # `_in_trees` reads the one, and the store rule checks the other.
        is_command = form == "shell" or (form == "code" and " " in text and not _SPACED.fullmatch(text))
        bases = folders.bases(mention) if is_command else source.bases
        if is_command and text.startswith("cd "):
            bases = (*bases, *source.bases)  # These are for the argument of `cd` itself.
        for part in _arguments(mention) if is_command else [mention]:
            path = _POSITION.sub("", unquote(part.text) if form == "link" else part.text.replace("\\", "/"))
            path = path.removeprefix(f"{view.tree.root.as_posix()}/").removeprefix("@" if form == "prose" else "@/")
            if form == "link" or (path.startswith("/") and path.count("/") > 1 and _SUFFIX.search(path)):
                bases = ("" if path.startswith("/") else source.folder, *bases)
                path = path.lstrip("/")
            is_marked = form == "link" or (form == "code" and " " in text and not is_command)
            if not is_marked and not (_SHAPE.fullmatch(path) and ("/" in path or _SUFFIX.search(path))):
                continue
            places = tuple(filter(None, (join(base, path) for base in dict.fromkeys(bases))))
            if places and re.search(r"\w", path):
                yield PathReference(part, path.rstrip("/"), places)


def _arguments(mention: Mention) -> Iterator[Mention]:
    """Yields the words of a command that look like paths that it reads."""
    for words, _ in shell.commands(mention.text):
        for previous, word in zip(("", *words), words, strict=False):
            word = word.rpartition("=")[2]
            is_output = re.fullmatch(r"-o|--out\w*", previous) or (words[0] == "cp" and word == words[-1])
            if words[0] not in _MAKES_ITS_ARGUMENTS and not is_output and ("/" in word or _SUFFIX.search(word)):
                yield replace(mention, text=word, form="shell")


def _in_trees(mentions: list[Mention], view: RepoView) -> Iterator[PathReference]:
    drawings = defaultdict(list)
    for mention in mentions:
        if mention.form == "tree" and _SHAPE.fullmatch(mention.path):
            drawings[mention.source, mention.statement.block].append(mention)
    for entries in drawings.values():
        for mention, place in zip(entries, _anchored(entries, view), strict=False):
            if place:
                yield PathReference(mention, mention.text.rstrip("/"), (place,))


def _anchored(entries: list[Mention], view: RepoView) -> list[str | None]:
    """Returns where a tree's entries would be. Its top line may be the repo, or a folder anywhere in it."""

    def known(places: list[str | None]) -> int:
        return sum(place in view.tree.paths or place in view.history.gone for place in places if place)

    top, bases = entries[0].path.rstrip("/"), entries[0].source.bases
    options = [[join(base, entry.path) for entry in entries] for base in bases]
    if all(entry.path.startswith(f"{top}/") for entry in entries[1:]):
        options += ([join(base, entry.path[len(top) + 1 :]) for entry in entries] for base in bases)
    if max(map(known, options)) < len(entries):
        namesakes = (view.tree.paths.ending_in(top) + view.history.gone.ending_in(top))[:50]
        parents = [folder.removesuffix(top) for folder in namesakes if not is_vendored(f"{folder}/")]
        options += ([join(parent, entry.path) for entry in entries] for parent in parents)
    best = max(options, key=known)
    return best if 2 * known(best) > len(entries) else []  # A tree that mostly never existed is an illustration.


def _decide(reference: PathReference, view: RepoView) -> ClaimResult | None:
    mention, path, places = reference
    tree, tail = view.tree, posixpath.normpath(path)
    if present := _present(reference, view):
        too_short = _decide_line_number(mention, present, view)
        return too_short or ClaimResult(mention, KIND, "holds", found_in=tuple(present))
    # Below something that git lists as a file is a submodule or a link, which git cannot see into.
    is_hidden = any(str(parent) in tree.paths.files for place in places for parent in PurePosixPath(place).parents)
    if mention.stance == "planned" or is_hidden:
        return None
    gone = [place for place in places if place in view.history.gone]
    if mention.form not in ("link", "tree"):
        # A path can be the end of a longer one. A namesake elsewhere does not save one that was meant in full.
        namesakes = tree.paths.ending_in(tail)
        if namesakes and not (gone and _is_meant_in_full(mention, gone[0], namesakes, view)):
            return ClaimResult(mention, KIND, "holds", found_in=tuple(namesakes))
        if not gone and ("/" in tail or _SUFFIX.search(tail) or not path.startswith("./")):
            gone = [place for place in view.history.gone.ending_in(tail) if not is_vendored(place)]
    if gone:
        return _decide_gone(reference, gone, view)
    # `example.org/a.html`, `/etc/app.conf` and "Node/Next.js" are not files of the project.
    names_a_file = "/" in path and _SUFFIX.search(path) and "." not in path.lstrip("./").partition("/")[0]
    is_ours = mention.text[0] != "/" and (mention.form != "prose" or path.islower())
    if mention.stance == "asserted" and names_a_file and is_ours:
        return ClaimResult(mention, KIND, "absent", f"{path} is not in the project")
    return None


def _present(reference: PathReference, view: RepoView) -> list[str]:
    """Returns the places at which a reference exists now."""
    mention, path, places = reference
    present = [place for place in places if _exists(place, view)]
    if present or not reference.is_bare:
        return present
    namesakes = view.tree.paths.ending_in(posixpath.normpath(path))
    # `client/` means that folder and not a namesake, if it was there when the line was written.
    if mention.text.endswith("/") and namesakes:
        history = view.history
        if any(place in history.gone and history.existed(place, mention.written_at(view)) for place in places):
            return []
    return namesakes


def _exists(place: str, view: RepoView) -> bool:
    """Tells whether a path exists. A folder that moved and left only `__pycache__` behind does not."""
    if place in view.tree.paths or not view.tree.exists(place):
        return place in view.tree.paths
    return not (place in view.history.gone.folders and view.tree.holds_only_caches(place))


def _is_meant_in_full(mention: Mention, gone: str, namesakes: list[str], view: RepoView) -> bool:
    """Tells whether a note means the path that is gone: it existed then, and no namesake is nearer to the note."""
    folder = f"{mention.source.bases[0]}/"
    if not gone.startswith(folder) and any(path.startswith(folder) for path in namesakes):
        return False
    return not (mention.is_dated(view) and view.history.removal(gone).time < mention.written_at(view))


def _decide_line_number(mention: Mention, present: list[str], view: RepoView) -> ClaimResult | None:
    """Reports `a.py:40` if the file has shrunk to fewer lines. A reader allows for lines that have only shifted."""
    position = re.search(r"(?::|#L)(\d{1,7})(?:[-–]L?\d+)?$", mention.text)
    if not position or len(present) > 1 or not mention.is_claim:
        return None

    def reaches(content: bytes) -> bool:
        return len(content.splitlines()) >= int(position[1])

    path, content = present[0], view.tree.read(present[0])
    if not content or reaches(content):
        return None
    edit = view.history.breaking_edit(path, reaches, mention.written_at(view))
    if edit is None:
        return None
    message = f"{path} has only {count(len(content.splitlines()), 'line')} since {edit.by}"
    return ClaimResult(mention, KIND, "false", message, view.history.breakage(edit.by, path, reaches))


def _decide_gone(reference: PathReference, gone: list[str], view: RepoView) -> ClaimResult | None:
    """Decides whether a reference means one of the paths that are gone."""
    mention, path, places = reference
    history, has_suffix = view.history, _SUFFIX.search(path)
    existed_then = [place for place in gone if history.existed(place, mention.written_at(view))]
    is_located = gone[0] in places and (not reference.is_bare or mention.text.endswith("/"))
    if mention.form == "prose" and not has_suffix and not mention.text.endswith("/"):
        return None  # "client/server" is only words.
    if mention.stance == "example" and not (existed_then and is_located and path.count("/") > 2):
        return None
    if mention.stance == "denied" and not existed_then:
        return None
    # Without a date to tie it to the file, a loose or partial reference may be a coincidence.
    if not existed_then and not is_located:
        if mention.stance != "asserted" or mention.form == "shell" or not has_suffix:
            return None
        if reference.is_bare and mention.is_dated(view) and gone[0] not in places:
            return None
    meant = sorted(existed_then or gone, key=lambda p: (p not in places, -history.removal(p).time, len(p)))
    old = meant[0]
    new_names = {history.renamed_to(place) for place in ([old] if old in places else meant[:5])}
    new = new_names.pop() if len(new_names) == 1 else None
    return _removed(mention, old, new, new and _rewritten(reference, old, new), view)


def _removed(mention: Mention, old: str, new: str | None, rewrite: str | None, view: RepoView) -> ClaimResult:
    breakage = view.history.breakage(view.history.removal(old), old)
    return ClaimResult(mention, KIND, "false", view.history.describe_removal(old, new), breakage, new, rewrite)


def _rewritten(reference: PathReference, old: str, new: str) -> str | None:
    """Returns the new path in the form that the note used for the old one, or None if it cannot take that form."""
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


def _decide_module(mention: Mention, view: RepoView) -> ClaimResult | None:
    match = _MODULE.search(mention.text) if mention.form in ("code", "shell") else None
    if match is None or not mention.is_claim:
        return None
    stem = match[1].replace(".", "/")
    if _module_files(stem, view.tree.paths) or view.tree.paths.ending_in(stem):
        return None
    gone = _module_files(stem, view.history.gone)
    package, _, name = match[1].rpartition(".")
    # With only two parts it may be an attribute, as `config.settings` is, while that name is still in use.
    if not gone or ("." not in package and not match.start(1) and view.code.presence([name])[name].in_code):
        return None
    new, root = view.history.renamed_to(gone[0]), gone[0].rpartition(stem)[0]
    dotted = re.sub(r"(?:/__init__)?\.py$", "", (new or "").removeprefix(root)).replace("/", ".")
    rewrite = dotted if new and new.startswith(root) and re.fullmatch(r"[\w.]+", dotted) else None
    return _removed(replace(mention, text=match[1]), gone[0], new, rewrite, view)


def _module_files(stem: str, paths: PathSet) -> list[str]:
    files = paths.ending_in(f"{stem}.py") + paths.ending_in(f"{stem}/__init__.py")
    return [file for file in files if not is_vendored(file)]


def _confirms(sentence: str, view: RepoView) -> bool:
    match = _TEMPLATE.fullmatch(sentence)
    if match is None or match["path"].removeprefix("./").rstrip("/") not in view.tree.paths:
        return False
    path, nouns = view.tree.root / match["path"], {match["noun"], match["predicate"]}
    if path.is_dir():
        return "file" not in nouns
    return path.is_file() and nouns <= {"file", None} and not match["path"].endswith("/")


RULE = Rule((Kind(KIND, "A file or folder is gone", "stale"),), check_claims=_check, priority=20, confirms=_confirms)
