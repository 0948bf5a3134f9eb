"""The kinds of claim. Each tests the mentions that are its kind, and ignores the rest."""

from collections.abc import Callable, Iterator

from dreamcheck.repo.view import RepoView
from dreamcheck.verify.extract import Extracted
from dreamcheck.verify.findings import ClaimResult
from dreamcheck.verify.rules import command, commit, dependency, path, symbol, value

# Where two kinds read the same words, the first to find them true or false is heard.
KINDS: tuple[Callable[[Extracted, RepoView], Iterator[ClaimResult]], ...] = (
    symbol.members,
    symbol.test,
    path.test,
    path.test_modules,
    command.test,
    value.test,
    dependency.test_versions,
    dependency.test,
    commit.test,
)
