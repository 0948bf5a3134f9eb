"""Shell text as the simple commands in it. It is parsed, never run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dreamcheck.verify import grammars
from dreamcheck.verify.mentions import Mention, Source
from dreamcheck.verify.worktree import join

_PLAIN = re.compile(r"(?:[\w ./:=,@+-]++|&&)+", re.A)
_LONGEST = 8_000  # The parser's time for a broken line grows by the square, and no one writes such a command.
_FORKS = frozenset(("||", "else", "elif", ";;"))
_NOT_STEPS = frozenset(
    ("command_substitution", "process_substitution", "function_definition", "heredoc_body", "file_redirect", "ERROR")
)


class Command(NamedTuple):
    words: tuple[str, ...]
    text: str


@lru_cache(maxsize=4096)
def commands(line: str) -> tuple[Command, ...]:
    return tuple(_commands(line)) if len(line) <= _LONGEST else ()


def _commands(line: str) -> Iterator[Command]:
    pending = [grammars.parser("bash").parse(line.encode()).root_node]
    while pending:
        node = pending.pop()
        if node.type != "command":
            pending += reversed(node.named_children)
        elif name := node.child_by_field_name("name"):
            parts = [name, *node.children_by_field_name("argument")]
            words = tuple((part.text or b"").decode().strip("\"'") for part in parts)
            yield Command(words, line.encode()[name.start_byte : parts[-1].end_byte].decode())


def runs(line: str) -> list[list[tuple[str, ...]]]:
    """The words of each command, in runs that follow one another. `||` and a branch start a new run.

    What only feeds another command, or is only defined, is left out.
    """
    if _PLAIN.fullmatch(line):  # Most lines are, and the parser takes many times as long.
        plain = [tuple(part.split()) for part in line.split("&&")]
        if all(words and "=" not in words[0] for words in plain):
            return [plain]
    found: list[list[tuple[str, ...]]] = [[]]
    pending = [grammars.parser("bash").parse(line.encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        if (kind := node.type) in _FORKS:
            found.append([])
        elif kind != "command":
            pending += () if kind in _NOT_STEPS else reversed(node.children)
        elif name := node.child_by_field_name("name"):
            parts = [name, *node.children_by_field_name("argument")]
            found[-1].append(tuple((part.text or b"").decode(errors="replace").strip("\"'") for part in parts))
    return [run for run in found if run]


class Folders:
    """Follows `cd` through the lines of shell blocks, read in order."""

    def __init__(self) -> None:
        self._entered: dict[tuple[Source, int], list[str]] = defaultdict(list)

    def bases(self, mention: Mention) -> tuple[str, ...]:
        """Where a command may run. Each line of a block may go on from the last, or start afresh."""
        earlier = self._entered[mention.source, mention.block] if mention.form == "shell" else []
        own = [words[1] for words, _ in commands(mention.text) if words[0] == "cd" and len(words) > 1]
        routes = [[*earlier, *own], [*earlier[-1:], *own], own]
        earlier += own
        found = (join(base, posixpath.join("", *route)) for route in routes for base in mention.source.bases)
        return tuple(dict.fromkeys(folder for folder in found if folder is not None))
