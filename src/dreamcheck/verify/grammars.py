"""The tree-sitter grammars, each loaded when a file first needs it."""

import importlib
import posixpath
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Parser

_SUFFIXES = {
    "bash": "sh bash",
    "c": "c",
    "c_sharp": "cs",
    "cpp": "h cc cpp cxx hh hpp hxx",
    "go": "go",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "python": "py pyi",
    "ruby": "rb rake gemspec",
    "rust": "rs",
    "swift": "swift",
    "typescript:typescript": "ts mts cts",
    "typescript:tsx": "tsx",
}
_BY_SUFFIX = {f".{suffix}": grammar for grammar, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def grammar_for(path: str) -> str | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1].lower())


@cache
def parser(grammar: str) -> "Parser":
    from tree_sitter import Language, Parser

    package, _, dialect = grammar.partition(":")
    module = importlib.import_module(f"tree_sitter_{package}")
    return Parser(Language(getattr(module, f"language_{dialect}" if dialect else "language")()))
