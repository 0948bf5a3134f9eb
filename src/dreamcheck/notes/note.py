"""A markdown file as everything but the write path sees it: parsed, and with its secrets taken out."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from dreamcheck import redact, textfile
from dreamcheck.config import Limits
from dreamcheck.errors import Notices
from dreamcheck.notes import frontmatter, markdown
from dreamcheck.notes.frontmatter import Frontmatter
from dreamcheck.notes.statements import Statement, split
from dreamcheck.textfile import TextFile


@dataclass(frozen=True)
class Note:
    path: Path
    file: TextFile  # As stored, for digests and sizes. Text to show or keep comes from `lines`.
    lines: list[str]
    secrets: list[redact.Secret]
    frontmatter: Frontmatter
    mtime: float

    @staticmethod
    @lru_cache(maxsize=2**13)  # The store is read again before each change, and nearly all of it is as before.
    def parse(path: Path, file: TextFile, mtime: float, nesting: int = 100) -> "Note":
        text, secrets = redact.scan(file.text)
        lines = text.removesuffix("\n").split("\n")
        return Note(path, file, lines, secrets, frontmatter.parse(lines, nesting), mtime)

    def __hash__(self) -> int:
        return hash(self.path)

    @property
    def body(self) -> str:
        return "\n".join(self.lines[self.frontmatter.end :]).strip()

    @cached_property
    def squeezed(self) -> str:
        """Returns the body without white space, so that words are found however they are wrapped."""
        return "".join(self.body.split())

    @cached_property
    def blocks(self) -> list[markdown.Block]:
        return markdown.blocks(self.lines, self.frontmatter.end)

    @cached_property
    def statements(self) -> list[Statement]:
        """Returns all that the note says, in order. A description in the frontmatter comes first."""
        description = self.frontmatter.fields.get("description")
        if not isinstance(description, str) or not description.strip():
            return list(split(self.blocks))
        line = self.line_of("description:")
        return [Statement("description", line, " ".join(description.split()), block=line), *split(self.blocks)]

    @cached_property
    def sentences(self) -> list[tuple[int, str]]:
        """Returns each sentence of the prose, with its line."""
        return [(statement.line, statement.joined) for statement in self.statements if statement.kind == "sentence"]

    def statement_at(self, line: int, text: str = "") -> Statement | None:
        """Returns the statement on a line. Where several share the line, it is the first that holds the text."""
        on_line = [statement for statement in self.statements if statement.line <= line <= statement.end_line]
        return next((statement for statement in on_line if text in statement.joined), on_line[0] if on_line else None)

    def line_of(self, text: str) -> int:
        """Returns the number of the first line that holds the text, or else 1."""
        return next((n for n, line in enumerate(self.lines, 1) if text in line), 1)


def read(path: Path, limits: Limits) -> Note | None:
    file = textfile.read(path, limits.note_bytes)
    return None if file is None else Note.parse(path, file, path.stat().st_mtime, limits.nesting)


def read_or_skip(path: Path, limits: Limits, notices: Notices) -> Note | None:
    """Returns the note, or None if there is none. An unreadable one also adds a notice."""
    file = textfile.read_or_skip(path, limits.note_bytes, notices)
    return None if file is None else Note.parse(path, file, path.stat().st_mtime, limits.nesting)
