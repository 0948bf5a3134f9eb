"""Whether a text that is meant for strangers gives away anything of this project."""

import re
from collections.abc import Iterator
from pathlib import Path

from dreamcheck import redact
from dreamcheck.actions.doctor import Check, Diagnosis
from dreamcheck.actions.opening import opened
from dreamcheck.changes.context import Context
from dreamcheck.history import queries

_RUN = 5  # So many words in a row are a quotation.
_DEPTH = 20  # Folders in a path.
_NAME = re.compile(r"[\w./\\:~-]*\w")
_FULL_PATH = re.compile(r"~/|/(?:home|Users|root)/|[A-Za-z]:\\")


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[\u3040-\u9fff]|\w+", text.lower())
    return {tuple(words[at : at + _RUN]) for at in range(len(words) - _RUN + 1)}


def _names_in(line: str) -> Iterator[str]:
    """A path may hold one anywhere, as in `./src/app.py:3`."""
    for word in _NAME.findall(line.lower()):
        parts = re.split(r"[/\\:]", word)
        for end in range(1, len(parts) + 1):
            yield from ("/".join(parts[start:end]) for start in range(max(0, end - _DEPTH), end))


def _private_texts(context: Context) -> Iterator[str]:
    project = context.project
    yield from (note.file.text for note in (*project.store.notes, *project.global_store.notes))
    yield from (item.note.file.text for item in project.instructions)
    yield from (turn.text for _, turn in queries.human_turns(context.db, after=0))
    if project.repo and project.head:
        yield from (commit.message for commit in project.repo.commits("-500", "HEAD", "--"))


def _private_names(context: Context) -> set[str]:
    """A fact's name that is one plain word would be found in any text."""
    project = context.project
    facts = (fact for fact in (*project.store.facts, *project.global_store.facts))
    names = {project.name, *(name for f in facts for name in (f.name, f.path.name) if not name.isalpha())}
    return {name.lower() for name in names | {path for path in context.verifier.world.tree.paths.files if "/" in path}}


def shareable(directory: Path, text: str) -> Diagnosis:
    with opened(directory, "look") as context:
        own = _runs(text)
        quoted = set[tuple[str, ...]]().union(*(own & _runs(private) for private in _private_texts(context)))
        names, root = _private_names(context) - {"dreamcheck"}, str(context.project.main_root)
    secret_lines, checks, earlier = {secret.line for secret in redact.scan(text)[1]}, [], ""
    for number, line in enumerate(text.split("\n"), 1):
        causes = {
            "holds a secret or an address": number in secret_lines,
            "holds a path of this machine": root in line or _FULL_PATH.search(line),
            "names the project, or a file or fact of it": not names.isdisjoint(_names_in(line)),
            "quotes a note, a session or a commit": (_runs(f"{earlier} {line}") - _runs(earlier)) & quoted,
        }
        checks += [Check(f"line {number}", "problem", cause) for cause, applies in causes.items() if applies]
        earlier = line
    return Diagnosis(
        checks or [Check("shareable", "ok", "no secret, path, name or quotation found; read it before you send it")]
    )
