"""The tree-sitter grammars, each loaded when a file first needs it.

Telling what a name is at one place in a source file: a definition, a use, part of a string or a comment.
"""

import importlib
import posixpath
import re
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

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


if TYPE_CHECKING:
    from tree_sitter import Node

Role = Literal["definition", "use", "string", "comment"]

_DATA = frozenset("json jsonc json5 yaml yml toml ini cfg xml plist properties htm html env".split())
_DEFINING = re.compile(
    r"definition|declarat|_item$|_spec|signature|^(?:singleton_)?method$|^class$|^module$|assignment|_def$|variant"
    r"|_elem$|enumerator|enum_(?:constant|entry)|^alias$"
)
_FUNCTION = re.compile(r"function|^(?:singleton_)?method|lambda|closure|constructor_decl|^func_literal$|^do_block$")
_TYPE = re.compile(
    r"class|struct|interface|enum|trait|^impl_item$|^module$|^mod_item$|^type_spec$|protocol|record|type_alias"
)
_NAME_WRAPPERS = ("pattern", "expression_list", "qualified_identifier", "scope_resolution")
_COMMENT_LINE = re.compile(rb"\s*(?:#|//|--|;|/?\*|<!--)|[^\"'\n]*\s(?:#|//|--) ")


def is_data(path: str) -> bool:
    return path.rpartition(".")[2] in _DATA or ".env." in path


class SourceFile:
    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self.grammar = grammar_for(path)

    @cached_property
    def _root(self) -> "Node | None":
        return parser(self.grammar).parse(self.content).root_node if self.grammar else None

    def _node(self, offset: int) -> "Node | None":
        return self._root.descendant_for_byte_range(offset, offset + 1) if self._root else None

    def before(self, offset: int) -> bytes:
        """What stands before an offset on its line."""
        return self.content[max(self.content.rfind(b"\n", 0, offset) + 1, offset - 300) : offset]

    def after(self, offset: int) -> bytes:
        return self.content[offset : offset + 300].partition(b"\n")[0]

    def role(self, offset: int) -> Role:
        """Without a grammar, only comments can be told. A key in a data file counts as a string."""
        if self.grammar != "c" and self.grammar != "cpp" and re.match(rb"\s*(?://|# )", self.before(offset)):
            return "comment"
        node = self._node(offset)
        if node is None:
            return "comment" if _COMMENT_LINE.match(self.before(offset)) else "string" if is_data(self.path) else "use"
        parent = node.parent
        if "comment" in node.type or (parent and "comment" in parent.type):
            return "comment"
        if re.search("string|heredoc|jsx_text|regex", node.type):
            is_docstring = (
                self.grammar == "python"
                and parent
                and parent.parent
                and parent.parent.type in ("expression_statement", "block", "module")
            )
            return "comment" if is_docstring else "string"
        return "definition" if self._defines(node) else "use"

    def _defines(self, node: "Node") -> bool:
        """Whether the node names something that other code can refer to: no local variable or parameter."""
        if node.parent and node.parent.type in _NAME_WRAPPERS:
            node = node.parent
        parent = node.parent
        if parent and parent.type == "enum_body":
            return True
        if (
            parent is None
            or not _DEFINING.search(parent.type)
            or "parameter" in parent.type
            or "import" in parent.type
            or "export" in parent.type
        ):
            return False
        if not any(
            node in parent.children_by_field_name(field) for field in ("name", "left", "declarator", "property")
        ):
            return False
        if parent.type.endswith("_specifier") and parent.child_by_field_name("body") is None:
            return False
        if _FUNCTION.search(parent.type) or _TYPE.search(parent.type) or self.grammar == "bash":
            return True
        return not any(_FUNCTION.search(outer.type) for outer in _ancestors(parent))

    def owners(self, offset: int) -> set[str]:
        """The names of the types that a definition is a member of."""
        node, found = self._node(offset), set()
        for outer in _ancestors(node) if node else ():
            fields = ("name", "type") if _TYPE.search(outer.type) else ("receiver", "scope")
            for part in filter(None, map(outer.child_by_field_name, fields)):
                if not part.start_byte <= offset < part.end_byte:
                    found.update(re.findall(r"\w+", (part.text or b"")[:200].decode(errors="replace")))
        return found


def _ancestors(node: "Node") -> list["Node"]:
    found = []
    while node.parent:
        node = node.parent
        found.append(node)
    return found


@lru_cache(maxsize=64)
def source_file(path: str, content: bytes) -> SourceFile:
    """Several claims often ask about one version of one file, which is then parsed once."""
    return SourceFile(path, content)
