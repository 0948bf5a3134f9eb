"""A text file that can be edited by line and written back with every other byte as it was."""

import codecs
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dreamcheck.errors import StorageError, storage_error
from dreamcheck.text import digest

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_LINE_END = re.compile(r"(\r\n|\n|\r)")

# A byte that is not UTF-8 is held as a lone surrogate, and shown as what it means on Windows.
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", errors="replace") for byte in range(128, 256)}
_STRAY = re.compile("[\udc80-\udcff]+")


def readable(text: str) -> str:
    return text if text.isascii() else _STRAY.sub(lambda stray: stray[0].translate(_STRAY_BYTES), text)


def _errors(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"


@dataclass(frozen=True)
class TextFile:
    raw: str = ""
    encoding: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def decode(cls, data: bytes) -> "TextFile":
        mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
        if not mark and len(data) > 3 and data[:4].count(0) == 2:
            encoding = "utf-16-le" if data[0] else "utf-16-be"
        try:
            return cls(data[len(mark) :].decode(encoding, _errors(encoding)), encoding, mark)
        except UnicodeDecodeError:
            return cls(data.decode("utf-8", "surrogateescape"))

    def encode(self) -> bytes:
        return self.mark + self.raw.encode(self.encoding, _errors(self.encoding))

    @cached_property
    def _parts(self) -> list[str]:
        """Lines and their ends by turns. The last end is empty where the final newline is missing."""
        parts = _LINE_END.split(self.raw)
        return [*parts, ""] if parts[-1] else parts[:-1]

    @cached_property
    def lines(self) -> list[str]:
        return self._parts[::2]

    @cached_property
    def text(self) -> str:
        """For reading: plain newlines and no stray bytes."""
        return readable(_LINE_END.sub("\n", self.raw))

    @property
    def digest(self) -> str:
        return digest(self.raw)

    def splice(self, start: int, end: int, new: Sequence[str]) -> "TextFile":
        """With `new` in place of lines start to end, counted from 0, in the file's own line ends."""
        ends = self._parts[1::2]
        newline = ends[0] if ends and ends[0] else "\n"
        lines = [*self.lines[:start], *new, *self.lines[end:]]
        kept = ends[start:end][: len(new)]
        new_ends = [e or newline for e in (*ends[:start], *kept, *[""] * (len(new) - len(kept)), *ends[end:])]
        if lines and ends and not ends[-1]:
            new_ends[-1] = ""
        return replace(self, raw="".join(line + e for line, e in zip(lines, new_ends, strict=True)))


def read(path: Path, limit: int) -> TextFile | None:
    """The file, or None if there is none."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise StorageError(f"{path}: is not a regular file")
        if status.st_size > limit:
            raise StorageError(f"{path}: is {status.st_size:,} bytes, over the limit of {limit:,} (limits.note_bytes)")
        file = TextFile.decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise storage_error(error, path) from error
    if "\0" in file.raw:
        raise StorageError(f"{path}: holds binary data, not text")
    return file
