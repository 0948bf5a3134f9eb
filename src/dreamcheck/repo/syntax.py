"""Tells what a name is at one place in a source file: a definition, a use, part of a string or a comment."""

import importlib
import posixpath
import re
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from dreamcheck.text import decode

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

Role = Literal["definition", "use", "string", "comment"]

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
_GRAMMARS = {f".{suffix}": grammar for grammar, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_DATA = frozenset("json jsonc json5 yaml yml toml ini cfg xml plist properties htm html env".split())
# These match the grammars' names for nodes, such as Python's `function_definition` and Rust's `struct_item`.
_DEFINING = re.compile(
    r"definition|declarat|_item$|_spec|signature|^(?:singleton_)?method$|^class$|^module$|assignment|_def$|variant"
    r"|_elem$|enumerator|enum_(?:constant|entry)|^alias$"
)
_FUNCTION = re.compile(r"function|^(?:singleton_)?method|lambda|closure|constructor_decl|^func_literal$|^do_block$")
_TYPE = re.compile(
    r"class|struct|interface|enum|trait|^impl_item$|^module$|^mod_item$|^type_spec$|protocol|record|type_alias"
)
_NAME_WRAPPERS = ("pattern", "expression_list", "qualified_identifier", "scope_resolution")
_WITH_BODY = re.compile(r"(?:function|method)_(?:definition|declaration|item)|(?:singleton_)?method|arrow_function")
_SCALAR = re.compile(r"integer|float|number|string|true|false|\w*(?:int|integer|float|boolean|string)_literal")
# What stands inside these may not exist at run time: `if TYPE_CHECKING:`, `#if 0`, `declare class`, an object literal.
_UNCERTAIN = re.compile(r"(?:^|_)(?:if|ifdef|unless|try|while|for|case)(?:_|$)|ambient|^object$|ERROR")
# These two match a use that changes or removes a name: `del LIMIT` and `count++`, `Cart.LIMIT = 4`.
_CHANGED_BY_PREFIX = re.compile(rb"\b(?:del|delete|global|unset|undef)\b|(?:\+\+|--)$")
_CHANGED_BY_SUFFIX = re.compile(rb"\w+ *(?:\+\+|--|[-+*/%|&^?]*=(?![=>~]))")
_PLAIN_DECORATORS = frozenset(("staticmethod", "classmethod", "abstractmethod", "override"))
_COMMENT_LINE = re.compile(rb"\s*(?:#|//|--|;|/?\*|<!--)|[^\"'\n]*\s(?:#|//|--) ")


class Definition(NamedTuple):
    """What a name is defined as, and the type that it is a direct member of, if any."""

    kind: Literal["class", "function", "method", "constant", "other"]
    owner: str


@cache
def parser(grammar: str) -> "Parser":
    """Loads a tree-sitter grammar when a file first needs it."""
    from tree_sitter import Language, Parser

    package, _, dialect = grammar.partition(":")
    module = importlib.import_module(f"tree_sitter_{package}")
    return Parser(Language(getattr(module, f"language_{dialect}" if dialect else "language")()))


def is_data(path: str) -> bool:
    return path.rpartition(".")[2] in _DATA or ".env." in path


def utf16_spelling(word: str) -> bytes:
    """Returns the bytes of an ASCII word that both byte orders of UTF-16 have in common."""
    spelled = word.encode("utf-16-le")
    return spelled[:-1] if len(word) > 1 else spelled


class SourceFile:
    """One version of a file, which is parsed when a question needs that."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self.grammar = _GRAMMARS.get(posixpath.splitext(path)[1].lower())

    @cached_property
    def as_utf8(self) -> "SourceFile":
        return SourceFile(self.path, decode(self.content).encode())

    @cached_property
    def _root(self) -> "Node | None":
        return parser(self.grammar).parse(self.content).root_node if self.grammar else None

    def _node(self, offset: int) -> "Node | None":
        return self._root.descendant_for_byte_range(offset, offset + 1) if self._root else None

    def offsets(self, name: str) -> list[int]:
        """Returns where a name stands as a whole word."""
        word = re.escape(name.encode())
        return [match.start() for match in re.finditer(word + rb"(?!\w)(?<!\w" + word + rb")", self.content)]

    def definitions(self, name: str) -> list[int]:
        return [offset for offset in self.offsets(name) if self.role(offset) == "definition"]

    def before(self, offset: int) -> bytes:
        """Returns what stands before an offset on its line."""
        return self.content[max(self.content.rfind(b"\n", 0, offset) + 1, offset - 300) : offset]

    def after(self, offset: int) -> bytes:
        return self.content[offset : offset + 300].partition(b"\n")[0]

    def role(self, offset: int) -> Role:
        """Tells what stands at an offset. Without a grammar nothing is a definition, and a data key is a string."""
        if self.grammar not in ("c", "cpp") and re.match(rb"\s*(?://|# )", self.before(offset)):
            return "comment"
        node = self._node(offset)
        if node is None:
            if _COMMENT_LINE.match(self.before(offset)):
                return "comment"
            return "string" if is_data(self.path) else "use"
        parent = node.parent
        if "comment" in node.type or (parent and "comment" in parent.type):
            return "comment"
        if re.search("string|heredoc|jsx_text|regex", node.type):
            outer = parent.parent.type if parent and parent.parent else ""
            is_docstring = self.grammar == "python" and outer in ("expression_statement", "block", "module")
            return "comment" if is_docstring else "string"
        return "definition" if self._defines(node) else "use"

    def _defines(self, node: "Node") -> bool:
        """Tells whether the node names something that other code can refer to, unlike a local or a parameter."""
        if node.parent and node.parent.type in _NAME_WRAPPERS:
            node = node.parent
        parent = node.parent
        if parent and parent.type == "enum_body":
            return True
        if parent is None or not _DEFINING.search(parent.type) or re.search("parameter|import|export", parent.type):
            return False
        if not any(node in parent.children_by_field_name(f) for f in ("name", "left", "declarator", "property")):
            return False
        if parent.type.endswith("_specifier") and parent.child_by_field_name("body") is None:
            return False  # C's `struct point p;` only uses the type.
        if _FUNCTION.search(parent.type) or _TYPE.search(parent.type) or self.grammar == "bash":
            return True
        return not any(_FUNCTION.search(outer.type) for outer in _ancestors(parent))

    def owners(self, offset: int) -> set[str]:
        """Returns the names of all the types around a definition."""
        names = set()
        for outer in _ancestors(self._node(offset)):
            fields = ("name", "type") if _TYPE.search(outer.type) else ("receiver", "scope")
            for part in filter(None, map(outer.child_by_field_name, fields)):
                if not part.start_byte <= offset < part.end_byte:
                    names.update(_words(part))
        return names

    def certain_definition(self, offset: int) -> Definition | None:
        """Describes the definition at an offset, or returns None if the syntax leaves any doubt about it.

        `x = load()` may bind an import, a class or anything else, and a prototype defines nothing.
        """
        node, *outer = [n for n in _ancestors(self._node(offset)) if n.type != "function_declarator"]
        if not outer or any(_FUNCTION.search(n.type) or _UNCERTAIN.search(n.type) for n in outer):
            return None
        name = _words(self._node(offset))[0]
        uses = (at for at in self.offsets(name) if self.role(at) == "use")
        if any(_CHANGED_BY_PREFIX.search(self.before(at)) or _CHANGED_BY_SUFFIX.match(self.after(at)) for at in uses):
            return None
        types = [n.child_by_field_name("name") or n.child_by_field_name("type") for n in outer if _TYPE.search(n.type)]
        if receiver := node.child_by_field_name("receiver"):  # Go's `func (c *Cart[T]) Add()`.
            types = [part.child_by_field_name("type") for part in receiver.named_children]
        owner = next((words[0] for words in map(_words, types) if words), "")
        keywords = {child.type for child in (*node.children, *outer[0].children)}
        value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
        if value.type == "expression_list" and value.child_count == 1:  # Go wraps a value so. Python's `1,` is a tuple.
            value = value.named_children[0]
        if _WITH_BODY.fullmatch(value.type) and value.child_by_field_name("body"):
            # A decorator can make a property of a method. A function in a Rust `impl` is a method only with `self`.
            decorators = {word for n in outer[0].children if n.type == "decorator" for word in _words(n)}
            lacks_self = self.grammar == "rust" and "self" not in _words(node.child_by_field_name("parameters"))[:3]
            if keywords & {"get", "set"} or (owner and (lacks_self or decorators - _PLAIN_DECORATORS)):
                return Definition("other", owner)
            return Definition("method" if owner or any("class" in n.type for n in outer) else "function", owner)
        if _TYPE.search(node.type) and not _FUNCTION.search(node.type) and "extension" not in keywords:
            return Definition("class" if any(child.type == "class" for child in node.children) else "other", owner)
        if _SCALAR.fullmatch(value.type) and "augmented" not in node.type:
            by_convention = self.grammar in ("python", "ruby") and name.isupper()
            return Definition("constant" if by_convention or "const" in keywords else "other", owner)
        return None


def _ancestors(node: "Node | None") -> list["Node"]:
    ancestors = []
    while node and node.parent:
        node = node.parent
        ancestors.append(node)
    return ancestors


def _words(node: "Node | None") -> list[str]:
    return re.findall(r"\w+", (node.text or b"")[:200].decode(errors="replace")) if node else []


_cached_file = lru_cache(maxsize=64)(SourceFile)


def source_file(path: str, content: bytes | None, word: str) -> SourceFile:
    """Returns a file in which to look for a word. It is decoded only if it holds the word in UTF-16.

    Several claims often ask about one version of one file, which is then parsed once.
    """
    file = _cached_file(path, content or b"")
    return file.as_utf8 if utf16_spelling(word) in file.content else file
