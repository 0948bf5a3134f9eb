"""Drawn directory trees.

The places in a note that may refer to the repo.
"""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from dreamcheck.notes import markdown
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.markdown import Block
from dreamcheck.notes.note import Note
from dreamcheck.repo.shell import commands
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import join
from dreamcheck.verify.wording import Stance, stance

_ENTRY = re.compile(
    r"(?P<drawing>[\s│|├└┣┗┃╰─━`+\\-]*?(?:[─━-] ?|\s|^))(?:[📁📂📄] ?)?(?P<name>[\w.@\[(][^\s#,]*)(?P<rest>.*)"
)
_BRANCH = re.compile(r"[├└┣┗╰][─━]|[|`+\\]-- ")
_REMARK = re.compile(r"\s*$|\s+(?:#|//|<-|←|→|—|–|-|\()|\s{2,}|,")


class TreeEntry(NamedTuple):
    offset: int  # In lines, from the start of the drawing.
    name: str
    path: str  # With its parents.
    remark: str


def tree_entries(text: str) -> Iterator[TreeEntry]:
    """The entries of a tree that is drawn with lines or only indented. Nothing for any other text."""
    lines = text.split("\n")
    matches = [
        (n, match) for n, line in enumerate(lines) if (match := _ENTRY.match(line)) and _REMARK.match(match["rest"])
    ]
    is_indented = bool(matches) and matches[0][1]["name"].endswith("/") and len(matches) >= 0.7 * sum(map(bool, lines))
    if not (_BRANCH.search(text) or is_indented):
        return
    parents: list[tuple[int, str]] = []
    for number, match in matches:
        column, name = match.start("name"), match["name"]
        while parents and parents[-1][0] >= column:
            parents.pop()
        path = f"{parents[-1][1]}/{name}" if parents else name
        parents.append((column, path.rstrip("/")))
        yield TreeEntry(number, name, path, match["rest"])


Form = Literal["code", "link", "bold", "prose", "shell", "tree"]

_SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console", "fish", "sh-session", "powershell")
_WORD = re.compile(r"""[^\s`*"'“”‘’()\[\]|,;\u3000-\u9fff\uff00-\uffef]+(?:\(\))?""")
# A word of prose is a reference only by its form: a path, a file name, a call or a CamelCase name.
_TELLING = re.compile(r"\w/|\w\.[A-Za-z]|\w\(\)|^I?[A-Z][a-z0-9]+[A-Z][a-z]|[A-Za-z]_[A-Za-z]")
_BOLD = re.compile(r"\*\*([^\s*]{1,200}?):?\*\*")
_CONTEXT = 200  # Characters on each side that the stance is read from.


@dataclass(frozen=True, eq=False)
class NoteSource:
    """A note, with what is needed to read its references."""

    note: Note
    folder: str  # Its own, from which its links start.
    bases: tuple[str, ...]  # The folders that its paths may start from, likeliest first; "" is the root.
    written: float
    in_store: bool = False


@dataclass(frozen=True)
class Mention:
    source: NoteSource
    line: int
    text: str
    form: Form
    before: str = ""  # The rest of its sentence, with code spans covered by underscores.
    after: str = ""
    topics: tuple[str, ...] = ()
    block: int = 0  # The line on which its block starts.
    path: str = ""  # For an entry of a tree: with its parents.

    @cached_property
    def stance(self) -> Stance:
        return stance(self.before, self.after, self.topics)

    @property
    def is_claim(self) -> bool:
        """Whether the note presents the thing as being there, and to be used."""
        return self.stance in ("asserted", "loose")

    def written(self, view: RepoView) -> float:
        """Returns when its line was written: by blame, or else by the fact's `modified` or the file's mtime."""
        return min(self.source.written, view.line_time(self.source.note, self.line) or self.source.written)

    def is_dated(self, view: RepoView) -> bool:
        """Tells whether that time is on record. An mtime may be only that of a copy."""
        return bool(view.line_time(self.source.note, self.line) or Fact(self.source.note).get("modified"))


