"""Showing that long work goes on. It appears on standard error, in a terminal, and only after a moment."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE = 0.7  # Seconds.


class Activity:
    def __init__(self, label: str) -> None:
        self._label = label
        self._read = (0, 0)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        if sys.stderr.isatty():
            self._thread.start()

    def reading(self, done: int, total: int) -> None:
        """Reports bytes of transcripts."""
        self._read = (done, total)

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
            reading, working = bar.add_task("Reading transcripts", visible=False), bar.add_task(self._label, total=None)
            while not self._done.wait(0.1):
                done, total = self._read
                bar.update(reading, completed=done, total=total or None, visible=done < total)
                bar.update(working, visible=done >= total)


@contextmanager
def working(label: str) -> Iterator[Activity]:
    activity = Activity(label)
    try:
        yield activity
    finally:
        activity.stop()
