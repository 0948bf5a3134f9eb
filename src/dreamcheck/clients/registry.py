"""The clients whose sessions count beside Claude Code's. Its store is the one that they all feed."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from dreamcheck.clients import codex, gemini
from dreamcheck.clients.base import Event, LoadedFile, SessionFolder

Parser = Callable[[bytes], list[Event]]


class Client(NamedTuple):
    home: Callable[[], Path]
    transcripts: Callable[[SessionFolder], list[Path]]
    parser: Callable[[Path], Parser]
    loaded: Callable[[SessionFolder, Callable[[Path], str | None]], Iterator[LoadedFile]]


OTHERS = {
    "codex": Client(codex.home, codex.transcripts, codex.parser, codex.loaded),
    "gemini": Client(gemini.home, gemini.transcripts, gemini.parser, gemini.loaded),
}
