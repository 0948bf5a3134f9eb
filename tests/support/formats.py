"""What the recorded formats of each release are asked, when they are recorded and when they are opened again."""

import re

# A command, the list in its result, and the fields of each item that must stay the same.
ANSWERS = {
    "queue": (["review", "list", "--limit", 99], "proposals", ["id", "kind", "reason"]),
    "rejected": (["review", "list", "--status", "rejected"], "proposals", ["id"]),
    "dreams": (["log"], "cycles", ["cycle_id"]),
    "changes": (["log"], "changes", ["id", "status"]),
    "external": (["log", "--external", "--limit", 99], "changes", ["summary"]),
    "ledger": (["log", "--llm"], "calls", ["input_tokens"]),
    "evidence": (["why", "retries"], "evidence", ["quote"]),
    "takeaways": (["sessions", "show", "s1"], "takeaways", ["text", "pinned"]),
    "recall": (["recall", "kestrel", "--limit", 1], "results", ["id"]),
    "network": (["network"], "differential", ["name", "holders"]),
    "insights": (["vault", "insights"], "insights", ["title", "confidence"]),
    "projects": (["vault", "projects", "list"], "projects", ["decisions"]),
}


def places(home):
    return {"@HOME@": str(home), "@SLUG@": re.sub(r"[^A-Za-z0-9]", "-", str(home))}


def answers(box):
    return {
        name: [[item[field] for field in fields] for item in box.json(*command)[key]]
        for name, (command, key, fields) in ANSWERS.items()
    }
