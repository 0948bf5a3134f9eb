"""Claims that the project uses a library or tool: false once no manifest declares one that some did.

Claims of a version, such as "React 18" or "needs Python 3.10", against manifests and tool-version files.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from dreamcheck.repo import manifests
from dreamcheck.repo.history import GitHistory
from dreamcheck.repo.manifests import Declaration
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example
from dreamcheck.verify.extract import Extracted, Mention, Passage
from dreamcheck.verify.findings import ClaimResult
from dreamcheck.verify.wording import is_narrative

KIND = "stale_dependency"

_NAME = re.compile(r"(?<![\w./@-])@?[A-Za-z][\w.-]*(?:/[\w.-]+){0,3}(?<![.-])")
_DECLARING = re.compile(rb"""(?:^\s*(?:require |- id: )?|["'>])(@?[A-Za-z][\w./:-]*)""", re.M)
_MOST_MISSES = 3  # A word that has so often proved to be no dependency is a key, such as "description".
_USED = re.compile(r"\b(?:with|uses?|using|via|depends on)\W*$", re.I)
_DEPENDED_ON = re.compile(r"\b(?:uses|we use|using|via|depends on)\W*$", re.I)
_A_PACKAGE = re.compile(r" (?:library|package|crate|gem)\b")
_A_SERVICE = re.compile(
    r"[\s*]*(?:API|account|key|token|dashboard|server|instance|cluster|database|format|style|text|colou?r"
    r"|background)s?\b",
    re.I,
)
_INTRODUCED = re.compile(
    r"(?:\b(?:with|using|uses?|used|via|runs?|by|prefers?|through|needs?|requires?|on)|[+(:,&|]|\band|^)[\s*]*$", re.I
)
# Package names that are everyday words in a note about software.
_EVERYDAY = frozenset(
    "adapter agent api app arrow assert async base bin black-box body build cache chalk child clean cli"
    " click client colors"
    " commander common config console cookie core coverage crypto css data date debug default dev diff docs env error"
    " errors events file files format fs function future git glob global history hooks html http image init install"
    " json keyring lint local log logger logging main markdown marked math mock mode model module name net next open"
    " options os package parser patch path process progress prompt prompts random regex release request"
    " requests resolve"
    " rich router safety schedule schema script server shared shell source stream string sync system table"
    " temp term test"
    " testing tests text time timeout token tool tools tracing type types typescript typing ui url util utils validator"
    " version watch"
    " web wheel which workspace xml yaml".split()
)


def _words(scan: Extracted) -> dict[str, list[tuple[Passage, re.Match[str]]]]:
    found = defaultdict(list)
    for passage in scan.passages:
        for word in _NAME.finditer(passage.text):
            found[word[0]].append((passage, word))
    by_name: dict[str, list[tuple[Passage, re.Match[str]]]] = defaultdict(list)
    for written, places in found.items():
        by_name[manifests.normal(written)] += places
    return by_name


def _mention(passage: Passage, word: re.Match[str]) -> Mention | None:
    """In a code span, only the first word names a package, or the one that is run."""
    start, end = word.span()
    if passage.words[start] != "_":
        return passage.mention(start, end, "bold" if passage.text[max(0, start - 2) : start] == "**" else "prose")
    is_run = re.search(r"`(?:uv|poetry|pdm) run $|`(?:pnpm|bundle) exec $", passage.text[max(0, start - 20) : start])
    if (passage.text[start - 1] != "`" and not is_run) or passage.text[end : end + 1] not in "` @=":
        return None
    return passage.mention(passage.text.rfind("`", 0, start), passage.text.find("`", end) + 1, "code", word[0])


def test(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    words, declared = _words(scan), view.manifests.declared
    for name in words.keys() & declared.keys() - _EVERYDAY - manifests.RUNTIMES:
        for mention in filter(None, (_mention(*place) for place in words[name])):
            if mention.form == "code":
                yield ClaimResult(mention, KIND, "holds", found_in=tuple(item.path for item in declared[name]))
    past = view.past
    if past is None or not words:
        return
    dropped = _dropped(words.keys() - declared.keys() - manifests.RUNTIMES, scan, view, past)
    suspects = [
        (name, m) for name in dropped for place in words[name] if (m := _mention(*place)) and _is_meant(name, m)
    ]
    presence = view.code.presence({form for _, m in suspects for form in (m.text, m.text.lower().replace("-", "_"))})
    for name, mention in suspects:
        is_imported = any(presence[form].in_code for form in (mention.text, mention.text.lower().replace("-", "_")))
        if (
            not is_imported
            and not _is_still_run(name, view)
            and (outcome := _stale(name, mention, dropped[name], view, past))
        ):
            yield outcome


def _is_meant(name: str, mention: Mention) -> bool:
    if not mention.is_claim or len(name) < 3 or _A_SERVICE.match(mention.after):
        return False
    if mention.form == "code":
        return name not in _EVERYDAY or bool(_DEPENDED_ON.search(mention.before) or _A_PACKAGE.match(mention.after))
    is_proper = not mention.text.islower() and mention.before.strip(" *-|")
    return name not in _EVERYDAY and bool(is_proper or "-" in name or _INTRODUCED.search(mention.before))


def _is_still_run(name: str, view: RepoView) -> bool:
    """Whether it is now fetched on demand, or comes as part of another package."""
    on_demand = re.compile(rf"\b(?:npx|uvx|dlx|bunx|pipx run|--with)(?: -\S+)* {re.escape(name)}\b".encode())
    is_part = "/" not in name and any(
        name in re.split(r"[@/-]", other) for other in view.manifests.declared if not other.startswith("@types/")
    )
    return is_part or any(map(on_demand.search, view.manifests.contents.values()))


def _dropped(names: set[str], scan: Extracted, view: RepoView, past: GitHistory) -> dict[str, list[tuple[str, str]]]:
    """For each name that some manifest declared, those manifests, each with a blob that does."""
    times = sorted({passage.source.written for passage in scan.passages})
    versions = [
        (path, blob)
        for path in filter(manifests.is_manifest, past.revisions)
        for blob in past.samples(path, times[:: len(times) // 4 + 1])
    ]
    found: dict[str, dict[str, str]] = defaultdict(dict)
    seen = {path: set(content.splitlines()) for path, content in view.manifests.contents.items()}
    misses = Counter[str]()
    for (path, blob), content in zip(versions, past.read_all(blob for _, blob in versions), strict=False):
        # Parsing is slow, so it waits for a line that has since gone and that may declare one of the names.
        lines = set(content.splitlines()) - seen.setdefault(path, set())
        seen[path] |= lines
        written = {token.decode() for token in _DECLARING.findall(b"\n".join(lines))}
        hints = {manifests.normal(part) for token in written for part in (token, *re.split("[/:]", token))} & names
        if any(misses[name] < _MOST_MISSES for name in hints):
            declared = manifests.declared(path, content).keys() & names
            misses.update(hints - declared)
            for name in declared:
                found[name].setdefault(path, blob)
    return {name: list(blobs.items()) for name, blobs in found.items()}


def _stale(
    name: str, mention: Mention, homes: list[tuple[str, str]], view: RepoView, past: GitHistory
) -> ClaimResult | None:
    def declares(path: str, content: bytes) -> bool:
        return name[:3].encode() in content.lower() and name in manifests.declared(path, content)

    edits = [
        (edit, path) for path, blob in homes[:8] if (edit := past.last_held(path, partial(declares, path), known=blob))
    ]
    if not edits:
        return None
    edit, path = max(edits, key=lambda item: item[0].by.time)
    # A word in running text is taken for the package only if that was in use when the word was written.
    if mention.form == "prose" and edit.by.time < mention.written(view) and not _USED.search(mention.before):
        return None
    branch_only = past.differs_on_default(edit.by, path, partial(declares, path))
    message = f"{mention.text} left {path} in {edit.by}, and no manifest declares it"
    return ClaimResult(mention, KIND, "false", message, cause=edit.by, branch_only=branch_only)


Version = tuple[int, ...]

_STATED = re.compile(
    r"(?<![\w./@-])(@?[A-Za-z][\w./-]*?)(?:[`*]*:?[`*]*(?: +\|)? \(?(?:version |v|>= ?|≥ ?)?[`*]*|@\^?|[=>~]=)"
    r"(\d{1,3}(?:\.\d{1,3}){0,2})(?:\.x)?(?![\w%/-]|\.\d|[,–]\d)"
)
_REQUIRES = re.compile(r"\b(?:needs?|requires?|required|minimum|at least|pinned to|targets?)\b[^,;]{0,20}$", re.I)
_HISTORY = re.compile(r"\b(?:since|before|until|from|in|as of|on|under|than|to|against|vs\.?)[\s*]*$", re.I)


def _numbers(text: str) -> Version:
    match = re.search(r"\d+(?:\.\d+)*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def _floor(declared: str) -> Version:
    """The version that is pinned, or the lowest that is allowed."""
    return _numbers(re.sub(r"(?:<=?|!=)\s*[\d.*]+", "", declared)) if ":" not in declared else ()


def _agrees(stated: Version, declared: str) -> bool:
    floors = [_floor(option) for option in declared.split("||")]
    return any(floor and floor[: len(stated)] == stated[: len(floor)] for floor in floors)


def _allows(stated: Version, declared: str) -> bool:
    """Whether a range lets the stated version be the one that is installed."""
    floor = _floor(declared)
    is_open = ">" in declared or (stated[:1] == floor[:1] and not declared.startswith("="))
    return stated >= floor and is_open


def test_versions(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    for passage in scan.passages:
        for match in _STATED.finditer(passage.text):
            name = manifests.normal(match[1])
            declarations = [item for item in view.manifests.declared.get(name, ()) if _floor(item.version)]
            # "go 2 levels up" is no version.
            is_version = (
                "." in match[2]
                or not match[1].islower()
                or name in manifests.RUNTIMES - {"go"}
                or not match[0][len(match[1])].isspace()
            )
            if declarations and is_version:
                mention = passage.mention(*match.span(), "prose")
                if outcome := _test(mention, name, match[2], declarations, view):
                    yield outcome


def _test(
    mention: Mention, name: str, written: str, declarations: list[Declaration], view: RepoView
) -> ClaimResult | None:
    kind = "stale_value" if name in manifests.RUNTIMES else "stale_dependency"
    stated, past = _numbers(written), view.past
    if agreeing := [item.path for item in declarations if _agrees(stated, item.version)]:
        return ClaimResult(mention, kind, "holds", found_in=tuple(agreeing))
    is_required = _REQUIRES.search(mention.before)
    is_minimum = is_required or mention.after.startswith("+") or ">=" in mention.text
    if (
        mention.stance != "asserted"
        or (_HISTORY.search(mention.before) and not is_required)
        or re.match(r"\W*(?:or|and|to|through|vs|-|,)[ ._]*[\d_]", mention.after)
    ):
        return None
    if not is_minimum and any(_allows(stated, item.version) for item in declarations):
        return None
    # What some function needs stays true when the project moves on.
    if is_narrative(mention.before, mention.after) or re.search(r"_ (?:needs|requires) $", mention.before):
        return None
    for path, version in (item for item in declarations if not is_example(item.path)):

        def holds(content: bytes, path: str = path) -> bool:
            return written.encode() in content and any(
                _agrees(stated, v) for v in manifests.declared(path, content).get(name, ())
            )

        edit = past.last_held(path, holds, mention.written(view)) if past else None
        if edit and not is_required and mention.is_dated(view) and edit.by.time < mention.written(view):
            continue
        if edit or (is_required and all(stated < _floor(item.version)[: len(stated)] for item in declarations)):
            new = ".".join(map(str, _floor(version)[: len(stated)]))
            return ClaimResult(
                mention,
                kind,
                "false",
                f"{path} has {name} {version}" + (f"; it moved on from {written} in {edit.by}" if edit else ""),
                cause=edit and edit.by,
                branch_only=bool(past and past.differs_on_default(edit and edit.by, path, holds)),
                replacement=new,
                rewrite=new.join(mention.text.rsplit(written, 1)),
            )
    return None
