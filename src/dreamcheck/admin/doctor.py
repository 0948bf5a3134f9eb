"""Which store, settings, back end and hooks are in use, and what is wrong with them.

Whether a text that is meant for strangers gives away anything of this project.
"""

import importlib.util
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dreamcheck import clock, config, errorlog, git, paths
from dreamcheck.admin import client_config, install
from dreamcheck.changes import journal, marker
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.clients.claude import locations
from dreamcheck.db import database, recovery
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest, queries
from dreamcheck.llm import client, ledger
from dreamcheck.project import Project
from dreamcheck.redact import redact, scan
from dreamcheck.text import count
from dreamcheck.workspace import Workspace


class DoctorCheck(Struct):
    name: str
    state: Literal["ok", "note", "problem"]
    detail: str
    remedy: str = ""


class Diagnosis(Struct):
    checks: list[DoctorCheck]


def _git(project: Project) -> Iterator[DoctorCheck]:
    version = git.run(project.root, "--version").decode().strip()
    if project.repo is None or project.repo.shallow or project.head is None:
        yield DoctorCheck(
            "git", "note", f"{version}; {project.root} has no full history", "Without it, little can be proved stale."
        )
    else:
        yield DoctorCheck("git", "ok", version)


def _store(project: Project) -> Iterator[DoctorCheck]:
    project.require_own_store()
    marker.read(project)
    folder = project.memory_dir
    if folder.exists() and not os.access(folder, os.W_OK):
        yield DoctorCheck("store", "problem", f"{folder} cannot be written", "Make it writable.")
    elif not project.memory_enabled:
        yield DoctorCheck(
            "store",
            "problem",
            "auto memory is turned off in Claude Code",
            "Remove autoMemoryEnabled or CLAUDE_CODE_DISABLE_AUTO_MEMORY.",
        )
    else:
        yield DoctorCheck(
            "store", "note" if project.shares_store else "ok", f"{folder}: {count(len(project.store.facts), 'fact')}"
        )


def _settings(project: Project) -> Iterator[DoctorCheck]:
    used = [str(path) for path in (paths.settings_file(), project.root / config.REPO_FILE) if path.exists()]
    yield DoctorCheck("settings", "ok", ", ".join(used) or f"the defaults; yours would go in {paths.settings_file()}")


def _data(project: Project) -> Iterator[DoctorCheck]:
    history = (
        f"history is kept for {project.settings.history.keep_days} days"
        if ingest.is_enabled(project)
        else "history is off"
    )
    if recovery.is_damaged():
        yield DoctorCheck(
            "data",
            "problem",
            f"{database.location()} is damaged; your notes are not in it",
            "Run `dreamcheck doctor --repair`.",
        )
        return
    if database.location().exists():
        with database.connect() as db:
            if journal.unfinished(db):
                yield DoctorCheck("data", "note", "a change was interrupted", "The next command rolls it back.")
    yield DoctorCheck("data", "ok", f"{paths.data_dir()}; {history}")


def _errors(_: Project) -> Iterator[DoctorCheck]:
    log = errorlog.location()
    if log.exists() and log.stat().st_size and clock.iso(log.stat().st_mtime) > clock.now(-7):
        last = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        yield DoctorCheck(
            "errors",
            "problem",
            f"a hook, job or command failed lately: {last[:200]}",
            f"Read {log}, and delete it once that is mended.",
        )


def _hooks(project: Project) -> Iterator[DoctorCheck]:
    plugin, installed = install.plugin_is_enabled(project.layers), install.receipts().clients
    if locations.lookup_setting(project.layers, "disableAllHooks")[:1] == [True]:
        yield DoctorCheck(
            "hooks", "problem", "disableAllHooks is set in Claude Code", "Remove it to be warned of stale notes."
        )
    elif plugin and "claude" in installed:
        yield DoctorCheck(
            "hooks",
            "problem",
            "both the plugin and `install claude` register them",
            "Run `dreamcheck uninstall claude`.",
        )
    elif plugin:
        yield DoctorCheck("hooks", "ok", "Claude Code has the plugin")
    elif "claude" not in installed:
        yield DoctorCheck(
            "hooks",
            "note",
            "Claude Code does not run dreamcheck",
            "Install the plugin, or run `dreamcheck install claude`.",
        )
    yield from (_registered(client, entries) for client, entries in installed.items() if client != "path")


