"""What a kind of claim is tested against, and what the test can say."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from dreamcheck.errors import Notices
from dreamcheck.verify.mentions import Mention
from dreamcheck.verify.past import Break, Past
from dreamcheck.verify.worktree import WorkTree


class World(NamedTuple):
    tree: WorkTree
    past: Past | None
    notices: Notices


@dataclass(frozen=True)
class Outcome:
    """`absent` is a thing that is not there with no proof that it ever was. It is never a finding."""

    mention: Mention
    kind: str
    state: Literal["holds", "false", "absent"]
    text: str
    message: str = ""
    found_in: tuple[str, ...] = ()  # The files that make it hold.
    cause: Break | None = None
    branch_only: bool = False
    replacement: str | None = None
    rewrite: str | None = None
