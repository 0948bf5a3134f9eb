"""Shell text as the simple commands in it. It is parsed, never run."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dreamcheck.verify import grammars


class Command(NamedTuple):
    words: tuple[str, ...]
    text: str


@lru_cache(maxsize=4096)
def commands(line: str) -> tuple[Command, ...]:
    return tuple(_commands(line))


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
