"""Splits shell text into its simple commands. The text is parsed, never run."""

import re
from functools import lru_cache
from typing import NamedTuple

from dreamcheck.repo import syntax

_PLAIN = re.compile(r"(?:[\w ./:=,@+-]++|&&)+", re.A)  # No quotes, pipes or variables: `cd web && npm test`.
_MAX_LINE_CHARS = 8_000  # The parser's time for a broken line grows with the square of its length.
_FORKS = frozenset(("||", "else", "elif", ";;"))
_NOT_STEPS = frozenset(
    ("command_substitution", "process_substitution", "function_definition", "heredoc_body", "file_redirect", "ERROR")
)


class Command(NamedTuple):
    words: tuple[str, ...]
    text: str


@lru_cache(maxsize=4096)
def commands(line: str) -> tuple[Command, ...]:
    """Returns every command in a line, in order."""
    if len(line) > _MAX_LINE_CHARS:
        return ()
    parsed = []
    pending = [syntax.parser("bash").parse(line.encode()).root_node]
    while pending:
        node = pending.pop()
        if node.type != "command":
            pending += reversed(node.named_children)
        elif name := node.child_by_field_name("name"):
            parts = [name, *node.children_by_field_name("argument")]
            words = tuple((part.text or b"").decode().strip("\"'") for part in parts)
            parsed.append(Command(words, line.encode()[name.start_byte : parts[-1].end_byte].decode()))
    return tuple(parsed)


def command_sequences(line: str) -> list[list[tuple[str, ...]]]:
    """Returns the words of each command, in runs that follow one another. `||` and a branch start a new run.

    What only feeds another command, or is only defined, is left out.
    """
    if _PLAIN.fullmatch(line):  # Most lines are, and the parser takes many times as long.
        plain = [tuple(part.split()) for part in line.split("&&")]
        if all(words and "=" not in words[0] for words in plain):
            return [plain]
    sequences: list[list[tuple[str, ...]]] = [[]]
    pending = [syntax.parser("bash").parse(line.encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        if node.type in _FORKS:
            sequences.append([])
        elif node.type != "command" and node.type not in _NOT_STEPS:
            pending += reversed(node.children)
        elif node.type == "command" and (name := node.child_by_field_name("name")):
            parts = [name, *node.children_by_field_name("argument")]
            sequences[-1].append(tuple((part.text or b"").decode(errors="replace").strip("\"'") for part in parts))
    return [run for run in sequences if run]
