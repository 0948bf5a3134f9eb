"""Checks claims that a file or folder, or a part of one, exists."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from dreamcheck.repo.syntax import has_grammar
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_vendored
from dreamcheck.verify import wording
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule
from dreamcheck.verify.rules.path import lists, parts, references, removals, shorthand
from dreamcheck.verify.rules.path.references import KIND, SUFFIX, WILDCARD, PathReference

__all__ = ["KIND", "RULE"]

_NOT_A_TARGET = re.compile(  # A sample, a site, or a file that each user makes: `path/to/a.md`, `CLAUDE.local.md`.
    r"path/to|\b(?:foo|bar|xx+|your|my|example|YYYY|N{2,})\b|\b(?:file(?:name)?|name|local)\.|[$<{\[]"
    r"|\.(?:com|org|net|io|dev|ai)$"
)
_MIN_REAL_ENTRIES = 8
_TEMPLATE = re.compile(  # "The file `src/app.py` exists", "`src/` is a directory".
    r"(?:The (?P<noun>file|folder|directory) )?`?(?P<path>[\w./@+-]+)`?"
    r" (?:exists|is a (?P<predicate>file|folder|directory))(?: in (?:the|this) (?:repo|project))?"
)


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    mentions = extracted.mentions
    listed = list(lists.lost_entries(extracted.passages, view))
    labels = {(entry.mention.line, entry.mention.text) for entry in listed}
    others = list(references.find([m for m in mentions if (m.line, m.text) not in labels], view))
    results = [(found, result) for found in (*listed, *others) if (result := _decide(found, view))]
    results.sort(key=lambda pair: pair[1].state != "false")  # `src/{a,b}.ts` is false if either is.
    # What git ignores is made on each machine, so its absence says nothing.
    missing = {reference: _expected(reference, view) for reference, result in results if result.state != "holds"}
    asked = {form for places in missing.values() for place in places for form in (place, f"{place}/")}
    ignored = {path.rstrip("/") for path in view.tree.ignored(asked)}
    broken = {reference for reference, result in results if result.state == "false"}
    unbroken = [reference for reference in others if reference not in broken]
    for reference, result in results:
        if _means_another_file(reference, result, unbroken, view):
            continue
        if "{" in result.text and len({other.rewrite for _, other in results if other.mention == result.mention}) > 1:
            result = result._replace(rewrite=None)  # The files of `src/{a,b}.ts` have parted.
        if result.state == "holds" and result.mention.is_claim:
            in_parts = list(parts.check(result.mention, result.found_in, view))
            yield from in_parts
            if any(part.text == result.text for part in in_parts):
                continue
        if result.state == "holds" or ignored.isdisjoint(missing[reference]):
            yield result._replace(state="false") if _was_made_up(reference, result, results, view) else result
    yield from filter(None, (shorthand.decide_module(mention, view) for mention in mentions))
    yield from shorthand.check_names(extracted.passages, mentions, view)


def _means_another_file(
    reference: PathReference, result: ClaimResult, unbroken: list[PathReference], view: RepoView
) -> bool:
    """Tells whether a bare name, or the end of a path, may mean something other than the file that is gone."""
    mention, name, by = reference.mention, reference.path, result.breakage.by
    is_an_end = mention.form == "code" and not any(place in view.history.gone for place in reference.places)
    if not (by and (reference.is_bare or is_an_end)):
        return False
    # After `assets/map.dat`, a bare `map.dat` means that file.
    if any(not other.is_bare and posixpath.basename(other.path) == name for other in unbroken):
        return True
    # A name that the code still spells out can be an input, of which the repo only had a copy.
    is_deleted_data = not has_grammar(name) and not name.endswith(".md") and not result.replacement
    may_be_an_input = SUFFIX.search(name) and (is_deleted_data or mention.is_newer_than(by, view))
    return bool(may_be_an_input) and view.code.presence(name).in_strings


def _was_made_up(
    reference: PathReference, result: ClaimResult, results: list[tuple[PathReference, ClaimResult]], view: RepoView
) -> bool:
    """Tells whether a source file that git never had stands, unmarked, in a committed tree of files that do exist."""
    mention, paths = reference.mention, view.tree.paths
    if result.state != "absent" or mention.form != "tree" or not has_grammar(reference.path):
        return False
    is_misplaced = paths.ending_in(reference.path) or posixpath.dirname(reference.places[0]) not in paths.folders
    drawn = [other.state for _, other in results if other.mention.statement.block == mention.statement.block]
    is_accurate = len(drawn) - drawn.count("absent") >= max(_MIN_REAL_ENTRIES, 3 * drawn.count("absent"))
    is_plain = wording.is_plain(" ".join((mention.after, *mention.topics)))
    return is_accurate and is_plain and not is_misplaced and bool(view.line_commit(mention.source.note, mention.line))


def _expected(reference: PathReference, view: RepoView) -> list[str]:
    """Returns where a missing path was, or else where it would most likely be."""
    gone = [place for place in reference.places if place in view.history.gone]
    if reference.is_bare and not gone:
        gone = view.history.gone.ending_in(reference.path)[:1]
    return [place for place in gone or reference.places[:1] if place not in view.tree.paths]


def _decide(reference: PathReference, view: RepoView) -> ClaimResult | None:
    mention, path, places, _ = reference
    tree, tail = view.tree, posixpath.normpath(path)
    if WILDCARD.search(path):
        return shorthand.decide_glob(reference, view)
    if present := _present(reference, view):
        return ClaimResult(mention, KIND, "holds", found_in=tuple(present))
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
        if not gone and (SUFFIX.search(tail) or (mention.text[0] != "/" and ("/" in tail or path[:2] != "./"))):
            gone = [place for place in view.history.gone.ending_in(tail) if not is_vendored(place)]
    if mention.source.in_store and reference.is_bare:  # A fact names its neighbour, and not a copy that git once had.
        gone = [place for place in gone if not posixpath.dirname(place).endswith("/memory")]
    return _decide_gone(reference, gone, view) if gone else _decide_unknown(reference, view)


def _decide_unknown(reference: PathReference, view: RepoView) -> ClaimResult | None:
    """Decides on a path that git never had. Only a link is broken for that alone."""
    mention, path, places, _ = reference
    if "." in path.lstrip("./").rpartition("/")[0].partition("/")[0]:
        return None  # `example.org/a.html` is on the web.
    message = f"{places[0] if mention.form == 'tree' else path} is not in the project"
    if mention.form == "link" and _is_broken_link(reference, view):
        return ClaimResult(mention, KIND, "false", message)
    # `/etc/app.conf` and "Node/Next.js" are not files of the project.
    is_ours = mention.text[0] != "/" and (mention.form != "prose" or path.islower())
    is_a_path = mention.form == "tree" or (SUFFIX.search(path) and not reference.is_bare and "path/to" not in path)
    is_missing = mention.stance == "asserted" and is_ours and is_a_path
    return ClaimResult(mention, KIND, "absent", message) if is_missing else None


def _is_broken_link(reference: PathReference, view: RepoView) -> bool:
    """Tells whether a link that resolves to nothing was meant to resolve in this repo."""
    mention, path, places, _ = reference
    paths = view.tree.paths
    if not mention.is_claim or _NOT_A_TARGET.search(path) or not (SUFFIX.search(path) or mention.text.endswith("/")):
        return False
    if paths.ending_in(path.lstrip("./")):
        return False  # It may start from a folder that the note does not name.
    # A fact's link may be into another project, and one that starts with a slash into a site.
    if mention.source.in_store or mention.text[0] == "/":
        return any(posixpath.dirname(place) in paths.folders for place in places)
    return True


def _present(reference: PathReference, view: RepoView) -> list[str]:
    """Returns the places at which a reference exists now."""
    mention, path, places, _ = reference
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
    return not (mention.is_dated(view) and mention.is_newer_than(view.history.removal(gone), view))


def _decide_gone(reference: PathReference, gone: list[str], view: RepoView) -> ClaimResult | None:
    """Decides whether a reference means one of the paths that are gone."""
    mention, path, places, _ = reference
    history, has_suffix = view.history, SUFFIX.search(path)
    existed_then = [place for place in gone if history.existed(place, mention.written_at(view))]
    is_located = gone[0] in places and (not reference.is_bare or mention.text.endswith("/"))
    is_words = mention.form == "prose" and not has_suffix and not mention.text.endswith("/")
    if is_words and (not is_located or mention.text[0] == "/"):
        return None  # "client/server" is only words, unless there was just that folder.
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
    result = removals.removed(mention, old, view, is_renamed=len(new_names) == 1)
    return result._replace(rewrite=result.replacement and removals.rewritten(reference, old, result.replacement))


def _confirms(sentence: str, view: RepoView) -> bool:
    match = _TEMPLATE.fullmatch(sentence)
    if match is None or match["path"].removeprefix("./").rstrip("/") not in view.tree.paths:
        return False
    path, nouns = view.tree.root / match["path"], {match["noun"], match["predicate"]}
    if path.is_dir():
        return "file" not in nouns
    return path.is_file() and nouns <= {"file", None} and not match["path"].endswith("/")


_KINDS = (Kind(KIND, "A file or folder is gone", "stale"), Kind(parts.LINE_KIND, "Cited lines have moved", "stale"))
RULE = Rule(_KINDS, check_claims=_check, confirms=_confirms)
