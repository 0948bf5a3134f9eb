"""Long work says how far it is. Whoever started it may be listening."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple


class Step(NamedTuple):
    label: str
    done: int
    total: int


listener: ContextVar[Callable[[Step], None] | None] = ContextVar("listener", default=None)


def report(label: str, done: int, total: int) -> None:
    if listen := listener.get():
        listen(Step(label, done, total))
