"""Splits a note into statements: the units that are checked, judged and repaired."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dreamcheck import redact
from dreamcheck.notes import markdown
from dreamcheck.notes.markdown import Block

# A `line` is a command, a tree's entry or a line of a diagram. A `sample` is a whole block of source code.
StatementKind = Literal["description", "heading", "sentence", "row", "line", "sample"]

SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console", "fish", "sh-session", "powershell")
_READ_BY_LINE = (*SHELL_LANGUAGES, "text", "txt", "plain", "plaintext", "tree", "env", "dotenv")
# A line that opens with a bold label starts afresh, though the one above has no full stop: "**Port**: 80".
_LABELLED_LINE = re.compile(r"\n[ \t]*(?=\*\*[^*\n]{1,60}(?:[:：]\*\*|\*\*[:：]))")
_FIRST_WORD = re.compile(r"[\w.@][^\s#]*")


class Statement(NamedTuple):
    """One thing that a note says. Its text is as written, without the marker of a list item or heading."""

    kind: StatementKind
    line: int
    text: str  # It has one line for each line of the file.
    heading: str = ""
    # What it continues: the line that leads into its list, the items or folders above it, or its table's header.
    parents: tuple[str, ...] = ()
    block: int = 0  # The line on which its paragraph or code block starts.

    @property
    def end_line(self) -> int:
        return self.line + self.text.count("\n")

    @property
    def joined(self) -> str:
        """Returns the text on one line."""
        return redact.join_lines(self.text)

    @property
    def is_reason(self) -> bool:
        """Whether it says why its note exists: "**Why:** the migration is under way"."""
        return bool(re.match(r"\W*Why\W*:", self.text, re.I))


def split(blocks: list[Block]) -> Iterator[Statement]:
    """Yields the statements of a note's body, in order."""
    heading, header = "", ""
    above: dict[int, str] = {}  # The latest text at each depth of list. Depth 0 holds the line that leads into a list.
    for block in blocks:
        header = header if block.kind == "row" else ""
        depth = block.depth if block.kind == "text" else block.depth + 1
        parents = tuple(text for level, text in above.items() if level < depth)
        if block.kind == "heading":
            yield Statement("heading", block.line, block.text, heading, (), block.line)
            heading, above = block.text, {}
        elif block.kind == "row":
            yield Statement(
                "row", block.line, block.text.strip(), heading, (*parents, *filter(None, [header])), block.line
            )
            header = header or " ".join(block.text.split())
        elif block.kind == "code":
            yield from _in_code(block, heading, parents)
        elif block.kind == "text":
            sentences = [Statement("sentence", *place, heading, parents, block.line) for place in _sentences(block)]
            yield from sentences
            above = {level: text for level, text in above.items() if level < depth}
            if sentences and depth:
                above[depth] = sentences[0].joined
            elif block.text.rstrip("*").endswith((":", "：")):
                above[0] = block.text.rpartition("\n")[2]


def _sentences(block: Block) -> Iterator[tuple[int, str]]:
    line = block.line
    for part in _LABELLED_LINE.split(block.text):
        counted = 0
        for offset, sentence in markdown.sentences(part):
            start = offset + len(sentence) - len(sentence.lstrip())
            line += part.count("\n", counted, start)
            counted = start
            yield line, sentence.strip()
        line += part.count("\n", counted) + 1


def _in_code(block: Block, heading: str, parents: tuple[str, ...]) -> Iterator[Statement]:
    if block.language not in _READ_BY_LINE:
        if block.text.strip():
            yield Statement("sample", block.line, block.text.rstrip(), heading, parents, block.line)
        return
    outer: list[tuple[int, str]] = []  # The first word of each line above that is indented less, with its column.
    number = block.line
    for line in re.split(r"(?<! \\)\n", block.text):  # A command goes on after a line that ends in a backslash.
        if word := _FIRST_WORD.search(line):
            outer = [(column, name) for column, name in outer if column < word.start()]
            yield Statement("line", number, line.strip(), heading, (*parents, *(n for _, n in outer)), block.line)
            if not line.lstrip().startswith("#"):
                outer.append((word.start(), word[0]))
        number += line.count("\n") + 1