def _registered(client: str, entries: list[client_config.ConfigEntry]) -> DoctorCheck:
    try:
        lost = [
            e.what for e in entries if not client_config.is_present(e, f.raw if (f := install.read(e.file)) else "")
        ]
    except DreamcheckError as error:
        return DoctorCheck(client, "problem", str(error))
    programs = (e.value["command"] for e in entries if isinstance(e.value, dict) and "command" in e.value)
    lost += [f"the program {program}" for program in programs if not Path(program).exists()]
    remedy = f"Run `dreamcheck install {client}`."
    if lost:
        return DoctorCheck(client, "problem", f"missing: {', '.join(lost)}", remedy)
    if {e.text for e in entries if e.file.endswith(".md")} - {e.text for e in install.wanted(client)}:
        return DoctorCheck(client, "problem", "its skills are those of another version", remedy)
    used = dict.fromkeys(e.file for e in entries if not e.file.endswith(".md"))
    return DoctorCheck(client, "ok", f"registered in {', '.join(used)}")


def _path(_: Project) -> Iterator[DoctorCheck]:
    found, link = shutil.which("dreamcheck"), install.link_location()
    if link.is_symlink() and not link.exists():
        yield DoctorCheck(
            "command", "problem", f"{link} points to nothing", "Remove it, and run `dreamcheck install path`."
        )
    elif link.exists() or (found and "plugins" not in Path(found).parts):
        yield DoctorCheck("command", "ok", str(link if link.exists() else found))
    else:
        yield DoctorCheck("command", "note", "`dreamcheck` is not on your own PATH", "Run `dreamcheck install path`.")


def _backend_on_offer() -> str:
    keyed = [name for name, backend in client.BACKENDS.items() if os.environ.get(backend.key_variable)]
    if keyed:
        return f"`dreamcheck config backend.name {keyed[0]}` would use your key."
    if shutil.which("claude"):
        return (
            "`dreamcheck config backend.name claude` has `claude -p` judge unattended dreams. It needs no key,"
            " but spends your Claude quota."
        )
    return ""


def _backend(project: Project) -> Iterator[DoctorCheck]:
    name = project.settings.backend.name
    if name == "none":
        remedy = _backend_on_offer()
        yield DoctorCheck(
            "back end", "note" if remedy else "ok", "none: rules judge, or the agent when you say dream", remedy
        )
        return
    chosen = client.settings_for(project.settings.backend, name)
    lacks = {
        "`claude` on the PATH": name == "claude" and not shutil.which("claude"),
        f"dreamcheck's [{name}] extra": name != "claude" and not importlib.util.find_spec(name),
        "backend.model": not chosen.model,
        f"the variable {chosen.api_key_env}": name != "claude"
        and not os.environ.get(chosen.api_key_env)
        and not (name == "openai" and chosen.base_url),
    }
    if missing := [what for what, is_lacking in lacks.items() if is_lacking]:
        yield DoctorCheck(
            "back end",
            "problem",
            redact(f"{name} needs {' and '.join(missing)}"),
            "Until then, dreams use rules alone.",
        )
        return
    with database.temporary(copied=False) if not database.location().exists() else database.connect() as db:
        db.select_project(project.main_root, project.memory_dir, register=False)
        own = (call for call in ledger.calls(db) if (call.backend, call.model) == (name, chosen.model))
        outcome = next((call.outcome for call in own), "ok")
    where = redact(f" at {chosen.base_url}") if chosen.base_url and name != "claude" else ""
    quota = "; it spends your Claude quota" if name == "claude" else ""
    detail = f"{name}, model {chosen.model}{where}{quota}"
    yield (
        DoctorCheck("back end", "ok", detail)
        if outcome == "ok"
        else DoctorCheck(
            "back end", "problem", f"{detail}; its last call ended in {outcome}", "See `dreamcheck log --llm`."
        )
    )


