"""The kinds of claim. Each tests the mentions that are its kind, and ignores the rest."""

from collections.abc import Callable, Iterator

from dreamcheck.verify.claims import commands, commits, dependencies, modules, paths, symbols, values, versions
from dreamcheck.verify.mentions import Scan
from dreamcheck.verify.outcome import Outcome
from dreamcheck.verify.world import World

# Where two kinds read the same words, the first to find them true or false is heard.
KINDS: tuple[Callable[[Scan, World], Iterator[Outcome]], ...] = (
    symbols.members,
    symbols.test,
    paths.test,
    modules.test,
    commands.test,
    values.test,
    versions.test,
    dependencies.test,
    commits.test,
)
