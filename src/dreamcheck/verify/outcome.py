"""What the test of one claim can say."""

from dataclasses import dataclass
from typing import Literal

from dreamcheck.verify.mentions import Mention
from dreamcheck.verify.past import Break


@dataclass(frozen=True)
class Outcome:
    """`absent` is a thing that is not there, with no proof that it ever was. It is never a finding."""

    mention: Mention
    kind: str
    state: Literal["holds", "false", "absent"]
    message: str = ""
    found_in: tuple[str, ...] = ()  # The files that make it hold.
    cause: Break | None = None
    branch_only: bool = False
    replacement: str | None = None
    rewrite: str | None = None

    @property
    def text(self) -> str:
        return self.mention.text
