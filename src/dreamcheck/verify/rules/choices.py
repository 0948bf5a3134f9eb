"""Checks a list or count of an enum's members. It is taken to be complete only if it was so when it was written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

from dreamcheck.repo import endings
from dreamcheck.repo.definitions import TYPES
from dreamcheck.repo.history import GitHistory
from dreamcheck.repo.symbols import plain_spelling
from dreamcheck.repo.syntax import SourceFile, source_file
from dreamcheck.repo.view import RepoView
from dreamcheck.text import count
from dreamcheck.verify.extract import Extracted, Mention, Passage
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_list"

# An item may have a remark: "`open` (default)".
_ITEM = re.compile(r"""[`*"']*+[.:]?(?<![\w-])([A-Za-z][\w-]*+)[`*"']*+(?: ?\([^()]{0,40}\))?""", re.A)
_CONJUNCTIONS = ("and", "or", "und", "oder", "et", "ou")
_SEPARATOR = rf",? (?:{'|'.join(_CONJUNCTIONS)}) |\s*(?:[,、，/·]|\\?\||→|->)\s*"
_LIST = re.compile(rf"{_ITEM.pattern}(?:(?:{_SEPARATOR}){_ITEM.pattern}){{2,}}", re.A)
_INTRODUCES = re.compile(r"(?:[:：(（|=—–]|\b(?:are|of|either))\W*$")
_LEFT_OPEN = re.compile(r"\b(?:etc|includ\w+|e\.g|such as|like|others?|more|usw)\b|\.\.\.|…|など|等|등", re.I | re.A)
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_COUNT = re.compile(
    rf"(?<![\w.~+-])(\d{{1,3}}|{'|'.join(_NUMBERS[2:])})"
    r"(?:[ -](?:\w+ )?(?:variant|value|member|case|state|status|kind|type|mode|level|field)(?:e?s|en)?\b"
    r"| ?(?:种|種|个|個|개))",
    re.I | re.A,
)
_TYPE_NAME = re.compile(r"(?<=`)[A-Z]\w+(?=`)|\b[A-Z][a-z0-9]+[A-Z]\w+", re.A)
_STRING = re.compile(r"""["']([A-Za-z][\w-]*)["']""")
# What is left of a union or an array of literals without its strings: `export const KINDS = [, ] as const;`.
_ONLY_LITERALS = re.compile(r"[^=]*=\s*(?:[\w.]+(?=[(\[]))?[\s|,()\[\]{};]*(?:as const;?)?\s*")
_LISTED = re.compile(rb"""(?:^[ \t]*(?:case |pub )?|["']|[,{] )([\w-]+)(?=["',;?]| ?[=({:}]|\r?$)""", re.M)
_BYTES_PER_MEMBER = 200
_MAX_LITERAL_CHARS = 2000
_MAX_FILES = 4
_MIN_SHARED = 4


class Choices(NamedTuple):
    """The members of an enum, a union of literals or a constant list, or the fields of a type."""

    name: str
    members: tuple[str, ...]
    is_closed: bool  # Fields are not: a note that lists them all is still right after one is added.


def _choices(file: SourceFile) -> Iterator[Choices]:
    """Yields each set of members. An enum whose members have strings for values is yielded in both spellings."""
    lines = re.sub(r"[ \t](?://|#) .*", "", file.content.decode(errors="replace")).split("\n")
    owned = defaultdict(list)
    for item in file.outline:
        if item.kind in ("variant", "field"):
            owned[item.owner].append(item)
    for item in file.outline:
        text = "\n".join(lines[item.line - 1 : item.end_line]) if item.kind in (*TYPES, "variable", "field") else ""
        if members := owned.get(item.name) if item.kind in ("enum", "class", "type") else None:
            members = [member for member in members if member.kind == "variant"] or members
            yield Choices(item.name, tuple(dict.fromkeys(member.name for member in members)), item.kind == "enum")
            values = [_STRING.findall(lines[member.line - 1])[:1] for member in members]
            if item.kind == "enum" and all(values):
                yield Choices(item.name, tuple(value for (value,) in values), True)
        elif len(text) < _MAX_LITERAL_CHARS and _ONLY_LITERALS.fullmatch(_STRING.sub("", text)):
            yield Choices(item.name, tuple(_STRING.findall(text)), True)


@dataclass(frozen=True, eq=False)
class ListClaim:
    """A list of members, or a count of the members of a named type."""

    mention: Mention
    items: tuple[str, ...] = ()
    name: str = ""
    number: int = 0

    @cached_property
    def words(self) -> set[str]:
        """What to look for in the code. A shorter word is part of too many others."""
        return {word for word in self.items or (self.name,) if len(word) > 2}

    def fits(self, choices: Choices) -> bool:
        if self.items:
            return set(map(plain_spelling, self.items)) == set(map(plain_spelling, choices.members))
        return (choices.name, len(choices.members)) == (self.name, self.number)

    def resembles(self, choices: Choices) -> bool:
        """Tells whether the claim seems to be about a closed set, and to be wrong about it."""
        shared = len(set(self.items).intersection(choices.members))
        is_alike = _MIN_SHARED <= shared < len(choices.members) <= shared * 2 > len(self.items)
        return choices.is_closed and (is_alike or choices.name == self.name)


