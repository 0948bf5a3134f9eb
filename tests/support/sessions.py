"""Made-up sessions, and what dreamcheck keeps and learns of them."""

import shutil

from dreamcheck import clock
from support.hooks import fire, settle
from support.sandbox import SAMPLES, age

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


def candidates(box):
    return [candidate["text"] for candidate in box.json("extract")["candidates"]]


def load_samples(box, pattern="*"):
    for folder in SAMPLES.glob(pattern):
        shutil.copytree(folder, box.sessions, dirs_exist_ok=True)


def use_every_feature(box, word):
    """Gets a word into history, signals, the queue, the journal, a vault and the records of what a model judged."""
    now = {"timestamp": clock.now()}
    box.say(f"Never deploy {word} on Fridays.", **now)
    box.say(f"Always ask before touching {word}.", **now)
    box.say(f"We decided to keep {word} because it is a legal requirement.", **now)
    for day in range(3):
        use = {"type": "tool_use", "id": f"t{day}", "name": "Bash", "input": {"command": f"make {word}"}}
        box.row("assistant", [use], timestamp=clock.now(-day))
        box.row("user", [{"type": "tool_result", "tool_use_id": use["id"], "content": "ok"}], timestamp=clock.now(-day))
    box.call(f"mcp__{word}__query", error="timed out")
    box.row("assistant", [{"type": "tool_use", "id": "open", "name": "Bash", "input": {"command": f"ssh {word}"}}])
    age(box.fact(f"{word}-freeze", f"Leave auth alone.\n\n**Why:** {word} is reviewing it."), 9)
    box.write({f"notes/n{n}.md": f"Note {n} #{word}\n" for n in range(5)})
    [task] = box.tasks("reason")
    box.answer(task, facts=[{"fact": f"{word}-freeze.md", "verdict": "holds"}])
    (box.data / "answers.json").unlink()
    box.json("dream", "finish")
    box.json("review", "reject", next(p["id"] for p in box.proposals() if "Fridays" in p["reason"]))
    box.json("vault", "insights", "--distill")
    box.json("distill")
    box.json("recall", word)
    box.json("report")
    end(box)
