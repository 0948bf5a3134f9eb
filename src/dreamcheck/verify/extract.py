"""The first stage of a check: finds the places in a note that may refer to the repo, without looking at the repo."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

from dreamcheck.notes import markdown
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.markdown import Block
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import SHELL_LANGUAGES, Statement
from dreamcheck.repo.history import CommitRef
from dreamcheck.repo.shell import commands
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import join
from dreamcheck.verify.wording import Stance, says_it_goes, stance

Form = Literal["code", "link", "bold", "prose", "shell", "tree", "sample"]

# A line of a drawn tree, such as `│   └── old.py  # the worker`, with its branch and its remark.
_ENTRY = re.compile(r"[\s│|├└┣┗┃╰─━`+\\-]*?(?:[─━-] ?|\s|^)(?:[📁📂📄] ?)?(?P<name>/?[\w.@\[(][^\s#,]*)(?P<rest>.*)")
_BRANCH = re.compile(r"[├└┣┗╰][─━]|[|`+\\]-- ")
_REMARK = re.compile(r"\s*$|\s+(?:#|//|<-|←|→|—|–|-|\()|\s{2,}|,")
_WORD = re.compile(r"""[^\s`*"'“”‘’()\[\]|,;\u3000-\u9fff\uff00-\uffef]+(?:\(\))?""")
# A word of prose is a reference only by its form: a path, a file name, a call or a CamelCase name.
_LOOKS_LIKE_CODE = re.compile(r"\w/|\w\.[A-Za-z]|\w\(\)|^I?[A-Z][a-z0-9]+[A-Z][a-z]|[A-Za-z]_[A-Za-z]")
_BOLD = re.compile(r"\*\*([^\s*]{1,200}?):?\*\*")
_CURSOR_LINK = re.compile(r"mdc:(?!https?:).+")  # Cursor writes `[a](mdc:src/a.ts)` for a path from the root.
_IMPORT = re.compile(r"@[\w./-]+\.(?:mdc?|txt|json|ya?ml|toml)")  # "@docs/style.md" loads that file.
_DRAWING = re.compile(r"[─│━┃→←↓▶►▼]|-->")
_PATH_WORD = re.compile(r"(?<![\w./:@$~*<>{}-])[\w.][\w.-]*(?:/[\w./-]*|\.[a-z]+)(?<!\.)(?![\w/(*<{-]|\.\w)", re.A)
_ENDS_A_LABEL = re.compile(r"[\s*]*(?:[:：|—–(（]|-+ |$)")
_MEMBER = re.compile(r"(?<![\w.])[A-Z]\w*[a-z]\w*(?:\.|::)[A-Za-z_]\w+", re.A)  # `Cart.add_item`
_COMMENT = re.compile(r"(?:^|\s)(?://|#) ")
_NOT_SOURCE = ("diff", "markdown", "md", "mermaid")
_MAX_LINE_CHARS = 1000
_SESSION_S = 3600  # An agent notes a change as it makes it, up to this long before the commit.
_CONTEXT_CHARS = 200  # The stance is read from this much text on each side.


@dataclass(frozen=True, eq=False)
class NoteSource:
    """A note, with what is needed to read its references."""

    note: Note
    folder: str  # Its own, from which its links start.
    bases: tuple[str, ...]  # The folders that its paths may start from, likeliest first; "" is the root.
    written_at: float
    in_store: bool = False
    is_published: bool = False  # Whether it is part of a skill that was written for any project.


@dataclass(frozen=True)
class Mention:
    """Words of a note that may name something in the repo."""

    source: NoteSource
    statement: Statement
    line: int
    text: str
    form: Form
    before: str = ""  # The rest of its sentence, with code spans covered by underscores.
    after: str = ""
    topics: tuple[str, ...] = ()  # The heading above it, and the line that leads into its list.
    path: str = ""  # For an entry of a tree: with its parents.

    @cached_property
    def stance(self) -> Stance:
        """How its sentence presents it, such as an example or a ban. Most rules only need `is_claim`."""
        return stance(self.before, self.after, self.topics)

    @property
    def is_claim(self) -> bool:
        """Whether the note means the thing itself, and not an example, a ban or something to create."""
        return self.stance in ("asserted", "loose")

    @cached_property
    def is_said_to_go(self) -> bool:
        """Whether its sentence says that it has gone, or is to go. Rules leave that to `claims`."""
        return says_it_goes(self.before, self.after, self.topics)

    @property
    def is_label(self) -> bool:
        """Whether it leads a list item, row or heading, as in "`a.py`: the worker"."""
        return not re.search(r"[^\W_]", self.before) and bool(_ENDS_A_LABEL.match(self.after))

    def written_at(self, view: RepoView) -> float:
        """Returns when its line was written: by blame, or else by the fact's `modified` or the file's mtime."""
        return min(self.source.written_at, view.line_time(self.source.note, self.line) or self.source.written_at)

    def is_older_than(self, change: CommitRef, view: RepoView) -> bool:
        """Tells whether its line was surely written before a change."""
        history, written_at = view.history, self.written_at(view)
        if view.line_time(self.source.note, self.line) or history.repo is None:
            return written_at < change.time
        # A change that is not committed yet was made at some time since the last commit.
        changed_at = change.time if change.commit else history.repo.commit(history.head).authored
        return written_at < changed_at - _SESSION_S

    def is_newer_than(self, change: CommitRef, view: RepoView) -> bool:
        """Tells whether its line may have been written after a change."""
        return change.time < self.written_at(view)

    def is_dated(self, view: RepoView) -> bool:
        """Tells whether that time is on record. An mtime may be only that of a copy."""
        return bool(view.line_time(self.source.note, self.line) or Fact(self.source.note).get("modified"))


class Passage:
    """A statement of prose in its note: a sentence, heading or table row."""

    def __init__(self, source: NoteSource, statement: Statement) -> None:
        self.source, self.statement, self.text = source, statement, statement.text
        self.words = markdown.without_code(self.text, "_").replace("\n", " ")

    def mention(self, start: int, end: int, form: Form, text: str = "") -> Mention:
        before, after = self.words[max(0, start - _CONTEXT_CHARS) : start], self.words[end : end + _CONTEXT_CHARS]
        if (self.words.count("~~", 0, start) - before.count("~~")) % 2:
            before = f"~~ {before}"  # The cut fell inside a passage that is struck out.
        line = self.statement.line + self.text.count("\n", 0, start)
        topics = _topics(self.statement)
        return Mention(self.source, self.statement, line, text or self.text[start:end], form, before, after, topics)

    def mentions(self) -> Iterator[Mention]:
        rest = markdown.without_code(self.text)
        links = list(markdown.LINK.finditer(rest))
        for link in links:
            target = (link[2] or link[3]).strip()
            if markdown.local_target(link) or _CURSOR_LINK.fullmatch(target):
                yield self.mention(*link.span(), "link", target.removeprefix("mdc:"))
        for span in markdown.CODE_SPAN.finditer(self.text):
            if span[2].strip() and not any(link.start() < span.start() < link.end() for link in links):
                yield self.mention(*span.span(), "code", " ".join(span[2].split()))
        rest = markdown.LINK.sub(lambda link: " " * len(link[0]), rest)
        bold = {match.start(1) for match in _BOLD.finditer(rest)}
        for word in _WORD.finditer(rest):
            if _LOOKS_LIKE_CODE.search(word[0]):
                end = word.start() + len(word[0].rstrip(".:!?"))
                form: Form = "bold" if word.start() in bold else "prose"
                yield self.mention(word.start(), end, "link" if _IMPORT.fullmatch(rest, word.start(), end) else form)


@dataclass
class Extracted:
    """What one note says. A rule with a wording of its own, such as "`PORT` is 80", searches the passages."""

    mentions: list[Mention] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)

    @property
    def remarks(self) -> dict[Passage, str]:
        """The lines of drawn trees that say something about their entries, each with the entry's path."""
        return {Passage(m.source, m.statement): m.path for m in self.mentions if m.form == "tree" and m.after}


def extract(source: NoteSource) -> Extracted:
    extracted = Extracted()
    in_code: dict[int, Statement] = {}
    for statement in source.note.statements:
        if statement.kind in ("line", "sample"):
            in_code |= dict.fromkeys(range(statement.line, statement.end_line + 1), statement)
        else:
            extracted.passages.append(Passage(source, statement))
    for block in source.note.blocks:
        if block.kind == "code":
            extracted.mentions += _in_tree(source, block, in_code) or _in_code(source, block, in_code)
    extracted.mentions += (mention for passage in extracted.passages for mention in passage.mentions())
    return extracted


def _topics(statement: Statement) -> tuple[str, str]:
    """Returns the heading above a statement, and the line that leads into its list or block."""
    lead = statement.parents[0] if statement.parents else ""
    return statement.heading, lead if lead.rstrip("*").endswith(":") else ""


def _in_code(source: NoteSource, block: Block, by_line: dict[int, Statement]) -> Iterator[Mention]:
    """Yields the commands of a shell block, the members that a sample uses, and the paths in comments and diagrams."""
    is_diagram = block.language in ("", "text", "txt", "mermaid") and _DRAWING.search(block.text)
    above = ""  # The comment that leads to a line.
    for number, line in enumerate(block.text.split("\n"), block.line):
        code, *comments = _COMMENT.split(line[:_MAX_LINE_CHARS], maxsplit=1)
        statement, remark = by_line.get(number), "".join(comments)
        above = above if code.strip() and line.lstrip()[0] != "#" else line.strip()
        if statement is None:
            continue
        mention = partial(Mention, source, statement, number, topics=(*_topics(statement), above))
        if block.language in SHELL_LANGUAGES and line.strip() != above:
            yield mention(line.strip().removeprefix("$ ").removesuffix("\\"), "shell", "", remark)
        elif statement.kind == "sample" and block.language not in _NOT_SOURCE:
            yield from (mention(member, "sample", above, remark) for member in _MEMBER.findall(code))
        text = line[:_MAX_LINE_CHARS] if is_diagram else remark
        for word in _PATH_WORD.finditer(text):
            if is_diagram or block.language in SHELL_LANGUAGES or "/" in word[0]:
                yield mention(word[0], "prose", text[: word.start()], text[word.end() :])


def _in_tree(source: NoteSource, block: Block, by_line: dict[int, Statement]) -> list[Mention]:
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
        path = posixpath.join(parents[-1][1] if parents else "", name.lstrip("/"))
        parents.append((column, path.rstrip("/")))
        if statement := by_line.get(number):
            mentions.append(
                Mention(source, statement, number, name, "tree", "", match["rest"], _topics(statement), path)
            )
    return mentions


class ShellFolders:
    """Follows `cd` through the lines of a note's shell blocks, read in order."""

    def __init__(self) -> None:
        self._entered: dict[int, list[str]] = defaultdict(list)  # By block.

    def bases(self, mention: Mention) -> tuple[str, ...]:
        """Returns the folders in which a command may run. A line may go on from the last, or start afresh."""
        earlier = self._entered[mention.statement.block] if mention.form == "shell" else []
        own = [words[1] for words, _ in commands(mention.text) if words[0] == "cd" and len(words) > 1]
        routes = [[*earlier, *own], [*earlier[-1:], *own], own]
        earlier += own
        folders = (join(base, posixpath.join("", *route)) for route in routes for base in mention.source.bases)
        return tuple(dict.fromkeys(folder for folder in folders if folder is not None))
