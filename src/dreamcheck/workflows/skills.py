"""What already packages a workflow: a skill, a slash command, a task of a runner, or a script.

A workflow as a skill, and the proposal to create it.

It goes into the user's own skills folder, since no file may appear in a repo unasked. Only the user can start
it, so the client loads nothing of it into other sessions, and no agent runs its commands of its own accord.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.edits import Create
from dreamcheck.changes.proposal import WEAK, Proposal
from dreamcheck.notes import frontmatter
from dreamcheck.repo import manifests, tasks
from dreamcheck.repo.manifests import table
from dreamcheck.repo.worktree import is_vendored
from dreamcheck.text import count, digest
from dreamcheck.workflows import templates
from dreamcheck.workflows.counts import Steps, Usage, Workflow
from dreamcheck.workspace import Workspace

_MOST_SCRIPTS = 300
_LONGEST_SCRIPT = 100_000

_SKILLS = ("skills/*/SKILL.md", "commands/**/*.md", "commands/**/*.toml", "prompts/*.md")
_CLIENT_FOLDERS = (".claude", ".agents", ".codex", ".gemini", ".cursor")
_PLUGIN_SKILLS = ("plugins/cache/*/*/*/skills/*/SKILL.md", "plugins/cache/*/*/*/commands/*.md")
_SCRIPT = re.compile(r"\.(?:sh|bash|zsh)$|(?:^|/)(?:scripts?|bin|tools|hack|\.ci|\.?mise[-/]tasks)/(?:.*/)?[^./]+$")
_FILE_TASK = re.compile(r"mise[-/]tasks/(.+?)(?:\.\w+)?$")
_RULE = re.compile(r"^@?([\w./-]+)[^\n:=]*::?(?!=)(.*)((?:\n(?:[ \t].*)?(?=\n|\Z))*)", re.M)
_VARIABLE = re.compile(r"^(\w+) *[:?]?= *(.*)", re.M)
_TASK_TABLES = (("scripts",), ("tasks",), ("tool", "poe", "tasks"), ("tool", "pdm", "scripts"))


class Package(NamedTuple):
    label: str
    steps: set[str]  # The templates that it runs.
    job: str = ""  # How another package would call it.


def _steps(script: str) -> set[str]:
    return {template for run in templates.of_line(script) for template in run}


def _task(runner: str, name: str, path: str, script: str, needs: list[str]) -> Package:
    steps = _steps(script) | {f"make {need}" for need in needs}  # Any runner's name gives the same job.
    return Package(f"the {runner} {name} in {path}", steps, templates.task_job(name))


def _rules(noun: str, path: str, text: str) -> Iterator[Package]:
    """A Makefile's or a justfile's."""
    text = text.replace("\r\n", "\n").replace("\\\n", " ")
    values = {"MAKE": "make"} | {name: value.strip("\"' ") for name, value in _VARIABLE.findall(text)}
    for name, needs, recipe in _RULE.findall(text):
        if not name.startswith("."):
            script = re.sub(r"(?m)^\s*[@+-]*", "", recipe)
            script = re.sub(r"(?:\$[({]|\{\{ *)(\w+)(?: *\}\}|[)}])", lambda m: values.get(m[1], "$X"), script)
            yield _task(noun, name, path, script, needs.partition("#")[0].split())


def _declared(noun: str, path: str, content: bytes) -> Iterator[Package]:
    document = manifests.parse(path, content)
    for keys in _TASK_TABLES:
        tasks = table(document, *keys)
        for name, task in tasks.items():
            values = [value for _, value in manifests.walk({"task": task})]
            texts = [
                v for value in values for v in (value if isinstance(value, list) else [value]) if isinstance(v, str)
            ]
            needs = [text for text in (*texts, f"pre{name}", f"post{name}") if text in tasks]
            yield _task(noun, str(name), path, "\n".join(texts), needs)


class Coverage:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._tree = workspace, workspace.verifier.view.tree

    def of(self, steps: Steps) -> str:
        """What covers these steps, in words, or nothing."""
        jobs = [templates.job(step) for step in steps]
        if len(steps) == 1:
            if own := next((package for package in self._packages if package.job == jobs[0]), None):
                return own.label
            if (path := jobs[0].partition(" ")[0]) in self._tree.paths.files:
                return f"the script {path}"
        for label, reached in self._reach:
            # A lone command is worth a skill only for its options, so those have to be there too.
            if all(job in reached for job in jobs) and (
                len(steps) > 1 or templates.options(steps[0]) <= reached[jobs[0]]
            ):
                return label
        phrases = [step if job.startswith("task ") else job for step, job in zip(steps, jobs, strict=True)]
        phrases += templates.options(steps[0]) if len(steps) == 1 else ()
        patterns = [re.compile(rf"(?<![\w-]){re.escape(phrase)}(?![\w:-])") for phrase in phrases]
        return next((label for label, text in self._skills if all(p.search(text) for p in patterns)), "")

    @cached_property
    def _reach(self) -> list[tuple[str, dict[str, set[str]]]]:
        """For each package, the smallest first: its jobs with their options, through whatever it calls."""
        called: dict[str, set[str]] = {}
        for package in self._packages:
            called.setdefault(package.job, set()).update(package.steps)
        jobs = {step: templates.job(step) for package in self._packages for step in package.steps}
        found = []
        for package in self._packages:
            reached, pending = {package.job: set[str]()}, list(package.steps)
            while pending:
                step = pending.pop()
                if jobs[step] not in reached:
                    pending += called.get(jobs[step], ())
                reached.setdefault(jobs[step], set()).update(templates.options(step))
            found.append((package.label, reached))
        return sorted(found, key=lambda item: len(item[1]))

    @cached_property
    def _packages(self) -> list[Package]:
        found = [Package(label, _steps(_code_in(text))) for label, text in self._skills]
        nouns = {
            posixpath.basename(name): "make target" if program == "make" else runner.noun
            for program, runner in tasks.RUNNERS.items()
            for name in runner.manifests
        } | {"pyproject.toml": "task", "config.toml": "task"}
        files = [path for path in self._tree.paths.files if posixpath.basename(path) in nouns or _SCRIPT.search(path)]
        files = sorted((path for path in files if not is_vendored(path)), key=lambda path: (path.count("/"), path))
        if len(files) > _MOST_SCRIPTS:
            self._workspace.notices.add(
                f"looked for workflows in {_MOST_SCRIPTS} of {len(files)} scripts and manifests"
            )
        for path in files[:_MOST_SCRIPTS]:
            content, noun = self._tree.read(path) or b"", nouns.get(posixpath.basename(path))
            if noun in ("make target", "recipe"):
                found += _rules(noun, path, manifests.decode_text(content))
            elif noun:
                found += _declared(noun, path, content)
            elif len(content) <= _LONGEST_SCRIPT and b"\0" not in content:
                task = _FILE_TASK.search(path)
                job = templates.task_job(task[1].replace("/", ":").removesuffix(":_default")) if task else path
                found.append(Package(f"the script {path}", _steps(manifests.decode_text(content)), job))
        return found

    @cached_property
    def _skills(self) -> list[tuple[str, str]]:
        project = self._workspace.project
        folders = [project.config_dir, *(project.root / name for name in _CLIENT_FOLDERS)]
        paths = [path for folder in folders for pattern in _SKILLS for path in sorted(folder.glob(pattern))]
        paths += [path for pattern in _PLUGIN_SKILLS for path in sorted(project.config_dir.glob(pattern))]
        found = []
        for path in paths:
            note = project.read_note(path) if path.is_file() else None
            owner = table(note.header.fields, "metadata").get("distilled_in") if note else None
            if note and owner in (None, str(project.main_root)):
                found.append((_skill_label(path), "\n".join(note.lines)))
        return found


def _skill_label(path: Path) -> str:
    return f"the skill {path.parent.name}" if path.name == "SKILL.md" else f"the command /{path.stem}"


def _code_in(markdown: str) -> str:
    found = re.findall(r"```[^\n]*\n(.*?)```|`([^`\n]+)`", markdown, re.S)
    return "\n".join(block or span for block, span in found)


_LONGEST_NAME = 56  # The client takes 64, which leaves room to tell namesakes apart.
_VALUE = WEAK - 5  # One that nobody looks at expires, and makes way for the next.
_NOT_IN_A_NAME = ("task", "run", "py", "sh", "js", "scripts", "claude", "anthropic")


class Wording(NamedTuple):
    """A model's part in a skill. The commands are never its to write."""

    name: str = ""
    description: str = ""
    notes: str = ""
    reason: str = ""


