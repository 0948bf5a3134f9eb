"""Registering dreamcheck with a client, and taking exactly that back."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from dreamcheck import config
from dreamcheck.agents import registration
from dreamcheck.agents.claude import settings
from dreamcheck.agents.registration import CLIENTS, Entry
from dreamcheck.changes import files
from dreamcheck.errors import DreamcheckError, NewerFormat, Notices
from dreamcheck.notes import textfile
from dreamcheck.notes.textfile import TextFile
from dreamcheck.state import database

FORMAT = 1
_LARGEST = 100_000_000


class Receipts(Struct):
    dreamcheck_format: int = FORMAT
    clients: dict[str, list[Entry]] = {}


class Item(Struct):
    client: str
    file: str
    what: str
    text: str


class Registered(Struct):
    changes: list[Item]
    applied: bool
    notices: list[str]


Consent = Callable[[list[Item]], bool]


def _receipts_file() -> Path:
    return config.data_dir() / "installed.json"


def receipts() -> Receipts:
    data = files.read(_receipts_file())
    try:
        found = msgspec.json.decode(data, type=Receipts) if data else Receipts()
    except ValueError as error:
        raise DreamcheckError(f"{_receipts_file()}: {error}") from error
    if found.dreamcheck_format > FORMAT:
        raise NewerFormat(_receipts_file(), found.dreamcheck_format, FORMAT)
    return found


def _save(found: Receipts) -> None:
    files.write(_receipts_file(), msgspec.json.encode(found), mode=0o600)


def read(file: str) -> TextFile | None:
    return textfile.read(Path(file), _LARGEST)


def _write(file: str, text: str | None) -> None:
    path, old = Path(file).resolve(), read(file)
    mode = path.stat().st_mode & 0o7777 if old else None
    files.write(path, None if text is None else replace(old or TextFile(), raw=text).encode(), mode=mode)
    if text is None and path.name == "SKILL.md":
        files.remove_empty_folders(path, 2)


def plugin_is_enabled() -> bool:
    plugins = settings.lookup(settings.load(Path.home(), None, _LARGEST, Notices()), "enabledPlugins")
    return any(
        on and name.startswith("dreamcheck@")
        for layer in plugins
        if isinstance(layer, dict)
        for name, on in layer.items()
    )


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


def _install_link(consent: Consent, notices: Notices) -> Registered:
    link, target = link_location(), _program()
    if link.is_symlink() and link.readlink() == target:
        return Registered([], False, notices)
    if os.path.lexists(link):
        raise DreamcheckError(f"{link}: exists already; remove it first")
    items = [Item("path", str(link), "a link", str(target))]
    if not consent(items):
        return Registered(items, False, notices)
    with database.lock("install"):
        found = receipts()
        found.clients["path"] = [Entry(str(link), "a link", made_file=True)]
        _save(found)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    if str(link.parent) not in os.get_exec_path():
        notices.add(f"{link.parent} is not on your PATH yet; add it in your shell's profile")
    return Registered(items, True, notices)


def _planned(clients: list[str]) -> tuple[dict[str, list[Entry]], dict[str, str]]:
    """What is missing for each client, and each file as it would then be."""
    entries: dict[str, list[Entry]] = {}
    texts: dict[str, str] = {}
    for client in clients:
        for entry in CLIENTS[client][1]([sys.executable, "-P", "-m", "dreamcheck"]):
            old = read(entry.file)
            text = texts.get(entry.file, old.raw if old else "")
            if not registration.is_present(entry, text):
                entry.made_file = old is None and entry.file not in texts
                texts[entry.file] = registration.added(entry, text)
                entries.setdefault(client, []).append(entry)
    return entries, texts


def _items(entries: dict[str, list[Entry]]) -> list[Item]:
    return [
        Item(client, e.file, e.what, "" if e.file.endswith(".md") else e.text.strip(" ,\r\n"))
        for client in entries
        for e in entries[client]
    ]


def install(client: str | None, consent: Consent) -> Registered:
    """With no client named, for each whose config folder exists. `path` links the program into ~/.local/bin."""
    notices = Notices()
    if client == "path":
        return _install_link(consent, notices)
    clients = [client] if client else [name for name, (home, _) in CLIENTS.items() if home().is_dir()]
    if not clients:
        raise DreamcheckError(f"found no client's config folder; name one of {', '.join(CLIENTS)}")
    if "claude" in clients and plugin_is_enabled():
        clients.remove("claude")
        notices.add("Claude Code has the dreamcheck plugin, which needs nothing more")
    items = _items(_planned(clients)[0])
    if not items or not consent(items):
        return Registered(items, False, notices)
    with database.lock("install"):
        entries, texts = _planned(clients)  # The client may have written its files while the user was reading.
        found = receipts()
        for name, new in entries.items():
            found.clients.setdefault(name, []).extend(new)
        _save(found)  # First, so that whatever is written can be taken back.
        for file, text in texts.items():
            _write(file, text)
    return Registered(items, True, notices)


def _take_back(entry: Entry, notices: Notices) -> None:
    if entry.what == "a link":
        if Path(entry.file).is_symlink():
            Path(entry.file).unlink()
    elif old := read(entry.file):
        text = registration.removed(entry, old.raw)
        if text == old.raw:
            notices.add(f"{entry.file}: {entry.what} has been changed or removed since, and is left as it is")
        else:
            _write(entry.file, None if entry.made_file and not text.strip("{}\r\n ") else text)


def uninstall(client: str | None, consent: Consent) -> Registered:
    notices = Notices()
    items = _items({name: entries for name, entries in receipts().clients.items() if client in (None, name)})
    if not items or not consent(items):
        return Registered(items, False, notices)
    with database.lock("install"):
        found = receipts()
        for name in {item.client for item in items}:
            for entry in reversed(found.clients.pop(name, [])):
                _take_back(entry, notices)
        _save(found)
    notices.add(f"your memory stays, and so does dreamcheck's own data in {config.data_dir()}")
    return Registered(items, True, notices)
