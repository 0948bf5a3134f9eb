"""Checks whether a text that is meant for strangers, such as a bug report, gives away anything of the project."""

import re
from collections.abc import Iterator
from pathlib import Path

from dreamcheck.admin.doctor import Diagnosis, DoctorCheck
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.history import queries
from dreamcheck.redact import scan
from dreamcheck.workspace import Workspace

_QUOTE_WORDS = 5  # This many words in a row count as a quotation.
_MAX_PATH_PARTS = 20
_NAME = re.compile(r"[\w./\\:~-]*\w")
_FULL_PATH = re.compile(r"~/|/(?:home|Users|root)/|[A-Za-z]:\\")  # "~/x", "/home/me" or "C:\x".


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[\u3040-\u9fff]|\w+", text.lower())  # Each Chinese or Japanese character is a word.
    return {tuple(words[at : at + _QUOTE_WORDS]) for at in range(len(words) - _QUOTE_WORDS + 1)}


def _names_in(line: str) -> Iterator[str]:
    """Yields each word and each stretch of a path, so that `./src/app.py:3` gives `src/app.py` among others."""
    for word in _NAME.findall(line.lower()):
        parts = re.split(r"[/\\:]", word)
        for end in range(1, len(parts) + 1):
            yield from ("/".join(parts[start:end]) for start in range(max(0, end - _MAX_PATH_PARTS), end))


def _private_texts(workspace: Workspace) -> Iterator[str]:
    project = workspace.project
    yield from (note.file.text for note in (*project.store.notes, *project.global_store.notes))
    yield from (item.note.file.text for item in project.instructions)
    yield from (turn.text for turn in queries.human_turns(workspace.db, with_withdrawn=True))
    if project.repo and project.head:
        yield from (commit.message for commit in project.repo.commits("-500", "HEAD", "--"))


def _private_names(workspace: Workspace) -> set[str]:
    """Returns the names of the project, its facts and its files, without plain words, which any text may hold."""
    project = workspace.project
    facts = (*project.store.facts, *project.global_store.facts)
    names = {project.name, *(name for f in facts for name in (f.name, f.path.name) if not name.isalpha())}
    return {name.lower() for name in names | {path for path in workspace.verifier.view.tree.paths.files if "/" in path}}


def check_shareable(directory: Path, text: str) -> Diagnosis:
    with open_workspace(directory, Mode.READ) as workspace:
        own = _phrases(text)
        quoted = set[tuple[str, ...]]().union(*(own & _phrases(private) for private in _private_texts(workspace)))
        names = _private_names(workspace) - {"dreamcheck"}
        root = str(workspace.project.main_root)
    secret_lines = {secret.line for secret in scan(text)[1]}
    checks = []
    earlier = ""  # A quotation may start on the line before.
    for number, line in enumerate(text.split("\n"), 1):
        causes = {
            "holds a secret or an address": number in secret_lines,
            "holds a path of this machine": root in line or _FULL_PATH.search(line),
            "names the project, or a file or fact of it": not names.isdisjoint(_names_in(line)),
            "quotes a note, a session or a commit": (_phrases(f"{earlier} {line}") - _phrases(earlier)) & quoted,
        }
        checks += [DoctorCheck(f"line {number}", "problem", cause) for cause, applies in causes.items() if applies]
        earlier = line
    all_clear = DoctorCheck("shareable", "ok", "no secret, path, name or quotation found; read it before you send it")
    return Diagnosis(checks or [all_clear])
