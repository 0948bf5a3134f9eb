"""Finding names in source files, and telling a definition from a use or a comment."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from ahocorasick_rs import BytesAhoCorasick

from dreamcheck.verify import grammars

if TYPE_CHECKING:
    from tree_sitter import Node

_NOT_CODE = re.compile(
    r"\.(?:mdx?|mdc|markdown|rst|txt|adoc|lock|sum|svg|png|jpe?g|gif|pdf|ico|woff2?|map|snap|jsonl|csv|log|patch|diff)$"
    r"|(?:^|/)(?:changelog|changes|news|history|license|readme)$|-lock\.\w+$|\.min\.\w+$",
    re.I,
)
_DATA = re.compile(r"\.(?:json[c5]?|ya?ml|toml|ini|cfg|xml|env)$")
_WORD_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
_DEFINING = re.compile(
    r"definition|declarat|_item$|_spec|signature|^(?:singleton_)?method$|^class$|^module$|assignment|_def$"
    r"|variant|_elem$"
)
_COMMENT_LINE = re.compile(rb"\s*(?:#|//|--|;|/?\*|<!--)")


def is_code(path: str) -> bool:
    return not _NOT_CODE.search(path)


class Scanner:
    """Looks for many names in one pass."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = sorted(names)
        self._automaton = BytesAhoCorasick([name.encode() for name in self._names])

    def offsets(self, content: bytes) -> dict[str, list[int]]:
        """Where each name stands as a whole word."""
        found = defaultdict(list)
        for index, start, end in self._automaton.find_matches_as_indexes(content, overlapping=True):
            joined = (start and content[start - 1] in _WORD_BYTES) or (
                end < len(content) and content[end] in _WORD_BYTES
            )
            if not joined:
                found[self._names[index]].append(start)
        return found


class SourceFile:
    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content

    @cached_property
    def _root(self) -> "Node | None":
        grammar = grammars.grammar_for(self.path)
        return grammars.parser(grammar).parse(self.content).root_node if grammar else None

    def _node(self, offset: int) -> "Node | None":
        return self._root.descendant_for_byte_range(offset, offset + 1) if self._root else None

    def is_comment(self, offset: int) -> bool:
        node = self._node(offset)
        if node is None:
            return bool(_COMMENT_LINE.match(self.content, self.content.rfind(b"\n", 0, offset) + 1))
        if node.type == "string_content" and node.parent and node.parent.parent:
            return node.parent.parent.type == "expression_statement"  # A docstring.
        return "comment" in node.type

    def is_definition(self, offset: int) -> bool:
        """Without a grammar, any use in code has to pass for one. A key in a data file is some tool's name."""
        node = self._node(offset)
        if node is None:
            return not self.is_comment(offset) and not _DATA.search(self.path)
        parent = node.parent
        if parent is None or not _DEFINING.search(parent.type):
            return False
        return any(node in parent.children_by_field_name(field) for field in ("name", "left", "declarator"))
