"""Which store, settings, back end and hooks are in use, and what is wrong with them."""

import importlib.util
import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dreamcheck import clock, config, git
from dreamcheck.actions import failures, install
from dreamcheck.agents import registration
from dreamcheck.agents.claude import settings as client_settings
from dreamcheck.agents.project import Project
from dreamcheck.changes import journal
from dreamcheck.dream import marker
from dreamcheck.errors import DreamcheckError, count
from dreamcheck.history import reading
from dreamcheck.models import judge, ledger
from dreamcheck.redact import redact
from dreamcheck.state import database, recovery


class Check(Struct):
    name: str
    state: Literal["ok", "note", "problem"]
    detail: str
    remedy: str = ""


class Diagnosis(Struct):
    checks: list[Check]


def _git(project: Project) -> Iterator[Check]:
    version = git.run(project.root, "--version").decode().strip()
    if project.repo is None or project.repo.shallow or project.head is None:
        yield Check(
            "git", "note", f"{version}; {project.root} has no full history", "Without it, little can be proved stale."
        )
    else:
        yield Check("git", "ok", version)


def _store(project: Project) -> Iterator[Check]:
    project.require_own_store()
    marker.read(project)
    folder = project.memory_dir
    if folder.exists() and not os.access(folder, os.W_OK):
        yield Check("store", "problem", f"{folder} cannot be written", "Make it writable.")
    elif not project.memory_enabled:
        yield Check(
            "store",
            "problem",
            "auto memory is turned off in Claude Code",
            "Remove autoMemoryEnabled or CLAUDE_CODE_DISABLE_AUTO_MEMORY.",
        )
    else:
        yield Check(
            "store", "note" if project.shares_store else "ok", f"{folder}: {count(len(project.store.facts), 'fact')}"
        )


def _settings(project: Project) -> Iterator[Check]:
    used = [str(path) for path in (config.user_file(), project.root / config.REPO_FILE) if path.exists()]
    yield Check("settings", "ok", ", ".join(used) or f"the defaults; yours would go in {config.user_file()}")


def _data(project: Project) -> Iterator[Check]:
    history = (
        f"history is kept for {project.settings.history.keep_days} days"
        if reading.is_enabled(project)
        else "history is off"
    )
    if recovery.is_damaged():
        yield Check(
            "data",
            "problem",
            f"{database.location()} is damaged; your notes are not in it",
            "Run `dreamcheck doctor --repair`.",
        )
        return
    if database.location().exists():
        with database.connect() as db:
            if journal.unfinished(db):
                yield Check("data", "note", "a change was interrupted", "The next command rolls it back.")
    yield Check("data", "ok", f"{config.data_dir()}; {history}")


def _errors(_: Project) -> Iterator[Check]:
    log = failures.location()
    if log.exists() and log.stat().st_size and clock.iso(log.stat().st_mtime) > clock.now(-7):
        last = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        yield Check(
            "errors",
            "problem",
            f"a hook, job or command failed lately: {last[:200]}",
            f"Read {log}, and delete it once that is mended.",
        )


def _hooks(project: Project) -> Iterator[Check]:
    plugin, installed = install.plugin_is_enabled(project.layers), install.receipts().clients
    if client_settings.lookup(project.layers, "disableAllHooks")[:1] == [True]:
        yield Check(
            "hooks", "problem", "disableAllHooks is set in Claude Code", "Remove it to be warned of stale notes."
        )
    elif plugin and "claude" in installed:
        yield Check(
            "hooks",
            "problem",
            "both the plugin and `install claude` register them",
            "Run `dreamcheck uninstall claude`.",
        )
    elif plugin:
        yield Check("hooks", "ok", "Claude Code has the plugin")
    elif "claude" not in installed:
        yield Check(
            "hooks",
            "note",
            "Claude Code does not run dreamcheck",
            "Install the plugin, or run `dreamcheck install claude`.",
        )
    yield from (_registered(client, entries) for client, entries in installed.items() if client != "path")


def _registered(client: str, entries: list[registration.Entry]) -> Check:
    try:
        lost = [e.what for e in entries if not registration.is_present(e, f.raw if (f := install.read(e.file)) else "")]
    except DreamcheckError as error:
        return Check(client, "problem", str(error))
    programs = (e.value["command"] for e in entries if isinstance(e.value, dict) and "command" in e.value)
    lost += [f"the program {program}" for program in programs if not Path(program).exists()]
    remedy = f"Run `dreamcheck install {client}`."
    if lost:
        return Check(client, "problem", f"missing: {', '.join(lost)}", remedy)
    if {e.text for e in entries if e.file.endswith(".md")} - {e.text for e in install.wanted(client)}:
        return Check(client, "problem", "its skills are those of another version", remedy)
    used = dict.fromkeys(e.file for e in entries if not e.file.endswith(".md"))
    return Check(client, "ok", f"registered in {', '.join(used)}")


