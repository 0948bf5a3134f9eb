"""What a rule is, and the plain data that it returns."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.repo.history import Breakage
from dreamcheck.repo.view import RepoView
from dreamcheck.verify.extract import Extracted, Mention


class Kind(NamedTuple):
    """A kind of finding. Its name appears in JSON, baselines and ignore comments, so it never changes."""

    name: str
    title: str
    verdict: Literal["stale", "changed"] | None = None  # What such a finding makes of its fact.
    # Its false result overrides another rule's "holds": the symbol `PORT` exists, but its value is not 80.
    is_specific: bool = False
    is_sensitive: bool = False  # An ignore comment that may hold a mistyped kind never silences it.


class ClaimResult(NamedTuple):
    """The verdict on one claim.

    Only `false` is a finding. `absent` is not there, with no proof that it ever was, and `doubtful` looks wrong but is
    not proved so. Both make the statement a suspect, with the message as the reason.
    """

    mention: Mention
    kind: str
    state: Literal["holds", "false", "absent", "doubtful"]
    message: str = ""
    breakage: Breakage = Breakage()
    replacement: str | None = None  # What took the thing's place. A path is given from the root.
    rewrite: str | None = None  # The mention's text with the replacement in it. Setting it gives a fix.
    found_in: tuple[str, ...] = ()  # The files that make it hold.

    @property
    def text(self) -> str:
        return self.mention.text

    @property
    def is_decided(self) -> bool:
        return self.state in ("holds", "false")

    def proved_if(self, is_proved: object) -> "ClaimResult":
        """Returns the result as it is, or as doubtful if it is false without proof."""
        return self._replace(state="doubtful") if self.state == "false" and not is_proved else self


class Problem(NamedTuple):
    """Something wrong at one place in a note. The engine turns it into a `Finding`."""

    kind: str
    file: Path
    line: int
    text: str
    message: str
    breakage: Breakage = Breakage()
    replacement: str | None = None
    rewrite: str | None = None
    is_one_per_file: bool = False  # If so, the finding keeps its id when `text` changes.


class Rule(NamedTuple):
    """The kinds that one module reports, and its checks. A rule sets only the checks that it needs."""

    kinds: tuple[Kind, ...]
    # Picks its claims from the mentions and passages, looks them up in the repo, and decides on each.
    check_claims: Callable[[Extracted, RepoView], Iterable[ClaimResult]] = lambda *_: ()
    # Tells whether a whole sentence, without its full stop, fits one of the rule's templates and is proved true.
    confirms: Callable[[str, RepoView], bool] = lambda *_: False
    check_note: Callable[[Note, RepoView], Iterable[Problem]] = lambda *_: ()
    check_fact: Callable[[Fact, RepoView], Iterable[Problem]] = lambda *_: ()  # It gets each note of a store.
    check_store: Callable[[Store, RepoView], Iterable[Problem]] = lambda *_: ()
    check_online: Callable[[list[Note], RepoView], Iterable[Problem]] = lambda *_: ()  # It runs only for `--urls`.
