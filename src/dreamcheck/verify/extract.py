"""The first stage of a check: finds the places in a note that may refer to the repo, without looking at the repo."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from dreamcheck.notes import markdown
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.markdown import Block
from dreamcheck.notes.note import Note
from dreamcheck.repo.shell import commands
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import join
from dreamcheck.verify.wording import Stance, stance

Form = Literal["code", "link", "bold", "prose", "shell", "tree"]

# A line of a drawn tree, such as `│   └── old.py  # the worker`, with its branch and its remark.
_ENTRY = re.compile(r"[\s│|├└┣┗┃╰─━`+\\-]*?(?:[─━-] ?|\s|^)(?:[📁📂📄] ?)?(?P<name>[\w.@\[(][^\s#,]*)(?P<rest>.*)")
_BRANCH = re.compile(r"[├└┣┗╰][─━]|[|`+\\]-- ")
_REMARK = re.compile(r"\s*$|\s+(?:#|//|<-|←|→|—|–|-|\()|\s{2,}|,")
_SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console", "fish", "sh-session", "powershell")
_WORD = re.compile(r"""[^\s`*"'“”‘’()\[\]|,;\u3000-\u9fff\uff00-\uffef]+(?:\(\))?""")
# A word of prose is a reference only by its form: a path, a file name, a call or a CamelCase name.
_LOOKS_LIKE_CODE = re.compile(r"\w/|\w\.[A-Za-z]|\w\(\)|^I?[A-Z][a-z0-9]+[A-Z][a-z]|[A-Za-z]_[A-Za-z]")
_BOLD = re.compile(r"\*\*([^\s*]{1,200}?):?\*\*")
_CONTEXT_CHARS = 200  # The stance is read from this much text on each side.


@dataclass(frozen=True, eq=False)
class NoteSource:
    """A note, with what is needed to read its references."""

    note: Note
    folder: str  # Its own, from which its links start.
    bases: tuple[str, ...]  # The folders that its paths may start from, likeliest first; "" is the root.
    written_at: float
    in_store: bool = False


@dataclass(frozen=True)
class Mention:
    """Words of a note that may name something in the repo."""

    source: NoteSource
    line: int
    text: str
    form: Form
    before: str = ""  # The rest of its sentence, with code spans covered by underscores.
    after: str = ""
    topics: tuple[str, ...] = ()  # The heading above it, and the line that leads into its list.
    block: int = 0  # The line on which its block starts.
    path: str = ""  # For an entry of a tree: with its parents.

    @cached_property
    def stance(self) -> Stance:
        """How its sentence presents it, such as an example or a ban. Most rules only need `is_claim`."""
        return stance(self.before, self.after, self.topics)

    @property
    def is_claim(self) -> bool:
        """Whether the note presents the thing as being there, and to be used."""
        return self.stance in ("asserted", "loose")

    def written_at(self, view: RepoView) -> float:
        """Returns when its line was written: by blame, or else by the fact's `modified` or the file's mtime."""
        return min(self.source.written_at, view.line_time(self.source.note, self.line) or self.source.written_at)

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
        before = self.words[max(first, start - _CONTEXT_CHARS) : start]
        after = self.words[end : min(last, end + _CONTEXT_CHARS)]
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
            if _LOOKS_LIKE_CODE.search(word[0]):
                end = word.start() + len(word[0].rstrip(".:!?"))
                yield self.mention(word.start(), end, "bold" if word.start() in bold else "prose")


@dataclass
class Extracted:
    """What a set of notes says. A rule with a wording of its own, such as "`PORT` is 80", searches the passages."""

    mentions: list[Mention] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)


def extract(sources: Iterable[NoteSource]) -> Extracted:
    extracted = Extracted()
    for source in sources:
        note, heading, lead = source.note, "", ""
        if isinstance(description := note.frontmatter.fields.get("description"), str):
            block = Block("text", note.line_of("description:"), " ".join(description.split()))
            extracted.passages.append(Passage(source, block))
        for block in note.blocks:
            follows_lead = block.depth or block.kind in ("code", "row")
            topics = (heading, lead if follows_lead else "")
            if block.kind == "code":
                extracted.mentions += _in_code(source, block, topics)
            elif block.kind != "html":
                extracted.passages.append(Passage(source, block, topics))
            if block.kind == "heading":
                heading, lead = block.text, ""
            elif not follows_lead:
                lead = block.text.rpartition("\n")[2] if block.text.rstrip("*").endswith(":") else ""
    extracted.mentions += (mention for passage in extracted.passages for mention in passage.mentions())
    return extracted


def _in_code(source: NoteSource, block: Block, topics: tuple[str, ...]) -> list[Mention]:
    """Returns the entries of a drawn tree, or the lines of a shell block. Other code is only a sample."""
    mentions = _in_tree(source, block, topics)
    if mentions or block.language not in _SHELL_LANGUAGES:
        return mentions
    comment = ""
    for number, line in enumerate(block.text.split("\n"), block.line):
        command = line.strip().removeprefix("$ ").removesuffix("\\")
        if not command or command.startswith("#"):
            comment = command
        else:
            remark = command.partition(" #")[2]
            mentions.append(Mention(source, number, command, "shell", "", remark, (*topics, comment), block.line))
    return mentions


def _in_tree(source: NoteSource, block: Block, topics: tuple[str, ...]) -> list[Mention]:
    lines = block.text.split("\n")
    matches = enumerate(map(_ENTRY.match, lines), block.line)
    entries = [(number, match) for number, match in matches if match and _REMARK.match(match["rest"])]
    # A tree without branches starts with a folder, such as `src/`, and most of its lines are entries.
    is_indented = entries and entries[0][1]["name"].endswith("/") and len(entries) >= 0.7 * sum(map(bool, lines))
    if not (_BRANCH.search(block.text) or is_indented):
        return []
    mentions = []
    parents: list[tuple[int, str]] = []
    for number, match in entries:
        column, name = match.start("name"), match["name"]
        while parents and parents[-1][0] >= column:
            parents.pop()
        path = f"{parents[-1][1]}/{name}" if parents else name
        parents.append((column, path.rstrip("/")))
        mentions.append(Mention(source, number, name, "tree", "", match["rest"], topics, block.line, path))
    return mentions


class ShellFolders:
    """Follows `cd` through the lines of shell blocks, read in order."""

    def __init__(self) -> None:
        self._entered: dict[tuple[NoteSource, int], list[str]] = defaultdict(list)

    def bases(self, mention: Mention) -> tuple[str, ...]:
        """Returns the folders in which a command may run. A line may go on from the last, or start afresh."""
        earlier = self._entered[mention.source, mention.block] if mention.form == "shell" else []
        own = [words[1] for words, _ in commands(mention.text) if words[0] == "cd" and len(words) > 1]
        routes = [[*earlier, *own], [*earlier[-1:], *own], own]
        earlier += own
        folders = (join(base, posixpath.join("", *route)) for route in routes for base in mention.source.bases)
        return tuple(dict.fromkeys(folder for folder in folders if folder is not None))