def _path(_: Project) -> Iterator[Check]:
    found, link = shutil.which("dreamcheck"), install.link_location()
    if link.is_symlink() and not link.exists():
        yield Check("command", "problem", f"{link} points to nothing", "Remove it, and run `dreamcheck install path`.")
    elif link.exists() or (found and "plugins" not in Path(found).parts):
        yield Check("command", "ok", str(link if link.exists() else found))
    else:
        yield Check("command", "note", "`dreamcheck` is not on your own PATH", "Run `dreamcheck install path`.")


def _backend_on_offer() -> str:
    keyed = [name for name, backend in judge.BACKENDS.items() if os.environ.get(backend.key_variable)]
    if keyed:
        return f"`dreamcheck config backend.name {keyed[0]}` would use your key."
    if shutil.which("claude"):
        return (
            "`dreamcheck config backend.name claude` has `claude -p` judge unattended dreams. It needs no key,"
            " but spends your Claude quota."
        )
    return ""


def _backend(project: Project) -> Iterator[Check]:
    name = project.settings.backend.name
    if name == "none":
        remedy = _backend_on_offer()
        yield Check(
            "back end", "note" if remedy else "ok", "none: rules judge, or the agent when you say dream", remedy
        )
        return
    chosen = judge.chosen(project.settings.backend, name)
    lacks = {
        "`claude` on the PATH": name == "claude" and not shutil.which("claude"),
        f"dreamcheck's [{name}] extra": name != "claude" and not importlib.util.find_spec(name),
        "backend.model": not chosen.model,
        f"the variable {chosen.api_key_env}": name != "claude"
        and not os.environ.get(chosen.api_key_env)
        and not (name == "openai" and chosen.base_url),
    }
    if missing := [what for what, is_lacking in lacks.items() if is_lacking]:
        yield Check(
            "back end",
            "problem",
            redact(f"{name} needs {' and '.join(missing)}"),
            "Until then, dreams use rules alone.",
        )
        return
    with database.throwaway(copied=False) if not database.location().exists() else database.connect() as db:
        db.select_project(project.main_root, project.memory_dir, register=False)
        own = (call for call in ledger.calls(db) if (call.backend, call.model) == (name, chosen.model))
        outcome = next((call.outcome for call in own), "ok")
    where = redact(f" at {chosen.base_url}") if chosen.base_url and name != "claude" else ""
    quota = "; it spends your Claude quota" if name == "claude" else ""
    detail = f"{name}, model {chosen.model}{where}{quota}"
    yield (
        Check("back end", "ok", detail)
        if outcome == "ok"
        else Check("back end", "problem", f"{detail}; its last call ended in {outcome}", "See `dreamcheck log --llm`.")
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
        return Diagnosis([Check("data", "ok", "there is nothing to repair")])
    backup = recovery.backup_location()
    source = f"the backup of {clock.iso(backup.stat().st_mtime)[:16]}Z" if backup.exists() else ""
    partial = recovery.repair()
    gaps = (
        f"{count(len(partial), 'table')} could not be read whole;"
        f" {f'{source} filled in' if source else 'there was no backup'}"
    )
    detail = f"repaired: {gaps if partial else 'every row was saved'}"
    return Diagnosis(
        [Check("data", "note" if partial else "ok", detail, f"The damaged file is now {recovery.damaged_location()}.")]
    )


def doctor(directory: Path) -> Diagnosis:
    """Reads only, and calls no model. One failure does not stop the other checks."""
    if not directory.is_dir():
        raise DreamcheckError(f"{directory}: no such folder")
    try:
        opened = Project(directory)
    except DreamcheckError as error:
        return Diagnosis(
            [Check("settings", "problem", str(error), "Nothing else can be checked until this is mended.")]
        )
    checks: list[Check] = []
    with closing(opened) as project:
        for name, examine in _CHECKS.items():
            try:
                checks += examine(project)
            except (DreamcheckError, OSError) as error:
                checks.append(Check(name, "problem", str(error)))
        return Diagnosis(
            [
                *checks,
                *(Check("notice", "note", notice) for notice in project.notices if "history proves" not in notice),
            ]
        )
