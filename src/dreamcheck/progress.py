"""Progress reports from long work, for a caller that wants to show them."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple


class Progress(NamedTuple):
    label: str
    done: int
    total: int


listener: ContextVar[Callable[[Progress], None] | None] = ContextVar("listener", default=None)


def report(label: str, done: int, total: int) -> None:
    if listen := listener.get():
        listen(Progress(label, done, total))
