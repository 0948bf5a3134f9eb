"""A check that uses the cache finds what one without it finds, whatever has happened to the repo since."""

import os
import random
import shutil
import subprocess
import time

import pytest
from support.dreams import statement_ids, submit
from support.effort import EFFORT
from support.sandbox import age, project, write
from support.saved_forms import FORMS

from dreamcheck import clock
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.repo import worktree

NAMES = ("cart", "bill", "ship", "mail")
STEPS = 20


def module(name, pick):
    """Returns a source file. Many of its variants have the same size."""
    title = name.title()
    return (
        "\n" * pick([0, 0, 40])
        + f"import os\n\n{name.upper()}_LIMIT = {pick([3, 3, 5])}\n"
        + f'MODE = os.environ.get("{name.upper()}_{pick(["MODE", "MODE", "KIND"])}")\n\n\n'
        + f"{pick(['', '', '# '])}def {pick(['load', 'load', 'read'])}_{name}"
        + f"(order{pick(['', '', ', rush'])}): pass\n\n\n"
        + f"class {title}Base:\n    def {pick(['close', 'close', 'abort'])}_all(self):\n        return 1\n\n\n"
        + f"class {title}Store({pick(NAMES).title()}Base):\n    def {pick(['add', 'add', 'put'])}_item(self):\n"
        + f'        register("{pick(["build", "build", "start"])}_{name}")\n'
        + f'        parser.add_argument("--{pick(["fast", "fast", "slow"])}-{name}")\n'
    )


def other_files(pick):
    return {
        "Makefile": f"{pick(['lint', 'lint', 'tidy'])}:\n\techo ok\n",
        "package.json": f'{{"scripts": {{"{pick(["build", "build", "start"])}": "x"}}, '
        f'"dependencies": {{"{pick(["leftlib", "leftlib", "sidelib"])}": "{pick("667")}.0.3"}}}}\n',
        ".nvmrc": pick(["18\n", "18\n", "20\n"]),
        "config.yaml": f"server:\n  port: {pick([80, 80, 81])}\n",
        "docs/guide.md": f"# Guide\n\n## {pick(['Setup', 'Setup', 'Start'])}\n",
        ".gitignore": pick(["", "", "src/mail.py\n", "notes/\n"]),
    }


def note(pick, commits):
    name = pick(NAMES)
    sentences = [
        f"The code is in `src/{name}.py`.",
        f"See `{name}.py` and `notes/plan.md`.",
        f"`load_{name}` is at `src/{name}.py:7`.",
        f"Call `load_{name}(order)` first.",
        f"`{name.title()}Store.add_item()` saves it.",
        f"`{name.title()}Store.close_all()` ends it.",
        f"`{name.upper()}_LIMIT` is 3.",
        f"`{name.upper()}_MODE` picks the mode.",
        f"The tool `build_{name}` does it.",
        f"Pass `--fast-{name}` to hurry.",
        "There are 4 files in `src/`.",
        "`server.port` is 80.",
        "Run `make lint` and `npm run build`.",
        "We use `leftlib`, and it needs Node 18.",
        "The SDK is leftlib 6.0.3.",
        "Read [the setup](docs/guide.md#setup).",
        "The library calls `neverHere()`.",
        f"The {name} store closes all of its orders at night.",
        f"It was fixed in {pick(commits)[:12]}.",
    ]
    return "\n\n".join(pick(sentences) for _ in range(4)) + "\n"


