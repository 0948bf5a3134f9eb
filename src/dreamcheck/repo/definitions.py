"""Lists what a source file defines, by the queries in `queries/` or, without a grammar, by each line's keyword."""

import re
from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from typing import TYPE_CHECKING, Literal, NamedTuple, cast, get_args

if TYPE_CHECKING:
    from tree_sitter import Node

# queries/README.md says what each one is. Only `SourceFile.certain_definition` tells a constant from a variable.
Kind = Literal[
    "class", "type", "enum", "module", "extension", "function", "method", "prototype",
    "variable", "field", "variant", "constant",
]  # fmt: skip
Match = tuple[int, dict[str, list["Node"]]]  # The number of a query's pattern, and what it captured.

TYPES = ("class", "type", "enum", "module", "extension")
CALLABLES = ("function", "method", "prototype")

_KINDS: tuple[Kind, ...] = get_args(Kind)
_EXTENDS = {"typescript": "javascript", "cpp": "c"}
# `local function M.add(`, `function [a, b] = add(`, `case class Cart`, `CREATE TABLE IF NOT EXISTS carts`.
_DEFINING_LINE = re.compile(
    rb"^(?P<indent>[ \t]*)(?:(?:export|local|pub|public|private|protected|static|async|abstract|final|sealed|case"
    rb"|override|CREATE|OR|REPLACE) )*(?:\(?(?P<function>def|defn|fn|fun|func|function|sub|proc|rpc|FUNCTION|PROCEDURE)"
    rb"|class(?:def|_name)?|object|struct|@?interface|type|enum|trait|message|service|contract|model|TABLE|VIEW)"
    rb" +(?:IF NOT EXISTS |\([\w ,=]*\) *|(?:\[[\w ,~]*\]|\w+) *= *(?=\w+ *(?:\(|\r?$)))?"
    rb"(?:(?P<owner>\w+)[.:])?(?P<name>[A-Za-z_]\w*)(?![\w-])",
    re.M,
)


class Definition(NamedTuple):
    """One definition of a name that other code can refer to, unlike a local variable or a parameter."""

    name: str
    kind: Kind
    owner: str  # The type or module that it is a member of, or "".
    parameters: tuple[str, ...] | None  # As they are written. None if it has no list of them.
    line: int
    end_line: int
    offset: int  # Where its name starts.
    bases: tuple[str, ...] = ()  # The types that give members to this one, and anything else that may.


class _Scope(NamedTuple):
    end: int
    owner: str
    is_type: bool
    is_local: bool
    bases: list[str]


def query_text(language: str) -> str:
    """Returns the query that finds a language's definitions."""
    own = files(__package__).joinpath(f"queries/{language}.scm").read_text(encoding="utf-8")
    return query_text(_EXTENDS[language]) + own if language in _EXTENDS else own


def from_matches(matches: list[Match]) -> list[Definition]:
    """Turns a query's matches into definitions, in the order of the file."""
    found: dict[int, Definition] = {}
    bases: dict[int, list[str]] = defaultdict(list)
    scopes: list[_Scope] = []
    for node, last, capture, parts in sorted(_captured(matches), key=lambda c: (c[0].start_byte, -c[1].end_byte)):
        while scopes and scopes[-1].end <= node.start_byte:
            scopes.pop()
        around = scopes[-1] if scopes else _Scope(0, "", False, False, [])
        if capture == "base":
            around.bases.append(_split_name(node)[1])
            continue
        if capture == "local":
            scopes.append(around._replace(end=last.end_byte, is_local=True))
            continue
        qualifier, name, offset = _split_name(parts["name"][0])
        if capture == "variable" and around.is_local:
            continue
        owner = _split_name(parts["owner"][0])[1] if "owner" in parts else qualifier
        is_in_type = bool(owner)
        if not owner and (capture == "field" or not around.is_local):
            owner, is_in_type = around.owner, around.is_type
        kind = _kind(capture, is_in_type)
        parameters = _parameters(parts["parameters"][0]) if "parameters" in parts else None
        found[offset] = Definition(name, kind, owner, parameters, node.start_point[0] + 1, _end_line(last), offset)
        if kind in TYPES:
            scopes.append(_Scope(last.end_byte, name, kind != "module", False, bases[offset]))
        elif kind in CALLABLES:
            scopes.append(around._replace(end=last.end_byte, is_local=True))
    return [definition._replace(bases=tuple(bases.get(offset, ()))) for offset, definition in sorted(found.items())]


def _captured(matches: list[Match]) -> Iterator[tuple["Node", "Node", str, dict[str, list["Node"]]]]:
    """Yields the first and last node of everything that was captured, with its capture's name and its parts."""
    named: set[Node] = set()
    for _, parts in sorted(matches, key=lambda match: match[0]):
        if "name" in parts and parts["name"][0] in named:
            continue
        named.update(parts.get("name", ()))
        for capture in (*_KINDS, "local", "base"):
            for node in parts.get(capture, ()):
                yield node, parts.get("body", [node])[0], capture, parts


def _kind(capture: str, is_in_type: bool) -> Kind:
    if capture in ("variable", "field"):
        return "field" if is_in_type else "variable"
    return "method" if capture == "function" and is_in_type else cast(Kind, capture)


def _split_name(node: "Node") -> tuple[str, str, int]:
    """Returns the qualifier, name and name's offset in `Cart::add`, `*Cart[T]`, `(*callback)`, `$total` or `empty?`."""
    plain = re.split(rb"(?<=\w)[<\[(]", (node.text or b"")[:300])[0]
    match = re.search(rb"(?:(\w+)(?:\.|::))?([\w\x80-\xff]+[!?]?)\W*$", plain)
    if match is None:
        return "", "", node.start_byte
    return (match[1] or b"").decode(), match[2].decode(errors="replace"), node.start_byte + match.start(2)


def _end_line(node: "Node") -> int:
    row, column = node.end_point
    return row + 1 if column else row  # A `#define` takes in its line break.


def _parameters(node: "Node") -> tuple[str, ...]:
    """Returns the text of each parameter, from a list of them or from a declaration that holds one."""
    children = [child for child in node.children if not child.is_extra]
    types = [child.type for child in children]
    if "(" in types and ")" in types:
        children = children[types.index("(") + 1 : types.index(")")]
    groups: list[list[bytes]] = [[]]
    for child in children:
        for part in child.children if child.type == "parameter_declaration" else [child]:  # Go's `a, b int` is two.
            if part.type == ",":
                groups.append([])
            else:
                groups[-1] += (part.text or b"").split()
    return tuple(b" ".join(group).decode(errors="replace") for group in groups if group)


def from_keywords(content: bytes) -> list[Definition]:
    """Finds the lines that start with a keyword such as `class`. Each ends where the next at its depth starts."""
    found: list[Definition] = []
    unfinished: list[tuple[int, int]] = []  # The indent and index of each definition around the current line.
    line, position, last_line = 1, 0, content.rstrip().count(b"\n") + 1
    for match in _DEFINING_LINE.finditer(content):
        line, position = line + content.count(b"\n", position, match.start()), match.start()
        while unfinished and unfinished[-1][0] >= len(match["indent"]):
            index = unfinished.pop()[1]
            found[index] = found[index]._replace(end_line=line - 1)
        types = [found[index].name for _, index in unfinished if found[index].kind == "type"]
        owner = match["owner"].decode() if match["owner"] else "".join(types[-1:])
        kind: Kind = "type" if not match["function"] else "method" if owner else "function"
        unfinished.append((len(match["indent"]), len(found)))
        found.append(Definition(match["name"].decode(), kind, owner, None, line, last_line, match.start("name")))
    return found