class Passage:
    """A paragraph, heading or table row."""

    def __init__(self, source: NoteSource, block: Block, topics: tuple[str, ...] = ()) -> None:
        self.source, self.text, self._line, self._topics = source, block.text, block.line, topics
        self.words = markdown.without_code(block.text, "_").replace("\n", " ")

    @cached_property
    def _sentence_starts(self) -> list[int]:
        return [0, *(offset for offset, _ in markdown.sentences(self.text) if offset), len(self.text) + 1]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [match.end() for match in re.finditer("\n", self.text)]

    def sentence(self, offset: int) -> tuple[int, int]:
        number = bisect_right(self._sentence_starts, offset)
        return self._sentence_starts[number - 1], self._sentence_starts[number]

    def mention(self, start: int, end: int, form: Form, text: str = "") -> Mention:
        first, last = self.sentence(start)
        before, after = self.words[max(first, start - _CONTEXT) : start], self.words[end : min(last, end + _CONTEXT)]
        line = self._line + bisect_right(self._line_starts, start)
        return Mention(self.source, line, text or self.text[start:end], form, before, after, self._topics, self._line)

    def mentions(self) -> Iterator[Mention]:
        rest = markdown.without_code(self.text)
        links = list(markdown.LINK.finditer(rest))
        for link in links:
            if markdown.local_target(link):
                yield self.mention(*link.span(), "link", (link[2] or link[3]).strip())
        for span in markdown.CODE_SPAN.finditer(self.text):
            if span[2].strip() and not any(link.start() < span.start() < link.end() for link in links):
                yield self.mention(*span.span(), "code", " ".join(span[2].split()))
        rest = markdown.LINK.sub(lambda link: " " * len(link[0]), rest)
        bold = {match.start(1) for match in _BOLD.finditer(rest)}
        for word in _WORD.finditer(rest):
            if _TELLING.search(word[0]):
                end = word.start() + len(word[0].rstrip(".:!?"))
                yield self.mention(word.start(), end, "bold" if word.start() in bold else "prose")


@dataclass
class Extracted:
    """What a set of notes says. Kinds of claim with a wording of their own search the passages."""

    mentions: list[Mention] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)


def scan(sources: Iterable[NoteSource]) -> Extracted:
    found = Extracted()
    for source in sources:
        note, heading, lead = source.note, "", ""
        if isinstance(description := note.header.fields.get("description"), str):
            found.passages.append(
                Passage(source, Block("text", note.line_of("description:"), " ".join(description.split())))
            )
        for block in note.blocks:
            is_led_into = block.depth or block.kind in ("code", "row")
            topics = (heading, lead if is_led_into else "")
            if block.kind == "code":
                found.mentions += _in_code(source, block, topics)
            elif block.kind != "html":
                found.passages.append(Passage(source, block, topics))
            if block.kind == "heading":
                heading, lead = block.text, ""
            elif not is_led_into:
                lead = block.text.rpartition("\n")[2] if block.text.rstrip("*").endswith(":") else ""
    found.mentions += (mention for passage in found.passages for mention in passage.mentions())
    return found


def _in_code(source: NoteSource, block: Block, topics: tuple[str, ...]) -> Iterator[Mention]:
    """Of code blocks, only trees and shell commands speak of the repo. Other code is a sample."""
    if drawn := list(tree_entries(block.text)):
        for entry in drawn:
            yield Mention(
                source, block.line + entry.offset, entry.name, "tree", "", entry.remark, topics, block.line, entry.path
            )
    elif block.language in _SHELL_LANGUAGES:
        comment = ""
        for number, line in enumerate(block.text.split("\n"), block.line):
            command = line.strip().removeprefix("$ ").removesuffix("\\")
            if not command or command.startswith("#"):
                comment = command
            else:
                remark = command.partition(" #")[2]
                yield Mention(source, number, command, "shell", "", remark, (*topics, comment), block.line)


class Folders:
    """Follows `cd` through the lines of shell blocks, read in order."""

    def __init__(self) -> None:
        self._entered: dict[tuple[NoteSource, int], list[str]] = defaultdict(list)

    def bases(self, mention: Mention) -> tuple[str, ...]:
        """Where a command may run. Each line of a block may go on from the last, or start afresh."""
        earlier = self._entered[mention.source, mention.block] if mention.form == "shell" else []
        own = [words[1] for words, _ in commands(mention.text) if words[0] == "cd" and len(words) > 1]
        routes = [[*earlier, *own], [*earlier[-1:], *own], own]
        earlier += own
        found = (join(base, posixpath.join("", *route)) for route in routes for base in mention.source.bases)
        return tuple(dict.fromkeys(folder for folder in found if folder is not None))
