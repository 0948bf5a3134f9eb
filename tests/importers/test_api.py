"""The registry of importers, dry runs, and deciding in bulk."""

from pathlib import Path

import pytest
from support.other_tools import canonical, enrol, firstbrain, memory, mirror, registry, texts
from support.sandbox import snapshot

from dreamcheck.importers.api import IMPORTERS


@pytest.fixture
def every_tool(shop, home, tool):
    """Data of every tool, at its usual place. A new importer adds its sample here."""
    canonical(shop, "reviews", "Reviews take two people.")
    with registry(shop) as db:
        enrol(db, shop)
    with mirror(home) as db:
        memory(db, "Backups run each night.")
    firstbrain(shop.root)


@pytest.mark.parametrize("name", IMPORTERS)
def test_each_importer_finds_its_data_reads_it_once_and_leaves_it_alone(shop, every_tool, name):
    assert name in shop.run("import", "--help").out
    (preview,) = shop.json("import", "--from", name, "--dry-run")["sources"]
    assert (preview["system"], preview["title"]) == (name, IMPORTERS[name].title)
    assert preview["proposals"]
    place = Path(preview["path"])
    folder = place if place.is_dir() else place.parent
    before = snapshot(folder)
    assert shop.json("import", place, "--from", name)["sources"] == [preview]
    assert shop.json("import", "--from", name)["sources"][0]["proposals"] == []
    assert snapshot(folder) == before


@pytest.mark.parametrize("name", IMPORTERS)
def test_each_importer_passes_over_what_is_not_its_data(shop, name):
    assert shop.json("import", "--from", name)["sources"] == []
    for path in ("src", "Makefile"):
        assert "holds no data of" in shop.json("import", path, "--from", name, status=2)["error"]["message"]


def test_nothing_to_import_and_wrong_usage(shop, home):
    assert "Found nothing to import" in shop.run("import").out
    for args, words in (
        (["nowhere"], "no such file or folder"),
        (["src"], "holds no data of"),
        (["Makefile"], "holds no data of"),
        (["--accept", "--dry-run"], "can be combined only with"),
        (["--accept", "--match", ""], "needs some text"),
    ):
        done = shop.run("import", *args)
        assert (done.status, words in done.err) == (2, True)


def test_a_dry_run_shows_the_same_and_changes_nothing(shop, home, tool):
    tool.chunks("old-1", "user: The narwhal plan.")
    before = snapshot(home)
    preview = shop.json("import", "--dry-run")
    assert snapshot(home) == before
    assert preview["sources"] == shop.json("import")["sources"]


def test_accepting_all_replaces_nothing_and_is_one_undo(shop, tool):
    shop.fact("main", "Never push to main.", type="feedback")
    tool.proposal("Always push to main.")
    shop.json("import")
    before = snapshot(shop.memory)
    result = shop.json("import", "--accept")
    assert (len(result["decided"]), [held["text"] for held in result["held"]]) == (3, ["Always push to main."])
    assert "main" in shop.facts()
    shop.json("undo")
    assert (snapshot(shop.memory), len(texts(shop))) == (before, 4)


def test_accepting_all_stops_at_the_clients_cut_off(shop, tool):
    shop.configure("[cutoff]\nlines = 3\n")
    shop.fact("cents", "Prices are in cents.")
    shop.json("import")
    result = shop.json("import", "--accept")
    assert (len(result["decided"]), result["no_room"], result["waiting"]) == (2, 1, 1)
    assert shop.json("status")["index"]["cut_lines"] == 0
