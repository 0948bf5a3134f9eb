"""A project in which as many kinds of proposal, task and change as possible exist at once."""

import json

from support.dreams import leave_retired_task
from support.sandbox import Sandbox, age, project, write

from dreamcheck import clock

SETTINGS = "[budget]\nindex = 350\n[prune]\nfacts = 20\n[audit]\nsimilarity = 0.4\n"
_APP = "PORT = 8080\nMAX_RETRIES = 3\n\n\ndef start_server():\n    return PORT\n"
_NOTE = "---\ntags: [tools, cli]\n---\nText.\n"
_FILES = {
    "pyproject.toml": '[project]\nname = "shop"\n',
    "Makefile": "check:\n\techo ok\n",
    "src/app.py": _APP,
    "src/billing.py": "def send_invoice(order):\n    return order.total\n",
    "CLAUDE.md": "# Shop\n\n## Rules\n\n- Run `make docs`.\n- Run `make lint`.\n- Run `make bench`.\n"
    "- Run `make deploy`.\n- Every parcel needs a printed customs label.\n",
    ".claude/rules/parcels.md": "- Every parcel needs a printed customs label.\n",
    "01 - Projects/Relaunch.md": "---\ntype: project\n---\nPlan.\n",
    "01 - Projects/Migration.md": "---\ntype: project\n---\nPlan.\n",
} | {f"notes/n{n}.md": _NOTE for n in range(4)}
_FACTS = {
    "invoices": "Invoices go out from `src/billing.py`, once for each order.",
    "refund-a": "Refunds need an approval.",
    "refund-b": "Refunds need an approval.",
    "support": "Support follows [[refund-a]] when a customer complains.",
    "freeze": "Freeze until 2020-01-01.",
    "staging": 'The staging login has password = "Zq9madeup7c41e0b2".',
    "carrier": "Parcels go by road.\n\n**Why:** The rail strike is on.",
    "courier-a": "The courier collects parcels from the north gate at noon.",
    "courier-b": "The courier collects returns from the south gate.",
    "office": "The office is shut in August. Never deploy on Fridays.",
    "legacy": "Start with `start_server()`.",
    "removed": "The canteen closes early.",
    "edited": "The lobby is blue.",
}


def waiting(box):
    return box.proposals("--limit", 999)


def one(proposals, kind, words=""):
    """Returns the id of the first proposal of a kind that holds these words."""
    return next(p["id"] for p in proposals if p["kind"] == kind and words in json.dumps(p))


def _say(box, text, session="s1"):
    return {"kind": "user", "turn": box.say(text, session=session, timestamp=clock.now()), "quote": text}


def _run_on_three_days(box, command):
    for day in (1, 2, 3):
        use = {"type": "tool_use", "id": f"call-{day}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": "ok"}
        box.row("assistant", [use], "s0", timestamp=clock.now(-day))
        box.row("user", [result], "s0", timestamp=clock.now(-day))


def _share(box, home):
    web = project(home / "web", {"pyproject.toml": '[project]\nname = "web"\n'})
    web.json("remember", "Prefer conventional commits.", "--name", "commits", "--scope", "user-global")
    web.json("remember", "Answer in British English.", "--name", "english", "--scope", "user-global")
    box.json("pull")
    web.json("demote", "english")
    web.json("remember", "Pin Python packages.", "--name", "pins", "--scope", "stack-general", "--stack", "python")
    mirror = box.memory / "commits.md"
    write(mirror, mirror.read_text("utf-8").replace("\nPrefer conventional", "\nPrefer signed conventional"))


def _leave_a_store_behind(box, home):
    box.git("clone", "-q", box.root, home / "old-shop")
    old = Sandbox(home / "old-shop")
    old.git("remote", "remove", "origin")
    old.json("remember", "The archive room is downstairs.", "--name", "archive-room")
    old.root.rename(home / ".git-discarded")


def _leave_other_tools_data(box, home):
    """Leaves one note for each reason to tidy, since a tidy proposal's id is a digest of its reason."""
    for name, fields, text in (
        ("withdrawn", "description: The old till\nstatus: tombstoned", "The till takes cheques."),
        ("bare", "description: x\nsource: librarian", "Gift wrap costs extra in December."),
        ("copy", "description: Badges\nmetadata:\n  global_ref: copy\n  canonical_domain: work", "Wear a badge."),
    ):
        write(box.memory / f"{name}.md", f"---\nname: {name}\n{fields}\n---\n\n{text}\n")
        box.append(box.index, f"- [{name}]({name}.md) — {text}\n")
    write(home / ".onlooker/librarian/README.md", "")
    write(box.config / "consolidate-memory/domains/work/facts/MEMORY.md", "")


def import_everything(box):
    return box.json("import", "--domain", "work")


