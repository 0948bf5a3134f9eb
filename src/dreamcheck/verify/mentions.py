"""The places in a note that may refer to the repo."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from dreamcheck.notes import markdown
from dreamcheck.notes.markdown import Block
from dreamcheck.notes.note import Note
from dreamcheck.verify.stance import Stance, stance

Form = Literal["code", "link", "prose", "shell"]

_SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console", "fish")
_WORD = re.compile(r"""[^\s`*"'“”‘’()\[\]|,;]+""")
_PATH_LIKE = re.compile(r"\w/|\w\.[A-Za-z]")
_CONTEXT = 200  # Characters on each side that the stance is read from.


@dataclass(frozen=True, eq=False)
class Source:
    """A note, with what is needed to read its references."""

    note: Note
    bases: tuple[str, ...]  # The folders that its paths may start from, likeliest first; "" is the root.
    written: float
    in_store: bool = False


@dataclass(frozen=True)
class Mention:
    source: Source
    line: int
    text: str
    form: Form
    before: str = ""
    after: str = ""

    @cached_property
    def stance(self) -> Stance:
        return stance(self.before, self.after)


def mentions(source: Source) -> Iterator[Mention]:
    note = source.note
    if isinstance(description := note.header.fields.get("description"), str):
        line = note.line_of("description:")
        yield from _in_text(source, Block("text", line, " ".join(description.split())))
    for block in note.blocks:
        if block.kind == "code" and block.language in _SHELL_LANGUAGES:
            yield from _in_shell(source, block)
        elif block.kind not in ("code", "html"):
            yield from _in_text(source, block)


def _in_shell(source: Source, block: Block) -> Iterator[Mention]:
    for number, line in enumerate(block.text.split("\n"), block.line):
        if (command := line.strip().removeprefix("$ ")) and not command.startswith("#"):
            yield Mention(source, number, command, "shell")


def _references(text: str) -> Iterator[tuple[int, int, str, Form]]:
    """Start, end, text and form of each."""
    rest = markdown.without_code(text)
    links = list(markdown.LINK.finditer(rest))
    for link in links:
        if markdown.local_target(link):
            yield link.start(), link.end(), (link[2] or link[3]).strip(), "link"
    for span in markdown.CODE_SPAN.finditer(text):
        if not any(link.start() < span.start() < link.end() for link in links):
            yield span.start(), span.end(), " ".join(span[2].split()), "code"
    for word in _WORD.finditer(markdown.LINK.sub(lambda link: " " * len(link[0]), rest)):
        if _PATH_LIKE.search(word[0]):
            written = word[0].rstrip(".:!?")
            yield word.start(), word.start() + len(written), written, "prose"


def _in_text(source: Source, block: Block) -> Iterator[Mention]:
    text = block.text
    references = sorted(_references(text))
    if not references:
        return
    starts = [0, *(offset for offset, _ in markdown.sentences(text) if offset), len(text) + 1]
    line_starts = [match.end() for match in re.finditer("\n", text)]
    words = markdown.without_code(text, "_").replace("\n", " ")
    for start, end, written, form in references:
        sentence = bisect_right(starts, start)
        before = words[max(starts[sentence - 1], start - _CONTEXT) : start]
        after = words[end : min(starts[sentence], end + _CONTEXT)]
        yield Mention(source, block.line + bisect_right(line_starts, start), written, form, before, after)
