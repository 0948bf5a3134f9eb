"""A text file that can be edited by line and written back with every other byte as it was."""

import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from dreamcheck.errors import Notices, Refused, StorageError, storage_error
from dreamcheck.text import decode_with_encoding, digest

_LINE_END = re.compile(r"(\r\n|\n|\r)")
_WIDE_ENCODINGS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


def readable(text: str) -> str:
    """Replaces lone surrogates, which stand for the bytes of a file name that are not UTF-8."""
    return text if text.isascii() else re.sub("[\udc80-\udcff]", "\ufffd", text)


@dataclass(frozen=True)
class TextFile:
    """A file's text, with what is needed to write it back."""

    raw: str = ""  # The text with the file's own line ends.
    encoding: str = "utf-8"  # The codec for new text. It writes no byte order mark.
    mark: bytes = b""  # The byte order mark, if the file has one.
    original: bytes = field(default=b"", compare=False, repr=False)  # The bytes after the mark, as they were read.
    name: str = field(default="the file", compare=False)  # For messages.

    @staticmethod
    @lru_cache(maxsize=2**13)  # The store is read again before each change, and nearly all of it is as before.
    def decode(data: bytes, name: str = "the file") -> "TextFile":
        raw, encoding = decode_with_encoding(data)
        mark = data[: len("".encode(encoding))]
        if mark:
            # Python's "utf-16" would write this machine's byte order, and not the file's.
            encoding = next(codec for codec in ("utf-8", *_WIDE_ENCODINGS) if "\ufeff".encode(codec) == mark)
        elif raw.encode() == data:
            encoding = "utf-8"  # An ASCII file can take any new text in this way.
        return TextFile(raw, encoding, mark, data[len(mark) :], name)

    def encode(self) -> bytes:
        """Returns the bytes to write. Raises Refused if the file's encoding cannot hold the new text.

        Encoding is not always the reverse of decoding: Shift-JIS has two codes for "∵", and a stray byte has no
        character. So a line that was not edited gets its original bytes.
        """
        if self.raw == self.original.decode(self.encoding, errors="replace"):
            return self.mark + self.original
        lines = [] if self.encoding in _WIDE_ENCODINGS else self.original.splitlines()
        unedited = {line.decode(self.encoding, errors="replace"): line for line in lines}
        try:
            parts = [unedited.get(part) or part.encode(self.encoding, "surrogateescape") for part in self._parts]
        except UnicodeEncodeError as error:
            problem = f"is saved as {self.encoding}, which cannot hold {error.object[error.start]!r}"
            raise Refused(f"{self.name}: {problem}; save it as UTF-8 and try again") from error
        return self.mark + b"".join(parts)

    @cached_property
    def _parts(self) -> list[str]:
        """Returns lines and their ends, alternating. The last end is empty where the final newline is missing."""
        parts = _LINE_END.split(self.raw)
        return [*parts, ""] if parts[-1] else parts[:-1]

    @cached_property
    def lines(self) -> list[str]:
        return self._parts[::2]

    @cached_property
    def text(self) -> str:
        """Returns the text with plain newlines, for reading."""
        return _LINE_END.sub("\n", self.raw)

    @property
    def digest(self) -> str:
        """Returns a hash of the content. Waiting proposals hold it, so it must not depend on a detected code page."""
        if self.encoding in _WIDE_ENCODINGS:
            return digest(self.raw)
        return digest(self.encode().decode("utf-8-sig", errors="surrogateescape"))

    def splice(self, start: int, end: int, new: Sequence[str]) -> "TextFile":
        """Returns the file with `new` in place of lines start to end, counted from 0, in its own line ends."""
        ends = self._parts[1::2]
        newline = ends[0] if ends and ends[0] else "\n"
        lines = [*self.lines[:start], *new, *self.lines[end:]]
        kept = ends[start:end][: len(new)]
        new_ends = [e or newline for e in (*ends[:start], *kept, *[""] * (len(new) - len(kept)), *ends[end:])]
        if lines and ends and not ends[-1]:
            new_ends[-1] = ""
        return replace(self, raw="".join(line + e for line, e in zip(lines, new_ends, strict=True)))


def read(path: Path, limit: int, is_fixed: bool = False) -> TextFile | None:
    """Returns the file, or None if there is none. Raises StorageError if it is too large, unreadable or not text.

    The limit is the setting `limits.note_bytes`, unless it `is_fixed`.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise StorageError(f"{path}: is not a regular file")
        if status.st_size > limit:
            setting = "" if is_fixed else " (limits.note_bytes)"
            raise StorageError(f"{path}: is {status.st_size:,} bytes, over the limit of {limit:,}{setting}")
        file = TextFile.decode(path.read_bytes(), str(path))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise storage_error(error, path) from error
    if "\0" in file.raw:
        raise StorageError(f"{path}: holds binary data, not text")
    return file


def read_or_skip(path: Path, limit: int, notices: Notices, is_fixed: bool = False) -> TextFile | None:
    """Returns the file, or None. An unreadable one adds a notice, so that the work on the others goes on."""
    try:
        return read(path, limit, is_fixed)
    except StorageError as error:
        notices.add(f"skipped {error}")
        return None
