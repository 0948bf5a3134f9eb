"""A store that a sync service, a merge, an absent drive or another user has touched."""

import os

import pytest
from support.sandbox import snapshot, write

CONFLICT = "<<<<<<< HEAD\n- [a](a.md) — ours\n=======\n- [gone](gone.md) — theirs\n>>>>>>> origin/main\n"
COPIES = [
    *("MEMORY (conflicted copy).md", "a (Ana's conflicted copy 2026-03-01).md", "a (SFConflict ana 2026-03-01).md"),
    *("a.sync-conflict-20260301-101500-ABCDEFG.md", "a_conflict-20260301-101500.md", "a [Conflict].md", "a (1).md"),
    *("a (In Konflikt stehende Kopie von Ana).md", "a_LOCAL_4711.md", "MEMORY 2.md", "MEMORY-DESKTOP-7QK2.md"),
]


def test_conflicting_copies_are_named_and_never_indexed(shop):
    shop.fact("a", "The bank allows three tries.")
    for name in ("merge-conflict-rules", "conflict-2026-review", "memory-copy"):
        shop.fact(name, f"All about {name}.")
    for name in COPIES:
        write(shop.memory / name, "---\nname: a\n---\nThe bank allows four tries.\n")
    before, result = snapshot(shop.memory), shop.json("check")
    assert [name for name in COPIES if name not in str(result["notices"]).replace("\\'", "'")] == []
    assert len(result["notices"]) == len(COPIES)
    assert (shop.json("dream", "--yes")["pending"], snapshot(shop.memory)) == (0, before)


def test_an_index_with_conflict_markers_is_reported_and_left_alone(shop):
    shop.fact("a", "The bank allows three tries.")
    shop.fact("b", "Releases freeze on Fridays.")
    before = write(shop.index, CONFLICT) and snapshot(shop.memory)
    assert shop.flagged() == [("merge_conflict", "<<<<<<< HEAD")]
    shop.say("Never use tabs.")
    shop.json("dream", "--yes")
    assert "conflict markers" in shop.json("remember", "Keep replies short.", status=1)["error"]["message"]
    assert snapshot(shop.memory) == before


def test_markers_that_a_note_only_shows_are_no_conflict(shop):
    shop.json("remember", f"Look for these after a merge.\n\n```\n{CONFLICT}```")
    assert shop.flagged() == []


@pytest.mark.parametrize("linked", ["memory", "sessions", "index"])
def test_nothing_stands_in_for_a_store_that_is_offline(shop, home, linked):
    shop.fact("a", "The bank allows three tries.")
    link, drive = getattr(shop, linked), home / "drive"
    drive.mkdir()
    link.symlink_to(link.rename(drive / link.name))
    shop.json("dream")
    drive.rename(home / "unplugged")
    assert "missing or offline" in str(shop.json("check")["notices"])
    assert "missing or offline" in shop.json("remember", "Keep replies short.", status=2)["error"]["message"]
    for command in (["dream", "--yes"], ["snooze"], ["pull"], ["check", "--fix"]):
        shop.run(*command)
    assert not drive.exists()
    (home / "unplugged").rename(drive)
    assert (shop.json("log", "--external")["changes"], shop.proposals(), shop.facts()) == ([], [], ["a"])


def test_a_hard_link_survives_an_edit_and_its_undo(shop, home):
    shop.fact("a", "The bank allows three tries.")
    twin, before = home / "twin.md", snapshot(shop.memory)
    twin.hardlink_to(shop.index)
    shop.json("remember", "Keep replies short.")
    assert "replies" in twin.read_text()
    shop.json("undo")
    assert (twin.samefile(shop.index), snapshot(shop.memory)) == (True, before)


def test_an_overwrite_that_is_cut_short_is_rolled_back(shop, home):
    shop.fact("a", "The bank allows three tries.")
    shop.fact("b", "Releases freeze on Fridays.", description="When a release may go out")
    before = snapshot(shop.memory)
    (home / "twin.md").hardlink_to(shop.index)
    dies = """
import os
from dreamcheck import fs
def half(path):
    content = fs.staging_path(path).read_bytes()
    fs.unstage(path)
    with path.open("r+b") as file:
        file.write(content[:20])
    os._exit(9)
fs._overwrite = half
"""
    assert shop.spawn("forget", "a", prelude=dies).status == 9
    assert snapshot(shop.memory) != before
    shop.json("list")
    assert snapshot(shop.memory) == before


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("may_give_away", [True, False])
def test_an_edit_keeps_the_owner(shop, monkeypatch, may_give_away):
    def refuse(*_):
        raise PermissionError

    shop.fact("a", "The bank allows three tries.")
    for path in (shop.memory, *shop.memory.iterdir()):
        os.chown(path, 4321, 8765)
    if not may_give_away:
        monkeypatch.setattr(os, "chown", refuse)
    shop.json("forget", "a")
    paths = shop.memory.rglob("*") if may_give_away else [shop.index]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in paths} == {(4321, 8765)}
    assert "a.md" not in shop.index.read_text()


def test_a_shared_fact_with_conflict_markers_is_not_pulled_and_stops_no_other(shop):
    write(
        shop.config / "memory/a.md", "---\nscope: user-global\n---\n<<<<<<< HEAD\nTabs.\n=======\nSpaces.\n>>>>>>> b\n"
    )
    write(shop.config / "memory/b.md", "---\nscope: user-global\n---\nKeep replies short.\n")
    result = shop.json("pull")
    assert (result["pulled"], "conflict markers" in result["notices"][0]) == (["b"], True)
