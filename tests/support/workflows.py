"""Records shell commands in a sandbox's transcripts, and reads what `distill` and `dream` make of them."""

import uuid

from dreamcheck import clock

MIDNIGHT = 20_700 * clock.DAY
CHAIN = "ruff check . && pytest -q"
NAME = "shop-ruff-check-pytest"


def record_runs(box, command, days=(0, 1, 2), hour=12, error=None, session="s1"):
    for day in days:
        id, when = f"toolu_{uuid.uuid4().hex}", {"timestamp": clock.iso(MIDNIGHT + day * clock.DAY + hour * 3600)}
        use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": id, "content": error or "ok", "is_error": bool(error)}
        box.row("assistant", [use], session, **when)
        box.row("user", [result], session, **when)


def recurring(box, *args):
    return [(row["template"], row["count"], row["days"]) for row in box.json("distill", *args)["recurring"]]


def dream_verdict(box):
    return box.json("dream")["distill"]["verdict"]


def skill_path(box, name=NAME):
    return box.config / "skills" / name / "SKILL.md"
