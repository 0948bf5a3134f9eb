"""Shows one decision at a time in the terminal, and reads the user's answer."""

import os
import re
from pathlib import Path

import click

from dreamcheck.api.review import Decision
from dreamcheck.api.sitting import QuestionView, ReviewChoice
from dreamcheck.changes.proposal import PRUNE
from dreamcheck.changes.word_diff import ChangedLine
from dreamcheck.cli import options
from dreamcheck.cli.proposals import price, show_decisions, show_grounds
from dreamcheck.cli.terminal import Activity, Part, Screen
from dreamcheck.text import clipped, count, one_line

_SHOWN_OF_MANY, _SHOWN_OF_ONE = 6, 14  # Changed lines.
_SHOWN_REASONS = 2
_MARKS = {"same": ("", "", ""), "old": ("[-", "-]", "red"), "new": ("{+", "+}", "green")}
# These editors take no `+LINE` before the file.
_NO_LINE_ARGUMENT = re.compile(r"(?:code|codium|cursor|subl|zed|notepad|mate|idea|open)\b", re.I)
# Each answer, by its word, whose first letter is its key: what it does, and how `?` explains it.
_ANSWERS = {
    "accept": (ReviewChoice("accept"), "make this change; `dreamcheck undo` takes it back"),
    "edit": (ReviewChoice("open"), "write your own words, in your editor"),
    "reject": (ReviewChoice("reject"), "make no change, and do not propose it again"),
    "keep them all": (ReviewChoice("reject"), "archive nothing, and do not ask again until there are more facts"),
    "skip": (ReviewChoice("skip"), "leave it for next time"),
    "individually": (ReviewChoice("split"), "decide on each of these alone"),
    "view all": (None, "show the whole change"),
    "ok as it is": (ReviewChoice("acknowledge"), "stop reporting it until the note is edited"),
    "defer": (ReviewChoice("defer"), "hide it for a while, by default a week"),
    "prune": (ReviewChoice("prune"), "archive the whole fact"),
    "type": (None, "give the fact another type"),
    "quit": (ReviewChoice("quit"), "stop here; what you have accepted stays"),
}
_ONLY_IN_HELP = ("ok as it is", "defer", "prune", "type")
_SYNONYMS = {"y": "a", "yes": "a", "n": "s", "no": "s"}


def _show_changes(screen: Screen, changes: list[ChangedLine], limit: int | None) -> None:
    """Prints changed lines under their files. With a limit, each added or removed passage is cut to one row."""
    file, room = "", max(40, screen.width - 12)
    for change in changes[:limit]:
        if change.file != file:
            file = change.file
            screen.line((file, "dim"), indent=2, wrap=False)
        parts: list[Part] = []
        for kind, text in change.pieces:
            opening, closing, style = _MARKS[kind]
            is_cut = limit and kind != "same"
            parts.append((f"{opening}{clipped(text, room) if is_cut else text}{closing}", style))
        screen.line((f"{change.line or '':>4} ", "dim"), *parts, indent=2, hang=5)
    if limit and len(changes) > limit:
        files = len({change.file for change in changes[limit:]})
        screen.line((f"… {count(len(changes) - limit, 'more line')} in {count(files, 'file')}", "dim"), indent=2)


def show_question(screen: Screen, question: QuestionView, position: str, limit: int | None) -> None:
    only = question.only
    title = f"{only.kind.replace('_', ' ')}: {only.name}" if only else question.title
    aside = [
        ("  safe" if question.safe else "", "green"),
        (f"  {price(question.tokens)}" if question.tokens else "", "dim"),
    ]
    screen.line((position, "dim"), (title, "bold"), *aside, hang=len(position))
    if only:
        show_grounds(screen, only, limit)
    reasons = [] if only else question.reasons[: _SHOWN_REASONS if limit and question.changes else limit]
    for reason in reasons:
        screen.line(one_line(reason, 2 * screen.width - 12) if limit else reason, indent=2, hang=2)
    _show_changes(screen, question.changes, limit)
    if only and not question.changes and only.text is not None and not only.sources:
        screen.quote(only.text.split("\n")[:limit])


def _offered(question: QuestionView) -> list[str]:
    only = question.only
    applies = {
        "accept": bool(question.changes or (only and only.obstacle)) and not (only and only.needs_wording),
        "edit": bool(only and (only.text is not None or only.findings)),
        "reject": not (only and only.kind == PRUNE),
        "keep them all": bool(only and only.kind == PRUNE),
        "individually": only is None,
        "view all": bool(question.changes) or len(question.reasons) > _SHOWN_REASONS,
        "ok as it is": only is None or bool(only.findings),
        **dict.fromkeys(("prune", "type"), bool(only and only.is_about_a_fact)),
    }
    return [word for word in _ANSWERS if applies.get(word, True)]


class TerminalReviewer:
    """Asks in the terminal. With `in_place`, editing opens the note at its line, and otherwise just the words."""

    def __init__(self, activity: Activity | None = None, in_place: bool = False) -> None:
        self._activity, self._in_place = activity, in_place
        self._screen = Screen()
        self._last_shown: QuestionView | None = None

    def ask(self, question: QuestionView, number: int, total: int) -> ReviewChoice:
        if self._activity:
            self._activity.stop()
        if question != self._last_shown:
            self._screen.line()
            limit = _SHOWN_OF_ONE if question.only else _SHOWN_OF_MANY
            show_question(self._screen, question, f"[{number}/{total}] ", limit)
            self._last_shown = question
        words = _offered(question)
        keys = ", ".join(f"[{word[0]}]{word[1:]}" for word in words if word not in _ONLY_IN_HELP)
        while True:
            typed = click.prompt(f"{keys}, [?]", default="skip", show_default=False).strip().lower()
            word = next((word for word in words if typed and word.startswith(_SYNONYMS.get(typed, typed))), None)
            if word is None:
                self._explain(words)
            elif choice := self._choice(word, question):
                return choice

    def _explain(self, words: list[str]) -> None:
        for word in words:
            self._screen.line((f"{word[0]}  {word:<14}", "bold"), _ANSWERS[word][1], indent=2, hang=17)

    def _choice(self, word: str, question: QuestionView) -> ReviewChoice | None:
        only = question.only
        opens_note = self._in_place and only and only.findings and not only.sources
        if word == "view all":
            show_question(self._screen, question, "", None)
        elif word == "type":
            return ReviewChoice("reclassify", click.prompt("New type", type=options.TYPES))
        elif word == "edit" and only and only.text is not None and not opens_note:
            text = self.edit(only.text, 0)
            return None if text is None else ReviewChoice("accept", text)
        return _ANSWERS[word][0]

    def edit(self, text: str, line: int) -> str | None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
        if line and not _NO_LINE_ARGUMENT.match(Path(editor.split()[0].strip('"')).name):
            editor += f" +{line}"
        try:
            edited = click.edit(f"{text}\n", editor, extension=".md")
        except click.ClickException as error:
            self._screen.line((f"{error.format_message()}; set EDITOR to an editor that works.", "red"))
            return None
        if edited is None:
            self._screen.line("Nothing was saved, so nothing changed.")
        return edited and edited.removesuffix("\n")

    def tell(self, decided: list[Decision]) -> None:
        show_decisions(self._screen, decided, limit=1)
