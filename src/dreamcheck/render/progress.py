"""Showing that long work goes on. It appears on standard error, in a terminal, and only after a moment."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dreamcheck import progress

_PATIENCE = 0.7  # Seconds.


class Activity:
    def __init__(self, label: str) -> None:
        self._label = label
        self._step = progress.Step(label, 0, 0)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        if sys.stderr.isatty():
            self._thread.start()

    def reached(self, step: progress.Step) -> None:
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
