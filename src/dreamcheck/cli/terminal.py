"""Lines on a terminal. Whatever is printed stays text: no markup, no control characters.

Showing that long work goes on. It appears on standard error, in a terminal, and only after a moment.
"""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from dreamcheck import progress
from dreamcheck.text import one_line, plain

Part = str | tuple[str, str]  # Text, or text with a style.
_LABEL_WIDTH = 10


def minute(time: str | None) -> str:
    """A stored time as a column of a table."""
    return (time or "")[:16].replace("T", " ").ljust(16)


def gauge(used: int, budget: int) -> list[Part]:
    share = used / budget if budget > 0 else 0
    filled = max(0, min(10, round(share * 10)))
    style = "red" if share > 1 else "yellow" if share > 0.8 else "green"
    over = [(" ⚠ over budget", "red")] if share > 1 else []
    return [
        f"≈{used}/{budget}".ljust(12),
        "[",
        ("█" * filled, style),
        ("░" * (10 - filled), "dim"),
        f"] {share:.0%}",
        *over,
    ]


class Screen:
    def __init__(self, errors: bool = False) -> None:
        self._console = Console(stderr=errors, highlight=False, markup=False, emoji=False)

    @property
    def width(self) -> int:
        return self._console.width

    def line(self, *parts: Part, indent: int = 0, hang: int = 0, wrap: bool = True) -> None:
        """A terminal gets long lines wrapped, `hang` further in. A pipe gets them whole."""
        text = Text.assemble(*(plain(part) if isinstance(part, str) else (plain(part[0]), part[1]) for part in parts))
        room = self.width - indent - hang
        if wrap and self._console.is_terminal and room > 20 and len(text) + indent > self.width:
            first, *rest = text[hang:].wrap(
                self._console, room, overflow="ignore" if " " not in text.plain[hang:] else "fold"
            )
            lines = [text[:hang] + first, *(Text(" " * hang) + line for line in rest)]
        else:
            lines = [text]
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

    def notices(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self.line(("note: ", "yellow"), one_line(notice), hang=6)


_PATIENCE = 0.7  # Seconds.


class Activity:
    def __init__(self, label: str) -> None:
        self._label = label
        self._step = progress.Progress(label, 0, 0)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        if sys.stderr.isatty():
            self._thread.start()

    def reached(self, step: progress.Progress) -> None:
        self._step = step

    def stop(self) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        if self._done.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            counted, working = bar.add_task("", visible=False), bar.add_task(self._label, total=None)
            while not self._done.wait(0.1):
                label, done, total = self._step
                bar.update(counted, description=label, completed=done, total=total or None, visible=done < total)
                bar.update(working, visible=done >= total)


@contextmanager
def working(label: str) -> Iterator[Activity]:
    activity = Activity(label)
    earlier = progress.listener.set(activity.reached)
    try:
        yield activity
    finally:
        progress.listener.reset(earlier)
        activity.stop()
