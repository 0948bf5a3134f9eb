"""The tools whose data can be imported."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dreamcheck.importers import consolidate_memory, firstbrain, mirror, onlooker
from dreamcheck.importers.haul import Haul, Request


class System(NamedTuple):
    title: str
    locate: Callable[[Request, Path | None], list[Path]]  # Its data at a path, or else at its usual places.
    read: Callable[[Request, Path, Haul], None]


SYSTEMS = {
    "consolidate-memory": System("consolidate-memory", consolidate_memory.locate, consolidate_memory.read),
    "onlooker": System("Onlooker", onlooker.locate, onlooker.read),
    "mirror": System("Mirror Mind", mirror.locate, mirror.read),
    "firstbrain": System("Firstbrain", firstbrain.locate, firstbrain.read),
}