def skill_id(workspace: Workspace, workflow: Workflow) -> str:
    return queue.id_for(workspace, proposal.SKILL, *workflow.steps)


def _name(workspace: Workspace, workflow: Workflow, wanted: str) -> str:
    project = workspace.project
    text = f"{project.name[:24]} {wanted or ' '.join(map(templates.job, workflow.steps))}"
    words = dict.fromkeys(word for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in _NOT_IN_A_NAME)
    name = "-".join(words)[:_LONGEST_NAME].strip("-") or "workflow"
    places = (project.config_dir, project.root / ".claude")
    is_taken = any((place / part).exists() for place in places for part in (f"skills/{name}", f"commands/{name}.md"))
    return f"{name}-{digest(project.main_root, *workflow.steps, length=6)}" if is_taken else name


def _text(workspace: Workspace, workflow: Workflow, usage: Usage, name: str, wording: Wording) -> str:
    project = workspace.project
    place = re.sub(r"[^\w .-]", "", project.name)
    fields = {
        "name": name,
        "description": wording.description or f"Run {', then '.join(workflow.steps)} in {place}.",
        "disable-model-invocation": True,
        "metadata": {"distilled_in": str(project.main_root)},
    }
    paragraphs = (
        "\n".join(["---", *frontmatter.dump(fields), "---"]),
        f"This is for the project {place}. In any other, say so and stop.",
        "Run this from the project's root:",
        f"```sh\n{usage.command}\n```",
        wording.notes,
        "If a step fails, stop and show its error. Otherwise say in one line that it passed.",
    )
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def propose(workspace: Workspace, workflow: Workflow, usage: Usage, wording: Wording | None = None) -> Proposal:
    """Never safe: an agent chose these commands, and nobody has vouched for them."""
    said = wording or Wording()
    name = _name(workspace, workflow, said.name)
    path = workspace.project.config_dir / "skills" / name / "SKILL.md"
    seen = f"{workflow.title} ran {count(workflow.count, 'time')} on {count(workflow.days, 'day')}"
    return Proposal(
        id=skill_id(workspace, workflow),
        kind=proposal.SKILL,
        name=name,
        reason=f"{seen}; as a skill it would be /{name}",
        value=_VALUE,
        details=[
            f"last on {clock.iso(workflow.last)[:10]}, and in just these words on {count(usage.days, 'day')}",
            *([f"a model judged: {said.reason}"] if said.reason else []),
        ],
        edits=[Create(str(path), _text(workspace, workflow, usage, name, said))],
        steps=list(workflow.steps),
        quoted_turn=usage.turn,
        is_judged=wording is not None,
    )