def _claims(passage: Passage) -> Iterator[ListClaim]:
    for match in _LIST.finditer(passage.text):
        items = [item for item in _ITEM.finditer(passage.text, *match.span()) if item[1] not in _CONJUNCTIONS]
        marked = [item for item in items if item[0][0] in "`\"'" or item[1].isupper()]
        # In "`a`, `b`, `c`, and the rest" the plain word is no item. Plain words must be introduced: "States: a, b, c".
        is_marked = len(marked) >= max(3, len(items) - 2)
        if is_marked or _INTRODUCES.search(passage.text[: match.start()]):
            items = marked if is_marked else items
            mention = passage.mention(items[0].start(), items[-1].end(), "prose")
            yield ListClaim(mention, tuple(item[1] for item in items))
    if counted := _COUNT.search(passage.text):
        number = int(counted[1]) if counted[1].isdigit() else _NUMBERS.index(counted[1].lower())
        for name in (_TYPE_NAME.findall(passage.text) or _TYPE_NAME.findall(passage.statement.heading))[:3]:
            yield ListClaim(passage.mention(*counted.span(), "prose"), name=name, number=number)


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    claims = [claim for passage in extracted.passages for claim in _claims(passage) if claim.words]
    passages: dict[ListClaim, dict[SourceFile, bytes]] = defaultdict(dict)
    for file, words in view.code.sources_spelling({word for claim in claims for word in claim.words}):
        for claim in claims:
            if len(claim.words & words) * 2 > len(claim.words) and (text := _likely_definition(claim, file, words)):
                passages[claim][file] = text
    results = (_decide(claim, found, view) for claim, found in passages.items() if claim.mention.is_claim)
    yield from filter(None, results)


def _likely_definition(claim: ListClaim, file: SourceFile, words: set[str]) -> bytes:
    """Returns the code that seems to declare the type, or to list most of the items, without parsing anything."""
    offsets = file.offsets(max(sorted(claim.words & words), key=len))
    if not claim.items:
        is_declared = any(file.before(at).endswith((b"enum ", b"class ", b"type ", b"struct ")) for at in offsets)
        return file.content if is_declared else b""
    items, reach = {item.encode() for item in claim.items}, _BYTES_PER_MEMBER * len(claim.items)
    for offset in offsets[:3]:
        nearby = file.content[max(0, offset - reach) : offset + reach]
        if sum(item in nearby for item in items) * 2 > len(items):
            # Most items must stand as members do, one after another. A member's name or value may come between.
            listed = _LISTED.findall(nearby)
            neighbours = filter(items.issuperset, (*pairwise(listed), *pairwise(listed[::2]), *pairwise(listed[1::2])))
            if len(set().union(*neighbours)) * 2 > len(items):
                return nearby
    return b""


def _fitting(claim: ListClaim, path: str, content: bytes) -> Choices | None:
    file = source_file(path, content, max(claim.words))
    is_spelled = all(word.encode() in file.content for word in claim.items or claim.words)
    return next(filter(claim.fits, _choices(file)), None) if is_spelled else None


def _decide(claim: ListClaim, passages: dict[SourceFile, bytes], view: RepoView) -> ClaimResult | None:
    mention, history, doubt = claim.mention, view.history, None
    written_at, is_left_open = mention.written_at(view), bool(claim.items and _LEFT_OPEN.search(mention.statement.text))
    changed = [file for file, text in passages.items() if _differs(file.path, text, written_at, history)]
    for file in changed[:_MAX_FILES]:
        holds = partial(_fitting, claim, file.path)
        if holds(file.content):
            return ClaimResult(mention, KIND, "holds", found_in=(file.path,))
        change, current = endings.change_since(written_at, file.path, holds, history), list(_choices(file))
        old = holds(change[0]) if change else None
        if change and old and (spellings := [choices for choices in current if choices.name == old.name]):
            new, by = max(spellings, key=lambda choices: len(set(choices.members) & set(old.members))), change[1].by
            is_wrong = claim.name or set(old.members) - set(new.members) or (new.is_closed and not is_left_open)
            # The note may mean another list, which was the same as this one and still is what it was.
            is_proved = is_wrong and not any(_fitting(claim, other.path, other.content) for other in passages)
            message = f"{_describe(new, file)}: since {by} it has {_difference(old, new)}"
            breakage = history.breakage(by, file.path, holds)
            return ClaimResult(
                mention, KIND, "false" if is_proved else "doubtful", message, breakage, found_in=(file.path,)
            )
        if not doubt and not is_left_open and (similar := next(filter(claim.resembles, current), None)):
            doubt = ClaimResult(mention, KIND, "doubtful", _describe(similar, file), found_in=(file.path,))
    return doubt


def _differs(path: str, text: bytes, time: float, history: GitHistory) -> bool:
    """Tells whether some of a file's text is newer than a time."""
    return not any(edit.by.time <= time for edit in history.revisions.get(path, ())) or (
        bool(blob := history.blob_at(path, time)) and text not in (history.read(blob) or text)
    )


def _describe(choices: Choices, file: SourceFile) -> str:
    return f"{choices.name} in {file.path} has {count(len(choices.members), 'member')}"


def _difference(old: Choices, new: Choices) -> str:
    lost = [member for member in old.members if member not in new.members]
    gained = [member for member in new.members if member not in old.members]
    return " and ".join(f"{verb} {', '.join(names)}" for verb, names in (("lost", lost), ("gained", gained)) if names)


RULE = Rule((Kind(KIND, "A list or count of members has changed", "stale", is_specific=True),), _check, priority=46)
