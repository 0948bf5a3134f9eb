"""Helpers for tests of a dream."""

import json

from support.sandbox import write


def actions(record):
    return [(entry["action"], entry["name"]) for entry in record["entries"]]


def make_heavy(box):
    """Makes enough commits for the next dream to be HEAVY."""
    for number in range(8):
        box.commit(f"Work {number}")


def begin(box, *args):
    return box.run("dream", "begin", *args).json


def submit(box, task, answer, **extra):
    """Answers one task, and returns the output of `dream submit`."""
    path = write(box.data / "answers.json", json.dumps({"answers": [{"task": task, "answer": answer}]} | extra))
    done = box.run("dream", "submit", path)
    assert done.status == any(verdict["verdict"] == "refused" for verdict in done.json["verdicts"])
    return done.json
