"""Lines on a terminal. Whatever is printed stays text: no markup, no control characters."""

import re
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.text import Text

Part = str | tuple[str, str]  # Text, or text with a style.

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LABEL_WIDTH = 10


def plain(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 10_000) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def first_few(names: list[str], most: int) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def minute(time: str | None) -> str:
    """A stored time as a column of a table."""
    return (time or "")[:16].replace("T", " ").ljust(16)


def short_path(path: str | Path, base: Path | None = None) -> str:
    path = Path(path)
    if base and path.is_relative_to(base):
        return str(path.relative_to(base))
    return (
        f"~/{path.relative_to(Path.home())}"
        if path.is_relative_to(Path.home()) and len(Path.home().parts) > 1
        else str(path)
    )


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
