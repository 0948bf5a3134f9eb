"""What already packages a workflow: a skill, a slash command, a task of a runner, or a script."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dreamcheck.changes.context import Context
from dreamcheck.patterns import templates
from dreamcheck.patterns.recurrence import Steps
from dreamcheck.verify import documents, runners
from dreamcheck.verify.documents import table
from dreamcheck.verify.worktree import is_foreign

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
    document = documents.parse(path, content)
    for keys in _TASK_TABLES:
        tasks = table(document, *keys)
        for name, task in tasks.items():
            values = [value for _, value in documents.walk({"task": task})]
            texts = [
                v for value in values for v in (value if isinstance(value, list) else [value]) if isinstance(v, str)
            ]
            needs = [text for text in (*texts, f"pre{name}", f"post{name}") if text in tasks]
            yield _task(noun, str(name), path, "\n".join(texts), needs)


class Coverage:
    def __init__(self, context: Context) -> None:
        self._context, self._tree = context, context.verifier.world.tree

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
            for program, runner in runners.RUNNERS.items()
            for name in runner.manifests
        } | {"pyproject.toml": "task", "config.toml": "task"}
        files = [path for path in self._tree.paths.files if posixpath.basename(path) in nouns or _SCRIPT.search(path)]
        files = sorted((path for path in files if not is_foreign(path)), key=lambda path: (path.count("/"), path))
        if len(files) > _MOST_SCRIPTS:
            self._context.notices.add(f"looked for workflows in {_MOST_SCRIPTS} of {len(files)} scripts and manifests")
        for path in files[:_MOST_SCRIPTS]:
            content, noun = self._tree.read(path) or b"", nouns.get(posixpath.basename(path))
            if noun in ("make target", "recipe"):
                found += _rules(noun, path, documents.text(content))
            elif noun:
                found += _declared(noun, path, content)
            elif len(content) <= _LONGEST_SCRIPT and b"\0" not in content:
                task = _FILE_TASK.search(path)
                job = templates.task_job(task[1].replace("/", ":").removesuffix(":_default")) if task else path
                found.append(Package(f"the script {path}", _steps(documents.text(content)), job))
        return found

    @cached_property
    def _skills(self) -> list[tuple[str, str]]:
        project = self._context.project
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
