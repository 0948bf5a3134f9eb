"""What every registered client must provide, and that registering one is all that it takes."""

import json
import os
import pkgutil
import re
from pathlib import Path

import pytest
from support.sandbox import write

from dreamcheck import clients
from dreamcheck.admin import client_config
from dreamcheck.admin.selftest import temporary_home
from dreamcheck.clients import registry
from dreamcheck.clients.base import BadRow, Client, LoadedFile, SessionFolder, Turn, read_object, row_parser
from dreamcheck.clients.entries import server_entry

each_client = pytest.mark.parametrize("client", registry.CLIENTS, ids=lambda client: client.name)


class Acme(Client):
    name = "acme"
    title = "Acme Agent"
    instruction_names = ("ACME.md",)
    private_notes = (".acme/notes/*.md",)
    skill_folders = (".acme",)
    can_install = True

    def transcripts(self, place):
        return [path for path in self.home().glob("*.jsonl") if place.owns(Path(read_object(path)["cwd"]))]

    def parser(self, path):
        return row_parser(lambda row: [Turn(row["id"], path.stem, row["at"], "typed", row["text"])])

    def loaded(self, place, read):
        return [LoadedFile(place.cwd / "ACME.md", read(place.cwd / "ACME.md"))]

    def config_entries(self, command):
        return [server_entry(self.home() / "mcp.json", command)]


@pytest.fixture
def acme(monkeypatch):
    monkeypatch.setattr(registry, "CLIENTS", [*registry.CLIENTS, Acme()])


def test_each_module_is_one_registered_client():
    modules = {module.name for module in pkgutil.iter_modules(clients.__path__)} - {"base", "entries", "registry"}
    assert sorted(client.name for client in registry.CLIENTS) == sorted(modules)


@each_client
def test_a_client_says_where_its_notes_are(client, home):
    assert client.title
    assert client.home().is_relative_to(home)
    assert client.instruction_names or client.rule_patterns or client.private_notes
    assert not any(re.fullmatch(pattern, "README.md") for pattern in client.rule_patterns)


@each_client
def test_a_client_that_is_absent_has_nothing_to_read(client, home):
    place = SessionFolder(home, None)
    assert client.transcripts(place) == []
    assert not client.loaded(place, lambda path: None)


@each_client
@pytest.mark.parametrize("line", [b"{", b"[]", b"\xff", b"[" * 100_000], ids=["cut", "list", "binary", "deep"])
def test_a_client_with_transcripts_rejects_a_line_that_is_no_row(client, home, line):
    parse = client.parser(write(home / "session.jsonl", line))
    if type(client).transcripts is Client.transcripts:
        assert parse(line) == []
    else:
        with pytest.raises(BadRow):
            parse(line)


@each_client
def test_a_clients_entries_can_be_added_and_removed(client):
    entries = client.config_entries(["/bin/python", "-m", "dreamcheck"])
    assert bool(entries) == client.can_install
    for entry in entries:
        text = client_config.add_entry(entry, "")
        assert client_config.is_present(entry, text)
        assert not client_config.is_present(entry, client_config.remove_entry(entry, text))


def test_a_new_clients_notes_are_checked(shop, acme):
    shop.commit("Notes", {"ACME.md": "See `src/billing.py`.\n", ".gitignore": ".acme\n"})
    shop.write({".acme/notes/pay.md": "Invoices leave from `src/billing.py`.\n"})
    shop.move("src/billing.py", "src/pay.py")
    assert sorted(Path(finding["file"]).name for finding in shop.findings()) == ["ACME.md", "pay.md"]
    assert shop.root / ".acme" in registry.skill_folders(shop.root)


def test_a_new_clients_sessions_reach_status_and_extract(shop, home, acme):
    row = {"id": "1", "cwd": str(shop.root), "at": "2026-01-01T09:00:00Z", "text": "Never push to main."}
    write(home / ".acme/one.jsonl", json.dumps(row) + "\n")
    shop.write({"ACME.md": "x" * 40})
    loaded = [{"path": str(shop.root / "ACME.md"), "tokens": 10, "kind": "project"}]
    assert shop.json("status")["other_clients"] == [{"name": "acme", "sessions": 1, "always_loaded": loaded}]
    assert "Never push to main." in [signal["text"] for signal in shop.json("extract")["signals"]]


def test_a_new_client_can_be_installed_by_name(shop, home):
    # The command's choices are fixed when it is imported, so this takes a process of its own.
    prelude = f"import runpy\nfrom dreamcheck.clients import registry\nAcme = runpy.run_path({__file__!r})['Acme']"
    prelude += "\nregistry.CLIENTS.append(Acme())"
    env = {"PYTHONPATH": os.pathsep.join(str(Path(__file__).parents[2] / name) for name in ("src", "tests"))}
    assert shop.spawn("install", "acme", prelude=prelude, env=env).status == 0
    assert "dreamcheck" in json.loads((home / ".acme/mcp.json").read_text())["mcpServers"]
    assert shop.spawn("uninstall", "acme", prelude=prelude, env=env).status == 0
    assert not (home / ".acme/mcp.json").exists()


def test_a_temporary_home_hides_a_new_clients_variables(acme, monkeypatch):
    monkeypatch.setenv("ACME_HOME", "/elsewhere")
    with temporary_home():
        assert "ACME_HOME" not in os.environ
    assert os.environ["ACME_HOME"] == "/elsewhere"
