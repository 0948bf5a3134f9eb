"""Reads paths out of mentions, and works out where in the repo each would be."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from dreamcheck.notes import markdown
from dreamcheck.repo import shell
from dreamcheck.repo.memo import observed
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_vendored, join
from dreamcheck.verify.extract import Mention, ShellFolders

KIND = "stale_path"

SUFFIX = re.compile(
    r"\.[A-Za-z][A-Za-z0-9]{0,9}$|^(?:Makefile|Dockerfile|Justfile|justfile|Rakefile|Gemfile|Procfile)$"
)
WILDCARD = re.compile(r"\*\*/|\*+|<[\w-]+>|\{[\w-]+\}|(?<=/)\.\.\./")  # `src/**/*.ts`, `skills/<name>/`, `src/.../A.kt`
# `a.py:12`, `a.py::name`, `a.md#top`, `pkg/...`
_POSITION = re.compile(r"(?::+[\w,:.–()-]+|#[\w%-]*|\?[\w=&]+|/\.\.\.)$")
_SHAPE = re.compile(r"[\w.@+-]+(?:/[\w.@+$\[\]()-]+)*/?")
_SPACED = re.compile(r"\w[\w-]*/(?:[\w-]+/)*\w+(?: \w+)+\.\w{1,5}")  # `docs/My Guide.md` is not a command.
# The arguments of these need not exist: `touch lib/new.py`, `docker pull owner/image`.
_MAKES_ITS_ARGUMENTS = ("mkdir", "touch", "tee", "rm", "mv", "git", "echo", "curl", "wget", "docker", "kubectl", "gh")
_BRACES = re.compile(r"\{([\w./-]*(?:, ?[\w./-]*)+)\}")  # `src/{cart,pay}.ts`
# `@/lib/api`, `~/lib/api`, `$REPO_ROOT/lib/api`, `$lib/api`, `@docs/guide.md`
_ALIAS = re.compile(r"(?:[@~#]|\$\{?\w*(?:ROOT|PROJECT_DIR)\}?)/|[@$#](?=\w)")
_IMPLIED_SUFFIXES = "ts tsx js jsx mjs vue svelte astro py rb rs go ex php dart kt java swift cs md".split()
_SYSTEM_FOLDER = re.compile(r"/(?:bin|etc|tmp|usr|var|opt|home|dev|data|api)(?:/|$)")


class PathReference(NamedTuple):
    mention: Mention
    path: str
    places: tuple[str, ...]  # Where it would be, from the root, likeliest first.
    implied: str = ""  # The end of `path` that the note leaves out, as an import does: ".ts".

    @property
    def is_bare(self) -> bool:
        """Whether it is a name with no stated location, which is alive while it exists anywhere."""
        return "/" not in self.path and self.mention.form not in ("link", "tree") and self.mention.text[0] != "/"


def find(mentions: list[Mention], view: RepoView) -> Iterator[PathReference]:
    # A note that lists `/src` means a folder by `/server` too. In any other, that is a route or a slash command.
    is_rooted = any(m.text[:1] == "/" and m.text.strip("/") in view.tree.paths.folders for m in mentions)
    folders = ShellFolders()
    for mention in mentions:
        source, form, text = mention.source, mention.form, mention.text
        is_within_store = form == "link" and source.in_store and _is_to_a_note(view, text, str(source.note.path))
        if form in ("tree", "sample") or is_within_store:
            continue  # `_in_trees` reads a tree, and the store rule checks a link to a note.
        is_command = form == "shell" or (
            form == "code" and " " in _BRACES.sub("", text) and not _SPACED.fullmatch(text)
        )
        bases = folders.bases(mention) if is_command else source.bases
        if is_command and text.startswith("cd "):
            bases = (*bases, *source.bases)  # These are for the argument of `cd` itself.
        for part in _arguments(mention) if is_command else [mention]:
            written = (unquote(part.text) if form == "link" else part.text).replace("\\", "/")
            for path in _expanded(_POSITION.sub("", written)):
                if reference := _located(part, path, bases, is_rooted, view):
                    yield _with_implied_suffix(reference, view)
    yield from _in_trees(mentions, view)


def _expanded(path: str) -> list[str]:
    if braces := _BRACES.search(path):
        return [path.replace(braces[0], option.strip(), 1) for option in braces[1].split(",")]
    return [path]


def _is_known(tail: str, view: RepoView) -> bool:
    """Tells whether a path ends in this, or ever did."""
    return bool(view.tree.paths.ending_in(tail) or view.history.gone.ending_in(tail))


def _located(
    mention: Mention, path: str, bases: tuple[str, ...], is_rooted: bool, view: RepoView
) -> PathReference | None:
    """Returns the reference that a word makes, or None if it is no path of the project."""
    is_link = mention.form == "link"
    path = path.removeprefix(f"{view.tree.root.as_posix()}/")
    if (alias := _ALIAS.match(path)) and not _is_known(path.partition("/")[0], view):
        rest = path[alias.end() :]
        # The first folder tells an alias from a package, `@scope/name`, and from the home folder.
        if is_link or alias[0] == "@/" or _is_known(rest.partition("/")[0], view):
            path = rest
    is_from_root = False
    if path.startswith("/"):
        is_folder = (path.endswith("/") or is_rooted) and not _SYSTEM_FOLDER.match(path)
        is_from_root = is_link or is_folder or bool(path.count("/") > 1 and SUFFIX.search(path))
    if is_from_root:
        path, bases = path.lstrip("/"), ("", *bases)
    elif is_link:
        bases = (mention.source.folder, *bases)
    is_marked = is_link or (mention.form == "code" and _SPACED.fullmatch(path))
    is_shaped = _SHAPE.fullmatch(WILDCARD.sub("x", path)) and (is_from_root or "/" in path or SUFFIX.search(path))
    places = tuple(filter(None, (join(base, path) for base in dict.fromkeys(bases))))
    if places and re.search(r"\w", path) and (is_marked or is_shaped):
        return PathReference(mention, path.rstrip("/"), places)
    return None


def _with_implied_suffix(reference: PathReference, view: RepoView) -> PathReference:
    """Reads `lib/api` as `lib/api.ts`, if there is or was such a file and there is no such folder."""
    mention, path, places, _ = reference
    if mention.form not in ("code", "bold") or "/" not in path or mention.text.endswith("/") or mention.text[0] == "/":
        return reference
    for paths in (view.tree.paths, view.history.gone):
        if paths.ending_in(path) or any(place in paths for place in places):
            break
        if suffix := next((f".{end}" for end in _IMPLIED_SUFFIXES if paths.ending_in(f"{path}.{end}")), None):
            return PathReference(mention, path + suffix, tuple(place + suffix for place in places), suffix)
    return reference


def _arguments(mention: Mention) -> Iterator[Mention]:
    """Yields the words of a command that look like paths that it reads."""
    for words, _ in shell.commands(mention.text):
        for previous, word in zip(("", *words), words, strict=False):
            word = word.rpartition("=")[2]
            is_output = re.fullmatch(r"-o|--out\w*", previous) or (words[0] == "cp" and word == words[-1])
            if words[0] not in _MAKES_ITS_ARGUMENTS and not is_output and ("/" in word or SUFFIX.search(word)):
                yield replace(mention, text=word, form="shell")


def _in_trees(mentions: list[Mention], view: RepoView) -> Iterator[PathReference]:
    drawings = defaultdict(list)
    for mention in mentions:
        if mention.form == "tree" and _SHAPE.fullmatch(mention.path) and mention.text != "...":
            drawings[mention.statement.block].append(mention)
    for entries in drawings.values():
        for mention, place in zip(entries, _anchored(entries, view), strict=False):
            if place:
                yield PathReference(mention, mention.text.strip("/"), (place,))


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


@observed
def _is_to_a_note(view: RepoView, link: str, note: str) -> bool:
    return markdown.is_within_store(link, Path(note))
