"""Registers dreamcheck with clients, and keeps receipts so that `uninstall` removes exactly that."""

import os
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from dreamcheck import fs, paths, system, textfile
from dreamcheck.admin import client_config
from dreamcheck.clients import registry
from dreamcheck.clients.claude import ClaudeCode, locations
from dreamcheck.clients.entries import ConfigEntry
from dreamcheck.errors import DreamcheckError, NewerFormat, Notices
from dreamcheck.textfile import TextFile

FORMAT = 1
PATH_LINK = "path"  # The name that stands for the link in ~/.local/bin, in place of a client's.
_MAX_CONFIG_BYTES = 100_000_000


class Receipts(Struct):
    dreamcheck_format: int = FORMAT
    clients: dict[str, list[ConfigEntry]] = {}


class InstallChange(Struct):
    client: str
    file: str
    what: str
    text: str


class InstallResult(Struct):
    changes: list[InstallChange]
    applied: bool
    notices: list[str]


class _Plan(Struct):
    new: list[ConfigEntry] = []
    kept: list[ConfigEntry] = []  # Entries of an earlier install that the user has changed since.
    texts: dict[str, str | None] = {}  # Each changed file's new text, or None to delete it.

    def text(self, file: str) -> str | None:
        return self.texts[file] if file in self.texts else read_text(file)


Consent = Callable[[list[InstallChange]], bool]


def _receipts_file() -> Path:
    return paths.data_dir() / "installed.json"


def load_receipts() -> Receipts:
    data = fs.read(_receipts_file())
    try:
        receipts = msgspec.json.decode(data, type=Receipts) if data else Receipts()
    except ValueError as error:
        raise DreamcheckError(f"{_receipts_file()}: {error}") from error
    if receipts.dreamcheck_format > FORMAT:
        raise NewerFormat(_receipts_file(), receipts.dreamcheck_format, FORMAT)
    return receipts


def _save(receipts: Receipts) -> None:
    fs.write(_receipts_file(), msgspec.json.encode(receipts), mode=0o600)


def read_text(file: str) -> str | None:
    content = textfile.read(Path(file), _MAX_CONFIG_BYTES, is_fixed=True)
    return content.raw if content else None


def _write(file: str, text: str | None) -> None:
    path, old = Path(file).resolve(), textfile.read(Path(file), _MAX_CONFIG_BYTES, is_fixed=True)
    mode = path.stat().st_mode & 0o7777 if old else 0o600  # A client later puts API keys into these files.
    fs.write(path, None if text is None else replace(old or TextFile(), raw=text).encode(), mode=mode)
    if text is None and path.name == "SKILL.md":
        fs.remove_empty_folders(path, 2)


def plugin_is_enabled(layers: list[locations.SettingsLayer]) -> bool:
    tables = [table for table in locations.lookup_setting(layers, "enabledPlugins") if isinstance(table, dict)]
    # The strongest layer that names a plugin decides.
    plugins = {name: on for table in reversed(tables) for name, on in table.items()}
    return any(on and name.startswith("dreamcheck@") for name, on in plugins.items())


def link_location() -> Path:
    return Path.home() / ".local/bin" / ("dreamcheck.exe" if sys.platform == "win32" else "dreamcheck")


def _program() -> Path:
    """Returns a checkout's launcher, which keeps its environment up to date, or else the installed script."""
    checkout = Path(__file__).parents[3]
    launchers = [str(checkout / "bin")] if (checkout / "pyproject.toml").is_file() else []
    scripts = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))]
    for folder in (*launchers, *scripts):
        if (program := Path(folder, link_location().name)).is_file():
            return program
    raise DreamcheckError(f"{sys.executable} has no `dreamcheck` command; install dreamcheck with its pip")


def _leads_to(link: Path, target: Path) -> bool:
    """Tells whether a file is a link to a program, or a copy of it. On Windows a link needs special rights."""
    return link.readlink() == target if link.is_symlink() else link.is_file() and fs.read(link) == fs.read(target)


def _install_link(consent: Consent, notices: Notices) -> InstallResult:
    link, target = link_location(), _program()
    if _leads_to(link, target):
        return InstallResult([], False, notices)
    if os.path.lexists(link):
        raise DreamcheckError(f"{link}: exists already; remove it first")
    what = "a copy" if sys.platform == "win32" else "a link"
    changes = [InstallChange(PATH_LINK, str(link), what, str(target))]
    if not consent(changes):
        return InstallResult(changes, False, notices)
    with fs.lock("install"):
        receipts = load_receipts()
        receipts.clients[PATH_LINK] = [ConfigEntry(str(link), what, text=str(target), made_file=True)]
        _save(receipts)
        link.parent.mkdir(parents=True, exist_ok=True)
        if sys.platform == "win32":
            fs.write(link, target.read_bytes())
        else:
            link.symlink_to(target)
    if link.parent not in map(Path, os.get_exec_path()):
        where = "Windows' environment variables" if sys.platform == "win32" else "your shell's profile"
        notices.add(f"{link.parent} is not on your PATH yet; add it in {where}")
    return InstallResult(changes, True, notices)


def wanted_entries(client: str) -> list[ConfigEntry]:
    return registry.installable()[client].config_entries([sys.executable, "-P", "-m", "dreamcheck"])


def _without(entry: ConfigEntry, text: str) -> str | None:
    shorter = client_config.remove_entry(entry, text)
    is_blank = "".join(shorter.split()) in ("", "".join(entry.blank.split()))
    return None if entry.made_file and is_blank else shorter


