"""Reviewing in a terminal."""

import click

from dreamcheck.actions.review import Choice, Decided, Shown
from dreamcheck.changes.proposal import PRUNE
from dreamcheck.cli import options
from dreamcheck.render import proposals
from dreamcheck.render.progress import Activity
from dreamcheck.render.screen import Screen

_CHOICES = {
    "a": Choice("accept"),
    "r": Choice("reject"),
    "k": Choice("reject"),
    "p": Choice("prune"),
    "o": Choice("acknowledge"),
    "d": Choice("defer"),
    "s": Choice("skip"),
    "q": Choice("quit"),
}


class TerminalReviewer:
    def __init__(self, activity: Activity | None = None) -> None:
        self._activity = activity
        self._screen = Screen()
        self._shown: Shown | None = None

    def ask(self, proposal: Shown, number: int, total: int) -> Choice:
        if self._activity:
            self._activity.stop()
        if proposal != self._shown:
            self._screen.line()
            proposals.in_full(self._screen, proposal, f"[{number}/{total}] ", whole=False)
            self._screen.line()
            self._shown = proposal
        words = [
            *(["accept"] if (proposal.diff or proposal.obstacle) and not proposal.needs_wording else []),
            *(["edit"] if proposal.text is not None else []),
            "keep them all" if proposal.kind == PRUNE else "reject",
            *(["prune", "type"] if proposal.is_about_a_fact else []),
            *(["ok as it is"] if proposal.findings else []),
            *("defer", "skip", "quit"),
        ]
        question = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
        while True:
            answer = click.prompt(question, default="skip").strip().lower()
            key = next((word[0] for word in words if answer and word.startswith(answer)), None)
            if key in _CHOICES:
                return _CHOICES[key]
            if key == "t":
                return Choice("reclassify", click.prompt("Its type", type=options.TYPES))
            if key == "e" and (text := self._edited(proposal.text or "")) is not None:
                return Choice("accept", text)

    def _edited(self, text: str) -> str | None:
        try:
            edited = click.edit(f"{text}\n", extension=".md")
        except click.ClickException as error:
            self._screen.line((f"{error.format_message()}; set EDITOR to an editor that works.", "red"))
            return None
        if edited is None:
            self._screen.line("Nothing was saved, so nothing changed.")
        return edited and edited.rstrip("\n")

    def tell(self, decided: Decided) -> None:
        proposals.decided(self._screen, decided)
