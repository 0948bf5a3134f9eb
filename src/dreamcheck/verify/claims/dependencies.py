"""Claims that the project uses a library or tool: false once no manifest declares one that some did."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from dreamcheck.verify import manifests
from dreamcheck.verify.mentions import Mention, Passage, Scan
from dreamcheck.verify.outcome import Outcome
from dreamcheck.verify.past import Past
from dreamcheck.verify.world import World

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


def _words(scan: Scan) -> dict[str, list[tuple[Passage, re.Match[str]]]]:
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


def test(scan: Scan, world: World) -> Iterator[Outcome]:
    words, declared = _words(scan), world.manifests.declared
    for name in words.keys() & declared.keys() - _EVERYDAY - manifests.RUNTIMES:
        for mention in filter(None, (_mention(*place) for place in words[name])):
            if mention.form == "code":
                yield Outcome(mention, KIND, "holds", found_in=tuple(item.path for item in declared[name]))
    past = world.past
    if past is None or not words:
        return
    dropped = _dropped(words.keys() - declared.keys() - manifests.RUNTIMES, scan, world, past)
    suspects = [
        (name, m) for name in dropped for place in words[name] if (m := _mention(*place)) and _is_meant(name, m)
    ]
    presence = world.code.presence({form for _, m in suspects for form in (m.text, m.text.lower().replace("-", "_"))})
    for name, mention in suspects:
        is_imported = any(presence[form].in_code for form in (mention.text, mention.text.lower().replace("-", "_")))
        if (
            not is_imported
            and not _is_still_run(name, world)
            and (outcome := _stale(name, mention, dropped[name], world, past))
        ):
            yield outcome


def _is_meant(name: str, mention: Mention) -> bool:
    if not mention.is_claim or len(name) < 3 or _A_SERVICE.match(mention.after):
        return False
    if mention.form == "code":
        return name not in _EVERYDAY or bool(_DEPENDED_ON.search(mention.before) or _A_PACKAGE.match(mention.after))
    is_proper = not mention.text.islower() and mention.before.strip(" *-|")
    return name not in _EVERYDAY and bool(is_proper or "-" in name or _INTRODUCED.search(mention.before))


def _is_still_run(name: str, world: World) -> bool:
    """Whether it is now fetched on demand, or comes as part of another package."""
    on_demand = re.compile(rf"\b(?:npx|uvx|dlx|bunx|pipx run|--with)(?: -\S+)* {re.escape(name)}\b".encode())
    is_part = "/" not in name and any(
        name in re.split(r"[@/-]", other) for other in world.manifests.declared if not other.startswith("@types/")
    )
    return is_part or any(map(on_demand.search, world.manifests.contents.values()))


def _dropped(names: set[str], scan: Scan, world: World, past: Past) -> dict[str, list[tuple[str, str]]]:
    """For each name that some manifest declared, those manifests, each with a blob that does."""
    times = sorted({passage.source.written for passage in scan.passages})
    versions = [
        (path, blob)
        for path in filter(manifests.is_manifest, past.revisions)
        for blob in past.samples(path, times[:: len(times) // 4 + 1])
    ]
    found: dict[str, dict[str, str]] = defaultdict(dict)
    seen = {path: set(content.splitlines()) for path, content in world.manifests.contents.items()}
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


def _stale(name: str, mention: Mention, homes: list[tuple[str, str]], world: World, past: Past) -> Outcome | None:
    def declares(path: str, content: bytes) -> bool:
        return name[:3].encode() in content.lower() and name in manifests.declared(path, content)

    edits = [
        (edit, path) for path, blob in homes[:8] if (edit := past.last_held(path, partial(declares, path), known=blob))
    ]
    if not edits:
        return None
    edit, path = max(edits, key=lambda item: item[0].by.time)
    # A word in running text is taken for the package only if that was in use when the word was written.
    if mention.form == "prose" and edit.by.time < world.written(mention) and not _USED.search(mention.before):
        return None
    branch_only = past.differs_on_default(edit.by, path, partial(declares, path))
    message = f"{mention.text} left {path} in {edit.by}, and no manifest declares it"
    return Outcome(mention, KIND, "false", message, cause=edit.by, branch_only=branch_only)