def _plan(client: str) -> _Plan:
    """Plans the missing entries, which replace those that an earlier version or environment registered."""
    plan, entries = _Plan(), wanted_entries(client)
    if all(client_config.is_present(entry, plan.text(entry.file) or "") for entry in entries):
        return plan
    for entry in reversed(load_receipts().clients.get(client, [])):
        text = plan.text(entry.file)
        if text is None or not client_config.is_present(entry, text):
            continue
        shorter = _without(entry, text) if entry.file in {wanted.file for wanted in entries} else text
        if shorter != text:
            plan.texts[entry.file] = shorter
        else:
            plan.kept.insert(0, entry)
    for entry in entries:
        text = plan.text(entry.file)
        if not client_config.is_present(entry, text or ""):
            fs.require_writable(Path(entry.file).resolve())
            entry.made_file = text is None
            plan.texts[entry.file] = client_config.add_entry(entry, text or "")
            plan.new.append(entry)
    return plan


def _plans(clients: list[str], notices: Notices) -> dict[str, _Plan]:
    """Returns a plan for each client that lacks something. One client's broken file does not hold up the others."""
    plans = {}
    for client in clients:
        try:
            plans[client] = _plan(client)
        except DreamcheckError as error:
            if len(clients) == 1 or isinstance(error, NewerFormat):
                raise
            notices.add(f"skipped {client}: {error}")
    return {client: plan for client, plan in plans.items() if plan.new}


def _changes(entries: dict[str, list[ConfigEntry]]) -> list[InstallChange]:
    return [
        InstallChange(client, e.file, e.what, "" if e.is_whole_file else e.text.strip(" ,\r\n"))
        for client in entries
        for e in entries[client]
    ]


def install(client: str | None, consent: Consent) -> InstallResult:
    """Registers dreamcheck with the client, or with each one whose config folder exists."""
    notices = Notices()
    if client == PATH_LINK:
        return _install_link(consent, notices)
    known = registry.installable()
    clients = [client] if client else [name for name in known if known[name].home().is_dir()]
    if not clients:
        raise DreamcheckError(f"found no client's config folder; name one of {', '.join(known)}")
    if ClaudeCode.name in clients:
        user_layers = locations.load_settings(Path.home(), None, _MAX_CONFIG_BYTES, Notices())
        if plugin_is_enabled(user_layers):
            clients.remove(ClaudeCode.name)
            notices.add("Claude Code has the dreamcheck plugin, which needs nothing more")
    changes = _changes({name: plan.new for name, plan in _plans(clients, notices).items()})
    if not changes or not consent(changes):
        return InstallResult(changes, False, notices)
    with fs.lock("install"):
        plans = _plans(clients, notices)  # The client may have written its files while the user was reading.
        receipts = load_receipts()
        receipts.clients.update({name: [*plan.kept, *plan.new] for name, plan in plans.items()})
        _save(receipts)  # Receipts come first, so that whatever gets written can be removed.
        for plan in plans.values():
            for file, text in plan.texts.items():
                _write(file, text)
    notices += [known[name].install_notice for name in plans if known[name].install_notice]
    if plans and not system.find_program("dreamcheck", or_script=True):
        notices.add("the skills run `dreamcheck`, which is not on your PATH; run `dreamcheck install path`")
    return InstallResult(changes, True, notices)


def _remove_link(entry: ConfigEntry) -> bool:
    """Removes the link if it is still ours, since pipx and uv put theirs in the same place."""
    link = Path(entry.file)
    # The launcher points the link at the new version when the plugin is updated.
    is_ours = _leads_to(link, Path(entry.text)) or (link.is_symlink() and "/plugins/cache/" in str(link.readlink()))
    if is_ours:
        try:
            link.unlink()
        except PermissionError:  # Windows can move the program that is running, but not delete it.
            link.replace(Path(tempfile.mkdtemp(prefix="dreamcheck-"), link.name))
    return is_ours


def _remove_from_file(entry: ConfigEntry) -> bool:
    """Removes the entry from its file. Returns False if the user has changed it."""
    old = read_text(entry.file)
    if old is None:
        return True
    new = _without(entry, old)
    if new != old:
        _write(entry.file, new)
    return new != old


def uninstall(client: str | None, consent: Consent) -> InstallResult:
    notices = Notices()
    changes = _changes({name: entries for name, entries in load_receipts().clients.items() if client in (None, name)})
    if not changes or not consent(changes):
        return InstallResult(changes, False, notices)
    with fs.lock("install"):
        receipts = load_receipts()
        errors: list[DreamcheckError] = []
        for name in dict.fromkeys(change.client for change in changes):
            remove = _remove_link if name == PATH_LINK else _remove_from_file
            for entry in reversed(receipts.clients.pop(name, [])):
                try:
                    if not remove(entry):
                        notices.add(f"{entry.file}: {entry.what} was changed or removed since, and is left as it is")
                except DreamcheckError as error:  # Its receipt stays for the next try, and the others go on.
                    receipts.clients.setdefault(name, []).insert(0, entry)
                    errors.append(error)
        _save(receipts)
    if errors:
        raise DreamcheckError(f"{errors[0]}. Then run uninstall again; everything else has been removed")
    notices.add(f"your memory stays, and so does dreamcheck's own data in {paths.data_dir()}")
    return InstallResult(changes, True, notices)
