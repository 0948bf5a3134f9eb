"""Made-up sessions, and what dreamcheck keeps and learns of them."""

import shutil
from pathlib import Path

from dreamcheck import clock
from support.dreams import statement_ids
from support.hooks import fire, settle
from support.other_tools import Onlooker
from support.sandbox import SAMPLES, age, project

DECISION = "We decided on SQLite in src/app.py and src/gone.py because the hosts have no server."


def talk(box, session="s1", days_ago=0):
    when = {"session": session, "timestamp": clock.now(-days_ago)}
    box.say("Why is checkout slow? The API must stay as it is.", **when)
    box.row("assistant", "I tried a cache, but it didn't help. Should we go with Redis?", **when)
    box.say(DECISION, **when)
    box.row("assistant", "The trade-off is one writer. It is still unclear whether refunds are affected.", **when)


def end(box, event="SessionEnd"):
    fire(box, event)
    settle(box)


def is_kept(box, word):
    return word.encode() in box.stored_bytes().lower()


def signals(box, source="human"):
    return [s["text"] for s in box.json("extract", "--limit", 1000)["signals"] if s["source"] == source]


def episodes(box):
    """Returns each episode from sessions, best first: its number of sessions, and who said what."""
    found = box.json("extract", "--limit", 1000)["episodes"]
    return [(e["sessions"], [(x["speaker"], x["text"]) for x in e["excerpts"]]) for e in found if e["sessions"]]


def candidates(box):
    return [candidate["text"] for candidate in box.json("extract")["candidates"]]


def load_samples(box, pattern="*"):
    for folder in SAMPLES.glob(pattern):
        shutil.copytree(folder, box.sessions, dirs_exist_ok=True)


def _sync_with_a_remote(box, word):
    """Sends a fact and withdraws it. Of the remote's facts, one waits, one is rejected, one is accepted and dropped."""
    texts = {"waits": "Bill {} monthly.", "rejected": "Greet {} in French.", "accepted": "Send {} no invoices by post."}
    frontmatter = "---\nmetadata:\n  type: feedback\n  scope: user-global\n---\n\n"
    theirs = {f"{word}-{name}.md": frontmatter + text.format(word) for name, text in texts.items()}
    remote = box.root.with_name("remote.git")
    project(box.root.with_name("colleague"), theirs).git("clone", "-q", "--bare", ".", remote)
    box.json("remember", f"Call {word} only in the morning.", "--name", f"{word}-sent", "--scope", "user-global")
    result = box.json("sync", "--remote", remote)
    assert (len(result["sent"]), len(result["queued"])) == (1, 3)
    ids = {proposal["name"]: proposal["id"] for proposal in box.proposals("--limit", 99)}
    box.json("review", "reject", ids[f"{word}-rejected"])
    box.json("review", "accept", ids[f"{word}-accepted"])
    box.json("sync")
    for name in (f"{word}-sent", f"{word}-accepted"):  # The records of the last sync still hold these two.
        box.json("demote", name)
        box.json("forget", name)


def _import_from_onlooker(box, word):
    """Imports a takeaway, a session, a rejection, a fact that waits, and one that is accepted and then forgotten."""
    tool = Onlooker(box, Path.home())
    tool.artifact(f"Ledgers of {word} are append-only", "We keep it so because the auditors read the raw tables.")
    tool.chunks("old-1", f"user: What does {word} owe us?\nassistant: Nothing.")
    tool.proposal(f"Give {word} a discount.", "rejected")
    tool.proposal(f"Address {word} by its full name.", title=f"Naming {word}")
    box.json("import")
    imported = box.json("import", "--list")["proposals"]
    before = set(box.facts())
    box.json("review", "accept", next(p["id"] for p in imported if "full name" in p["text"]))
    [name] = set(box.facts()) - before
    box.json("forget", name)


def use_every_feature(box, word):
    """Gets a word into history, signals, the queue, the journal, a vault, a sync, an import and a sweep."""
    now = {"timestamp": clock.now()}
    box.say(f"Never deploy {word} on Fridays.", **now)
    box.say(f"Always ask before touching {word}.", **now)
    box.say(f"We decided to keep {word} because it is a legal requirement.", **now)
    for day in range(3):
        use = {"type": "tool_use", "id": f"t{day}", "name": "Bash", "input": {"command": f"make {word}"}}
        box.row("assistant", [use], timestamp=clock.now(-day))
        box.row("user", [{"type": "tool_result", "tool_use_id": use["id"], "content": "ok"}], timestamp=clock.now(-day))
    box.row("user", f"The user asked about {word}.", isCompactSummary=True, **now)
    box.call(f"mcp__{word}__query", error="timed out")
    box.row("assistant", [{"type": "tool_use", "id": "open", "name": "Bash", "input": {"command": f"ssh {word}"}}])
    age(box.fact(f"{word}-freeze", f"Leave auth alone.\n\n**Why:** {word} is reviewing it."), 9)
    box.write({f"notes/n{n}.md": f"Note {n} #{word}\n" for n in range(5)})
    age(box.fact("backups", "Database backups of the shop run nightly."), 9)
    age(box.fact("weekly", "Database backups of the shop run weekly."), 9)
    [pairs] = box.tasks("pair")
    box.answer(pairs, pairs=[{"pair": pair["pair"], "verdict": "unrelated"} for pair in pairs["input"]["pairs"]])
    [page] = box.json("dream", "begin", "--check")["tasks"]
    ruling = {"verdict": "false", "reason": f"{word} has left", "correction": "", "proof": [{"no_text": word}]}
    box.answer(page, statements=[ruling | {"ids": [statement_ids(page)[f"**Why:** {word} is reviewing it."]]}])
    (box.data / "answers.json").unlink()
    box.json("dream", "finish")
    box.json("review", "reject", next(p["id"] for p in box.proposals() if "Fridays" in p["reason"]))
    _sync_with_a_remote(box, word)
    _import_from_onlooker(box, word)
    box.json("vault", "insights", "--distill")
    box.json("remember", "Ask first on this host.", "--before-command", "ssh prod", "--guard")
    box.json("distill")
    box.json("recall", word)
    box.json("report")
    end(box)
