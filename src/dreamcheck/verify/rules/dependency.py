"""Checks claims that the project uses a package: "We format with Black"."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import starmap

from dreamcheck.repo import earlier, manifests
from dreamcheck.repo.history import FileVersion, GitHistory
from dreamcheck.repo.memo import kept
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import nearest_first
from dreamcheck.text import digest
from dreamcheck.verify.extract import Extracted, Mention, Passage
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_dependency"

_NAME = re.compile(r"(?<![\w./@-])@?[A-Za-z][\w.-]*(?:/[\w.-]+){0,3}(?<![.-])")
_DECLARING = re.compile(rb"""(?:^\s*(?:require |- id: )?|["'>]|\{:)(@?[A-Za-z][\w./:-]*)""", re.M)
_MAX_MISSES = 3  # A word that has so often proved not to be a dependency is a key, such as "description".
_USED = re.compile(r"\b(?:with|uses?|using|via|depends on)\W*$", re.I)
_DEPENDED_ON = re.compile(r"\b(?:uses|we use|using|via|depends on)\W*$", re.I)
_A_PACKAGE = re.compile(r" (?:library|package|crate|gem)\b")
_A_SERVICE = re.compile(  # "Get a Stripe API key" does not name the package.
    r"[\s*]*(?:API|account|key|token|dashboard|server|instance|cluster|database|format|style|text"
    r"|colou?r|background)s?\b",
    re.I,
)
_INTRODUCED = re.compile(  # A lower-case word of prose names a package only after one of these: "tested with pytest".
    r"(?:\b(?:with|using|uses?|used|via|runs?|by|prefers?|through|needs?|requires?|on)|[+(:,&|]|\band|^)[\s*]*$", re.I
)
# Package names that are everyday words in a note about software: "Log all requests".
_EVERYDAY = frozenset(
    "adapter agent api app arrow assert async base bin black-box body build cache chalk child clean cli click client"
    " colors commander common config console cookie core coverage crypto css data date debug default dev diff docs env"
    " error errors events file files format fs function future git glob global history hooks html http image init"
    " install json keyring lint local log logger logging main markdown marked math mock mode model module name net"
    " next open options os package parser patch path process progress prompt prompts random regex release request"
    " requests resolve rich router safety schedule schema script server shared shell source stream string sync system"
    " table temp term test testing tests text time timeout token tool tools tracing type types typescript typing ui"
    " url util utils validator version watch web wheel which workspace xml yaml".split()
)


def _words(extracted: Extracted) -> dict[str, list[tuple[Passage, re.Match[str]]]]:
    """Returns the places of each word that could name a package."""
    normal, places = cache(manifests.normalize_name), defaultdict(list)
    for passage in extracted.passages:
        for word in _NAME.finditer(passage.text):
            places[normal(word[0])].append((passage, word))
    return places


def _mention(passage: Passage, word: re.Match[str]) -> Mention | None:
    """Returns a word as a mention. In a code span only the first word, or the one that is run, names a package."""
    start, end = word.span()
    if passage.words[start] != "_":
        return passage.mention(start, end, "bold" if passage.text[max(0, start - 2) : start] == "**" else "prose")
    is_run = re.search(r"`(?:uv|poetry|pdm) run $|`(?:pnpm|bundle) exec $", passage.text[max(0, start - 20) : start])
    if (passage.text[start - 1] != "`" and not is_run) or passage.text[end : end + 1] not in "` @=":
        return None
    return passage.mention(passage.text.rfind("`", 0, start), passage.text.find("`", end) + 1, "code", word[0])


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    words, declared = _words(extracted), view.manifests.declared
    for name in words.keys() & declared.keys() - _EVERYDAY - manifests.RUNTIMES:
        for mention in filter(None, starmap(_mention, words[name])):
            if mention.form == "code":
                yield ClaimResult(mention, KIND, "holds", found_in=tuple(item.path for item in declared[name]))
    unknown = words.keys() - declared.keys() - manifests.RUNTIMES
    dropped = _dropped(unknown, extracted.passages[0].source.written_at, view) if unknown else {}
    for name, blobs in dropped.items():
        for mention in filter(None, starmap(_mention, words[name])):
            is_lost = _is_meant(name, mention) and not _is_in_code(mention.text, view) and not _is_still_run(name, view)
            if is_lost and (result := _decide_dropped(name, mention, blobs, view)):
                yield result


def _is_in_code(word: str, view: RepoView) -> bool:
    return any(view.code.presence(spelling).in_code for spelling in (word, word.lower().replace("-", "_")))


def _is_meant(name: str, mention: Mention) -> bool:
    if not mention.is_claim or len(name) < 3 or _A_SERVICE.match(mention.after):
        return False
    if mention.form == "code":
        return name not in _EVERYDAY or bool(_DEPENDED_ON.search(mention.before) or _A_PACKAGE.match(mention.after))
    is_proper = not mention.text.islower() and mention.before.strip(" *-|")
    return name not in _EVERYDAY and bool(is_proper or "-" in name or _INTRODUCED.search(mention.before))


def _is_still_run(name: str, view: RepoView) -> bool:
    """Tells whether a package is now fetched by `npx` or the like, is part of `@scope/name`, or was copied in."""
    on_demand = re.compile(rf"\b(?:npx|uvx|dlx|bunx|pipx run|--with)(?: -\S+)* {re.escape(name)}\b".encode())
    others = (other for other in view.manifests.declared if not other.startswith("@types/"))
    is_part = "/" not in name and any(name in re.split(r"[@/-]", other) for other in others)
    return (
        is_part
        or any(path in view.tree.paths.folders for path in view.tree.paths.ending_in(name))
        or any(map(on_demand.search, view.manifests.contents.values()))
    )


def _dropped(names: set[str], written_at: float, view: RepoView) -> dict[str, dict[str, str]]:
    """Returns, for each name that some manifest once declared, those manifests, each with a blob that does."""
    history, dropped = view.history, defaultdict[str, dict[str, str]](dict)
    hints = [_hints(view, time) for time in (0, *earlier.snapshot_times(history, written_at, True))]
    for name in sorted(names):
        misses, key = 0, digest(name)
        for path, blob in (version for hinted in hints for version in hinted.get(key, ())):
            if misses < _MAX_MISSES and path not in dropped.get(name, ()):
                if _declared_in(history, name, path, blob):
                    dropped[name][path] = blob
                else:
                    misses += 1
    return dropped


@kept
def _hints(view: RepoView, time: float) -> dict[str, list[FileVersion]]:
    """Returns the versions of manifests with a line that has since gone and that may declare a name, by its digest.

    They are those of a time, or for 0 a sample of all. Parsing is slow, so it is kept for these.
    """
    history, hints = view.history, defaultdict(list)
    paths = _paths_ever(history)
    blobs = ([history.blob_at(path, time)] if time else history.samples(path) for path in paths)
    versions = [FileVersion(path, blob) for path, own in zip(paths, blobs, strict=True) for blob in own if blob]
    seen = {path: set(content.splitlines()) for path, content in view.manifests.contents.items()}
    for version, content in zip(versions, history.read_all(blob for _, blob in versions), strict=False):
        lines = set(content.splitlines()) - seen.setdefault(version.path, set())
        seen[version.path] |= lines
        written = {token.decode() for token in _DECLARING.findall(b"\n".join(sorted(lines)))}
        parts = (part for token in written for part in (token, *re.split("[/:]", token)))
        for name in sorted(set(map(manifests.normalize_name, parts))):
            hints[digest(name)].append(version)
    return hints


@kept
def _paths_ever(history: GitHistory) -> list[str]:
    # What a skill's own scripts needed, in `.claude/skills/x/requirements.txt`, the project never used.
    return nearest_first(path for path in history.revisions if manifests.is_manifest(path) and "/skills/" not in path)


@kept
def _declared_in(history: GitHistory, name: str, path: str, blob: str) -> bool:
    return _declares(name, path, history.read(blob) or b"")


def _declares(name: str, path: str, content: bytes) -> bool:
    return name[:3].encode() in content.lower() and name in manifests.declared(path, content)


def _decide_dropped(name: str, mention: Mention, blobs: dict[str, str], view: RepoView) -> ClaimResult | None:
    edits = {p: view.history.breaking_edit(p, partial(_declares, name, p), known=blobs[p]) for p in list(blobs)[:8]}
    commits = [(edit.by, path) for path, edit in edits.items() if edit]
    if not commits or view.manifests.is_unsettled(name):
        return None
    by, path = max(commits, key=lambda item: item[0].time)
    # A word in running text is taken for the package only if that was in use when the word was written.
    if mention.form == "prose" and mention.is_newer_than(by, view) and not _USED.search(mention.before):
        return None
    message = f"{mention.text} was removed from {path} in {by}, and no manifest declares it"
    return ClaimResult(mention, KIND, "false", message, view.history.breakage(by, path, partial(_declares, name, path)))


_KINDS = (Kind(KIND, "A dependency is no longer declared, or not at that version", "stale"),)
RULE = Rule(_KINDS, check_claims=_check)
