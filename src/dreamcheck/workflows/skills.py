"""Finds the skill, task, script or instruction that covers a workflow, and drafts a skill where none does.

A new skill goes into the user's own skills folder, since no file may appear in a repo unasked. Only the user can
start it, so the client loads nothing of it into other sessions, and no agent runs its commands of its own accord.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.edits import Create
from dreamcheck.changes.proposal import WEAK, Proposal
from dreamcheck.clients import registry
from dreamcheck.notes import frontmatter
from dreamcheck.repo import manifests, tasks
from dreamcheck.repo.manifests import table
from dreamcheck.repo.worktree import is_vendored
from dreamcheck.text import count, digest
from dreamcheck.textfile import TextFile
from dreamcheck.workflows import templates
from dreamcheck.workflows.counts import Steps, Usage, Workflow
from dreamcheck.workspace import Workspace

_MAX_SCRIPTS = 300
_MAX_SCRIPT_BYTES = 100_000
_MAX_NAME_CHARS = 56  # The client takes 64, and a name that is taken gets a digest added.
_PROPOSAL_VALUE = WEAK - 5  # A proposal that nobody reviews expires, so that the next can be made.
_NAME_STOPWORDS = ("task", "run", "py", "sh", "js", "scripts", "claude", "anthropic")

_FILL_IN = "Fill in each placeholder from the user's request, or ask. The latest run was:"

_SKILL_GLOBS = ("skills/*/SKILL.md", "commands/**/*.md", "commands/**/*.toml", "prompts/*.md")
_PLUGIN_SKILL_GLOBS = ("plugins/cache/*/*/*/skills/*/SKILL.md", "plugins/cache/*/*/*/commands/*.md")
_SCRIPT = re.compile(r"\.(?:sh|bash|zsh)$|(?:^|/)(?:scripts?|bin|tools|hack|\.ci|\.?mise[-/]tasks)/(?:.*/)?[^./]+$")
_MISE_FILE_TASK = re.compile(r"mise[-/]tasks/(.+?)(?:\.\w+)?$")
_MAKE_RULE = re.compile(r"^@?([\w./-]+)[^\n:=]*::?(?!=)(.*)((?:\n(?:[ \t].*)?(?=\n|\Z))*)", re.M)
_MAKE_VARIABLE = re.compile(r"^(\w+) *[:?]?= *(.*)", re.M)
_TASK_TABLES = (("scripts",), ("tasks",), ("tool", "poe", "tasks"), ("tool", "pdm", "scripts"))


class SkillWording(NamedTuple):
    """The texts of a skill that a model may write. It never writes the commands."""

    name: str = ""
    description: str = ""
    notes: str = ""
    reason: str = ""


class _Runnable(NamedTuple):
    """A skill, slash command, task, script, or section of an instruction file."""

    label: str
    steps: set[str]  # The templates that it runs.
    job: str = ""  # How another runnable would call it.


def _steps(script: str) -> set[str]:
    return {template for run in templates.from_line(script) for template in run}


def _task(runner: str, name: str, path: str, script: str, needs: list[str]) -> _Runnable:
    steps = _steps(script) | {f"make {need}" for need in needs}  # Any runner's name gives the same job.
    return _Runnable(f"the {runner} {name} in {path}", steps, templates.task_job(name))


def _make_rules(noun: str, path: str, text: str) -> Iterator[_Runnable]:
    """Yields the rules of a Makefile or a justfile, with their variables filled in."""
    text = text.replace("\r\n", "\n").replace("\\\n", " ")
    values = {"MAKE": "make"} | {name: value.strip("\"' ") for name, value in _MAKE_VARIABLE.findall(text)}
    for name, needs, recipe in _MAKE_RULE.findall(text):
        if not name.startswith("."):
            script = re.sub(r"(?m)^\s*[@+-]*", "", recipe)
            script = re.sub(r"(?:\$[({]|\{\{ *)(\w+)(?: *\}\}|[)}])", lambda m: values.get(m[1], "$X"), script)
            yield _task(noun, name, path, script, needs.partition("#")[0].split())


def _manifest_tasks(noun: str, path: str, content: bytes) -> Iterator[_Runnable]:
    document = manifests.parse(path, content)
    for keys in _TASK_TABLES:
        declared = table(document, *keys)
        for name, task in declared.items():
            texts = []
            for _, value in manifests.walk({"task": task}):
                texts += [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
            needs = [text for text in (*texts, f"pre{name}", f"post{name}") if text in declared]
            yield _task(noun, str(name), path, "\n".join(texts), needs)


class Coverage:
    """The project's skills, commands, tasks and scripts, which are read when first needed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._tree = workspace, workspace.verifier.view.tree

    def find_cover(self, steps: Steps) -> str:
        """Returns what already runs these steps, such as "the make target ci in Makefile", or ""."""
        jobs = [templates.job(step) for step in steps]
        options: set[str] = set()
        if len(steps) == 1:
            # A single command is worth a skill only for its options, so a cover must have those too.
            options = templates.options(steps[0])
            if not options and (own := next((item for item in self._runnables if item.job == jobs[0]), None)):
                return own.label
            program = jobs[0].partition(" ")[0]
            if program in self._tree.paths.files:
                return f"the script {program}"
        for label, reached in self._jobs_reached:
            if all(job in reached for job in jobs) and options <= reached[jobs[0]]:
                return label
        # A skill may also name the steps in prose: "Run ruff check, and then pytest."
        phrases = [step if job.startswith("task ") else job for step, job in zip(steps, jobs, strict=True)]
        patterns = [re.compile(rf"(?<![\w-]){re.escape(phrase)}(?![\w:-])") for phrase in (*phrases, *options)]
        return next((label for label, text in self._skills if all(p.search(text) for p in patterns)), "")

    @cached_property
    def _jobs_reached(self) -> list[tuple[str, dict[str, set[str]]]]:
        """Returns each runnable's label, and the jobs and options that it runs or calls. The smallest comes first."""
        called: dict[str, set[str]] = {}
        for runnable in self._runnables:
            called.setdefault(runnable.job, set()).update(runnable.steps)
        jobs = {step: templates.job(step) for runnable in self._runnables for step in runnable.steps}
        results = []
        for runnable in self._runnables:
            reached, pending = {runnable.job: set[str]()}, list(runnable.steps)
            while pending:
                step = pending.pop()
                if jobs[step] not in reached:
                    pending += called.get(jobs[step], ())
                reached.setdefault(jobs[step], set()).update(templates.options(step))
            results.append((runnable.label, reached))
        return sorted(results, key=lambda item: len(item[1]))

    @cached_property
    def _runnables(self) -> list[_Runnable]:
        runnables = [_Runnable(label, _steps(_code_in(text))) for label, text in self._skills]
        for note in (item.note for item in self._workspace.project.instructions):
            for _, group in groupby(note.statements, lambda statement: statement.heading):
                section = list(group)
                code = (item.text if item.kind == "line" else _code_in(item.text) for item in section)
                label = f"{self._workspace.project.display_path(note.path)}:{section[0].line}"
                runnables.append(_Runnable(label, {step for script in code for step in _steps(script)}))
        nouns = {
            posixpath.basename(name): "make target" if program == "make" else runner.noun
            for program, runner in tasks.RUNNERS.items()
            for name in runner.manifests
        } | {"pyproject.toml": "task", "config.toml": "task"}
        files = [path for path in self._tree.paths.files if posixpath.basename(path) in nouns or _SCRIPT.search(path)]
        files = sorted((path for path in files if not is_vendored(path)), key=lambda path: (path.count("/"), path))
        if len(files) > _MAX_SCRIPTS:
            self._workspace.notices.add(f"looked for workflows in {_MAX_SCRIPTS} of {len(files)} scripts and manifests")
        for path in files[:_MAX_SCRIPTS]:
            content, noun = self._tree.read(path) or b"", nouns.get(posixpath.basename(path))
            if noun in ("make target", "recipe"):
                runnables += _make_rules(noun, path, TextFile.decode(content).text)
            elif noun:
                runnables += _manifest_tasks(noun, path, content)
            elif len(content) <= _MAX_SCRIPT_BYTES and b"\0" not in content:
                task = _MISE_FILE_TASK.search(path)
                job = templates.task_job(task[1].replace("/", ":").removesuffix(":_default")) if task else path
                runnables.append(_Runnable(f"the script {path}", _steps(TextFile.decode(content).text), job))
        return runnables

    @cached_property
    def _skills(self) -> list[tuple[str, str]]:
        """Returns the label and text of each skill and slash command, unless it was made for another project."""
        project = self._workspace.project
        folders = [project.config_dir, *registry.skill_folders(project.root)]
        paths = [path for folder in folders for pattern in _SKILL_GLOBS for path in sorted(folder.glob(pattern))]
        paths += [path for pattern in _PLUGIN_SKILL_GLOBS for path in sorted(project.config_dir.glob(pattern))]
        skills = []
        for path in paths:
            note = project.read_note(path) if path.is_file() else None
            owner = table(note.frontmatter.fields, "metadata").get("distilled_in") if note else None
            if note and owner in (None, str(project.main_root)):
                label = f"the skill {path.parent.name}" if path.name == "SKILL.md" else f"the command /{path.stem}"
                skills.append((label, "\n".join(note.lines)))
        return skills