_CHECKS = {
    "git": _git,
    "store": _store,
    "settings": _settings,
    "data": _data,
    "errors": _errors,
    "hooks": _hooks,
    "command": _path,
    "back end": _backend,
}


def repair() -> Diagnosis:
    if not recovery.is_damaged():
        return Diagnosis([DoctorCheck("data", "ok", "there is nothing to repair")])
    backup = recovery.backup_location()
    source = f"the backup of {clock.iso(backup.stat().st_mtime)[:16]}Z" if backup.exists() else ""
    partial = recovery.repair()
    gaps = (
        f"{count(len(partial), 'table')} could not be read whole;"
        f" {f'{source} filled in' if source else 'there was no backup'}"
    )
    detail = f"repaired: {gaps if partial else 'every row was saved'}"
    return Diagnosis(
        [
            DoctorCheck(
                "data", "note" if partial else "ok", detail, f"The damaged file is now {recovery.damaged_location()}."
            )
        ]
    )


def doctor(directory: Path) -> Diagnosis:
    """Reads only, and calls no model. One failure does not stop the other checks."""
    if not directory.is_dir():
        raise DreamcheckError(f"{directory}: no such folder")
    try:
        opened = Project(directory)
    except DreamcheckError as error:
        return Diagnosis(
            [DoctorCheck("settings", "problem", str(error), "Nothing else can be checked until this is mended.")]
        )
    checks: list[DoctorCheck] = []
    with closing(opened) as project:
        for name, examine in _CHECKS.items():
            try:
                checks += examine(project)
            except (DreamcheckError, OSError) as error:
                checks.append(DoctorCheck(name, "problem", str(error)))
        return Diagnosis(
            [
                *checks,
                *(
                    DoctorCheck("notice", "note", notice)
                    for notice in project.notices
                    if "history proves" not in notice
                ),
            ]
        )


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


def _private_texts(workspace: Workspace) -> Iterator[str]:
    project = workspace.project
    yield from (note.file.text for note in (*project.store.notes, *project.global_store.notes))
    yield from (item.note.file.text for item in project.instructions)
    yield from (turn.text for _, turn in queries.human_turns(workspace.db, after=0))
    if project.repo and project.head:
        yield from (commit.message for commit in project.repo.commits("-500", "HEAD", "--"))


def _private_names(workspace: Workspace) -> set[str]:
    """A fact's name that is one plain word would be found in any text."""
    project = workspace.project
    facts = (fact for fact in (*project.store.facts, *project.global_store.facts))
    names = {project.name, *(name for f in facts for name in (f.name, f.path.name) if not name.isalpha())}
    return {name.lower() for name in names | {path for path in workspace.verifier.view.tree.paths.files if "/" in path}}


def check_shareable(directory: Path, text: str) -> Diagnosis:
    with open_workspace(directory, Mode.READ) as workspace:
        own = _runs(text)
        quoted = set[tuple[str, ...]]().union(*(own & _runs(private) for private in _private_texts(workspace)))
        names, root = _private_names(workspace) - {"dreamcheck"}, str(workspace.project.main_root)
    secret_lines, checks, earlier = {secret.line for secret in scan(text)[1]}, [], ""
    for number, line in enumerate(text.split("\n"), 1):
        causes = {
            "holds a secret or an address": number in secret_lines,
            "holds a path of this machine": root in line or _FULL_PATH.search(line),
            "names the project, or a file or fact of it": not names.isdisjoint(_names_in(line)),
            "quotes a note, a session or a commit": (_runs(f"{earlier} {line}") - _runs(earlier)) & quoted,
        }
        checks += [DoctorCheck(f"line {number}", "problem", cause) for cause, applies in causes.items() if applies]
        earlier = line
    return Diagnosis(
        checks
        or [DoctorCheck("shareable", "ok", "no secret, path, name or quotation found; read it before you send it")]
    )
