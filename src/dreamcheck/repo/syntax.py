"""Tells what a name is at one place in a source file: a definition, a use, part of a string or a comment."""

import importlib
import posixpath
import re
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

from dreamcheck.repo import definitions
from dreamcheck.repo.definitions import Definition

if TYPE_CHECKING:
    from tree_sitter import Node, Parser, Query

Role = Literal["definition", "use", "string", "comment"]

_SUFFIXES = {
    "bash": "sh bash",
    "c": "c",
    "c_sharp": "cs",
    "cpp": "h cc cpp cxx hh hpp hxx",
    "dart": "dart",
    "elixir": "ex exs",
    "go": "go",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "kotlin": "kt kts",
    "php:php": "php",
    "python": "py pyi",
    "ruby": "rb rake gemspec",
    "rust": "rs",
    "swift": "swift",
    "typescript:typescript": "ts mts cts",
    "typescript:tsx": "tsx",
}
_GRAMMARS = {f".{suffix}": grammar for grammar, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_DATA = frozenset("json jsonc json5 yaml yml toml ini cfg xml plist properties htm html env".split())
_QUOTED = re.compile("string|heredoc|nowdoc|jsx_text|regex|quoted_content|^text$")
_SCALAR = re.compile(r"integer|float|number|string|true|false|\w*(?:int|integer|float|boolean|string)_literal")
# What stands inside these may not exist at run time: `if TYPE_CHECKING:`, `#if 0`, `declare class`, an object literal.
_UNCERTAIN = re.compile(r"(?:^|_)(?:if|ifdef|unless|try|while|for|case)(?:_|$)|ambient|^object$|ERROR")
# These two match a use that changes or removes a name: `del LIMIT` and `count++`, `Cart.LIMIT = 4`.
_CHANGED_BY_PREFIX = re.compile(rb"\b(?:del|delete|global|unset|undef)\b|(?:\+\+|--)$")
_CHANGED_BY_SUFFIX = re.compile(rb"\w+ *(?:\+\+|--|[-+*/%|&^?]*=(?![=>~]))")
_PLAIN_DECORATORS = frozenset(("staticmethod", "classmethod", "abstractmethod", "override"))
_COMMENT_LINE = re.compile(rb"\s*(?:#|//|--|;|%|/?\*|<!--)|[^\"'\n]*\s(?:#|//|--) ")


@cache
def parser(grammar: str) -> "Parser":
    """Loads a tree-sitter grammar when a file first needs it."""
    from tree_sitter import Language, Parser

    package, _, dialect = grammar.partition(":")
    module = importlib.import_module(f"tree_sitter_{package}")
    return Parser(Language(getattr(module, f"language_{dialect}" if dialect else "language")()))


@cache
def _query(grammar: str) -> "Query":
    from tree_sitter import Query

    language = parser(grammar).language
    assert language
    return Query(language, definitions.query_text(grammar.partition(":")[0]))


def has_grammar(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in _GRAMMARS


def is_data(path: str) -> bool:
    return path.rpartition(".")[2].lower() in _DATA or ".env." in path


@lru_cache(maxsize=2**14)
def _whole_word(name: str) -> re.Pattern[bytes]:
    word = re.escape(name.encode())
    return re.compile(word + rb"(?!\w)(?<!\w" + word + rb")")


class SourceFile:
    """One version of a file, which is parsed when a question needs that."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self.grammar = _GRAMMARS.get(posixpath.splitext(path)[1].lower())
        self._offsets: dict[str, list[int]] = {}

    @cached_property
    def _root(self) -> "Node | None":
        return parser(self.grammar).parse(self.content).root_node if self.grammar else None

    def _node(self, offset: int) -> "Node | None":
        return self._root.descendant_for_byte_range(offset, offset + 1) if self._root else None

    def _matches(self, start: int, end: int) -> list[definitions.Match]:
        """Runs the language's query over the definitions that overlap a range of bytes."""
        from tree_sitter import QueryCursor

        assert self.grammar and self._root
        cursor = QueryCursor(_query(self.grammar))
        cursor.set_byte_range(start, end)
        return cursor.matches(self._root)

    @cached_property
    def outline(self) -> list[Definition]:
        """Every definition, in the order of the file."""
        if self.grammar:
            return definitions.from_matches(self._matches(0, len(self.content)))
        return [] if is_data(self.path) else definitions.from_keywords(self.content)

    def definition(self, offset: int) -> Definition | None:
        """Returns the definition whose name starts at an offset, without its bases. It is faster than `outline`."""
        nearby = definitions.from_matches(self._matches(offset, offset + 1)) if self.grammar else self.outline
        return next((item for item in nearby if item.offset == offset and item.kind != "extension"), None)

    def offsets(self, name: str) -> list[int]:
        """Returns where a name stands as a whole word."""
        if name not in self._offsets:
            start = self.content.find(name.encode())  # Most names are not there, which this tells far sooner.
            matches = _whole_word(name).finditer(self.content, start) if start >= 0 else ()
            self._offsets[name] = [match.start() for match in matches]
        return self._offsets[name]

    def definitions(self, name: str) -> list[int]:
        return [offset for offset in self.offsets(name) if self.role(offset) == "definition"]

    def before(self, offset: int) -> bytes:
        """Returns what stands before an offset on its line."""
        return self.content[max(self.content.rfind(b"\n", 0, offset) + 1, offset - 300) : offset]

    def after(self, offset: int) -> bytes:
        return self.content[offset : offset + 300].partition(b"\n")[0]

    def role(self, offset: int) -> Role:
        """Tells what stands at an offset. A key in a data file is a string."""
        if self.grammar not in ("c", "cpp") and re.match(rb"\s*(?://|# )", self.before(offset)):
            return "comment"
        node = self._node(offset)
        if node is None:
            if _COMMENT_LINE.match(self.before(offset)):
                return "comment"
            if is_data(self.path):
                return "string"
        elif "comment" in node.type or (node.parent and "comment" in node.parent.type):
            return "comment"
        elif _QUOTED.search(node.type):
            texts = (text for _, parts in self._matches(offset, offset + 1) for text in parts.get("documentation", ()))
            return "comment" if any(text.start_byte <= offset < text.end_byte for text in texts) else "string"
        return "definition" if self.definition(offset) else "use"

    def owners(self, offset: int) -> set[str]:
        """Returns the names of all the types and modules around a definition."""
        nearby = definitions.from_matches(self._matches(offset, offset + 1)) if self.grammar else self.outline
        line = self.content.count(b"\n", 0, offset) + 1
        return {item.owner for item in nearby if item.owner and item.line <= line <= item.end_line}

    def certain_definition(self, offset: int) -> Definition | None:
        """Returns the definition at an offset, or None if the syntax leaves any doubt about it.

        `x = load()` may bind an import, a class or anything else, and a prototype defines nothing.
        """
        item = self.definition(offset)
        if item is None or item.kind == "prototype" or not self.grammar:
            return None
        node, *outer = [n for n in _ancestors(self._node(offset)) if n.type != "function_declarator"]
        matches = self._matches(offset, offset + 1)
        bodies = [
            body for _, parts in matches for kind in ("function", "method", "local") for body in parts.get(kind, ())
        ]
        is_local = any(body in outer for body in bodies)
        if is_local or any(_UNCERTAIN.search(n.type) for n in outer) or self._is_changed(item.name):
            return None
        keywords = {child.type for around in (node, *outer[:1]) for child in around.children}
        if item.kind == "method":
            # A decorator can make a property of a method. A function in a Rust `impl` is a method only with `self`.
            decorators = {word for n in outer[0].children if n.type == "decorator" for word in _words(n)}
            lacks_self = self.grammar == "rust" and not re.search(r"\bself\b", "".join((item.parameters or ())[:1]))
            return item._replace(kind="field") if lacks_self or decorators - _PLAIN_DECORATORS else item
        if item.kind not in ("variable", "field"):
            return item
        value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
        if value.type == "expression_list" and value.child_count == 1:  # Go wraps a value so. Python's `1,` is a tuple.
            value = value.named_children[0]
        if not _SCALAR.fullmatch(value.type) or "augmented" in node.type:
            return None
        by_convention = self.grammar in ("python", "ruby") and item.name.isupper()
        return item._replace(kind="constant") if by_convention or "const" in keywords else item

    def _is_changed(self, name: str) -> bool:
        uses = (at for at in self.offsets(name) if self.role(at) == "use")
        return any(
            _CHANGED_BY_PREFIX.search(self.before(at)) or _CHANGED_BY_SUFFIX.match(self.after(at)) for at in uses
        )


def _ancestors(node: "Node | None") -> list["Node"]:
    ancestors = []
    while node and node.parent:
        node = node.parent
        ancestors.append(node)
    return ancestors


def _words(node: "Node | None") -> list[str]:
    return re.findall(r"\w+", (node.text or b"")[:200].decode(errors="replace")) if node else []


@lru_cache(maxsize=1024)
def source_file(path: str, content: bytes | None) -> SourceFile:
    """Returns one version of a file. Several claims often ask about the same one, which is parsed once."""
    return SourceFile(path, content or b"")