def _code_in(markdown: str) -> str:
    matches = re.findall(r"```[^\n]*\n(.*?)```|`([^`\n]+)`", markdown, re.S)
    return "\n".join(block or span for block, span in matches)


def skill_id(workspace: Workspace, workflow: Workflow) -> str:
    return queue.id_for(workspace, proposal.SKILL, *workflow.steps)


def _skill_name(workspace: Workspace, workflow: Workflow, wanted: str) -> str:
    project = workspace.project
    text = f"{project.name[:24]} {wanted or ' '.join(map(templates.job, workflow.steps))}"
    words = dict.fromkeys(word for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in _NAME_STOPWORDS)
    name = "-".join(words)[:_MAX_NAME_CHARS].strip("-") or "workflow"
    places = (project.config_dir, project.root / ".claude")
    is_taken = any((place / part).exists() for place in places for part in (f"skills/{name}", f"commands/{name}.md"))
    return f"{name}-{digest(project.main_root, *workflow.steps, length=6)}" if is_taken else name


def _skill_text(workspace: Workspace, workflow: Workflow, usage: Usage, name: str, wording: SkillWording) -> str:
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
        usage.example and f"{_FILL_IN}\n\n```sh\n{usage.example}\n```",
        wording.notes,
        "If a step fails, stop and show its error. Otherwise say in one line that it passed.",
    )
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def propose(workspace: Workspace, workflow: Workflow, usage: Usage, wording: SkillWording | None = None) -> Proposal:
    """Returns the proposal to create a skill. It is never safe, since nobody has vouched for an agent's commands."""
    is_judged = wording is not None
    wording = wording or SkillWording()
    name = _skill_name(workspace, workflow, wording.name)
    path = workspace.project.config_dir / "skills" / name / "SKILL.md"
    frequency = f"{workflow.title} ran {count(workflow.count, 'time')} on {count(workflow.days, 'day')}"
    details = [f"last on {clock.iso(workflow.last)[:10]}, and in this form on {count(usage.days, 'day')}"]
    if group := workspace.project.group:
        details.append(f"a skill loads in every project, also outside the group {group}")
    if wording.reason:
        details.append(f"a model judged: {wording.reason}")
    return Proposal(
        id=skill_id(workspace, workflow),
        kind=proposal.SKILL,
        name=name,
        reason=f"{frequency}; as a skill it would be /{name}",
        value=_PROPOSAL_VALUE,
        details=details,
        edits=[Create(str(path), _skill_text(workspace, workflow, usage, name, wording))],
        steps=list(workflow.steps),
        quoted_turn=usage.turn,
        is_judged=is_judged,
    )
