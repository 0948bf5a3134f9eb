"""Runs every command with `--json`, and describes the whole surface on the way.

A step's words are its name in the recordings, so add steps and leave the existing ones as they are.
"""

import json
import shutil
from collections import defaultdict

from compatibility import busy_project, surface
from compatibility.busy_project import one, waiting
from support.dreams import leave_retired_task
from support.sample_project import storefront
from support.sandbox import project, write

from dreamcheck import clock

# Scripts compare the values of these fields, and not only read them.
_NAMES = {
    "doctor --self-test": ("checks", "name"),
    "review list --limit 99": ("proposals", "kind"),
    "check": ("findings", "kind"),
}


class Tour:
    def __init__(self):
        self.found, self.box = defaultdict(set), None

    def __call__(self, line, *values):
        """Runs one command. Each `_` in the line stands for the next value."""
        given = iter(values)
        done = self.box.run(*(next(given) if word == "_" else word for word in line.split()), "--json")
        result, said = done.json, self.found[line]
        # The schemas in a packet are described apart, without their descriptions and class names.
        paths = (path for path in surface.fields(result) if ".answer_schema." not in path)
        said.update([f"exits with {done.status}", *paths])
        if "error" in result:
            said.add(f"error kind {result['error']['kind']}")
        elif line in _NAMES:
            key, field = _NAMES[line]
            said.update(f"{key}[].{field} = {item[field]}" for item in result[key])
        return result

    def each(self, lines):
        for line in lines.split(";"):
            self(line.strip())


def _look(run):
    run.each("status; list; check; why invoices; log; extract; tokens; network; brief; distill; gc")
    run.each("recall invoices kestrel; sessions list; review list --limit 99")


def _after_weeks_of_use(run, home):
    box = run.box = storefront(home)
    _look(run)
    run.each("; review; sessions; sessions show")
    run("why _", "prices-whole-cents-never-floats")
    run("render _", write(home / "record.json", json.dumps(run("log _", run("log")["cycles"][0]["cycle_id"]))))
    run.each("status --all; check --all; pull --all; recall cents --all; review list --all; report --no-open")
    run.each("doctor --self-test; dream --dry-run; dream --yes; snooze; snooze 0; sessions index; demo")
    box.git("init", "-q", "--bare", home / "remote.git")
    run("sync --remote _ --own", home / "remote.git")
    run("doctor --shareable _", write(home / "text.md", f"See {box.root}/shop/cart.py.\n"))


def _decide(run, box):
    queue = waiting(box)
    run("review show _", one(queue, "stale_path"))
    run("review show _", one(queue, "new_fact", "tabs"))
    run("review defer _", one(queue, "broken_index"))
    run("review acknowledge _", one(queue, "stale_command", "no target lint"))
    run("review edit _ --content _", one(queue, "stale_command", "no target bench"), "- Run `make check`.")
    run("review reclassify _ --type reference", one(queue, "evidence_changed"))
    run("review prune _", one(queue, "date_decayed"))
    run("review reject _", one(queue, "new_fact", "tabs"))
    run("review accept _", accepted := one(queue, "stale_path"))
    run("review reject _", accepted)
    run("undo")
    run.each("consolidate; consolidate scan; consolidate list")
    run("consolidate reject _", one(queue, "duplicate", "refund"))
    run("consolidate apply _ --content _ --as shadow", one(queue, "identity_update"), "Haste fights with care.")
    run("consolidate shadow")


