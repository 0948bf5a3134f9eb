"""The kinds of claim. Each module tests the mentions that are its kind, and ignores the rest."""

from collections.abc import Callable, Iterator

from dreamcheck.verify.claims import commands, paths, symbols
from dreamcheck.verify.mentions import Mention
from dreamcheck.verify.outcome import Outcome, World

KINDS: tuple[Callable[[list[Mention], World], Iterator[Outcome]], ...] = (
    paths.test,
    symbols.test,
    commands.test,
)
