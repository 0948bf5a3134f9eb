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


def leave_retired_task(box, kind, **task_input):
    """Adds a `recheck` or `reason` task to the open dream, as release 0.1 would have left it, and returns it."""
    [(rowid, data)] = box.sql("SELECT rowid, data FROM open_cycles")
    cycle = json.loads(data)
    task = {"id": f"{kind}-{1 + sum(t['kind'] == kind for t in cycle['tasks'])}", "kind": kind, "input": task_input}
    box.sql(
        "UPDATE open_cycles SET data = ? WHERE rowid = ?", json.dumps(cycle | {"tasks": [*cycle["tasks"], task]}), rowid
    )
    return task


def statement_ids(task):
    """Returns the id of each statement on a page, by its text."""
    return {shown["text"]: shown["id"] for note in task["input"]["notes"] for shown in note["statements"]}


def submit(box, task, answer, **extra):
    """Answers one task, and returns the output of `dream submit`."""
    path = write(box.data / "answers.json", json.dumps({"answers": [{"task": task, "answer": answer}]} | extra))
    done = box.run("dream", "submit", path)
    assert done.status == any(verdict["verdict"] == "refused" for verdict in done.json["verdicts"])
    return done.json


def some_answer(chance, task):
    """Answers a task as a careless model might. dreamcheck may refuse the answer."""
    given = task["input"]
    if task["kind"] == "statements":
        ruling = {"reason": "it is not so", "proof": [{"path": "src/main.py", "quote": "PORT = 8080"}]}
        verdicts = [{"verdict": "false", "correction": text} for text in ("", "It is otherwise.")]
        verdicts += [{"verdict": verdict} for verdict in ("holds", "history", "unsure")]
        return {"statements": [ruling | {"ids": [id]} | chance.choice(verdicts) for id in statement_ids(task).values()]}
    if task["kind"] == "reword":
        lines = given["lines"]
        return {"edits": [{"line": at["line"], "text": at["text"].partition(")")[0] + ") - Billing"} for at in lines]}
    if task["kind"] == "curate":
        cited = [{"kind": "file", "path": "src/main.py", "quote": "PORT = 8080"}]
        fact = {"text": "The server listens on one port.", "type": "project", "evidence": cited}
        return {"facts": [fact | {"before_command": ["make serve"]}]}
    if task["kind"] == "pair":
        return {"pairs": [{"pair": pair["pair"], "verdict": "redundant", "keep": "a"} for pair in given["pairs"]]}
    return {"cluster": {"action": "merge", "text": "Retries stop."}, "verify": {"supported": True}}.get(
        task["kind"], {}
    )
