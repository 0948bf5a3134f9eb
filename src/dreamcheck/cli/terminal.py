"""Text and progress bars on a terminal. Printed text is never read as markup, and loses its control characters.

`rich` is slow to import, so it loads only when something is printed.
"""

import codecs
import io
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dreamcheck import progress
from dreamcheck.text import one_line, without_controls

Part = str | tuple[str, str]  # Text, or text with a style.
STATE_STYLES = {"false": "red", "suspect": "yellow", "checked": "green"}
_LABEL_WIDTH = 10
_PROGRESS_DELAY_S = 0.7
_ASCII = dict(zip("≈✓✗⚠✦━█░·→↑↓│…—•", "~ ok x ! * = # . - -> ^ v | ... - *".split(), strict=True))


def _replace_with_ascii(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(_ASCII.get(character, "?") for character in error.object[error.start : error.end]), error.end


def prepare_output() -> None:
    """Makes pipes and files get UTF-8, unless PYTHONIOENCODING says otherwise. Windows would use its old code page.

    A symbol that a stream's encoding lacks is written in ASCII, such as "->" for "→".
    """
    codecs.register_error("dreamcheck", _replace_with_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty() and not os.environ.get("PYTHONIOENCODING"):
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="dreamcheck")


def minute(time: str | None) -> str:
    """Formats a stored time to the minute, as a table column."""
    return (time or "")[:16].replace("T", " ").ljust(16)


def fitted(text: str, width: int) -> str:
    """Returns a text on one line, cut to so many columns of the terminal."""
    from rich.text import Text

    line = Text(one_line(text))
    line.truncate(width, overflow="ellipsis")
    return line.plain if width > 1 else ""


def gauge(used: int, budget: int) -> list[Part]:
    """Returns a bar that shows how much of a token budget is used."""
    share = used / budget if budget > 0 else 0
    filled = max(0, min(10, round(share * 10)))
    style = "yellow" if share > 0.8 else "green"
    bar = [("█" * filled, "red" if share > 1 else style), ("░" * (10 - filled), "dim")]
    warning = (" ⚠ over budget" if share > 1 else "", "red")
    return [f"≈{used:,}/{budget:,}".ljust(15), "[", *bar, f"] {share:.0%}", warning]


class Screen:
    """Standard output or standard error, written a line at a time."""

    def __init__(self, errors: bool = False) -> None:
        from rich.console import Console

        self._console = Console(stderr=errors, highlight=False, markup=False, emoji=False)

    @property
    def width(self) -> int:
        return self._console.width

    def line(self, *parts: Part, indent: int = 0, hang: int = 0, wrap: bool = True) -> None:
        """Prints a line. In a terminal a long one wraps, and continues `hang` columns further in."""
        from rich.text import Text

        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        text = Text.assemble(*((without_controls(words), style) for words, style in styled))
        lines = [text]
        width = self.width - indent - hang
        if wrap and self._console.is_terminal and width > 20 and len(text) + indent > self.width:
            has_spaces = " " in text.plain[hang:]
            first, *rest = text[hang:].wrap(self._console, width, overflow="fold" if has_spaces else "ignore")
            lines = [text[:hang] + first, *(Text(" " * hang) + line for line in rest)]
        for line in lines:
            line.rstrip()
            self._console.print(Text(" " * indent) + line if line else "", soft_wrap=True)

    def row(self, label: str, *parts: Part) -> None:
        self.line((label.ljust(_LABEL_WIDTH), "bold"), *parts, indent=2, hang=_LABEL_WIDTH)

    def quote(self, lines: Iterable[str], indent: int = 2) -> None:
        for line in lines:
            self.line(("│ ", "dim"), line, indent=indent, hang=2)

    def heading(self, title: str, aside: str = "") -> None:
        self.line()
        self.line((title, "bold"), (f"   · {aside}" if aside else "", "dim"), indent=2)

    def undo_hint(self, change: str | None) -> None:
        if change:
            self.line((f"undo: dreamcheck undo {change}", "dim"))

    def notices(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self.line(("note: ", "yellow"), one_line(notice), hang=6)


class Activity:
    """A progress bar on standard error. It appears only in a terminal, and only if the work takes a while."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._step = progress.Progress(label, 0, 0)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        if sys.stderr.isatty():
            self._thread.start()

    def update(self, step: progress.Progress) -> None:
        self._step = step

    def stop(self) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        if self._done.wait(_PROGRESS_DELAY_S):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            counted, uncounted = bar.add_task("", visible=False), bar.add_task(self._label, total=None)
            while not self._done.wait(0.1):
                label, done, total = self._step
                bar.update(counted, description=label, completed=done, total=total or None, visible=done < total)
                bar.update(uncounted, visible=done >= total)


@contextmanager
def working(label: str) -> Iterator[Activity]:
    """Shows the progress of the work in the block."""
    activity = Activity(label)
    token = progress.listener.set(activity.update)
    try:
        yield activity
    finally:
        progress.listener.reset(token)
        activity.stop()
