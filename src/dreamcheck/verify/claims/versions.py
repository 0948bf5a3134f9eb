"""Claims of a version, such as "React 18" or "needs Python 3.10", against manifests and tool-version files."""

import re
from collections.abc import Iterator

from dreamcheck.verify import manifests
from dreamcheck.verify.manifests import Declaration
from dreamcheck.verify.mentions import Mention, Scan
from dreamcheck.verify.outcome import Outcome
from dreamcheck.verify.stance import is_narrative
from dreamcheck.verify.worktree import is_showcase
from dreamcheck.verify.world import World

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


def test(scan: Scan, world: World) -> Iterator[Outcome]:
    for passage in scan.passages:
        for match in _STATED.finditer(passage.text):
            name = manifests.normal(match[1])
            declarations = [item for item in world.manifests.declared.get(name, ()) if _floor(item.version)]
            # "go 2 levels up" is no version.
            is_version = (
                "." in match[2]
                or not match[1].islower()
                or name in manifests.RUNTIMES - {"go"}
                or not match[0][len(match[1])].isspace()
            )
            if declarations and is_version:
                mention = passage.mention(*match.span(), "prose")
                if outcome := _test(mention, name, match[2], declarations, world):
                    yield outcome


def _test(mention: Mention, name: str, written: str, declarations: list[Declaration], world: World) -> Outcome | None:
    kind = "stale_value" if name in manifests.RUNTIMES else "stale_dependency"
    stated, past = _numbers(written), world.past
    if agreeing := [item.path for item in declarations if _agrees(stated, item.version)]:
        return Outcome(mention, kind, "holds", found_in=tuple(agreeing))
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
    for path, version in (item for item in declarations if not is_showcase(item.path)):

        def holds(content: bytes, path: str = path) -> bool:
            return written.encode() in content and any(
                _agrees(stated, v) for v in manifests.declared(path, content).get(name, ())
            )

        edit = past.last_held(path, holds, world.written(mention)) if past else None
        if edit and not is_required and world.is_dated(mention) and edit.by.time < world.written(mention):
            continue
        if edit or (is_required and all(stated < _floor(item.version)[: len(stated)] for item in declarations)):
            new = ".".join(map(str, _floor(version)[: len(stated)]))
            return Outcome(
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
