"""Registering dreamcheck with a client, and taking exactly that back."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from dreamcheck import fs, paths, textfile
from dreamcheck.admin import client_config
from dreamcheck.admin.client_config import CLIENTS, ConfigEntry
from dreamcheck.clients.claude import locations
from dreamcheck.errors import DreamcheckError, NewerFormat, Notices
from dreamcheck.textfile import TextFile

FORMAT = 1
_LARGEST = 100_000_000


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


Consent = Callable[[list[InstallChange]], bool]


def _receipts_file() -> Path:
    return paths.data_dir() / "installed.json"


def receipts() -> Receipts:
    data = fs.read(_receipts_file())
    try:
        found = msgspec.json.decode(data, type=Receipts) if data else Receipts()
    except ValueError as error:
        raise DreamcheckError(f"{_receipts_file()}: {error}") from error
    if found.dreamcheck_format > FORMAT:
        raise NewerFormat(_receipts_file(), found.dreamcheck_format, FORMAT)
    return found


def _save(found: Receipts) -> None:
    fs.write(_receipts_file(), msgspec.json.encode(found), mode=0o600)


def read(file: str) -> TextFile | None:
    return textfile.read(Path(file), _LARGEST)


def _write(file: str, text: str | None) -> None:
    path, old = Path(file).resolve(), read(file)
    mode = path.stat().st_mode & 0o7777 if old else 0o600  # A client later puts keys into these files.
    fs.write(path, None if text is None else replace(old or TextFile(), raw=text).encode(), mode=mode)
    if text is None and path.name == "SKILL.md":
        fs.remove_empty_folders(path, 2)


def plugin_is_enabled(layers: list[locations.SettingsLayer]) -> bool:
    found = (layer for layer in locations.lookup_setting(layers, "enabledPlugins") if isinstance(layer, dict))
    # The first layer that names a plugin decides.
    plugins = {name: on for layer in reversed(list(found)) for name, on in layer.items()}
    return any(on and name.startswith("dreamcheck@") for name, on in plugins.items())


def link_location() -> Path:
    return Path.home() / ".local/bin/dreamcheck"


def _program() -> Path:
    """The launcher where there is one, since it keeps its environment up to date."""
    launcher = Path(__file__).parents[3] / "bin/dreamcheck"
    return (
        launcher
        if launcher.is_file() and (launcher.parent.parent / "pyproject.toml").is_file()
        else Path(sys.executable).with_name("dreamcheck")
    )


def _install_link(consent: Consent, notices: Notices) -> InstallResult:
    link, target = link_location(), _program()
    if link.is_symlink() and link.readlink() == target:
        return InstallResult([], False, notices)
    if os.path.lexists(link):
        raise DreamcheckError(f"{link}: exists already; remove it first")
    items = [InstallChange("path", str(link), "a link", str(target))]
    if not consent(items):
        return InstallResult(items, False, notices)
    with fs.lock("install"):
        found = receipts()
        found.clients["path"] = [ConfigEntry(str(link), "a link", text=str(target), made_file=True)]
        _save(found)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    if str(link.parent) not in os.get_exec_path():
        notices.add(f"{link.parent} is not on your PATH yet; add it in your shell's profile")
    return InstallResult(items, True, notices)


class _Plan(Struct):
    new: list[ConfigEntry] = []
    kept: list[ConfigEntry] = []  # From an earlier install, and changed by the user since.
    texts: dict[str, str | None] = {}  # Each file as it would then be.

    def text(self, file: str) -> str | None:
        return self.texts[file] if file in self.texts else old.raw if (old := read(file)) else None


def wanted(client: str) -> list[ConfigEntry]:
    return CLIENTS[client][1]([sys.executable, "-P", "-m", "dreamcheck"])


def _without(entry: ConfigEntry, text: str) -> str | None:
    shorter = client_config.remove_entry(entry, text)
    return None if entry.made_file and not shorter.strip("{}\r\n ") else shorter


def _planned(client: str) -> _Plan:
    """What an earlier version or environment registered makes way."""
    plan, entries = _Plan(), wanted(client)
    if all(client_config.is_present(entry, plan.text(entry.file) or "") for entry in entries):
        return plan
    for entry in reversed(receipts().clients.get(client, [])):
        text = plan.text(entry.file)
        if text is None or not client_config.is_present(entry, text):
            continue
        if entry.file in {e.file for e in entries} and (shorter := _without(entry, text)) != text:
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
    """One client's broken file does not hold up the others."""
    plans = {}
    for client in clients:
        try:
            plans[client] = _planned(client)
        except DreamcheckError as error:
            if len(clients) == 1 or isinstance(error, NewerFormat):
                raise
            notices.add(f"skipped {client}: {error}")
    return {client: plan for client, plan in plans.items() if plan.new}


