"""Chooses the tasks that an agent is shown next, so that each packet fits its client and a whole dream its context."""

import json
from collections.abc import Container
from typing import Any, TypeVar

import msgspec

from dreamcheck.changes import queue
from dreamcheck.changes.proposal import OPEN
from dreamcheck.dream import runner
from dreamcheck.dream.cycle import Cycle, make_sweep_due
from dreamcheck.dream.runner import OpenTask
from dreamcheck.dream.tasks import KINDS, pages
from dreamcheck.text import clipped
from dreamcheck.workspace import Workspace

Value = TypeVar("Value")

PACKET_CHARS = 24_000  # Claude Code gives a model only the start of an output that is longer than 30,000.
LEARNING = ("curate", "verify")

_DREAM_CHARS = 128_000  # For all packets. The last task's facts, the accepting and the dashboard take up to 22,000.
_PLAN_ENTRY_CHARS, _VERIFY_TASK_CHARS = 500, 900  # What is set aside for each, the task with its verdict.
_CURATE_FACTOR = 3  # The facts that a `curate` task yields may take twice its own room.
_SHORTEST_CUT = 40


def size(value: object) -> int:
    """Returns how many characters a value takes as compact JSON."""
    return len(json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":")))


def _cut(value: Any, chars: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, chars) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cut(item, chars) for item in value[: chars // 4]]
    return clipped(value, chars) if isinstance(value, str) else value


def shortened(workspace: Workspace, what: str, value: Value, kind: type[Value], room: int) -> Value:
    """Returns a value that fits the room. If it has to, it cuts the longest texts and lists, and says so."""
    fitted, chars = value, room
    while size(fitted) > room and chars > _SHORTEST_CUT:
        chars = chars * 3 // 4
        fitted = msgspec.convert(_cut(msgspec.to_builtins(value), chars), kind)
    if fitted is not value:
        workspace.notices.add(f"{what} did not fit, and had to be shortened")
    return fitted


def _room_in_dream(workspace: Workspace, cycle: Cycle) -> int:
    asked = {task.input["proposal"] for task in cycle.tasks if task.kind == "verify" and task.id in cycle.shown}
    own = [p for p in queue.with_status(workspace.db, *OPEN) if p.id in cycle.proposals]
    unverified = sum(bool(p.candidate and not p.candidate.checked_by and p.id not in asked) for p in own)
    set_aside = len(own) * _PLAN_ENTRY_CHARS + unverified * _VERIFY_TASK_CHARS
    return _DREAM_CHARS - cycle.printed - set_aside


def next_tasks(workspace: Workspace, cycle: Cycle, room: int, known: Container[str]) -> list[OpenTask]:
    """Returns the open tasks that fit a packet's room, in the order of `KINDS`. A kind is planned when its turn comes.

    The `known` tasks, and the instructions of the `known` kinds, are left out. Once the dream has no room left, only
    the `verify` tasks of the facts that it has proposed are added.
    """
    page: list[OpenTask] = []
    left = _room_in_dream(workspace, cycle)
    for kind in KINDS:
        if page and cycle.is_terse and kind != page[0].kind and page[0].kind in LEARNING:
            break  # What these answers bring goes first.
        for task in runner.open_tasks(workspace, cycle, [kind]):
            if task.id in known:
                continue
            is_new = task.id not in cycle.shown
            cost = size(task) if is_new and kind != "verify" else 0
            if cost and cost > left:
                if kind == "pair":
                    make_sweep_due(workspace.db)
                break
            if kind not in known and all(other.kind != kind for other in page):
                room -= size(runner.describe_kinds([task]))
            if page and size(task) >= room:
                return page
            page.append(shortened(workspace, task.id, task, OpenTask, room))
            room, left = room - size(page[-1]) - 1, left - cost * (_CURATE_FACTOR if kind == "curate" else 1)
            if kind == pages.KIND:
                break  # What a model leaves out of one page comes back before the next.
    return page
