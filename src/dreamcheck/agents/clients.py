"""The clients whose sessions count beside Claude Code's. Its store is the one that they all feed."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from dreamcheck.agents import codex, gemini
from dreamcheck.agents.events import Event, Loaded
from dreamcheck.agents.place import Place

Parser = Callable[[bytes], list[Event]]


class Client(NamedTuple):
    home: Callable[[], Path]
    transcripts: Callable[[Place], list[Path]]
    parser: Callable[[Path], Parser]
    loaded: Callable[[Place, Callable[[Path], str | None]], Iterator[Loaded]]


OTHERS = {
    "codex": Client(codex.home, codex.transcripts, codex.parser, codex.loaded),
    "gemini": Client(gemini.home, gemini.transcripts, gemini.parser, gemini.loaded),
}
