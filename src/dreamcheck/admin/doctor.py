"""Reports which store, settings, backend and hooks are in use, and what is wrong with them."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dreamcheck import clock, config, errorlog, git, paths, system
from dreamcheck.admin import client_config, install
from dreamcheck.changes import journal, marker
from dreamcheck.clients import registry
from dreamcheck.clients.claude import ClaudeCode, locations
from dreamcheck.clients.entries import ConfigEntry
from dreamcheck.db import database, recovery
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import ingest
from dreamcheck.llm import client
from dreamcheck.project import Project
from dreamcheck.redact import redact
from dreamcheck.text import count, decode

_BACKEND = "back end"  # The check's name is a JSON value, so it keeps this spelling.


class DoctorCheck(Struct):
    name: str
    state: Literal["ok", "note", "problem"]
    detail: str
    remedy: str = ""


class Diagnosis(Struct):
    checks: list[DoctorCheck]


def _git(project: Project) -> Iterator[DoctorCheck]:
    version = decode(git.run(project.root, "--version")).strip()
    if project.repo is None or project.repo.shallow or project.head is None:
        detail = f"{version}; {project.root} has no full history"
        yield DoctorCheck("git", "note", detail, "Without it, little can be proved stale.")
    else:
        yield DoctorCheck("git", "ok", version)


def _store(project: Project) -> Iterator[DoctorCheck]:
    project.require_own_store()
    marker.read(project)
    folder = project.memory_dir
    if folder.exists() and not os.access(folder, os.W_OK):
        yield DoctorCheck("store", "problem", f"{folder} cannot be written", "Make it writable.")
    elif not project.memory_enabled:
        remedy = "Remove autoMemoryEnabled or CLAUDE_CODE_DISABLE_AUTO_MEMORY."
        yield DoctorCheck("store", "problem", "auto memory is turned off in Claude Code", remedy)
    else:
        detail = f"{folder}: {count(len(project.store.facts), 'fact')}"
        yield DoctorCheck("store", "note" if project.shares_store else "ok", detail)


def _settings(project: Project) -> Iterator[DoctorCheck]:
    used = [str(path) for path in (paths.settings_file(), project.root / config.REPO_FILE) if path.exists()]
    yield DoctorCheck("settings", "ok", ", ".join(used) or f"the defaults; yours would go in {paths.settings_file()}")


def _data(project: Project) -> Iterator[DoctorCheck]:
    if recovery.is_damaged():
        detail = f"{database.location()} is damaged; your notes are not in it"
        yield DoctorCheck("data", "problem", detail, "Run `dreamcheck doctor --repair`.")
        return
    if database.location().exists():
        with database.connect() as db:
            if journal.unfinished(db):
                yield DoctorCheck("data", "note", "a change was interrupted", "The next command rolls it back.")
            if recovery.is_behind_backup(db):
                detail = f"{database.location()} holds less than {recovery.backup_name()}, so that is not replaced"
                yield DoctorCheck("data", "problem", detail, "Delete the one that you do not want.")
    history = f"kept for {project.settings.history.keep_days} days" if ingest.is_enabled(project) else "off"
    yield DoctorCheck("data", "ok", f"{paths.data_dir()}; history is {history}")


def _errors(_: Project) -> Iterator[DoctorCheck]:
    log = errorlog.location()
    if log.exists() and log.stat().st_size and clock.iso(log.stat().st_mtime) > clock.now(-7):
        last_line = decode(log.read_bytes().strip().rpartition(b"\n")[2])
        detail = f"a hook, job or command failed in the last week: {last_line[:200]}"
        yield DoctorCheck("errors", "problem", detail, f"Read {log}, and delete it once that is fixed.")


def _hooks(project: Project) -> Iterator[DoctorCheck]:
    has_plugin = install.plugin_is_enabled(project.layers)
    installed = install.load_receipts().clients
    if locations.lookup_setting(project.layers, "disableAllHooks")[:1] == [True]:
        remedy = "Remove it to be warned of stale notes."
        yield DoctorCheck("hooks", "problem", "disableAllHooks is set in Claude Code", remedy)
    elif has_plugin and ClaudeCode.name in installed:
        remedy = "Run `dreamcheck uninstall claude`."
        yield DoctorCheck("hooks", "problem", "both the plugin and `install claude` register them", remedy)
    elif has_plugin:
        yield DoctorCheck("hooks", "ok", "Claude Code has the plugin")
    elif ClaudeCode.name not in installed:
        remedy = "Install the plugin, or run `dreamcheck install claude`."
        yield DoctorCheck("hooks", "note", "Claude Code does not run dreamcheck", remedy)
    yield from (_registration(name, entries) for name, entries in installed.items() if name in registry.installable())


def _registration(name: str, entries: list[ConfigEntry]) -> DoctorCheck:
    """Checks that what `install` added for a client is still there, and still current."""
    try:
        missing = [e.what for e in entries if not client_config.is_present(e, install.read_text(e.file) or "")]
    except DreamcheckError as error:
        return DoctorCheck(name, "problem", str(error))
    programs = (e.value["command"] for e in entries if isinstance(e.value, dict) and "args" in e.value)
    missing += [f"the program {program}" for program in programs if not Path(program).exists()]
    remedy = f"Run `dreamcheck install {name}`."
    if missing:
        return DoctorCheck(name, "problem", f"missing: {', '.join(missing)}", remedy)
    if {e.text for e in install.wanted_entries(name) if e.is_skill} - {e.text for e in entries}:
        return DoctorCheck(name, "problem", "another version registered it", remedy)
    files = dict.fromkeys(e.file for e in entries if not e.is_skill)
    return DoctorCheck(name, "ok", f"registered in {', '.join(files)}")


def _command(_: Project) -> Iterator[DoctorCheck]:
    program, link = system.find_program("dreamcheck", or_script=True), install.link_location()
    if link.is_symlink() and not link.exists():
        remedy = "Remove it, and run `dreamcheck install path`."
        yield DoctorCheck("command", "problem", f"{link} points to nothing", remedy)
    elif link.exists():
        yield DoctorCheck("command", "ok", str(link))
    elif program and "plugins" not in Path(program).parts:  # The plugin's copy is on the PATH only inside the client.
        yield DoctorCheck("command", "ok", program)
    else:
        yield DoctorCheck("command", "note", "`dreamcheck` is not on your own PATH", "Run `dreamcheck install path`.")


def _suggest_backend() -> str:
    keyed = [name for name, backend in client.BACKENDS.items() if os.environ.get(backend.key_variable)]
    if keyed:
        return f"`dreamcheck config backend.name {keyed[0]}` would use your key."
    if system.find_program("claude", or_script=True):
        cost = "It needs no key, but spends your Claude quota."
        return f"`dreamcheck config backend.name claude` has `claude -p` judge unattended dreams. {cost}"
    return ""


def _backend(project: Project) -> Iterator[DoctorCheck]:
    name = project.settings.backend.name
    if name == "none":
        remedy = _suggest_backend()
        detail = "none: rules judge, or your agent does when you ask it to dream"
        yield DoctorCheck(_BACKEND, "note" if remedy else "ok", detail, remedy)
        return
    chosen = client.settings_for(project.settings.backend, name)
    if missing := client.BACKENDS[name].missing(chosen):
        detail = redact(f"{name} needs {' and '.join(missing)}")
        yield DoctorCheck(_BACKEND, "problem", detail, "Until then, dreams use rules alone.")
        return
    with database.connect() if database.location().exists() else database.temporary(copied=False) as db:
        db.select_project(project.main_root, project.memory_dir, register=False)
        own = (call for call in client.logged_calls(db) if (call.backend, call.model) == (name, chosen.model))
        outcome = next((call.outcome for call in own), "ok")
    detail = f"{name}, model {chosen.model}"
    if name == "claude":
        detail += "; it spends your Claude quota"
    elif chosen.base_url:
        detail += redact(f" at {chosen.base_url}")
    if outcome == "ok":
        yield DoctorCheck(_BACKEND, "ok", detail)
    else:
        detail += f"; its last call ended in {outcome}"
        yield DoctorCheck(_BACKEND, "problem", detail, "See `dreamcheck log --llm`.")


_CHECKS = {
    "git": _git,
    "store": _store,
    "settings": _settings,
    "data": _data,
    "errors": _errors,
    "hooks": _hooks,
    "command": _command,
    _BACKEND: _backend,
}


def repair_database() -> Diagnosis:
    if not recovery.is_damaged():
        return Diagnosis([DoctorCheck("data", "ok", "there is nothing to repair")])
    source = f"{recovery.backup_name()} filled in" if database.backup_location().exists() else "there was no backup"
    partial = recovery.repair()
    outcome = f"{count(len(partial), 'table')} could not be read whole; {source}" if partial else "every row was saved"
    remedy = f"The damaged file is now {recovery.damaged_location()}." if recovery.damaged_location().exists() else ""
    return Diagnosis([DoctorCheck("data", "note" if partial else "ok", f"repaired: {outcome}", remedy)])


def diagnose(directory: Path) -> Diagnosis:
    """Runs every check, even after one fails. It changes nothing and calls no model."""
    if not directory.is_dir():
        raise DreamcheckError(f"{directory}: no such folder")
    try:
        project = Project(directory)
    except DreamcheckError as error:
        remedy = "Nothing else can be checked until this is fixed."
        return Diagnosis([DoctorCheck("settings", "problem", str(error), remedy)])
    checks: list[DoctorCheck] = []
    with closing(project):
        for name, examine in _CHECKS.items():
            try:
                checks += examine(project)
            except (DreamcheckError, OSError) as error:
                checks.append(DoctorCheck(name, "problem", str(error)))
    # The git check has reported a missing history already.
    checks += [DoctorCheck("notice", "note", text) for text in project.notices if text != project.no_history_notice]
    return Diagnosis(checks)