def leave_retired_tasks(box, *names):
    """Gives the open dream a `recheck` task for each of these facts, and a `reason` task, as release 0.1 did."""
    code = [{"path": "Makefile", "from_line": "1", "text": "check:"}]
    for name in names:
        leave_retired_task(box, "recheck", fact=f"{name}.md", text=_FACTS[name], findings=["it changed"], code=code)
    reasons = [{"fact": "carrier.md", "written": "2026-01-01", "text": _FACTS["carrier"]}]
    leave_retired_task(box, "reason", today="2026-02-01", facts=reasons, commits=[{"commit": "a", "subject": "Start"}])


def _answer_tasks(box, cited):
    """Returns every packet that was printed."""
    box.json("dream", "begin")
    leave_retired_tasks(box, "support", "edited")
    packet = box.json("dream", "begin", "--rigor", "substantial", "--reason", "a test")
    tasks = {task["kind"]: task for task in reversed(packet["tasks"])}
    line = {"text": "Ship on Tuesdays.", "type": "project", "evidence": cited, "target": "CLAUDE.md"}
    quoted = [{"kind": "file", "path": "Makefile", "lines": "1-2"}]
    box.answer(
        tasks["curate"],
        facts=[line | {"section": "Rules"}, {"text": "Checks print one word.", "type": "project", "evidence": quoted}],
    )
    box.answer(tasks["cluster"], action="identity_update", text="Test first.", target="ego/behavior")
    box.answer(tasks["reason"], facts=[{"fact": "carrier.md", "verdict": "lapsed", "reason": "The strike ended."}])
    for task in packet["tasks"]:
        if task["kind"] == "recheck" and task["input"]["fact"] == "support.md":
            box.answer(task, verdict="obsolete", reason="Support has moved.")
    later = box.json("dream", "begin")
    for task in later["tasks"]:
        if task["kind"] == "pair":
            box.answer(task, pairs=[{"pair": p["pair"], "verdict": "complement"} for p in task["input"]["pairs"]])
    return [packet, later]


def build(home):
    """Returns the project, with a dream still open. Its `packets` are those that the dream printed."""
    box = Sandbox(home / "shop")
    box.git("init", "-q", "-b", "main")
    box.commit("Start", _FILES, days_ago=60)
    box.configure(SETTINGS + "[dream]\npacket_facts = 40\n")
    _leave_a_store_behind(box, home)
    for name, text in _FACTS.items():
        age(box.fact(name, text), 20)
    for number, thing in enumerate(("bug", "crash", "defect")):
        box.fact(f"habit{number}", f"The user wants a failing test written before the {thing} is fixed.", "feedback")
    for n, thing in enumerate("anchors buckets candles drums easels funnels goggles hinges".split()):
        age(box.fact(f"cold{n}", f"Stock {thing}.", description=f"When {thing} run out in the depot, or seem to"), 25)
    box.json("remember", "The bank allows three tries.", "--name", "retries", "--cite", "src/app.py:2")
    box.json("forget", box.json("remember", "Keep replies short.")["name"])
    _share(box, home)

    box.fact("unlisted", "The roof leaks in autumn.", indexed=False)
    age(box.fact("session-2020-01-05", "Counted the stock.", description="Stocktaking"), 25)
    box.append(box.index, "- [lost](lost.md) — A note that never existed\n")
    (box.memory / "removed.md").unlink()
    box.append(box.memory / "edited.md", "Its door is green.\n")
    box.move("src/billing.py", "src/invoices.py", days_ago=10)
    box.commit("Try more often", {"src/app.py": "PORT = 8080\nMAX_RETRIES = 5\n"}, days_ago=9)
    baselined = {"file": "CLAUDE.md", "kind": "stale_command", "text": "make docs"}
    box.json("check", "--repo-only", "--write-baseline")
    baseline = json.loads((box.root / ".dreamcheck-baseline.json").read_text("utf-8"))
    kept = [entry for entry in baseline["findings"] if baselined.items() <= entry.items()]
    box.commit("Baseline", {".dreamcheck-baseline.json": json.dumps(baseline | {"findings": kept})}, days_ago=8)

    for text in ("Never push to main.", "Always indent with tabs.", "We decided on kestrel because mail may be late."):
        _say(box, text)
    _say(box, "Always deploy on Fridays.")
    cited = [_say(box, "ship on Tuesdays", session) for session in ("s1", "s2")]
    _run_on_three_days(box, "ruff check . && pytest -q")
    box.json("vault", "insights", "--distill")
    box.json("vault", "projects", "update", "Relaunch", "--decision", "Ship in spring.")
    _leave_other_tools_data(box, home)
    import_everything(box)
    box.json("consolidate", "scan")
    box.packets = _answer_tasks(box, cited)
    return box