def _while_busy(run, box):
    _look(run)
    turn = box.say("Never commit the .env file.", timestamp=clock.now())
    box.call("Bash", error="Exit code 2", command="make check && make docs")
    call = "NULL, id, ?, 'claude', 'sonnet', 'curate-1', 900, 40, 0.01, 2.5, 'ok'"
    box.sql(f"INSERT INTO model_calls SELECT {call} FROM projects", clock.now())
    run.each("extract; log --external; log --llm; sessions show s1; sessions pin s1; pull")
    task = next(task for task in run("dream begin")["tasks"] if task["kind"] == "verify")
    for answer in ({"supported": True}, {"unknown": 1}):
        answers = {"answers": [{"task": task["id"], "answer": answer}]}
        run("dream submit _", write(box.data / "answers.json", json.dumps(answers)))
    run("dream around _", turn)
    run.each("dream next; dream finish; check --fix; check --since HEAD~3; check --format json")
    run.each("check --suspects; dream begin --check; fix")
    _decide(run, box)
    run.each("import --list; import --accept --match spring; import --reject; import --dry-run")
    run("vault projects update Relaunch --decision _ --blocker _ --next _ --context _", "Go.", "Ink.", "Ask.", "Old.")
    run.each("vault; vault insights; vault projects; vault projects list; vault projects update; import")
    box.write({f"more/n{n}.md": "---\ntags: [tools, garden]\n---\nMore.\n" for n in range(4)})
    run.each("vault insights --distill; vault projects archive Relaunch")
    run("remember _ --name lift --cite Makefile:1", "The lift takes six people.")
    run.each("promote lift --scope user-global; demote lift; forget lift; why lift; gc --apply")
    run.each("config; config review.limit 9; install cursor --dry-run; install cursor; uninstall cursor")
    run.each("doctor; doctor --repair; check --write-baseline; purge --pattern parcels; purge --session s1 --force")
    box.fact("fuzzing", "Run `make fuzz` before a release.")  # A dream does not count the acknowledged command.
    run("dream")


def _meet_obstacles(run, home):
    """Fills the lists that stay empty while all goes well."""
    box, other = project(home / "small"), project(home / "other")
    run.box = box
    other.json("remember", "Keep replies short.", "--name", "short", "--scope", "user-global")
    run("pull")
    (other.memory / "short.md").unlink()
    run("gc")
    box.fact("main", "Never push to main.", "feedback")
    for name in ("a", "b"):
        box.fact(f"refund-{name}", "Refunds need an approval. See [[nothing]].")
    run("consolidate scan")
    other.fact("push", "Always push to main.", "feedback")
    other.fact("known", "Keep replies short.", "feedback")
    shutil.copytree(other.memory, home / "exported", ignore=shutil.ignore_patterns(".*"))
    run("import _", home / "exported")
    run("import --accept")
    other.json("remember", "Answer in British English.", "--scope", "user-global")
    box.configure("[fleet]\nceiling = 1\n")
    run("pull")
    box.json("dream", "begin")
    leave_retired_task(box, "recheck", fact="refund-a.md", text="Refunds need an approval.", findings=[], code=[])
    run("dream begin --rigor heavy --reason _", "a test")
    run("dream submit _", write(home / "answers.json", '{"answers": [{"task": "curate-1", "answer": {}}]}'))
    run("dream finish")


def _fail(run, home):
    box = run.box = project(home / "empty")
    run.each("no-such-command; check --yes; why nothing; undo nothing; render missing.json; undo --no-such-flag")
    run("remember _ --name twice", "The gate is red.")
    run("remember _ --name again", "The gate is red.")
    write(box.root / ".dreamcheck-baseline.json", '{"dreamcheck_format": 9999}')
    run("check --repo-only")


def move_to(folder, monkeypatch):
    """Makes a new folder the home."""
    folder.mkdir()
    places = {"HOME": "", "USERPROFILE": "", "CLAUDE_CONFIG_DIR": ".claude", "DREAMCHECK_HOME": "dreamcheck"}
    for name, place in places.items():
        monkeypatch.setenv(name, str(folder / place))
    return folder


def describe(home, monkeypatch):
    """Returns `{part: {subject: statements}}`."""
    run = Tour()
    parts = {"commands": surface.command_line(), "settings": surface.settings(project(home / "new"))}
    _after_weeks_of_use(run, move_to(home / "first", monkeypatch))
    box = run.box = busy_project.build(move_to(home / "second", monkeypatch))
    parts |= {
        "tasks": surface.tasks(box.packets),
        "sarif": surface.sarif(box),
        "stored": surface.stored_names(box),
        "mcp": surface.mcp_tools(box),
    }
    _while_busy(run, box)
    parts |= {"python": surface.python_api(box), "hooks": surface.hooks(box)}
    _meet_obstacles(run, move_to(home / "third", monkeypatch))
    _fail(run, home / "third")
    return parts | {"json": run.found}