def _items(entries: dict[str, list[ConfigEntry]]) -> list[InstallChange]:
    return [
        InstallChange(client, e.file, e.what, "" if e.file.endswith(".md") else e.text.strip(" ,\r\n"))
        for client in entries
        for e in entries[client]
    ]


def install(client: str | None, consent: Consent) -> InstallResult:
    """With no client named, for each whose config folder exists. `path` links the program into ~/.local/bin."""
    notices = Notices()
    if client == "path":
        return _install_link(consent, notices)
    clients = [client] if client else [name for name, (home, _) in CLIENTS.items() if home().is_dir()]
    if not clients:
        raise DreamcheckError(f"found no client's config folder; name one of {', '.join(CLIENTS)}")
    if "claude" in clients and plugin_is_enabled(locations.load_settings(Path.home(), None, _LARGEST, Notices())):
        clients.remove("claude")
        notices.add("Claude Code has the dreamcheck plugin, which needs nothing more")
    items = _items({name: plan.new for name, plan in _plans(clients, notices).items()})
    if not items or not consent(items):
        return InstallResult(items, False, notices)
    with fs.lock("install"):
        plans = _plans(clients, notices)  # The client may have written its files while the user was reading.
        found = receipts()
        found.clients.update({name: [*plan.kept, *plan.new] for name, plan in plans.items()})
        _save(found)  # First, so that whatever is written can be taken back.
        for plan in plans.values():
            for file, text in plan.texts.items():
                _write(file, text)
    if "claude" in plans and not shutil.which("dreamcheck"):
        notices.add("the skills run `dreamcheck`, which is not on your PATH; run `dreamcheck install path`")
    return InstallResult(items, True, notices)


def _is_our_link(entry: ConfigEntry) -> bool:
    """pipx and uv put theirs in the same place. The launcher re-aims ours when the plugin is updated."""
    target = str(Path(entry.file).readlink()) if Path(entry.file).is_symlink() else ""
    return bool(target) and (target == entry.text or "/plugins/cache/" in target)


def _take_back(entry: ConfigEntry, notices: Notices) -> None:
    left = f"{entry.file}: {entry.what} has been changed or removed since, and is left as it is"
    if entry.what == "a link":
        if _is_our_link(entry):
            Path(entry.file).unlink()
        else:
            notices.add(left)
    elif old := read(entry.file):
        if (text := _without(entry, old.raw)) == old.raw:
            notices.add(left)
        else:
            _write(entry.file, text)


def uninstall(client: str | None, consent: Consent) -> InstallResult:
    notices = Notices()
    items = _items({name: entries for name, entries in receipts().clients.items() if client in (None, name)})
    if not items or not consent(items):
        return InstallResult(items, False, notices)
    with fs.lock("install"):
        found = receipts()
        errors: list[DreamcheckError] = []
        for name in {item.client for item in items}:
            for entry in reversed(found.clients.pop(name, [])):
                try:
                    _take_back(entry, notices)
                except DreamcheckError as error:  # Its receipt stays for the next try, and the others go on.
                    found.clients.setdefault(name, []).insert(0, entry)
                    errors.append(error)
        _save(found)
    if errors:
        raise DreamcheckError(f"{errors[0]}. Then run uninstall again; all that could be taken back has been")
    notices.add(f"your memory stays, and so does dreamcheck's own data in {paths.data_dir()}")
    return InstallResult(items, True, notices)
