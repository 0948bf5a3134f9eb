"""Reads the names of code in a note's mentions: `Cart.add(item)`, `add/2`, `SHOP_MODE`, "build-app", `/api/users`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from dreamcheck.repo.symbols import VARIABLE, is_compound
from dreamcheck.verify.extract import Mention

_SHAPE = re.compile(  # `name`, `Owner.name(args)`, `mod::name!`, `name/2`, `${NAME}`, `NAME=1`
    r"[$@&]?\{?(?:(?:\w+(?:\.|::|#|->))*?([A-Za-z_]\w*)?(\.|::|#|->))?([A-Za-z_]\w{2,})\}?(?:<.*>)?([!?]?)"
    r"(\(.*\)|/\d|=.*)?",
    re.A,
)
# What surrounds the name in `a.py::name`, `<Name />`, `"name"` and `name() -> int`.
_WRAPPING = re.compile(
    r"""^[\w./-]+\.[a-z]{1,4}::?(?=[A-Za-z_])|^<(?=[A-Z]\w+ ?/>)| ?/>$|^["']|["']$|(?<=\)) ?(?:->|→|:) [^()]*$"""
)
# `build-app`, `cart:emptied` and `cart.emptied`, but not the file `cart.json`.
_KEY = re.compile(r"[a-z][a-z0-9]+(?:[-:.][a-z][a-z0-9]*)*(?:[-:][a-z][a-z0-9]+|\.[a-z]{6,})", re.A)
# `GET /api/users/:id`, up to its first parameter, but not the folder `/usr/bin`.
_ROUTE = re.compile(
    r"(?:[A-Z]{3,7} )?(?!/(?:usr|etc|tmp|var|opt|bin|dev|proc|home|Users|mnt|root)\b)"
    r"((?:/[a-z][\w-]+)+)(?:/?$|/[:{<\[]|\?)",
    re.A,
)


class SymbolReference(NamedTuple):
    mention: Mention
    name: str
    owner: str = ""  # The type or module that it is said to be a member of.
    mark: str = ""  # The `!` or `?` that ends it.
    call: str = ""  # Its arguments in brackets, or their number as in `/2`.


def references(mentions: list[Mention]) -> Iterator[SymbolReference]:
    """Yields the mentions that are spelled like identifiers."""
    last = None
    for mention in mentions:
        if mention.form == "shell" or (mention.form == "code" and " " in mention.text):
            for name in re.findall(rf"(?:^|\s)({VARIABLE.pattern})=", mention.text):
                yield SymbolReference(replace(mention, text=name, form="code"), name)
        match = _SHAPE.fullmatch(_WRAPPING.sub("", mention.text))
        if match is None or mention.form in ("link", "shell", "tree"):
            continue
        owner, separator, name, mark, rest = match.groups("")
        if last and last.mention.line == mention.line and separator and not owner:
            owner = last.owner  # As in "`Server.tool()` and `.prompt()`".
        call = rest if rest.startswith("(") or (rest.startswith("/") and mention.form == "code") else ""
        is_file = separator == "." and not call and re.fullmatch(r"[a-z0-9]{1,5}", name)
        if (separator and not owner) or is_file or (rest and not call and not VARIABLE.fullmatch(name)):
            continue
        is_marked = mention.form == "code" and (name[0].isupper() or is_compound(owner))
        if call or is_marked or is_compound(name):
            last = SymbolReference(mention, name, owner, mark, call)
            yield last


def string_references(mentions: list[Mention]) -> Iterator[SymbolReference]:
    """Yields the mentions that code could hold only as strings: keys and routes."""
    for mention in mentions:
        text = mention.text.strip("\"'")
        if mention.form in ("code", "bold") and _KEY.fullmatch(text):
            yield SymbolReference(mention, text)
        elif mention.form in ("code", "bold", "prose") and (route := _ROUTE.match(text)):
            yield SymbolReference(mention, route[1])