class Walk:
    """A repo with notes, and the random changes that can happen to it."""

    def __init__(self, root, seed):
        self.pick = random.Random(seed).choice
        self.box, self.commits, self.day = project(root), [], 0
        self.box.write({f"src/{name}.py": module(name, lambda options: options[0]) for name in NAMES})
        self.box.write(other_files(lambda options: options[0]))
        self.commit()
        for number in range(6):
            age(self.box.fact(f"f{number}", note(self.pick, self.commits)), 99)
        self.edit_instructions()
        self.commit()
        self.box.git("branch", "side")

    def git(self, *args):
        """Runs git, which may refuse. A rebase or merge may stop in the middle."""
        self.day += 1
        dates = {f"GIT_{role}_DATE": clock.now(self.day / 2 - 100) for role in ("AUTHOR", "COMMITTER")}
        subprocess.run(["git", *args], cwd=self.box.root, env=os.environ | dates, capture_output=True)

    def source(self):
        return self.pick(sorted(self.box.root.glob("*/*.py")) or [self.box.root / "src/cart.py"])

    def edit_source(self):
        name = self.pick(NAMES)
        self.box.write({f"{self.pick(['src', 'src', 'src', 'lib'])}/{name}.py": module(name, self.pick)})

    def edit_unseen(self):
        """Changes a file, and keeps its size and mtime."""
        path = self.source()
        if path.exists():
            old, new = self.pick([("load_", "read_"), ("read_", "load_"), ("= 3", "= 5"), ("add_item", "put_item")])
            status = path.stat()
            path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
            if os.name != "nt":  # There, no other time would show the change.
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def save_in_another_form(self):
        name = self.pick(NAMES)
        self.box.write({f"src/{name}.py": self.pick([*FORMS.values()])(module(name, self.pick))})

    def judge(self):
        """Gives each statement on a page a model's verdict, with a proof that may be refused, or may lapse later."""
        for page in self.box.json("dream", "begin", "--check")["tasks"]:
            rulings = []
            for id in statement_ids(page).values():
                name = self.pick(NAMES)
                quote = {"path": f"src/{name}.py", "quote": self.pick(["return 1", f"{name.upper()}_LIMIT"])}
                others = [{"no_text": f"read_{name}"}, {"no_path": f"lib/{name}.py"}, {"path": "src"}]
                proof = self.pick([quote, quote, *others, {"commit": self.pick(self.commits)}])
                verdict = self.pick(["false", "false", "holds", "unsure"])
                rulings.append({"ids": [id], "verdict": verdict, "reason": "see", "correction": "", "proof": [proof]})
            submit(self.box, page["id"], {"statements": rulings})

    def edit_other(self):
        self.box.write(dict([self.pick(list(other_files(self.pick).items()))]))

    def edit_fact(self):
        path = self.box.fact(f"f{self.pick(range(7))}", note(self.pick, self.commits), indexed=False)
        age(path, self.pick([0, 90, 99]))

    def edit_instructions(self):
        self.box.write({self.pick(["CLAUDE.md", "AGENTS.md", ".claude/commands/go.md"]): note(self.pick, self.commits)})

    def delete(self):
        self.source().unlink(missing_ok=True)

    def rename(self):
        self.git("mv", str(self.source()), f"src/{self.pick(NAMES)}{self.pick(['', '2'])}.py")

    def stage(self):
        self.git("add", "-A")

    def commit(self, *options):
        self.stage()
        self.git("commit", "-qm", f"Change {self.day}", "--allow-empty", *options)
        self.commits.append(self.box.git("rev-parse", "HEAD"))

    def amend(self):
        self.commit("--amend")

    def switch(self):
        self.git("checkout", "-qf", self.pick(["main", "side"]))

    def combine(self):
        self.git("rebase", "--quit")
        self.git(self.pick(["rebase", "merge"]), "--autostash", self.pick(["main", "side"]))

    def reset(self):
        self.git("reset", "-q", self.pick(["--hard", "--soft"]), self.pick(self.commits))

    def step(self):
        edits = [self.edit_source, self.edit_unseen, self.edit_other, self.commit] * 2
        rest = [self.edit_fact, self.edit_instructions, self.delete, self.rename, self.stage, self.save_in_another_form]
        for _ in range(self.pick([1, 1, 2, 3])):
            self.pick([*edits, *rest, self.amend, self.switch, self.combine, self.reset])()


def outcome(box):
    """Returns the findings, the notices, and the result of every claim, the true and the undecided ones included."""
    with open_workspace(box.root, Mode.READ) as workspace:
        run = workspace.verifier.check_project()
        claims = [(c.mention.source.note.path, c.mention.line, c.text, c.mention.statement, *c[1:]) for c in run.claims]
        return run.findings, workspace.notices, claims


def suspects(box):
    """Returns the findings, the suspects with their reasons, and how many statements have each verdict."""
    return box.run("check", "--suspects", "--json").json


@pytest.mark.parametrize("seed", range(4 * EFFORT))
def test_a_warm_check_equals_a_cold_one(home, monkeypatch, seed):
    walk, has_verdicts = Walk(home / "shop", seed), seed % 4 > 1
    if seed % 2:  # Here no file counts as just written, so its times alone must show that it changed.
        monkeypatch.setattr(worktree, "_TICK_NS", 0)
    for step in range(STEPS):
        if has_verdicts and step == 2:
            walk.judge()
        look = suspects if has_verdicts and step % 5 == 4 else outcome
        warm = look(walk.box)
        with monkeypatch.context() as patch:
            patch.setenv("DREAMCHECK_HOME", str(home / "cold"))
            for database in walk.box.data.glob("state.db"):  # The verdicts are no cache.
                write(home / "cold/state.db", database.read_bytes())
            assert warm == look(walk.box), f"after step {step}"
            shutil.rmtree(home / "cold")
        time.sleep(0.02 * (seed % 2))
        walk.step()
