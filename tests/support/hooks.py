"""Sends hook events to a real `dreamcheck hook` process, as a client does."""

import json
import time


def settle(box):
    """Waits until the background worker has done every job."""
    deadline = time.monotonic() + 60
    while list((box.data / "cache").glob("*.job")):
        assert time.monotonic() < deadline, (box.data / "error.log").read_text()
        time.sleep(0.03)


def fire(box, event, session="s", prelude="", **fields):
    """Sends one event, and returns the hook's whole answer."""
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(box.root), **fields}
    done = box.spawn("hook", stdin=json.dumps(payload).encode(), prelude=prelude)
    assert (done.status, done.err) == (0, "")
    return done.json if done.out else {}


def hook(box, event, **fields):
    """Sends one event, and returns what the model is told."""
    answer = fire(box, event, **fields).get("hookSpecificOutput", {"hookEventName": event, "additionalContext": ""})
    assert answer["hookEventName"] == event
    return answer["additionalContext"]


def warm(box):
    """Brings the cache up to date without telling any session of the test anything."""
    fire(box, "PostToolUseFailure", session="warm", tool_name="Bash")
    settle(box)
    return box


def start(box, session="s", **fields):
    """Returns what the model has been told by its first prompt, however slow this machine is."""
    first = hook(box, "SessionStart", session=session, **fields)
    settle(box)
    return first + hook(box, "UserPromptSubmit", session=session)


def tool(box, name, event="PostToolUse", error="", **given):
    return hook(box, event, tool_name=name, tool_input=given, error=error)
