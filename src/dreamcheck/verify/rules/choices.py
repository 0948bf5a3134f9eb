"""Checks a list or count of an enum's members. It is taken to be complete only if it was so when it was written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from dreamcheck.notes.statements import Statement
from dreamcheck.redact import redact
from dreamcheck.repo import endings
from dreamcheck.repo.definitions import TYPES
from dreamcheck.repo.history import GitHistory
from dreamcheck.repo.memo import kept
from dreamcheck.repo.symbols import plain_spelling
from dreamcheck.repo.syntax import SourceFile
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
_INTRODUCES = re.compile(r"(?:[:：(（|=—–]|为|是|有|は|\b(?:is|are|be|of|either))\W*$")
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
# A block with one of these may hold an enum, a union of strings or a constant list of them.
_SIGNS = (b"enum ", b"Enum", b"Literal[", b'| "', b"| '")
_CONSTANT_LIST = re.compile(rb"""= *[\w.]*[(\[{]+\s*["']""")
_TOP_LEVEL = re.compile(rb"\n\r?\n(?=[^\s})#])")  # A blank line before one that is not indented.
_PHP_TAG = b"<?php "
_MAX_BLOCK_BYTES = 20_000  # A longer one is most likely generated.
_MAX_EXCERPTS = 6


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
        if item.kind in ("enum", "class", "type") and item.name in owned:
            members = [member for member in owned[item.name] if member.kind == "variant"] or owned[item.name]
            yield Choices(item.name, tuple(dict.fromkeys(member.name for member in members)), item.kind == "enum")
            values = [_STRING.findall(lines[member.line - 1])[:1] for member in members]
            if item.kind == "enum" and all(values):
                yield Choices(item.name, tuple(value for (value,) in values), True)
        elif _ONLY_LITERALS.fullmatch(_STRING.sub("", text)):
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
        is_counted = choices.is_closed or "field" in self.mention.text  # The "two modes" of a class are not its fields.
        return choices.name == self.name and is_counted and len(choices.members) == self.number

    @cached_property
    def types(self) -> list[str]:
        return _type_names(self.mention.statement)

    @property
    def is_left_open(self) -> bool:
        """Whether it stays true when a member is added, as "a → b → c" and "`a`, `b` and `c` are logged" do."""
        mention = self.mention
        is_path = "→" in mention.text or "->" in mention.text
        return is_path or not _INTRODUCES.search(mention.before) or bool(_LEFT_OPEN.search(mention.statement.text))

    def overlaps(self, choices: Choices) -> bool:
        return choices.name == self.name or len(set(self.items).intersection(choices.members)) * 2 > len(self.items) > 0


def _type_names(statement: Statement) -> list[str]:
    return (_TYPE_NAME.findall(statement.text) or _TYPE_NAME.findall(statement.heading))[:3]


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
        for name in _type_names(passage.statement):
            yield ListClaim(passage.mention(*counted.span(), "prose"), name=name, number=number)


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    claims = [claim for passage in extracted.passages for claim in _claims(passage) if claim.words]
    for claim in claims:
        if claim.mention.is_claim and not _is_path(claim, view):
            found = [excerpt for file in _likely_files(claim, view) for excerpt in _excerpts(claim, file)]
            if found and (result := _decide(claim, found, view)):
                yield result


def _likely_files(claim: ListClaim, view: RepoView) -> list[SourceFile]:
    """Returns the files that may define a set. The others are not read, so an edit of one leaves the result alone."""
    with_type = {path for name in claim.types for path in view.code.sources_with_most([name])}
    paths = view.code.sources_with_most(claim.words)
    return [view.code.file(path) for path in paths if path in with_type or _has_sets(view, path)]


@kept
def _has_sets(view: RepoView, path: str) -> bool:
    return bool(_blocks(view.code.file(path))[1])


def _is_path(claim: ListClaim, view: RepoView) -> bool:
    """Tells whether items are folders, as in `src/store/sql/`, whose names many files hold in their imports."""
    path = "/".join(claim.items[:2])
    return bool(path) and path in claim.mention.text and bool(view.tree.paths.ending_in(path))


@lru_cache(maxsize=1024)  # Many claims ask about one file.
def _blocks(file: SourceFile) -> tuple[list[bytes], list[bytes]]:
    """Returns a file's top-level blocks, and those of them that may hold a closed set."""
    blocks = [block for block in _TOP_LEVEL.split(file.content) if len(block) < _MAX_BLOCK_BYTES]
    return blocks, [b for b in blocks if any(sign in b for sign in _SIGNS) or _CONSTANT_LIST.search(b[:500])]


def _excerpts(claim: ListClaim, file: SourceFile) -> Iterator[SourceFile]:
    """Yields the blocks that may define what a claim is about, to spare parsing the whole file."""
    items = {item.encode() for item in claim.items}
    blocks, with_sets = _blocks(file)
    candidates = list(with_sets) if items else []
    for name in (name.encode() for name in claim.types if name.encode() in file.content):
        candidates += filter(re.compile(rb"(?:enum|class|type|struct|interface) %b\b" % name).search, blocks)
    for block in dict.fromkeys(candidates):
        if not items or _stand_together(items, block):
            opening = _PHP_TAG if file.path.endswith(".php") and b"<?" not in block else b""
            yield SourceFile(file.path, opening + block)


def _stand_together(items: set[bytes], block: bytes) -> bool:
    """Tells whether most items stand as members do, one after another. A member's name or value may come between."""
    if sum(item in block for item in items) * 2 <= len(items):
        return False
    listed = _LISTED.findall(block)
    neighbours = filter(items.issuperset, (*pairwise(listed), *pairwise(listed[::2]), *pairwise(listed[1::2])))
    return len(set().union(*neighbours)) * 2 > len(items)


def _fitting(claim: ListClaim, path: str, content: bytes) -> Choices | None:
    if not all(item.encode() in content for item in claim.items):
        return None
    found = (choices for excerpt in _excerpts(claim, SourceFile(path, content)) for choices in _choices(excerpt))
    return next(filter(claim.fits, found), None)


def _decide(claim: ListClaim, excerpts: list[SourceFile], view: RepoView) -> ClaimResult | None:
    mention, history = claim.mention, view.history
    written_at = mention.written_at(view)
    for excerpt in [excerpt for excerpt in excerpts if _is_newer(excerpt, written_at, history)][:_MAX_EXCERPTS]:
        path, current = excerpt.path, list(_choices(excerpt))
        if any(map(claim.fits, current)):
            return ClaimResult(mention, KIND, "holds", found_in=(path,))
        holds = partial(_fitting, claim, path)
        change = endings.change_since(written_at, path, holds, history) if any(map(claim.overlaps, current)) else None
        old = holds(change[0]) if change else None
        if change and old and (spellings := [choices for choices in current if choices.name == old.name]):
            new, by = max(spellings, key=lambda choices: len(set(choices.members) & set(old.members))), change[1].by
            size, difference = count(len(new.members), "member"), redact(_difference(old, new))
            message = f"{new.name} in {path} has {size}: since {by} it has {difference}"
            result = ClaimResult(mention, KIND, "false", message, history.breakage(by, path, holds), found_in=(path,))
            return result.proved_if(_is_proved(claim, old, new, excerpts))
    return None


def _is_newer(excerpt: SourceFile, time: float, history: GitHistory) -> bool:
    if not any(edit.by.time <= time for edit in history.revisions_of(excerpt.path)):
        return True
    earlier = history.read(history.blob_at(excerpt.path, time))
    return earlier is not None and excerpt.content.removeprefix(_PHP_TAG) not in earlier


def _is_proved(claim: ListClaim, old: Choices, new: Choices, excerpts: list[SourceFile]) -> bool:
    # The note may mean another list, which was the same as this one and has not changed.
    if any(claim.fits(choices) for excerpt in excerpts for choices in _choices(excerpt)):
        return False
    if claim.name or set(old.members) - set(new.members):
        return True
    return new.is_closed and not claim.is_left_open


def _difference(old: Choices, new: Choices) -> str:
    lost = [member for member in old.members if member not in new.members]
    gained = [member for member in new.members if member not in old.members]
    return " and ".join(f"{verb} {', '.join(names)}" for verb, names in (("lost", lost), ("gained", gained)) if names)


RULE = Rule((Kind(KIND, "A list or count of members has changed", "stale", is_specific=True),), _check)
